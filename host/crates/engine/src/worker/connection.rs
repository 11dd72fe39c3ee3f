//! Messages on a socket: two lengths, JSON, bytes, and perhaps an open file.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use mrhost_core::pages;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::runner::remote::to_json;

/// A worker sends or asks for at most this many bytes at once.
pub(super) const MAX_BYTES: usize = 1 << 20;
/// This is more than the outcome of the largest bundle of tasks takes.
const MAX_JSON_BYTES: u64 = 64 << 20;

pub(super) fn send(
    mut socket: &UnixStream,
    message: &impl Serialize,
    bytes: &[u8],
    file: Option<BorrowedFd<'_>>,
) -> io::Result<()> {
    let json = to_json(message);
    let lengths = [json.len(), bytes.len()].map(|length| (length as u64).to_le_bytes());
    let (head, mut sent) = ([lengths.as_flattened(), &json].concat(), 0);
    if let Some(file) = file {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut control, files) = (SendAncillaryBuffer::new(&mut space), [file]);
        control.push(SendAncillaryMessage::ScmRights(&files));
        let first = [IoSlice::new(&head[..1])];
        sent = rustix::io::retry_on_intr(|| {
            sendmsg(socket, &first, &mut control, SendFlags::empty())
        })?;
    }
    socket.write_all(&head[sent..])?;
    socket.write_all(bytes)
}

/// Receives a message from a worker, whose lengths are not trusted and which can send no file.
pub(super) fn receive_request<T: DeserializeOwned>(
    mut socket: &UnixStream,
) -> io::Result<(T, Vec<u8>)> {
    let mut lengths = [0; 16];
    socket.read_exact(&mut lengths)?;
    let [json, bytes]: [u64; 2] = bytemuck::pod_read_unaligned(&lengths);
    if json > MAX_JSON_BYTES || bytes > MAX_BYTES as u64 {
        return Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "a message is too long",
        ));
    }
    receive_rest(socket, lengths)
}

/// Receives a message from the parent, with any open file that comes with it.
pub(super) fn receive<T: DeserializeOwned>(
    mut socket: &UnixStream,
) -> io::Result<(T, Vec<u8>, Option<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (mut control, mut lengths) = (RecvAncillaryBuffer::new(&mut space), [0; 16]);
    let mut buffers = [IoSliceMut::new(&mut lengths)];
    let read = rustix::io::retry_on_intr(|| {
        recvmsg(socket, &mut buffers, &mut control, RecvFlags::empty())
    })?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    socket.read_exact(&mut lengths[read.bytes..])?;
    receive_rest(socket, lengths).map(|(message, bytes)| (message, bytes, file))
}

fn receive_rest<T: DeserializeOwned>(
    mut socket: &UnixStream,
    lengths: [u8; 16],
) -> io::Result<(T, Vec<u8>)> {
    let lengths: [u64; 2] = bytemuck::pod_read_unaligned(&lengths);
    let [mut json, mut bytes] = lengths.map(|length| {
        let mut room = pages::vector(length as usize);
        room.resize(length as usize, 0);
        room
    });
    socket.read_exact(&mut json)?;
    socket.read_exact(&mut bytes)?;
    let message = serde_json::from_slice(&json);
    Ok((
        message.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?,
        bytes,
    ))
}
