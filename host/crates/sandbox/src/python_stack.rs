//! Reads the Python frames of a guest out of its memory, whatever the guest is busy with.
//!
//! The offsets are those of CPython 3.14 on wasm32. The memory is untrusted, so every read is
//! checked and bounded.

use std::sync::Arc;

use mrhost_bytecode::abi;
use mrhost_core::escape;
use wasmtime::component::{Linker, WasmList};
use wasmtime::{AsContext, StoreContext, StoreContextMut};

use super::bundle::Bundle;
use super::state::State;

/// A component's memory is hidden from the host, so the guest shows it in lists of this size.
const PIECE: u32 = 8 << 20;
const MAX_FRAMES: usize = 64;
const MAX_NAME: u32 = 256;
const MAX_LINE_TABLE: u32 = 64 << 10;
const MAX_SOURCE: u64 = 16 << 20;

const THREAD_FRAME: u32 = 52;
const FRAME_PREVIOUS: u32 = 4;
const FRAME_INSTRUCTION: u32 = 28;
const FRAME_OWNER: u32 = 38;
/// A frame whose owner is this number or higher only marks a call from C.
const OWNED_BY_INTERPRETER: u8 = 3;
const CODE_FIRST_LINE: u32 = 44;
const CODE_FILE: u32 = 80;
const CODE_NAME: u32 = 84;
const CODE_LINE_TABLE: u32 = 92;
const CODE_INSTRUCTIONS: u32 = 128;
const OBJECT_LENGTH: u32 = 8;
const BYTES_DATA: u32 = 16;
const TEXT_STATE: u32 = 16;

/// Paths are shown without these leading folders.
const ROOTS: [&str; 3] = ["job/", "lib/python3.14/site-packages/", "lib/python3.14/"];

#[derive(Default)]
pub(crate) struct PythonStack {
    pieces: Vec<Option<WasmList<u8>>>,
    /// This holds the address of the thread's state, and the guest's source files.
    thread: Option<(u32, Arc<Bundle>)>,
    /// Compiled code notes its frames and its record at this address.
    compiled: Option<u32>,
    records_begun: u32,
    /// These frames were running when the guest last left WebAssembly. Only a trap leaves any.
    last: Vec<Frame>,
    /// This counts the calls into the guest that are under way. They nest, because the host calls
    /// the guest's allocator while it serves the guest.
    depth: u32,
}

/// A Python frame. Its text is not yet escaped, so it is not safe to show.
pub(crate) struct Frame {
    /// This is the file's path inside the guest.
    path: String,
    pub function: String,
    pub line: u32,
}

impl Frame {
    /// Returns the file's path as the user knows it.
    pub(crate) fn file(&self) -> &str {
        let path = self.path.strip_prefix("/python/").unwrap_or(&self.path);
        let short = ROOTS.iter().find_map(|root| path.strip_prefix(root));
        short.unwrap_or(path)
    }
}

pub(crate) fn add_to_linker(
    linker: &mut Linker<State>,
    bundle: &Arc<Bundle>,
) -> wasmtime::Result<()> {
    type Store<'a> = StoreContextMut<'a, State>;
    let mut interface = linker.instance("mrhost:python/stack@1.0.0")?;
    let show_memory = |mut store: Store<'_>, (index, piece): (u32, WasmList<u8>)| {
        wasmtime::ensure!(
            index <= u32::MAX / PIECE,
            "it showed memory that cannot exist"
        );
        let pieces = &mut store.data_mut().python.pieces;
        pieces.resize_with(pieces.len().max(index as usize + 1), || None);
        pieces[index as usize] = Some(piece);
        Ok(())
    };
    interface.func_wrap("show-memory", show_memory)?;
    interface.func_wrap("show-compiled", |mut store: Store<'_>, (address,)| {
        store.data_mut().python.compiled = Some(address);
        Ok(())
    })?;
    let bundle = Arc::clone(bundle);
    interface.func_wrap(
        "show-thread",
        move |mut store: Store<'_>, (address,): (u32,)| {
            store.data_mut().python.thread = Some((address, Arc::clone(&bundle)));
            Ok(())
        },
    )
}

/// Counts it as progress if the guest has gone on to another record of its batch.
pub(crate) fn note_records(store: &mut StoreContextMut<'_, State>) {
    let notes = store.data().python.compiled;
    let count = notes.and_then(|at| Memory(&store.as_context()).word(at, abi::RECORDS_BEGUN));
    if let Some(count) = count.filter(|count| *count != store.data().python.records_begun) {
        store.data_mut().python.records_begun = count;
        store.data().watch.progress();
    }
}

/// Keeps the frames that a call leaves behind, since a trap is explained without the store.
pub(crate) fn note_call(mut store: StoreContextMut<'_, State>, is_starting: bool) {
    let depth = &mut store.data_mut().python.depth;
    *depth = depth.saturating_add_signed(if is_starting { 1 } else { -1 });
    if *depth == 0 {
        store.data_mut().python.last = frames(&store.as_context());
        let notes = store.data().python.compiled;
        let number = notes.and_then(|at| Memory(&store.as_context()).word(at, abi::RECORD_NUMBER));
        if let Some(number @ 1..) = number {
            store.data_mut().traced = Some(number as usize - 1);
        }
    }
}

/// Returns the frames that are running now, innermost first and without the SDK's own. A guest that
/// is not Python has none.
pub(crate) fn frames(store: &StoreContext<'_, State>) -> Vec<Frame> {
    let Some((thread, _)) = &store.data().python.thread else {
        return Vec::new();
    };
    let memory = Memory(store);
    let linked = |address: u32, offset| memory.word(address, offset).filter(|next| *next != 0);
    let first = linked(*thread, THREAD_FRAME);
    let addresses = std::iter::successors(first, |frame| linked(*frame, FRAME_PREVIOUS));
    let notes = store.data().python.compiled;
    let first = notes.and_then(|notes| linked(notes, abi::INNERMOST_FRAME));
    let compiled = std::iter::successors(first, |frame| linked(*frame, abi::FRAME_CALLER));
    // Only the SDK calls compiled code, so all other frames of the interpreter are inside that.
    (addresses.take(MAX_FRAMES))
        .filter_map(|address| memory.frame(address))
        .chain((compiled.take(MAX_FRAMES)).filter_map(|address| memory.compiled_frame(address)))
        .filter(|frame| !frame.path.starts_with("/python/sdk/"))
        .filter(|frame| !frame.path.starts_with("<frozen importlib"))
        .collect()
}

impl PythonStack {
    pub(crate) fn is_python(&self) -> bool {
        self.thread.is_some()
    }

    /// Returns the last frames as Python would print them, outermost first.
    pub(crate) fn traceback(&self, most: usize) -> Vec<String> {
        let mut lines = Vec::new();
        for frame in self.last.iter().take(most).rev() {
            let (file, function) = (frame.file(), &frame.function);
            let place = format!("File \"{file}\", line {}, in {function}", frame.line);
            lines.push(escape::excerpt(place.as_bytes(), 400));
            lines.extend(self.source_line(frame));
        }
        lines
    }

    fn source_line(&self, frame: &Frame) -> Option<String> {
        let (_, bundle) = self.thread.as_ref()?;
        let source = (bundle.read(frame.path.strip_prefix("/python/")?, MAX_SOURCE)).ok()?;
        let mut lines = source.split(|byte| *byte == b'\n');
        let line = lines.nth(frame.line.checked_sub(1)? as usize)?;
        Some(format!("  {}", escape::excerpt(line.trim_ascii(), 200)))
    }
}

struct Memory<'a>(&'a StoreContext<'a, State>);

impl Memory<'_> {
    fn bytes(&self, address: u32, offset: u32, length: u32) -> Option<Vec<u8>> {
        let mut address = address.checked_add(offset)?;
        let end = address.checked_add(length)?;
        let mut bytes = Vec::with_capacity(length as usize);
        while address < end {
            let piece = self
                .0
                .data()
                .python
                .pieces
                .get((address / PIECE) as usize)?;
            let (start, count) = (
                address % PIECE,
                (end - address).min(PIECE - address % PIECE),
            );
            let piece = piece.as_ref()?.as_le_slice(self.0);
            bytes.extend_from_slice(piece.get(start as usize..(start + count) as usize)?);
            address += count;
        }
        Some(bytes)
    }

    fn word(&self, address: u32, offset: u32) -> Option<u32> {
        Some(u32::from_le_bytes(
            self.bytes(address, offset, 4)?.try_into().ok()?,
        ))
    }

    fn text(&self, text: u32) -> Option<String> {
        let state = self.word(text, TEXT_STATE)?;
        let (width, is_ascii) = (((state >> 2) & 7).clamp(1, 4), state & 0x40 != 0);
        let length = self.word(text, OBJECT_LENGTH)?.min(MAX_NAME);
        let bytes = self.bytes(text, if is_ascii { 20 } else { 28 }, length * width)?;
        let number = |unit: &[u8]| (unit.iter().rev()).fold(0, |all, byte| all << 8 | *byte as u32);
        bytes
            .chunks(width as usize)
            .map(number)
            .map(char::from_u32)
            .collect()
    }

    fn frame(&self, frame: u32) -> Option<Frame> {
        if self.bytes(frame, FRAME_OWNER, 1)?[0] >= OWNED_BY_INTERPRETER {
            return None;
        }
        // The low bits of the reference are tags.
        let code = self.word(frame, 0)? & !3;
        let start = code.wrapping_add(CODE_INSTRUCTIONS);
        self.place(
            code,
            self.word(frame, FRAME_INSTRUCTION)?.wrapping_sub(start),
        )
    }

    fn compiled_frame(&self, frame: u32) -> Option<Frame> {
        let function = self.word(frame, abi::FRAME_FUNCTION)?;
        let code = self.word(self.word(function, abi::FUNCTION_CODE)?, 0)?;
        self.place(code, self.word(frame, abi::FRAME_OFFSET)?)
    }

    /// `offset` counts bytes in the code's instructions.
    fn place(&self, code: u32, offset: u32) -> Option<Frame> {
        let instruction = offset / 2;
        let table = self.word(code, CODE_LINE_TABLE)?;
        let length = self.word(table, OBJECT_LENGTH)?.min(MAX_LINE_TABLE);
        let table = self.bytes(table, BYTES_DATA, length)?;
        Some(Frame {
            path: self.text(self.word(code, CODE_FILE)?)?,
            function: self.text(self.word(code, CODE_NAME)?)?,
            line: line_of(instruction, &table, self.word(code, CODE_FIRST_LINE)?),
        })
    }
}

/// Each entry of a code object's table starts with a byte whose top bit is set. Its next four bits
/// say how the line changes, and its last three how many instructions it covers.
fn line_of(mut instruction: u32, table: &[u8], mut line: u32) -> u32 {
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        line = line.wrapping_add_signed(match (entry[0] >> 3) & 15 {
            form @ 10..=12 => i32::from(form) - 10,
            13 | 14 => signed_varint(&entry[1..]),
            _ => 0,
        });
        match instruction.checked_sub(u32::from(entry[0] & 7) + 1) {
            Some(rest) => instruction = rest,
            None => break,
        }
    }
    line
}

/// Decodes six bits from each byte, lowest first. The lowest bit of the result is the sign.
fn signed_varint(bytes: &[u8]) -> i32 {
    let count = bytes
        .iter()
        .take(4)
        .take_while(|byte| *byte & 0x40 != 0)
        .count()
        + 1;
    let chunks = bytes.iter().take(count).rev();
    let number = chunks.fold(0, |number, byte| number << 6 | i32::from(byte & 0x3f));
    if number & 1 == 1 {
        -(number >> 1)
    } else {
        number >> 1
    }
}
