//! Hands parsed TOML to serde with an error type of our own, which keeps what serde knows about a
//! mistake: the word, the words that it could have been, and its place in the text.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use toml::Spanned;
use toml::de::DeValue;

use crate::mutator::advice;

/// Why a value is not what its place wants.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Mistake {
    pub message: String,
    /// The key or keyword that is unknown.
    word: Option<String>,
    /// Where it starts in the text.
    pub at: Option<usize>,
}

impl Mistake {
    fn unknown(what: &str, word: &str, known: &[&str]) -> Self {
        let message = format!("unknown {what} {word:?}; {}", advice(word, known.iter().copied()));
        Self { message, word: Some(word.to_owned()), at: None }
    }
}

impl de::Error for Mistake {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), word: None, at: None }
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("key", key, known)
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("value", value, known)
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format_args!("missing key `{key}`"))
    }
}

/// A value and its place in the text.
#[derive(Clone, Copy)]
pub(super) struct Value<'a>(pub &'a Spanned<DeValue<'a>>);

impl<'a> Value<'a> {
    /// Reads it as a `T`.
    pub fn read<T: de::Deserialize<'a>>(self) -> Result<T, Mistake> {
        // Serde buffers a tagged enum and reads it afterwards, so its mistakes have no place yet.
        T::deserialize(self).map_err(|mistake| self.place(mistake))
    }

    /// Gives a mistake that has no place yet that of its word in this table, or else of this value.
    fn place(self, mistake: Mistake) -> Mistake {
        let word = mistake.word.as_deref();
        let mut entries = self.0.get_ref().as_table().into_iter().flatten();
        let entry = entries.find(|(key, value)| {
            word.is_some() && [Some(&key.get_ref()[..]), value.get_ref().as_str()].contains(&word)
        });
        let own = entry.map_or(self.0.span(), |(key, _)| key.span()).start;
        Mistake { at: mistake.at.or(Some(own)), ..mistake }
    }

    fn entries(self) -> Entries<'a, impl Iterator<Item = (&'a str, Self)>> {
        let entries = self.0.get_ref().as_table().into_iter().flatten();
        Entries { rest: entries.map(|(key, value)| (&key.get_ref()[..], Self(value))), value: self }
    }
}

/// The entries of a table. A type that parses its text finds a mistake only after it has read the
/// value, so the place is added here.
struct Entries<'a, I> {
    rest: I,
    value: Value<'a>,
}

impl<'a, I: Iterator<Item = (&'a str, Value<'a>)>> de::MapAccess<'a> for Entries<'a, I> {
    type Error = Mistake;

    fn next_key_seed<K: DeserializeSeed<'a>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Mistake> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.value = value;
        seed.deserialize(key.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Mistake> {
        seed.deserialize(self.value).map_err(|mistake| self.value.place(mistake))
    }
}

impl<'a> IntoDeserializer<'a, Mistake> for Value<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for Value<'a> {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.0.get_ref() {
            DeValue::String(text) => visitor.visit_borrowed_str(text),
            DeValue::Array(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.iter().map(Self)))
            }
            DeValue::Table(_) => visitor.visit_map(self.entries()),
            _ => toml::de::ValueDeserializer::from(self.0.clone())
                .deserialize_any(visitor)
                .map_err(|error| de::Error::custom(error.message())),
        }
        .map_err(|mistake| self.place(mistake))
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_some(self).map_err(|mistake| self.place(mistake))
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        match self.0.get_ref() {
            DeValue::String(text) => visitor.visit_enum(text[..].into_deserializer()),
            DeValue::Table(table) if table.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.entries()))
            }
            _ => Err(de::Error::custom("expected a keyword in quotes")),
        }
        .map_err(|mistake| self.place(mistake))
    }

    /// The empty table or list of a keyword that is written as `{ word = {} }`.
    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.0.get_ref() {
            DeValue::Table(table) if table.is_empty() => visitor.visit_unit(),
            DeValue::Array(items) if items.is_empty() => visitor.visit_unit(),
            _ => self.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit_struct newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
