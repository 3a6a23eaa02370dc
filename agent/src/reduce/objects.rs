//! Objects: their classes, their sizes and their references to each other, and none of their values.

use super::copier::Copier;
use super::kept::{Kept, Part};
use super::survey::Survey;
use crate::damage::DamageLog;
use crate::hotspot::class::{BasicType, Class, Shape, Tail};
use crate::hotspot::oop::Oop;
use crate::space::Address;
use crate::zgc::{Pointer, Uncoloured};

/// The mark word of an object that has no lock, no hash and no age.
const UNLOCKED: u64 = 1;
/// In place of a damaged word, which may be the program's data. It has every colour at once.
const STAND_IN: u64 = u64::MAX;
/// Larger objects have plain zeros for their coloured nulls, which take no room in the file.
const MAX_BYTES_WITH_NULLS: u64 = 4096;

/// The primitive fields that belong to the VM, and that a decoder needs.
const VM_FIELDS: [(&str, &[&str]); 5] = [
    ("java.lang.Thread", &["threadStatus", "daemon", "tid"]),
    ("java.lang.Thread$FieldHolder", &["threadStatus", "daemon"]),
    (VIRTUAL_THREAD, &["state"]),
    ("jdk.internal.vm.Continuation", &["mounted"]),
    (
        "jdk.internal.vm.StackChunk",
        &["size", "sp", "bottom", "argsize", "pc", "flags", "lockStackSize", "hasArgsAtTop"],
    ),
];
/// Its static ints are the numbers of its states.
const VIRTUAL_THREAD: &str = "java.lang.VirtualThread";

/// Copies objects and roots into one reduction.
pub(super) struct Objects<'a, 's> {
    pub survey: &'a Survey<'s>,
    pub kept: &'a Kept,
    /// Where a damaged word has been copied as it was.
    pub damaged_words: Vec<Address>,
}

impl Objects<'_, '_> {
    /// Copies as much of the header at `address` as makes it unreadable.
    pub(super) fn copy_broken(&mut self, copier: &mut Copier<'_>, address: Address) -> Option<()> {
        let universe = &self.survey.live.universe;
        let offset = universe.heap.offset_of(address)?;
        let view = universe.heap.page_at(offset).map(|it| it.view + offset.since(it.start))?;
        let word = universe.process.space.u64(view + universe.header.klass_word()).ok()?;
        let klass = universe.header.klass(word);
        if self.survey.loaders.as_ref()?.of_class.contains_key(&klass) {
            self.put_header(copier, view, word);
            return self.copy_size(copier, view, universe.classes.at(klass)?);
        }
        let word = self.damaged(address, word);
        self.put_header(copier, view, word);
        Some(())
    }

    pub(super) fn copy(&mut self, copier: &mut Copier<'_>, object: &Oop<'_>) -> Option<()> {
        let (universe, view) = (object.universe, object.bytes.view);
        self.put_header(copier, view, object.bytes.u64(universe.header.klass_word()).ok()?);
        self.copy_size(copier, view, object.class);
        copy_vm_fields(copier, object);
        object.try_each_slot(&mut DamageLog::default(), |offset, pointer| {
            let (site, word) = (object.address + offset, object.bytes.u64(offset)?);
            let stays = match universe.heap.resolve(pointer) {
                Ok(Some(target)) => self.kept.holds(target),
                Ok(None) => word != 0 && object.size <= MAX_BYTES_WITH_NULLS,
                Err(_) => false,
            };
            let is_damaged = self.survey.sites.contains(&site);
            let word = if stays { Some(word) } else { is_damaged.then(|| self.lost(site, word)) };
            word.inspect(|&word| copier.image.put_word(view + offset, word));
            Ok(())
        });
        Some(())
    }

    /// Copies the reference in `slot`, outside the heap, if it is kept or damaged. Says if it did.
    pub(super) fn copy_root(&mut self, copier: &mut Copier<'_>, slot: Address) -> bool {
        let heap = &self.survey.live.universe.heap;
        let Ok(word) = copier.process.space.u64(slot) else { return false };
        let is_broken = |address| self.kept.has(Part::Broken(address));
        let word = match self.survey.root_in(slot) {
            Some(_) if self.kept.has(Part::Root(slot)) => word,
            Some(_) => return false,
            None if self.survey.sites.is_empty() => return false,
            None if self.survey.sites.contains(&slot) => self.lost(slot, word),
            // A stack holds plain addresses.
            None if is_broken(Address(word)) => word,
            None if heap.resolve(Pointer(word)).is_ok_and(|it| it.is_some_and(is_broken)) => word,
            None => return false,
        };
        copier.image.put_word(slot, word);
        true
    }

    /// What stays of a reference at which `verify` finds damage.
    fn lost(&mut self, site: Address, word: u64) -> u64 {
        let heap = &self.survey.live.universe.heap;
        let is_pointer = match heap.colours.uncolour(Pointer(word)) {
            Uncoloured::At(..) => heap.colours.has_legal_marks(Pointer(word)),
            _ => heap.offset_of(Address(word)).is_some(),
        };
        if is_pointer { word } else { self.damaged(site, word) }
    }

    fn damaged(&mut self, site: Address, word: u64) -> u64 {
        if !self.kept.has(Part::DamagedWords) {
            return STAND_IN;
        }
        self.damaged_words.push(site);
        word
    }

    /// `word` is the one that ends the header. Only the bits of the class are taken from it.
    fn put_header(&self, copier: &mut Copier<'_>, view: Address, word: u64) {
        let header = self.survey.live.universe.header;
        let (at, bits) = (header.klass_word(), header.klass_bits(word));
        copier.image.put_word(view + at, bits);
        copier.image.put_number(view, 1, UNLOCKED);
    }

    fn copy_size(&self, copier: &mut Copier<'_>, view: Address, class: &Class) -> Option<()> {
        let (universe, process) = (&self.survey.live.universe, copier.process);
        match class.shape {
            Shape::Instance { tail: Tail::Nothing, .. } => {}
            Shape::Instance { tail: Tail::Statics, .. } => {
                for (name, width) in [("klass", 8), ("oop_size", 4), ("static_oop_field_count", 4)]
                {
                    let offset =
                        process.address(&format!("java_lang_Class::_{name}_offset")).ok()?;
                    copier.number(view + process.space.u32(offset).ok()?.into(), width);
                }
            }
            Shape::Instance { size, tail: Tail::Frames } => {
                let field = universe.classes.field(class, "size").ok()??;
                let words = copier.number(view + field.offset.into(), 4)?;
                // The colour of its plain addresses, where the collector has yet to visit it.
                let after = (view + size.into()).word(words);
                let colour = process.space.u64(after).ok()?;
                universe.heap.colours.recognise(colour).and_then(|_| copier.number(after, 8));
            }
            _ => _ = copier.number(view + universe.header.size.into(), 4),
        }
        Some(())
    }
}

fn copy_vm_fields(copier: &mut Copier<'_>, object: &Oop<'_>) {
    let classes = &object.universe.classes;
    let fields = |class| classes.fields(class).unwrap_or_default().iter();
    let own = classes.lineage(object.class).flat_map(|class| {
        let names = VM_FIELDS.iter().find(|known| known.0 == class.name).map(|known| known.1);
        names.into_iter().flat_map(move |names| {
            fields(class).filter(|it| !it.is_static && names.contains(&it.name.as_str()))
        })
    });
    let statics = object.mirrored().filter(|class| class.name == VIRTUAL_THREAD).into_iter();
    let states = statics.flat_map(fields).filter(|it| {
        it.is_static && it.element == BasicType::Int && !it.name.contains(char::is_lowercase)
    });
    for field in own.chain(states).filter(|field| field.element != BasicType::Reference) {
        copier.number(object.bytes.view + field.offset.into(), field.element.bytes());
    }
}
