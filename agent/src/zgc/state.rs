//! The collector's global state: colours, phases, sequence numbers, and where its tables are.

use super::colours::{Colours, generational, single};
use super::granules::RawMap;
use super::pointer::GRANULE_SHIFT;
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::error::Error;
use crate::limits::MAX_GRANULES;
use crate::profile::{ForwardingHome, OffsetMask, Process, Profile, Seqnum};
use crate::report::{Generation, GenerationState, Phase};
use crate::space::{Address, words};

/// The last pointer back to a generation within this many bytes starts its relocation set.
const GENERATION_BYTES_SEARCHED: u64 = 4000;

/// What the collector's globals and its `ZHeap` say.
pub(super) struct State {
    pub colours: Colours,
    pub small_alignment_shift: u32,
    pub page_allocator: Address,
    pub page_table: RawMap,
    pub generations: Vec<GenerationState>,
    /// One for each generation, but none in JDK 11, where the pages hold the tables.
    pub forwarding_maps: Vec<RawMap>,
    /// The members that took a search to find, with their offsets.
    pub searched: Vec<(&'static str, u64)>,
}

struct Reader<'a> {
    process: &'a Process,
    collected_heap: Address,
    heap: Address,
    globals: Address,
}

impl State {
    pub(super) fn read(process: &Process, log: &mut DamageLog) -> Result<Self, Error> {
        let collected_heap = process.static_pointer("Universe::_collectedHeap")?;
        let reader = Reader {
            process,
            collected_heap: collected_heap.non_null().ok_or(Error::StillStarting)?,
            heap: collected_heap + process.offset("ZCollectedHeap::_heap")?,
            globals: process.static_pointer("ZGlobalsForVMStructs::_instance_p")?,
        };
        let colours = reader.colours()?;
        let page_allocator = reader.heap + process.offset("ZHeap::_page_allocator")?;
        let (page_table_at, page_table) = reader.page_table(colours)?;
        let mut searched = Vec::new();
        let (generations, forwarding_maps) = if colours.is_generational {
            reader.two_generations(page_allocator, page_table_at, &mut searched)?
        } else {
            (vec![reader.single_generation()?], reader.single_forwarding_map(page_table)?)
        };
        // A pause changes the masks, phase and counters one after another.
        if !reader.is_in_pause() {
            log.salvage(reader.check_masks(colours));
            for state in &generations {
                log.salvage(check_phase(state, colours, reader.heap));
            }
        }
        let small_alignment_shift = reader.small_alignment_shift()?;
        Ok(Self {
            colours,
            small_alignment_shift,
            page_allocator,
            page_table,
            generations,
            forwarding_maps,
            searched,
        })
    }
}

fn bad(address: Address, message: impl Into<String>) -> Damage {
    DamageKind::BadCollectorState.at(address, message)
}

impl Reader<'_> {
    /// The exported struct holds pointers to the globals, not their values.
    fn global(&self, name: &str) -> Decoded<Address> {
        let field = self.process.offset(&format!("ZGlobalsForVMStructs::_{name}"))?;
        Ok(self.process.space.pointer(self.globals + field)?)
    }

    fn mask(&self, name: &str) -> Decoded<u64> {
        Ok(self.process.space.u64(self.global(name)?)?)
    }

    fn colours(&self) -> Decoded<Colours> {
        let is_generational = self.process.profile.layout.is_generational();
        let good_name = if is_generational { "ZPointerStoreGoodMask" } else { "ZAddressGoodMask" };
        let good = self.mask(good_name)?;
        let heap_base = if self.process.profile.zgc.offset_mask == OffsetMask::Global {
            self.mask("ZAddressOffsetMask")?.wrapping_add(1)
        } else {
            let all_colours = good | self.mask("ZAddressBadMask")?;
            all_colours & all_colours.wrapping_neg()
        };
        let offset_bits = heap_base.trailing_zeros();
        let Profile { layout, arch, .. } = self.process.profile;
        if !heap_base.is_power_of_two() || !(arch.offset_bits)(layout).contains(&offset_bits) {
            return Err(bad(self.globals, format!("the masks give a heap base of {heap_base:#x}")));
        }
        let colours = Colours::new(is_generational, arch.pointers, offset_bits, good);
        if !colours.is_possible() {
            return Err(bad(self.global(good_name)?, format!("{good:#x} is no good mask")));
        }
        Ok(colours)
    }

    /// Every other mask follows from the good one, so they are evidence that it is right.
    fn check_masks(&self, colours: Colours) -> Decoded<()> {
        let good = colours.good;
        let expected = if colours.is_generational {
            [
                ("ZPointerLoadBadMask", colours.stale_mask()),
                ("ZPointerStoreBadMask", good ^ generational::ALL),
            ]
        } else {
            [("ZAddressWeakBadMask", colours.stale_mask()), ("ZAddressBadMask", colours.bad_mask())]
        };
        for (name, expected) in expected {
            let found = self.mask(name)?;
            if found != expected {
                let message = format!(
                    "{name} is {found:#x}, but the good mask {good:#x} implies {expected:#x}"
                );
                return Err(bad(self.global(name)?, message));
            }
        }
        Ok(())
    }

    fn is_in_pause(&self) -> bool {
        let active = self.process.offset("CollectedHeap::_is_stw_gc_active");
        active.is_ok_and(|at| self.process.space.u8(self.collected_heap + at) == Ok(1))
    }

    fn small_alignment_shift(&self) -> Decoded<u32> {
        let at = self.global("ZObjectAlignmentSmallShift")?;
        match self.process.space.u32(at)? {
            shift @ 3..=8 => Ok(shift),
            shift => Err(bad(at, format!("small objects are aligned by a shift of {shift}"))),
        }
    }

    /// The address of the `ZPageTable`, and its array.
    fn page_table(&self, colours: Colours) -> Decoded<(Address, RawMap)> {
        let process = self.process;
        let table = self.heap + process.offset("ZHeap::_page_table")?;
        let pointer_at = table
            + process.offset("ZPageTable::_map")?
            + process.offset("ZGranuleMapForPageTable::_map")?;
        if process.profile.zgc.forwarding == ForwardingHome::GranuleMap {
            return Ok((table, RawMap::read(process, pointer_at)?));
        }
        let count = 1 << (colours.offset_bits - GRANULE_SHIFT);
        Ok((table, RawMap { slots: process.space.pointer(pointer_at)?, count }))
    }

    fn phase(&self, at: Address) -> Decoded<Phase> {
        match self.process.space.u32(at)? {
            0 => Ok(Phase::Mark),
            1 => Ok(Phase::MarkComplete),
            2 => Ok(Phase::Relocate),
            phase => Err(bad(at, format!("there is no phase {phase}"))),
        }
    }

    fn single_generation(&self) -> Decoded<GenerationState> {
        let process = self.process;
        let seqnum = if process.profile.zgc.seqnum == Seqnum::Global {
            process.space.u32(self.global("ZGlobalSeqNum")?)?
        } else {
            let collections =
                self.collected_heap + process.offset("CollectedHeap::_total_collections")?;
            process.space.u32(collections)?.wrapping_add(1)
        };
        let phase = self.phase(self.global("ZGlobalPhase")?)?;
        Ok(GenerationState { generation: Generation::Single, phase, seqnum })
    }

    fn single_forwarding_map(&self, page_table: RawMap) -> Decoded<Vec<RawMap>> {
        let process = self.process;
        if process.profile.zgc.forwarding == ForwardingHome::Page {
            return Ok(Vec::new());
        }
        let pointer_at = self.heap
            + process.offset("ZHeap::_forwarding_table")?
            + process.offset("ZForwardingTable::_map")?
            + process.offset("ZGranuleMapForForwarding::_map")?;
        let map = RawMap::read(process, pointer_at)?;
        if map.count != page_table.count {
            let message = format!(
                "the forwarding map has {} slots, the page table {}",
                map.count, page_table.count
            );
            return Err(bad(pointer_at, message));
        }
        Ok(vec![map])
    }

    /// Both generations are embedded in the `ZHeap`, at places that differ by release. Each gives
    /// itself away by pointing at the page allocator and then the page table.
    fn two_generations(
        &self,
        page_allocator: Address,
        page_table: Address,
        searched: &mut Vec<(&'static str, u64)>,
    ) -> Decoded<(Vec<GenerationState>, Vec<RawMap>)> {
        let (process, space) = (self.process, &self.process.space);
        let (id, allocator) =
            (process.offset("ZGeneration::_id")?, process.offset("ZGeneration::_page_allocator")?);
        let map = process.offset("ZGeneration::_forwarding_table._map._map")?;
        let heap: Vec<u64> =
            words(&space.bytes(self.heap, self.process.size_of("ZHeap")?)?).collect();
        let mut found = Vec::new();
        for (index, window) in (0..).zip(heap.windows(3)) {
            if window[..2] == [page_allocator.0, page_table.0]
                && (1..=MAX_GRANULES).contains(&window[2])
            {
                let generation = self.heap.word(index) - allocator;
                found.push((space.u8(generation + id)?, generation));
            }
        }
        found.sort_unstable();
        let [(0, young), (1, old)] = found[..] else {
            return Err(bad(self.heap, "the ZHeap does not hold one young and one old generation"));
        };
        let (young_set, old_set) = (self.relocation_set(young)?, self.relocation_set(old)?);
        searched.extend([
            ("ZHeap::_young", young.since(self.heap)),
            ("ZHeap::_old", old.since(self.heap)),
            ("ZGeneration::_relocation_set", young_set.since(young)),
        ]);
        Ok((
            vec![
                self.generation(Generation::Young, young_set)?,
                self.generation(Generation::Old, old_set)?,
            ],
            vec![RawMap::read(process, young + map)?, RawMap::read(process, old + map)?],
        ))
    }

    fn relocation_set(&self, generation: Address) -> Decoded<Address> {
        let bytes = self.process.space.bytes(generation, GENERATION_BYTES_SEARCHED)?;
        let last_back_pointer = words(&bytes).rposition(|word| word == generation.0);
        last_back_pointer
            .map(|index| generation.word(index as u64))
            .ok_or_else(|| bad(generation, "a generation has no relocation set"))
    }

    fn generation(
        &self,
        generation: Generation,
        relocation_set: Address,
    ) -> Decoded<GenerationState> {
        let space = &self.process.space;
        Ok(GenerationState {
            generation,
            phase: self.phase(relocation_set + self.process.offset("ZGeneration::_phase")?)?,
            seqnum: space.u32(relocation_set + self.process.offset("ZGeneration::_seqnum")?)?,
        })
    }
}

/// The colours flip in step with the phase and the sequence number, so each checks the other.
fn check_phase(state: &GenerationState, colours: Colours, heap: Address) -> Decoded<()> {
    let GenerationState { generation, phase, seqnum } = *state;
    let is_relocate = phase == Phase::Relocate;
    let seqnum_agrees = match generation {
        Generation::Single if is_relocate => true,
        Generation::Single => {
            (colours.good >> colours.offset_bits == single::MARKED_0) == (seqnum % 2 == 1)
        }
        _ => colours.mark_parity(generation) != seqnum % 2,
    };
    if seqnum_agrees && is_relocate == colours.is_after_relocate_start(generation) {
        return Ok(());
    }
    let good = colours.good;
    Err(bad(
        heap,
        format!(
            "phase {phase} and sequence number {seqnum} of the {generation} generation contradict the good mask {good:#x}"
        ),
    ))
}
