//! What refers to an object: roots and other objects.

use std::collections::BTreeMap;

use serde::Serialize;

use super::path::{Link, describe_root, link};
use super::value::Mention;
use crate::damage::{DamageLog, Decoded};
use crate::graph::edges::Hold;
use crate::graph::{Graph, Strength, referrers};
use crate::hotspot::inheritance::Inheritance;
use crate::hotspot::oop::Oop;
use crate::hotspot::roots::Root;
use crate::report::RootKind;
use crate::space::Address;

/// The references to one object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Referrers {
    /// The object.
    pub object: Mention,
    /// How many roots and references there are of each strength, listed or not.
    pub counts: BTreeMap<Strength, u64>,
    /// The roots that hold it, firmest first.
    pub roots: Vec<RootReferrer>,
    /// The references from reachable objects, firmest first and then in address order.
    pub referrers: Vec<Referrer>,
}

/// A root slot that holds the object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RootReferrer {
    /// Address of the slot.
    pub slot: Address,
    /// What holds the slot.
    pub kind: RootKind,
    /// The same, for people. It may quote text from the core.
    pub root: String,
    /// Whether it keeps the object alive.
    pub strength: Strength,
}

/// One reference to the object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Referrer {
    /// The object that has it.
    #[serde(flatten)]
    pub object: Mention,
    /// Where that has it.
    #[serde(flatten)]
    pub link: Link,
    /// Whether it keeps the object alive.
    pub strength: Strength,
}

/// Lists up to `limit` roots and references.
pub(crate) fn list(
    live: &Graph,
    target: Address,
    limit: usize,
    log: &mut DamageLog,
) -> Decoded<Referrers> {
    let universe = &*live.universe;
    let budget = universe.process.space.listing_budget("referrers");
    let strength = |root: &Root| match root.kind {
        RootKind::Weak => Some(Strength::Weak),
        // The handle of a loader that can be unloaded is listed as a reference from that loader.
        _ => live.is_strong(root).then_some(Strength::Strong),
    };
    let roots = live.roots().iter().filter(|root| root.object == target);
    let mut roots: Vec<_> = roots.filter_map(|root| Some((strength(root)?, root))).collect();
    roots.sort_by_key(|&(strength, _)| strength);
    let (references, mut counts) = referrers::to(live, target, limit);
    roots.iter().for_each(|&(strength, _)| *counts.entry(strength).or_default() += 1);

    let describe = |&(strength, root): &(Strength, &Root)| {
        let text = describe_root(universe, root, log);
        budget.spend(text.len() as u64)?;
        Ok(RootReferrer { slot: root.slot, kind: root.kind, root: text, strength })
    };
    let roots = roots.iter().take(limit).map(describe).collect::<Decoded<_>>()?;
    let inheritance = Inheritance::new(&universe.classes);
    let spell_out = |(from, hold): (Oop<'_>, Hold)| {
        let object = Mention::of(&from, log);
        budget.spend(object.text_bytes())?;
        let link = link(universe, &inheritance, &from, hold, log);
        Ok(Referrer { object, link, strength: Strength::of(&from, hold) })
    };
    let referrers = references.into_iter().map(spell_out).collect::<Decoded<_>>()?;
    Ok(Referrers { object: Mention::of(&universe.object(target)?, log), counts, roots, referrers })
}
