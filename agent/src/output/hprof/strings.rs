//! The names of a dump, each written once, ahead of its first use.

use std::io;

use rustc_hash::FxHashMap;

use super::blocks::Blocks;
use super::format::{Put, record};

#[derive(Default)]
pub(super) struct Strings(FxHashMap<String, u64>);

impl Strings {
    /// The id of `text`. A new one is written to `out`.
    pub(super) fn id(&mut self, text: &str, out: &mut Blocks<'_>) -> io::Result<u64> {
        if let Some(&id) = self.0.get(text) {
            return Ok(id);
        }
        let (id, bytes) = (self.0.len() as u64 + 1, cesu8::to_java_cesu8(text));
        out.raw()?.record(record::STRING, 8 + bytes.len() as u32).id(id).bytes(&bytes);
        self.0.insert(text.to_owned(), id);
        Ok(id)
    }
}
