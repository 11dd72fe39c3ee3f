//! The committer, driven as a job drives it.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use mrhost_batch::{Column, DataType, Field};
use mrhost_core::error::{ErrorKind, Position};
use proptest::collection::vec;
use proptest::prelude::*;
use tempfile::TempDir;

use super::spool::{Spool, SpoolArea};
use super::stdout::OrderedOutput;
use super::*;

/// Generates batches of every shape up to two key fields and two value fields.
pub(crate) fn batches() -> impl Strategy<Value = Batch> {
    let kind = prop::sample::select(
        &[
            DataType::Text,
            DataType::Text,
            DataType::Bytes,
            DataType::Integer,
            DataType::Float,
        ][..],
    );
    let item = (
        vec(any::<u8>(), 0..12),
        prop_oneof![-2..12_i64, any::<i64>()],
    );
    let rows = vec(vec(item, 4), 0..40);
    (vec(kind.clone(), 0..3), vec(kind, 0..3), rows).prop_map(|(keys, values, rows)| {
        let mut batch = Batch::default();
        batch.reset(&keys, &values);
        batch.len = rows.len();
        for row in &rows {
            let columns = batch.keys.iter_mut().chain(&mut batch.values);
            for (column, (bytes, number)) in columns.zip(row) {
                column.push(match column.kind() {
                    DataType::Text => Field::Text(bytes),
                    DataType::Bytes => Field::Bytes(bytes),
                    DataType::Integer => Field::Integer(*number),
                    _ => Field::Float(*number as f64 / 8.0),
                });
            }
        }
        batch
    })
}

fn pair(word: &str, count: i64) -> Batch {
    let mut words = Column::new(&DataType::Text);
    words.push(Field::Text(word.as_bytes()));
    Batch {
        len: 1,
        keys: vec![words],
        values: vec![Column::Integers(vec![count])],
        ..Batch::default()
    }
}

struct Job {
    folder: TempDir,
    scratch: TempDir,
}

impl Job {
    fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            scratch: TempDir::new().unwrap(),
        }
    }

    fn out(&self) -> PathBuf {
        self.folder.path().join("out")
    }

    fn begin(
        &self,
        flags: &[(&str, &str)],
        custom: Option<Arc<dyn OutputFormat>>,
    ) -> Arc<Committer> {
        let mut options = OutputOptions {
            folder: Some(self.out()),
            ..OutputOptions::default()
        };
        for (name, value) in flags {
            let flag = FLAGS.iter().find(|flag| flag.name == *name).unwrap();
            (flag.apply)(&mut options, value).unwrap();
        }
        let setup = Setup {
            threads: 1,
            stores: Default::default(),
            cancel: Default::default(),
            inputs: [].into(),
            scratch: self.scratch.path().to_owned(),
            parts: 2,
            earlier_skipped: Vec::new(),
            known_types: Default::default(),
        };
        Committer::begin(&options, custom, setup).unwrap()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.out().join(name)).unwrap()
    }
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries
        .map(|e| e.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn attempt(committer: &Arc<Committer>, phase: Phase, index: usize) -> Attempt {
    let has_part = phase == Phase::Reduce;
    committer.attempt(TaskId { phase, index }, has_part)
}

fn commit(attempt: Attempt) -> u64 {
    attempt.finish().unwrap().commit().unwrap()
}

#[test]
fn only_committed_attempts_appear_and_only_with_the_job() {
    let job = Job::new();
    let committer = job.begin(&[], None);
    let mut lost = attempt(&committer, Phase::Reduce, 0);
    lost.write(&pair("lost", 1)).unwrap();
    lost.write_named("lost", &pair("lost", 1)).unwrap();
    drop(lost.finish().unwrap());
    let mut kept = attempt(&committer, Phase::Reduce, 0);
    kept.write(&pair("a", 1)).unwrap();
    kept.write_encoded(b"b\t2\n").unwrap();
    kept.write(&pair("c", 30)).unwrap();
    assert_eq!(commit(kept), 13);
    commit(attempt(&committer, Phase::Reduce, 1));
    commit(attempt(&committer, Phase::Map, 0));
    assert!(!job.out().exists());

    committer.commit().unwrap();
    assert_eq!(names(job.folder.path()), ["out"]);
    assert_eq!(
        names(&job.out()),
        ["_SUCCESS", "part-r-00000", "part-r-00001"]
    );
    assert_eq!(job.read("part-r-00000"), "a\t1\nb\t2\nc\t30\n");
}

#[test]
fn a_job_dropped_or_stopped_leaves_nothing() {
    let job = Job::new();
    let committer = job.begin(&[], None);
    commit(attempt(&committer, Phase::Reduce, 0));
    committer.cancel.cancel();
    assert!(committer.commit().is_err());
    drop(committer);
    assert!(names(job.folder.path()).is_empty());
}

#[test]
fn named_outputs_keep_their_order_through_the_spool() {
    let job = Job::new();
    let committer = job.begin(&[], None);
    let mut task = attempt(&committer, Phase::Map, 3);
    let mut expected = [String::new(), String::new()];
    let word = "w".repeat(500);
    for number in 0..4000 {
        task.write_named(["even", "odd"][number % 2], &pair(&word, number as i64))
            .unwrap();
        expected[number % 2] += &format!("{word}\t{number}\n");
    }
    assert_eq!(names(job.scratch.path()).len(), 1);
    commit(task);
    committer.commit().unwrap();
    assert!([job.read("even-m-00003"), job.read("odd-m-00003")] == expected);
    assert!(names(job.scratch.path()).is_empty());
}

#[test]
fn names_are_checked_and_counted_across_tasks() {
    let job = Job::new();
    let committer = job.begin(&[("max-named-outputs", "2")], None);
    let write = |name: &str| {
        let written = attempt(&committer, Phase::Map, 0).write_named(name, &pair("a", 1));
        written.err().map(|error| error.kind())
    };
    let long = "x".repeat(65);
    for name in [
        "", "..", "../x", "/x", "a/b", "a.b", "_x", "-x", "part", "part-r", "é", "a\0", &long,
    ] {
        assert_eq!(write(name), Some(ErrorKind::Guest), "{name}");
    }
    assert_eq!(["party", "b-1", "party"].map(write), [None; 3]);
    assert_eq!(write("c"), Some(ErrorKind::Limit));
}

#[test]
fn skipped_records_are_escaped_and_in_task_order() {
    let job = Job::new();
    let committer = job.begin(&[], None);
    for index in [1, 0] {
        let mut task = attempt(&committer, Phase::Map, index);
        let position = Position::Byte(index as u64);
        task.write_skipped(Path::new("a\tb"), position, b"x\\n\r\n")
            .unwrap();
        commit(task);
    }
    committer.commit().unwrap();
    let expected = "a\\tb\t0\tx\\\\n\\r\\n\na\\tb\t1\tx\\\\n\\r\\n\n";
    assert_eq!(job.read("_skipped"), expected);
}

/// A format that writes a word and ignores whether that worked.
struct Careless(Option<Mutex<Box<dyn Write + Send>>>);

impl OutputFormat for Careless {
    fn extension(&self) -> &str {
        ".own"
    }

    fn open(&self, out: Box<dyn Write + Send>) -> Result<Box<dyn RecordWriter>> {
        Ok(Box::new(Self(Some(Mutex::new(out)))))
    }
}

impl RecordWriter for Careless {
    fn write(&mut self, _: &Batch) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let _ = lock(&self.0.unwrap()).write_all(&b"word".repeat(100_000));
        Ok(())
    }
}

#[test]
fn a_custom_format_names_and_fills_its_files() {
    let job = Job::new();
    let committer = job.begin(&[], Some(Arc::new(Careless(None))));
    commit(attempt(&committer, Phase::Reduce, 0));
    committer.commit().unwrap();
    assert!(job.read("part-r-00000.own") == "word".repeat(100_000));
}

#[test]
fn a_fault_that_a_writer_hides_still_fails_with_its_path() {
    struct Faulty;
    impl Write for Faulty {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::Error::from_raw_os_error(libc::EIO))
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let format = format::Format::custom(Arc::new(Careless(None)), None);
    let file = stream::RecordFile::open(&format, Faulty, "out/part".into(), 1, &Default::default())
        .unwrap();
    let error = file.finish().err().unwrap();
    assert!(error.is_transient() && error.message().starts_with("cannot write out/part"));
}

#[test]
fn standard_output_gets_each_part_once_the_earlier_ones_are_out() {
    let job = Job::new();
    let file = fs::File::create(job.out()).unwrap();
    let mut output = OrderedOutput::new(Box::new(file));
    let area = SpoolArea::new(job.scratch.path().to_owned(), &Arc::default(), None);
    let parts = ["a".to_owned(), "b".repeat(1_500_000), "c".to_owned()];
    for (index, printed) in [(2, 0), (0, 1), (1, 3)] {
        let mut spool = Spool::new(&area);
        spool.write_all(parts[index].as_bytes()).unwrap();
        spool.close();
        output.add(index, spool).unwrap();
        assert!(fs::read_to_string(job.out()).unwrap() == parts[..printed].concat());
    }
}

#[test]
fn options_never_show_a_password() {
    let options = OutputOptions {
        db: Some(crate::database::Url::new(
            "postgres://me:s3@cret@localhost/db",
        )),
        table: Some("t".into()),
        ..OutputOptions::default()
    };
    let shown = format!("{options:?} {:?}", options.check().unwrap_err());
    assert!(!shown.contains("s3") && !shown.contains("cret"), "{shown}");
}
