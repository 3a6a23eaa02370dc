//! Retained bytes by the field or thread that holds them: a measure that two cores of one program
//! have in common, though every address differs.

use rustc_hash::FxHashMap;

use super::dominators::{Node, Share, TOP, Tree};
use crate::hotspot::class::{Class, ClassId};
use crate::space::Address;

/// A place in the program, as opposed to one in the heap.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    /// The field at this offset in the instances of a class.
    Field(ClassId, u64),
    /// The field at this offset in the mirror of a class.
    Static(ClassId, u64),
    /// The thread whose object this is, with its locals.
    Thread(Address),
    /// Instances of the first class that no one field holds, because several paths lead to them.
    /// All those start within the second class or an instance of it, if there is one.
    Shared(ClassId, Option<ClassId>),
}

/// Each place, a holder that has it, and what it retains.
///
/// The instance fields of the JDK's own classes are left out: to know that `HashMap.table` has
/// grown is to know nothing.
pub(crate) fn places(tree: &Tree<'_>) -> Vec<(Place, Address, Share)> {
    const NONE: u32 = u32::MAX;
    let (live, classes) = (tree.live(), &tree.live().universe.classes);
    let is_programs = |class: &Class| {
        !class.is_array() && live.universe.loader(class).is_ok_and(|loader| loader.is_some())
    };
    let is_thread = |class| classes.lineage(class).any(|it| it.name == "java.lang.Thread");
    let kinds: Vec<_> = classes.all().iter().map(|it| (is_programs(it), is_thread(it))).collect();

    let (mut places, mut ids) = (Vec::new(), FxHashMap::default());
    let mut place_of = vec![NONE; tree.all().end as usize];
    let mut assign = |node: Node, place: Place, holder: Address| {
        if place_of[node as usize] == NONE {
            place_of[node as usize] = *ids.entry(place).or_insert_with(|| {
                places.push((place, holder));
                places.len() as u32 - 1
            });
        }
    };
    tree.for_each_object(|node, object| {
        let (is_programs, is_thread) = kinds[object.class.id.0 as usize];
        let mirrored = object.mirrored();
        if tree.parent(node) == TOP && tree.below(TOP).contains(&node) {
            if is_thread {
                assign(node, Place::Thread(object.address), object.address);
            } else if mirrored.is_none() {
                assign(node, Place::Shared(object.class.id, None), object.address);
            }
        }
        if tree.below(node).is_empty() || !is_programs && mirrored.is_none() {
            return;
        }
        live.for_each_reference(object, |offset, to| {
            if let Some(child) = tree.node_at(to).filter(|&child| tree.parent(child) == node) {
                let place = match mirrored {
                    Some(class) => Place::Static(class.id, offset),
                    None => Place::Field(object.class.id, offset),
                };
                assign(child, place, object.address);
            }
        });
        let within = Some(mirrored.unwrap_or(object.class).id);
        for child in tree.children(node).filter(|_| !is_thread) {
            assign(child, Place::Shared(tree.class(child), within), object.address);
        }
    });
    let nodes = tree.below(TOP).filter(|&node| place_of[node as usize] != NONE);
    let shares = tree.shares(nodes, places.len(), |node| place_of[node as usize] as usize);
    places.into_iter().zip(shares).map(|((place, holder), share)| (place, holder, share)).collect()
}
