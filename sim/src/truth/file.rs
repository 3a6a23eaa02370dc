//! `truth.bin`: a magic number, a version, and then items in bincode, each decoded with a limit.
//!
//! A list is its items, each as `Some`, and then `None`. So the writer streams from the model, and
//! no count in a file sizes an allocation.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::builder::TruthBuilder;
use super::{Link, Object, Reference, Truth};
use crate::heap::{Heap, ObjectId, Stale};
use crate::limits::TRUTH_ITEM_BYTES;

/// The name of the truth in a fixture's folder.
pub(crate) const FILE_NAME: &str = "truth.bin";
const MAGIC: [u8; 8] = *b"ZGCTRUTH";
const VERSION: u32 = 1;

/// Why a truth could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The file does not open.
    #[error("cannot read {}: {source}; name a folder that `zgc-sim generate` wrote", path.display())]
    #[non_exhaustive]
    Open {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        source: io::Error,
    },
    /// It is some other file.
    #[error("this is no truth file of zgc-sim; name a folder that `zgc-sim generate` wrote")]
    Foreign,
    /// A later release wrote it.
    #[error(
        "the truth file has format version {0}, and this release reads {VERSION}; upgrade zgc-sim"
    )]
    Version(u32),
    /// It is cut short or corrupt.
    #[error("the truth file is damaged ({0}); generate the fixture again")]
    Damaged(String),
}

/// A [`Reference`] without what follows from its object, whose address is stored once.
#[derive(Serialize, serde::Deserialize)]
struct StoredReference {
    offset: u64,
    id: u32,
    raw: u64,
    stale: Stale,
    /// `points_at ^ object`, which is mostly 0 and so takes a byte.
    difference: u64,
}

/// Collects items in memory, since bincode writes a byte or two at a time.
struct Encoder<'a, W> {
    out: &'a mut W,
    buffer: Vec<u8>,
}

impl<W: Write> Encoder<'_, W> {
    fn item(&mut self, item: impl Serialize) -> io::Result<()> {
        const BUFFER: usize = 1 << 20;
        bincode::serde::encode_into_std_write(item, &mut self.buffer, bincode::config::standard())
            .map_err(io::Error::other)?;
        if self.buffer.len() >= BUFFER { self.flush() } else { Ok(()) }
    }

    fn list<T: Serialize>(&mut self, items: impl IntoIterator<Item = T>) -> io::Result<()> {
        items.into_iter().try_for_each(|item| self.item(Some(item)))?;
        self.item(None::<T>)
    }

    fn object(&mut self, builder: &TruthBuilder<'_>, id: ObjectId) -> io::Result<()> {
        self.item(Some(builder.object(id)))?;
        self.list(builder.references(id).map(|Reference { offset, link }| {
            let Link { id, raw, stale, points_at, object } = link;
            StoredReference { offset, id, raw, stale, difference: points_at ^ object }
        }))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}

/// Writes the truth of `heap`, given the address of each of its root slots.
pub(crate) fn write(heap: &Heap, root_slots: &[u64], out: &mut impl Write) -> io::Result<()> {
    /// Objects whose targets are loaded together.
    const BATCH: usize = 256;
    let builder = TruthBuilder::new(heap, root_slots);
    let outline = builder.outline();
    let mut encoder = Encoder { out, buffer: [&MAGIC[..], &VERSION.to_le_bytes()].concat() };
    encoder.item((outline.layout, &outline.recipe, &outline.totals))?;
    encoder.list(&outline.pages)?;
    encoder.list(&outline.roots)?;
    encoder.list(&outline.types)?;
    encoder.list(&outline.threads)?;
    encoder.list(&outline.names)?;
    encoder.list(builder.forwarding())?;
    let mut reachable = builder.reachable.iter().peekable();
    while reachable.peek().is_some() {
        let batch: Vec<_> = reachable.by_ref().take(BATCH).collect();
        let targets = batch.iter().flat_map(|&id| heap.graph.edges(id)).flatten();
        heap.graph.preload(targets.copied());
        batch.into_iter().try_for_each(|id| encoder.object(&builder, id))?;
    }
    encoder.item(None::<Object>)?;
    encoder.list(builder.states())?;
    encoder.flush()
}

struct Decoder<R>(R);

impl<R: Read> Decoder<R> {
    fn new(mut reader: R) -> Result<Self, ReadError> {
        let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
        let read = reader.read_exact(&mut magic).and(reader.read_exact(&mut version));
        match u32::from_le_bytes(version) {
            _ if read.is_err() || magic != MAGIC => Err(ReadError::Foreign),
            VERSION => Ok(Self(reader)),
            other => Err(ReadError::Version(other)),
        }
    }

    fn item<T: DeserializeOwned>(&mut self) -> Result<T, ReadError> {
        use bincode::error::DecodeError;
        let config = bincode::config::standard().with_limit::<TRUTH_ITEM_BYTES>();
        bincode::serde::decode_from_std_read(&mut self.0, config).map_err(|error| {
            ReadError::Damaged(match error {
                DecodeError::Io { inner, .. } if inner.kind() != io::ErrorKind::UnexpectedEof => {
                    inner.to_string()
                }
                DecodeError::Io { .. } => "it is cut short".to_owned(),
                DecodeError::LimitExceeded => "an item is absurdly large".to_owned(),
                _ => "an item does not decode".to_owned(),
            })
        })
    }

    fn list<T: DeserializeOwned, C: FromIterator<T>>(&mut self) -> Result<C, ReadError> {
        std::iter::from_fn(|| self.item::<Option<T>>().transpose()).collect()
    }

    fn objects(&mut self) -> Result<Vec<Object>, ReadError> {
        let mut objects: Vec<Object> = Vec::new();
        while let Some(object) = self.item::<Option<Object>>()? {
            if objects.last().is_some_and(|last| last.id >= object.id) {
                return Err(ReadError::Damaged("its objects are out of order".to_owned()));
            }
            let stored: Vec<StoredReference> = self.list()?;
            let references =
                stored.iter().map(|&StoredReference { offset, id, raw, stale, difference }| {
                    Reference {
                        offset,
                        link: Link { id, object: 0, raw, points_at: difference, stale },
                    }
                });
            objects.push(Object { references: references.collect(), ..object });
        }
        resolve_links(&mut objects)?;
        Ok(objects)
    }
}

/// Fills in the addresses that [`StoredReference`] leaves out.
fn resolve_links(objects: &mut [Object]) -> Result<(), ReadError> {
    let (ids, addresses): (Vec<_>, Vec<_>) = objects.iter().map(|o| (o.id, o.address)).unzip();
    for Reference { link, .. } in objects.iter_mut().flat_map(|object| &mut object.references) {
        let missing = |_| ReadError::Damaged("a reference leads to no object".to_owned());
        link.object = addresses[ids.binary_search(&link.id).map_err(missing)?];
        link.points_at ^= link.object;
    }
    Ok(())
}

fn open(path: &Path) -> Result<impl Read, ReadError> {
    let path = if path.is_file() { path.to_owned() } else { path.join(FILE_NAME) };
    let file = File::open(&path).map_err(|source| ReadError::Open { path, source })?;
    Ok(BufReader::with_capacity(1 << 16, file))
}

impl Truth {
    /// Reads the truth of a fixture, given its folder or the file itself.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        Self::from_reader(open(path.as_ref())?)
    }

    /// Reads [`Self::recipe`] alone, which takes no longer for a large heap.
    pub fn read_recipe(path: impl AsRef<Path>) -> Result<String, ReadError> {
        let (_, recipe): (crate::Layout, _) = Decoder::new(open(path.as_ref())?)?.item()?;
        Ok(recipe)
    }

    /// Reads the bytes of a `truth.bin`. Time and memory follow their number.
    pub fn from_reader(reader: impl Read) -> Result<Self, ReadError> {
        let mut decoder = Decoder::new(reader)?;
        let (layout, recipe, totals) = decoder.item()?;
        Ok(Self {
            layout,
            recipe,
            totals,
            pages: decoder.list::<super::Page, _>()?,
            roots: decoder.list::<super::Root, _>()?,
            types: decoder.list::<super::Type, _>()?,
            threads: decoder.list::<super::Thread, _>()?,
            names: decoder.list::<(u32, String), _>()?,
            forwarding: decoder.list::<super::Forwarding, _>()?,
            objects: decoder.objects()?,
            states: decoder.list::<super::HardState, _>()?,
        })
    }
}
