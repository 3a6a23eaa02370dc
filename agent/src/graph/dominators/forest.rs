//! The forest of Lengauer and Tarjan: the least value on the way from a vertex to its root.
//!
//! This is the form with balanced trees. On a long list with random links, the simple form walks a
//! dozen cold cache lines for each query, and this one about two.

use crate::space::prefetch;

/// Set in [`Vertex::up`] where that is a size.
const IS_TOP: u32 = 1 << 31;

/// How many vertices there may be.
pub(super) const MAX_VERTICES: u32 = IS_TOP - 1;

/// A tree is kept as a chain of balanced parts, whose values do not rise along the chain.
#[derive(Clone, Copy)]
struct Vertex {
    /// The vertex above it in its part or, at the top of a part, the size of the rest of the chain.
    up: u32,
    value: u32,
    /// At the top of a part, the top of the next.
    next: u32,
}

/// Vertex 0 stands for none: its size and its value are 0.
pub(super) struct Forest(Vec<Vertex>);

impl Forest {
    /// Vertices from 1 to below `end`, each alone, with its own number for its value.
    pub(super) fn new(end: u32) -> Self {
        let alone = |value: u32| Vertex { up: IS_TOP | value.min(1), value, next: 0 };
        Self((0..end).map(alone).collect())
    }

    #[inline]
    fn at(&mut self, vertex: u32) -> &mut Vertex {
        &mut self.0[vertex as usize]
    }

    #[inline]
    fn size(&self, top: u32) -> u32 {
        self.0[top as usize].up & !IS_TOP
    }

    #[inline]
    pub(super) fn prefetch(&self, vertex: u32) {
        prefetch(&self.0[vertex as usize]);
    }

    /// The least value from `vertex` up to its root.
    #[inline]
    pub(super) fn least(&mut self, mut vertex: u32) -> u32 {
        let mut least = u32::MAX;
        loop {
            let Vertex { up, value, .. } = *self.at(vertex);
            least = least.min(value);
            if up & IS_TOP != 0 {
                return least;
            }
            // Each vertex on the way skips the one above it from now on.
            let above = *self.at(up);
            if above.up & IS_TOP == 0 {
                *self.at(vertex) = Vertex { up: above.up, value: value.min(above.value), next: 0 };
            }
            vertex = up;
        }
    }

    /// Gives the root `child` a `value` below its number, and hangs it from the root `parent`.
    #[inline]
    pub(super) fn link(&mut self, parent: u32, child: u32, value: u32) {
        let (added, mut top) = (self.size(child), child);
        // The parts whose values this one hides become one.
        while let next = self.at(top).next
            && value < self.at(next).value
        {
            let after = self.at(next).next;
            if self.size(top) + self.size(after) >= 2 * self.size(next) {
                self.at(next).up = top;
                self.at(top).next = after;
            } else {
                self.at(next).up = self.at(top).up;
                self.at(top).up = next;
                top = next;
            }
        }
        self.at(top).value = value;
        // The smaller of the two chains is broken up.
        self.at(parent).up += added;
        if self.size(parent) < 2 * added {
            top = std::mem::replace(&mut self.at(parent).next, top);
        }
        while top != 0 {
            self.at(top).up = parent;
            top = self.at(top).next;
        }
    }
}
