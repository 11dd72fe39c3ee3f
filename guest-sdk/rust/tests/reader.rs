//! A job's own reader, and the check of its splits.

use std::io::{BufRead, Read, Seek, SeekFrom};

use mrhost_sdk::testing::Job;
use mrhost_sdk::{Context, InputFile, Reader, Result, export};

/// Lines with their offsets. `-D fault=...` gives it one of the usual faults.
struct Lines {
    file: InputFile,
    end: u64,
    line: String,
}

impl Reader for Lines {
    type Output<'a> = (i64, &'a str);

    fn open(mut file: InputFile, context: &mut Context<Self>) -> Result<Self> {
        let (split, fault) = (file.split_range(), context.config("fault"));
        if split.start > 0 {
            file.seek(SeekFrom::Current(if fault == Some("loses") {
                0
            } else {
                -1
            }))?;
            file.skip_until(b'\n')?;
        } else if fault == Some("seeks") {
            file.rewind()?;
        }
        Ok(Self {
            file,
            end: split.end + u64::from(fault == Some("repeats")),
            line: String::new(),
        })
    }

    fn next(&mut self, context: &mut Context<Self>) -> Result<Option<Self::Output<'_>>> {
        let offset = self.file.position();
        self.line.clear();
        if offset >= self.end || self.file.read_line(&mut self.line)? == 0 {
            return Ok(None);
        }
        context.increment("reader", "lines", 1);
        Ok(Some((offset as i64, self.line.trim_end())))
    }
}

export!(reader: Lines, splittable: true, reducers: 0);

#[test]
fn records_go_on_across_batches() -> Result<()> {
    let output = test_job().file("in", "ab\n".repeat(10_000)).run_map()?;
    let expected = (0..10_000).map(|line| (3 * line, "ab"));
    assert!(output.records()? == Vec::from_iter(expected));
    assert_eq!(output.counter("reader", "lines"), 10_000);
    Ok(())
}

#[test]
fn a_failure_names_the_offset_reached() {
    let error = test_job().file("in", b"a\n\xff\nb").run_map().unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("the reader failed at byte 4: ")
    );
}

#[test]
fn the_check_of_splits_finds_the_usual_faults() -> Result<()> {
    let check = |fault| {
        let job = test_job().config("fault", fault);
        job.file("in", "one\ntwo\n\nthree").check_splits()
    };
    check("none")?;
    for (fault, message) in [
        (
            "loses",
            r#"in splits of 1 bytes: record 2 is nothing, but the whole file has (4, "two")"#,
        ),
        (
            "repeats",
            "in splits of 1 bytes: record 3 is (4, \"two\"), but",
        ),
        ("seeks", "with no seeking: this file cannot seek"),
    ] {
        let error = check(fault).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    assert!(test_job().check_splits().is_err());
    Ok(())
}

/// Reads three bytes at each of several places, within the buffer and outside it.
struct Hops(InputFile, std::vec::IntoIter<SeekFrom>);

impl Reader for Hops {
    type Output<'a> = (i64, String);

    fn open(file: InputFile, _: &mut Context<Self>) -> Result<Self> {
        use SeekFrom::{Current, End, Start};
        let hops = vec![
            End(-2),
            Start(1),
            Current(-2),
            Current(7),
            Current(-9),
            End(5),
        ];
        Ok(Self(file, hops.into_iter()))
    }

    fn next(&mut self, _: &mut Context<Self>) -> Result<Option<(i64, String)>> {
        let Some(hop) = self.1.next() else {
            return Ok(None);
        };
        let (offset, mut text) = (self.0.seek(hop)?, String::new());
        (&mut self.0).take(3).read_to_string(&mut text)?;
        Ok(Some((offset as i64, text)))
    }
}

#[test]
fn seeking_keeps_the_position_right() -> Result<()> {
    let job = Job::default().reader::<Hops>();
    let output = job.file("in", "abcdefghijklmnopqrstuvwxyz").run_map()?;
    let expected = [
        (24_i64, "yz"),
        (1, "bcd"),
        (2, "cde"),
        (12, "mno"),
        (6, "ghi"),
        (31, ""),
    ];
    assert_eq!(output.records()?, expected);
    Ok(())
}
