//! The trace: a parallel walk from the roots, through the load barrier.

pub(super) mod marks;
mod queue;
mod worker;

use std::sync::OnceLock;

use marks::PageMarks;
use worker::Trace;

use crate::damage::{DamageLog, Decoded};
use crate::hotspot::Universe;
use crate::hotspot::roots::Root;

/// A heap smaller than this is traced sooner than a thread is started.
const MIN_BYTES_PER_WORKER: u64 = 4 << 20;

/// Is told now and then how many bytes of objects have been visited.
pub(crate) type OnProgress<'a> = &'a (dyn Fn(u64) + Sync);

/// Instances and their bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Count {
    pub instances: u64,
    pub bytes: u64,
}

/// Gives a bitmap of the reachable objects of each page, and their count by class.
pub(super) fn run(
    universe: &Universe,
    roots: &[Root],
    jobs: usize,
    damage: &mut DamageLog,
    on_progress: OnProgress<'_>,
) -> (Vec<Vec<u64>>, Vec<Count>) {
    let (heap, trace) = (&universe.heap, Trace::new(universe, on_progress));
    for offset in roots.iter().filter_map(|root| heap.offset_of(root.object)) {
        damage.salvage(trace.mark(offset));
    }
    let jobs =
        jobs.min((universe.process.space.core().len() as u64 / MIN_BYTES_PER_WORKER) as usize);
    let findings = std::thread::scope(|scope| {
        // A thread that cannot be started just leaves its share to the others.
        let start = |_| std::thread::Builder::new().spawn_scoped(scope, || trace.work()).ok();
        let helpers: Vec<_> = (1..jobs).filter_map(start).collect();
        let own = trace.work();
        let joined = helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.chain([own]).collect::<Vec<_>>()
    });

    let visited =
        |marks: OnceLock<Decoded<PageMarks>>| marks.into_inner()?.ok().map(PageMarks::into_visited);
    let mut bitmaps: Vec<_> =
        trace.marks.into_iter().map(|marks| visited(marks).unwrap_or_default()).collect();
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
