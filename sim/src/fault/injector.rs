//! What faults work with: the bytes of a core, the model behind them, and a tally of the loss.

use std::collections::BTreeSet;
use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::fixture::Fixture;
use crate::fixture::core_file::CoreFile;
use crate::heap::{Heap, ObjectId, ObjectSet, RootId, RootKind};
use crate::image::Places;
use crate::layout::Tables;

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
    pub objects: ObjectSet,
    pub slots: BTreeSet<(ObjectId, usize)>,
    pub roots: BTreeSet<RootId>,
}

/// Faults choose their targets in the model and never read damaged bytes, so any of them combine.
pub(super) struct Injector<'a> {
    pub heap: &'a Heap,
    pub tables: &'a Tables,
    pub places: &'a Places,
    pub file: CoreFile<'a>,
    /// The objects that were reachable before the damage.
    pub live: Vec<ObjectId>,
    /// What the VM's unexported statics hold, before JDK 17. Decoders know such a root only by the
    /// sound object that it leads to, so damage to that object would pass unseen.
    pub held_by_statics: ObjectSet,
    pub rng: ChaCha8Rng,
    pub loss: Loss,
    /// Where the file will be cut, once all other damage is done.
    pub length: u64,
    core: Vec<u8>,
}

impl<'a> Injector<'a> {
    pub(super) fn new(fixture: &'a Fixture<'a>) -> Self {
        let (heap, file) = (fixture.heap, fixture.core_file());
        let statics = heap.storages.vm_global.iter().filter(|_| !heap.profile.has_storage_set());
        Self {
            heap,
            tables: &fixture.image.tables,
            places: &fixture.image.places,
            live: reachable(heap, &Loss::default()).iter().collect(),
            held_by_statics: heap
                .graph
                .reach(statics.filter_map(|&id| heap.root(id).target), |_, _| false),
            rng: ChaCha8Rng::seed_from_u64(0),
            loss: Loss::default(),
            length: file.file_size,
            core: file.to_bytes(),
            file,
        }
    }

    /// The damaged core, and the addresses of the recoverable objects in order.
    pub(super) fn finish(mut self) -> (Vec<u8>, Vec<u64>) {
        let survivors = reachable(self.heap, &self.loss);
        let mut addresses: Vec<_> = survivors.iter().map(|id| self.address_of(id)).collect();
        addresses.sort_unstable();
        self.core.truncate(self.length as usize);
        (self.core, addresses)
    }

    /// One of `candidates`, the same one on every machine.
    pub(super) fn pick<T>(&mut self, mut candidates: Vec<T>) -> Option<T> {
        let count = candidates.len() as u64;
        (count > 0).then(|| candidates.swap_remove(self.rng.random_range(0..count) as usize))
    }

    /// One of the live objects that `accepts`.
    pub(super) fn pick_object(&mut self, accepts: impl Fn(ObjectId) -> bool) -> Option<ObjectId> {
        let candidates = self.live.iter().copied().filter(|&id| accepts(id));
        self.pick(candidates.filter(|id| !self.held_by_statics.contains(*id)).collect())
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

    pub(super) fn address_of(&self, object: ObjectId) -> u64 {
        self.heap.colours.address(self.heap.graph.offset(object))
    }

    /// The addresses that an object takes.
    pub(super) fn extent_of(&self, object: ObjectId) -> Range<u64> {
        let address = self.address_of(object);
        address..address + self.heap.size_of(self.heap.type_of(object))
    }

    /// Overwrites `width` bytes of the file.
    pub(super) fn patch_file(&mut self, offset: u64, width: u64, value: u64, what: &str) -> Hit {
        let bytes = &value.to_le_bytes()[..width as usize];
        self.core[offset as usize..][..bytes.len()].copy_from_slice(bytes);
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
        let offset = self.file.file_offset(address)?;
        Some(Hit { address: Some(address), ..self.patch_file(offset, width, value, what) })
    }

    /// Overwrites `Type::_member` in the structure at `base`, which belongs to `owner`.
    pub(super) fn set(&mut self, base: u64, member: &str, value: u64, owner: &str) -> Option<Hit> {
        let field = self.tables.field(member);
        self.patch(base + field.offset?, field.bytes, value, &format!("{member} of {owner}"))
    }

    /// Overwrites the static `Type::_member`, if the layout has it.
    pub(super) fn set_static(&mut self, member: &str, value: u64) -> Option<Hit> {
        let row = self.tables.find(member)?;
        self.patch(self.places.statics[row], self.tables.fields[row].bytes, value, member)
    }

    pub(super) fn lose_objects(&mut self, is_lost: impl Fn(&Self, ObjectId) -> bool) {
        let lost: Vec<_> = self.live.iter().copied().filter(|&id| is_lost(self, id)).collect();
        for id in lost {
            self.loss.objects.insert(id);
        }
    }

    /// Gives up every object with a byte in `range`.
    pub(super) fn lose_range(&mut self, range: Range<u64>) {
        self.lose_objects(|injector, id| overlap(&injector.extent_of(id), &range));
    }
}

pub(super) fn overlap(first: &Range<u64>, second: &Range<u64>) -> bool {
    first.start < second.end && second.start < first.end
}

/// The objects that a trace reaches without touching anything that is lost.
fn reachable(heap: &Heap, loss: &Loss) -> ObjectSet {
    let counts =
        |&id: &RootId| heap.root(id).kind != RootKind::Weak || heap.profile.has_storage_set();
    let is_kept = |id: &ObjectId| !loss.everything && !loss.objects.contains(*id);
    let slots = heap.root_pointers().into_iter().map(|(id, ..)| id);
    let roots = slots.filter(counts).filter(|id| !loss.roots.contains(id));
    heap.graph.reach(roots.filter_map(|id| heap.root(id).target).filter(is_kept), |id, slot| {
        heap.graph.edges(id)[slot].as_ref().is_some_and(is_kept)
            && !loss.slots.contains(&(id, slot))
    })
}
