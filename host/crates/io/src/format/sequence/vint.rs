//! Hadoop's variable-length integers. Only lengths and counts use them, so none is negative.

use std::io::{self, Read};

/// The first byte of a longer number is this, less the count of the bytes that follow.
const LONG_FORM: i8 = -112;

pub fn write(number: usize, out: &mut Vec<u8>) {
    if number < 128 {
        out.push(number as u8);
    } else {
        let bytes = (number as u64).to_be_bytes();
        let digits = &bytes[(number as u64).leading_zeros() as usize / 8..];
        out.push((LONG_FORM - digits.len() as i8) as u8);
        out.extend_from_slice(digits);
    }
}

/// Reads a number that fits Java's `int`.
pub fn read(input: &mut impl Read) -> io::Result<usize> {
    let invalid = || io::Error::new(io::ErrorKind::InvalidData, "a length is out of range");
    let mut first = [0];
    input.read_exact(&mut first)?;
    let digits = match first[0] as i8 {
        small @ 0.. => return Ok(small as usize),
        marker @ -116..LONG_FORM => (LONG_FORM - marker) as usize,
        _ => return Err(invalid()),
    };
    let mut bytes = [0; 4];
    input.read_exact(&mut bytes[4 - digits..])?;
    usize::try_from(i32::from_be_bytes(bytes)).map_err(|_| invalid())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_hadoops_bytes() {
        for (number, bytes) in [
            (0, &[0][..]),
            (127, &[127]),
            (128, &[0x8f, 128]),
            (256, &[0x8e, 1, 0]),
            (i32::MAX as usize, &[0x8c, 127, 255, 255, 255]),
        ] {
            let mut out = Vec::new();
            write(number, &mut out);
            assert_eq!(out, bytes);
            assert_eq!(read(&mut &out[..]).unwrap(), number);
        }
        for bytes in [&[0xff][..], &[0x87, 1], &[0x8c, 128, 0, 0, 0], &[0x8e, 1]] {
            assert!(read(&mut &bytes[..]).is_err());
        }
    }
}
