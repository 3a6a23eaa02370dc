//! What faults work with: the bytes of a core, its truth and targets, and a tally of the loss.

use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashSet;

use super::{Error, Fault, Injury, Record};
use crate::fixture::spots::{Spot, UNTYPED_SLOT};
use crate::fixture::targets::Targets;
use crate::heap::{Colours, RootKind};
use crate::layout::Profile;
use crate::truth::{Object, Root, Truth};

/// What one fault did.
pub(super) struct Hit {
    pub address: Option<u64>,
    pub file_offset: u64,
    pub detail: String,
}

/// What a decoder can no longer be expected to read.
#[derive(Default)]
pub(super) struct Loss {
    pub everything: bool,
    /// Objects by id, references by their holder's id and their offset, and roots by slot.
    pub objects: FxHashSet<u32>,
    pub references: FxHashSet<(u32, u64)>,
    pub roots: FxHashSet<u64>,
}

/// Faults choose by the truth and the targets, which no damage changes, so any of them combine.
pub(super) struct Injector<'a> {
    pub truth: &'a Truth,
    pub targets: &'a Targets,
    pub profile: &'static Profile,
    pub colours: Colours,
    pub held_by_guesses: FxHashSet<u32>,
    pub rng: ChaCha8Rng,
    pub loss: Loss,
    /// Where the file will be cut, once all other damage is done.
    pub length: u64,
    core: Vec<u8>,
    injuries: Vec<Injury>,
    /// Whether the core has the damage already, so that only its loss is wanted.
    is_recalling: bool,
}

/// The objects in slots that decoders know only by the sound object that they lead to. Damage to
/// such an object would pass unseen.
fn held_by_guesses(truth: &Truth, targets: &Targets) -> FxHashSet<u32> {
    let untyped = targets.spots.iter().filter(|spot| spot.kind == UNTYPED_SLOT);
    let untyped: FxHashSet<_> = untyped.map(|spot| spot.address).collect();
    let has_unexported_statics = !truth.layout.profile_on(truth.arch).has_storage_set();
    let is_guessed = |root: &&Root| {
        root.kind == RootKind::Code
            || root.kind == RootKind::VmGlobal && has_unexported_statics
            || untyped.contains(&root.slot)
            || truth.leeway.threads.iter().any(|it| root.thread == Some(it.thread))
    };
    let mut held: FxHashSet<_> =
        truth.roots.iter().filter(is_guessed).map(|it| it.link.id).collect();
    // The frames of a running thread are not among the truth's roots, nor those in a stack chunk.
    let doubtful: FxHashSet<_> = truth.leeway.roots.iter().map(|&(_, at)| at).collect();
    for object in &truth.objects {
        if doubtful.contains(&object.address) {
            held.insert(object.id);
        }
        if truth.class_name(object) == "jdk.internal.vm.StackChunk" {
            held.extend(object.references.iter().map(|it| it.link.id));
        }
    }
    held
}

impl<'a> Injector<'a> {
    pub(super) fn new(core: Vec<u8>, truth: &'a Truth, targets: &'a Targets) -> Self {
        let (profile, totals) = (truth.layout.profile_on(truth.arch), &truth.totals);
        let colours = Colours::new(profile, totals.base.trailing_zeros());
        Self {
            truth,
            targets,
            profile,
            colours: colours.with_good(totals.good_mask),
            held_by_guesses: held_by_guesses(truth, targets),
            rng: ChaCha8Rng::seed_from_u64(0),
            loss: Loss::default(),
            length: core.len() as u64,
            core,
            injuries: Vec::new(),
            is_recalling: false,
        }
    }

    /// Does the damage of one fault.
    pub(super) fn inflict(&mut self, fault: Fault, seed: u64) -> Result<(), Error> {
        let Hit { address, file_offset, detail } =
            self.inject(fault, seed).ok_or(Error::NoTarget(fault))?;
        self.injuries.push(Injury { fault, seed, address, file_offset, detail });
        Ok(())
    }

    /// Counts the loss of an injury that the core has already. If the fault would hit something
    /// else today, nobody knows that loss, and so nothing is promised to be recoverable.
    pub(super) fn recall(&mut self, injury: Injury) {
        let length = self.length;
        self.is_recalling = true;
        let hit = self.inject(injury.fault, injury.seed);
        (self.is_recalling, self.length) = (false, length);
        self.loss.everything |= hit.is_none_or(|hit| hit.file_offset != injury.file_offset);
        self.injuries.push(injury);
    }

    /// Each fault has its own random numbers, so that it hits the same target alone as among others.
    fn inject(&mut self, fault: Fault, seed: u64) -> Option<Hit> {
        let mut key = [0; 32];
        let bytes = seed.to_le_bytes().into_iter().chain(fault.name().bytes());
        key.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte);
        let repeats = self.injuries.iter().filter(|done| (done.fault, done.seed) == (fault, seed));
        self.rng = ChaCha8Rng::from_seed(key);
        self.rng.set_stream(repeats.count() as u64);
        fault.inject(self)
    }

    /// The damaged core, and its record.
    pub(super) fn finish(mut self) -> (Vec<u8>, Record) {
        let recoverable = self.recoverable();
        self.core.truncate(self.length as usize);
        (self.core, Record::new(self.injuries, recoverable))
    }

    /// The addresses that a trace reaches without touching anything that is lost, in order.
    fn recoverable(&self) -> Vec<u64> {
        let (truth, loss) = (self.truth, &self.loss);
        let is_kept = |root: &&Root| !loss.everything && !loss.roots.contains(&root.slot);
        let mut stack: Vec<_> = truth.roots.iter().filter(is_kept).map(|it| it.link.id).collect();
        let (mut seen, mut addresses) = (loss.objects.clone(), Vec::new());
        while let Some(id) = stack.pop() {
            let Some(object) = seen.insert(id).then(|| truth.object(id)).flatten() else {
                continue;
            };
            addresses.push(object.address);
            let kept =
                object.references.iter().filter(|it| !loss.references.contains(&(id, it.offset)));
            stack.extend(kept.map(|reference| reference.link.id));
        }
        addresses.sort_unstable();
        addresses
    }

    /// One of `candidates`, the same one on every machine.
    pub(super) fn pick<T>(&mut self, mut candidates: Vec<T>) -> Option<T> {
        let count = candidates.len() as u64;
        (count > 0).then(|| candidates.swap_remove(self.rng.random_range(0..count) as usize))
    }

    /// One of the live objects that `accepts`.
    pub(super) fn pick_object(&mut self, accepts: impl Fn(&Object) -> bool) -> Option<&'a Object> {
        let candidates = self.truth.objects.iter().filter(|object| accepts(object));
        self.pick(candidates.filter(|it| !self.held_by_guesses.contains(&it.id)).collect())
    }

    /// One of the spots of a `kind`.
    pub(super) fn pick_spot(&mut self, kind: &str) -> Option<&'a Spot> {
        self.pick(self.targets.spots.iter().filter(|it| it.kind == kind).collect())
    }

    /// An aligned address that no fixture maps.
    pub(super) fn unmapped(&mut self) -> u64 {
        const NOWHERE: Range<u64> = 0x6000_0000_0000..0x7000_0000_0000;
        self.rng.random_range(NOWHERE) & !7
    }

    /// A count in the billions that is still positive as an `int`.
    pub(super) fn huge(&mut self) -> u64 {
        self.rng.random_range(2_000_000_000..1 << 31)
    }

    /// The aligned word at `address`, or 0 where the file was cut.
    pub(super) fn word(&self, address: u64) -> u64 {
        let bytes = self.targets.file_offset(address).and_then(|at| self.core.get(at as usize..));
        bytes.and_then(<[u8]>::first_chunk).map_or(0, |word| u64::from_le_bytes(*word))
    }

    /// Overwrites `width` bytes of the file, unless it was cut before them.
    pub(super) fn patch_file(&mut self, offset: u64, width: u64, value: u64, what: &str) -> Hit {
        let bytes = value.to_le_bytes().into_iter().take(width as usize);
        if let Some(rest) = self.core.get_mut(offset as usize..).filter(|_| !self.is_recalling) {
            rest.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte);
        }
        Hit { address: None, file_offset: offset, detail: format!("set {what} to {value:#x}") }
    }

    /// Overwrites `width` aligned bytes of memory, unless they are among the shared zeros.
    pub(super) fn patch(
        &mut self,
        address: u64,
        width: u64,
        value: u64,
        what: &str,
    ) -> Option<Hit> {
        let offset = self.targets.file_offset(address)?;
        Some(Hit { address: Some(address), ..self.patch_file(offset, width, value, what) })
    }

    /// The address of `Type::_member` in the structure at `base`, if the layout has it.
    pub(super) fn at(&self, base: u64, member: &str) -> Option<u64> {
        base.checked_add(self.targets.singles.members.get(member)?.0)
    }

    /// Overwrites `Type::_member` in the structure at `base`, which belongs to `owner`.
    pub(super) fn set(&mut self, base: u64, member: &str, value: u64, owner: &str) -> Option<Hit> {
        let (_, width) = *self.targets.singles.members.get(member)?;
        self.patch(self.at(base, member)?, width, value, &format!("{member} of {owner}"))
    }

    /// Overwrites the static `Type::_member`, if the layout has it.
    pub(super) fn set_static(&mut self, member: &str, value: u64) -> Option<Hit> {
        let (address, width) = *self.targets.singles.members.get(member)?;
        self.patch(address, width, value, member)
    }

    pub(super) fn lose_objects(&mut self, is_lost: impl Fn(&Object) -> bool) {
        let lost = self.truth.objects.iter().filter(|object| is_lost(object));
        self.loss.objects.extend(lost.map(|object| object.id));
    }

    pub(super) fn lose_roots(&mut self, is_lost: impl Fn(&Root) -> bool) {
        let lost = self.truth.roots.iter().filter(|root| is_lost(root));
        self.loss.roots.extend(lost.map(|root| root.slot));
    }

    /// Gives up every object with a byte in `range`.
    pub(super) fn lose_range(&mut self, range: Range<u64>) {
        self.lose_objects(|object| {
            overlap(&(object.address..object.address + object.size), &range)
        });
    }
}

pub(super) fn overlap(first: &Range<u64>, second: &Range<u64>) -> bool {
    first.start < second.end && second.start < first.end
}
