//! The Java side of a core: the way from an address, a pointer or a class to an object.

use std::sync::{Arc, OnceLock};

use super::Classes;
use super::class::Class;
use super::code::{CodeCache, Methods};
use super::frames::ChunkFields;
use super::header::Header;
use super::oop::{MirrorFields, Oop};
use super::threads::{self, Stacks};
use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::profile::Process;
use crate::space::Address;
use crate::zgc::{Heap, Offset, Page, Pointer};

/// Without the fields of these, no module has a name.
const NAME_HOLDERS: [&str; 6] = [
    "java.lang.Object",
    "java.lang.Class",
    "java.lang.String",
    "java.lang.Module",
    "java.lang.module.ModuleDescriptor",
    "java.lang.module.ModuleDescriptor$Version",
];

/// The heap, with the classes and the code that give it meaning.
#[derive(Debug)]
pub(crate) struct Universe {
    pub process: Arc<Process>,
    pub heap: Arc<Heap>,
    pub classes: Arc<Classes>,
    pub header: Header,
    /// What reading the classes met.
    pub damage: DamageLog,
    pub(super) mirror_fields: MirrorFields,
    /// Needed only if there are stack chunks.
    pub(super) chunk_fields: Decoded<ChunkFields>,
    pub methods: Methods,
    pub code: CodeCache,
    stacks: OnceLock<Stacks>,
}

impl Universe {
    pub(crate) fn read(process: Arc<Process>, heap: Arc<Heap>) -> Decoded<Self> {
        let mut damage = DamageLog::default();
        let classes = Arc::new(Classes::read(process.clone(), &mut damage)?);
        for class in NAME_HOLDERS.iter().filter_map(|name| classes.well_known(name)) {
            classes.read_class(class, &mut damage, |_| classes.fields(class));
        }
        let mut universe = Self {
            header: Header::read(&process)?,
            mirror_fields: MirrorFields::read(&process)?,
            chunk_fields: ChunkFields::read(&classes),
            methods: Methods::new(process.clone(), classes.clone()),
            code: CodeCache::new(process.clone()),
            stacks: OnceLock::new(),
            classes,
            damage,
            process,
            heap,
        };
        let mut damage = DamageLog::default();
        universe.heap.slides.get_or_init(|| super::slides::settle(&universe, &mut damage));
        universe.damage.merge(&damage);
        Ok(universe)
    }

    /// The first call walks every stack.
    pub(crate) fn stacks(&self) -> &Stacks {
        self.stacks.get_or_init(|| threads::scan_all(self))
    }

    /// The object at `address`, which may be in any view of the heap.
    pub(crate) fn object(&self, address: Address) -> Decoded<Oop<'_>> {
        let outside =
            || DamageKind::DanglingPointer.because(format!("{address} is not in the Java heap"));
        let offset = self.heap.offset_of(address).ok_or_else(outside)?;
        let (_, page) = self.heap.page_of_object(offset)?;
        self.object_in(page, offset)
    }

    /// The object at `offset`, which must be in `page` and below its limit.
    #[inline(always)]
    pub(crate) fn object_in(&self, page: &Page, offset: Offset) -> Decoded<Oop<'_>> {
        Oop::read(self, page, self.heap.stored_bytes(page), offset)
    }

    /// The object in a slot outside the heap, as an `OopHandle` names one. A null handle has none.
    pub(crate) fn object_in_slot(&self, slot: Address) -> Decoded<Option<Oop<'_>>> {
        let Some(slot) = slot.non_null() else { return Ok(None) };
        self.object_for(Pointer(self.process.space.u64(slot)?))
            .map_err(|damage| damage.in_slot(slot))
    }

    /// The object that `pointer` refers to.
    pub(crate) fn object_for(&self, pointer: Pointer) -> Decoded<Option<Oop<'_>>> {
        self.heap.resolve(pointer)?.map(|address| self.object(address)).transpose()
    }

    /// The `java.lang.Class` of `class`, unless it is still being loaded.
    pub(crate) fn mirror(&self, class: &Class) -> Decoded<Option<Oop<'_>>> {
        self.object_in_slot(class.mirror_slot)
    }

    /// As [`Self::mirror`], but it is damage if the object is no `java.lang.Class`.
    pub(crate) fn checked_mirror(&self, class: &Class) -> Decoded<Option<Oop<'_>>> {
        match self.mirror(class)? {
            Some(other) if other.class.statics_start().is_none() => {
                let message = format!("{}: its mirror is a {}", class.name, other.class.name);
                Err(DamageKind::BadClass.at(class.address, message))
            }
            mirror => Ok(mirror),
        }
    }

    /// The loader of `class`, or `None` for the boot loader.
    pub(crate) fn loader(&self, class: &Class) -> Decoded<Option<Oop<'_>>> {
        self.loader_of_data(class.loader_data)
    }

    /// The loader whose `ClassLoaderData` is at `data`, or `None` for the boot loader.
    pub(crate) fn loader_of_data(&self, data: Address) -> Decoded<Option<Oop<'_>>> {
        let handle = data + self.process.offset("ClassLoaderData::_class_loader")?;
        self.object_in_slot(self.process.space.pointer(handle)?)
    }

    /// The named module of `class` as `jcmd` shows it, such as `java.base@25.0.2`.
    pub(crate) fn module(&self, class: &Class) -> Decoded<Option<String>> {
        let Some(mirror) = self.mirror(class)? else { return Ok(None) };
        let Some(module) = mirror.object_field("module")? else { return Ok(None) };
        let Some(name) = module.name_at(&["name"])? else { return Ok(None) };
        let version = match module.name_at(&["descriptor", "version", "version"])? {
            None => module.name_at(&["descriptor", "rawVersionString"])?,
            parsed => parsed,
        };
        let version =
            version.or_else(|| self.process.profile.hotspot.shows_empty_version.then(String::new));
        Ok(Some(version.map_or_else(|| name.clone(), |version| format!("{name}@{version}"))))
    }
}
