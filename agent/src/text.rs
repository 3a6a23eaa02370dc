//! Text from a core, made safe to show.

use std::fmt::{self, Write};

/// Shows text with its control and direction-changing characters escaped, so that a name from a
/// core cannot move a terminal's cursor or forge a line.
#[derive(Clone, Copy, Debug)]
pub struct Printable<'a>(pub &'a str);

impl Printable<'_> {
    /// Whether `c` is one of the characters that are escaped.
    #[inline]
    pub fn escapes(c: char) -> bool {
        let is_direction_mark = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}');
        let separates_or_reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        c.is_control() || is_direction_mark || separates_or_reorders
    }
}

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(Self::escapes) {
            return f.pad(self.0);
        }
        let mut escaped = String::new();
        for c in self.0.chars() {
            if Self::escapes(c) {
                write!(escaped, "{}", c.escape_default())?
            } else {
                escaped.push(c)
            }
        }
        f.pad(&escaped)
    }
}

#[cfg(test)]
mod tests {
    use super::Printable;

    #[test]
    fn escapes_controls_and_keeps_other_text() {
        let shown = Printable("Größe\u{1b}[2J\n\u{202e}\u{200f}\\").to_string();
        assert_eq!(shown, "Größe\\u{1b}[2J\\n\\u{202e}\\u{200f}\\");
    }
}
