//! A job's events, as lines of JSON in one file. An event's id is the offset of its end.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::protocol::JobEvent;

/// Past the first size, the file drops progress, status, task and step events. Past the second, it
/// drops every event.
const MAX_PROGRESS_BYTES: u64 = 16 << 20;
const MAX_BYTES: u64 = 128 << 20;
const MAX_EVENT_BYTES: u64 = 1 << 20;
const READ_BYTES: usize = 64 << 10;

pub(crate) struct EventLog {
    file: File,
    length: u64,
}

impl EventLog {
    /// Opens the log, and drops any half line that a killed server has left.
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        let start = file.metadata()?.len().saturating_sub(MAX_EVENT_BYTES);
        let mut end = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        file.read_to_end(&mut end)?;
        let length = start + memchr::memrchr(b'\n', &end).map_or(0, |newline| newline as u64 + 1);
        file.set_len(length)?;
        Ok(Self { file, length })
    }

    /// On a full disk the event is lost, but the job goes on.
    pub(crate) fn add(&mut self, event: &JobEvent) {
        let most = match event {
            JobEvent::Progress { .. }
            | JobEvent::Status { .. }
            | JobEvent::Tasks { .. }
            | JobEvent::Step(_) => MAX_PROGRESS_BYTES,
            _ => MAX_BYTES,
        };
        let mut line = serde_json::to_vec(event).expect("an event's keys are all strings");
        line.push(b'\n');
        if self.length < most && line.len() as u64 <= MAX_EVENT_BYTES {
            match self.file.write_all_at(&line, self.length) {
                Ok(()) => self.length += line.len() as u64,
                Err(_) => drop(self.file.set_len(self.length)),
            }
        }
    }
}

/// Reads some whole events from `offset` on, as server-sent events, and moves `offset` past them.
pub(crate) fn read(path: &Path, offset: &mut u64) -> io::Result<String> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(String::new()),
        file => BufReader::new(file?),
    };
    // Reading starts one byte early, so that an offset inside a line gives the next line.
    if *offset > 0 {
        file.seek(SeekFrom::Start(*offset - 1))?;
        *offset += (file.skip_until(b'\n')? as u64).saturating_sub(1);
    }
    let (mut text, mut line) = (String::new(), Vec::new());
    while text.len() < READ_BYTES && file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n")
    {
        *offset += line.len() as u64;
        text += &format!("id: {offset}\ndata: {}\n", String::from_utf8_lossy(&line));
        line.clear();
    }
    Ok(text)
}
