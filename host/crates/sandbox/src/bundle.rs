//! Files that a `.wasm` carries after its code, as a Python job does its source and libraries.
//!
//! They lie in custom sections named `mrhost:files` at the end of the component, so they change
//! its hash but not its compiled code. A section is the version, 1, in a byte, and then for each
//! file three little-endian u32s (the lengths of its path, its content and its Zstandard frame),
//! the path and the frame. A later file replaces an earlier one of the same path.
//!
//! A module travels to a server in two parts, so that an edit does not send its interpreter again.
//! The *base* is all but the last section. The other part is an empty component, with a section
//! `mrhost:base` that holds the base's SHA-256, and then that last section.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use mrhost_core::flag::show_size;
use mrhost_core::hash::{Sha256, hex};
use mrhost_core::pages;
use rayon::prelude::*;
use wasm_encoder::{CustomSection, Section};
use wasmparser::BinaryReader;
use wasmtime::StoreContextMut;
use wasmtime::component::Linker;
use wasmtime::error::Context;

use super::fault::Violation;
use super::state::State;

const SECTION: &str = "mrhost:files";
/// These bytes are a component's header, and the start of its section `mrhost:base`.
const BEFORE_BASE_HASH: &[u8] = b"\0asm\x0d\0\x01\0\0\x2c\x0bmrhost:base";
const VERSION: u8 = 1;
const MAX_FILES: usize = 100_000;
const MAX_PATH: usize = 4096;

/// A base is read with this much room for the job's own files, so that adding those copies nothing.
pub const USUAL_SECTION: usize = 256 << 10;
/// This file holds the memory that an instance starts from.
pub const IMAGE: &str = "image";
/// This file is present if the component is to run as a command.
pub const SCRIPT_MARK: &str = "job/.script";
/// This file lists the name and version of each Python package, one to a line.
pub const PACKAGE_LIST: &str = "packages.txt";

/// The content of each file, by its path.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Packs the files into a section to append to a component.
pub fn pack(files: &Files) -> Vec<u8> {
    let entry = |(path, content): (&String, &Vec<u8>)| {
        let frame = zstd::bulk::compress(content, 3).expect("the buffer is large enough");
        let lengths = [path.len(), content.len(), frame.len()].map(|length| length as u32);
        [bytemuck::bytes_of(&lengths), path.as_bytes(), &frame].concat()
    };
    let mut entries: Vec<_> = files.par_iter().map(entry).collect();
    entries.insert(0, vec![VERSION]);
    let mut section = Vec::new();
    let (name, data) = (SECTION.into(), entries.concat().into());
    CustomSection { name, data }.append_to(&mut section);
    section
}

/// Reads the files from sections that [`pack`] has made.
pub fn unpack(sections: Vec<u8>) -> wasmtime::Result<Files> {
    let bundle = Bundle::parse(sections.into())?;
    let read = |path: &String| Ok((path.clone(), bundle.read(path, u64::MAX)?));
    bundle.files.keys().map(read).collect()
}

/// Returns a module's base and its other part, if it has files both in a base and of its own.
pub fn split(wasm: &[u8]) -> Option<(&[u8], Vec<u8>)> {
    let (_, last) = file_sections(wasm).filter(|(first, last)| first < last)?;
    let (base, files) = wasm.split_at(last);
    Some((base, [BEFORE_BASE_HASH, &Sha256::of(base), files].concat()))
}

/// If [`split`] made `part`, returns the hash of its base and the bytes that follow that base.
pub fn base_of(part: &[u8]) -> Option<(String, &[u8])> {
    let (sha256, files) = part.strip_prefix(BEFORE_BASE_HASH)?.split_at_checked(32)?;
    Some((hex(sha256), files))
}

/// Returns the offset at which a component's code ends and its files start.
pub(crate) fn code_length(wasm: &[u8]) -> usize {
    file_sections(wasm).map_or(wasm.len(), |(first, _)| first)
}

/// Returns the offsets of the first and the last of the sections of files that end a component.
fn file_sections(wasm: &[u8]) -> Option<(usize, usize)> {
    let mut reader = BinaryReader::new(wasm, 0);
    let mut found = None;
    let mut scan = || -> wasmparser::Result<()> {
        reader.read_bytes(8)?;
        while !reader.eof() {
            let start = reader.original_position();
            let (id, mut section) = (reader.read_u8()?, reader.read_reader()?);
            let holds_files = id == 0 && section.read_string()? == SECTION;
            found = holds_files.then(|| (found.map_or(start, |(first, _)| first), start));
        }
        Ok(())
    };
    // The compiler will say what is wrong with a damaged file.
    scan().ok().and(found)
}

pub(crate) struct Bundle {
    sections: Bytes,
    /// Each path maps to the file's size and the range of its frame in `sections`.
    files: BTreeMap<String, (u32, Range<usize>)>,
    image: OnceLock<Arc<Vec<u8>>>,
}

impl Bundle {
    pub(crate) fn parse(sections: Bytes) -> wasmtime::Result<Self> {
        let mut files = BTreeMap::new();
        let mut reader = BinaryReader::new(&sections, 0);
        while !reader.eof() {
            reader.read_u8()?;
            let mut section = reader.read_reader()?;
            section.read_string()?;
            let is_known = section.read_u8()? == VERSION;
            wasmtime::ensure!(is_known, "its files were packed by a later mrhost");
            while !section.eof() {
                let path = section.read_u32()? as usize;
                let (size, frame) = (section.read_u32()?, section.read_u32()? as usize);
                let is_small = path <= MAX_PATH && files.len() < MAX_FILES;
                wasmtime::ensure!(is_small, "it has too many files, or too long a path");
                let path = str::from_utf8(section.read_bytes(path)?)?;
                let start = section.original_position();
                section.read_bytes(frame)?;
                files.insert(path.to_owned(), (size, start..start + frame));
            }
        }
        Ok(Self {
            sections,
            files,
            image: OnceLock::new(),
        })
    }

    pub(crate) fn sections(&self) -> &[u8] {
        &self.sections
    }

    pub(crate) fn contains(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    /// Refuses a file of more than `limit` bytes.
    pub(crate) fn read(&self, path: &str, limit: u64) -> wasmtime::Result<Vec<u8>> {
        let (size, frame) = self
            .files
            .get(path)
            .context("it read a file that it lacks")?;
        if u64::from(*size) > limit {
            let (size, limit) = (size.div_ceil(1 << 20), show_size(limit));
            let cause = format!("it asked for {size}M of memory, and {limit} is allowed");
            return Err(Violation::limit(cause, "--guest-memory").into());
        }
        let mut content = pages::vector(*size as usize);
        let mut decoder = zstd::bulk::Decompressor::new()?;
        let decoded = decoder.decompress_to_buffer(&self.sections[frame.clone()], &mut content);
        decoded.context("one of its files is damaged")?;
        Ok(content)
    }

    pub(crate) fn image(&self, limit: u64) -> wasmtime::Result<Arc<Vec<u8>>> {
        if self.image.get().is_none() {
            // Another task may have got there first.
            let _ = self.image.set(self.read(IMAGE, limit)?.into());
        }
        Ok(Arc::clone(self.image.wait()))
    }

    pub(crate) fn add_to_linker(
        self: &Arc<Self>,
        linker: &mut Linker<State>,
    ) -> wasmtime::Result<()> {
        type Store<'a> = StoreContextMut<'a, State>;
        let limit = |store: &Store<'_>| store.data().budget.limits.guest_memory;
        let mut interface = linker.instance("mrhost:python/bundle@1.0.0")?;
        let bundle = Arc::clone(self);
        interface.func_wrap("image", move |store: Store<'_>, (): ()| {
            let is_first = bundle.image.get().is_none();
            let image = bundle.image(limit(&store))?;
            if is_first {
                store.data().watch.progress();
            }
            Ok((image,))
        })?;
        let bundle = Arc::clone(self);
        interface.func_wrap("list-files", move |_, (prefix,): (String,)| {
            let files = bundle.files.range(prefix.clone()..);
            let files = files.take_while(|(path, _)| path.starts_with(&prefix));
            Ok((Vec::from_iter(
                files.map(|(path, (size, _))| (path.clone(), *size)),
            ),))
        })?;
        let bundle = Arc::clone(self);
        interface.func_wrap("read-file", move |store: Store<'_>, (path,): (String,)| {
            Ok((bundle.read(&path, limit(&store))?,))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CODE: &[u8] = b"\0asm\x0d\0\x01\0\0\x02\x01x";

    proptest! {
        #![proptest_config(mrhost_testing::seeded(200))]

        #[test]
        fn files_come_back_and_damage_never_panics(first: Files, second: Files, at: usize, byte: u8) {
            let mut wasm = [CODE, &pack(&first), &pack(&second)].concat();
            prop_assert_eq!(code_length(&wasm), CODE.len());
            let expected: Files = first.into_iter().chain(second).collect();
            prop_assert_eq!(unpack(wasm[CODE.len()..].to_vec()).unwrap(), expected);

            let at = at % wasm.len();
            wasm[at] = byte;
            if let Ok(bundle) = Bundle::parse(wasm.split_off(code_length(&wasm)).into()) {
                for path in bundle.files.keys() {
                    prop_assert!(bundle.read(path, 1000).unwrap_or_default().len() <= 1000);
                }
            }
        }
    }

    #[test]
    fn a_module_is_split_before_its_own_files() {
        let own = pack(&Files::from([("job/a.py".into(), "pass".into())]));
        let base = [CODE, &pack(&Files::new()), &pack(&Files::new())].concat();
        let module = [&base[..], &own].concat();
        let (first, second) = split(&module).unwrap();
        assert_eq!(first, base);
        assert_eq!(base_of(&second), Some((hex(&Sha256::of(&base)), &own[..])));
        assert_eq!(code_length(&second), second.len() - own.len());
        assert!(split(CODE).is_none() && split(&second).is_none() && base_of(&module).is_none());
    }

    #[test]
    fn files_before_more_code_count_as_code() {
        let wasm = [CODE, &pack(&Files::new()), b"\x07\x01\x00"].concat();
        assert_eq!(code_length(&wasm), wasm.len());
    }
}
