//! What grew between two cores of one program. Addresses differ, so all is matched by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::path::{Link, link};
use super::value::Mention;
use crate::damage::{DamageLog, Decoded};
use crate::graph::dominators::Tree;
use crate::graph::edges::Hold;
use crate::graph::holders::{self, Place};
use crate::hotspot::Universe;
use crate::hotspot::class::ClassId;
use crate::hotspot::inheritance::Inheritance;
use crate::space::Address;

/// A heap's bytes by class and by holder. It outlives its core, so only one need be open at a time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    classes: BTreeMap<String, Amount>,
    holders: BTreeMap<String, Amount>,
}

/// So many objects, of so many bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Amount {
    /// The instances of a class, or the objects in a holder's field.
    pub objects: u64,
    /// The size of those instances, or what those objects retain.
    pub bytes: u64,
}

/// How one class or holder differs between two heaps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Which one. It quotes text from the core.
    pub name: String,
    /// By how many bytes it grew. It is negative if it shrank.
    pub growth: i64,
    /// What it had.
    pub old: Amount,
    /// What it has.
    pub new: Amount,
}

/// All that differs between two heaps, with what grew most first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Growth {
    /// By static field, field of the program's own classes, or thread. One holder can lie within
    /// another, so these do not add up.
    pub holders: Vec<Change>,
    /// By class. Classes of one name count together.
    pub classes: Vec<Change>,
}

impl Census {
    /// What has changed since `old`.
    pub fn since(&self, old: &Self) -> Growth {
        Growth {
            holders: changes(&old.holders, &self.holders),
            classes: changes(&old.classes, &self.classes),
        }
    }
}

fn changes(old: &BTreeMap<String, Amount>, new: &BTreeMap<String, Amount>) -> Vec<Change> {
    let names = new.keys().chain(old.keys().filter(|name| !new.contains_key(*name)));
    let change = |name: &String| {
        let [old, new] = [old, new].map(|it| it.get(name).copied().unwrap_or_default());
        let growth = new.bytes.wrapping_sub(old.bytes).cast_signed();
        (old != new).then(|| Change { name: name.clone(), growth, old, new })
    };
    let mut changes: Vec<_> = names.filter_map(change).collect();
    changes.sort_by_key(|change| Reverse(change.growth));
    changes
}

pub(super) fn census(tree: &Tree<'_>, log: &mut DamageLog) -> Census {
    let (universe, mut census) = (&*tree.live().universe, Census::default());
    let add = |amounts: &mut BTreeMap<_, Amount>, name, objects, bytes| {
        let amount = amounts.entry(name).or_default();
        *amount = Amount { objects: amount.objects + objects, bytes: amount.bytes + bytes };
    };
    let classes = universe.classes.all().iter().zip(&tree.live().counts);
    for (class, count) in classes.filter(|(_, count)| count.instances > 0) {
        add(&mut census.classes, lasting_name(&class.name), count.instances, count.bytes);
    }
    let inheritance = Inheritance::new(&universe.classes);
    let budget = universe.process.space.listing_budget("holders");
    for (place, holder, share) in holders::places(tree) {
        let name = name_of(universe, &inheritance, place, holder, log);
        let name = name.and_then(|name| budget.spend(name.len() as u64).map(|()| name));
        let Some(name) = log.salvage(name) else { break };
        add(&mut census.holders, name, share.instances, share.retained);
    }
    census
}

fn name_of(
    universe: &Universe,
    inheritance: &Inheritance<'_>,
    place: Place,
    holder: Address,
    log: &mut DamageLog,
) -> Decoded<String> {
    let (holder, name) = (universe.object(holder)?, |id: ClassId| &universe.classes[id].name);
    Ok(match place {
        Place::Field(class, offset) | Place::Static(class, offset) => {
            let class = lasting_name(name(class));
            match link(universe, inheritance, &holder, Hold::Slot(offset), log) {
                Link::Static(field) => format!("static {class}.{field}"),
                Link::Field(field) if holder.mirrored().is_some() => {
                    format!("{class}.class.{field}")
                }
                Link::Field(field) => format!("{class}.{field}"),
                unnamed => format!("{class} {unnamed}"),
            }
        }
        Place::Thread(_) => {
            format!("thread \"{}\"", Mention::of(&holder, log).text.unwrap_or_default())
        }
        Place::Shared(class, None) => format!("{} held from the roots", lasting_name(name(class))),
        Place::Shared(class, Some(within)) => {
            format!("{} shared within {}", lasting_name(name(class)), lasting_name(name(within)))
        }
    })
}

/// A class's name without the address that ends a hidden one's, which differs from run to run.
fn lasting_name(name: &str) -> String {
    match name.rsplit_once("/0x") {
        Some((stem, rest)) => {
            stem.to_owned() + rest.trim_start_matches(|c: char| c.is_ascii_hexdigit())
        }
        None => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_hidden_class_loses_its_address() {
        assert_eq!(super::lasting_name("a.B$$Lambda/0x00007f00000010a0"), "a.B$$Lambda");
        assert_eq!(super::lasting_name("[La.B/0x00007f0000001000;"), "[La.B;");
    }
}
