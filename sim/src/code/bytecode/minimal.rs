//! The least bytecode from which a decoder can work out what each local holds. It has eight opcodes.

use super::{Body, LocalKind};

const ACONST_NULL: u8 = 0x01;
const ICONST_0: u8 = 0x03;
const ISTORE: u8 = 0x36;
const ASTORE: u8 = 0x3a;
const IFEQ: u8 = 0x99;
const RETURN: u8 = 0xb1;
const INVOKESTATIC: u8 = 0xb8;
const WIDE: u8 = 0xc4;

impl Body {
    /// A store for each local, and one call, which is on `line`.
    pub fn minimal(locals: &[LocalKind], line: Option<u16>) -> Self {
        let mut code = Vec::new();
        for (kind, index) in locals.iter().zip(0..=u16::MAX) {
            match kind {
                LocalKind::Reference => code.extend(store(ACONST_NULL, ASTORE, index)),
                LocalKind::Int => code.extend(store(ICONST_0, ISTORE, index)),
                LocalKind::Dead => {
                    let skipped = store(ACONST_NULL, ASTORE, index);
                    code.extend([ICONST_0, IFEQ, 0, 3 + skipped.len() as u8]);
                    code.extend(skipped);
                }
            }
        }
        let stop = code.len() as u16;
        code.extend([INVOKESTATIC, 0, 0, RETURN]);
        let lines = line.into_iter().flat_map(|line| {
            let before = (stop > 0 && line > 1).then(|| (0, line - 1));
            before.into_iter().chain([(stop, line), (stop + 3, line.wrapping_add(1))])
        });
        Self {
            code,
            max_locals: locals.len() as u16,
            // A frame may have any number of operands.
            max_stack: u16::MAX - 1,
            lines: lines.collect(),
            stop,
            ..Self::default()
        }
    }
}

fn store(push: u8, opcode: u8, index: u16) -> Vec<u8> {
    match index.to_be_bytes() {
        [0, low] => vec![push, opcode, low],
        [high, low] => vec![push, WIDE, opcode, high, low],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dead_local_is_stored_on_one_path_only() {
        let body = Body::minimal(&[LocalKind::Dead], None);
        assert_eq!(body.code[..7], [ICONST_0, IFEQ, 0, 6, ACONST_NULL, ASTORE, 0]);
        assert_eq!((body.stop, body.code[7]), (7, INVOKESTATIC));
    }
}
