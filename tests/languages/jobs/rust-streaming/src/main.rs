//! The conformance job, as far as Streaming has it.

use std::env;
use std::io::{self, BufRead, BufWriter, Write};
use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let task = env::var("mapreduce_task_partition")?.parse()?;
    let mut output = BufWriter::new(io::stdout());
    if env::var("mapreduce_task_ismap")? != "true" {
        reduce(task, &mut output)?;
    } else if env::var("fail").is_ok_and(|when| when == "setup") {
        return Err("bad setup".into());
    } else {
        let tag = env::var("tag").unwrap_or_default();
        write_word(&mut output, format!("setup:{tag}").as_bytes(), task, 0)?;
        let seen = map(&mut output);
        eprintln!("mapper cleanup");
        write_word(&mut output, b"cleanup", task, seen?)?;
    }
    Ok(output.flush()?)
}

fn write_word(output: &mut impl Write, word: &[u8], number: i64, value: i64) -> io::Result<()> {
    let head = Vec::from_iter(word.iter().take(2).map(|byte| format!("{byte:02x}")));
    let half = word.len() as f64 / 2.0;
    output.write_all(word)?;
    writeln!(output, "\t{number}\t{half:.1}\t{}\t{value}", head.join(" "))
}

fn integer(digits: &[u8]) -> Result<i64> {
    Ok(str::from_utf8(digits)?.parse()?)
}

fn map(output: &mut impl Write) -> Result<i64> {
    let mut seen = 0;
    for line in io::stdin().lock().split(b'\n') {
        let line = line?;
        seen += 1;
        if line == b"fail" {
            return Err("bad record".into());
        }
        let space = line.iter().rposition(|&byte| byte == b' ');
        let (word, number) = line.split_at(space.ok_or("no space")?);
        write_word(output, word, integer(&number[1..])?, seen)?;
        eprintln!("reporter:counter:conformance,lines,1\nreporter:status:mapping");
    }
    Ok(seen)
}

fn reduce(task: i64, output: &mut impl Write) -> Result<()> {
    let mut records = Vec::new();
    for line in io::stdin().lock().split(b'\n') {
        let line = line?;
        let [word, number, _, _, value] = Vec::from_iter(line.split(|&byte| byte == b'\t'))[..]
        else {
            return Err("a line does not have five fields".into());
        };
        records.push((word.to_vec(), integer(number)?, integer(value)?));
    }
    writeln!(output, "setup\t{task}\t0\t0\t0")?;
    let mut groups = 0;
    for group in records.chunk_by(|a, b| a.0 == b.0) {
        let read = match &group[0].0[..] {
            b"boom" => return Err("bad group".into()),
            b"skip" => &group[..1],
            _ => group,
        };
        let values = read.iter().map(|(_, _, value)| value);
        let hash = values.fold(0, |hash, value| (hash * 31 + value) % 1_000_003);
        let (count, first, last) = (read.len(), read[0].1, read[read.len() - 1].1);
        output.write_all(&group[0].0)?;
        writeln!(output, "\t{count}\t{hash}\t{first}\t{last}")?;
        eprintln!("reporter:counter:conformance,groups,1");
        groups += 1;
    }
    Ok(writeln!(output, "cleanup\t{groups}\t0\t0\t0")?)
}
