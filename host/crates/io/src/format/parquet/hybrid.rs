//! Parquet's mix of repeated and bit-packed numbers, which holds levels and dictionary indices.

use bytes::{Buf, Bytes};

#[derive(Default)]
pub(super) struct Hybrid {
    /// These start at the current run's packed numbers, or else at the next run.
    bytes: Bytes,
    width: usize,
    /// This many numbers are left in the current run.
    left: usize,
    run: Run,
}

enum Run {
    Repeated(u32),
    Packed { next_bit: usize },
}

impl Default for Run {
    fn default() -> Self {
        Self::Repeated(0)
    }
}

impl Hybrid {
    /// Each number has `width` bits.
    pub(super) fn new(bytes: Bytes, width: u8) -> Option<Self> {
        (width <= 32).then(|| Self {
            bytes,
            width: width.into(),
            ..Self::default()
        })
    }

    /// Passes over the next `count` numbers if they are one run of `number`.
    pub(super) fn skip_run(&mut self, number: u32, count: usize) -> Option<bool> {
        if self.left == 0 {
            self.start_run()?;
        }
        let is_run = matches!(self.run, Run::Repeated(it) if it == number) && count <= self.left;
        self.left -= if is_run { count } else { 0 };
        Some(is_run)
    }

    /// Replaces `out` with the next `count` numbers. Returns `None` if there are fewer.
    pub(super) fn read(&mut self, count: usize, out: &mut Vec<u32>) -> Option<()> {
        out.clear();
        while out.len() < count {
            if self.left == 0 {
                self.start_run()?;
            }
            let step = self.left.min(count - out.len());
            self.left -= step;
            let next_bit = match &mut self.run {
                Run::Packed { next_bit } => next_bit,
                Run::Repeated(number) => {
                    out.resize(out.len() + step, *number);
                    continue;
                }
            };
            let (bytes, width, first) = (&self.bytes[..], self.width, *next_bit);
            *next_bit += step * width;
            // The last run of a page may lack the bytes of its padding.
            if next_bit.div_ceil(8) > bytes.len() {
                return None;
            }
            let mask = (1_u64 << width) - 1;
            out.extend((0..step).map(|index| {
                let bit = first + index * width;
                (word(&bytes[bit / 8..]) >> (bit % 8) & mask) as u32
            }));
        }
        Some(())
    }

    fn start_run(&mut self) -> Option<()> {
        if let Run::Packed { next_bit } = std::mem::take(&mut self.run) {
            self.bytes.advance(next_bit / 8);
        }
        let length = 1 + self
            .bytes
            .iter()
            .take(5)
            .position(|byte| byte & 0x80 == 0)?;
        let add = |header: usize, byte: &u8| header << 7 | usize::from(byte & 0x7f);
        let header = self.bytes[..length].iter().rev().fold(0, add);
        self.bytes.advance(length);
        if header & 1 == 1 {
            (self.left, self.run) = (header / 2 * 8, Run::Packed { next_bit: 0 });
        } else {
            let length = self.width.div_ceil(8);
            let number = word(self.bytes.get(..length)?) as u32;
            self.bytes.advance(length);
            (self.left, self.run) = (header / 2, Run::Repeated(number));
        }
        (self.left > 0).then_some(())
    }
}

/// Reads the first 8 bytes, or as many as there are, as a little-endian number.
#[inline(always)]
fn word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => (bytes.iter().rev()).fold(0, |word, byte| word << 8 | u64::from(*byte)),
    }
}
