//! Bytecode as HotSpot keeps it in memory, where it rewrites some instructions to faster ones of
//! its own, numbered from 203.

const ALOAD: u8 = 25;
const ALOAD_0: u8 = 42;
const ALOAD_3: u8 = 45;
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
const INVOKEVIRTUAL: u8 = 182;
const INVOKESTATIC: u8 = 184;
const INVOKEDYNAMIC: u8 = 186;
const ATHROW: u8 = 191;
const WIDE: u8 = 196;
const IFNULL: u8 = 198;
const IFNONNULL: u8 = 199;
const GOTO_W: u8 = 200;
const JSR_W: u8 = 201;
/// A debugger's breakpoint hides the instruction that it replaces.
pub(super) const BREAKPOINT: u8 = 202;
const FAST_INVOKEVFINAL: u8 = 227;
const FAST_LINEARSWITCH: u8 = 228;
const FAST_BINARYSWITCH: u8 = 229;
const RETURN_REGISTER_FINALIZER: u8 = 232;
const INVOKEHANDLE: u8 = 233;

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
    /// `jsr`
    CallSubroutine(usize),
    /// `ret`
    LeaveSubroutine {
        local: usize,
    },
}

/// A store to the `words` locals from `local` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Store {
    pub local: usize,
    pub words: usize,
    pub is_reference: bool,
}

/// An instruction that calls a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Invoke {
    /// In the cache of the constant pool.
    pub index: u32,
    pub is_static: bool,
    pub is_dynamic: bool,
    pub is_of_handle: bool,
}

/// The call that `code` starts with, if it does.
pub(super) fn invoke(code: &[u8]) -> Option<Invoke> {
    let (&opcode, operand) = code.split_first()?;
    let index = match opcode {
        // Older releases invert it.
        INVOKEDYNAMIC => {
            Some(i32::from_le_bytes(*operand.first_chunk()?)).map(|it| it.max(!it) as u32)?
        }
        INVOKEVIRTUAL..INVOKEDYNAMIC | FAST_INVOKEVFINAL | INVOKEHANDLE => {
            u16::from_le_bytes(*operand.first_chunk()?).into()
        }
        _ => return None,
    };
    let [is_static, is_dynamic, is_of_handle] =
        [INVOKESTATIC, INVOKEDYNAMIC, INVOKEHANDLE].map(|it| it == opcode);
    Some(Invoke { index, is_static, is_dynamic, is_of_handle })
}

/// The local from which the instruction that `code` starts with loads a reference, if it does.
pub(super) fn loaded_reference(code: &[u8]) -> Option<usize> {
    match *code {
        [ALOAD, local, ..] => Some(local.into()),
        [WIDE, ALOAD, high, low, ..] => Some(u16::from_be_bytes([high, low]).into()),
        [opcode @ ALOAD_0..=ALOAD_3, ..] => Some((opcode - ALOAD_0).into()),
        // The rewritten forms of aload_0.
        [220..=223 | 236, ..] => Some(0),
        _ => None,
    }
}

/// The instruction at `bci`, unless it is a breakpoint or impossible.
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
            RET => (4, Effect::LeaveSubroutine { local: (short(bci + 2)? as u16).into() }),
            IINC => (6, Effect::None),
            _ => (4, Effect::None),
        },
        IFEQ..=IF_ACMPNE | IFNULL | IFNONNULL => (3, Effect::Branch(near()?)),
        GOTO => (3, Effect::Jump(vec![near()?])),
        GOTO_W => (5, Effect::Jump(vec![far(code, bci, bci + 1)?])),
        RET => (2, Effect::LeaveSubroutine { local: (*code.get(bci + 1)?).into() }),
        JSR => (3, Effect::CallSubroutine(near()?)),
        JSR_W => (5, Effect::CallSubroutine(far(code, bci, bci + 1)?)),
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
