//! The name of a zip member, in UTF-8 and with slashes.

use std::collections::HashSet;

use encoding_rs::{BIG5, Encoding, GBK, SHIFT_JIS, WINDOWS_1252};

/// This is the upper half of IBM's code page 437, which zip's specification gives unmarked names.
const CP437: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
                     └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}";

pub(super) struct Name {
    pub text: String,
    /// This is set if a partition's name or value depends on an encoding that nothing states.
    pub is_ambiguous: bool,
}

impl Name {
    /// `unicode_path` is Info-ZIP's Unicode Path field, and `encoding` comes from `--encoding`.
    pub(super) fn decode(
        stored: &[u8],
        unicode_path: &[u8],
        encoding: Option<&'static Encoding>,
        is_from_unix: bool,
    ) -> Self {
        // The checksum shows that no tool has renamed the member since the field was written.
        let header = [&[1], &crc32fast::hash(stored).to_le_bytes()[..]].concat();
        let unicode = unicode_path.strip_prefix(&header[..]);
        let utf8 = str::from_utf8(unicode.filter(|name| !name.is_empty()).unwrap_or(stored));
        let is_western = encoding == Some(WINDOWS_1252);
        // Windows writes names and text in one code page only where that has two-byte characters.
        let encoding = encoding
            .filter(|encoding| !encoding.is_single_byte() && encoding.is_ascii_compatible());
        let is_guess = utf8.is_err() && encoding.is_none() && !is_western;
        let (text, halves) = match (utf8, encoding) {
            (Ok(text), _) => (text.into(), HashSet::new()),
            (_, Some(encoding)) => {
                let (text, _) = encoding.decode_without_bom_handling(stored);
                (text.into(), HashSet::new())
            }
            _ if is_western => (cp437(stored), HashSet::new()),
            _ => (cp437(stored), second_halves(stored)),
        };
        // A name on Unix may hold a backslash.
        let keeps_backslashes = is_from_unix && text.contains('/');
        let separate = |(place, character)| match character {
            '\\' if !keeps_backslashes && !halves.contains(&place) => '/',
            _ => character,
        };
        let text: String = text.chars().enumerate().map(separate).collect();
        let is_unclear = |(place, part): (usize, &str)| {
            let may_be_cut = !keeps_backslashes && part.rfind('\\') > part.find('=');
            part.contains('=') && (may_be_cut || (place > 0 && !looks_western(part)))
        };
        let is_ambiguous = is_guess && text.rsplit('/').enumerate().any(is_unclear);
        Self { text, is_ambiguous }
    }
}

fn cp437(bytes: &[u8]) -> String {
    let character = |&byte: &u8| {
        let upper = byte.checked_sub(0x80);
        (upper.and_then(|place| CP437.chars().nth(place.into()))).unwrap_or(byte.into())
    };
    bytes.iter().map(character).collect()
}

/// Returns whether each word is mostly ASCII letters, and the rest Latin ones, as in `Café`.
fn looks_western(text: &str) -> bool {
    let mut words = text.split(|c: char| c.is_ascii() && !c.is_ascii_alphabetic());
    words.all(|word| {
        let others = word.chars().filter(|c| !c.is_ascii()).count();
        word.chars().all(|c| c.is_alphabetic() && c <= 'ÿ')
            && (others == 0 || 2 * others < word.chars().count())
    })
}

/// Finds the backslashes that are half of a character in an encoding that `name` may be in. They
/// must not separate folders, since what follows one could pass for a hidden name.
fn second_halves(name: &[u8]) -> HashSet<usize> {
    let mut places = HashSet::new();
    // Nearly any two bytes are a character of GBK, so that alone does not outweigh a Western word.
    let rarest = (!looks_western(&cp437(name))).then_some(GBK);
    for encoding in [SHIFT_JIS, BIG5].into_iter().chain(rarest) {
        let decode = |bytes| encoding.decode_without_bom_handling_and_without_replacement(bytes);
        if decode(name).is_some() {
            // Each backslash ends a character, so decoding can start again after it.
            let mut start = 0;
            for place in memchr::memchr_iter(b'\\', name) {
                if decode(&name[start..place]).is_none() {
                    places.insert(place);
                }
                start = place + 1;
            }
        }
    }
    places
}
