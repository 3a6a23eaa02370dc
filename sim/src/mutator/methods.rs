//! Adding methods to a class, with the constants that their bytecode names.

use super::constants::member;
use super::{Mutator, Refusal, Result};
use crate::code::{Body, Linker, Member, Plan, Signature};
use crate::heap::{ClassId, Constant, ConstantPool, Method, MethodId, MethodKind, Shape, tag};
use crate::layout::Tables;
use crate::limits;

const METHOD_TAGS: [u8; 2] = [tag::METHOD_REF, tag::INTERFACE_METHOD_REF];

/// A method to add.
pub(super) struct MethodSpec<'a> {
    pub name: &'a str,
    pub line: Option<u16>,
    pub signature: Signature,
    pub kind: MethodKind,
    pub is_synchronized: bool,
    pub body: Body,
}

impl Mutator {
    /// The method of `class` that fits `spec`, which is added unless the class has one.
    pub(super) fn method_for(&mut self, class: ClassId, spec: MethodSpec) -> Result<MethodId> {
        let Shape::Instance(instance) = &mut self.heap.classes[class.0 as usize].shape else {
            return Err(no_methods());
        };
        if instance.methods.len() >= limits::METHODS {
            let message = format!("a class has at most {} methods", limits::METHODS);
            return Err(Refusal::Invalid(message));
        }
        let MethodSpec { name, line, signature, kind, is_synchronized, body } = spec;
        let method = Method {
            name: name.to_owned(),
            name_index: instance.pool.utf8(name),
            descriptor_index: instance.pool.utf8(signature.descriptor()),
            signature,
            kind,
            is_synchronized,
            line,
            body,
            is_obsolete: false,
        };
        let known = instance.methods.iter().position(|known| *known == method);
        let position = known.unwrap_or_else(|| {
            instance.methods.push(method);
            instance.methods.len() - 1
        });
        Ok(MethodId { class, position })
    }

    /// A method of `class` whose bytecode brings about what `plan` says.
    pub(super) fn generate(&mut self, class: ClassId, name: &str, plan: &Plan) -> Result<MethodId> {
        let is_first = self.heap.class(class).instance().ok_or_else(no_methods)?.methods.is_empty();
        let (tables, execution) = (self.heap.tables, self.heap.profile.execution);
        let mut linker = PoolLinker { pool: self.pool_mut(class), tables };
        if is_first && plan.filler == 100 {
            linker.pad();
        }
        // Where call sites follow the members in the cache, no member may be added after one.
        if linker.call_site().is_some_and(|operand| ![0, !0].contains(&operand)) {
            Plan::link_all(&mut linker);
        }
        let body = plan.generate(&mut linker, execution.has_flat_bytecodes);
        let (line, signature, kind) = (plan.line, plan.signature, MethodKind::Full);
        self.method_for(
            class,
            MethodSpec { name, line, signature, kind, is_synchronized: false, body },
        )
    }

    pub(super) fn native_method(
        &mut self,
        class: ClassId,
        name: &str,
        signature: Signature,
        is_synchronized: bool,
    ) -> Result<MethodId> {
        let (line, kind, body) = (None, MethodKind::Native, Body::default());
        self.method_for(class, MethodSpec { name, line, signature, kind, is_synchronized, body })
    }

    /// Redefines a class. The methods that it had live on for their frames, with the old pool.
    pub fn redefine(&mut self, class: ClassId) -> Result<()> {
        let Shape::Instance(instance) = &mut self.heap.classes[class.0 as usize].shape else {
            return Err(no_methods());
        };
        instance.methods.iter_mut().for_each(|method| method.is_obsolete = true);
        self.deoptimise(|heap, code| {
            let code = heap.nmethod(code);
            code.inlined.iter().chain([&code.method]).any(|method| method.class == class)
        });
        Ok(())
    }
}

fn no_methods() -> Refusal {
    Refusal::Invalid("an array class has no methods".to_owned())
}

struct PoolLinker<'a> {
    pool: &'a mut ConstantPool,
    tables: &'a Tables,
}

impl PoolLinker<'_> {
    /// Adds so many members that the next ones' indexes are the numbers of the `return` bytecodes.
    /// A decoder that takes such an operand for an instruction then loses the path.
    fn pad(&mut self) {
        const IRETURN: usize = 172;
        // `ldc` reaches only the first 256 slots.
        self.number(false);
        for number in self.cached_before(self.pool.entries.len(), tag::FIELD_REF)..IRETURN - 2 {
            member(self.pool, tag::FIELD_REF, &format!("unused{number}"), "I");
        }
    }

    /// How many of the slots before `index` have an entry in the cache's list for `tag`.
    fn cached_before(&self, index: usize, tag: u8) -> usize {
        let has_one_list = !self.tables.has("ConstantPoolCache::_resolved_field_entries");
        let shares_list = |other: u8| match METHOD_TAGS.contains(&other) {
            true => has_one_list || tag != tag::FIELD_REF,
            false => other == tag::FIELD_REF && (has_one_list || tag == other),
        };
        self.pool.entries[..index].iter().filter(|entry| shares_list(entry.tag())).count()
    }
}

impl Linker for PoolLinker<'_> {
    fn member(&mut self, kind: Member, descriptor: &str) -> u16 {
        let tag = match kind {
            Member::Field => tag::FIELD_REF,
            Member::Method => tag::METHOD_REF,
            Member::InterfaceMethod => tag::INTERFACE_METHOD_REF,
        };
        let index = member(self.pool, tag, "member", descriptor);
        self.cached_before(index.into(), tag) as u16
    }

    fn class(&mut self, name: &str) -> u16 {
        let resolved = (name == "java/lang/Object").then_some(ClassId::OBJECT);
        let tag = if resolved.is_some() { tag::CLASS } else { tag::UNRESOLVED_CLASS };
        let name = self.pool.utf8(name);
        self.pool.intern(Constant::Class { tag, name, resolved })
    }

    fn number(&mut self, is_long: bool) -> u16 {
        let tag = if is_long { tag::LONG } else { tag::INTEGER };
        self.pool.intern(Constant::Number { tag, bits: 1 << 20 })
    }

    fn string(&self) -> Option<u16> {
        let is_string = |&index: &u16| self.pool.entries[usize::from(index)].tag() == tag::STRING;
        self.pool.reference_map.iter().position(is_string).map(|position| position as u16)
    }

    /// Up to JDK 22 the operand is the complement of an index. Up to 20 that is into the one list.
    fn call_site(&self) -> Option<u32> {
        self.pool.entries.iter().find(|entry| entry.tag() == tag::INVOKE_DYNAMIC)?;
        let has = |member| self.tables.has(&format!("ConstantPoolCache::{member}"));
        Some(match (has("_length"), has("_resolved_indy_entries")) {
            (false, _) => 0,
            (true, true) => !0,
            (true, false) => !(self.cached_before(self.pool.entries.len(), tag::FIELD_REF) as u32),
        })
    }
}
