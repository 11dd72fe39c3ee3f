//! Runs other people's programs, and keeps the pinned ones in a cache.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use mrhost::{Error, ErrorKind, Result};
use mrhost_core::cache;

const PARTIAL: &str = ".partial-";

/// Runs a program, with all its output on standard error. `install` says how to get it.
pub(super) fn run(command: &mut Command, install: &str) -> Result<()> {
    output(command.stdout(io::stderr()), install).map(drop)
}

/// Runs a program and gives its standard output.
pub(super) fn output(command: &mut Command, install: &str) -> Result<String> {
    let output = capture(command.stderr(Stdio::inherit()), install)?;
    if !output.status.success() {
        return Err(failed(command, &output));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Runs a program and gives what it printed, whether or not it succeeded.
pub(super) fn capture(command: &mut Command, install: &str) -> Result<Output> {
    command.output().map_err(|error| {
        let program = Path::new(command.get_program());
        if error.kind() == io::ErrorKind::NotFound {
            let message = format!("cannot find `{}`", program.display());
            Error::new(ErrorKind::Io, message).with_help(install)
        } else {
            Error::io("run", program, &error)
        }
    })
}

pub(super) fn failed(command: &Command, output: &Output) -> Error {
    let program = command.get_program().display();
    let message = format!("the build failed: `{program}` ended with {}", output.status);
    Error::new(ErrorKind::Guest, message)
}

/// Returns a pinned tool's folder. `name` holds its version, and `install` fills an empty folder.
pub(super) fn cached(name: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let tools = cache::folder("tools").ok_or_else(|| {
        Error::new(ErrorKind::Io, "there is no home folder to keep tools in")
            .with_help("set XDG_CACHE_HOME")
    })?;
    cached_in(&tools, name, install)
}

/// A tool's folder appears by renaming, so one that exists is complete.
fn cached_in(
    tools: &Path,
    name: &str,
    install: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let cannot = |error| Error::io("install a tool in", tools, &error);
    // Programs are run from this folder, so no other user may write to it.
    if !cache::is_private(&cache::create(tools).map_err(cannot)?) {
        let message = format!("other users can write to {}", tools.display());
        return Err(Error::new(ErrorKind::Io, message)
            .with_help("set XDG_CACHE_HOME to a folder of your own"));
    }
    let folder = tools.join(name);
    if folder.is_dir() {
        return Ok(folder);
    }
    let lock = File::create(tools.join(".lock")).map_err(cannot)?;
    lock.lock().map_err(cannot)?;
    if folder.is_dir() {
        return Ok(folder);
    }

    for entry in fs::read_dir(tools).map_err(cannot)?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(PARTIAL) {
            // A killed build left this folder. If it stays, it only takes room.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    eprintln!("Installing {name} in {}", tools.display());
    let partial = tempfile::Builder::new().prefix(PARTIAL).tempdir_in(tools);
    let partial = partial.map_err(cannot)?;
    install(partial.path())?;
    fs::rename(partial.path(), &folder).map_err(cannot)?;
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::cli::project::write;

    fn folder_with_mode(mode: u32) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(mode)).unwrap();
        folder
    }

    #[test]
    fn a_tool_that_others_could_have_written_is_refused() {
        let tools = folder_with_mode(0o777);
        write(&tools.path().join("tool/program"), "").unwrap();
        let error = cached_in(tools.path(), "tool", |_| Ok(())).unwrap_err();
        assert!(error.to_string().contains("other users can write to"));
    }

    #[test]
    fn a_failed_or_killed_install_leaves_nothing_behind() {
        let tools = folder_with_mode(0o700);
        write(&tools.path().join(".partial-killed/half"), "").unwrap();
        let failing = |folder: &Path| {
            write(&folder.join("half"), "")?;
            Err(Error::new(ErrorKind::Io, "no network"))
        };
        assert!(cached_in(tools.path(), "tool", failing).is_err());
        let entries = fs::read_dir(tools.path()).unwrap();
        let names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(names, [".lock"]);
    }

    #[test]
    fn builds_side_by_side_install_once() {
        let tools = folder_with_mode(0o700);
        let installs = AtomicUsize::new(0);
        let install = |folder: &Path| {
            installs.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(std::time::Duration::from_millis(20));
            write(&folder.join("program"), "")
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let folder = cached_in(tools.path(), "tool", install).unwrap();
                    assert!(folder.join("program").exists());
                });
            }
        });
        assert_eq!(installs.into_inner(), 1);
    }
}
