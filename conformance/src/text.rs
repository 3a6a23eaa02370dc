//! Text that came from somebody else: files saved on any system, and what decoders print.

use std::borrow::Cow;

/// Decodes UTF-8, or UTF-16 with a byte order mark, and drops the mark.
pub(crate) fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks();
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok().filter(|_| odd.is_empty()).map(Cow::Owned)
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => str::from_utf8(bytes).ok().map(|text| text.trim_start_matches('\u{feff}').into()),
    }
}

/// Cuts the text down to `most` characters and an ellipsis.
pub(crate) fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Spells out the characters that a terminal would obey or XML would refuse. Line feeds stay.
pub(crate) fn printable(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match c {
            '\n' | '\t' => plain.push(c),
            _ if c.is_control() || reorders || matches!(c, '\u{fffe}' | '\u{ffff}') => {
                plain.extend(c.escape_default());
            }
            _ => plain.push(c),
        }
    }
    plain
}

/// A count with its noun: "1 object", "2 objects".
pub(crate) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The candidate that `name` is most likely a misspelling of.
pub(crate) fn closest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    const NEAR_ENOUGH: usize = 3;
    let distances = known.map(|candidate| (strsim::osa_distance(name, candidate), candidate));
    distances.min().filter(|(distance, _)| *distance <= NEAR_ENOUGH).map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(super::printable("a\u{1b}[2J\r\nb\0é"), "a\\u{1b}[2J\nb\\u{0}é");
    }
}
