//! JSON that is safe to show on a terminal.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};
use zgc_agent::Printable;

pub fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let formatter = Escaping(PrettyFormatter::new());
    value.serialize(&mut Serializer::with_formatter(&mut *out, formatter))?;
    writeln!(out)
}

/// Indents, and escapes more than JSON demands: all that [`Printable`] does.
struct Escaping(PrettyFormatter<'static>);

macro_rules! delegate {
    ($($method:ident($($flag:ident)?)),*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, out: &mut W $(, $flag: bool)?) -> io::Result<()> {
            self.0.$method(out $(, $flag)?)
        }
    )*};
}

impl Formatter for Escaping {
    delegate!(begin_array(), begin_array_value(first), end_array_value(), end_array());
    delegate!(begin_object(), begin_object_key(first), begin_object_value());
    delegate!(end_object_value(), end_object());

    fn write_string_fragment<W>(&mut self, out: &mut W, text: &str) -> io::Result<()>
    where
        W: ?Sized + Write,
    {
        let (bytes, mut written) = (text.as_bytes(), 0);
        for (at, c) in text.char_indices().filter(|&(_, c)| Printable::escapes(c)) {
            out.write_all(&bytes[written..at])?;
            write!(out, "\\u{:04x}", u32::from(c))?;
            written = at + c.len_utf8();
        }
        out.write_all(&bytes[written..])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn escapes_what_a_terminal_would_obey_and_means_the_same() {
        let value = json!({ "\u{202e}key": ["é\u{1b}\u{7f}\u{9b}2J\u{61c}😀", {}] });
        let mut text = Vec::new();
        super::write_json(&mut text, &value).unwrap();
        let expected = r#"{
  "\u202ekey": [
    "é\u001b\u007f\u009b2J\u061c😀",
    {}
  ]
}
"#;
        assert_eq!(str::from_utf8(&text).unwrap(), expected);
        assert_eq!(serde_json::from_slice::<Value>(&text).unwrap(), value);
    }
}
