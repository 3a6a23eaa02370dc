//! The framing of `truth.bin`: a magic number, a version, and named sections of bincode items.
//!
//! A section is its name and then chunks, each after its 32-bit length, up to an empty one. An
//! empty name ends the file. A list is its items, each as `Some`, and then `None`. So the writer
//! streams, a reader skips what it does not know, and no count in a file sizes an allocation.

use std::io::{self, Read, Write};
use std::mem::take;

use super::{ReadError, Stored, lanes};
use crate::limits::TRUTH_ITEM_BYTES;

const MAGIC: [u8; 8] = *b"ZGCTRUTH";
/// The format version that this release writes.
pub(super) const VERSION: u32 = 2;
const CHUNK_BYTES: usize = 1 << 20;

/// Gives the items of one part of a section.
type Fill<'a> = &'a (dyn Fn(usize, &mut Writer<&mut dyn Write>) -> io::Result<()> + Sync);

/// Writes a file, section by section.
pub(crate) struct Writer<W> {
    out: W,
    chunk: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub(super) fn new(mut out: W) -> io::Result<Self> {
        out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        Ok(Self { out, chunk: Vec::new() })
    }

    /// Writes the section `name`, whose items `fill` gives.
    pub fn section(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        self.name(name)?;
        fill(self)?;
        self.flush_chunk()?;
        self.end_chunk()
    }

    pub fn item(&mut self, item: impl Stored) -> io::Result<()> {
        let config = bincode::config::standard();
        bincode::serde::encode_into_std_write(item.store(), &mut self.chunk, config)
            .map_err(io::Error::other)?;
        if self.chunk.len() >= CHUNK_BYTES { self.end_chunk() } else { Ok(()) }
    }

    pub fn list<T: Stored>(&mut self, items: impl IntoIterator<Item = T>) -> io::Result<()> {
        items.into_iter().try_for_each(|item| self.item(Some(item)))?;
        self.item(None::<T>)
    }

    /// Writes the items that `fill` gives for each of `count` parts, in order. Those of a heap that
    /// `is_large` are made on several threads, and the file is the same for any number of them.
    pub(super) fn parts(&mut self, count: usize, is_large: bool, fill: Fill<'_>) -> io::Result<()> {
        if !is_large {
            let mut all = Writer { out: &mut self.out as _, chunk: take(&mut self.chunk) };
            (0..count).try_for_each(|part| fill(part, &mut all))?;
            self.chunk = all.chunk;
            return Ok(());
        }
        self.flush_chunk()?;
        lanes::in_order(count, &mut self.out, |part, out| {
            let mut one = Writer { out, chunk: Vec::new() };
            fill(part, &mut one).and_then(|()| one.flush_chunk())
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.name("")?;
        self.out.flush()
    }

    fn name(&mut self, name: &str) -> io::Result<()> {
        self.out.write_all(&[&[name.len() as u8], name.as_bytes()].concat())
    }

    fn flush_chunk(&mut self) -> io::Result<()> {
        if self.chunk.is_empty() { Ok(()) } else { self.end_chunk() }
    }

    fn end_chunk(&mut self) -> io::Result<()> {
        let length = u32::try_from(self.chunk.len()).map_err(io::Error::other)?;
        self.out.write_all(&length.to_le_bytes())?;
        self.out.write_all(&self.chunk)?;
        self.chunk.clear();
        Ok(())
    }
}

/// Reads the start of a file, and gives its format version.
pub(super) fn version(file: &mut impl Read) -> Result<u32, ReadError> {
    let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
    let read = file.read_exact(&mut magic).and(file.read_exact(&mut version));
    match u32::from_le_bytes(version) {
        _ if read.is_err() || magic != MAGIC => Err(ReadError::Foreign),
        version @ 1..=VERSION => Ok(version),
        other => Err(ReadError::Version(other)),
    }
}

/// Reads items, each with a limit on its size.
pub(crate) struct Items<R>(pub(super) R);

impl<R: Read> Items<R> {
    pub fn item<T: Stored>(&mut self) -> Result<T, ReadError> {
        use bincode::error::DecodeError;
        let config = bincode::config::standard().with_limit::<TRUTH_ITEM_BYTES>();
        match bincode::serde::decode_from_std_read(&mut self.0, config) {
            Ok(record) => Ok(T::load(record)),
            Err(DecodeError::Io { inner, .. }) => Err(unreadable(inner)),
            Err(DecodeError::LimitExceeded) => Err(ReadError::damaged("an item is absurdly large")),
            Err(_) => Err(ReadError::damaged("an item does not decode")),
        }
    }

    pub fn list<T: Stored>(&mut self) -> Result<Vec<T>, ReadError> {
        std::iter::from_fn(|| self.item::<Option<T>>().transpose()).collect()
    }
}

fn unreadable(error: io::Error) -> ReadError {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => ReadError::damaged("it is cut short"),
        _ => ReadError::Damaged(error.to_string()),
    }
}

/// A file behind its version. As a reader, it gives the bytes of the current section.
pub(crate) struct Sections<R> {
    file: R,
    /// The bytes left in the current chunk, or `None` between sections.
    left: Option<usize>,
}

impl<R: Read> Sections<R> {
    pub(super) fn new(file: R) -> Self {
        Self { file, left: None }
    }

    /// Skips what is left of the current section, and gives the name of the next.
    pub(super) fn advance(&mut self) -> Result<Option<String>, ReadError> {
        io::copy(self, &mut io::sink()).map_err(unreadable)?;
        let mut length = [0];
        self.file.read_exact(&mut length).map_err(unreadable)?;
        let mut name = vec![0; length[0].into()];
        self.file.read_exact(&mut name).map_err(unreadable)?;
        self.left = Some(0);
        Ok((!name.is_empty()).then(|| String::from_utf8_lossy(&name).into_owned()))
    }

    /// Goes on to the section `name`, if there is one.
    pub(super) fn find(mut self, name: &str) -> Result<Option<Items<Self>>, ReadError> {
        while let Some(found) = self.advance()? {
            if found == name {
                return Ok(Some(Items(self)));
            }
        }
        Ok(None)
    }
}

impl<R: Read> Read for Sections<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == Some(0) {
            let mut length = [0; 4];
            self.file.read_exact(&mut length)?;
            self.left = Some(u32::from_le_bytes(length) as usize).filter(|&length| length > 0);
        }
        let Some(left) = &mut self.left else { return Ok(0) };
        let count = buffer.len().min(*left);
        self.file.read_exact(&mut buffer[..count])?;
        *left -= count;
        Ok(count)
    }
}
