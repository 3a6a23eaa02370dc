//! What every JVM has made before `main`, and tools look up by name: the system properties, and the
//! queue of finalizers. A heap has them with the setting `class-library`.

use super::locks::OWNABLE;
use super::{ClassSpec, Declaration, Mutator, Result};
use crate::heap::{ClassId, ObjectId};

const MAP: &str = "java.util.concurrent.ConcurrentHashMap";
const ENTRY: &str = "java.util.concurrent.ConcurrentHashMap$Node";
const PROPERTIES: &str = "java.util.Properties";
const QUEUE: &str = "java.lang.ref.ReferenceQueue";

impl Mutator {
    pub(super) fn load_class_library(&mut self) -> Result<()> {
        let properties = self.new_properties(&[
            ("java.specification.version", &self.heap.profile.version.feature.to_string()),
            ("file.separator", "/"),
            ("java.home", "."),
            ("os.name", "Linux"),
            ("os.arch", self.heap.arch.vm_name),
        ])?;
        self.define_holder("java.lang.System", PROPERTIES, "props", properties)?;
        let class =
            self.define_boot_class(QUEUE, &["java.lang.ref.Reference head", "long queueLength"])?;
        let queue = self.allocate_for_vm(class, 0)?;
        self.define_holder("java.lang.ref.Finalizer", QUEUE, "queue", queue)?;
        self.class_named(OWNABLE)?;
        Ok(())
    }

    /// A `Properties` whose entries all lie in one bucket.
    fn new_properties(&mut self, entries: &[(&str, &str)]) -> Result<ObjectId> {
        let next = format!("{ENTRY} next");
        let class =
            self.define_boot_class(ENTRY, &["int hash", "Object key", "Object val", &next])?;
        let mut first = None;
        for &(key, value) in entries {
            let entry = self.allocate_for_vm(class, 0)?;
            for (field, text) in [("key", key), ("val", value)] {
                let text = self.new_vm_string(text)?;
                self.set_reference(entry, field, Some(text));
            }
            self.set_reference(entry, "next", first.replace(entry));
        }
        let class = self.class_named(&format!("{ENTRY}[]"))?;
        let table = self.allocate_for_vm(class, 1)?;
        self.store(table, 0, first);
        let map = self.new_wrapper(MAP, &format!("{ENTRY}[]"), "table", table)?;
        self.new_wrapper(PROPERTIES, MAP, "map", map)
    }

    /// The one instance of a new class whose one field holds `value`.
    fn new_wrapper(
        &mut self,
        name: &str,
        ty: &str,
        field: &str,
        value: ObjectId,
    ) -> Result<ObjectId> {
        let class = self.define_boot_class(name, &[&format!("{ty} {field}")])?;
        let object = self.allocate_for_vm(class, 0)?;
        self.set_reference(object, field, Some(value));
        Ok(object)
    }

    /// Defines a class whose one static field holds `value`.
    fn define_holder(&mut self, name: &str, ty: &str, field: &str, value: ObjectId) -> Result<()> {
        let class = self.define_boot_class(name, &[&format!("static {ty} {field}")])?;
        let mirror = self.mirror_of(class).expect("a class gets its mirror as it is defined");
        self.vm_objects.insert(mirror);
        self.set_reference(mirror, field, Some(value));
        Ok(())
    }

    fn define_boot_class(&mut self, name: &str, fields: &[&str]) -> Result<ClassId> {
        let fields = fields.iter().copied().map(Declaration::parse).collect::<Result<Vec<_>>>()?;
        self.define(&ClassSpec {
            name,
            superclass: Some(ClassId::OBJECT),
            loader: "boot",
            fields: fields.concat(),
            ..ClassSpec::default()
        })
    }
}
