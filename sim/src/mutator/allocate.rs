//! Allocation: TLABs and the junk in them, objects, strings and `Reference`s.

use super::{Mutator, Refusal, Result};
use crate::heap::{
    ClassId, ObjectId, Offset, OpenPage, PageKind, ReferenceKind, SMALL_OBJECT_LIMIT, Shape, Size,
    reference_slot,
};
use crate::layout::probe_sequence;
use crate::limits;

const EDEN: OpenPage = OpenPage { kind: PageKind::Small, age: 0, worker: false };
/// Where the Klass of an unloaded class was: in the class space, past all that are loaded.
const UNLOADED_KLASS: u64 = 0x3f00_0000;
/// The most words of junk that are written at the end of a TLAB.
const JUNK_WORDS: u64 = 256;

impl Mutator {
    fn full(&self) -> Refusal {
        Refusal::HeapFull(Size(self.heap.max_capacity))
    }

    /// Zeroed room for an object, from the TLAB if it is small enough for one.
    fn claim(&mut self, size: u64) -> Result<Offset> {
        if size * 2 > self.heap.config.tlab.0 {
            return self.claim_shared(size);
        }
        if self.heap.tlab.end - self.heap.tlab.start < size {
            self.refill_tlab()?;
        }
        let object = self.heap.tlab.start;
        self.heap.tlab.start = object + size;
        self.heap.memory.overwrite(object, size, 0);
        Ok(object)
    }

    pub(super) fn claim_shared(&mut self, size: u64) -> Result<Offset> {
        let open = OpenPage { kind: self.heap.page_kind_for(size), ..EDEN };
        let object = self.heap.allocate_in(open, size).ok_or_else(|| self.full())?;
        self.heap.memory.overwrite(object, size, 0);
        Ok(object)
    }

    /// ZGC leaves the rest of a TLAB as it is: here, noise and what look like good pointers.
    fn refill_tlab(&mut self) -> Result<()> {
        let size = self.heap.config.tlab.0.next_multiple_of(self.heap.config.alignment.into());
        let start = self.heap.allocate_in(EDEN, size).ok_or_else(|| self.full())?;
        self.heap.tlab = start..start + size;
        for word in (0..size / 8).rev().take(JUNK_WORDS as usize) {
            let at = start + word * 8;
            let noise = (at.0 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let junk = if word % 3 == 0 { self.heap.colours.paint_good(Some(at)).0 } else { noise };
            self.heap.memory.set_word(at, junk);
        }
        Ok(())
    }

    /// Allocates an object. `length` is its [`Node::length`](crate::heap::Node::length).
    pub fn allocate(&mut self, class: ClassId, length: u32) -> Result<ObjectId> {
        let object = self.claim(self.heap.size_of((class, length)))?;
        self.initialize(object, class, length)
    }

    fn initialize(&mut self, object: Offset, class: ClassId, length: u32) -> Result<ObjectId> {
        let heap = &mut self.heap;
        let slots = heap.slots_of((class, length)).len;
        if (heap.graph.edge_count() + slots) as u64 > limits::REFERENCES {
            let message = format!("the simulator holds at most {} references", limits::REFERENCES);
            return Err(Refusal::Invalid(message));
        }
        let id = heap.graph.add(object, class, length, slots);
        heap.write_header(object, heap.class(class).address, id.get());
        if let Shape::Array(_) = heap.class(class).shape {
            heap.memory.set_value(object + heap.header.size().into(), 4, length.into());
        }
        if let Some((class, offset)) = self.node_id
            && class == heap.graph.node(id).class
        {
            heap.memory.set_value(object + offset.into(), 4, id.get().into());
        }
        if heap.profile.has_value_classes() {
            self.initialize_values(id, object);
        }
        self.in_registers.insert(id);
        Ok(id)
    }

    /// Allocates an object that belongs to the VM.
    pub(super) fn allocate_for_vm(&mut self, class: ClassId, length: u32) -> Result<ObjectId> {
        let id = self.allocate(class, length)?;
        self.vm_objects.insert(id);
        Ok(id)
    }

    /// Allocates an object where its index hashes to the last slot of any small forwarding table.
    pub fn allocate_colliding(&mut self, class: ClassId, length: u32) -> Result<ObjectId> {
        const SLOTS: usize = 256;
        let size = self.heap.size_of((class, length));
        if size > SMALL_OBJECT_LIMIT {
            return self.allocate(class, length);
        }
        let (alignment, shortest) = (u64::from(self.heap.config.alignment), self.filler_size(0)?);
        loop {
            let filler = self.claim_shared(shortest)?;
            let page = &self.heap.pages[filler];
            let collides = |gap: &u64| {
                let index = ((filler - page.start + gap) / alignment) as u32;
                probe_sequence(index, SLOTS).next() == Some(SLOTS - 1)
            };
            let room = (page.end() - filler).saturating_sub(size);
            let gap = (shortest..=room).step_by(alignment as usize).find(collides);
            self.place_filler(filler, gap.unwrap_or(shortest))?;
            if gap.is_some() {
                let object = self.claim_shared(size)?;
                return self.initialize(object, class, length);
            }
            self.retire_page();
        }
    }

    fn filler_size(&mut self, length: u32) -> Result<u64> {
        let class = self.class_named("byte[]")?;
        Ok(self.heap.size_of((class, length)))
    }

    /// Makes a byte array of exactly `size` bytes at `object`, the last thing in its page.
    fn place_filler(&mut self, object: Offset, size: u64) -> Result<ObjectId> {
        let class = self.class_named("byte[]")?;
        let base = self.heap.profile.array_base(self.heap.header, 1);
        self.heap.pages[object].top = object + size;
        self.heap.memory.overwrite(object, size, 0);
        self.initialize(object, class, size as u32 - base)
    }

    /// Fills the open small page with byte arrays, until its top is its end.
    pub fn fill_page(&mut self) -> Result<Vec<ObjectId>> {
        let shortest = self.filler_size(0)?;
        let mut fillers = Vec::new();
        loop {
            let object = self.claim_shared(shortest)?;
            let room = self.heap.pages[object].end() - object;
            let is_last = room <= SMALL_OBJECT_LIMIT;
            let size = if is_last { room } else { SMALL_OBJECT_LIMIT.min(room - shortest) };
            fillers.push(self.place_filler(object, size)?);
            if is_last {
                return Ok(fillers);
            }
        }
    }

    /// Makes the next small object start a new page.
    pub fn retire_page(&mut self) {
        self.heap.open_pages.remove(&EDEN);
        self.heap.tlab = Default::default();
    }

    /// Leaves the remains of an object whose class is gone.
    pub fn leave_unloaded(&mut self) -> Result<()> {
        let object = self.claim(32)?;
        self.heap.write_header(object, self.heap.bases.class_space + UNLOADED_KLASS, 0);
        Ok(())
    }

    /// Writes `bytes` bytes of primitive data at `offset` in an object.
    pub(super) fn set_bits(&mut self, object: ObjectId, offset: u32, bytes: u32, bits: u64) {
        let at = self.collector().acquire(object) + offset.into();
        self.heap.memory.set_value(at, bytes, bits);
    }

    /// Sets a primitive field that the object's class is known to have.
    pub(super) fn set_primitive(&mut self, object: ObjectId, name: &str, bits: u64) {
        let mut fields = self.heap.instance_fields(self.heap.graph.node(object).class);
        let found = fields.find(|(_, field)| field.name == name);
        let place = found.map(|(_, field)| (field.offset, field.basic_type().size()));
        drop(fields);
        let (offset, bytes) = place.expect("the library declares it");
        self.set_bits(object, offset, bytes, bits);
    }

    /// Sets a reference field that the object's class is known to have.
    pub(super) fn set_reference(&mut self, object: ObjectId, name: &str, value: Option<ObjectId>) {
        let slot = self.slot_names(object).into_iter().rposition(|slot| slot == name);
        self.store(object, slot.expect("the library declares it"), value);
    }

    /// Allocates a compact string: Latin-1 if it can be, or else UTF-16.
    pub fn new_string(&mut self, text: &str) -> Result<ObjectId> {
        let latin1: Option<Vec<u8>> = text.chars().map(|c| u8::try_from(c).ok()).collect();
        let coder = u64::from(latin1.is_none());
        let bytes =
            latin1.unwrap_or_else(|| text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        let (string_class, array_class) =
            (self.class_named("String")?, self.class_named("byte[]")?);
        let string = self.allocate(string_class, 0)?;
        let value = self.allocate_for_vm(array_class, bytes.len() as u32)?;
        for (offset, byte) in (self.heap.profile.array_base(self.heap.header, 1)..).zip(bytes) {
            self.set_bits(value, offset, 1, byte.into());
        }
        self.store(string, 0, Some(value));
        self.set_primitive(string, "coder", coder);
        Ok(string)
    }

    /// Allocates a string that belongs to the VM.
    pub(super) fn new_vm_string(&mut self, text: &str) -> Result<ObjectId> {
        let string = self.new_string(text)?;
        self.vm_objects.insert(string);
        Ok(string)
    }

    pub fn new_reference(&mut self, kind: ReferenceKind, referent: ObjectId) -> Result<ObjectId> {
        let class = self.class_named(match kind {
            ReferenceKind::Soft => "java.lang.ref.SoftReference",
            ReferenceKind::Weak => "java.lang.ref.WeakReference",
            ReferenceKind::Final => "java.lang.ref.FinalReference",
            ReferenceKind::Phantom => "java.lang.ref.PhantomReference",
        })?;
        let reference = self.allocate(class, 0)?;
        self.store(reference, reference_slot::REFERENT, Some(referent));
        Ok(reference)
    }
}
