//! JavaScript and TypeScript projects, bundled by Rolldown and built by componentize-qjs.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use mrhost::{Error, ErrorKind, Result};

use super::{Files, Language, WIT, tool, unpack_sdk, write};

const COMPONENTIZE_QJS: &str = "0.5.0";
const ROLLDOWN: &str = "1.6.0";
const INSTALL: &str = "install Node.js 20.19, 22.12 or later, with npm: \
                       `brew install node`, or see https://nodejs.org/en/download";

pub(super) const LANGUAGE: Language = Language {
    name: "js",
    marker: "package.json",
    files: &[
        (
            "package.json",
            include_str!("../../../templates/js/package.json.in"),
        ),
        from!("templates/js/", "job.js"),
        from!("templates/js/", "job.test.js"),
        from!("embedded/js/", "mrhost/binary.js"),
        from!("embedded/js/", "mrhost/builder.js"),
        from!("embedded/js/", "mrhost/column.js"),
        from!("embedded/js/", "mrhost/decimal.js"),
        from!("embedded/js/", "mrhost/driver.js"),
        from!("embedded/js/", "mrhost/fields.js"),
        from!("embedded/js/", "mrhost/file.js"),
        from!("embedded/js/", "mrhost/index.d.ts"),
        from!("embedded/js/", "mrhost/index.js"),
        from!("embedded/js/", "mrhost/job.js"),
        from!("embedded/js/", "mrhost/join.js"),
        from!("embedded/js/", "mrhost/module.js"),
        from!("embedded/js/", "mrhost/reader.js"),
        from!("embedded/js/", "mrhost/recorder.js"),
        from!("embedded/js/", "mrhost/task.js"),
        from!("embedded/js/", "mrhost/testing.d.ts"),
        from!("embedded/js/", "mrhost/testing.js"),
        from!("embedded/js/", "mrhost/text.js"),
        from!("embedded/js/", "mrhost/times.js"),
        from!("embedded/js/", "mrhost/typed-file.js"),
        from!("embedded/js/", "mrhost/values.js"),
        from!("embedded/js/", "mrhost/wire.js"),
        from!("embedded/js/", "mrhost/writer.js"),
    ],
    sdk: &[],
    spread: Some((
        r#"    return { reducer: "sum" };"#,
        r#"    return { reducer: "sum", spread: true };"#,
    )),
    test: "npm test",
    build,
};

const COMPONENT: Files = &[
    ("package.json", r#"{ "type": "module" }"#),
    ("component/deps/job.wit", WIT),
    from!("embedded/js/", "component/build.js"),
    from!("embedded/js/", "component/entry.js"),
    from!("embedded/js/", "component/fs.js"),
    from!("embedded/js/", "component/globals.js"),
    from!("embedded/js/", "component/inspect.js"),
    from!("embedded/js/", "component/stack.js"),
    from!("embedded/js/", "component/world.wit"),
];

fn build(project: &Path, output: &Path) -> Result<()> {
    let job = entry_module(project)?;
    check_node()?;
    let sdk = output.with_file_name("sdk");
    unpack_sdk(&sdk, &LANGUAGE, COMPONENT)?;
    let link = sdk.join("node_modules");
    symlink(build_tools()?.join("node_modules"), &link)
        .map_err(|error| Error::io("create", &link, &error))?;
    let mut command = Command::new("node");
    command.arg(sdk.join("component/build.js"));
    tool::run(command.arg(job).arg(output), INSTALL)
}

fn entry_module(project: &Path) -> Result<PathBuf> {
    // Beside a job.ts, a job.js is what the compiler made of it.
    let mut candidates = ["job.ts", "job.js"]
        .map(|name| project.join(name))
        .into_iter();
    candidates.find(|path| path.is_file()).ok_or_else(|| {
        let message = format!("{} holds neither job.js nor job.ts", project.display());
        Error::new(ErrorKind::Usage, message)
            .with_help("that module's default export is the job's class")
    })
}

/// Under an older Node, npm leaves out Rolldown's native part without failing.
fn check_node() -> Result<()> {
    let version = tool::output(Command::new("node").arg("--version"), INSTALL)?;
    let version = version.trim();
    let mut numbers = version.split(['v', '.']).flat_map(str::parse::<u32>);
    match (numbers.next(), numbers.next()) {
        (Some(20), Some(19..)) | (Some(22), Some(12..)) | (Some(23..), _) => Ok(()),
        _ => {
            let message = format!("Node.js {version} is too old");
            Err(Error::new(ErrorKind::Io, message).with_help(INSTALL))
        }
    }
}

fn build_tools() -> Result<PathBuf> {
    let name = format!("componentize-qjs-{COMPONENTIZE_QJS}-rolldown-{ROLLDOWN}");
    tool::cached(&name, |folder| {
        // Without a manifest, npm would install into whichever folder above has one.
        write(&folder.join("package.json"), "{}")?;
        let mut npm = Command::new("npm");
        npm.args(["install", "--ignore-scripts", "--include=optional"])
            .args(["--no-audit", "--no-fund", "--loglevel=error"])
            .arg(format!("componentize-qjs@{COMPONENTIZE_QJS}"))
            .arg(format!("rolldown@{ROLLDOWN}"))
            .current_dir(folder);
        tool::run(&mut npm, INSTALL)?;
        // npm passes over a native part that fails to download, and that must not be cached.
        let mut node = Command::new("node");
        node.args(["-e", "import('componentize-qjs'); import('rolldown')"]);
        tool::run(node.current_dir(folder), INSTALL)
    })
}
