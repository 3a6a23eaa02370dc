//! `truth.bin`: which section holds what, and the migration of format version 1.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use super::builder::TruthBuilder;
use super::sections::{self, Items, Sections, VERSION, Writer};
use super::{Forwarding, HardState, Leeway, Object, Reference, Stored, Truth};
use crate::heap::Heap;
use crate::layout::Layout;

/// The name of the truth in a fixture's folder.
pub(crate) const FILE_NAME: &str = "truth.bin";
/// The sections that every file has besides `scenario` and `totals`, which come first.
const REQUIRED: [&str; 8] =
    ["pages", "roots", "types", "threads", "names", "forwarding", "objects", "states"];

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
        "the truth file has format version {0}, and this release reads up to {VERSION}; \
         upgrade zgc-sim"
    )]
    Version(u32),
    /// It is cut short or corrupt.
    #[error("the truth file is damaged ({0}); generate the fixture again")]
    Damaged(String),
    /// It is of a layout that a later release has added.
    #[error("the truth file is of the layout {0:?}, which this release lacks; upgrade zgc-sim")]
    Layout(String),
    /// It is of an architecture that a later release has added.
    #[error("the truth file is of an architecture that this release lacks; upgrade zgc-sim")]
    Arch,
}

impl ReadError {
    pub(crate) fn damaged(why: &str) -> Self {
        Self::Damaged(why.to_owned())
    }

    fn missing(section: &str) -> Self {
        Self::Damaged(format!("it lacks the section `{section}`"))
    }
}

/// Streams the truth of `heap`, given the address of each root slot. The caller may add sections.
pub(crate) fn write<W: Write>(heap: &Heap, root_slots: &[u64], out: W) -> io::Result<Writer<W>> {
    /// The ids in a part of the objects.
    const PART: u32 = 1 << 14;
    /// Objects whose targets are loaded together.
    const BATCH: usize = 256;
    let builder = TruthBuilder::new(heap, root_slots);
    let (tables, is_large) = (builder.tables(), heap.graph.is_large());
    let forwarding = |file: &mut Writer<W>| {
        let fill = |part: usize, file: &mut Writer<&mut dyn Write>| {
            file.item(Some(TruthBuilder::forwarding(tables[part])))
        };
        file.parts(tables.len(), is_large, &fill)
    };
    let fill = |part: usize, file: &mut Writer<&mut dyn Write>| {
        let first = part as u32 * PART;
        let ids: Vec<_> = builder.reachable.iter_in(first..first.saturating_add(PART)).collect();
        for batch in ids.chunks(BATCH) {
            let targets = batch.iter().flat_map(|&id| heap.graph.edges(id)).flatten();
            heap.graph.preload(targets.copied());
            for &id in batch {
                write_object(file, builder.object(id), builder.references(id))?;
            }
        }
        Ok(())
    };
    let parts = heap.graph.len() / PART as usize + 1;
    let objects = |file: &mut Writer<W>| file.parts(parts, is_large, &fill);
    write_sections(out, builder.outline(), forwarding, objects, || builder.states())
}

/// Writes a truth that was read from an older format. The caller may add sections.
pub(crate) fn rewrite<W: Write>(mut truth: Truth, out: W) -> io::Result<Writer<W>> {
    use std::mem::take;
    let (forwarding, objects, states) =
        (take(&mut truth.forwarding), take(&mut truth.objects), take(&mut truth.states));
    let objects = |file: &mut Writer<W>| {
        objects.into_iter().try_for_each(|mut object| {
            let references = take(&mut object.references);
            write_object(file, object, references)
        })
    };
    let forwarding =
        |file: &mut Writer<W>| forwarding.into_iter().try_for_each(|table| file.item(Some(table)));
    write_sections(out, truth, forwarding, objects, || states)
}

fn write_sections<W: Write>(
    out: W,
    outline: Truth,
    forwarding: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
    objects: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
    states: impl FnOnce() -> BTreeSet<HardState>,
) -> io::Result<Writer<W>> {
    let mut file = Writer::new(out)?;
    file.section("scenario", |file| file.item((outline.layout.to_string(), outline.recipe)))?;
    file.section("totals", |file| file.item(outline.totals))?;
    file.section("arch", |file| file.item(outline.arch.to_string()))?;
    file.section("pages", |file| file.list(outline.pages))?;
    file.section("roots", |file| file.list(outline.roots))?;
    let flat =
        (0_u32..).zip(&outline.types).filter_map(|(position, ty)| Some((position, ty.flat?)));
    let flat: Vec<_> = flat.collect();
    file.section("types", |file| file.list(outline.types))?;
    file.section("flat-arrays", |file| file.list(flat))?;
    file.section("threads", |file| file.list(outline.threads))?;
    if let Some(locks) = outline.locks {
        file.section("locks", |file| file.list(locks))?;
    }
    file.section("leeway", |file| outline.leeway.write(file))?;
    file.section("names", |file| file.list(outline.names))?;
    file.section("forwarding", |file| {
        forwarding(file).and_then(|()| file.item(None::<Forwarding>))
    })?;
    file.section("objects", |file| objects(file).and_then(|()| file.item(None::<Object>)))?;
    file.section("states", |file| file.list(states().iter().map(HardState::to_string)))?;
    Ok(file)
}

fn write_object(
    file: &mut Writer<impl Write>,
    object: Object,
    references: impl IntoIterator<Item = Reference>,
) -> io::Result<()> {
    file.item(Some(object))?;
    file.list(references)
}

/// Reads the truth from the start of a file.
pub(super) fn read(mut file: impl Read) -> Result<Truth, ReadError> {
    if sections::version(&mut file)? == 1 {
        return read_version_1(&mut Items(file));
    }
    let find = |sections: Sections<_>, name| sections.find(name)?.ok_or(ReadError::missing(name));
    let mut items = find(Sections::new(file), "scenario")?;
    let (layout, recipe) = read_scenario(&mut items)?;
    let mut items = find(items.0, "totals")?;
    let mut truth = Truth::new(layout, recipe, items.item()?);
    let mut missing = REQUIRED.to_vec();
    while let Some(name) = items.0.advance()? {
        missing.retain(|required| *required != name);
        match name.as_str() {
            "arch" => {
                let name: String = items.item()?;
                truth.arch = name.parse().map_err(|_| ReadError::Arch)?;
            }
            "pages" => truth.pages = items.list()?,
            "roots" => truth.roots = items.list()?,
            "types" => truth.types = items.list()?,
            "flat-arrays" => {
                for (position, element) in items.list::<(u32, _)>()? {
                    let ty = truth.types.get_mut(position as usize);
                    ty.ok_or(ReadError::damaged("a flat array has no class"))?.flat = Some(element);
                }
            }
            "threads" => truth.threads = items.list()?,
            "locks" => truth.locks = Some(items.list()?),
            "leeway" => truth.leeway = Leeway::read(&mut items)?,
            "names" => truth.names = items.list()?.into_iter().collect(),
            "forwarding" => truth.forwarding = items.list()?,
            "objects" => truth.objects = read_objects(&mut items, |object: Object| object)?,
            "states" => {
                let names: BTreeSet<String> = items.list()?.into_iter().collect();
                let known = HardState::ALL.iter().filter(|state| names.contains(state.name()));
                truth.states = known.copied().collect();
            }
            _ => {}
        }
    }
    missing.first().map_or(Ok(truth), |name| Err(ReadError::missing(name)))
}

/// Version 1 has the same records in a fixed order, without sections.
fn read_version_1(items: &mut Items<impl Read>) -> Result<Truth, ReadError> {
    let (layout, recipe) = read_scenario(items)?;
    let mut truth = Truth::new(layout, recipe, items.item()?);
    truth.pages = items.list()?;
    truth.roots = items.list()?;
    truth.types = items.list()?;
    truth.threads = items.list()?;
    truth.names = items.list()?.into_iter().collect();
    truth.forwarding = items.list()?;
    // Each object ends in an empty list, and a state is stored by its position.
    truth.objects = read_objects(items, |(object, _): (Object, u8)| object)?;
    for position in items.list::<u32>()? {
        let state = HardState::ALL.get(position as usize);
        truth.states.insert(*state.ok_or(ReadError::damaged("a state is unknown"))?);
    }
    Ok(truth)
}

/// Reads the recipe alone from the start of a file.
pub(super) fn read_recipe(mut file: impl Read) -> Result<String, ReadError> {
    let (_, recipe) = match sections::version(&mut file)? {
        1 => read_scenario(&mut Items(file))?,
        _ => {
            let items = Sections::new(file).find("scenario")?;
            read_scenario(&mut items.ok_or(ReadError::missing("scenario"))?)?
        }
    };
    Ok(recipe)
}

/// The items of a section that a layer above has added, if the fixture at `path` has it.
pub(crate) fn section(path: &Path, name: &str) -> Result<Option<Items<impl Read>>, ReadError> {
    let mut file = open(path)?;
    match sections::version(&mut file)? {
        1 => Ok(None),
        _ => Sections::new(file).find(name),
    }
}

fn read_scenario(items: &mut Items<impl Read>) -> Result<(Layout, String), ReadError> {
    let (name, recipe): (String, _) = items.item()?;
    let is_plausible = name.starts_with("jdk") && name.len() < 32 && name.is_ascii();
    match name.parse() {
        Ok(layout) => Ok((layout, recipe)),
        Err(_) if is_plausible => Err(ReadError::Layout(name)),
        Err(_) => Err(ReadError::damaged("it names no layout")),
    }
}

fn read_objects<Head: Stored>(
    items: &mut Items<impl Read>,
    object_of: impl Fn(Head) -> Object,
) -> Result<Vec<Object>, ReadError> {
    let mut objects: Vec<Object> = Vec::new();
    while let Some(object) = items.item::<Option<Head>>()?.map(&object_of) {
        if objects.last().is_some_and(|last| last.id >= object.id) {
            return Err(ReadError::damaged("its objects are out of order"));
        }
        let mut references = items.list()?;
        references.shrink_to_fit();
        objects.push(Object { references, ..object });
    }
    // Fills in the addresses that the records of references leave out.
    let (ids, addresses): (Vec<_>, Vec<_>) = objects.iter().map(|o| (o.id, o.address)).unzip();
    for Reference { link, .. } in objects.iter_mut().flat_map(|object| &mut object.references) {
        let missing = |_| ReadError::damaged("a reference leads to no object");
        link.object = addresses[ids.binary_search(&link.id).map_err(missing)?];
        link.points_at ^= link.object;
    }
    Ok(objects)
}

/// Opens the truth of a fixture, given its folder or the file itself.
pub(super) fn open(path: &Path) -> Result<impl Read + use<>, ReadError> {
    let path = if path.is_file() { path.to_owned() } else { path.join(FILE_NAME) };
    let file = File::open(&path).map_err(|source| ReadError::Open { path, source })?;
    Ok(BufReader::with_capacity(1 << 16, file))
}
