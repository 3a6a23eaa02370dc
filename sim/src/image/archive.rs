//! The shared class archive, which is mapped over the start of the class space.

use super::memory::{BLOCK, Mapping};
use super::process::Process;
use crate::heap::{ARCHIVE_BYTES, ClassId, KLASS_ALIGNMENT};

const PATH: &str = "./classes.jsa";
/// The room for each copy of a C++ vtable.
const VTABLE_BYTES: u64 = 128;

impl Process<'_> {
    /// Turns the first Klasses into archived ones, if there is an archive. It gives the address at
    /// which the rest of the class space starts.
    pub(super) fn write_archive(&mut self) -> u64 {
        let (heap, base) = (self.heap, self.heap.bases.class_space);
        if !heap.has_archive() {
            return base;
        }
        let end = base + ARCHIVE_BYTES;
        // The archive has its own copies of vtables, so these lead to no symbol of libjvm.so.
        let archived = heap.classes.iter().take_while(|class| class.address < end);
        for (class, copy) in archived.zip((base + VTABLE_BYTES..).step_by(VTABLE_BYTES as usize)) {
            self.memory.put_u64(class.address, copy);
        }
        // Most of an archive's classes are never loaded: they have no mirror, and are in no list.
        let (model, unloaded) = (heap.class(ClassId::OBJECT).address, end - KLASS_ALIGNMENT);
        let words = (0..KLASS_ALIGNMENT / 8).map(|word| self.memory.word(model + 8 * word));
        self.memory.put_words(unloaded, &words.collect::<Vec<_>>());
        self.places.archived_klass = Some(unloaded);
        let name = self.symbol("java/lang/Void");
        self.set(unloaded, "Klass::_name", name);
        self.set(unloaded, "Klass::_super", model);
        for member in ["_java_mirror", "_class_loader_data", "_next_link", "_subklass"] {
            self.set(unloaded, &format!("Klass::{member}"), 0_u64);
        }
        self.set(unloaded, "InstanceKlass::_init_state", 0_u64);
        for (name, address) in [("base", base), ("top", end)] {
            let names = ["shared", "aot"].map(|it| format!("MetaspaceObj::_{it}_metaspace_{name}"));
            self.set_static(self.spelling(&[&names[0], &names[1]]), address);
        }
        self.memory
            .mappings
            .push(Mapping { file: Some((PATH, BLOCK)), ..Mapping::anonymous(base..end) });
        end
    }
}
