//! Filling constant pools, and linking them.

use super::{Mutator, Result};
use crate::heap::{ClassId, Constant, ConstantPool, RootKind, Shape, tag};

/// The kinds of constant that [`add_constant`] goes round.
const KINDS: u32 = 12;
const INVOKE_STATIC: u16 = 6;

impl Mutator {
    pub(super) fn pool_mut(&mut self, class: ClassId) -> &mut ConstantPool {
        match &mut self.heap.classes[class.0 as usize].shape {
            Shape::Instance(instance) => &mut instance.pool,
            Shape::Array(_) => unreachable!("only instance classes are given constants"),
        }
    }

    /// Adds `count` constants to a class that is not linked yet, and links it.
    pub fn add_constants(&mut self, class: ClassId, count: u32) -> Result<()> {
        let pool = self.pool_mut(class);
        (0..count).for_each(|number| add_constant(pool, number));

        let is_mapped = |entry: &Constant| {
            matches!(entry, Constant::String(_) | Constant::MethodType { .. })
                || [
                    tag::METHOD_HANDLE,
                    tag::METHOD_HANDLE_IN_ERROR,
                    tag::DYNAMIC,
                    tag::DYNAMIC_IN_ERROR,
                ]
                .contains(&entry.tag())
        };
        let mapped: Vec<_> = (0..)
            .zip(&pool.entries)
            .filter(|(_, entry)| is_mapped(entry))
            .map(|(index, entry)| (index, entry.clone()))
            .collect();
        let call_sites =
            pool.entries.iter().filter(|entry| entry.tag() == tag::INVOKE_DYNAMIC).count();
        pool.reference_map = mapped.iter().map(|&(index, _)| index).collect();
        if mapped.is_empty() {
            return Ok(());
        }

        let array_class = self.class_named("Object[]")?;
        let array = self.allocate_for_vm(array_class, (mapped.len() + call_sites) as u32)?;
        let handle = self.add_handle(self.heap.class(class).loader, array);
        self.pool_mut(class).resolved_references = Some(handle);
        for (slot, (_, entry)) in mapped.iter().enumerate() {
            if let Constant::String(text) = entry
                && !text.starts_with("unused")
            {
                let string = self.new_vm_string(text)?;
                self.store(array, slot, Some(string));
                let interned = self.new_root(RootKind::Weak, string);
                self.heap.storages.vm_weak.push(interned);
            }
        }
        // The tail of the array holds the appendix of each call site that is linked.
        if call_sites > 0 {
            let appendix = self.allocate_for_vm(ClassId::OBJECT, 0)?;
            self.store(array, mapped.len(), Some(appendix));
        }
        Ok(())
    }
}

/// Adds one constant, with all that it refers to. In every second round, resolution has failed.
fn add_constant(pool: &mut ConstantPool, number: u32) {
    let tag = |good, failed| if (number / KINDS) % 2 == 1 { failed } else { good };
    let constant = match number % KINDS {
        0 => Constant::String(format!("text {number}: caf\u{e9} \u{0} \u{1f600}")),
        1 => Constant::Number { tag: tag::LONG, bits: (i64::MIN + i64::from(number)) as u64 },
        2 => dynamic(pool, tag::INVOKE_DYNAMIC, number),
        3 => Constant::Number { tag: tag::INTEGER, bits: (number.wrapping_neg()).into() },
        4 => Constant::String(format!("unused {number}")),
        5 => Constant::Number { tag: tag::FLOAT, bits: (number as f32 / 2.0).to_bits().into() },
        6 => Constant::Number { tag: tag::DOUBLE, bits: (f64::from(number) / -4.0).to_bits() },
        7 => {
            let name = pool.utf8(&format!("absent/Class{number}"));
            Constant::Class {
                tag: tag(tag::UNRESOLVED_CLASS, tag::CLASS_IN_ERROR),
                name,
                resolved: None,
            }
        }
        8 => {
            member(pool, tag::FIELD_REF, &format!("field{number}"), "I");
            let high = member(pool, tag::INTERFACE_METHOD_REF, &format!("call{number}"), "()V");
            let tag = tag(tag::METHOD_HANDLE, tag::METHOD_HANDLE_IN_ERROR);
            Constant::Pair { tag, low: INVOKE_STATIC, high }
        }
        9 => {
            let descriptor = pool.utf8(&format!("(Labsent/Class{number};)V"));
            Constant::MethodType {
                tag: tag(tag::METHOD_TYPE, tag::METHOD_TYPE_IN_ERROR),
                descriptor,
            }
        }
        10 => dynamic(pool, tag(tag::DYNAMIC, tag::DYNAMIC_IN_ERROR), number),
        _ => Constant::String(format!("plain {number}")),
    };
    if let Constant::String(text) = &constant {
        pool.utf8(text);
    }
    pool.intern(constant);
}

fn name_and_type(pool: &mut ConstantPool, name: &str, descriptor: &str) -> u16 {
    let (low, high) = (pool.utf8(name), pool.utf8(descriptor));
    pool.intern(Constant::Pair { tag: tag::NAME_AND_TYPE, low, high })
}

/// A reference to a member of `java.lang.Object`.
pub(super) fn member(pool: &mut ConstantPool, tag: u8, name: &str, descriptor: &str) -> u16 {
    let holder = pool.utf8("java/lang/Object");
    let low = pool.intern(Constant::Class {
        tag: tag::CLASS,
        name: holder,
        resolved: Some(ClassId::OBJECT),
    });
    let high = name_and_type(pool, name, descriptor);
    pool.intern(Constant::Pair { tag, low, high })
}

/// A dynamic call site or constant, whose new bootstrap specifier has up to three arguments.
fn dynamic(pool: &mut ConstantPool, tag: u8, number: u32) -> Constant {
    let high = member(pool, tag::METHOD_REF, &format!("bootstrap{number}"), "()Ljava/lang/Object;");
    let method = pool.intern(Constant::Pair { tag: tag::METHOD_HANDLE, low: INVOKE_STATIC, high });
    let low = pool.bootstrap_methods.len() as u16;
    let argument =
        |bits: u16| pool.intern(Constant::Number { tag: tag::INTEGER, bits: bits.into() });
    let arguments = (0..(low + 3) % 4).map(argument).collect();
    pool.bootstrap_methods.push((method, arguments));
    let descriptor =
        if tag == tag::INVOKE_DYNAMIC { "()Ljava/lang/Runnable;" } else { "Ljava/lang/Object;" };
    Constant::Pair { tag, low, high: name_and_type(pool, "get", descriptor) }
}
