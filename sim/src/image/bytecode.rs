//! Methods, with bytecode from which a decoder can work out what each local holds.

use super::encoding::Unsigned5;
use super::places::MethodPlace;
use super::process::Process;
use crate::heap::{LocalKind, Method};
use crate::layout::Profile;

const ACONST_NULL: u8 = 0x01;
const ICONST_0: u8 = 0x03;
const ISTORE: u8 = 0x36;
const ASTORE: u8 = 0x3a;
const IFEQ: u8 = 0x99;
const RETURN: u8 = 0xb1;
const INVOKESTATIC: u8 = 0xb8;
const WIDE: u8 = 0xc4;
/// The call at which every frame stands, and the end of the method.
const EPILOGUE: [u8; 4] = [INVOKESTATIC, 0, 0, RETURN];

const ACC_PUBLIC_STATIC: u16 = 0x0009;
const HAS_LINE_TABLE: u16 = 1;

impl Process<'_> {
    pub(super) fn write_methods(
        &mut self,
        klass: u64,
        pool: u64,
        methods: &[Method],
    ) -> Vec<MethodPlace> {
        let numbered = methods.iter().zip(0..=u16::MAX);
        let places: Vec<_> =
            numbered.map(|(method, id)| self.new_method(pool, method, id)).collect();
        let addresses: Vec<_> = places.iter().map(|place| place.address).collect();
        let array = self.new_pointer_array(&addresses);
        self.set(klass, "InstanceKlass::_methods", array);
        places
    }

    fn new_method(&mut self, pool: u64, method: &Method, id: u16) -> MethodPlace {
        let code = bytecode(&method.locals);
        let call = code.len() - EPILOGUE.len();
        let lines =
            method.line.map(|line| line_table(self.profile, call, line)).unwrap_or_default();
        let header = self.tables.size("ConstMethod");
        let words = (header + (code.len() + lines.len()) as u64).div_ceil(8);
        let this = self.c_heap.take(8 * words);
        self.memory.put(this + header, &[&code[..], &lines].concat());
        self.set(this, "ConstMethod::_constants", pool);
        self.set(this, "ConstMethod::_constMethod_size", words);
        let flags = if lines.is_empty() { 0 } else { HAS_LINE_TABLE };
        self.set_any(this, &["ConstMethod::_flags._flags", "ConstMethod::_flags"], flags);
        self.set(this, "ConstMethod::_code_size", code.len() as u64);
        self.set(this, "ConstMethod::_name_index", method.name_index);
        self.set(this, "ConstMethod::_signature_index", method.descriptor_index);
        self.set(this, "ConstMethod::_method_idnum", id);
        // A frame may have any number of operands.
        self.set(this, "ConstMethod::_max_stack", u16::MAX - 1);
        self.set(this, "ConstMethod::_max_locals", method.locals.len() as u64);

        let address = self.new_object("Method");
        self.set(address, "Method::_constMethod", this);
        self.set(address, "Method::_access_flags", ACC_PUBLIC_STATIC);
        MethodPlace { address, call: this + header + call as u64 }
    }
}

fn bytecode(locals: &[LocalKind]) -> Vec<u8> {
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
    code.extend(EPILOGUE);
    code
}

fn store(push: u8, opcode: u8, index: u16) -> Vec<u8> {
    match index.to_be_bytes() {
        [0, low] => vec![push, opcode, low],
        [high, low] => vec![push, WIDE, opcode, high, low],
    }
}

/// Puts the call on `line`, and what comes before and after it on the lines around.
fn line_table(profile: &Profile, call: usize, line: u16) -> Vec<u8> {
    const ESCAPE: u8 = 0xff;
    let (call, line) = (call as i32, i32::from(line));
    let before = (call > 0 && line > 1).then_some((0, line - 1));
    let mut stream = Unsigned5::new(profile);
    let mut last = (0, 0);
    for (bci, line) in before.into_iter().chain([(call, line), (call + 3, line + 1)]) {
        let (bci_step, line_step) = (bci - last.0, line - last.1);
        match u8::try_from(bci_step << 3 | line_step) {
            Ok(byte) if byte != 0 && byte != ESCAPE && line_step < 8 => stream.bytes.push(byte),
            _ => {
                stream.bytes.push(ESCAPE);
                stream.push_signed(bci_step);
                stream.push_signed(line_step);
            }
        }
        last = (bci, line);
    }
    stream.bytes.push(0);
    stream.bytes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Layout;

    #[test]
    fn a_dead_local_is_stored_on_one_path_only() {
        let code = bytecode(&[LocalKind::Dead]);
        assert_eq!(code[..7], [ICONST_0, IFEQ, 0, 6, ACONST_NULL, ASTORE, 0]);
        assert_eq!(code[1 + 6..], EPILOGUE);
    }

    #[test]
    fn long_steps_in_a_line_table_are_escaped() {
        assert_eq!(
            line_table(Layout::Jdk17.profile(), 6, 21),
            [0xff, 0, 40, 6 << 3 | 1, 3 << 3 | 1, 0]
        );
        assert_eq!(line_table(Layout::Jdk25.profile(), 6, 21)[..3], [0xff, 1, 41]);
    }
}
