//! The length and the share of G and C of each sequence in FASTA files, by a splittable reader.

use std::io::{BufRead, Seek, SeekFrom};

use mrhost_sdk::{Context, InputFile, Mapper, Reader, Result, Text, export};

/// Gives `(header, bases)`. A record is a line that starts with `>`, and the lines up to the next.
struct Fasta {
    file: InputFile,
    header: Vec<u8>,
    bases: Vec<u8>,
}

impl Fasta {
    /// At the start of a line, whether that belongs to the record before it.
    fn is_within_record(&mut self) -> Result<bool> {
        Ok(!matches!(self.file.fill_buf()?.first(), None | Some(b'>')))
    }
}

impl Reader for Fasta {
    type Output<'a> = (Text<'a>, Text<'a>);

    fn open(file: InputFile, _: &mut Context<Self>) -> Result<Self> {
        let split = file.split_range();
        let mut fasta = Self {
            file,
            header: Vec::new(),
            bases: Vec::new(),
        };
        if split.start > 0 {
            // From one byte back, so that a line which starts exactly here is not passed over.
            fasta.file.seek(SeekFrom::Start(split.start - 1))?;
            fasta.file.skip_until(b'\n')?;
        }
        while fasta.file.position() < split.end && fasta.is_within_record()? {
            if split.start > 0 {
                fasta.file.skip_until(b'\n')?;
                continue;
            }
            fasta.header.clear();
            fasta.file.read_until(b'\n', &mut fasta.header)?;
            if !matches!(fasta.header.trim_ascii(), [] | [b';', ..]) {
                return Err("this is not FASTA: the first line does not start with >".into());
            }
        }
        Ok(fasta)
    }

    fn next(&mut self, _: &mut Context<Self>) -> Result<Option<Self::Output<'_>>> {
        self.header.clear();
        self.bases.clear();
        if self.file.position() >= self.file.split_range().end
            || self.file.read_until(b'\n', &mut self.header)? == 0
        {
            return Ok(None);
        }
        while self.is_within_record()? {
            self.file.read_until(b'\n', &mut self.bases)?;
            self.bases.truncate(self.bases.trim_ascii_end().len());
        }
        let header = Text::new(&self.header[1..]).trim_ascii();
        Ok(Some((header, Text::new(&self.bases))))
    }
}

#[derive(Default)]
struct Measure;

impl Mapper for Measure {
    type Input<'a> = (Text<'a>, Text<'a>);
    type Output<'a> = (Text<'a>, (i64, Option<f64>));

    fn map(&mut self, (header, bases): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        let name = header.split_ascii_whitespace().next().unwrap_or_default();
        let is_strong = |base: &&u8| matches!(base, b'G' | b'C' | b'g' | b'c');
        let strong = bases.iter().filter(is_strong).count();
        let share = (!bases.is_empty()).then(|| strong as f64 / bases.len() as f64);
        context.write(name, (bases.len() as i64, share));
        Ok(())
    }
}

export!(reader: Fasta, splittable: true, mapper: Measure, reducers: 0);

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "; a comment\n>a first > second\nGGCC\r\n\nat\nAT\n>empty\n>b\nGT";

    #[test]
    fn measures_each_sequence() -> Result<()> {
        let output = test_job().file("in.fasta", FILE).run()?;
        assert_eq!(output.text(), "a\t8\t0.5\nempty\t0\t\\N\nb\t2\t0.5\n");
        Ok(())
    }

    #[test]
    fn every_split_size_gives_the_same_records() -> Result<()> {
        test_job().file("in.fasta", FILE).check_splits()
    }

    #[test]
    fn another_format_is_refused() {
        let error = test_job().file("in.fastq", "@a\nGT\n").run().unwrap_err();
        assert!(error.to_string().contains("not FASTA"));
    }
}
