//! Keeps names from a scenario as text, wherever a file that holds them is shown.

use std::io;

use serde::Serialize;

/// Whether a terminal would obey the character, or reorder the text around it.
pub(crate) fn is_obeyed(c: char) -> bool {
    let marks = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}');
    c.is_control() || marks || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Indented JSON in which those characters are escaped. But for line feeds, they are in strings.
pub(crate) fn json(value: &impl Serialize) -> io::Result<String> {
    let escape = |c: char| match c != '\n' && is_obeyed(c) {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.into(),
    };
    Ok(serde_json::to_string_pretty(value)?.chars().chain(['\n']).map(escape).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn controls_and_overrides_are_escaped_and_read_back() {
        let text = "\u{1b}\u{9b}\u{202e}\n\u{e9}";
        let json = super::json(&text).unwrap();
        assert_eq!(json, "\"\\u001b\\u009b\\u202e\\n\u{e9}\"\n");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
