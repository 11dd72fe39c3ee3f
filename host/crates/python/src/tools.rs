//! The programs that a build runs on the host. All are pinned, and none is a job's.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use memchr::memmem;
use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use mrhost_core::escape;
use mrhost_core::event::Event;
use mrhost_core::flag::show_duration;
use mrhost_sandbox::Sandbox;
use mrhost_sandbox::bundle::Files;
use walkdir::WalkDir;

use super::cache::{Cache, key};
use super::embedded;
use super::pins::{C_COMPILER, CONDA_CLIENT, INTERPRETER, PIP};

const INSTALL: &str = "install Python 3.10 or later with pip: `sudo apt install python3-pip`, \
                       or `brew install python`";
/// A download, or the build of a pinned source, may be slow, but must end within this time.
pub(crate) const PINNED_TIME: Duration = Duration::from_secs(3600);

pub(crate) struct Tools<'a> {
    pub sandbox: &'a Sandbox,
    pub cache: Cache,
}

impl Tools<'_> {
    /// Tells the user which slow step starts now.
    pub(crate) fn announce(&self, step: &str) {
        let line = escape::line(format!("python: {step}").as_bytes());
        self.sandbox.observe(Event::Log { line: &line });
        self.sandbox.observe(Event::Phase {
            name: "python",
            total: 0,
        });
    }

    /// Installs a pinned wheel in the cache, and returns its folder.
    pub(crate) fn install(&self, pin: &str, options: &[&str]) -> Result<PathBuf> {
        let requirement = pin.split(' ').next().unwrap_or(pin);
        let name = key(&requirement.replace("==", "-"), [pin.as_bytes()]);
        self.cache.folder(&name, |folder| {
            self.announce(&format!("downloading {requirement}"));
            let working = working_folder();
            let mut arguments = vec![working.as_os_str(), folder.as_os_str(), pin.as_ref()];
            arguments.extend(options.iter().map(OsStr::new));
            // Python is not isolated here, since the user's pip may be in their home folder.
            let installed = self.script(&["mrhost_pip.py"], &arguments, PINNED_TIME)?;
            installed.map_err(|output| {
                let error = Error::new(ErrorKind::Io, format!("cannot download {requirement}"));
                let help = if output.contains("No module named 'pip'") {
                    INSTALL
                } else if output.contains("DO NOT MATCH") {
                    "that is not the file that PyPI has: take it out of pip's find-links or mirror"
                } else {
                    "the first run needs PyPI, or the mirror that pip is set up for"
                };
                error.with_detail("cause", output).with_help(help)
            })
        })
    }

    /// Returns a folder with the interpreter's shared libraries, and its standard library in `lib`.
    pub(crate) fn interpreter(&self) -> Result<PathBuf> {
        let name = key("interpreter", [INTERPRETER.as_bytes()]);
        self.cache.folder(&name, |folder| {
            let options = ["--platform=manylinux_2_28_x86_64", "--python-version=3.14"];
            let program = self.install(INTERPRETER, &options)?;
            let program = program.join("componentize_py/componentize_py.abi3.so");
            let parts = embedded_files(&fs::read(&program).or_cannot("read", &program)?);
            write_tree(folder, &parts)?;
            let mut tar = python3();
            tar.args(["-I", "-m", "tarfile", "--extract", "lib.tar", "lib"]);
            let unpacked = self.run(tar.current_dir(folder), PINNED_TIME)?;
            unpacked.map_err(|output| failed("cannot unpack Python's library", output))
        })
    }

    /// Returns a folder with CPython's headers, set up for the interpreter.
    pub(crate) fn headers(&self) -> Result<PathBuf> {
        let name = key("headers", [INTERPRETER.as_bytes()]);
        self.cache.folder(&name, |folder| {
            let (client, interpreter) = (self.install(CONDA_CLIENT, &[])?, self.interpreter()?);
            self.announce("downloading CPython's headers from conda-forge");
            let arguments = [&*client, &interpreter, folder].map(Path::as_os_str);
            let made = self.script(&["-I", "mrhost_headers.py"], &arguments, PINNED_TIME)?;
            made.map_err(|output| failed("cannot download CPython's headers", output))
        })
    }

    /// Runs a script whose first arguments are pip's folder and the user's working folder.
    pub(crate) fn with_pip(
        &self,
        script: &str,
        arguments: &[&OsStr],
    ) -> Result<Result<(), String>> {
        let (pip, working) = (self.install(PIP, &[])?, working_folder());
        let arguments = [&[pip.as_os_str(), working.as_os_str()], arguments].concat();
        self.script(&["-I", script], &arguments, PINNED_TIME)
    }

    /// Runs mrhost_compile.py on a folder that stands for the guest's /python.
    pub(crate) fn compile(
        &self,
        root: &Path,
        headers: &Path,
        time: Duration,
    ) -> Result<Result<(), String>> {
        let zig = self.install(C_COMPILER, &[])?.join("ziglang");
        let memory = self.sandbox.limits().compile_memory.to_string();
        let arguments = [
            zig.as_os_str(),
            root.as_os_str(),
            headers.as_os_str(),
            memory.as_ref(),
        ];
        self.script(&["-I", "mrhost_compile.py"], &arguments, time)
    }

    /// `script` holds any options for Python, followed by a file of the installer.
    fn script(
        &self,
        script: &[&str],
        arguments: &[&OsStr],
        time: Duration,
    ) -> Result<Result<(), String>> {
        let scratch = self.cache.scratch()?;
        write_tree(scratch.path(), &embedded::installer())?;
        let mut python = python3();
        python.arg("-B").args(script).args(arguments);
        self.run(python.current_dir(scratch.path()), time)
    }

    /// If the program fails, gives the end of its standard error. Its last line of standard output
    /// is the job's status meanwhile.
    fn run(&self, command: &mut Command, time: Duration) -> Result<Result<(), String>> {
        let log = || tempfile::NamedTempFile::new().or_cannot("write a file in", &env::temp_dir());
        let (mut progress, errors) = (log()?, log()?);
        let reopen = |log: &tempfile::NamedTempFile| log.reopen().or_cannot("open", log.path());
        // A program that is killed leaves its temporary files.
        let temporary = self.cache.scratch()?;
        command
            .env("TMPDIR", temporary.path())
            .stdin(Stdio::null())
            .stdout(reopen(&progress)?)
            .stderr(reopen(&errors)?)
            .process_group(0);
        let mut child = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                Error::new(ErrorKind::Io, "cannot find `python3`").with_help(INSTALL)
            }
            _ => Error::io("run", Path::new("python3"), &error),
        })?;
        let _watched = self.sandbox.cancel().meter().watch_child(child.id(), None);
        let started = Instant::now();
        let ended = loop {
            let status = child.try_wait().or_cannot("wait for", Path::new("python3"));
            match self.sandbox.cancel().check().and(status) {
                Ok(Some(status)) if status.success() => return Ok(Ok(())),
                Ok(Some(_)) => return Ok(Err(last_lines(errors.as_file(), 20))),
                Ok(None) if started.elapsed() < time => thread::sleep(Duration::from_millis(20)),
                Ok(None) => break Ok(Err(format!("it took longer than {}", show_duration(time)))),
                Err(error) => break Err(error),
            }
            let message = &last_lines(progress.as_file_mut(), 1);
            if !message.is_empty() {
                self.sandbox.observe(Event::Status { message });
            }
        };
        // The process group also holds the compilers that the program has started.
        let group = rustix::process::Pid::from_child(&child);
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        let _ = child.wait();
        ended
    }
}

/// Uses the Python of the environment that pip has installed mrhost in, even if that is not active.
/// Otherwise it uses the one on the `PATH`.
fn python3() -> Command {
    let own = env::current_exe().ok().and_then(|program| {
        let root = program.parent()?.parent()?;
        let is_environment = root.join("pyvenv.cfg").exists() || root.join("conda-meta").exists();
        Some(program.with_file_name("python3")).filter(|python| is_environment && python.exists())
    });
    Command::new(own.unwrap_or_else(|| "python3".into()))
}

/// Paths in pip's settings start from here, while the scripts run in a folder of their own.
fn working_folder() -> PathBuf {
    env::current_dir().unwrap_or_else(|_| "/".into())
}

pub(crate) fn failed(message: &str, output: String) -> Error {
    Error::new(ErrorKind::Io, message).with_detail("cause", output)
}

/// Returns the last `count` lines of the part of `log` that has not been read yet.
fn last_lines(log: &File, count: usize) -> String {
    let mut text = Vec::new();
    let _ = log.take(16 << 20).read_to_end(&mut text);
    let lines = text.trim_ascii().rsplit(|byte| *byte == b'\n').take(count);
    let mut lines: Vec<_> = lines.map(|line| escape::excerpt(line, 600)).collect();
    lines.reverse();
    lines.join("\n")
}

/// componentize-py carries each file as a Zstandard frame, without a name. They are known here by
/// a symbol that only they export, or by the first file of the archive.
fn embedded_files(program: &[u8]) -> Files {
    const LIBRARIES: [(&str, &str); 8] = [
        ("libc.so", "__wasilibc_reset_preopens"),
        ("libpython.so", "Py_InitializeEx"),
        ("libc++.so", "_ZNSt3__24coutE"),
        ("libc++abi.so", "__cxa_guard_acquire"),
        ("libmman.so", "munmap"),
        ("libclocks.so", "getrusage"),
        ("libgetpid.so", "getpid"),
        ("libsignal.so", "strsignal"),
    ];
    let name_of = |content: &[u8]| {
        if content.starts_with(b"_apple_support.py\0") {
            return Some("lib.tar");
        }
        let exports = wasmparser::Parser::new(0)
            .parse_all(content)
            .map_while(Result::ok);
        let exports = exports.filter_map(|payload| match payload {
            wasmparser::Payload::ExportSection(exports) => Some(exports),
            _ => None,
        });
        exports.flatten().flatten().find_map(|export| {
            let known = LIBRARIES.iter().find(|(_, symbol)| *symbol == export.name);
            known.map(|(name, _)| *name)
        })
    };
    let frames = memmem::find_iter(program, b"\x28\xb5\x2f\xfd").filter_map(|start| {
        let mut content = Vec::new();
        let decoder = zstd::Decoder::with_buffer(&program[start..]).ok()?;
        decoder.single_frame().read_to_end(&mut content).ok()?;
        Some((name_of(&content)?.to_owned(), content))
    });
    frames.collect()
}

/// Writes `files` below `root`. A guest may have chosen the paths, so none may lead out of it.
pub(crate) fn write_tree(root: &Path, files: &Files) -> Result<()> {
    for (path, content) in files {
        if !(Path::new(path).components()).all(|part| matches!(part, Component::Normal(_))) {
            let path = escape::excerpt(path.as_bytes(), 200);
            return Err(Error::guest(format!(
                "a package has a file outside its folder: {path}"
            )));
        }
        let path = root.join(path);
        let written = fs::create_dir_all(path.parent().unwrap_or(root));
        (written.and_then(|()| fs::write(&path, content))).or_cannot("write", &path)?;
    }
    Ok(())
}

/// Reads the files below `root`, and puts `prefix` before each path. Links are not followed.
pub(crate) fn read_tree(root: &Path, prefix: &str) -> Result<Files> {
    let mut files = Files::new();
    for entry in WalkDir::new(root) {
        let entry = entry.map_err(io::Error::from).or_cannot("read", root)?;
        if entry.file_type().is_file() {
            let path = entry.path().strip_prefix(root).unwrap_or(entry.path());
            let content = fs::read(entry.path()).or_cannot("read", entry.path())?;
            files.insert(format!("{prefix}{}", path.display()), content);
        }
    }
    Ok(files)
}
