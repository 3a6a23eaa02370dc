//! The few places where memory piles up: where the dominator tree stops being narrow.

use std::cmp::Reverse;

use super::dominators::{Node, Share, TOP, Tree};

/// A pile has at least one part in this many of the heap.
const SMALLEST_PART: u64 = 20;
/// A child that has less than one part in this many of what its class has there is one of a crowd.
const CROWD: u64 = 4;
/// A class that recurs this often, in so many steps down the largest children, is a link.
const LINK_REPEATS: usize = 4;
const LINK_STEPS: usize = 16;

/// Objects that one holder keeps alive, none of which stands out.
pub(crate) struct Pile {
    /// What dominates them. At the top of the tree they are all of one class.
    pub holder: Node,
    /// A typical one of those that have most of the bytes, or else the holder.
    pub member: Node,
    pub bytes: u64,
    /// The children of the holder that are piles, or hold piles, of their own. In order.
    apart: Vec<Node>,
}

impl Pile {
    /// The nodes in it, in order.
    pub(crate) fn nodes(&self, tree: &Tree<'_>) -> impl Iterator<Item = Node> {
        let is_member = move |child: &Node| {
            self.apart.binary_search(child).is_err()
                && (self.holder != TOP || tree.class(*child) == tree.class(self.member))
        };
        let members = tree.children(self.holder).filter(is_member);
        let own = (self.holder != TOP).then_some(self.holder);
        own.into_iter().chain(members.flat_map(|child| child..tree.below(child).end))
    }
}

/// The piles, largest first. No object is in two.
pub(crate) fn find(tree: &Tree<'_>) -> Vec<Pile> {
    let least = (tree.retained(TOP) / SMALLEST_PART).max(1);
    let (mut piles, mut pending) = (Vec::new(), vec![TOP]);
    // This ends a long chain whose classes recur too seldom to pass for a list.
    let mut steps_left = 1000_u32;
    while let Some(holder) = pending.pop() {
        steps_left = steps_left.saturating_sub(1);
        let mut shares = tree.class_shares(tree.children(holder));
        let class = |node: Node| tree.class(node).0 as usize;
        let stands_out = |&child: &Node| {
            tree.retained(child) >= least.max(shares[class(child)].retained / CROWD)
        };
        let mut apart: Vec<_> = tree.children(holder).filter(stands_out).collect();
        if holder != TOP && !apart.is_empty() && (steps_left == 0 || is_link(tree, holder)) {
            apart.clear();
        }
        let mut bytes = tree.retained(holder);
        for &child in &apart {
            bytes -= tree.retained(child);
            shares[class(child)].retained -= tree.retained(child);
            shares[class(child)].instances -= 1;
        }
        // The first that is no smaller than the mean: the first of all is often the VM's own.
        let typical = |(id, share): (usize, &Share)| {
            let mean = share.retained.checked_div(share.instances)?;
            let mut members = tree.children(holder).filter(|it| apart.binary_search(it).is_err());
            members.find(|&child| class(child) == id && tree.retained(child) >= mean)
        };
        if holder == TOP {
            let large = shares.iter().enumerate().filter(|(_, share)| share.retained >= least);
            piles.extend(large.filter_map(|group| {
                let (member, bytes) = (typical(group)?, group.1.retained);
                Some(Pile { holder, member, bytes, apart: apart.clone() })
            }));
        } else if bytes >= least {
            let most = shares.iter().enumerate().max_by_key(|(_, share)| share.retained);
            let member = most.and_then(typical).unwrap_or(holder);
            piles.push(Pile { holder, member, bytes, apart: apart.clone() });
        }
        pending.extend(apart);
    }
    piles.sort_by_key(|pile| (Reverse(pile.bytes), pile.member));
    piles
}

/// Whether `node` starts a linked list or a tree, which is one pile however its bytes are spread.
fn is_link(tree: &Tree<'_>, node: Node) -> bool {
    let largest_child = |&node: &Node| tree.children(node).max_by_key(|&it| tree.retained(it));
    let chain = std::iter::successors(Some(node), largest_child).take(LINK_STEPS);
    chain.filter(|&link| tree.class(link) == tree.class(node)).count() > LINK_REPEATS
}
