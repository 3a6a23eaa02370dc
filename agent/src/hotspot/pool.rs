//! Constant pools: their entries and bootstrap methods, and the objects that they resolved to.

use super::Universe;
use super::class::{BasicType, Class, REFERENCE_BYTES, Shape};
use super::encoding::{array_bytes, u16s};
use super::oop::Oop;
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::profile::BootstrapMethods;
use crate::profile::ResolvedReferences;
use crate::report::{BootstrapMethod, ConstantPool, Hex, PoolEntry};
use crate::space::{Address, Budget, words};

/// The class file's tags, and from 100 on HotSpot's own.
pub(crate) mod tag {
    pub const UNUSED: u8 = 0;
    pub const UTF8: u8 = 1;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD: u8 = 9;
    pub const METHOD: u8 = 10;
    pub const INTERFACE_METHOD: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC: u8 = 17;
    pub const INVOKE_DYNAMIC: u8 = 18;
    pub const UNRESOLVED_CLASS: u8 = 100;
    pub const FAILED_CLASS: u8 = 103;
    pub const FAILED_METHOD_HANDLE: u8 = 104;
    pub const FAILED_METHOD_TYPE: u8 = 105;
    pub const FAILED_DYNAMIC: u8 = 106;

    /// The tag that the class file had, before HotSpot noted how resolution went.
    pub fn in_class_file(tag: u8) -> u8 {
        match tag {
            UNRESOLVED_CLASS | FAILED_CLASS => CLASS,
            FAILED_METHOD_HANDLE => METHOD_HANDLE,
            FAILED_METHOD_TYPE => METHOD_TYPE,
            FAILED_DYNAMIC => DYNAMIC,
            other => other,
        }
    }
}

/// The entries that `ldc` turns into an object.
const OBJECT_TAGS: &[u8] = &[tag::STRING, tag::METHOD_HANDLE, tag::METHOD_TYPE, tag::DYNAMIC];
const MEMBER_TAGS: &[u8] = &[tag::FIELD, tag::METHOD, tag::INTERFACE_METHOD];

/// One `ConstantPool`, whose header has been checked.
pub(crate) struct Pool<'a> {
    pub(super) universe: &'a Universe,
    pub(super) budget: &'a Budget,
    holder: &'a Class,
    pub address: Address,
    /// Its `ConstantPoolCache`, which is null until the class is linked.
    pub cache: Address,
    tags: Vec<u8>,
    slots: Vec<u64>,
}

impl<'a> Pool<'a> {
    /// The pool of `class`, which is no array class. What is read from it comes out of `budget`.
    pub(crate) fn of(
        universe: &'a Universe,
        class: &'a Class,
        budget: &'a Budget,
    ) -> Decoded<Self> {
        let (process, space) = (&universe.process, &universe.process.space);
        let address =
            space.pointer(class.address + process.offset("InstanceKlass::_constants")?)?;
        let member = |name| -> Decoded<Address> { Ok(address + process.offset(name)?) };
        let read = || {
            let length = space.u32(member("ConstantPool::_length")?)?;
            let tags = space.pointer(member("ConstantPool::_tags")?)?;
            let tag_count = space.u32(tags)?;
            if length != tag_count || !(1..=1 << u16::BITS).contains(&length) {
                return Err(bad(format!("it claims {length} entries and {tag_count} tags")));
            }
            let holder = space.pointer(member("ConstantPool::_pool_holder")?)?;
            if holder != class.address {
                return Err(bad(format!("it names {holder} as its holder")));
            }
            budget.spend(u64::from(length) * size_of::<PoolEntry>() as u64)?;
            let slots =
                space.bytes(address + process.size_of("ConstantPool")?, 8 * u64::from(length))?;
            Ok(Self {
                universe,
                budget,
                holder: class,
                address,
                cache: space.pointer(member("ConstantPool::_cache")?)?,
                tags: array_bytes(space, tags, 1)?.into_owned(),
                slots: words(&slots).collect(),
            })
        };
        read().map_err(|damage| in_pool(damage, class, address))
    }

    /// All that the report says of a pool. A damaged entry or list is left out.
    pub(crate) fn read(&self, log: &mut DamageLog) -> Decoded<ConstantPool> {
        self.budget.spend(self.holder.name.len() as u64)?;
        let bootstrap_methods = self.salvage(self.bootstrap_methods(), log);
        let bootstrap_count = bootstrap_methods.as_ref().map_or(usize::MAX, Vec::len);
        let mut entries = Vec::new();
        for (index, _) in (0..=u16::MAX).zip(&self.tags).filter(|(_, tag)| **tag != tag::UNUSED) {
            match self.entry(index, bootstrap_count) {
                Ok(entry) => entries.push(entry),
                Err(damage) if damage.kind() == DamageKind::LimitExceeded => return Err(damage),
                Err(damage) => {
                    // The message repeats the holder's name, which can be long.
                    self.budget.spend(self.holder.name.len() as u64)?;
                    log.record(self.blame(damage.context(format_args!("entry #{index}"))));
                }
            }
        }
        let resolved_references = self.resolved_references(log);
        Ok(ConstantPool {
            class: self.holder.address.into(),
            holder: self.holder.name.clone(),
            length: self.tags.len() as u32,
            entries,
            bootstrap_methods: bootstrap_methods.unwrap_or_default(),
            resolved_references: log.salvage(resolved_references).unwrap_or_default(),
            reference_map: self.salvage(self.reference_map(), log).unwrap_or_default(),
        })
    }

    pub(super) fn salvage<T>(&self, part: Decoded<T>, log: &mut DamageLog) -> Option<T> {
        log.salvage(part.map_err(|damage| self.blame(damage)))
    }

    fn blame(&self, damage: Damage) -> Damage {
        in_pool(damage, self.holder, self.address)
    }

    /// The pointer in the member `name` of the structure at `owner`.
    pub(super) fn pointer(&self, owner: Address, name: &str) -> Decoded<Address> {
        self.universe.process.pointer(owner, name)
    }

    /// Gives `index` back if the entry there has one of `tags`.
    pub(super) fn expect(&self, index: u16, tags: &[u8]) -> Decoded<u16> {
        match self.tags.get(usize::from(index)) {
            Some(&found) if tags.contains(&tag::in_class_file(found)) => Ok(index),
            Some(found) => Err(bad(format!("#{index} has the tag {found}, not one of {tags:?}"))),
            None => Err(bad(format!("#{index} is past the pool's end"))),
        }
    }

    fn entry(&self, index: u16, bootstrap_count: usize) -> Decoded<PoolEntry> {
        let (tag, slot) = (self.tags[usize::from(index)], self.slots[usize::from(index)]);
        let mut entry = PoolEntry { index, tag, text: None, bits: None, operands: Vec::new() };
        match tag {
            tag::UTF8 => entry.text = Some(self.text(Address(slot))?),
            // JDK 11 sets the lowest bit where an anonymous class has an object in a string's place.
            tag::STRING => entry.text = Some(self.text(Address(slot & !1))?),
            tag::INTEGER | tag::FLOAT => entry.bits = Some(Hex((slot as u32).into())),
            tag::LONG | tag::DOUBLE => entry.bits = Some(Hex(slot)),
            _ => entry.operands = self.operands(tag, slot, bootstrap_count)?,
        }
        Ok(entry)
    }

    fn text(&self, symbol: Address) -> Decoded<String> {
        let text = self.universe.classes.symbols().text(&self.universe.process.space, symbol)?;
        self.budget.spend(text.len() as u64).map(|()| text)
    }

    fn operands(&self, tag: u8, slot: u64, bootstrap_count: usize) -> Decoded<Vec<u16>> {
        let (low, high) = (slot as u16, (slot >> 16) as u16);
        let utf8 = |index| self.expect(index, &[tag::UTF8]);
        let name_and_type = |index| self.expect(index, &[tag::NAME_AND_TYPE]);
        Ok(match tag::in_class_file(tag) {
            // The low half indexes the resolved classes, which the class file knows nothing of.
            tag::CLASS => vec![utf8(high)?],
            tag::FIELD | tag::METHOD | tag::INTERFACE_METHOD => {
                vec![self.expect(low, &[tag::CLASS])?, name_and_type(high)?]
            }
            tag::NAME_AND_TYPE => vec![utf8(low)?, utf8(high)?],
            tag::METHOD_HANDLE => vec![low, self.expect(high, MEMBER_TAGS)?],
            tag::METHOD_TYPE => vec![utf8(low)?],
            tag::DYNAMIC | tag::INVOKE_DYNAMIC if usize::from(low) >= bootstrap_count => {
                return Err(bad(format!("there is no bootstrap method {low}")));
            }
            tag::DYNAMIC | tag::INVOKE_DYNAMIC => vec![low, name_and_type(high)?],
            _ => return Err(bad(format!("there is no tag {tag}"))),
        })
    }

    /// The contents of an `Array` whose elements have `element_bytes`, in pieces of 16 bits.
    fn u16s(&self, array: Address, element_bytes: u64) -> Decoded<Vec<u16>> {
        let space = &self.universe.process.space;
        if let Some(array) = array.non_null() {
            let bytes = element_bytes * u64::from(space.u32(array)?);
            space.require(array, bytes)?;
            self.budget.spend(bytes)?;
        }
        Ok(u16s(&array_bytes(space, array, element_bytes)?))
    }

    /// The position of each bootstrap method, and the array that they are positions in.
    fn bootstrap_table(&self) -> Decoded<(Vec<usize>, Vec<u16>)> {
        let process = &self.universe.process;
        let position = |&[low, high]: &[u16; 2]| usize::from(high) << 16 | usize::from(low);
        let positions = |table: &[u16]| table.as_chunks().0.iter().map(position).collect();
        if process.profile.hotspot.bootstrap_methods == BootstrapMethods::Operands {
            let operands = self.u16s(self.pointer(self.address, "ConstantPool::_operands")?, 2)?;
            let table_end = operands.first_chunk().map_or(operands.len(), position);
            return Ok((positions(operands.get(..table_end).ok_or_else(outside)?), operands));
        }
        let entries = self.address + process.offset("ConstantPool::_bsm_entries")?;
        let table = self.u16s(self.pointer(entries, "BSMAttributeEntries::_offsets")?, 4)?;
        let methods = self.pointer(entries, "BSMAttributeEntries::_bootstrap_methods")?;
        Ok((positions(&table), self.u16s(methods, 2)?))
    }

    fn bootstrap_methods(&self) -> Decoded<Vec<BootstrapMethod>> {
        let (positions, operands) = self.bootstrap_table()?;
        let specifier = |start: usize| {
            let specifier = operands.get(start..).and_then(<[_]>::split_first_chunk);
            let (&[method, count], rest) = specifier.ok_or_else(outside)?;
            let arguments = rest.get(..count.into()).ok_or_else(outside)?.to_vec();
            self.budget.spend((size_of::<BootstrapMethod>() + 2 * arguments.len()) as u64)?;
            if let Some(wild) = arguments.iter().find(|&&at| usize::from(at) >= self.tags.len()) {
                return Err(bad(format!("the bootstrap argument #{wild} is past the pool's end")));
            }
            Ok(BootstrapMethod { method: self.expect(method, &[tag::METHOD_HANDLE])?, arguments })
        };
        positions.into_iter().map(specifier).collect()
    }

    /// The pointer in one of the members for resolved references. It is null until there are any.
    fn resolved(&self, member: &str) -> Decoded<Address> {
        let (owner, kind) = match self.universe.process.profile.hotspot.resolved_references {
            ResolvedReferences::InPool => (self.address, "ConstantPool"),
            ResolvedReferences::InCache => (self.cache, "ConstantPoolCache"),
        };
        let pointer = |owner| self.pointer(owner, &format!("{kind}::{member}"));
        owner.non_null().map_or(Ok(Address::NULL), pointer)
    }

    fn reference_map(&self) -> Decoded<Vec<u16>> {
        let map = self.resolved("_reference_map")?;
        let indexes = self.u16s(map, 2)?.into_iter().map(|index| self.expect(index, OBJECT_TAGS));
        indexes.collect::<Decoded<_>>().map_err(|damage| damage.context("the reference map"))
    }

    /// The array of the objects that strings, method handles and call sites resolved to.
    pub(crate) fn reference_array(&self) -> Decoded<Option<Oop<'a>>> {
        let handle = self.resolved("_resolved_references");
        let array = handle.and_then(|handle| self.universe.object_in_slot(handle));
        array.map_err(|damage| self.blame(damage.context("the resolved references")))
    }

    fn resolved_references(&self, log: &mut DamageLog) -> Decoded<Vec<Hex>> {
        let Some(array) = self.reference_array()? else { return Ok(Vec::new()) };
        let Shape::Array { base, element: BasicType::Reference } = array.class.shape else {
            let message = format!("its resolved references are a {}", array.class.name);
            return Err(self.blame(bad(message)));
        };
        self.budget.spend(array.size)?;
        let slots = (0..u64::from(array.length)).map(|at| u64::from(base) + at * REFERENCE_BYTES);
        let objects = slots.map(|slot| log.salvage(array.follow(slot)).flatten());
        Ok(objects.map(|object| object.map_or(Hex(0), |object| object.address.into())).collect())
    }
}

pub(super) fn bad(message: impl Into<String>) -> Damage {
    DamageKind::BadConstantPool.because(message)
}

fn outside() -> Damage {
    bad("a bootstrap method lies outside the operands")
}

/// Blames the pool, unless the fault is vmStructs' or the whole core's.
fn in_pool(damage: Damage, holder: &Class, pool: Address) -> Damage {
    match damage.kind() {
        DamageKind::MissingField | DamageKind::BadFieldOffset | DamageKind::LimitExceeded => damage,
        _ => damage
            .context(format_args!("the constant pool of {}", holder.name))
            .blame(DamageKind::BadConstantPool, pool),
    }
}
