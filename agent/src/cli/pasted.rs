//! Numbers as people paste them from logs, debuggers and other tools.

/// What groups digits: `0x7f00_1000`, `7f00 1000`, C++'s `7f00'1000` and WinDbg's backtick.
const SEPARATORS: [char; 4] = ['_', ' ', '\'', '`'];
/// What comes along from around the number: `<0x7f001000>`, `"0x7f001000",` or `@7f001000:`.
const SURROUNDINGS: &str = "\u{feff}\"'`<>()[]{},;:.@";

/// Reads a 64-bit hex number, with or without `0x`, in either case. It suits clap's `value_parser`.
pub fn hex(text: &str) -> Result<u64, String> {
    // A whole row of `histo --class` is taken for its address.
    let is_row = |(_, rest): &(&str, &str)| rest.contains("retained");
    let text = text.trim_start().split_once(' ').filter(is_row).map_or(text, |(first, _)| first);
    let bare = text.trim_matches(|c: char| c.is_whitespace() || SURROUNDINGS.contains(c));
    let bare = bare.replace(SEPARATORS, "").to_ascii_lowercase();
    let digits = bare.strip_prefix("0x").unwrap_or(&bare);
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Err("expected a hex number, such as 0x40000a01f28".to_owned());
    }
    u64::from_str_radix(digits, 16).map_err(|_| "that is more than 64 bits".to_owned())
}

#[cfg(test)]
mod tests {
    use super::hex;

    #[test]
    fn reads_what_other_tools_print() {
        for text in ["7f001a00", "0X7F00_1A00", " <0x000000007f001a00>\r", "0`7f00 1a00:"] {
            assert_eq!(hex(text), Ok(0x7f00_1a00), "{text:?}");
        }
    }

    #[test]
    fn reads_a_row_of_instances() {
        assert_eq!(hex("0x7f001a00   4192 retained   32 bytes"), Ok(0x7f00_1a00));
    }

    #[test]
    fn refuses_anything_else() {
        for text in ["", "0x", "+1", "-1", "1.5", "0x0x1", "core", "1_0000_0000_0000_0000"] {
            assert!(hex(text).is_err(), "{text:?}");
        }
    }
}
