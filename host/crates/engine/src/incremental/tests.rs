//! Packs, from the writer of their entries to the index of a later run.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use mrhost_core::cost::Meter;
use mrhost_core::threads::lock;

use super::{Digest, EntryWriter, Finished, Index, Keeper, Need, Packer, Staged};

#[derive(Default)]
struct Needs(Mutex<Vec<Need>>);

impl Keeper for Needs {
    fn keep(&self, _: &str, _: u64) -> bool {
        false
    }

    fn note_need(&self, _: &str, need: Need) {
        lock(&self.0).push(need);
    }
}

fn name(number: u32) -> String {
    Digest::of(&number).finish()
}

/// Keeps one pack as a new run would. Each entry has its number as its summary.
fn keep(folder: &Path, numbers: impl IntoIterator<Item = u32>) -> String {
    let (packer, meter) = (Packer::new(u64::MAX), Arc::<Meter>::default());
    for number in numbers {
        let entry = EntryWriter::new(Staged::new(folder, 0, meter.charge_copy()), u64::MAX);
        let Some(Finished::Small(bytes)) = entry.finish(folder, &name(number), &number) else {
            panic!("the entry is small");
        };
        assert!(packer.add(&name(number), &bytes, false).is_none());
    }
    let file = Index::read(folder, 0).new_prefix;
    let bytes = packer.take_all().unwrap().finish(folder, &file);
    fs::write(folder.join(&file), bytes).unwrap();
    file
}

fn found(index: &Index, numbers: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let open = |number| {
        let (_, summary) = index.open::<u32>(&name(number), &Needs::default())?;
        assert_eq!(summary, number);
        Some(summary)
    };
    numbers.into_iter().filter_map(open).collect()
}

fn needs(index: &Index) -> Vec<Need> {
    let needs = Needs::default();
    index.note_needs(&needs);
    needs.0.into_inner().unwrap()
}

#[test]
fn no_damage_to_a_pack_gives_a_wrong_entry() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(keep(folder.path(), 0..4));
    let whole = fs::read(&path).unwrap();
    let read = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        found(&Index::read(folder.path(), u64::MAX), 0..5)
    };
    assert_eq!(read(&whole), [0, 1, 2, 3]);
    for place in 0..whole.len() {
        assert!(read(&whole[..place]).is_empty());
        for bit in [1, 16, 128] {
            let mut flipped = whole.clone();
            flipped[place] ^= bit;
            read(&flipped);
        }
    }
}

#[test]
fn a_pack_of_another_version_or_name_is_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(keep(folder.path(), 0..4));
    let mut bytes = fs::read(&path).unwrap();
    fs::write(folder.path().join("pack-copy"), &bytes).unwrap();
    *bytes.last_mut().unwrap() += 1;
    fs::write(&path, bytes).unwrap();
    let index = Index::read(folder.path(), u64::MAX);
    assert!(found(&index, 0..4).is_empty() && index.has_damage);
    assert_eq!(needs(&index), [Need::Never; 2]);
}

#[test]
fn a_pack_that_another_run_has_removed_gives_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(keep(folder.path(), 0..2));
    keep(folder.path(), 2..4);
    let index = Index::read(folder.path(), u64::MAX);
    fs::remove_file(path).unwrap();
    assert_eq!(found(&index, 0..4), [2, 3]);
}

#[test]
fn a_pack_is_needed_as_far_as_no_later_one_has_its_entries() {
    let folder = tempfile::tempdir().unwrap();
    for numbers in [0..2, 0..4, 2..4, 8..9] {
        keep(folder.path(), numbers);
    }
    let index = Index::read(folder.path(), u64::MAX);
    assert_eq!(found(&index, 0..6), [0, 1, 2, 3]);
    assert_eq!(needs(&index), [Need::ALL, Need::Percent(50), Need::Never]);
}

#[test]
fn the_oldest_packs_are_given_up_when_the_index_is_full() {
    let folder = tempfile::tempdir().unwrap();
    for numbers in [0..2, 2..4, 4..6] {
        keep(folder.path(), numbers);
    }
    let index = Index::read(folder.path(), 3);
    assert_eq!(found(&index, 0..6), [2, 3, 4, 5]);
    assert_eq!(needs(&index), [Need::ALL, Need::ALL, Need::Never]);
    assert!(!index.has_damage);
}
