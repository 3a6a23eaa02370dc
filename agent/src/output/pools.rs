//! Constant pools, in the manner of `javap -v`.

use serde::Serialize;

use super::query::{QueryError, classes_named};
use super::value::Value;
use crate::damage::{DamageLog, Decoded};
use crate::hotspot::Universe;
use crate::hotspot::class::{BasicType, Class};
use crate::hotspot::pool::{Pool, tag};
use crate::hotspot::pool_cache::{Cache, CacheTable};
use crate::report::{self, BootstrapMethod, PoolEntry};
use crate::space::{Address, Budget};

/// The names of a method handle's kinds, from 1 on.
const HANDLE_KINDS: [&str; 9] = [
    "getField",
    "getStatic",
    "putField",
    "putStatic",
    "invokeVirtual",
    "invokeStatic",
    "invokeSpecial",
    "newInvokeSpecial",
    "invokeInterface",
];

/// The constant pool of a class, as the JVM has linked it so far.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PoolListing {
    /// The name of its class.
    pub holder: String,
    /// Address of that class's `InstanceKlass`.
    pub class: Address,
    /// Address of the `ConstantPool`.
    pub address: Address,
    /// Number of slots, slot 0 included.
    pub length: u32,
    /// Every slot in use, in order.
    pub entries: Vec<Constant>,
    /// The bootstrap specifiers, which HotSpot calls the operands.
    pub bootstrap_methods: Vec<BootstrapMethod>,
    /// Address of the `ConstantPoolCache`, once the class is linked.
    pub cache: Option<Address>,
    /// The tables of the cache.
    pub cache_tables: Vec<CacheTable>,
    /// The objects that entries have resolved to, by object index, and then those of call sites.
    pub resolved_references: Vec<Value>,
    /// The pool index for each object index. [`Constant::object_index`] leads back.
    pub reference_map: Vec<u16>,
}

/// One entry of a constant pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Constant {
    /// Its index, tag and contents.
    #[serde(flatten)]
    pub entry: PoolEntry,
    /// The class file's name for its tag, such as `Methodref`.
    pub kind: &'static str,
    /// `unresolved` or `failed`, where HotSpot's tag says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<&'static str>,
    /// What it stands for, with the indexes followed, such as `java/lang/Object."<init>":()V`.
    pub meaning: String,
    /// Its position among the resolved references.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object_index: Option<usize>,
}

impl PoolListing {
    /// The entry at the pool index `index`.
    pub fn entry(&self, index: u16) -> Option<&Constant> {
        self.position(index).map(|position| &self.entries[position])
    }

    fn position(&self, index: u16) -> Option<usize> {
        self.entries.binary_search_by_key(&index, |constant| constant.entry.index).ok()
    }
}

/// The constant pool of each class called `name`.
pub(crate) fn named(
    universe: &Universe,
    name: &str,
    log: &mut DamageLog,
) -> Result<Vec<PoolListing>, QueryError> {
    let classes = classes_named(universe, name)?;
    if let Some(array) = classes.iter().find(|class| class.is_array()) {
        return Err(QueryError::NoConstantPool(array.name.clone()));
    }
    let budget = universe.process.space.listing_budget("constant pools");
    let list =
        |class| universe.classes.read_class(class, log, |log| list(universe, class, &budget, log));
    let pools: Vec<_> = classes.into_iter().filter_map(list).collect();
    if pools.is_empty() && log.is_empty() {
        // The JVM has only begun to load the class.
        return Err(QueryError::NoSuchClass { name: name.to_owned(), nearest: None });
    }
    Ok(pools)
}

/// The report's section.
pub(crate) fn section(universe: &Universe, log: &mut DamageLog) -> Vec<report::ConstantPool> {
    let budget = universe.process.space.listing_budget("constant pools");
    let item = |class| {
        universe.classes.read_class(class, log, |log| {
            let pool = Pool::of(universe, class, &budget)?;
            // The report leaves the cache out, but damage to it is still damage.
            Cache(&pool).tables(log);
            pool.read(log)
        })
    };
    universe.classes.all().iter().filter(|class| !class.is_array()).filter_map(item).collect()
}

fn list(
    universe: &Universe,
    class: &Class,
    budget: &Budget,
    log: &mut DamageLog,
) -> Decoded<PoolListing> {
    let pool = Pool::of(universe, class, budget)?;
    let raw = pool.read(log)?;
    let constants = raw.entries.iter().map(|entry| {
        let meaning = meaning(&raw.entries, entry);
        budget.spend(meaning.len() as u64)?;
        let (kind, state) = (kind(entry.tag), state(entry.tag));
        Ok(Constant { entry: entry.clone(), kind, state, meaning, object_index: None })
    });
    let objects = raw.resolved_references.iter().map(|object| {
        let value = Value::new(universe, Some(object.0), BasicType::Reference, log);
        budget.spend(size_of::<Value>() as u64 + value.text_bytes()).map(|()| value)
    });
    let mut listing = PoolListing {
        holder: raw.holder,
        class: class.address,
        address: pool.address,
        length: raw.length,
        entries: constants.collect::<Decoded<_>>()?,
        bootstrap_methods: raw.bootstrap_methods,
        resolved_references: objects.collect::<Decoded<_>>()?,
        cache: pool.cache.non_null(),
        cache_tables: Cache(&pool).tables(log),
        reference_map: raw.reference_map,
    };
    for (object_index, &index) in listing.reference_map.iter().enumerate() {
        if let Some(position) = listing.position(index) {
            listing.entries[position].object_index = Some(object_index);
        }
    }
    Ok(listing)
}

fn kind(tag: u8) -> &'static str {
    match tag::in_class_file(tag) {
        tag::UTF8 => "Utf8",
        tag::INTEGER => "Integer",
        tag::FLOAT => "Float",
        tag::LONG => "Long",
        tag::DOUBLE => "Double",
        tag::CLASS => "Class",
        tag::STRING => "String",
        tag::FIELD => "Fieldref",
        tag::METHOD => "Methodref",
        tag::INTERFACE_METHOD => "InterfaceMethodref",
        tag::NAME_AND_TYPE => "NameAndType",
        tag::METHOD_HANDLE => "MethodHandle",
        tag::METHOD_TYPE => "MethodType",
        tag::DYNAMIC => "Dynamic",
        tag::INVOKE_DYNAMIC => "InvokeDynamic",
        _ => "Unknown",
    }
}

fn state(tag: u8) -> Option<&'static str> {
    match tag {
        tag::UNRESOLVED_CLASS => Some("unresolved"),
        tag::FAILED_CLASS..=tag::FAILED_DYNAMIC => Some("failed"),
        _ => None,
    }
}

/// The recursion is shallow, because each entry was checked to name only simpler kinds.
fn meaning(entries: &[PoolEntry], entry: &PoolEntry) -> String {
    let at = |index: u16| match entries.binary_search_by_key(&index, |entry| entry.index) {
        Ok(position) => meaning(entries, &entries[position]),
        Err(_) => "?".to_owned(),
    };
    let bits = entry.bits.unwrap_or_default().0;
    match (tag::in_class_file(entry.tag), entry.operands.as_slice()) {
        (tag::INTEGER, _) => (bits as i32).to_string(),
        (tag::FLOAT, _) => format!("{:?}f", f32::from_bits(bits as u32)),
        (tag::LONG, _) => format!("{}l", bits as i64),
        (tag::DOUBLE, _) => format!("{:?}d", f64::from_bits(bits)),
        (tag::CLASS, &[name]) => quoted(at(name)),
        (tag::METHOD_TYPE, &[descriptor]) => at(descriptor),
        (tag::NAME_AND_TYPE, &[name, descriptor]) => {
            format!("{}:{}", quoted(at(name)), at(descriptor))
        }
        (tag::METHOD_HANDLE, &[kind, member]) => {
            let kind = HANDLE_KINDS.get(usize::from(kind).wrapping_sub(1)).unwrap_or(&"?");
            format!("REF_{kind} {}", at(member))
        }
        (tag::DYNAMIC | tag::INVOKE_DYNAMIC, &[bootstrap, site]) => {
            format!("#{bootstrap}:{}", at(site))
        }
        (_, &[class, member]) => format!("{}.{}", at(class), at(member)),
        _ => entry.text.clone().unwrap_or_default(),
    }
}

/// Quotes a name that Java source could not spell, such as `<init>` or `[I`.
fn quoted(name: String) -> String {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_$/".contains(c));
    if is_plain { name } else { format!("\"{name}\"") }
}
