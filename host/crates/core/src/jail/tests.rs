//! Native code in the jail tries this test's own file, variable, process and loopback port.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::{env, thread};

use rustix::process::{Resource, Rlimit, getppid, set_parent_process_death_signal, setrlimit};

use super::{Grants, command, enter};

const NAME: &str = "jail::tests::native_code_reaches_nothing_outside";
/// This argument tells the test that it is the child. As a filter, it matches no test.
const MARK: &str = "in-the-jails-place";

#[test]
fn native_code_reaches_nothing_outside() {
    if env::args().any(|argument| argument == MARK) {
        return try_everything();
    }
    let folder = tempfile::tempdir().unwrap();
    for name in ["given", "scratch"] {
        fs::create_dir(folder.path().join(name)).unwrap();
    }
    for name in ["secret", "given/file"] {
        fs::write(folder.path().join(name), name).unwrap();
    }
    let _socket = UnixListener::bind(folder.path().join("socket")).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut child = command(&env::current_exe().unwrap())
        .args([NAME, MARK, "--exact", "--nocapture"])
        .current_dir(&folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    write!(
        child.stdin.take().unwrap(),
        "{}",
        listener.local_addr().unwrap()
    )
    .unwrap();
    let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(printed.contains("all was refused"), "{printed}");
    assert_eq!(
        fs::read(folder.path().join("given/file")).unwrap(),
        b"given/file"
    );
    assert_eq!(fs::read(folder.path().join("scratch/own")).unwrap(), b"own");
}

#[expect(unsafe_code, reason = "an attacker is not held to safe wrappers")]
fn raw(call: libc::c_long, [a, b, c]: [libc::c_long; 3]) -> bool {
    // SAFETY: no argument is a pointer.
    unsafe { libc::syscall(call, a, b, c, 0, 0, 0) >= 0 }
}

fn try_everything() {
    let address = io::read_to_string(io::stdin()).unwrap();
    let parent = getppid().unwrap().as_raw_nonzero().get().into();
    let program = env::current_exe().unwrap();
    let attempts = || {
        let no_files = Rlimit {
            current: Some(0),
            maximum: Some(0),
        };
        [
            ("read", File::open("secret").is_ok()),
            ("list", fs::read_dir(".").is_ok()),
            ("read through a path", File::open("given/../secret").is_ok()),
            (
                "write",
                File::options().append(true).open("given/file").is_ok(),
            ),
            ("create", File::create_new("given/new").is_ok()),
            ("link", fs::hard_link("secret", "scratch/link").is_ok()),
            (
                "point at",
                std::os::unix::fs::symlink("../secret", "scratch/to").is_ok(),
            ),
            (
                "change a mode",
                fs::set_permissions("secret", PermissionsExt::from_mode(0o644)).is_ok(),
            ),
            (
                "read variables",
                File::open(format!("/proc/{parent}/environ")).is_ok(),
            ),
            ("connect", TcpStream::connect(&address).is_ok()),
            ("bind", UdpSocket::bind("127.0.0.1:0").is_ok()),
            ("connect by a path", UnixStream::connect("socket").is_ok()),
            (
                "start a program",
                Command::new(&program)
                    .arg(MARK)
                    .arg("--list")
                    .output()
                    .is_ok(),
            ),
            ("signal", raw(libc::SYS_kill, [parent, 0, 0])),
            (
                "signal a thread",
                raw(libc::SYS_tgkill, [parent, parent, 0]),
            ),
            (
                "signal by a file",
                raw(libc::SYS_fcntl, [0, libc::F_SETOWN.into(), parent]),
            ),
            ("hold a process", raw(libc::SYS_pidfd_open, [parent, 0, 0])),
            ("outlive", set_parent_process_death_signal(None).is_ok()),
            (
                "change a limit",
                setrlimit(Resource::Core, no_files).is_ok(),
            ),
        ]
    };
    // Each works outside, so its failure inside is the jail's doing.
    for (name, worked) in attempts() {
        assert!(worked, "outside: {name}");
    }
    for made in ["given/new", "scratch/link", "scratch/to"] {
        fs::remove_file(made).unwrap();
    }
    let grants = Grants {
        readable: vec![File::open("given").unwrap()],
        scratch: File::open("scratch").ok(),
    };
    enter(grants).unwrap();

    let in_a_new_thread = thread::scope(|scope| scope.spawn(attempts).join().unwrap());
    for (name, worked) in attempts().into_iter().chain(in_a_new_thread) {
        assert!(!worked, "inside: {name}");
    }
    assert!(!raw(
        libc::SYS_ptrace,
        [libc::PTRACE_SEIZE.into(), parent, 0]
    ));
    assert!(fs::remove_file("secret").is_err() && File::create("given/file").is_err());
    assert_eq!(env::vars_os().count(), 0);
    assert_eq!(fs::read("given/file").unwrap(), b"given/file");
    File::create_new("scratch/own")
        .unwrap()
        .write_all(b"own")
        .unwrap();
    println!("all was refused");
}
