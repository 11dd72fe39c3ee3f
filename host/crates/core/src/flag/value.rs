//! Reads and shows the values of flags.

use std::path::PathBuf;
use std::time::Duration;

use super::Parsed;

pub fn path(text: &str) -> Parsed<PathBuf> {
    (!text.is_empty())
        .then(|| text.into())
        .ok_or("expected a path".into())
}

pub fn switch(text: &str) -> Parsed<bool> {
    text.parse().map_err(|_| "expected true or false".into())
}

/// Reads a whole number within `range`.
pub fn count(text: &str, range: std::ops::RangeInclusive<u64>) -> Parsed<u64> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| match range.end() {
        &u64::MAX => format!("expected a whole number from {}", range.start()),
        end => format!("expected a whole number from {} to {end}", range.start()),
    })
}

/// Reads a fraction such as `0.25` or `25%`.
pub fn fraction(text: &str) -> Parsed<f64> {
    let (number, whole) = (text.strip_suffix('%')).map_or((text, 1.0), |percent| (percent, 100.0));
    let fraction = number.parse::<f64>().ok().map(|number| number / whole);
    let fraction = fraction.filter(|fraction| *fraction > 0.0 && *fraction <= 1.0);
    fraction.ok_or_else(|| "expected a fraction above 0 and up to 1, such as 0.01 or 1%".into())
}

/// Reads a number of bytes, written `64M`, `64MiB`, `1.5G` or plainly. Units are powers of 1024.
pub fn size(text: &str) -> Parsed<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        "t" | "tb" | "tib" => Some(40),
        _ => None,
    };
    let bytes = shift.and_then(|shift| match number.trim().parse::<u64>() {
        Ok(whole) => whole.checked_mul(1 << shift),
        Err(_) => {
            let scaled = number.trim().parse::<f64>().ok()? * (1u64 << shift) as f64;
            (shift > 0 && (0.0..u64::MAX as f64).contains(&scaled)).then_some(scaled as u64)
        }
    });
    bytes.ok_or_else(|| "expected a size, such as 64M or 1048576".into())
}

/// Reads a [`size`] within `range`.
pub fn size_in(text: &str, range: std::ops::RangeInclusive<u64>) -> Parsed<u64> {
    match size(text)? {
        bytes if bytes < *range.start() => {
            Err(format!("the least is {}", show_size(*range.start())))
        }
        bytes if bytes > *range.end() => Err(format!("the most is {}", show_size(*range.end()))),
        bytes => Ok(bytes),
    }
}

/// Reads a duration above zero, written `90s`, `10m` or `1h 30m`.
pub fn duration(text: &str) -> Parsed<Duration> {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    let duration = humantime::parse_duration(text).ok();
    let duration = duration.filter(|duration| !duration.is_zero());
    Ok(duration
        .ok_or("expected a duration above zero, such as 90s or 10m")?
        .min(CENTURY))
}

/// Reads bytes written as text with the escapes `\n`, `\r`, `\t`, `\0`, `\\` and `\xHH`.
pub fn escaped_bytes(text: &str) -> Parsed<Vec<u8>> {
    const ESCAPES: &str = r"expected \n, \r, \t, \0, \\ or \xHH after a backslash";
    let mut bytes = Vec::new();
    let mut rest = text.bytes();
    while let Some(byte) = rest.next() {
        bytes.push(match (byte == b'\\').then(|| rest.next()) {
            None => byte,
            Some(Some(b'n')) => b'\n',
            Some(Some(b'r')) => b'\r',
            Some(Some(b't')) => b'\t',
            Some(Some(b'0')) if !matches!(rest.clone().next(), Some(b'0'..=b'9')) => 0,
            Some(Some(b'\\')) => b'\\',
            Some(Some(b'x')) => {
                let mut digit = || char::from(rest.next()?).to_digit(16);
                let (high, low) = digit().zip(digit()).ok_or(ESCAPES)?;
                (high * 16 + low) as u8
            }
            Some(_) => return Err(ESCAPES.into()),
        });
    }
    Ok(bytes)
}

/// Returns the choice that `text` names.
pub fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Parsed<T> {
    let found = choices.iter().find(|(name, _)| *name == text);
    found.map(|(_, choice)| *choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        format!("expected one of {}", names.join(", "))
    })
}

/// Shows `bytes` as a flag would take it: `64M` where that is exact, else a plain number.
pub fn show_size(bytes: u64) -> String {
    let units = [(40, 'T'), (30, 'G'), (20, 'M'), (10, 'K')];
    let exact = units
        .iter()
        .find(|(shift, _)| bytes != 0 && bytes.trailing_zeros() >= *shift);
    exact.map_or_else(
        || bytes.to_string(),
        |(shift, unit)| format!("{}{unit}", bytes >> shift),
    )
}

pub fn show_duration(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_sizes() {
        for (text, bytes) in [
            ("0", 0),
            ("64M", 64 << 20),
            ("64MiB", 64 << 20),
            ("1.5k", 1536),
        ] {
            assert_eq!(size(text), Ok(bytes));
            assert_eq!(size(&show_size(bytes)), Ok(bytes));
        }
        for text in ["", "M", "-1", "1.5", "1X", "99999999999T", "1e3", "-1.5G"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
