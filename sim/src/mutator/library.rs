//! The few classes and loaders of the JDK that a heap needs, each loaded when first used.

use rustc_hash::FxHashMap;

use super::{ClassSpec, Declaration, Mutator, Refusal, Result};
use crate::heap::{
    ARCHIVE_BYTES, BasicType, ClassId, Heap, KLASS_ALIGNMENT, LoaderId, LoaderState, MirrorOffsets,
    ReferenceKind,
};
use crate::layout::profile::{Accessors, ThreadStatus};

const OBJECT: &str = "java.lang.Object";
const LOADER: &str = "java.lang.ClassLoader";
const REFERENCE: &str = "java.lang.ref.Reference";
const ACCESSOR_BASE: &str = "jdk.internal.reflect.MethodAccessorImpl";
const DELEGATING_LOADER: &str = "jdk.internal.reflect.DelegatingClassLoader";
const PLATFORM_LOADER: &str = "jdk.internal.loader.ClassLoaders$PlatformClassLoader";
const APP_LOADER: &str = "jdk.internal.loader.ClassLoaders$AppClassLoader";
const USER_LOADER: &str = "java.net.URLClassLoader";
pub(super) const FIELD_HOLDER: &str = "java.lang.Thread$FieldHolder";
/// Classes for frames that the search for a user's loader must pass over.
pub(super) const PLUMBING: [&str; 3] =
    ["java.lang.reflect.Method", "java.sql.DriverManager", "Accessor"];

/// The names that a scenario can use without defining them.
const LIBRARY_NAMES: [&str; 7] =
    ["Node", "Object", "String", "Thread", PLUMBING[0], PLUMBING[1], PLUMBING[2]];

/// Classes and loaders, by the names that a scenario knows them by.
#[derive(Default)]
pub(super) struct Names {
    /// The latest class of each name, and the latest of each name in each loader.
    classes: FxHashMap<String, (ClassId, FxHashMap<String, ClassId>)>,
    /// The first of each name. Later ones hold its hidden classes.
    loaders: FxHashMap<String, LoaderId>,
}

impl Names {
    pub fn add_class(&mut self, name: &str, loader: &str, id: ClassId) {
        let entry = self.classes.entry(name.to_owned()).or_insert((id, FxHashMap::default()));
        entry.0 = id;
        entry.1.insert(loader.to_owned(), id);
    }

    pub fn add_loader(&mut self, name: &str, id: LoaderId) {
        self.loaders.entry(name.to_owned()).or_insert(id);
    }
}

/// The full name of a class of `java.lang`, or else `name` itself.
pub(super) fn qualified(name: &str) -> String {
    let is_short = ["Object", "Class", "String", "Thread", "ClassLoader"].contains(&name);
    if is_short { format!("java.lang.{name}") } else { name.to_owned() }
}

/// The superclass and the fields of a class of the library.
fn library_class(name: &str, heap: &Heap) -> Option<(&'static str, &'static str)> {
    macro_rules! thread_with {
        ($fields:literal) => {
            match heap.config.park_blockers {
                true => (OBJECT, concat!($fields, "; Object parkBlocker")),
                false => (OBJECT, $fields),
            }
        };
    }
    let profile = heap.profile;
    Some(match name {
        "java.lang.Class" => (
            OBJECT,
            "String name; ClassLoader classLoader; Class componentType; int classRedefinedCount; \
             injected long klass; injected long array_klass; injected int oop_size; \
             injected int static_oop_field_count; injected Object source_file",
        ),
        "java.lang.String" => (OBJECT, "byte[] value; byte coder; int hash"),
        "java.lang.Thread" if profile.thread_status == ThreadStatus::InFieldHolder => {
            thread_with!("long eetop; long tid; String name; java.lang.Thread$FieldHolder holder")
        }
        "java.lang.Thread" => thread_with!(
            "long eetop; long tid; String name; int priority; boolean daemon; int threadStatus"
        ),
        FIELD_HOLDER => (OBJECT, "int priority; boolean daemon; int threadStatus"),
        LOADER => (OBJECT, "ClassLoader parent; String name; injected long loader_data"),
        PLATFORM_LOADER | APP_LOADER | USER_LOADER | DELEGATING_LOADER => (LOADER, ""),
        REFERENCE => (
            OBJECT,
            "Object referent; java.lang.ref.ReferenceQueue queue; java.lang.ref.Reference next; \
             java.lang.ref.Reference discovered",
        ),
        "java.lang.ref.SoftReference" => (REFERENCE, "long timestamp"),
        _ if reference_kind(name).is_some() => (REFERENCE, ""),
        "java.lang.reflect.Method" | "java.sql.DriverManager" | ACCESSOR_BASE => (OBJECT, ""),
        "Accessor" => (ACCESSOR_BASE, ""),
        "Node" => (OBJECT, "Object next; Object link; Object data; int id"),
        _ => super::locks::library_class(name)
            .or(super::continuations::library_class(name, profile))?,
    })
}

fn reference_kind(name: &str) -> Option<ReferenceKind> {
    match name.strip_prefix("java.lang.ref.")? {
        "SoftReference" => Some(ReferenceKind::Soft),
        "WeakReference" => Some(ReferenceKind::Weak),
        "FinalReference" => Some(ReferenceKind::Final),
        "PhantomReference" => Some(ReferenceKind::Phantom),
        _ => None,
    }
}

impl Mutator {
    /// Loads what a JVM has before its first object.
    pub(super) fn load_first_classes(&mut self) -> Result<()> {
        self.add_loader("boot", None, false);
        self.define(&ClassSpec { name: OBJECT, loader: "boot", ..ClassSpec::default() })?;
        let class = self.class_named("Class")?;
        let heap = &self.heap;
        let offset = |name| {
            heap.instance_fields(class).find(|(_, f)| f.name == name).map_or(0, |(_, f)| f.offset)
        };
        self.heap.mirror = MirrorOffsets {
            klass: offset("klass"),
            array_klass: offset("array_klass"),
            oop_size: offset("oop_size"),
            static_oop_field_count: offset("static_oop_field_count"),
            statics: heap.class(class).instance().map_or(0, |instance| instance.size),
        };
        self.class_named("String")?;
        self.class_named("byte[]")?;
        if self.heap.has_archive() {
            self.heap.class_space.resize((ARCHIVE_BYTES / KLASS_ALIGNMENT) as usize, None);
        }
        Ok(())
    }

    /// Leaves a loader that nothing leads to any more, with a class and an instance of that.
    pub fn abandon_loader(&mut self) -> Result<()> {
        let loader = format!("abandoned-{}", self.heap.loaders.len());
        let name = format!("abandoned.Plugin{}", self.heap.loaders.len());
        // Whatever the scenario has given those names keeps them.
        let shadowed = (self.names.loaders.remove(&loader), self.names.classes.remove(&name));
        let superclass = Some(ClassId::OBJECT);
        let class = self.define(&ClassSpec {
            name: &name,
            superclass,
            loader: &loader,
            ..ClassSpec::default()
        })?;
        self.allocate_for_vm(class, 0)?;
        let id = self.heap.class(class).loader;
        if self.heap.profile.unloads_classes() {
            self.heap.loaders[id.0 as usize].state = LoaderState::Dying;
        }
        self.names.loaders.remove(&loader);
        self.names.classes.remove(&name);
        self.names.loaders.extend(shadowed.0.map(|id| (loader, id)));
        self.names.classes.extend(shadowed.1.map(|ids| (name, ids)));
        Ok(())
    }

    /// Gives the first classes their mirrors, before the program allocates anything.
    pub fn boot(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.booted, true) {
            for class in 0..self.heap.classes.len() as u32 {
                self.create_mirror(ClassId(class))?;
            }
            if self.heap.config.class_library {
                self.load_class_library()?;
            }
        }
        Ok(())
    }

    /// Whether a class of the JDK has this name.
    pub fn is_library_name(&self, name: &str) -> bool {
        let name = qualified(name);
        name == OBJECT || name != "Node" && library_class(&name, &self.heap).is_some()
    }

    /// The latest class called `name`, if there is one, that `loader` has defined if that is given.
    pub fn find_class(&self, name: &str, loader: Option<&str>) -> Option<ClassId> {
        let (latest, by_loader) = self.names.classes.get(name)?;
        loader.map_or(Some(latest), |loader| by_loader.get(loader)).copied()
    }

    /// The class that a scenario means by `NAME[@LOADER]`, with `[]` for each dimension.
    pub fn class_named(&mut self, text: &str) -> Result<ClassId> {
        if let Some(element) = text.strip_suffix("[]") {
            return self.array_class_named(text, element);
        }
        let (name, loader) = text.split_once('@').map_or((text, None), |(n, l)| (n, Some(l)));
        let name = qualified(name);
        if let Some(id) = self.find_class(&name, loader) {
            return Ok(id);
        }
        let Some((superclass, fields)) =
            library_class(&name, &self.heap).filter(|_| loader.is_none())
        else {
            let defined = self.names.classes.keys().map(String::as_str);
            let known: std::collections::BTreeSet<_> = defined.chain(LIBRARY_NAMES).collect();
            return Err(Refusal::unknown("class", text, known));
        };
        self.load_library_class(&name, superclass, fields)
    }

    fn load_library_class(
        &mut self,
        known_as: &str,
        superclass: &str,
        fields: &str,
    ) -> Result<ClassId> {
        let (name, loader) = match known_as {
            "Node" => (known_as, "app"),
            "java.sql.DriverManager" => (known_as, "platform"),
            "Accessor" if self.heap.profile.accessors == Accessors::Generated => {
                ("jdk.internal.reflect.GeneratedMethodAccessor1", "reflection")
            }
            "Accessor" => ("jdk.internal.reflect.DirectMethodHandleAccessor", "boot"),
            _ => (known_as, "boot"),
        };
        let has_group = self.heap.config.class_library && fields.contains("threadStatus");
        let group = has_group.then_some("java.lang.ThreadGroup group");
        let declarations = fields.split_terminator(';').chain(group).map(Declaration::parse);
        let spec = ClassSpec {
            name,
            alias: Some(known_as),
            superclass: Some(self.class_named(superclass)?),
            loader,
            fields: declarations.collect::<Result<Vec<_>>>()?.concat(),
            reference_kind: reference_kind(name),
            ..ClassSpec::default()
        };
        let id =
            if name == "Node" { self.define_program_class(&spec) } else { self.define(&spec) }?;
        if let Some((_, field)) =
            self.heap.instance_fields(id).find(|(_, field)| field.name == "id")
        {
            self.node_id = Some((id, field.offset));
        }
        Ok(id)
    }

    fn array_class_named(&mut self, text: &str, element: &str) -> Result<ClassId> {
        const MOST_DIMENSIONS: usize = 255;
        if let Some(&(kind, ..)) = BasicType::PRIMITIVES.iter().find(|row| row.1 == element) {
            return self
                .find_class(text, None)
                .map_or_else(|| self.define_array(text, kind, None), Ok);
        }
        if text.matches("[]").count() > MOST_DIMENSIONS {
            return Err(Refusal::Invalid(format!(
                "an array has at most {MOST_DIMENSIONS} dimensions"
            )));
        }
        let null_free = element.ends_with('!');
        let element = self.class_named(element.trim_end_matches('!'))?;
        let element = self.heap.class(element).unrefined().unwrap_or(element);
        let class = self.heap.class(element);
        if class.instance().is_some_and(|instance| instance.hidden) {
            return Err(Refusal::Invalid(
                "a hidden class has no arrays here; use Object[]".to_owned(),
            ));
        }
        let refinement = self.refinement(element, null_free)?;
        let array = match class.array_class {
            Some(array) => array,
            None => self.define_array(text, BasicType::Object, Some(element))?,
        };
        if !self.heap.profile.has_value_classes() {
            return Ok(array);
        }
        self.refine(text, array, refinement)
    }

    /// The loader called `name`, which is made if there is none.
    pub(super) fn loader_named(&mut self, name: &str) -> Result<LoaderId> {
        if let Some(&id) = self.names.loaders.get(name) {
            return Ok(id);
        }
        let class = self.class_named(match name {
            "platform" => PLATFORM_LOADER,
            "app" => APP_LOADER,
            "reflection" => DELEGATING_LOADER,
            _ => USER_LOADER,
        })?;
        let (object, text) = (self.allocate_for_vm(class, 0)?, self.new_vm_string(name)?);
        self.set_reference(object, "name", Some(text));
        let id = self.add_loader(name, Some(object), false);
        self.set_primitive(object, "loader_data", self.heap.loaders[id.0 as usize].address);
        Ok(id)
    }
}
