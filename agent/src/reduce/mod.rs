//! A small, redacted core from a large one.
//!
//! The new core starts empty, and a byte is put into it only by code that knows what that byte is.
//!
//! ```no_run
//! use zgc_agent::reduce::{Original, Reducer};
//!
//! let original = Original::open("core", &zgc_agent::Options::default())?;
//! let mut reducer = Reducer::new(&original);
//! reducer.keep_class("shop.Order")?;
//! std::fs::write("small.core", reducer.reduce().core)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The memory of the new core, and the file that holds it.
mod elf;
mod image;
mod ranges;

// What the original has, and which of that is kept.
mod forest;
mod kept;
mod original;
mod recipe;
mod shrink;
mod survey;

// The copying of each kind of structure.
mod build;
mod classes;
mod code;
mod collector;
mod copier;
mod library;
mod members;
mod names;
mod objects;
mod pools;
mod roots;
mod tables;

mod inventory;

use std::fmt;

pub use inventory::Inventory;
pub use original::Original;
pub use shrink::Verdict;

use crate::damage::{DamageKind, DamageLog};
use crate::error::Error;
use crate::jvm::Jvm;
use crate::open::Options;
use crate::output::query::{self, QueryError};
use elf::Envelope;
use image::Image;
use kept::{Kept, Part};
use library::Libjvm;
use members::Members;
use names::Aliases;
use survey::Survey;
use tables::{Entries, Tables};

/// Bytes of live maps and forwarding tables that are kept whole. The largest are thinned first.
const WHOLE_TABLE_BYTES: u64 = 2 << 20;

/// Makes reduced cores of one original.
pub struct Reducer<'a> {
    original: &'a Original,
    /// What every reduction starts from.
    libjvm: Image,
    envelope: Envelope,
    /// Each of these is absent if damage hides it.
    members: Option<Members>,
    tables: Option<Tables<'a>>,
    survey: Option<Survey<'a>>,
    wanted: Vec<Part>,
    aliases: Option<Aliases>,
}

/// A reduced core.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reduced {
    /// The bytes of the file.
    pub core: Vec<u8>,
    /// What it still holds.
    pub inventory: Inventory,
    /// What `verify` finds in it, of kinds that it does not find in the original. A kept object
    /// that is no longer reachable counts too. This should be empty.
    pub new_damage: DamageLog,
}

impl<'a> Reducer<'a> {
    /// A reducer that keeps the collector's state and the damage, and no more.
    pub fn new(original: &'a Original) -> Self {
        let (space, library) = original.libjvm();
        let (mut libjvm, structs) = (Image::new(space), original.structs());
        Libjvm { space, library, image: &mut libjvm }.copy(structs.as_ref());
        let live = original.jvm().and_then(|jvm| jvm.live_set().ok());
        let heap = original.jvm().map(Jvm::heap);
        Self {
            original,
            libjvm,
            envelope: Envelope::of(space, library, original.damage()),
            members: structs.map(|structs| Members::new(structs.tables())),
            tables: heap.map(|heap| Tables { heap, entries: Entries::read(heap) }),
            survey: live.map(|live| Survey::new(live.graph(), original.damage())),
            wanted: Vec::new(),
            aliases: None,
        }
    }

    /// Keeps the object that `word` is the address of, or a coloured pointer to, and a path to it.
    pub fn keep_object(&mut self, word: u64) -> Result<(), QueryError> {
        self.wanted.push(Part::Object(query::identify(self.survey()?.live, word)?));
        Ok(())
    }

    /// Keeps the classes called `name`, and each instance with a path to it. Gives how many those are.
    pub fn keep_class(&mut self, name: &str) -> Result<usize, QueryError> {
        let live = self.survey()?.live;
        let classes = query::classes_named(&live.universe, name)?;
        self.wanted.extend(classes.iter().map(|class| Part::Class(class.address)));
        let (ids, before) = (classes.iter().map(|class| class.id), self.wanted.len());
        let ids: rustc_hash::FxHashSet<_> = ids.collect();
        let instances = live.objects().filter(|object| ids.contains(&object.class.id));
        self.wanted.extend(instances.map(|object| Part::Object(object.address)));
        Ok(self.wanted.len() - before)
    }

    /// Keeps every platform thread with its frames.
    pub fn keep_threads(&mut self) {
        let threads = self.survey.iter().flat_map(|survey| &survey.threads);
        self.wanted.extend(threads.map(|thread| Part::Thread(thread.0)));
    }

    /// Replaces the names of classes, fields, methods and source files that are not the JDK's.
    pub fn rename(&mut self) {
        self.aliases.get_or_insert_default();
    }

    /// The core with all that is to be kept.
    pub fn reduce(&self) -> Reduced {
        self.write(&self.closure(&self.defaults()))
    }

    fn survey(&self) -> Result<&Survey<'a>, Error> {
        self.survey.as_ref().ok_or_else(|| Error::Damaged(self.original.damage().clone()))
    }

    /// The parts that are kept unasked, and that a shrink may leave out.
    fn defaults(&self) -> Vec<Part> {
        let mut parts: Vec<_> = self.survey.iter().flat_map(Survey::damaged_parts).collect();
        if let Some(tables) = &self.tables {
            parts.extend(tables.heap.pages().iter().map(|page| Part::Page(page.start)));
            parts.extend(tables.heap.forwarding().map(|table| Part::Table(table.descriptor)));
            let (mut contents, mut total) = (tables.contents(), 0);
            contents.sort_by_key(|&(_, bytes)| bytes);
            let fitting = contents.into_iter().take_while(|(_, bytes)| {
                total += bytes;
                total <= WHOLE_TABLE_BYTES
            });
            parts.extend(fitting.map(|(part, _)| part));
        }
        parts
    }

    fn closure(&self, parts: &[Part]) -> Kept {
        let wanted = self.wanted.iter().chain(parts).copied();
        Kept::closure(wanted, self.survey.as_ref(), self.tables.as_ref())
    }

    fn write(&self, kept: &Kept) -> Reduced {
        let (image, inventory) = self.image(kept);
        let mut least_bytes = 0;
        loop {
            let core = elf::write(&image, &self.envelope, least_bytes);
            let new_damage = self.check(core.clone(), kept);
            // A decoder bounds its work by the size of the file, and shared zeros do not count.
            least_bytes = 4 * core.len() as u64;
            let is_too_small = new_damage.iter().any(|it| it.kind() == DamageKind::LimitExceeded);
            if !is_too_small || core.len() >= self.original.libjvm().0.core().len() {
                return Reduced { core, inventory, new_damage };
            }
        }
    }

    fn check(&self, core: Vec<u8>, kept: &Kept) -> DamageLog {
        let verified = Jvm::from_bytes(core, &Options::default()).and_then(|jvm| {
            let (mut found, live) = (jvm.verify()?, jvm.live_set());
            let is_lost = |object: &_| !live.as_ref().is_ok_and(|live| live.contains(*object));
            for object in kept.objects().into_iter().filter(is_lost) {
                found.record(DamageKind::BadRoots.at(object, "no root leads to this kept object"));
            }
            Ok(found)
        });
        let found = verified.unwrap_or_else(|error| match error {
            Error::Damaged(found) => found,
            other => DamageKind::AbsentMemory.because(other.to_string()).into(),
        });
        let (mut new, old) = (DamageLog::default(), self.original.damage());
        let old: std::collections::BTreeSet<_> = old.iter().map(|piece| piece.kind()).collect();
        found.iter().filter(|it| !old.contains(&it.kind())).for_each(|it| new.record(it.clone()));
        new
    }
}

impl fmt::Debug for Reducer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reducer").field("wanted", &self.wanted.len()).finish_non_exhaustive()
    }
}
