//! The folder of `--incremental`: adds files by a rename, and holds it to its size.
//!
//! Runs share it without a lock. An entry's content follows from its name, so it does not matter
//! whose copy stays. A pack has a name of its own, and never changes. An entry that another run
//! has removed is only mapped again.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use mrhost_core::error::{Error, Result};
use mrhost_core::event::{self, Observer};
use mrhost_core::flag::show_size;
use mrhost_core::scratch::random_number;
use mrhost_core::threads::lock;
use mrhost_store::local::remove;

use super::staged::staged_path;
use super::{DEFAULT_SIZE, Keeper, Need, Place, key};
use crate::plan::LoadedStep;
use crate::report::Reuse;

/// The name ends with the format's version. mrhost touches nothing beside this folder, and an input
/// listing skips it.
const FORMAT_FOLDER: &str = "_mrhost-incremental-1";
/// A file or a folder takes at least this many bytes of disk.
const BLOCK: u64 = 4096;
const MAX_NAME_BYTES: usize = 192;
/// A pack that is needed less than this gives way to entries that had no room. The next run maps
/// its tasks again, and packs them without the waste.
const WORTH_ITS_ROOM: Need = Need::Percent(90);

pub(crate) struct Folder {
    pub place: Place,
    /// The process that maps writes new entries here.
    staging: PathBuf,
    observer: Observer,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bytes: u64,
    /// These are the folders for other code or settings, with sizes. The longest unused is last.
    others: Vec<(PathBuf, u64)>,
    /// This has the size of each of this step's files, and how much this run needs it.
    own: HashMap<String, (u64, Need)>,
    /// This is the total size of the entries for which there was no room.
    missing_bytes: u64,
    has_warned: bool,
}

fn files_in(folder: &Path) -> impl Iterator<Item = (String, u64)> {
    let found = fs::read_dir(folder).into_iter().flatten().flatten();
    found.filter_map(|entry| {
        let size = entry.metadata().ok()?.len().next_multiple_of(BLOCK);
        Some((entry.file_name().into_string().ok()?, size))
    })
}

fn create(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Lists the folders in `format_folder` with the time of their last use, the latest first.
fn folders_in(format_folder: &Path) -> Vec<(SystemTime, PathBuf)> {
    let found = fs::read_dir(format_folder).into_iter().flatten().flatten();
    let mut folders: Vec<_> = found
        .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
        .collect();
    folders.sort_by(|a, b| b.cmp(a));
    folders
}

/// Shrinks a server's `folder` to at most `bytes`, and returns its size.
pub fn shrink(folder: &Path, bytes: u64) -> u64 {
    let mut state = State::read(&folder.join(FORMAT_FOLDER).join("none"));
    state.evict_others(bytes);
    state.bytes
}

/// Removes the entries of a server's `folder` that no job has used for `age`.
pub fn expire(folder: &Path, age: Duration) {
    for (used, path) in folders_in(&folder.join(FORMAT_FOLDER)) {
        if used.elapsed().is_ok_and(|elapsed| elapsed > age) {
            remove(&path);
        }
    }
}

impl State {
    fn read(own: &Path) -> Self {
        let with_size = |(_, path): (_, PathBuf)| {
            let size = BLOCK + files_in(&path).map(|file| file.1).sum::<u64>();
            (path, size)
        };
        let all = own.parent().into_iter().flat_map(folders_in);
        let others: Vec<_> = all
            .filter(|folder| folder.1 != own)
            .map(with_size)
            .collect();
        let own: HashMap<_, _> = files_in(own)
            .map(|file| (file.0, (file.1, Need::NONE)))
            .collect();
        let sizes = (others.iter().map(|file| file.1)).chain(own.values().map(|entry| entry.0));
        Self {
            bytes: sizes.sum(),
            others,
            own,
            ..Self::default()
        }
    }

    /// Removes other jobs' entries until the folder has at most `bytes`, and says if it now has.
    fn evict_others(&mut self, bytes: u64) -> bool {
        while self.bytes > bytes
            && let Some((path, size)) = self.others.pop()
        {
            // At least an eighth goes at once, to avoid listing the folder for each new entry.
            let wanted = (self.bytes - bytes).max(size / 8);
            let mut freed = 0;
            for (name, size) in files_in(&path) {
                if freed < wanted {
                    remove(&path.join(name));
                    freed += size;
                }
            }
            if freed < wanted || freed + BLOCK >= size {
                remove(&path);
                freed = size;
            } else {
                self.others.push((path, size - freed));
            }
            self.bytes -= freed;
        }
        self.bytes <= bytes
    }
}

impl Folder {
    pub(crate) fn open(loaded: &LoadedStep, is_last: bool, staging: &Path) -> Result<Option<Self>> {
        let options = &loaded.step.options.incremental;
        let Some(given) = &options.folder else {
            return Ok(None);
        };
        let code = key::code(loaded);
        let name = format!("{code}-{}", key::settings(loaded, is_last)?);
        let entries = given.join(FORMAT_FOLDER).join(name);
        // The folder's modification time says when it was last used.
        let used = create(&entries)
            .and_then(|()| File::open(&entries)?.set_modified(SystemTime::now()))
            .and_then(|()| std::path::absolute(entries));
        let entries = used.map_err(|error| {
            Error::io("use", given, &error).with_help("give --incremental a folder of your own")
        })?;
        let state = State::read(&entries);
        let others = Vec::from_iter(state.others.iter().filter(|folder| folder.1 > BLOCK));
        let why_empty = state.own.is_empty().then(|| {
            let has_same_code = |folder: &(PathBuf, u64)| {
                (folder.0.file_name())
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(code.as_bytes()))
            };
            match others[..] {
                [] => Reuse::NothingKept,
                _ if others.iter().copied().any(has_same_code) => Reuse::SettingsChanged,
                _ => Reuse::CodeChanged,
            }
        });
        Ok(Some(Self {
            place: Place {
                entries: entries.into(),
                why_empty,
                max_bytes: options.size.unwrap_or(DEFAULT_SIZE),
            },
            staging: staging.into(),
            observer: loaded.sandbox.observer().clone(),
            state: Mutex::new(state),
        }))
    }

    fn entries(&self) -> &Path {
        self.place.entries.as_ref()
    }

    /// Copies `staged` into the folder if there is room. A jailed worker may change it meanwhile.
    fn add(&self, name: &str, staged: &Path) -> io::Result<bool> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = File::options()
            .read(true)
            .custom_flags(flags)
            .open(staged)?;
        let length = file.metadata()?.len();
        let size = length.max(1).next_multiple_of(BLOCK);
        {
            let state = &mut *lock(&self.state);
            let room = self.place.max_bytes.checked_sub(size);
            if !room.is_some_and(|room| state.evict_others(room)) {
                state.missing_bytes = state.missing_bytes.saturating_add(size);
                return Ok(false);
            }
            let replaced = state.own.insert(name.into(), (size, Need::ALL));
            state.bytes = state.bytes + size - replaced.map_or(0, |entry| entry.0);
        }
        let partial = (self.entries()).join(format!("partial-{:016x}", random_number()));
        let copied = create(self.entries())
            .and_then(|()| io::copy(&mut file.take(length), &mut File::create_new(&partial)?))
            .and_then(|_| fs::rename(&partial, self.entries().join(name)));
        copied
            .map(|()| true)
            .inspect_err(|_| drop(fs::remove_file(&partial)))
    }

    /// Holds the folder to its size, whatever other runs have added. A run that has mapped all its
    /// input also makes room for the entries that it could not keep.
    pub(crate) fn trim(&self, has_mapped_all: bool) {
        let (before, mut now) = (lock(&self.state), State::read(self.entries()));
        let allowed = self.place.max_bytes;
        let wanted = match has_mapped_all {
            true => allowed.saturating_sub(before.missing_bytes),
            false => allowed,
        };
        now.evict_others(wanted);
        let need = |name: &String| before.own.get(name).map_or(Need::NONE, |file| file.1);
        let mut own =
            Vec::from_iter((now.own.iter()).map(|(name, file)| (need(name), name, file.0)));
        own.sort();
        for (need, name, size) in own {
            let limit = if need < WORTH_ITS_ROOM {
                wanted
            } else {
                allowed
            };
            if need == Need::Never || now.bytes > limit {
                remove(&self.entries().join(name));
                now.bytes -= size;
            }
        }
    }

    /// Warns, at the end of a step, if the output of any `tasks` was not kept.
    pub(crate) fn warn_of_unkept(&self, tasks: u64) {
        if tasks > 0 && !lock(&self.state).has_warned {
            let size = show_size(self.place.max_bytes);
            let message = format!(
                "the output of {tasks} of the map tasks was not kept for the next run; it needs more disk, or an --incremental-size above {size}"
            );
            event::warn(&self.observer, &message);
        }
    }
}

impl Keeper for Folder {
    fn keep(&self, name: &str, staged: u64) -> bool {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if !((1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_plain)) {
            return false;
        }
        (self.add(name, &staged_path(&self.staging, staged))).unwrap_or_else(|error| {
            if !std::mem::replace(&mut lock(&self.state).has_warned, true) {
                let message = format!("map output was not kept for --incremental: {error}");
                event::warn(&self.observer, &message);
            }
            false
        })
    }

    fn note_need(&self, name: &str, need: Need) {
        if let Some(file) = lock(&self.state).own.get_mut(name) {
            file.1 = need;
        }
    }
}
