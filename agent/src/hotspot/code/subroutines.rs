//! `jsr` and `ret`, by which compilers before Java 6 shared the code of a `finally`.

use std::collections::BTreeMap;

use super::bytecode::{Effect, Instruction};

/// Turns them into plain jumps, and says whether there were any. A `ret` belongs to the last
/// subroutine before it that keeps its return address in that local; `None` if there is none.
pub(super) fn to_jumps(instructions: &mut [(usize, Instruction)]) -> Option<bool> {
    let mut returns = BTreeMap::<usize, Vec<usize>>::new();
    for (bci, instruction) in instructions.iter_mut() {
        if let Effect::CallSubroutine(target) = instruction.effect {
            returns.entry(target).or_default().push(*bci + instruction.length);
            instruction.effect = Effect::Jump(vec![target]);
        }
    }
    let (mut by_local, mut jumps_left) = (BTreeMap::new(), 16 * instructions.len());
    for (bci, instruction) in instructions {
        match (&mut instruction.effect, returns.get(bci)) {
            (Effect::Store(store), Some(targets)) => {
                // `astore` takes a return address too.
                store.is_reference = false;
                by_local.insert(store.local, targets);
            }
            (_, Some(_)) => return None,
            (Effect::LeaveSubroutine { local }, None) => {
                let targets = *by_local.get(local)?;
                jumps_left = jumps_left.checked_sub(targets.len())?;
                instruction.effect = Effect::Jump(targets.clone());
            }
            _ => {}
        }
    }
    Some(!returns.is_empty())
}
