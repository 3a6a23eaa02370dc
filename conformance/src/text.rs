//! Text that came from somebody else: files saved on any system, and what decoders print.

use std::borrow::Cow;

use serde::Serialize;

/// Decodes UTF-8, or UTF-16 with a byte order mark, and drops the mark.
pub(crate) fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then_some(text)
}

/// Cuts the text down to `most` characters and an ellipsis.
pub(crate) fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Whether a terminal would obey the character, or XML refuse it.
fn is_unsafe(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2066}'..='\u{2069}');
    let others = matches!(c, '\u{2028}'..='\u{202e}' | '\u{fffe}' | '\u{ffff}');
    (c.is_control() && !matches!(c, '\n' | '\t')) || reorders || others
}

fn escape_unsafe(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { plain += &escape(c) } else { plain.push(c) }
    }
    plain
}

/// Spells out the characters that a terminal would obey or XML would refuse. Line feeds stay.
pub(crate) fn printable(text: &str) -> String {
    escape_unsafe(&text.replace("\r\n", "\n"), |c| c.escape_default().to_string())
}

/// Indented JSON, in which those characters are escaped too. They can stand only in its strings.
pub(crate) fn json(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("it is plain data") + "\n";
    escape_unsafe(&json, |c| format!("\\u{:04x}", u32::from(c)))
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
        let json = super::json(&["\u{1b}\u{7f}\u{9b}\u{202e}\u{200f}é"]);
        assert_eq!(json, "[\n  \"\\u001b\\u007f\\u009b\\u202e\\u200fé\"\n]\n");
    }
}
