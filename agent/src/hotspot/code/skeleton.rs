//! Bytecode without its meaning: only what it takes to tell which locals hold references.

use super::bytecode::{BREAKPOINT, Effect, decode, invoke, loaded_reference, renumber};

const NOP: u8 = 0;
const ALOAD_0: u8 = 42;
const IFEQ: u8 = 153;
const TABLESWITCH: u8 = 170;
const LOOKUPSWITCH: u8 = 171;
const RETURN: u8 = 177;
/// The shortest instruction that can throw.
const ARRAYLENGTH: u8 = 190;
const ATHROW: u8 = 191;
const JSR_W: u8 = 201;

/// `original` with its jumps, its stores, its loads of references, and the calls at `sites`.
///
/// Any other instruction becomes `nop`s, led by an `arraylength` if it can throw. Every condition
/// becomes `ifeq`, and the keys of a switch count from 0. `added` is as for [`renumber`].
pub(crate) fn skeleton(original: &[u8], added: &[u8], sites: &[u32]) -> Vec<u8> {
    let mut code = original.to_vec();
    renumber(&mut code, added);
    let (mut bones, mut bci) = (vec![NOP; code.len()], 0);
    while bci < code.len() {
        let Some(instruction) = decode(&code, bci).filter(|it| bci + it.length <= code.len())
        else {
            // Nothing behind it can be told apart. An impossible opcode stays impossible.
            bones[bci] = original[bci].max(BREAKPOINT);
            break;
        };
        let span = bci..bci + instruction.length;
        let (old, new) = (&code[span.clone()], &mut bones[span.clone()]);
        match instruction.effect {
            Effect::None if sites.contains(&(bci as u32)) && invoke(old).is_some() => {
                new.copy_from_slice(&original[span]);
            }
            Effect::None if instruction.can_throw => new[0] = ARRAYLENGTH,
            Effect::None if loaded_reference(old).is_none() => {}
            Effect::None if old[0] > JSR_W => new[0] = ALOAD_0,
            Effect::Jump(targets) if targets.is_empty() => {
                new[0] = if old[0] == ATHROW { ATHROW } else { RETURN };
            }
            // Only a switch is longer than `goto_w`.
            Effect::Jump(_) if old.len() > 5 => switch(old, new, 4 - bci % 4),
            Effect::Branch(_) => new.copy_from_slice(&[IFEQ, old[1], old[2]]),
            _ => new.copy_from_slice(old),
        }
        bci += instruction.length;
    }
    bones
}

/// Copies a switch whose words start at `table`, without its keys.
fn switch(old: &[u8], new: &mut [u8], table: usize) {
    new[table..].copy_from_slice(&old[table..]);
    let words = new[table..].as_chunks_mut().0;
    if old[0] == TABLESWITCH {
        (words[1], words[2]) = ([0; 4], (words.len() as i32 - 4).to_be_bytes());
        new[0] = TABLESWITCH;
    } else {
        (0_i32..)
            .zip(words[2..].iter_mut().step_by(2))
            .for_each(|(key, it)| *it = key.to_be_bytes());
        new[0] = LOOKUPSWITCH;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_go_and_the_flow_stays() {
        // sipush, istore_1, iinc, if_icmplt, ldc, astore_2, invokestatic twice, areturn
        let code = [17, 9, 9, 60, 132, 1, 9, 161, 0, 3, 18, 9, 77, 184, 1, 0, 184, 2, 0, 176];
        let bones = [0, 0, 0, 60, 0, 0, 0, 153, 0, 3, 190, 0, 77, 190, 0, 0, 184, 2, 0, 177];
        assert_eq!(skeleton(&code, &[], &[16]), bones);
    }

    #[test]
    fn a_switch_loses_its_keys() {
        let with = |opcode, padding, words: &[i32]| {
            let words = words.iter().flat_map(|word| word.to_be_bytes());
            [NOP, opcode, padding, padding].into_iter().chain(words).collect::<Vec<_>>()
        };
        let table = with(TABLESWITCH, 9, &[30, 777, 778, 31, 32]);
        assert_eq!(skeleton(&table, &[], &[]), with(TABLESWITCH, 0, &[30, 0, 1, 31, 32]));
        let fast_lookup = with(229, 9, &[30, 2, 555, 31, 999, 32]);
        assert_eq!(skeleton(&fast_lookup, &[], &[]), with(LOOKUPSWITCH, 0, &[30, 2, 0, 31, 1, 32]));
    }

    #[test]
    fn nothing_behind_a_breakpoint_stays() {
        assert_eq!(skeleton(&[75, BREAKPOINT, 9, 9, 176], &[], &[]), [75, BREAKPOINT, 0, 0, 0]);
    }
}
