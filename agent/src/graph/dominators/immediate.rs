//! The immediate dominators of a graph of numbers, by the Semi-NCA algorithm of Georgiadis.
//!
//! Time is O(m log n) at worst, and nothing recurses. Each step frees what the next does not need.

use super::forest::Forest;
use crate::space::prefetch;

/// A target that is no node.
pub(super) const NOWHERE: u32 = u32::MAX;
/// The vertex of a node that the roots do not reach.
pub(super) const UNREACHED: u32 = 0;
/// The vertex that leads to every root.
pub(super) const START: u32 = 1;

/// How many steps ahead a loop asks for memory.
const LOOKAHEAD: usize = 16;

/// A graph whose nodes are numbered from 0.
pub(super) struct Adjacency {
    pub roots: Vec<u32>,
    /// By node: where its part of `targets` ends.
    pub ends: Vec<u32>,
    pub targets: Vec<u32>,
}

/// A *vertex* is a node's number in a depth-first search, so it comes after its dominators.
pub(super) struct Dominance {
    /// By node.
    pub vertex: Vec<u32>,
    /// By vertex.
    pub dominator: Vec<u32>,
}

/// A depth-first search.
struct Search {
    vertex: Vec<u32>,
    parent: Vec<u32>,
    /// The edges that are not in its tree: the target's vertex above the source's.
    other_edges: Vec<u64>,
}

pub(super) fn dominators(graph: Adjacency) -> Dominance {
    let Search { vertex, parent, other_edges } = search(graph);
    let semi = semidominators(&parent, other_edges);
    Dominance { vertex, dominator: nearest_ancestors(parent, &semi) }
}

fn search(Adjacency { roots, ends, targets }: Adjacency) -> Search {
    // A root's dominator is known, so the edges into it are dropped. They are many: each instance
    // of a class that can be unloaded has one to its mirror.
    const IS_ROOT: u32 = 1 << 31;
    let mut vertex = vec![UNREACHED; ends.len()];
    roots.iter().for_each(|&root| vertex[root as usize] = IS_ROOT);
    let mut parent = Vec::with_capacity(ends.len() + 2);
    parent.extend([UNREACHED; 2]);
    let mut other_edges = Vec::new();
    let mut pending: Vec<_> = roots.iter().rev().map(|&root| (START, root)).collect();
    while let Some((from, node)) = pending.pop() {
        if let Some(&(_, soon)) = pending.get(pending.len().wrapping_sub(LOOKAHEAD)) {
            vertex.get(soon as usize).map(prefetch);
        }
        let Some(to) = vertex.get_mut(node as usize) else { continue };
        if *to == if from == START { IS_ROOT } else { UNREACHED } {
            let new = parent.len() as u32;
            *to |= new;
            parent.push(from);
            let start = node.checked_sub(1).map_or(0, |before| ends[before as usize]);
            let own = &targets[start as usize..ends[node as usize] as usize];
            pending.extend(own.iter().rev().map(|&target| (new, target)));
        } else if *to & IS_ROOT == 0 {
            other_edges.push(u64::from(*to) << 32 | u64::from(from));
        }
    }
    roots.iter().for_each(|&root| vertex[root as usize] &= !IS_ROOT);
    Search { vertex, parent, other_edges }
}

/// For each vertex, the earliest one with a path to it through later vertices alone.
fn semidominators(parent: &[u32], mut edges: Vec<u64>) -> Vec<u32> {
    let mut semi = parent.to_vec();
    if edges.is_empty() {
        return semi;
    }
    edges.sort_unstable();
    let mut forest = Forest::new(parent.len() as u32);
    for vertex in (START + 1..parent.len() as u32).rev() {
        let semi = &mut semi[vertex as usize];
        while let Some(edge) = edges.pop_if(|edge| *edge >> 32 == u64::from(vertex)) {
            if let Some(&soon) = edges.get(edges.len().wrapping_sub(LOOKAHEAD)) {
                forest.prefetch(soon as u32);
            }
            let from = edge as u32;
            *semi = (*semi).min(if from <= vertex { from } else { forest.least(from) });
        }
        forest.link(parent[vertex as usize], vertex, *semi);
    }
    semi
}

/// Turns each parent into the dominator: the last of the parent's dominators, itself included,
/// that is not after the semidominator.
///
/// A plain climb is quadratic on a list whose elements something else holds too. So each vertex
/// also has a jump, and the jumps' lengths are skew-binary, which bounds a climb by the logarithm.
fn nearest_ancestors(mut above: Vec<u32>, semi: &[u32]) -> Vec<u32> {
    #[derive(Clone, Copy)]
    struct Jump {
        to: u32,
        length: u32,
    }
    let mut jumps = Vec::with_capacity(above.len());
    jumps.extend([Jump { to: START, length: 0 }; 2]);
    for vertex in START as usize + 1..above.len() {
        let mut ancestor = above[vertex];
        while ancestor > semi[vertex] {
            let far = jumps[ancestor as usize].to;
            ancestor = if far >= semi[vertex] { far } else { above[ancestor as usize] };
        }
        above[vertex] = ancestor;
        let first = jumps[ancestor as usize];
        let second = jumps[first.to as usize];
        jumps.push(match first.length == second.length {
            true => Jump { to: second.to, length: 2 * first.length + 1 },
            false => Jump { to: ancestor, length: 1 },
        });
    }
    above
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The immediate dominator of each node. Node 0 is the only root, and is given as its own.
    fn solve(edges: &[Vec<u32>]) -> Vec<Option<usize>> {
        let add = |end: &mut u32, own: &Vec<u32>| {
            *end += own.len() as u32;
            Some(*end)
        };
        let ends = edges.iter().scan(0, add).collect();
        let Dominance { vertex, dominator } =
            dominators(Adjacency { roots: vec![0], ends, targets: edges.concat() });
        let mut node = vec![0; dominator.len()];
        vertex.iter().enumerate().for_each(|(each, &vertex)| node[vertex as usize] = each);
        let of = |&vertex: &u32| node[dominator[vertex as usize] as usize];
        vertex.iter().map(|vertex| (*vertex != UNREACHED).then(|| of(vertex))).collect()
    }

    fn reached_without(edges: &[Vec<u32>], removed: usize) -> Vec<bool> {
        let (mut reached, mut pending) = (vec![false; edges.len()], vec![0]);
        while let Some(node) = pending.pop() {
            if node != removed && !std::mem::replace(&mut reached[node], true) {
                pending.extend(edges[node].iter().map(|&target| target as usize));
            }
        }
        reached
    }

    #[test]
    fn agrees_with_removing_each_node_in_turn() {
        let mut state = 1_u64;
        let mut below = |end: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % end
        };
        for _ in 0..1500 {
            // Short edges make deep trees, which is where the forest has work to do.
            let (count, reach, degree) = (2 + below(70), 1 + below(20), 2 + below(3));
            let mut own = |node: usize| {
                let next = (below(8) != 0).then_some(node + 1);
                let near =
                    (0..below(degree)).map(|_| (node + below(2 * reach)).saturating_sub(reach));
                next.into_iter().chain(near).map(|target| (target % count) as u32).collect()
            };
            let edges: Vec<Vec<u32>> = (0..count).map(&mut own).collect();
            let without: Vec<_> = (0..=count).map(|node| reached_without(&edges, node)).collect();
            let left = |node: &usize| without[*node].iter().filter(|&&is| is).count();
            let expected = (0..count).map(|node| {
                let dominators = (0..count).filter(|&it| it != node && !without[it][node]);
                without[count][node].then(|| dominators.max_by_key(left).unwrap_or(0))
            });
            assert_eq!(solve(&edges), Vec::from_iter(expected), "{edges:?}");
        }
    }

    /// With recursion this overflows the stack, and with a plain climb it takes 10¹⁰ steps.
    #[test]
    fn a_long_list_of_shared_elements_is_no_trouble() {
        const LENGTH: u32 = 150_000;
        let mut edges = vec![[1].into_iter().chain(LENGTH + 1..=2 * LENGTH).collect()];
        edges.extend((1..=LENGTH).map(|link| vec![(link + 1).min(LENGTH), LENGTH + link]));
        edges.extend((0..LENGTH).map(|_| Vec::new()));
        let links = (0..LENGTH as usize).map(Some);
        let expected = [Some(0)].into_iter().chain(links).chain((0..LENGTH).map(|_| Some(0)));
        assert!(solve(&edges).into_iter().eq(expected));
    }
}
