//! Rust projects, built by Cargo.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use mrhost::{Error, ErrorKind, Result};
use serde_json::Value;

use super::{Language, WIT, tool};

const TARGET: &str = "wasm32-wasip2";
const INSTALL: &str = "install Rust: `curl --proto '=https' -sSf https://sh.rustup.rs | sh`";

pub(super) const LANGUAGE: Language = Language {
    name: "rust",
    marker: "Cargo.toml",
    files: &[
        // The sources have other names, as `cargo package` leaves out a folder with a Cargo.toml.
        (
            "Cargo.toml",
            include_str!("../../../templates/rust/Cargo.toml.in"),
        ),
        (
            "mrhost/Cargo.toml",
            include_str!("../../../embedded/rust/Cargo.toml.in"),
        ),
        (
            "mrhost/derive/Cargo.toml",
            include_str!("../../../embedded/rust/derive.toml.in"),
        ),
        ("mrhost/wit/job.wit", WIT),
        from!("templates/rust/", "src/lib.rs"),
        from!("embedded/rust/", "mrhost/derive/src/lib.rs"),
        from!("embedded/rust/", "mrhost/src/batch.rs"),
        from!("embedded/rust/", "mrhost/src/buffer.rs"),
        from!("embedded/rust/", "mrhost/src/calendar.rs"),
        from!("embedded/rust/", "mrhost/src/context.rs"),
        from!("embedded/rust/", "mrhost/src/decimal.rs"),
        from!("embedded/rust/", "mrhost/src/driver.rs"),
        from!("embedded/rust/", "mrhost/src/export.rs"),
        from!("embedded/rust/", "mrhost/src/field/conform.rs"),
        from!("embedded/rust/", "mrhost/src/field/mod.rs"),
        from!("embedded/rust/", "mrhost/src/field/nested.rs"),
        from!("embedded/rust/", "mrhost/src/field/scalar.rs"),
        from!("embedded/rust/", "mrhost/src/file.rs"),
        from!("embedded/rust/", "mrhost/src/join.rs"),
        from!("embedded/rust/", "mrhost/src/lib.rs"),
        from!("embedded/rust/", "mrhost/src/module.rs"),
        from!("embedded/rust/", "mrhost/src/native.rs"),
        from!("embedded/rust/", "mrhost/src/read_task.rs"),
        from!("embedded/rust/", "mrhost/src/role.rs"),
        from!("embedded/rust/", "mrhost/src/slots.rs"),
        from!("embedded/rust/", "mrhost/src/task.rs"),
        from!("embedded/rust/", "mrhost/src/testing/binary.rs"),
        from!("embedded/rust/", "mrhost/src/testing/host.rs"),
        from!("embedded/rust/", "mrhost/src/testing/mod.rs"),
        from!("embedded/rust/", "mrhost/src/testing/read.rs"),
        from!("embedded/rust/", "mrhost/src/testing/roles.rs"),
        from!("embedded/rust/", "mrhost/src/testing/typed_file.rs"),
        from!("embedded/rust/", "mrhost/src/text/finder.rs"),
        from!("embedded/rust/", "mrhost/src/text/mod.rs"),
        from!("embedded/rust/", "mrhost/src/text/simd.rs"),
        from!("embedded/rust/", "mrhost/src/text/words.rs"),
        from!("embedded/rust/", "mrhost/src/values.rs"),
        from!("embedded/rust/", "mrhost/src/wasm/bindings.rs"),
        from!("embedded/rust/", "mrhost/src/wasm/host.rs"),
        from!("embedded/rust/", "mrhost/src/wasm/mod.rs"),
        from!("embedded/rust/", "mrhost/src/wasm/parts.rs"),
    ],
    sdk: &[],
    spread: Some((
        "export!(mapper: WordCount, reducer: sum);",
        "export!(mapper: WordCount, reducer: sum, spread: true);",
    )),
    test: "cargo test",
    build,
};

fn build(project: &Path, output: &Path) -> Result<()> {
    require_target(project)?;
    let mut cargo = Command::new("cargo");
    cargo
        .args(["build", "--release", "--target", TARGET])
        .args(["--message-format", "json-render-diagnostics", "--config"])
        .arg(format!(
            "target.{TARGET}.rustflags=['-Ctarget-feature=+simd128', '-Clink-arg=--initial-heap=262144']"
        ))
        .current_dir(project);
    let messages = tool::output(&mut cargo, INSTALL)?;
    let manifest = project.join(LANGUAGE.marker);
    let [built] = &components(&messages, &manifest)[..] else {
        let message = format!("{} must build exactly one component", manifest.display());
        let help = r#"give it a [lib] with crate-type = ["cdylib"], or else one program"#;
        return Err(Error::new(ErrorKind::Usage, message).with_help(help));
    };
    fs::copy(built, output).map_err(|error| Error::io("copy", built, &error))?;
    Ok(())
}

/// Asks rustc in the project's folder, because the folder may choose the toolchain.
fn require_target(project: &Path) -> Result<()> {
    let mut rustc = Command::new("rustc");
    rustc.args(["--print", "target-libdir", "--target", TARGET]);
    let libraries = tool::output(rustc.current_dir(project), INSTALL)?;
    if Path::new(libraries.trim_end()).is_dir() {
        return Ok(());
    }
    let message = format!("Rust's {TARGET} target is not installed");
    let help = format!("install it: `rustup target add {TARGET}`");
    Err(Error::new(ErrorKind::Io, message).with_help(help))
}

/// Returns the .wasm files that Cargo's messages report for one package.
fn components(messages: &str, manifest: &Path) -> Vec<PathBuf> {
    let messages = messages.lines().flat_map(serde_json::from_str::<Value>);
    messages
        .filter(|message| message["manifest_path"].as_str().map(Path::new) == Some(manifest))
        .flat_map(|mut message| serde_json::from_value::<Vec<PathBuf>>(message["filenames"].take()))
        .flatten()
        .filter(|path| path.extension().is_some_and(|ending| ending == "wasm"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_gets_every_source_file_of_the_sdk() {
        let sdk = Path::new(env!("CARGO_MANIFEST_DIR")).join("embedded/rust");
        for entry in walkdir::WalkDir::new(sdk.join("mrhost")).follow_links(true) {
            let entry = entry.unwrap();
            let path = entry.path().strip_prefix(&sdk).unwrap();
            let is_listed = LANGUAGE.files.iter().any(|(listed, _)| path == *listed);
            assert!(is_listed || entry.path().is_dir(), "{path:?}");
        }
    }

    #[test]
    fn only_the_projects_own_components_count() {
        let messages = r#"{"manifest_path": "/other/Cargo.toml", "filenames": ["/t/other.wasm"]}
            printed by a macro
            {"manifest_path": "/p/Cargo.toml", "filenames": ["/t/job.rlib", "/t/job.wasm"]}
            {"reason": "build-finished"}"#;
        let found = components(messages, Path::new("/p/Cargo.toml"));
        assert_eq!(found, [Path::new("/t/job.wasm")]);
    }
}
