//! From what somebody typed to the class or object that they mean.

use crate::error::Error;
use crate::graph::Graph;
use crate::hotspot::Universe;
use crate::hotspot::class::{Class, external_name};
use crate::report::Generation;
use crate::space::Address;
use crate::zgc::{Offset, Pointer};

const PRIMITIVES: [(&str, char); 8] = [
    ("boolean", 'Z'),
    ("char", 'C'),
    ("float", 'F'),
    ("double", 'D'),
    ("byte", 'B'),
    ("short", 'S'),
    ("int", 'I'),
    ("long", 'J'),
];

/// Why a question about one class or object has no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum QueryError {
    /// The core cannot be decoded.
    #[error(transparent)]
    Core(#[from] Error),
    /// No loaded class has the name.
    #[error("no class named {name} is loaded; {}", match .nearest {
        Some(nearest) => format!("did you mean {nearest}?"),
        None => "`zgc-agent histo` shows how names are spelled".to_owned(),
    })]
    #[non_exhaustive]
    NoSuchClass {
        /// The name that was asked for.
        name: String,
        /// A loaded class whose name is much like it.
        nearest: Option<String>,
    },
    /// An array class was asked for its constant pool.
    #[error("{0} is an array class, which has no constant pool; name the class of its elements")]
    NoConstantPool(String),
    /// No reachable object starts at the address.
    #[error("{address} {reason}")]
    #[non_exhaustive]
    NoSuchObject {
        /// The address that was asked for.
        address: Address,
        /// What is there instead, and what to try.
        reason: String,
    },
}

/// Every class called `name`, as `jcmd`, a class file or Java source spells it, oldest first.
pub(crate) fn classes_named<'a>(
    universe: &'a Universe,
    name: &str,
) -> Result<Vec<&'a Class>, QueryError> {
    let spellings = [name.to_owned(), name.trim().to_owned(), as_jcmd_spells(name.trim())];
    let all = universe.classes.all().iter().rev();
    let named = |name: &String| all.clone().filter(|class| class.name == *name).collect();
    spellings.iter().map(named).find(|found: &Vec<_>| !found.is_empty()).ok_or_else(|| {
        let loosely = |name: &str| name.to_lowercase().replace(['$', '/'], ".");
        let wanted = loosely(&spellings[2]);
        let near = all.map(|class| (loosely(&class.name), &class.name));
        let near = near.filter(|(loose, _)| loose.contains(&wanted));
        let best = near.min_by_key(|(loose, _)| (!loose.ends_with(&wanted), loose.len()));
        let nearest = best.map(|(_, name)| name.clone());
        QueryError::NoSuchClass { name: name.to_owned(), nearest }
    })
}

fn as_jcmd_spells(name: &str) -> String {
    // A row of the histogram ends in the module.
    let name = name.split_once(" (").map_or(name, |(name, _)| name);
    let element = name.trim_end_matches("[]");
    let brackets = "[".repeat((name.len() - element.len()) / 2);
    let element = external_name(&element.replace("/0x", "+0x"), true);
    match PRIMITIVES.iter().find(|(keyword, _)| *keyword == element) {
        _ if brackets.is_empty() => element,
        Some((_, letter)) => format!("{brackets}{letter}"),
        None => format!("{brackets}L{element};"),
    }
}

/// A descriptor such as `[Ljava/lang/String;`, as Java source spells the type.
pub(super) fn source_type(descriptor: &str) -> String {
    let element = descriptor.trim_start_matches('[');
    let primitive = PRIMITIVES.iter().find(|(_, letter)| element.chars().eq([*letter]));
    let class = element.strip_prefix('L').and_then(|class| class.strip_suffix(';'));
    let name = primitive.map(|(keyword, _)| *keyword).or(class).unwrap_or(element);
    name.replace('/', ".") + &"[]".repeat(descriptor.len() - element.len())
}

/// The reachable object that `word` stands for: its address, or a coloured pointer to it.
///
/// The error says what `word` is instead, such as an address inside an object.
pub(crate) fn identify(live: &Graph, word: u64) -> Result<Address, QueryError> {
    let heap = &live.universe.heap;
    // In single-generation ZGC an address is a pointer too, and a stale one could lead
    // elsewhere. The addresses that the agent prints must mean what they say.
    let printed = heap.offset_of(Address(word)).map(|offset| heap.address_of(offset));
    let printed = printed.filter(|address| address.0 == word);
    let resolved = heap.resolve(Pointer(word)).ok().flatten();
    let found = printed.into_iter().chain(resolved).find(|&address| live.contains(address));
    found.ok_or_else(|| {
        let address = Address(word);
        let reason = match resolved.filter(|_| printed.is_none()) {
            Some(target) => {
                format!("is a coloured pointer to {target}, which {}", diagnose(live, target))
            }
            None => diagnose(live, address),
        };
        QueryError::NoSuchObject { address, reason }
    })
}

/// What is at `address`, where no reachable object starts.
fn diagnose(live: &Graph, address: Address) -> String {
    const ADVICE: &str = "`zgc-agent histo --class NAME` lists the addresses of objects";
    let (universe, heap) = (&live.universe, &live.universe.heap);
    let Some(offset) = heap.offset_of(address) else {
        let as_offset = heap.address_of(Offset(address.0));
        return match universe.classes.at(address) {
            _ if address.is_null() => format!("is null; {ADVICE}"),
            Some(class) => format!("is the Klass of {}; try `zgc-agent class`", class.name),
            None if live.contains(as_offset) => format!("is a heap offset; try {as_offset}"),
            None => format!("is neither in the Java heap nor a pointer into it; {ADVICE}"),
        };
    };
    let address = heap.address_of(offset);
    let page = heap.pages().iter().position(|page| (page.start..page.end()).contains(&offset));
    let before = page.and_then(|page| {
        live.objects_in(page).take_while(|object| object.address < address).last()
    });
    if let Some(outer) = before.filter(|outer| address < outer.address + outer.size) {
        let (within, name) = (address.since(outer.address), &outer.class.name);
        return format!("is {within} bytes inside a {name}; try {}", outer.address);
    }
    match (moved_to(live, offset), universe.object(address), page) {
        (Some(to), ..) => format!("is where an object was until ZGC moved it; try {to}"),
        (_, Ok(dead), _) => format!(
            "is unreachable: it looks like a {}, but no root leads to it, so it is garbage",
            dead.class.name
        ),
        (.., Some(_)) => format!("is in a page, but in no reachable object; {ADVICE}"),
        (.., None) => format!("is in a part of the heap that is not in use; {ADVICE}"),
    }
}

fn moved_to(live: &Graph, from: Offset) -> Option<Address> {
    let heap = &live.universe.heap;
    let tables = [Generation::Young, Generation::Old].map(|of| heap.forwarding_at(of, from));
    let mut moves =
        tables.into_iter().flatten().flat_map(|of| heap.relocations(of, &mut <_>::default()));
    let to = heap.address_of(moves.find(|moved| moved.from == from)?.to);
    live.contains(to).then_some(to)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_taken_in_any_spelling() {
        for (typed, meant) in [
            ("java/util/Map$Entry", "java.util.Map$Entry"),
            ("int[][]", "[[I"),
            ("java.lang.String[]", "[Ljava.lang.String;"),
            ("[B (java.base@25.0.2)", "[B"),
            ("a/B$$Lambda/0x00007f0000001000", "a.B$$Lambda/0x00007f0000001000"),
        ] {
            assert_eq!(as_jcmd_spells(typed), meant);
        }
    }

    #[test]
    fn descriptors_read_as_source() {
        assert_eq!(source_type("[[J"), "long[][]");
        assert_eq!(source_type("LI;"), "I");
        assert_eq!(source_type("[Ljava/lang/String;"), "java.lang.String[]");
    }
}
