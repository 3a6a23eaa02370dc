//! 64-bit values in JSON, where many readers would round a number.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, Unexpected};
use serde::{Serialize, Serializer};

/// A 64-bit value, written as `"0x1f"`.
///
/// It is read in either letter case, with any padding, or as a JSON integer.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hex(pub u64);

impl fmt::Display for Hex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&format_args!("{:#x}", self.0), f)
    }
}

impl fmt::Debug for Hex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(HexVisitor)
    }
}

struct HexVisitor;

impl de::Visitor<'_> for HexVisitor {
    type Value = Hex;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a 64-bit value such as \"0x1f\"")
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Hex, E> {
        Ok(Hex(value))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Hex, E> {
        // The prefix is required: "10" could be ten or sixteen.
        text.strip_prefix("0x")
            .or_else(|| text.strip_prefix("0X"))
            .filter(|digits| !digits.starts_with('+'))
            .and_then(|digits| u64::from_str_radix(digits, 16).ok())
            .map(Hex)
            .ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Hex {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Hex".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "description": "A 64-bit value: a hex string with 0x, or an integer.",
            "type": ["string", "integer"],
            "pattern": "^0[xX]0*[0-9a-fA-F]{1,16}$",
            "minimum": 0,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Hex;

    #[test]
    fn reads_any_case_and_padding_but_no_bare_digits() {
        for text in [r#""0x1f""#, r#""0X001F""#, r#""0x0000000000000000001f""#, "31"] {
            assert_eq!(serde_json::from_str::<Hex>(text).unwrap(), Hex(31));
        }
        for text in [r#""31""#, r#""0x""#, r#""0x+1""#, r#""0x10000000000000000""#, "-1"] {
            assert!(serde_json::from_str::<Hex>(text).is_err(), "{text}");
        }
        assert_eq!(serde_json::to_string(&Hex(u64::MAX)).unwrap(), r#""0xffffffffffffffff""#);
    }
}
