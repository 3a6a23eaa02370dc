//! The linked lists in which HotSpot keeps loaders, classes, handles and threads.

use rustc_hash::FxHashSet;

use crate::damage::{Damage, DamageKind, DamageLog};
use crate::space::{Address, AddressSpace};

/// Follows linked lists, and ends one that reaches a node seen before, in it or in an earlier list.
pub(crate) struct ListWalker<'a> {
    space: &'a AddressSpace,
    what: &'static str,
    next: u64,
    seen: FxHashSet<Address>,
}

impl<'a> ListWalker<'a> {
    /// `next` is the offset of the link in a node.
    pub(crate) fn new(space: &'a AddressSpace, what: &'static str, next: u64) -> Self {
        Self { space, what, next, seen: FxHashSet::default() }
    }

    /// The nodes of the list whose first node is named at `head`, as far as they can be read.
    pub(crate) fn walk(&mut self, head: Address, log: &mut DamageLog) -> Vec<Address> {
        let mut nodes = Vec::new();
        let mut link = head;
        loop {
            let node = match self.space.pointer(link) {
                Ok(Address::NULL) => return nodes,
                Ok(node) => node,
                Err(absent) => {
                    log.record(
                        Damage::from(absent)
                            .context(format_args!("a list of {} breaks off", self.what)),
                    );
                    nodes.pop();
                    return nodes;
                }
            };
            // Each node takes a link of its own in the file, however the segments repeat it.
            if !self.seen.insert(node) || self.seen.len() > self.space.core().len() / 8 {
                let message =
                    format!("a list of {} leads back to {node}; the rest of it is lost", self.what);
                log.record(DamageKind::Cycle.at(link, message));
                return nodes;
            }
            nodes.push(node);
            link = node + self.next;
        }
    }
}
