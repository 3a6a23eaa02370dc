//! The JVM in a core: the way in to everything else.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::damage::{Damage, DamageLog, Decoded};
use crate::error::Error;
use crate::graph::{Graph, Threads};
use crate::hotspot::Universe;
use crate::hotspot::threads::{Crash, Thread, watermark_member};
use crate::live_set::LiveSet;
use crate::open::Options;
use crate::output::classes::{self, ClassShape};
use crate::output::explain::Explanation;
use crate::output::frames::{FrameLister, ThreadFrames};
use crate::output::hprof::HeapDump;
use crate::output::pools::{self, PoolListing};
use crate::output::query::QueryError;
use crate::output::{report, verify};
use crate::profile::{JvmProfile, Process};
use crate::report::{Report, Section};
use crate::space::{AddressSpace, FileBytes};
use crate::vmstructs::VmTables;
use crate::zgc::{Heap, Pointer, Slide};

/// A JVM that ran ZGC, as a core holds it.
///
/// Opening reads the collector's tables, and takes about as long for any size of heap. Classes are
/// read, and the heap is traced, when first needed.
///
/// A JDK that is newer than this release knows is checked in full as it is opened, and every answer
/// about it has damage of the kind [`UnverifiedRelease`](crate::DamageKind::UnverifiedRelease).
#[derive(Debug)]
pub struct Jvm {
    process: Arc<Process>,
    heap: Arc<Heap>,
    damage: DamageLog,
    jobs: usize,
    universe: OnceLock<Decoded<Arc<Universe>>>,
    live: OnceLock<LiveSet>,
}

impl Jvm {
    /// Opens the core at `path`, which may be compressed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(path, &Options::default())
    }

    /// Opens the core at `path` with `options`.
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        Self::read(AddressSpace::map_core(path.as_ref())?, path.as_ref().parent(), options)
    }

    /// Opens a core that is in memory. No file is read, unless `options` names a JDK.
    pub fn from_bytes(core: Vec<u8>, options: &Options) -> Result<Self, Error> {
        Self::read(FileBytes::Owned(core), None, options)
    }

    fn read(core: FileBytes, beside: Option<&Path>, options: &Options) -> Result<Self, Error> {
        let mut damage = DamageLog::default();
        let process =
            options.attach(core, beside, &mut damage).map_err(|error| error.after(&damage))?;
        let (process, jobs) = (Arc::new(process), options.job_count());
        let heap = Heap::read(process.clone(), &mut damage).map_err(|error| error.after(&damage));
        let new = |heap, damage| {
            let (process, universe, live) = (process.clone(), OnceLock::new(), OnceLock::new());
            Self { process, heap, damage, jobs, universe, live }
        };
        let jvm = heap.map(|heap| new(Arc::new(heap), damage));
        // Only the classes tell where a half-moved object is, and the heap's own answers depend on it.
        if let Some(jvm) = jvm.as_ref().ok().filter(|jvm| Slide::all(&jvm.heap).next().is_some()) {
            _ = jvm.universe();
        }
        let Some(unverified) = process.profile.unverified else { return jvm };
        // Every answer about a newer JDK carries what all the checks say.
        let checked = jvm.and_then(|jvm| {
            let mut found = jvm.verify()?;
            if let Err(error @ Error::Damaged(_)) = jvm.universe() {
                return Err(error);
            }
            found.record(unverified.label(&found));
            Ok(new(jvm.heap, found))
        });
        checked.map_err(|error| unverified.explain(error))
    }

    /// The VM's version string, such as `25.0.2+10`.
    pub fn version(&self) -> String {
        self.process.version.clone()
    }

    /// What the simulator needs to lay fixtures out as this build of the JVM would.
    pub fn profile(&self) -> Result<JvmProfile, Error> {
        let has_colours = self.heap.layout().is_generational();
        let watermark = has_colours.then(|| watermark_member(&self.process, self.heap.colours));
        let watermark = watermark.flatten().map(|at| ("JavaThread::_stack_watermarks", at));
        let found = self.heap.searched.iter().copied().chain(watermark);
        Ok(self.process.describe_build()?.with(found))
    }

    /// The JVM's description of its own types.
    pub fn vm_tables(&self) -> &VmTables {
        self.process.structs().tables()
    }

    pub(crate) fn process(&self) -> &Process {
        &self.process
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
        let (universe, damage) = self.universe()?;
        Ok(self.live.get_or_init(|| {
            LiveSet::new(Graph::trace(universe.clone(), self.jobs, damage, &on_progress))
        }))
    }

    /// Every live thread. Only the heap knows of virtual threads that are not mounted, and of the
    /// `java.util.concurrent` locks that a thread owns, so this traces it.
    pub fn threads(&self) -> Result<Threads, Error> {
        let mut all = self.threads_with_unmounted()?;
        all.add_synchronizers(self.live_set()?.graph());
        Ok(all)
    }

    /// This traces the heap only if the JVM can have virtual threads.
    fn threads_with_unmounted(&self) -> Result<Threads, Error> {
        let mut all = self.threads_on_stacks()?;
        if let Some(class) = self.universe()?.0.classes.well_known("java.lang.VirtualThread") {
            all.add_unmounted(self.live_set()?.graph(), class);
        }
        Ok(all)
    }

    /// The platform threads and the virtual threads that they carry. This needs no trace.
    pub fn threads_on_stacks(&self) -> Result<Threads, Error> {
        self.universe().map(|(universe, damage)| Threads::on_stacks(universe, damage))
    }

    /// The references in the frames of each live thread that `is_wanted`, with their colours. This
    /// traces the heap if the JVM can have virtual threads. The damage met is added to `log`.
    pub fn frames(
        &self,
        mut is_wanted: impl FnMut(&Thread) -> bool,
        log: &mut DamageLog,
    ) -> Result<Vec<ThreadFrames>, Error> {
        let threads = self.threads_with_unmounted()?;
        log.merge(threads.damage());
        let mut lister = FrameLister::new(self.universe()?.0);
        let wanted = threads.iter().filter(|thread| is_wanted(thread));
        Ok(wanted.map(|thread| lister.list(thread, log)).collect::<Decoded<_>>()?)
    }

    /// What the process died of, or `None` if the core is of one that had not crashed.
    pub fn crash(&self) -> Option<Crash> {
        let mut crash = Crash::find(&self.process)?;
        let threads = self.universe().map_or(&[][..], |(universe, _)| &universe.stacks().threads);
        let thread = threads.iter().find(|it| it.os_id.is_some() && it.os_id == crash.os_id);
        crash.thread = thread.map(|thread| thread.name.clone());
        Some(crash)
    }

    /// The shape of each class called `name`: one for each loader that defines it. The damage met
    /// is added to `log`.
    pub fn class_shapes(
        &self,
        name: &str,
        log: &mut DamageLog,
    ) -> Result<Vec<ClassShape>, QueryError> {
        classes::named(self.universe_with(log)?, name, log)
    }

    /// The constant pool of each class called `name`: one for each loader that defines it. The
    /// damage met is added to `log`.
    pub fn constant_pools(
        &self,
        name: &str,
        log: &mut DamageLog,
    ) -> Result<Vec<PoolListing>, QueryError> {
        pools::named(self.universe_with(log)?, name, log)
    }

    /// Prepares an HPROF heap dump of the reachable objects. This traces the heap.
    pub fn heap_dump(&self) -> Result<HeapDump<'_>, Error> {
        HeapDump::new(self.live_set()?.graph(), self.threads_with_unmounted()?, self.jobs)
    }

    /// Follows `pointer` through the load barrier to its object, by the code that decodes every
    /// other pointer. If the classes cannot be read, it stops at the address and says why.
    pub fn explain(&self, pointer: Pointer) -> Explanation {
        let universe = self.universe();
        let known = universe.as_ref().ok().map(|(universe, _)| universe.as_ref());
        let mut explanation = Explanation::of(pointer, &self.heap, known);
        if let Err(error) = universe {
            explanation.stop_at_address(error);
        }
        explanation
    }

    /// The given sections of the report. Damage is listed in it, and a section that the damage
    /// leaves nothing of is absent.
    pub fn report(&self, sections: &[Section]) -> Result<Report, Error> {
        let (mut report, mut log) = (Report::default(), self.damage.clone());
        sections
            .iter()
            .try_for_each(|&section| self.add_section(&mut report, section, &mut log))?;
        report.problems = log.iter().map(Into::into).collect();
        Ok(report)
    }

    /// Reads all that the agent can read, and gives the damage that it finds.
    pub fn verify(&self) -> Result<DamageLog, Error> {
        let mut log = self.damage.clone();
        // One section at a time, so that only one is in memory. Listing the objects checks nothing
        // that the trace has not.
        for &section in Section::ALL.iter().filter(|&&section| section != Section::Objects) {
            self.add_section(&mut Report::default(), section, &mut log)?;
        }
        if let Ok(live) = self.live_set() {
            verify::check(live.graph(), &mut log);
        }
        Ok(log)
    }

    fn add_section(
        &self,
        report: &mut Report,
        section: Section,
        log: &mut DamageLog,
    ) -> Result<(), Error> {
        match self.try_add_section(report, section, log) {
            Err(Error::Damaged(damage)) => log.merge(&damage),
            outcome => outcome?,
        }
        Ok(())
    }

    fn try_add_section(
        &self,
        report: &mut Report,
        section: Section,
        log: &mut DamageLog,
    ) -> Result<(), Error> {
        let heap = self.heap();
        let mut live =
            || self.live_set().map(LiveSet::graph).inspect(|live| log.merge(live.damage()));
        match section {
            Section::Heap => report.heap = Some(report::totals_and_phases(heap)?),
            Section::Pages => report.pages = Some(report::pages(heap, log)),
            Section::Forwarding => report.forwarding = Some(report::forwarding(heap, log)),
            Section::Roots => report.roots = Some(report::roots(live()?)),
            Section::Objects => report.objects = Some(report::objects(live()?, log)),
            Section::Histogram => report.histogram = Some(report::histogram(live()?)),
            Section::Classes => {
                report.classes = Some(classes::section(self.universe_with(log)?, log))
            }
            Section::ConstantPools => {
                report.constant_pools = Some(pools::section(self.universe_with(log)?, log))
            }
            Section::Threads => {
                let threads = self.threads_with_unmounted()?;
                log.merge(threads.damage());
                report.threads = Some(report::threads(&threads));
            }
            Section::Locks => {
                let threads = self.threads()?;
                log.merge(threads.damage());
                report.locks = Some(report::locks(&threads));
            }
        }
        Ok(())
    }

    /// As [`Self::universe`], with the damage in `log`.
    fn universe_with(&self, log: &mut DamageLog) -> Result<&Universe, Error> {
        let (universe, damage) = self.universe()?;
        log.merge(&damage);
        Ok(universe)
    }

    /// The Java side, and all the damage met on the way to it.
    fn universe(&self) -> Result<(&Arc<Universe>, DamageLog), Error> {
        // The JNI handles are made right after the classes that the VM itself relies on.
        if self.process.static_pointer("JNIHandles::_global_handles").is_ok_and(|at| at.is_null()) {
            return Err(Error::StillStarting);
        }
        if self.heap.is_absent() {
            return Err(Error::HeapAbsent.after(&self.damage));
        }
        let universe = self
            .universe
            .get_or_init(|| Universe::read(self.process.clone(), self.heap.clone()).map(Arc::new));
        let universe = universe
            .as_ref()
            .map_err(|damage| Error::from(Damage::clone(damage)).after(&self.damage))?;
        let mut damage = self.damage.clone();
        damage.merge(&universe.damage);
        Ok((universe, damage))
    }
}
