//! Records are a stranger's text, which a terminal must show and not obey.

use std::io::{self, IsTerminal, Write};

use super::escape;

/// Escapes what goes to `out` if standard output is a terminal. A pipe or a file gets exact bytes.
pub fn guard_stdout(out: impl Write + Send + 'static) -> Box<dyn Write + Send> {
    match io::stdout().is_terminal() {
        true => Box::new(Escaping {
            out,
            held: Vec::new(),
        }),
        false => Box::new(out),
    }
}

struct Escaping<W> {
    out: W,
    /// These bytes wait, since the next write may complete a character or a line end with them.
    held: Vec<u8>,
}

impl<W: Write> Escaping<W> {
    fn show(&mut self, length: usize) -> io::Result<()> {
        let mut shown = String::with_capacity(length);
        for line in self.held[..length].split_inclusive(|byte| *byte == b'\n') {
            let text = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n"));
            shown += &escape::line(text.unwrap_or(line));
            shown.extend(text.map(|_| '\n'));
        }
        self.held.drain(..length);
        self.out.write_all(shown.as_bytes())
    }
}

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.extend_from_slice(bytes);
        let last_chunk = self.held.utf8_chunks().last();
        let unsure = last_chunk.map_or(0, |chunk| chunk.invalid().len());
        let unsure = unsure.max(self.held.ends_with(b"\r").into());
        self.show(self.held.len() - unsure).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.show(self.held.len())?;
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_cuts_show_the_same_text() {
        let text = b"a\tb\r\n\xe2\x82\xac\x1b[2J\rx\xc2\x9b\xff\n\xe2\x82";
        for size in 1..=text.len() {
            let (out, held) = (Vec::new(), Vec::new());
            let mut terminal = Escaping { out, held };
            text.chunks(size)
                .for_each(|piece| terminal.write_all(piece).unwrap());
            terminal.flush().unwrap();
            let shown = String::from_utf8(terminal.out).unwrap();
            assert_eq!(shown, "a\tb\n€\\u{1b}[2J\\rx\\u{9b}\\xff\n\\xe2\\x82");
        }
    }
}
