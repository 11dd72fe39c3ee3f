//! Reads the pieces of a split that only one reader can get through, such as a gzip file.
//!
//! The tasks take turns at that reader. Each reads its piece into memory, passes the reader on and
//! then maps. A task that lacks both the reader and the piece opens the split again.

use std::mem;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use mrhost_batch::Batch;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Position, Result};
use mrhost_core::threads::lock;
use mrhost_io::input::{FileSplit, Piece};

use super::map_task::MapTask;
use super::reader::{Findings, TaskReader};
use super::split_reader::SplitReader;

/// An item takes about this much memory beside its records.
const ITEM_BYTES: usize = 1 << 10;

#[derive(Clone)]
enum Item {
    /// The records that follow are from this file of the split.
    File(usize),
    /// The number is the reader's progress after these records.
    Records(Batch, Vec<Position>, u64),
    Unreadable(Error),
    Failure(Error),
    End(Findings, u64),
}

impl Item {
    fn is_last(&self) -> bool {
        matches!(self, Self::Failure(_) | Self::End(..))
    }

    fn bytes(&self) -> usize {
        ITEM_BYTES
            + match self {
                Self::Records(batch, positions, _) => {
                    batch.byte_len() + size_of_val(positions.as_slice())
                }
                Self::Unreadable(error) => error.skippable_record().map_or(0, <[u8]>::len),
                _ => 0,
            }
    }
}

/// A split's reader, which gives one piece after another.
struct Cursor<'a> {
    reader: SplitReader<'a>,
    is_in_file: bool,
    /// The current piece has had an [`Item::File`] for the current file.
    has_named_file: bool,
    has_ended: bool,
    /// The last piece that the cursor gave ends here.
    done: u64,
}

impl<'a> Cursor<'a> {
    fn new(reader: SplitReader<'a>) -> Self {
        Self {
            reader,
            is_in_file: false,
            has_named_file: false,
            has_ended: false,
            done: 0,
        }
    }

    /// Returns the next item of `piece`, after passing over any pieces before it.
    fn next(&mut self, piece: Piece) -> Item {
        while self.done < piece.start {
            if let failure @ Item::Failure(_) = self.next_before(piece.start) {
                return failure;
            }
        }
        self.next_before(piece.end)
    }

    fn next_before(&mut self, end: u64) -> Item {
        let reader = &mut self.reader;
        loop {
            if self.is_in_file && !mem::replace(&mut self.has_named_file, true) {
                return Item::File(reader.file_number());
            } else if self.has_ended || reader.bytes_read() >= end {
                (self.done, self.has_named_file) = (end, false);
                return Item::End(reader.take_findings(), reader.bytes_read());
            } else if !self.is_in_file {
                match reader.next_file() {
                    Ok(true) => (self.is_in_file, self.has_named_file) = (true, false),
                    Ok(false) => self.has_ended = true,
                    Err(error) => return Item::Failure(error),
                }
                continue;
            }
            match reader.next_batch(&mut Err) {
                Ok(true) => {
                    let rows = 0..reader.batch().len;
                    let positions = rows.map(|row| reader.position(row)).collect();
                    return Item::Records(reader.batch().clone(), positions, reader.bytes_read());
                }
                Ok(false) => self.is_in_file = false,
                Err(error) if error.is_skippable() => return Item::Unreadable(error),
                Err(error) => return Item::Failure(error),
            }
        }
    }
}

/// The pieces of one split, which threads claim in order.
pub(super) struct SharedSplit<'a> {
    tasks: &'a [MapTask<'a>],
    state: Mutex<State<'a>>,
    returned: Condvar,
}

struct State<'a> {
    /// `next` is the task to claim next, and `claimed` counts the tasks before it.
    next: Option<MapTask<'a>>,
    claimed: usize,
    cursor: Option<Cursor<'a>>,
    is_lent: bool,
}

/// A turn at the reader. Dropping it passes the reader on, if that is at the end of the piece.
struct Turn<'a> {
    split: Arc<SharedSplit<'a>>,
    cursor: Option<Cursor<'a>>,
    end: u64,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let cursor = self.cursor.take().filter(|cursor| cursor.done == self.end);
        let mut state = lock(&self.split.state);
        if cursor.as_ref().is_some_and(|cursor| cursor.has_ended) {
            state.next.take_if(|task| task.is_arriving());
        }
        state.cursor = cursor.filter(|_| state.next.is_some());
        state.is_lent = false;
        self.split.returned.notify_all();
    }
}

/// The start of a piece, or all of it, in memory.
pub(super) struct Held<'a> {
    items: Vec<Item>,
    /// This turn reads the rest of the piece. The first reader to be opened takes it.
    turn: Mutex<Option<Turn<'a>>>,
}

impl<'a> SharedSplit<'a> {
    pub(super) fn new(tasks: &'a [MapTask<'a>]) -> Arc<Self> {
        let state = State {
            next: tasks.first().cloned(),
            claimed: 0,
            cursor: None,
            is_lent: false,
        };
        Arc::new(Self {
            tasks,
            state: Mutex::new(state),
            returned: Condvar::new(),
        })
    }

    /// Returns whether the reader is free and how many pieces are left, or `None` if none are.
    pub(super) fn availability(&self) -> Option<(bool, usize)> {
        let state = lock(&self.state);
        let left = self.tasks.len().saturating_sub(state.claimed);
        state.next.as_ref().map(|_| (!state.is_lent, left))
    }

    /// Waits for the reader, and gives the next task. About `ahead` bytes of its piece are read now.
    /// If there are more, the task keeps the reader while it maps. The phase has `count` tasks.
    pub(super) fn claim(
        self: &Arc<Self>,
        cancel: &'a Cancel,
        count: usize,
        ahead: impl FnOnce(&MapTask<'a>) -> usize,
    ) -> Option<(MapTask<'a>, Held<'a>)> {
        let must_wait = |state: &mut State<'_>| state.is_lent && state.next.is_some();
        let state = self.returned.wait_while(lock(&self.state), must_wait);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        let task = state.next.take()?;
        state.claimed += 1;
        state.next = (self.tasks.get(state.claimed).cloned()).or_else(|| task.following());
        state.is_lent = true;
        let cursor = state.cursor.take();
        drop(state);

        let piece = task.piece.expect("a shared split has pieces");
        let mut turn = Turn {
            split: Arc::clone(self),
            cursor,
            end: piece.end,
        };
        let ahead = ahead(&task);
        let open = || Cursor::new(SplitReader::new(task.clone(), cancel, count, false));
        let cursor = turn.cursor.get_or_insert_with(open);
        let (mut items, mut bytes) = (Vec::<Item>::new(), 0);
        while bytes < ahead && !items.last().is_some_and(Item::is_last) {
            let item = cursor.next(piece);
            bytes += item.bytes();
            items.push(item);
        }
        // After a failure the job ends or tries again, and no other task should read on meanwhile.
        let turn = Some(turn).filter(|_| !matches!(items.last(), Some(Item::End(..))));
        let turn = Mutex::new(turn);
        Some((task, Held { items, turn }))
    }
}

pub(super) struct PieceReader<'a> {
    task: MapTask<'a>,
    piece: Piece,
    held: Option<Arc<Held<'a>>>,
    /// The reader has taken this many items.
    taken: usize,
    turn: Option<Turn<'a>>,
    /// This cursor reads from the start of the split, if the turn has gone to an earlier try.
    own: Cursor<'a>,
    /// This item ended the current file, and has yet to be handled.
    pending: Option<Item>,
    has_ended: bool,
    file: usize,
    batch: Batch,
    positions: Vec<Position>,
    first: u64,
    progress: u64,
    findings: Findings,
}

impl<'a> PieceReader<'a> {
    /// `split` has not been read yet.
    pub(super) fn new(split: SplitReader<'a>, piece: Piece, held: Option<Arc<Held<'a>>>) -> Self {
        Self {
            task: split.task.clone(),
            piece,
            turn: held.as_ref().and_then(|held| lock(&held.turn).take()),
            held,
            taken: 0,
            own: Cursor::new(split),
            pending: None,
            has_ended: false,
            file: 0,
            batch: Batch::default(),
            positions: Vec::new(),
            first: 0,
            progress: 0,
            findings: Findings::default(),
        }
    }

    fn next_item(&mut self) -> Item {
        let held = self.held.as_ref().map_or(&[][..], |held| &held.items);
        self.taken += 1;
        if let Some(item) = held.get(self.taken - 1) {
            return item.clone();
        }
        if let Some(cursor) = self.turn.as_mut().and_then(|turn| turn.cursor.as_mut()) {
            let item = cursor.next(self.piece);
            self.turn.take_if(|_| matches!(item, Item::End(..)));
            return item;
        }
        let passed = if self.taken == held.len() + 1 {
            held.len()
        } else {
            0
        };
        let mut items = (0..=passed).map(|_| self.own.next(self.piece)).enumerate();
        let found = items.find(|(number, item)| *number == passed || item.is_last());
        found.expect("the range has its end").1
    }
}

impl TaskReader for PieceReader<'_> {
    fn task(&self) -> &MapTask<'_> {
        &self.task
    }

    fn next_file(&mut self) -> Result<bool> {
        while !self.has_ended {
            match self.pending.take().unwrap_or_else(|| self.next_item()) {
                Item::File(number) => {
                    self.file = number;
                    return Ok(true);
                }
                Item::End(findings, progress) => {
                    (self.findings, self.progress, self.has_ended) = (findings, progress, true);
                }
                Item::Failure(error) => return Err(error),
                // A Streaming program has left the rest of its file unread.
                Item::Records(..) | Item::Unreadable(_) => {}
            }
        }
        Ok(false)
    }

    fn next_batch(&mut self, unreadable: &mut dyn FnMut(Error) -> Result<()>) -> Result<bool> {
        (self.first, self.batch.len) = (self.records_read(), 0);
        while self.pending.is_none() && !self.has_ended {
            self.own.reader.cancel.check()?;
            match self.next_item() {
                Item::Records(batch, positions, progress) => {
                    (self.batch, self.positions, self.progress) = (batch, positions, progress);
                    return Ok(true);
                }
                Item::Unreadable(error) => unreadable(error)?,
                Item::Failure(error) => return Err(error),
                item => self.pending = Some(item),
            }
        }
        Ok(false)
    }

    fn file(&self) -> &FileSplit {
        &self.task.split.files()[self.file]
    }

    fn batch(&self) -> &Batch {
        &self.batch
    }

    fn first(&self) -> u64 {
        self.first
    }

    fn position(&self, index: usize) -> Position {
        self.positions[index]
    }

    fn bytes_read(&self) -> u64 {
        (self.progress.min(self.piece.end)).saturating_sub(self.piece.start)
    }

    fn take_findings(&mut self) -> Findings {
        mem::take(&mut self.findings)
    }
}
