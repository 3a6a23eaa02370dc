//! Which locals of an interpreted frame hold references.
//!
//! The collector updates a local only if it holds a reference on every path to the bytecode. Any
//! other keeps its old bits, and in time comes to point at an unrelated object.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::bytecode::{Effect, Instruction, decode};
use crate::damage::Decoded;

/// What the locals hold at one bytecode.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Locals {
    /// For each, whether it is a reference.
    Known(Vec<bool>),
    /// The bytecode has a breakpoint or a subroutine, so only the values can tell.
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
    let mut words = if is_static { Vec::new() } else { vec![true] };
    let mut letters = descriptor.bytes().skip(1);
    let mut is_array = false;
    while let Some(letter) = letters.next().filter(|&letter| letter != b')') {
        match letter {
            b'[' => {}
            b'L' => words.push(letters.any(|letter| letter == b';')),
            b'J' | b'D' if !is_array => words.extend([false, false]),
            _ => words.push(is_array),
        }
        is_array = letter == b'[';
    }
    words
}

pub(super) fn analyse(
    code: &[u8],
    handlers: &[Handler],
    on_entry: Vec<bool>,
    bci: usize,
    spend: &dyn Fn(usize) -> Decoded<()>,
) -> Decoded<Locals> {
    let Some(instructions) = instructions(code) else { return Ok(Locals::Unknown) };
    let targets = instructions.values().flat_map(|instruction| match &instruction.effect {
        Effect::Branch(target) => std::slice::from_ref(target),
        Effect::Jump(targets) => targets,
        _ => &[],
    });
    let joins = targets.copied().chain(handlers.iter().map(|row| row.start)).chain([bci]).collect();
    let mut flow = Flow { joins, states: BTreeMap::new(), changed: BTreeSet::new(), spend };
    flow.reach(0, &on_entry)?;
    while let Some(start) = flow.changed.pop_first() {
        flow.follow(start, &instructions, handlers)?;
    }
    Ok(flow.states.remove(&bci).map_or(Locals::Unknown, Locals::Known))
}

/// Every instruction by its index, unless one cannot be followed.
fn instructions(code: &[u8]) -> Option<BTreeMap<usize, Instruction>> {
    let (mut all, mut bci) = (BTreeMap::new(), 0);
    while bci < code.len() {
        let instruction = decode(code, bci).filter(|found| found.effect != Effect::Subroutine)?;
        let next = bci + instruction.length;
        all.insert(bci, instruction);
        bci = next;
    }
    Some(all)
}

/// A forward analysis. A local only ever stops being a reference at a join, so it ends.
struct Flow<'a> {
    /// The indexes at which a state is kept: where paths meet, and the one asked about.
    joins: BTreeSet<usize>,
    states: BTreeMap<usize, Vec<bool>>,
    changed: BTreeSet<usize>,
    spend: &'a dyn Fn(usize) -> Decoded<()>,
}

impl Flow<'_> {
    /// What one step costs beside its locals, in the budget's bytes.
    const STEP: usize = 16;

    fn reach(&mut self, bci: usize, locals: &[bool]) -> Decoded<()> {
        (self.spend)(Self::STEP + locals.len())?;
        let merged = match self.states.get(&bci) {
            Some(known) => known.iter().zip(locals).map(|(known, new)| known & new).collect(),
            None => locals.to_vec(),
        };
        if self.states.get(&bci) != Some(&merged) {
            self.states.insert(bci, merged);
            self.changed.insert(bci);
        }
        Ok(())
    }

    /// Runs from `start` to the next join.
    fn follow(
        &mut self,
        start: usize,
        instructions: &BTreeMap<usize, Instruction>,
        handlers: &[Handler],
    ) -> Decoded<()> {
        let mut locals = self.states[&start].clone();
        for (&bci, instruction) in instructions.range(start..) {
            if bci != start && self.joins.contains(&bci) {
                return self.reach(bci, &locals);
            }
            (self.spend)(Self::STEP)?;
            if instruction.can_throw {
                self.throw(bci, handlers, &locals)?;
            }
            let mut set = |local, words, is_reference| {
                locals.iter_mut().skip(local).take(words).for_each(|word| *word = is_reference);
            };
            match instruction.effect {
                Effect::None | Effect::Subroutine => {}
                Effect::StoreReference { local } => set(local, 1, true),
                Effect::StorePrimitive { local, words } => set(local, words, false),
                Effect::Branch(target) => self.reach(target, &locals)?,
                Effect::Jump(ref targets) => {
                    return targets.iter().try_for_each(|&target| self.reach(target, &locals));
                }
            }
        }
        Ok(())
    }

    fn throw(&mut self, bci: usize, handlers: &[Handler], locals: &[bool]) -> Decoded<()> {
        (self.spend)(handlers.len())?;
        for handler in handlers.iter().filter(|handler| handler.covers.contains(&bci)) {
            self.reach(handler.start, locals)?;
            if handler.catches_all {
                break;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::damage::DamageKind;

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
        analyse(code, handlers, vec![false; 2], bci, &|_| Ok(())).unwrap()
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
    fn breakpoints_and_subroutines_leave_the_locals_unknown() {
        assert_eq!(at(0, &[202, RETURN], &[]), Locals::Unknown);
        assert_eq!(at(0, &[168, 0, 3, RETURN], &[]), Locals::Unknown);
    }

    #[test]
    fn the_budget_ends_the_analysis() {
        let spent = |_| Err(DamageKind::LimitExceeded.because("spent"));
        assert!(analyse(&[RETURN], &[], Vec::new(), 0, &spent).is_err());
    }
}
