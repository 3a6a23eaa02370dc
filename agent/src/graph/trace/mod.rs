//! The trace: a parallel walk from the roots, through the load barrier.

mod batch;
mod frontier;
mod mail;
pub(super) mod marks;
mod queue;
mod routes;
mod worker;

use std::sync::atomic::AtomicU64;

use mail::Post;
use marks::Position;
use routes::Routes;

use super::stencil::Stencils;
use crate::damage::DamageLog;
use crate::hotspot::Universe;
use crate::hotspot::roots::Root;
use crate::limits::{BITMAP_ALLOWANCE, HEAP_ALLOWANCE, REFERENCE_ALLOWANCE};
use crate::space::Budget;

/// Is told now and then how many bytes of objects have been visited.
pub(crate) type OnProgress<'a> = &'a (dyn Fn(u64) + Sync);

/// Instances and their bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Count {
    pub instances: u64,
    pub bytes: u64,
}

impl Count {
    #[inline]
    fn add(&mut self, size: u64) {
        self.instances += 1;
        self.bytes += size;
    }
}

/// What the workers share.
struct Trace<'a> {
    universe: &'a Universe,
    stencils: Stencils<'a>,
    routes: Routes<'a>,
    post: Post<'a>,
    bitmaps: Budget,
    objects: Budget,
    references: Budget,
    bytes_visited: AtomicU64,
    on_progress: OnProgress<'a>,
}

/// Gives a bitmap of the reachable objects of each page, and their count by class.
pub(super) fn run(
    universe: &Universe,
    stencils: Stencils<'_>,
    roots: &[Root],
    jobs: usize,
    damage: &mut DamageLog,
    on_progress: OnProgress<'_>,
) -> (Vec<Vec<u64>>, Vec<Count>) {
    let (heap, space) = (&universe.heap, &universe.process.space);
    let trace = Trace {
        universe,
        stencils,
        routes: Routes::new(universe),
        post: Post::new(heap.pages()),
        bitmaps: space.budget("page bitmaps", BITMAP_ALLOWANCE),
        objects: space.budget("reachable objects", HEAP_ALLOWANCE),
        references: space.budget("references", REFERENCE_ALLOWANCE),
        bytes_visited: AtomicU64::new(0),
        on_progress,
    };
    for offset in roots.iter().filter_map(|root| heap.offset_of(root.object)) {
        if let Some((index, page)) = damage.salvage(heap.page_of_object(offset)) {
            trace.post.deliver(index, &[Position::of(page, offset)]);
        }
    }
    space.core().expect_long_reads();
    let work = || worker::work(&trace, jobs);
    let findings = std::thread::scope(|scope| {
        // A thread that cannot be started just leaves its share to the others.
        let start = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..jobs).filter_map(start).collect();
        let own = work();
        let joined = helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.chain([own]).collect::<Vec<_>>()
    });

    let mut bitmaps = trace.post.into_visited();
    let mut counts = vec![Count::default(); universe.classes.all().len()];
    for findings in &findings {
        damage.merge(&findings.damage);
        for (total, count) in counts.iter_mut().zip(&findings.counts) {
            total.instances += count.instances;
            total.bytes += count.bytes;
        }
        for &offset in &findings.rejected {
            if let Ok((index, page)) = heap.page_of_object(offset) {
                let (word, bit) = marks::position(page, offset);
                bitmaps[index][word] &= !bit;
            }
        }
    }
    (bitmaps, counts)
}
