//! The JVM in a core: the way in to everything else.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::damage::{Damage, DamageLog, Decoded};
use crate::error::Error;
use crate::hotspot::Runtime;
use crate::open::Options;
use crate::space::FileBytes;
use crate::trace::LiveSet;
use crate::vmstructs::Vm;
use crate::zgc::Heap;

/// A JVM that ran ZGC, as a core holds it.
///
/// Opening reads the collector's tables, and takes about as long for any size of heap. Classes are
/// read, and the heap is traced, when first needed.
#[derive(Debug)]
pub struct Jvm {
    vm: Arc<Vm>,
    heap: Arc<Heap>,
    damage: DamageLog,
    pub(crate) jobs: usize,
    runtime: OnceLock<Decoded<Arc<Runtime>>>,
    live: OnceLock<LiveSet>,
}

impl Jvm {
    /// Opens the core at `path`, which may be compressed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(path, &Options::default())
    }

    /// Opens the core at `path` with `options`.
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        Self::read(options, |log| options.attach_path(path.as_ref(), log))
    }

    /// Opens a core that is in memory. No file is read, unless `options` names a JDK.
    pub fn from_bytes(core: Vec<u8>, options: &Options) -> Result<Self, Error> {
        Self::read(options, |log| options.attach(FileBytes::Owned(core), None, log))
    }

    fn read(
        options: &Options,
        attach: impl FnOnce(&mut DamageLog) -> Result<Vm, Error>,
    ) -> Result<Self, Error> {
        let mut damage = DamageLog::default();
        let vm = Arc::new(attach(&mut damage).map_err(|error| error.after(&damage))?);
        let heap = Heap::read(vm.clone(), &mut damage).map_err(|error| error.after(&damage))?;
        Ok(Self {
            vm,
            heap: Arc::new(heap),
            damage,
            jobs: options.job_count(),
            runtime: OnceLock::new(),
            live: OnceLock::new(),
        })
    }

    /// The VM's version string, such as `25.0.2+10`.
    pub fn version(&self) -> String {
        self.vm.version()
    }

    /// The collector's view: totals, phases, pages and forwarding tables.
    pub fn heap(&self) -> &Heap {
        &self.heap
    }

    /// The damage met while opening the core. [`Self::verify`] looks for all there is.
    pub fn damage(&self) -> &DamageLog {
        &self.damage
    }

    /// The reachable objects. The first call traces the heap.
    pub fn live_set(&self) -> Result<&LiveSet, Error> {
        self.live_set_with_progress(|_| {})
    }

    /// As [`Self::live_set`], telling `on_progress` now and then how many bytes have been visited.
    pub fn live_set_with_progress(
        &self,
        on_progress: impl Fn(u64) + Sync,
    ) -> Result<&LiveSet, Error> {
        let (runtime, damage) = self.runtime()?;
        Ok(self
            .live
            .get_or_init(|| LiveSet::trace(runtime.clone(), self.jobs, damage, &on_progress)))
    }

    /// The Java side, and all the damage met on the way to it.
    pub(crate) fn runtime(&self) -> Result<(&Arc<Runtime>, DamageLog), Error> {
        // The JNI handles are made right after the classes that the VM itself relies on.
        if self.vm.static_pointer("JNIHandles::_global_handles").is_ok_and(|at| at.is_null()) {
            return Err(Error::StillStarting);
        }
        if self.heap.is_absent() {
            return Err(Error::HeapAbsent.after(&self.damage));
        }
        let runtime = self
            .runtime
            .get_or_init(|| Runtime::read(self.vm.clone(), self.heap.clone()).map(Arc::new));
        let runtime = runtime
            .as_ref()
            .map_err(|damage| Error::from(Damage::clone(damage)).after(&self.damage))?;
        let mut damage = self.damage.clone();
        damage.merge(&runtime.damage);
        Ok((runtime, damage))
    }
}
