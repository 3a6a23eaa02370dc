//! Damage done on purpose, by someone who knows the structures.
//!
//! ```
//! use zgc_sim::fault::Fault;
//! use zgc_sim::fixture::Fixture;
//! use zgc_sim::{Layout, Scenario};
//!
//! let scenario = Scenario::new(Layout::Jdk25).populate(100, 0);
//! let heap = scenario.run()?;
//! let fixture = Fixture::new(&heap, &scenario.fixture)?;
//! let damaged = fixture.damage(&[Fault::BadClassPointer], 7)?;
//! assert!(damaged.record.recoverable.len() < fixture.truth().objects.len());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod code;
mod container;
mod corrupt;
mod injector;
mod java;
mod kinds;
mod monitors;
mod record;
mod stacks;
mod tables;
mod version1;
mod zgc;

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::fixture::targets::Targets;
use crate::fixture::{self, CORE, DAMAGE, Fixture};
pub use corrupt::corrupt;
use injector::Injector;
pub use kinds::{Fault, Layer, UnknownFault};
pub use record::{Injury, Record};

/// A fixture with faults in its core.
#[non_exhaustive]
pub struct Damaged<'a> {
    /// The bytes of the core.
    pub core: Vec<u8>,
    /// What was done to it.
    pub record: Record,
    original: &'a Fixture<'a>,
}

impl Fixture<'_> {
    /// A copy with each of `faults` in it. The same seed chooses the same targets.
    pub fn damage(&self, faults: &[Fault], seed: u64) -> Result<Damaged<'_>, Error> {
        let (file, truth) = (self.core_file(), self.truth());
        let targets = Targets::of(self.heap, &self.image, &file);
        let mut injector = Injector::new(file.to_bytes(), &truth, &targets);
        faults.iter().try_for_each(|&fault| injector.inflict(fault, seed))?;
        let (core, record) = injector.finish();
        Ok(Damaged { core, record, original: self })
    }
}

impl Damaged<'_> {
    /// Writes the folder `dir` as [`Fixture::write`] does, with the record in `damage.json`. The
    /// truth is that of the undamaged fixture.
    pub fn write(&self, dir: impl AsRef<Path>) -> Result<(), fixture::Error> {
        fixture::files::write_folder(dir.as_ref(), |new| {
            new.write(CORE, &self.core)?;
            new.write(DAMAGE, self.record.to_json()?.as_bytes())?;
            self.original.write_beside_core(new, Path::new(""), &self.original.core_file())
        })
    }
}

impl fmt::Debug for Damaged<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Damaged").field("injuries", &self.record.injuries).finish_non_exhaustive()
    }
}

/// Why no damaged fixture was made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The fixture lacks the structure that the fault damages.
    #[error(
        "this fixture has nothing that {0} can hit ({what}); try another layout, scenario or step",
        what = .0.description().trim_end_matches('.')
    )]
    NoTarget(Fault),
    /// The output folder is the input folder.
    #[error("{} is the input, which is never replaced; name another folder", .0.display())]
    SameFolder(PathBuf),
    /// The core is not the one that the truth beside it describes.
    #[error(
        "the core in {} was changed, or belongs to another truth; \
         generate it again from what `zgc-sim show --scenario` prints",
        .0.display()
    )]
    NotReproducible(PathBuf),
    /// A file of the input is missing or malformed.
    #[error("cannot read {}: {source}", path.display())]
    #[non_exhaustive]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        source: io::Error,
    },
    /// The input's truth is missing or malformed.
    #[error(transparent)]
    Truth(#[from] crate::truth::ReadError),
    /// The input's scenario does not run. [`corrupt`] no longer runs it.
    #[error("the fixture's scenario does not run: {0}")]
    Scenario(#[from] crate::scenario::Error),
    /// The output was not written.
    #[error(transparent)]
    Fixture(#[from] fixture::Error),
    /// The truth has format version 1, and earlier damage keeps the core's structures from being
    /// found.
    #[error(
        "the earlier damage in {} hides its ELF or vmStructs tables; \
         corrupt the undamaged fixture with all the faults at once",
        .0.display()
    )]
    TooDamaged(PathBuf),
}
