//! Makes text from guests and inputs harmless on a terminal.

use std::fmt::Write;

/// An error shows this many bytes of the record at fault.
const RECORD_BYTES: usize = 4096;

/// Returns `text` as one line, with control characters, direction overrides and bytes that are not
/// UTF-8 written as escapes. Tabs stay. Escaping twice changes nothing more.
pub fn line(text: &[u8]) -> String {
    let mut line = String::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            if is_dangerous(character) {
                line.extend(character.escape_default());
            } else {
                line.push(character);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(line, "\\x{byte:02x}");
        }
    }
    line
}

/// Escapes as [`line`] does, but keeps at most the first `limit` bytes.
pub fn excerpt(text: &[u8], limit: usize) -> String {
    if text.len() <= limit {
        return line(text);
    }
    let is_continuation = |index: &usize| text[*index] & 0xc0 == 0x80;
    let cut = (limit.saturating_sub(3)..=limit)
        .rfind(|index| !is_continuation(index))
        .unwrap_or(limit);
    format!("{}… ({} bytes)", line(&text[..cut]), text.len())
}

/// Escapes the record that an error is about. Only a very long one is cut.
pub fn record(text: &[u8]) -> String {
    excerpt(text, RECORD_BYTES)
}

fn is_dangerous(character: char) -> bool {
    let reorders = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    reorders || (character.is_control() && character != '\t')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        let escaped = line("a\x1b[2J\u{9b}\u{202e}\r\n\té".as_bytes());
        assert_eq!(escaped, "a\\u{1b}[2J\\u{9b}\\u{202e}\\r\\n\té");
        assert_eq!(line(escaped.as_bytes()), escaped);
        assert_eq!(line(b"caf\xe9"), "caf\\xe9");
    }

    #[test]
    fn cuts_between_characters() {
        assert_eq!(excerpt("aéé".as_bytes(), 4), "aé… (5 bytes)");
    }
}
