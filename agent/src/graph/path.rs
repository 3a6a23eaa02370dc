//! The chain that best says what holds an object.

use super::Graph;
use super::edges::{Hold, Holding};
use super::shortest::{self, Chain};
use crate::hotspot::roots::Root;
use crate::report::RootKind;
use crate::space::Address;

/// A shortest chain from a root.
pub(crate) struct Path<'a> {
    pub root: &'a Root,
    pub chain: Chain<Hold>,
    /// Whether it keeps the object alive. If not, then no chain does.
    pub is_strong: bool,
}

/// A chain of strong references is preferred, however long. Next comes one from a strong root
/// through a `Reference`, and last one from a weak root.
pub(crate) fn to(live: &Graph, target: Address, max_hops: u64) -> Option<Path<'_>> {
    let mut roots: Vec<_> = live.roots().iter().collect();
    roots.sort_by_key(|root| (preference(root.kind), root.slot));
    let (strong, weak): (Vec<_>, Vec<_>) = roots.into_iter().partition(|root| live.is_strong(root));
    let mut holding = Holding::new(live);
    [(&strong, false), (&strong, true), (&weak, true)].into_iter().find_map(
        |(roots, follows_weak)| {
            holding.follows_weak = follows_weak;
            let starts = roots.iter().map(|root| root.object);
            let chain = shortest::chain(live, starts, &holding, target, max_hops)?;
            let root = roots.iter().find(|root| root.object == chain.start)?;
            Some(Path { root, chain, is_strong: !follows_weak })
        },
    )
}

/// Of two chains of one length, that from the root which says more to a Java programmer wins.
pub(super) fn preference(kind: RootKind) -> u8 {
    match kind {
        RootKind::ClassLoader => 0,
        RootKind::Frame => 1,
        RootKind::JniGlobal | RootKind::JniLocal => 2,
        RootKind::Thread | RootKind::Code => 3,
        RootKind::VmGlobal | RootKind::Weak => 4,
    }
}
