//! The sections of the report.

use rustc_hash::FxHashSet;

use crate::damage::{DamageKind, DamageLog};
use crate::error::Error;
use crate::graph::{Graph, Threads};
use crate::hotspot::locks::{Deadlock, LockState, Wait};
use crate::hotspot::threads::Thread;
use crate::limits::{METADATA_ALLOWANCE, TABLE_ALLOWANCE};
use crate::report::{self, Hex};
use crate::zgc::{Heap, Relocation};

pub(crate) fn totals_and_phases(heap: &Heap) -> Result<report::Heap, Error> {
    let totals = heap.totals()?;
    Ok(report::Heap {
        used: Hex(totals.used),
        capacity: Hex(totals.capacity),
        max_capacity: Hex(totals.max_capacity),
        good_mask: Hex(heap.good_mask()),
        generations: heap.generations().to_vec(),
    })
}

pub(crate) fn pages(heap: &Heap, log: &mut DamageLog) -> Vec<report::Page> {
    let budget = heap.budget("live maps", 4 * TABLE_ALLOWANCE);
    let pages = heap.pages().iter().map(|page| {
        let live_map =
            budget.spend(page.size >> page.alignment_shift >> 2).and_then(|()| heap.live_map(page));
        report::Page {
            start: page.start.into(),
            size: Hex(page.size),
            top: page.top.into(),
            kind: page.kind,
            generation: page.generation,
            age: page.age,
            seqnum: page.seqnum,
            live_objects: log.salvage(live_map).flatten().map(|map| map.count()),
        }
    });
    pages.collect()
}

pub(crate) fn forwarding(heap: &Heap, log: &mut DamageLog) -> Vec<report::Forwarding> {
    let entry = |moved: &Relocation| report::ForwardingEntry {
        from: moved.from.into(),
        to: moved.to.into(),
    };
    let tables = heap.forwarding().map(|table| report::Forwarding {
        generation: table.generation,
        start: table.start.into(),
        size: Hex(table.size),
        entries: heap.relocations(table, log).iter().map(entry).collect(),
    });
    tables.collect()
}

pub(crate) fn roots(live: &Graph) -> Vec<report::Root> {
    let roots = live.roots().iter();
    roots
        .map(|root| report::Root {
            slot: root.slot.into(),
            kind: root.kind,
            object: root.object.into(),
        })
        .collect()
}

pub(crate) fn objects(live: &Graph, log: &mut DamageLog) -> Vec<report::Object> {
    // An object of 16 bytes repeats its class's name, so allow a generous multiple of the file.
    let space = &live.universe.process.space;
    let budget =
        space.budget("objects to list", 15 * space.core().len() as u64 + METADATA_ALLOWANCE);
    let mut objects = Vec::new();
    for object in live.objects() {
        let mut references = Vec::new();
        let mut spent = budget.spend(object.class.name.len() as u64);
        live.for_each_reference(&object, |offset, target| {
            spent =
                spent.clone().and_then(|()| budget.spend(size_of::<report::Reference>() as u64));
            if spent.is_ok() {
                references.push(report::Reference { offset, object: target.into() });
            }
        });
        if let Err(damage) = spent {
            log.record(damage.blame(DamageKind::LimitExceeded, object.address));
            break;
        }
        let (address, class) = (object.address.into(), object.class.name.clone());
        objects.push(report::Object { address, class, size: Hex(object.size), references });
    }
    objects
}

pub(crate) fn histogram(live: &Graph) -> Vec<report::HistogramRow> {
    let rows = super::histogram::rows(live).into_iter();
    rows.map(|row| report::HistogramRow {
        class: row.class,
        instances: row.instances,
        bytes: Hex(row.bytes),
    })
    .collect()
}

pub(crate) fn threads(all: &Threads) -> Vec<report::Thread> {
    let thread = |thread: &Thread| {
        let frames = thread.frames.iter().filter_map(|frame| {
            let method = frame.method.as_ref()?;
            let (class, method) = (method.class.clone(), method.name.clone());
            Some(report::Frame { class, method, line: frame.line })
        });
        Some(report::Thread {
            object: thread.object?.into(),
            name: thread.name.clone(),
            state: thread.state.to_string(),
            frames: frames.collect(),
            user_loader: thread.user_loader().map(Into::into),
        })
    };
    all.iter().filter_map(thread).collect()
}

/// A wait for a class to be initialized is for no lock, so the section has nothing of it.
pub(crate) fn locks(all: &Threads) -> Vec<report::ThreadLocks> {
    let is_over_locks = |cycle: &Deadlock<'_>| cycle.links().all(|link| wait(link.1).is_some());
    let cycles = all.deadlocks().into_iter().filter(is_over_locks).collect::<Vec<_>>();
    let deadlocked: FxHashSet<_> =
        cycles.iter().flat_map(Deadlock::threads).map(|thread| thread.object).collect();
    let locks = |thread: &Thread| {
        let frames = thread.frames.iter().rev().filter(|frame| frame.method.is_some());
        let mut monitors = Vec::new();
        for (frame, locks) in (0..).zip(frames.map(|frame| &frame.locks)) {
            let held = locks.iter().rev().filter(|lock| lock.state == LockState::Locked);
            let objects = held.filter_map(|lock| lock.object);
            monitors.extend(objects.map(|object| report::Monitor { frame, object: object.into() }));
        }
        monitors.reverse();
        let owned = thread.synchronizers.iter().flatten().filter_map(|lock| lock.object);
        Some(report::ThreadLocks {
            thread: thread.object?.into(),
            monitors,
            synchronizers: owned.map(Into::into).collect(),
            wait: thread.wait.as_ref().and_then(wait),
            deadlocked: deadlocked.contains(&thread.object),
        })
    };
    all.iter().filter_map(locks).filter(|locks| !locks.is_empty()).collect()
}

fn wait(Wait { lock, owner, .. }: &Wait) -> Option<report::Wait> {
    let kind = match lock.state {
        LockState::WaitingToLock | LockState::WaitingToRelock => report::WaitKind::Entering,
        LockState::WaitingOn => report::WaitKind::Waiting,
        LockState::Parking => report::WaitKind::Parked,
        LockState::Locked | LockState::Eliminated | LockState::WaitingForClass => return None,
    };
    Some(report::Wait { kind, object: lock.object?.into(), owner: owner.map(Into::into) })
}
