//! Word count as a Hadoop Streaming program: both mapper and reducer, with no SDK.

use std::env;
use std::io::{self, BufRead, BufReader, BufWriter, Write};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let input = BufReader::with_capacity(1 << 16, io::stdin());
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout());
    if env::var("mapreduce_task_ismap")? == "true" {
        map(input, &mut output)?;
    } else {
        reduce(input, &mut output)?;
    }
    Ok(output.flush()?)
}

fn map(mut input: impl BufRead, output: &mut impl Write) -> Result<()> {
    let mut line = Vec::new();
    while input.read_until(b'\n', &mut line)? > 0 {
        let words = line.split(u8::is_ascii_whitespace);
        for word in words.filter(|word| !word.is_empty()) {
            output.write_all(word)?;
            output.write_all(b"\t1\n")?;
        }
        line.clear();
    }
    Ok(())
}

/// Lines come sorted by word, so a word is done when the next one starts.
fn reduce(mut input: impl BufRead, output: &mut impl Write) -> Result<()> {
    let mut write = |word: &[u8], total: u64| match total {
        0 => Ok(()),
        _ => output
            .write_all(word)
            .and_then(|()| writeln!(output, "\t{total}")),
    };
    let (mut line, mut current, mut total) = (Vec::new(), Vec::new(), 0);
    while input.read_until(b'\n', &mut line)? > 0 {
        let tab = line.iter().position(|&byte| byte == b'\t');
        let (word, count) = line.split_at(tab.ok_or("a line has no count")?);
        if word != current {
            write(&current, total)?;
            word.clone_into(&mut current);
            total = 0;
        }
        total += str::from_utf8(count.trim_ascii())?.parse::<u64>()?;
        line.clear();
    }
    Ok(write(&current, total)?)
}

#[test]
fn maps_and_reduces_lines() -> Result<()> {
    let (mut mapped, mut reduced) = (Vec::new(), Vec::new());
    map(&b"a  a\n\tb"[..], &mut mapped)?;
    assert_eq!(mapped, b"a\t1\na\t1\nb\t1\n");
    reduce(&mapped[..], &mut reduced)?;
    assert_eq!(reduced, b"a\t2\nb\t1\n");
    Ok(())
}
