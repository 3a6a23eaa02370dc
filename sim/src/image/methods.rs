//! `Method`s, and `ConstMethod`s with their bytecode and tables.

use super::places::MethodPlace;
use super::process::Process;
use crate::code::{Body, Unsigned5};
use crate::heap::{Method, MethodKind};
use crate::layout::Profile;

const ACC_PUBLIC: u32 = 0x0001;
const ACC_STATIC: u32 = 0x0008;
const ACC_SYNCHRONIZED: u32 = 0x0020;
const ACC_NATIVE: u32 = 0x0100;

impl Process<'_> {
    /// Writes the methods of a class. The obsolete ones have `old_pool`, and are in no list.
    pub(super) fn write_methods(
        &mut self,
        klass: u64,
        [pool, old_pool]: [u64; 2],
        methods: &[Method],
    ) -> Vec<MethodPlace> {
        let (mut places, mut current) = (Vec::new(), Vec::new());
        for (method, id) in methods.iter().zip(0..=u16::MAX) {
            let place =
                self.new_method(if method.is_obsolete { old_pool } else { pool }, method, id);
            current.extend((!method.is_obsolete).then_some(place.address));
            places.push(place);
        }
        let array = self.new_pointer_array(&current);
        self.set(klass, "InstanceKlass::_methods", array);
        places
    }

    fn new_method(&mut self, pool: u64, method: &Method, id: u16) -> MethodPlace {
        let Method { body, signature, .. } = method;
        let lines = line_table(self.profile, &body.lines);
        let (mut tables, tail) = last_tables(method);
        tables.extend((!lines.is_empty()).then_some("linenumber_table"));
        let header = self.tables.size("ConstMethod");
        let words = (header + (body.code.len() + lines.len() + tail.len()) as u64).div_ceil(8);
        let this = self.c_heap.take(8 * words);
        self.memory.put(this + header, &[&body.code[..], &lines].concat());
        self.memory.put(this + 8 * words - tail.len() as u64, &tail);

        let flags = self.spelling(&["ConstMethod::_flags._flags", "ConstMethod::_flags"]);
        let prefix = match flags {
            "ConstMethod::_flags" => "ConstMethod::_has_",
            _ => "ConstMethodFlags::_misc_has_",
        };
        let bits = tables.iter().map(|table| self.tables.int(&format!("{prefix}{table}")) as u32);
        self.set(this, flags, bits.sum::<u32>());
        self.set(this, "ConstMethod::_constants", pool);
        self.set(this, "ConstMethod::_constMethod_size", words);
        self.set(this, "ConstMethod::_code_size", body.code.len() as u64);
        self.set(this, "ConstMethod::_name_index", method.name_index);
        self.set(this, "ConstMethod::_signature_index", method.descriptor_index);
        self.set(this, "ConstMethod::_method_idnum", id);
        self.set(this, "ConstMethod::_max_stack", body.max_stack);
        self.set(this, "ConstMethod::_max_locals", body.max_locals);
        self.set(this, "ConstMethod::_size_of_parameters", signature.slots().len() as u64);
        let halves = 2 * signature.stack_arguments(self.heap.arch) as u64;
        self.set_if_present(this, "ConstMethod::_num_stack_arg_slots", halves);

        let address = self.new_object("Method");
        let is_static = if signature.is_static() { ACC_STATIC } else { 0 };
        let is_native = if method.kind == MethodKind::Native { ACC_NATIVE } else { 0 };
        self.set(address, "Method::_constMethod", this);
        let is_synchronized = if method.is_synchronized { ACC_SYNCHRONIZED } else { 0 };
        let access = ACC_PUBLIC | is_static | is_synchronized | is_native;
        self.set(address, "Method::_access_flags", access);
        MethodPlace { address, code: this + header }
    }
}

/// The tables that end a `ConstMethod`, by name and as bytes. Each is followed by its length, so
/// they can only be found from the end.
fn last_tables(method: &Method) -> (Vec<&'static str>, Vec<u8>) {
    let Body { handlers, extras, code, .. } = &method.body;
    let (name, descriptor) = (method.name_index, method.descriptor_index);
    let has = |bit: u8| extras >> bit & 1 == 1;
    let tables = [
        ("localvariable_table", has(0), vec![0, code.len() as u16, name, descriptor, 0, 0, 1]),
        (
            "exception_table",
            !handlers.is_empty(),
            [handlers.as_flattened(), &[handlers.len() as u16]].concat(),
        ),
        // The class itself is the second entry of every pool.
        ("checked_exceptions", has(1), vec![2, 2, 2]),
        ("method_parameters", has(2), vec![name, 0, 1]),
        ("generic_signature", has(3), vec![descriptor]),
        ("parameter_annotations", has(4), vec![0; 4]),
        ("method_annotations", has(5), vec![0; 4]),
    ];
    let present = || tables.iter().filter(|(_, is_present, _)| *is_present);
    let bytes = present().flat_map(|(.., shorts)| shorts).flat_map(|short| short.to_le_bytes());
    (present().map(|&(name, ..)| name).collect(), bytes.collect())
}

/// The steps from each bci and line to the next, if there are any.
fn line_table(profile: &Profile, lines: &[(u16, u16)]) -> Vec<u8> {
    const ESCAPE: u8 = 0xff;
    let mut stream = Unsigned5::new(profile);
    let mut last = (0, 0);
    for (bci, line) in lines.iter().map(|&(bci, line)| (i32::from(bci), i32::from(line))) {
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
    stream.bytes.extend((!lines.is_empty()).then_some(0));
    stream.bytes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Layout;

    #[test]
    fn long_steps_in_a_line_table_are_escaped() {
        let table = |layout: Layout| line_table(layout.profile(), &[(0, 20), (6, 21), (9, 22)]);
        assert_eq!(table(Layout::Jdk17), [0xff, 0, 40, 6 << 3 | 1, 3 << 3 | 1, 0]);
        assert_eq!(table(Layout::Jdk25)[..3], [0xff, 1, 41]);
    }
}
