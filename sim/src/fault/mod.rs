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

mod container;
mod corrupt;
mod injector;
mod java;
mod kinds;
mod record;
mod stacks;
mod tables;
mod zgc;

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::fixture::{self, CORE, DAMAGE, Fixture};
pub use corrupt::corrupt;
use injector::{Hit, Injector};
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
        self.inflict(faults.iter().map(|&fault| (fault, seed)))
    }

    fn inflict(&self, faults: impl Iterator<Item = (Fault, u64)>) -> Result<Damaged<'_>, Error> {
        let mut injector = Injector::new(self);
        let mut injuries: Vec<Injury> = Vec::new();
        for (fault, seed) in faults {
            let repeats = injuries.iter().filter(|done| (done.fault, done.seed) == (fault, seed));
            injector.rng = generator(fault, seed, repeats.count() as u64);
            let hit = fault.inject(&mut injector).ok_or(Error::NoTarget(fault))?;
            let Hit { address, file_offset, detail } = hit;
            injuries.push(Injury { fault, seed, address, file_offset, detail });
        }
        let (core, recoverable) = injector.finish();
        Ok(Damaged { core, record: Record::new(injuries, recoverable), original: self })
    }
}

/// Each fault has its own random numbers, so that it hits the same target alone as among others.
fn generator(fault: Fault, seed: u64, repeat: u64) -> ChaCha8Rng {
    let mut key = [0; 32];
    let bytes = seed.to_le_bytes().into_iter().chain(fault.name().bytes());
    key.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte);
    let mut rng = ChaCha8Rng::from_seed(key);
    rng.set_stream(repeat);
    rng
}

impl Damaged<'_> {
    /// Writes the folder `dir` as [`Fixture::write`] does, with the record in `damage.json`. The
    /// truth is that of the undamaged fixture.
    pub fn write(&self, dir: impl AsRef<Path>) -> Result<(), fixture::Error> {
        fixture::files::write_folder(dir.as_ref(), |new| {
            fs::write(new.join(CORE), &self.core)?;
            fs::write(new.join(DAMAGE), self.record.to_json()?)?;
            self.original.write_beside_core(new)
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
    /// The core is not the one that its scenario gives in this release.
    #[error(
        "the core in {} was changed, or made by another release of zgc-sim; \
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
    /// The input's scenario does not run.
    #[error("the fixture's scenario does not run: {0}")]
    Scenario(#[from] crate::scenario::Error),
    /// The output was not written.
    #[error(transparent)]
    Fixture(#[from] fixture::Error),
}
