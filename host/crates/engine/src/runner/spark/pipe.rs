//! A task's end of its talk with `driver.py`, on standard input and output.
//!
//! Both sides send frames: a tag as an i32, a length as a u32, and that many bytes. A tag from 0 up
//! is a partition.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, process, thread};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{OrCannot, Result};
use mrhost_core::threads;

use super::link::StageKind;

/// A cancelled task may take this long to remove its files.
const GRACE: Duration = Duration::from_secs(10);

/// What `driver.py` started this process for.
pub(crate) struct Invocation {
    pub kind: StageKind,
    pub index: usize,
    pub earlier_attempts: u32,
    /// The other shipped files are in the same folder as the spec.
    pub spec: PathBuf,
}

impl Invocation {
    pub(crate) fn of_this_process() -> Option<Self> {
        let mut arguments = env::args_os().skip(1);
        let mut next = || arguments.next()?.into_string().ok();
        next().filter(|first| first == "--spark-task")?;
        let kind = match &*next()? {
            "sample" => StageKind::Sample,
            "map" => StageKind::Map,
            "reduce" => StageKind::Reduce,
            _ => return None,
        };
        Some(Self {
            kind,
            index: next()?.parse().ok()?,
            earlier_attempts: next()?.parse().ok()?,
            spec: env::var_os("MRHOST_STAGE_SPEC")?.into(),
        })
    }
}

/// Reads a map task's spec, or a reducer's blocks. `cancel` fires once nobody waits for the task.
pub(crate) fn inputs(
    cancel: &Cancel,
) -> Result<impl Iterator<Item = Result<Vec<u8>>> + Send + use<>> {
    // Spark sends SIGHUP to a dying executor's processes. It is ignored, as the input then ends.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::default());
    let ((sender, received), cancel) = (mpsc::sync_channel(16), cancel.clone());
    let listen = move || {
        let mut input = io::stdin().lock();
        while let Some(frame) = read_frame(&mut input).transpose() {
            let is_broken = frame.is_err();
            let _ = sender.send(frame.or_cannot("read from", Path::new("Spark")));
            if is_broken {
                break;
            }
        }
        drop(sender);
        let _ = input.read(&mut [0]);
        cancel.cancel();
        thread::sleep(GRACE);
        process::exit(1);
    };
    threads::builder().spawn(listen).map_err(threads::refused)?;
    Ok(received.into_iter())
}

/// Returns `None` for the frame that ends the inputs.
fn read_frame(input: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let (mut tag, mut length) = ([0; 4], [0; 4]);
    input.read_exact(&mut tag)?;
    input.read_exact(&mut length)?;
    let mut payload = vec![0; u32::from_le_bytes(length) as usize];
    input.read_exact(&mut payload)?;
    Ok((i32::from_le_bytes(tag) >= 0).then_some(payload))
}

pub(crate) enum Reply {
    /// The payload is a block for this partition of the shuffle.
    Block(usize),
    /// The task has ended, well or badly, and trying it again would change nothing.
    Outcome,
    Retry,
}

pub(crate) fn reply(kind: Reply, payload: &[u8]) -> Result<()> {
    let tag = match kind {
        Reply::Block(partition) => partition as i32,
        Reply::Outcome => -1,
        Reply::Retry => -2,
    };
    let frame = [
        &tag.to_le_bytes(),
        &(payload.len() as u32).to_le_bytes(),
        payload,
    ]
    .concat();
    let mut output = io::stdout().lock();
    let written = output.write_all(&frame).and_then(|()| output.flush());
    written.or_cannot("write to", Path::new("Spark"))
}
