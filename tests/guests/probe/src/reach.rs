//! Tries at a file, a variable or a loopback port that the test has set up.

use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::{env, fs, io};

pub(crate) fn attempt(act: &str, target: &str) -> io::Result<String> {
    let port = || {
        let port: u16 = target.parse().expect("arg is a port");
        (Ipv4Addr::LOCALHOST, port)
    };
    let any_port = (Ipv4Addr::LOCALHOST, 0);
    match act {
        "read-file" => return fs::read_to_string(target),
        "read-variable" => return env::var(target).map_err(io::Error::other),
        "list-folder" => {
            let names = fs::read_dir(target)?.map(|entry| Ok(entry?.file_name()));
            let mut names = names.collect::<io::Result<Vec<_>>>()?;
            names.sort();
            return Ok(format!("{names:?}"));
        }
        "stat-file" => {
            let file = fs::metadata(target)?;
            let (folder, _) = wasip2::filesystem::preopens::get_directories().remove(0);
            let flags = wasip2::filesystem::types::PathFlags::empty();
            let (stat, hash) = (
                folder.stat_at(flags, target),
                folder.metadata_hash_at(flags, target),
            );
            let of_folder = (folder.stat(), folder.metadata_hash());
            return Ok(format!(
                "{:?} {stat:?} {hash:?} {of_folder:?}",
                file.accessed()
            ));
        }
        "write-file" => fs::write(target, "changed")?,
        "remove-file" => fs::remove_file(target)?,
        "rename-file" => fs::rename(target, "renamed")?,
        "make-folder" => fs::create_dir(target)?,
        "connect" => drop(TcpStream::connect(port())?),
        "listen" => drop(TcpListener::bind(any_port)?),
        "send-datagram" => _ = UdpSocket::bind(any_port)?.send_to(b"hello", port())?,
        _ => panic!("no act is named {act}"),
    }
    Ok(act.into())
}
