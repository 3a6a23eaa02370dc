//! Which locals of an interpreted frame hold references.
//!
//! The collector updates a local only if it holds a reference on every path to the bytecode. Any
//! other keeps its old bits, and in time comes to point at an unrelated object.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::bytecode::{BREAKPOINT, Effect, Instruction, Store, decode, loaded_reference};
use super::call_site::parameter_kinds;
use super::subroutines;
use crate::damage::{DamageKind, Decoded};

/// What the locals hold at one bytecode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Locals {
    /// For each, whether it is a reference.
    Known(Vec<bool>),
    /// The bytecode cannot be followed, so only the values can tell.
    Unknown,
}

/// A row of the exception table.
#[derive(Debug)]
pub(super) struct Handler {
    pub covers: Range<usize>,
    pub start: usize,
    pub catches_all: bool,
}

/// For each word of the arguments, whether it is a reference.
pub(super) fn parameters(descriptor: &str, is_static: bool) -> Vec<bool> {
    let words = parameter_kinds(descriptor).flat_map(|kind| match kind {
        b'L' => &[true][..],
        b'J' | b'D' => &[false, false],
        _ => &[false],
    });
    (!is_static).then_some(true).into_iter().chain(words.copied()).collect()
}

/// What the locals of one method hold, at every bytecode.
#[derive(Clone, Debug, Default)]
pub(super) struct Liveness {
    local_words: usize,
    /// The state at the start of each block, if anything leads there.
    blocks: BTreeMap<usize, Option<State>>,
    /// With the index of each, in order.
    stores: Vec<(usize, Store)>,
}

impl Liveness {
    /// It knows nothing if the bytecode has a breakpoint, or `may_spend` ends the work.
    pub(super) fn analyse(
        code: &[u8],
        handlers: &[Handler],
        on_entry: &[bool],
        may_spend: &dyn Fn(usize) -> bool,
    ) -> Decoded<Self> {
        let analyse = |mut instructions: Vec<_>| {
            let has_subroutines = subroutines::to_jumps(&mut instructions)?;
            let liveness = Self::of(&instructions, handlers, on_entry, may_spend)?;
            // A subroutine may leave alone a local that only some of its callers have set. The JVM
            // makes up for that in ways of its own.
            let is_explained = |&(bci, _): &(usize, Instruction)| {
                loaded_reference(&code[bci..]).is_none_or(|local| {
                    may_spend(liveness.stores.len() + on_entry.len())
                        && !matches!(liveness.at(bci), Locals::Known(it) if it.get(local) != Some(&true))
                })
            };
            (!has_subroutines || instructions.iter().all(is_explained)).then_some(liveness)
        };
        Ok(instructions(code)?.and_then(analyse).unwrap_or_default())
    }

    fn of(
        instructions: &[(usize, Instruction)],
        handlers: &[Handler],
        on_entry: &[bool],
        may_spend: &dyn Fn(usize) -> bool,
    ) -> Option<Self> {
        let blocks = block_starts(instructions, handlers).map(|start| (start, None)).collect();
        let mut flow = Flow { handlers, blocks, changed: BTreeSet::new(), may_spend };
        flow.reach(0, &State::of(on_entry))?;
        while let Some(start) = flow.changed.pop_first() {
            flow.follow(start, instructions)?;
        }
        let stores =
            instructions.iter().filter_map(|(bci, instruction)| match instruction.effect {
                Effect::Store(store) => Some((*bci, store)),
                _ => None,
            });
        Some(Self { local_words: on_entry.len(), blocks: flow.blocks, stores: stores.collect() })
    }

    pub(super) fn at(&self, bci: usize) -> Locals {
        let Some((&start, Some(state))) = self.blocks.range(..=bci).next_back() else {
            return Locals::Unknown;
        };
        let mut state = state.clone();
        let [first, end] = [start, bci].map(|at| self.stores.partition_point(|store| store.0 < at));
        self.stores[first..end].iter().for_each(|&(_, store)| state.apply(store));
        Locals::Known((0..self.local_words).map(|local| state.is_reference(local)).collect())
    }
}

/// Every instruction with its index, unless a breakpoint hides one.
fn instructions(code: &[u8]) -> Decoded<Option<Vec<(usize, Instruction)>>> {
    let (mut all, mut bci) = (Vec::new(), 0);
    while let Some(&opcode) = code.get(bci) {
        if opcode == BREAKPOINT {
            return Ok(None);
        }
        let illegal =
            || DamageKind::BadFrame.because(format!("its method has no instruction at {bci}"));
        let instruction = decode(code, bci).ok_or_else(illegal)?;
        let next = bci + instruction.length;
        all.push((bci, instruction));
        bci = next;
    }
    Ok(Some(all))
}

/// A block is entered only at its start, and all of it has the same handlers.
fn block_starts(
    instructions: &[(usize, Instruction)],
    handlers: &[Handler],
) -> impl Iterator<Item = usize> {
    let of_jumps = instructions.iter().flat_map(|(bci, instruction)| {
        let (targets, next) = match &instruction.effect {
            Effect::Branch(target) => (std::slice::from_ref(target), None),
            Effect::Jump(targets) => (&targets[..], Some(bci + instruction.length)),
            _ => (&[][..], None),
        };
        targets.iter().copied().chain(next)
    });
    let of_handlers = handlers.iter().flat_map(|row| [row.covers.start, row.covers.end, row.start]);
    of_jumps.chain(of_handlers).chain([0])
}

/// A bit for each local, which is set if it holds a reference.
#[derive(Clone, Debug)]
struct State(Vec<u64>);

impl State {
    fn of(locals: &[bool]) -> Self {
        let word = |bits: &[bool]| bits.iter().rfold(0, |word, &bit| word << 1 | u64::from(bit));
        Self(locals.chunks(64).map(word).collect())
    }

    fn is_reference(&self, local: usize) -> bool {
        self.0[local / 64] >> (local % 64) & 1 == 1
    }

    fn apply(&mut self, Store { local, words, is_reference }: Store) {
        for local in local..local + words {
            if let Some(word) = self.0.get_mut(local / 64) {
                *word = *word & !(1 << (local % 64)) | u64::from(is_reference) << (local % 64);
            }
        }
    }

    /// Keeps in `known` what `self` has too, and says whether that changed it.
    fn merge_into(&self, known: &mut Option<Self>) -> bool {
        let Some(known) = known else { return known.replace(self.clone()).is_none() };
        known.0.iter_mut().zip(&self.0).fold(false, |has_changed, (known, new)| {
            has_changed | (std::mem::replace(known, *known & new) != *known)
        })
    }
}

/// A forward analysis. A local only ever stops being a reference at a block's start, so it ends.
struct Flow<'a> {
    handlers: &'a [Handler],
    blocks: BTreeMap<usize, Option<State>>,
    changed: BTreeSet<usize>,
    may_spend: &'a dyn Fn(usize) -> bool,
}

impl Flow<'_> {
    fn spend(&self, steps: usize) -> Option<()> {
        (self.may_spend)(steps).then_some(())
    }

    fn reach(&mut self, start: usize, state: &State) -> Option<()> {
        self.spend(8 + state.0.len())?;
        if state.merge_into(self.blocks.get_mut(&start)?) {
            self.changed.insert(start);
        }
        Some(())
    }

    /// Runs through the block at `start`.
    fn follow(&mut self, start: usize, instructions: &[(usize, Instruction)]) -> Option<()> {
        let mut state = self.blocks[&start].clone()?;
        let end = self.blocks.range(start + 1..).next().map(|block| *block.0);
        let first = instructions.binary_search_by_key(&start, |found| found.0).ok()?;
        // What holds at all its instructions that can throw.
        let mut thrown = None;
        for (bci, instruction) in &instructions[first..] {
            if Some(*bci) == end {
                self.reach(*bci, &state)?;
                break;
            }
            self.spend(1 + state.0.len())?;
            if instruction.can_throw {
                state.merge_into(&mut thrown);
            }
            match &instruction.effect {
                Effect::None => {}
                Effect::CallSubroutine(_) | Effect::LeaveSubroutine { .. } => return None,
                Effect::Store(store) => state.apply(*store),
                Effect::Branch(target) => self.reach(*target, &state)?,
                Effect::Jump(targets) => {
                    targets.iter().try_for_each(|&target| self.reach(target, &state))?;
                    break;
                }
            }
        }
        thrown.map_or(Some(()), |state| self.throw(start, &state))
    }

    fn throw(&mut self, bci: usize, state: &State) -> Option<()> {
        self.spend(self.handlers.len() / 8)?;
        for handler in self.handlers.iter().filter(|handler| handler.covers.contains(&bci)) {
            self.reach(handler.start, state)?;
            if handler.catches_all {
                break;
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NULL: u8 = 1;
    const ZERO: u8 = 3;
    const ISTORE_0: u8 = 59;
    const LSTORE_0: u8 = 63;
    const ASTORE_0: u8 = 75;
    const ASTORE_1: u8 = 76;
    const IFEQ: u8 = 153;
    const GOTO: u8 = 167;
    const RETURN: u8 = 177;
    const CALL: u8 = 184;

    fn at(bci: usize, code: &[u8], handlers: &[Handler]) -> Locals {
        Liveness::analyse(code, handlers, &[false; 2], &|_| true).unwrap().at(bci)
    }

    #[test]
    fn arguments_follow_the_descriptor() {
        let words = parameters("(J[[DLa/J;I[La;)La;", false);
        assert_eq!(words, [true, false, false, true, true, false, true]);
    }

    #[test]
    fn a_store_on_one_path_only_makes_no_reference() {
        let code = [NULL, ASTORE_0, ZERO, IFEQ, 0, 5, NULL, ASTORE_1, RETURN];
        assert_eq!(at(8, &code, &[]), Locals::Known(vec![true, false]));
    }

    #[test]
    fn a_loop_carries_a_later_store_back() {
        let code = [NULL, ASTORE_0, CALL, 0, 0, ZERO, ISTORE_0, GOTO, 0xff, 0xfb];
        assert_eq!(at(2, &code, &[]), Locals::Known(vec![false, false]));
    }

    #[test]
    fn a_long_overwrites_two_locals() {
        let code = [NULL, ASTORE_1, ZERO, LSTORE_0, RETURN];
        assert_eq!(at(2, &code, &[]), Locals::Known(vec![false, true]));
        assert_eq!(at(4, &code, &[]), Locals::Known(vec![false, false]));
    }

    #[test]
    fn a_handler_is_reached_only_from_what_can_throw() {
        let code = [NULL, ASTORE_0, CALL, 0, 0, NULL, ASTORE_1, CALL, 0, 0, RETURN, RETURN];
        let handler = Handler { covers: 0..10, start: 11, catches_all: false };
        assert_eq!(at(11, &code, &[handler]), Locals::Known(vec![true, false]));
    }

    #[test]
    fn a_breakpoint_leaves_the_locals_unknown_and_any_other_stray_byte_is_damage() {
        assert_eq!(at(0, &[202, RETURN], &[]), Locals::Unknown);
        assert!(Liveness::analyse(&[250, RETURN], &[], &[], &|_| true).is_err());
    }

    #[test]
    fn a_subroutine_returns_to_its_callers_and_its_return_address_is_no_reference() {
        let [jsr, ret, aload_0] = [168, 169, 42];
        let code = [NULL, ASTORE_0, jsr, 0, 4, RETURN, ASTORE_1, ret, 1];
        assert_eq!(at(5, &code, &[]), Locals::Known(vec![true, false]));
        // Only the second caller has set the local, and it reads it afterwards.
        let code = [jsr, 0, 10, NULL, ASTORE_0, jsr, 0, 5, aload_0, RETURN, ASTORE_1, ret, 1];
        assert_eq!(at(8, &code, &[]), Locals::Unknown);
    }

    #[test]
    fn the_budget_ends_the_analysis() {
        assert_eq!(
            Liveness::analyse(&[RETURN], &[], &[], &|_| false).unwrap().at(0),
            Locals::Unknown
        );
    }

    #[test]
    fn the_largest_method_takes_a_small_part_of_the_allowance() {
        const POP: u8 = 87;
        // A call, a jump over its handler, and the handler: as many as fit in 64 KiB.
        let case = [CALL, 0, 0, GOTO, 0, 4, POP];
        let code = [&[NULL, ASTORE_1], &case.repeat(9360)[..], &[RETURN]].concat();
        let handler = |at| Handler { covers: at..at + 3, start: at + 6, catches_all: false };
        let handlers: Vec<_> = (2..code.len() - 1).step_by(case.len()).map(handler).collect();
        let spent = std::cell::Cell::new(0);
        let count = |steps| spent.replace(spent.get() + steps) < usize::MAX;
        let liveness = Liveness::analyse(&code, &handlers, &[false; 2], &count).unwrap();
        assert_eq!(liveness.at(code.len() - 1), Locals::Known(vec![false, true]));
        assert!(spent.get() as u64 <= crate::limits::ANALYSIS_ALLOWANCE / 4, "{spent:?}");
    }
}
