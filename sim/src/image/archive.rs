//! The shared class archive, which is mapped over the start of the class space.

use super::memory::{BLOCK, Mapping};
use super::process::Process;
use crate::heap::{ARCHIVE_BYTES, ClassId, KLASS_ALIGNMENT};

const PATH: &str = "./classes.jsa";
/// The room for each copy of a C++ vtable.
const VTABLE_BYTES: u64 = 48;
/// Where the copies start. They and their index lie before the first Klass.
const VTABLES: u64 = 256;
const VTABLE_INDEX: u64 = 64;

/// The classes whose vtables a release copies, in the order of its index.
fn copied_classes(jdk: u32) -> Vec<&'static str> {
    let mut classes = vec![
        "ConstantPool",
        "InstanceKlass",
        "InstanceClassLoaderKlass",
        "InstanceMirrorKlass",
        "InstanceRefKlass",
    ];
    classes.extend((jdk >= 19).then_some("InstanceStackChunkKlass"));
    classes.push("Method");
    if jdk >= 25 {
        classes.extend(["MethodData", "MethodCounters"]);
    }
    classes.extend(match jdk {
        ..28 => &["ObjArrayKlass", "TypeArrayKlass"][..],
        _ => &["TypeArrayKlass", "ObjArrayKlass", "RefArrayKlass", "FlatArrayKlass", "ValueKlass"],
    });
    classes
}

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
        let copies = self.write_vtable_copies(base);
        for class in heap.classes.iter().take_while(|class| class.address < end) {
            let original = self.memory.word(class.address);
            let copy = copies.iter().find(|(name, _)| self.library.vtable(name) == original);
            self.memory.put_u64(class.address, copy.expect("each kind of Klass is copied").1);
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
        self.name_archive(base);
        self.memory
            .mappings
            .push(Mapping { file: Some((PATH, BLOCK)), ..Mapping::anonymous(base..end) });
        end
    }

    /// jhsdb opens the archive's file, which it finds by these symbols.
    fn name_archive(&mut self, base: u64) {
        let variable = match self.profile.version.feature {
            ..22 => "_ZN9Arguments17SharedArchivePathE",
            22..25 => "_ZN9CDSConfig20_static_archive_pathE",
            25.. => "_ZN9CDSConfig26_input_static_archive_pathE",
        };
        for (symbol, value) in [(variable, self.library.string(PATH)), ("SharedBaseAddress", base)]
        {
            self.memory.put_u64(self.library.export(symbol, 8), value);
        }
    }

    /// Gives each copied class with the vtable pointer of its archived instances.
    fn write_vtable_copies(&mut self, base: u64) -> Vec<(&'static str, u64)> {
        let jdk = self.profile.version.feature;
        let starts = (base + VTABLES..).step_by(VTABLE_BYTES as usize);
        let copies: Vec<_> = copied_classes(jdk).into_iter().zip(starts).collect();
        let narrow = |address: u64| match jdk {
            ..27 => address - base,
            _ => (address - base) / 8,
        };
        let entry = |&(_, start): &(_, u64)| if jdk < 23 { start } else { narrow(start) };
        let index = base + VTABLE_INDEX;
        self.memory.put_words(index, &copies.iter().map(entry).collect::<Vec<_>>());
        if self.tables.has("FileMapInfo::_current_info") {
            self.write_file_map(base, narrow(index));
        }
        // A copy starts with its length.
        copies.iter().for_each(|&(_, start)| self.memory.put_u64(start, VTABLE_BYTES / 8 - 1));
        copies.into_iter().map(|(class, start)| (class, start + 8)).collect()
    }

    /// The archive's header, by which tools find those copies.
    fn write_file_map(&mut self, base: u64, vtable_index: u64) {
        let (info, header) = (self.new_struct("FileMapInfo"), self.new_struct("FileMapHeader"));
        self.set_static("FileMapInfo::_current_info", info);
        self.set(info, "FileMapInfo::_header", header);
        self.set(header, "FileMapHeader::_mapped_base_address", base);
        let index = ["FileMapHeader::_cloned_vtables_offset", "FileMapHeader::_cloned_vtables"];
        self.set_any(header, &index, vtable_index);
        let regions = self.spelling(&["FileMapHeader::_regions[0]", "FileMapHeader::_space[0]"]);
        let writable = self.at(header, regions);
        self.set(writable, "CDSFileMapRegion::_mapped_base", base);
        self.set(writable, "CDSFileMapRegion::_used", ARCHIVE_BYTES);
    }
}
