//! Python projects, built by componentize-py.

mod leak;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use mrhost::{Error, ErrorKind, Result};
use walkdir::{DirEntry, WalkDir};

use super::{Files, Language, WIT, create_folder, create_parent, tool, unpack_sdk, write};

const COMPONENTIZE_PY: &str = "0.25.1";
/// The interpreter that this componentize-py puts in a component.
const GUEST_PYTHON: &str = "3.14";
const INSTALL: &str = "install Python 3 and pip: `sudo apt install python3-pip`, \
                       or `brew install python`";

pub(super) const LANGUAGE: Language = Language {
    name: "python",
    marker: "job.py",
    files: &[
        from!("templates/python/", "job.py"),
        from!("templates/python/", "test_job.py"),
        from!("templates/python/", "requirements.txt"),
        from!("embedded/python/", "mrhost/__init__.py"),
        from!("embedded/python/", "mrhost/_columns.py"),
        from!("embedded/python/", "mrhost/_driver.py"),
        from!("embedded/python/", "mrhost/_job.py"),
        from!("embedded/python/", "mrhost/_task.py"),
        from!("embedded/python/", "mrhost/_traceback.py"),
        from!("embedded/python/", "mrhost/_writer.py"),
        from!("embedded/python/", "mrhost/py.typed"),
        from!("embedded/python/", "mrhost/testing.py"),
    ],
    test: "pytest",
    build,
};

const COMPONENT: Files = &[
    from!("embedded/python/component/", "mrhost_bundle.py"),
    from!("embedded/python/component/", "mrhost_entry.py"),
];

fn build(project: &Path, output: &Path) -> Result<()> {
    let scratch = output.parent().unwrap_or(output);
    let componentize_py = componentize_py()?;
    write(&scratch.join("job.wit"), WIT)?;
    unpack_sdk(&scratch.join("sdk"), &LANGUAGE, COMPONENT)?;
    copy_sources(project, &scratch.join("project"))?;
    install_requirements(project, &scratch.join("packages"))?;
    // Without an environment to search, componentize-py would add the machine's own packages.
    create_folder(&scratch.join("environment/lib/site-packages"))?;

    eprintln!("Building with componentize-py, which takes about half a minute");
    let mut command = Command::new("python3");
    command
        .args(["-c", "import componentize_py; componentize_py.script()"])
        .args(["--wit-path", "job.wit", "--world", "job", "componentize"])
        // mrhost_entry.py counts on this order.
        .args(["-p", "sdk", "-p", "project", "-p", "packages"])
        .args(["mrhost_entry", "--output"])
        .arg(output)
        .current_dir(scratch)
        .env("PYTHONPATH", componentize_py)
        .env("VIRTUAL_ENV", scratch.join("environment"))
        .env("RUST_BACKTRACE", "0");
    let outcome = tool::capture(&mut command, INSTALL)?;
    if outcome.status.success() {
        return mend_leak(output);
    }
    let Ok(traceback) = fs::read_to_string(scratch.join("sdk/error.txt")) else {
        eprint!("{}", String::from_utf8_lossy(&outcome.stderr));
        return Err(tool::failed(&command, &outcome));
    };
    eprintln!("{traceback}");
    let message = format!("cannot load {}", project.join("job.py").display());
    let help = "a job can import the standard library, its own modules, \
                and pure-Python packages from requirements.txt";
    let error = Error::new(ErrorKind::Guest, message);
    Err(if traceback.contains("ModuleNotFoundError") {
        error.with_help(help)
    } else {
        error
    })
}

fn mend_leak(path: &Path) -> Result<()> {
    let mut component = fs::read(path).map_err(|error| Error::io("read", path, &error))?;
    if !leak::mend(&mut component) {
        eprintln!(
            "warning: this build of componentize-py is not the one that mrhost knows, \
             so all the text that a task writes may have to fit in --guest-memory"
        );
    }
    write(path, component)
}

fn componentize_py() -> Result<PathBuf> {
    tool::cached(&format!("componentize-py-{COMPONENTIZE_PY}"), |folder| {
        let requirement = format!("componentize-py=={COMPONENTIZE_PY}");
        tool::run(pip_install(folder)?.arg(requirement), INSTALL)
    })
}

fn pip_install(target: &Path) -> Result<Command> {
    let mut pip = Command::new("python3");
    let probe = tool::capture(pip.args(["-m", "pip", "--version"]), INSTALL)?;
    if !probe.status.success() {
        return Err(Error::new(ErrorKind::Io, "python3 has no pip").with_help(INSTALL));
    }
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "install", "--quiet", "--no-compile"])
        .args(["--only-binary", ":all:", "--target"])
        .arg(target)
        // As variables, which an older pip ignores. Nothing goes into the user's environment.
        .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
        .env("PIP_REQUIRE_VIRTUALENV", "0")
        .env("PIP_ROOT_USER_ACTION", "ignore")
        .env("PIP_USER", "0");
    Ok(pip)
}

fn install_requirements(project: &Path, packages: &Path) -> Result<()> {
    create_folder(packages)?;
    let path = project.join("requirements.txt");
    if !path.exists() {
        return Ok(());
    }
    let text = fs::read(&path).map_err(|error| Error::io("read", &path, &error))?;
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    if lines.all(|line| line.is_empty() || line.starts_with(b"#")) {
        return Ok(());
    }
    let mut pip = pip_install(packages)?;
    pip.args(["--platform", "any", "--python-version", GUEST_PYTHON])
        .args(["--requirement", "requirements.txt"])
        .current_dir(project);
    tool::run(&mut pip, INSTALL).map_err(|_| {
        Error::new(
            ErrorKind::Guest,
            format!("cannot install {}", path.display()),
        )
        .with_help("a job can use only packages with a pure-Python wheel (*-none-any.whl)")
    })
}

/// Modules, and whatever is inside a package. The rest of a project may be gigabytes of data.
fn copy_sources(project: &Path, copy: &Path) -> Result<()> {
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_vendored_sdk = entry.depth() == 1 && name == "mrhost";
        !(name.starts_with('.')
            || matches!(&*name, "__pycache__" | "node_modules")
            || is_vendored_sdk
            || entry.path().join("pyvenv.cfg").exists())
    };
    create_folder(copy)?;
    let walk = WalkDir::new(project).min_depth(1).follow_links(true);
    for entry in walk.into_iter().filter_entry(is_source) {
        let entry = match entry {
            Ok(entry) => entry,
            // A link that loops or leads nowhere holds no module.
            Err(error) if error.path().is_some_and(Path::is_symlink) => continue,
            Err(error) => return Err(Error::io("read", project, &error.into())),
        };
        let path = entry.path();
        let mut folders = path.ancestors().take(entry.depth()).skip(1);
        let is_wanted = path.extension().is_some_and(|extension| extension == "py")
            || folders.any(|folder| folder.join("__init__.py").exists());
        if entry.file_type().is_file() && is_wanted {
            let target = copy.join(path.strip_prefix(project).unwrap_or(path));
            create_parent(&target)?;
            fs::copy(path, target).map_err(|error| Error::io("copy", path, &error))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_modules_and_packages_are_bundled() {
        let [project, copy] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let wanted = ["job.py", "lib/x.py", "pkg/__init__.py", "pkg/data/t.json"];
        let unwanted = [
            ".env",
            "data/big.txt",
            "env/lib/six.py",
            "env/pyvenv.cfg",
            "mrhost/__init__.py",
            "pkg/__pycache__/x.pyc",
        ];
        for path in wanted.iter().chain(&unwanted) {
            write(&project.path().join(path), "").unwrap();
        }
        std::os::unix::fs::symlink("nowhere", project.path().join("broken")).unwrap();
        copy_sources(project.path(), copy.path()).unwrap();
        let copied = WalkDir::new(copy.path()).sort_by_file_name().into_iter();
        let copied = copied.map(|entry| entry.unwrap().into_path());
        let files: Vec<_> = copied.filter(|path| path.is_file()).collect();
        assert_eq!(files, wanted.map(|path| copy.path().join(path)));
    }
}
