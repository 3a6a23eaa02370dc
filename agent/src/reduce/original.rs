//! The core that is to be reduced, read as far as its damage allows.

use std::path::Path;

use crate::damage::DamageLog;
use crate::error::Error;
use crate::jvm::Jvm;
use crate::open::Options;
use crate::profile::Process;
use crate::space::{AddressSpace, Library};
use crate::vmstructs::VmStructs;

/// A core to reduce. Unlike a [`Jvm`], it may be too damaged to decode.
#[derive(Debug)]
pub struct Original {
    reach: Reach,
    damage: DamageLog,
}

/// How far reading got.
#[derive(Debug)]
enum Reach {
    Libjvm(Box<(AddressSpace, Library)>),
    Tables(Box<Process>),
    Heap(Box<Jvm>),
}

impl Original {
    /// Opens the core at `path`, and checks all of it. Its libjvm.so must be found, at least.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        let (path, log) = (path.as_ref(), &mut DamageLog::default());
        let damage = match Jvm::open_with(path, options) {
            Ok(jvm) => return Self::of(jvm),
            Err(Error::Damaged(damage)) if path.is_file() => damage,
            Err(error) => return Err(error),
        };
        let reach = match options.attach(AddressSpace::map_core(path)?, path.parent(), log) {
            Ok(process) => Reach::Tables(Box::new(process)),
            Err(_) => {
                let found = options.find_libjvm(AddressSpace::map_core(path)?, path.parent(), log);
                Reach::Libjvm(Box::new(found.map_err(|_| Error::Damaged(damage.clone()))?))
            }
        };
        Ok(Self { reach, damage })
    }

    /// Takes a core that is open already, and checks all of it.
    pub fn of(jvm: Jvm) -> Result<Self, Error> {
        Ok(Self { damage: jvm.verify()?, reach: Reach::Heap(Box::new(jvm)) })
    }

    /// What `verify` finds in it.
    pub fn damage(&self) -> &DamageLog {
        &self.damage
    }

    pub(super) fn jvm(&self) -> Option<&Jvm> {
        if let Reach::Heap(jvm) = &self.reach { Some(jvm) } else { None }
    }

    pub(super) fn process(&self) -> Option<&Process> {
        match &self.reach {
            Reach::Libjvm(_) => None,
            Reach::Tables(process) => Some(process),
            Reach::Heap(jvm) => Some(jvm.process()),
        }
    }

    pub(super) fn libjvm(&self) -> (&AddressSpace, &Library) {
        let process = match &self.reach {
            Reach::Libjvm(both) => return (&both.0, &both.1),
            Reach::Tables(process) => process,
            Reach::Heap(jvm) => jvm.process(),
        };
        (&process.space, process.library())
    }

    /// Its vmStructs tables, read anew: they can be sound where what they describe is not.
    pub(super) fn structs(&self) -> Option<VmStructs> {
        let (space, library) = self.libjvm();
        VmStructs::read(space, library, &mut DamageLog::default()).ok()
    }
}
