//! Bytecode as HotSpot keeps it in memory, where it rewrites some instructions to faster ones of
//! its own, numbered from 203.

const ISTORE: u8 = 54;
const LSTORE: u8 = 55;
const DSTORE: u8 = 57;
const ASTORE: u8 = 58;
/// Four short forms of each store follow, for locals 0 to 3.
const ISTORE_0: u8 = 59;
const ASTORE_3: u8 = 78;
const IINC: u8 = 132;
const IFEQ: u8 = 153;
const IF_ACMPNE: u8 = 166;
const GOTO: u8 = 167;
const JSR: u8 = 168;
const RET: u8 = 169;
const TABLESWITCH: u8 = 170;
const LOOKUPSWITCH: u8 = 171;
const IRETURN: u8 = 172;
const RETURN: u8 = 177;
const ATHROW: u8 = 191;
const WIDE: u8 = 196;
const IFNULL: u8 = 198;
const IFNONNULL: u8 = 199;
const GOTO_W: u8 = 200;
const JSR_W: u8 = 201;
const FAST_LINEARSWITCH: u8 = 228;
const FAST_BINARYSWITCH: u8 = 229;
const RETURN_REGISTER_FINALIZER: u8 = 232;

/// One instruction, as far as it bears on the locals.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Instruction {
    pub length: usize,
    pub effect: Effect,
    pub can_throw: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Effect {
    None,
    Store(Store),
    /// Goes to this index, or on.
    Branch(usize),
    /// Goes to one of these indexes, and never on. A return has none.
    Jump(Vec<usize>),
    /// `jsr` or `ret`, which no compiler has written since Java 6.
    Subroutine,
}

/// A store to the `words` locals from `local` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Store {
    pub local: usize,
    pub words: usize,
    pub is_reference: bool,
}

/// The instruction at `bci`. A debugger's breakpoint hides the one it replaces, and gives `None`
/// as an impossible instruction does.
pub(super) fn decode(code: &[u8], bci: usize) -> Option<Instruction> {
    let opcode = *code.get(bci)?;
    let short = |at: usize| Some(i16::from_be_bytes(*code.get(at..)?.first_chunk()?));
    let near = || bci.checked_add_signed(short(bci + 1)?.into());
    let (length, effect) = match opcode {
        ISTORE..=ASTORE => (2, store(opcode, (*code.get(bci + 1)?).into())),
        ISTORE_0..=ASTORE_3 => {
            let form = opcode - ISTORE_0;
            (1, store(ISTORE + form / 4, (form % 4).into()))
        }
        WIDE => match *code.get(bci + 1)? {
            opcode @ ISTORE..=ASTORE => (4, store(opcode, (short(bci + 2)? as u16).into())),
            RET => (4, Effect::Subroutine),
            IINC => (6, Effect::None),
            _ => (4, Effect::None),
        },
        IFEQ..=IF_ACMPNE | IFNULL | IFNONNULL => (3, Effect::Branch(near()?)),
        GOTO => (3, Effect::Jump(vec![near()?])),
        GOTO_W => (5, Effect::Jump(vec![far(code, bci, bci + 1)?])),
        RET => (2, Effect::Subroutine),
        JSR => (3, Effect::Subroutine),
        JSR_W => (5, Effect::Subroutine),
        TABLESWITCH | LOOKUPSWITCH | FAST_LINEARSWITCH | FAST_BINARYSWITCH => switch(code, bci)?,
        IRETURN..=RETURN | ATHROW | RETURN_REGISTER_FINALIZER => (1, Effect::Jump(Vec::new())),
        _ => (plain_length(opcode)?, Effect::None),
    };
    Some(Instruction { length, effect, can_throw: can_throw(opcode) })
}

/// Gives each instruction the number that it had before a release put `added` ones among them.
pub(super) fn renumber(code: &mut [u8], added: &[u8]) {
    let mut bci = 0;
    while let Some(opcode) = code.get_mut(bci) {
        *opcode -= added.iter().filter(|&&added| added <= *opcode).count() as u8;
        let Some(instruction) = decode(code, bci) else { return };
        bci += instruction.length;
    }
}

fn store(opcode: u8, local: usize) -> Effect {
    let words = if matches!(opcode, LSTORE | DSTORE) { 2 } else { 1 };
    Effect::Store(Store { local, words, is_reference: opcode == ASTORE })
}

fn int(code: &[u8], at: usize) -> Option<i32> {
    Some(i32::from_be_bytes(*code.get(at..)?.first_chunk()?))
}

/// Where the 32-bit distance at `at` leads from `bci`.
fn far(code: &[u8], bci: usize, at: usize) -> Option<usize> {
    bci.checked_add_signed(int(code, at)? as isize)
}

fn switch(code: &[u8], bci: usize) -> Option<(usize, Effect)> {
    let default = (bci + 1).next_multiple_of(4);
    let (cases, stride) = match code[bci] {
        TABLESWITCH => {
            (i64::from(int(code, default + 8)?) - i64::from(int(code, default + 4)?) + 1, 4)
        }
        _ => (int(code, default + 4)?.into(), 8),
    };
    let cases = usize::try_from(cases).ok().filter(|&cases| cases < code.len())?;
    // In both forms the first distance is three words after the default one.
    let distances = (0..cases).map(|case| default + 12 + case * stride).chain([default]);
    let targets = distances.map(|at| far(code, bci, at)).collect::<Option<_>>()?;
    Some((default + 16 - stride + cases * stride - bci, Effect::Jump(targets)))
}

/// The length of an instruction that neither stores nor jumps.
fn plain_length(opcode: u8) -> Option<usize> {
    Some(match opcode {
        // bipush, ldc, loads, newarray; the fast iloads and ldc.
        16 | 18 | 21..=25 | 188 | 224..=226 | 230 | 237 => 2,
        // sipush, wide ldcs, iinc, fields and calls, new, anewarray, casts; their fast forms.
        17 | 19 | 20 | IINC | 178..=184 | 187 | 189 | 192 | 193 => 3,
        203..=219 | 227 | 231 | 233..=235 => 3,
        // multianewarray
        197 => 4,
        // invokeinterface, invokedynamic
        185 | 186 => 5,
        // The fused forms of aload_0 leave the instruction after it in place.
        0..=195 | 220..=223 | 236 => 1,
        _ => return None,
    })
}

/// Whether the JVM's own analysis follows this instruction to the exception handlers.
fn can_throw(opcode: u8) -> bool {
    let uses_array = matches!(opcode, 46..=53 | 79..=86);
    let divides = matches!(opcode, 108 | 109 | 112 | 113);
    let uses_pool_or_object = matches!(opcode, 18..=20 | 178..=194 | 197);
    let is_fast_form = matches!(opcode, 203..=219 | 227 | 230 | 231 | 233..=235);
    uses_array || divides || uses_pool_or_object || is_fast_form
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(opcode: u8, words: &[i32]) -> Vec<u8> {
        let padded = [0, opcode, 0, 0].into_iter();
        padded.chain(words.iter().flat_map(|word| word.to_be_bytes())).collect()
    }

    #[test]
    fn a_switch_is_padded_and_lists_every_target() {
        for code in [words(TABLESWITCH, &[30, 5, 6, 10, 20]), words(229, &[30, 2, 5, 10, 9, 20])] {
            let switch = decode(&code, 1).unwrap();
            assert_eq!(switch.length, code.len() - 1);
            assert_eq!(switch.effect, Effect::Jump(vec![11, 21, 31]));
        }
    }

    #[test]
    fn a_wild_switch_is_no_instruction() {
        assert_eq!(decode(&words(TABLESWITCH, &[0, i32::MIN, i32::MAX]), 1), None);
        assert_eq!(decode(&words(LOOKUPSWITCH, &[0, -1]), 1), None);
    }

    #[test]
    fn every_form_of_store_names_its_local() {
        let effect = |code: &[u8]| decode(code, 0).unwrap().effect;
        let to = |local, words, is_reference| Effect::Store(Store { local, words, is_reference });
        assert_eq!(effect(&[ASTORE_3]), to(3, 1, true));
        assert_eq!(effect(&[WIDE, ASTORE, 0x80, 1]), to(0x8001, 1, true));
        assert_eq!(effect(&[ISTORE_0 + 5]), to(1, 2, false));
    }
}
