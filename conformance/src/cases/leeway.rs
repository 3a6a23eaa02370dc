//! Lets a decoder count what the truth leaves open: see [`Leeway`].

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use zgc_agent::report::{Hex, HistogramRow, Monitor, Report, RootKind, Thread, ThreadLocks};
use zgc_sim::Truth;
use zgc_sim::truth::{Leeway, Running};

use super::expected::{namesake, object};

/// The leeway of a case in a corpus.
#[derive(Serialize)]
pub(super) struct Summary {
    /// The objects that may be counted, and the threads whose newest frame is not certain.
    objects: Vec<Hex>,
    running_threads: Vec<Hex>,
}

impl Summary {
    pub fn of(truth: &Truth) -> Option<Self> {
        let leeway = &truth.leeway;
        let whole = leeway.objects.iter().map(|it| it.address);
        let objects = whole.chain(leeway.unfinished.iter().map(|it| it.address)).map(Hex).collect();
        let threads = leeway.threads.iter().filter_map(|it| truth.threads.get(it.thread as usize));
        let running_threads = threads.map(|thread| Hex(thread.object)).collect();
        (*leeway != Leeway::default()).then_some(Self { objects, running_threads })
    }
}

/// Moves `expected` towards `got` as far as the truth allows, so that only mistakes still differ.
pub(crate) fn concede(truth: &Truth, expected: &mut Report, got: &Report) {
    let leeway = &truth.leeway;
    if let (Some(expected), Some(got)) = (&mut expected.roots, &got.roots) {
        let allowed = leeway.roots.iter().map(|&(kind, address)| (namesake(kind), Hex(address)));
        let allowed: BTreeSet<(RootKind, Hex)> = allowed.collect();
        let required: BTreeSet<_> = expected.iter().map(|root| root.slot).collect();
        let optional = got.iter().filter(|root| allowed.contains(&(root.kind, root.object)));
        expected.extend(optional.filter(|root| !required.contains(&root.slot)).cloned());
    }
    if let (Some(expected), Some(got)) = (&mut expected.objects, &got.objects) {
        let optional: BTreeMap<_, _> = leeway.objects.iter().map(|it| (it.address, it)).collect();
        for found in got {
            expected.extend(optional.get(&found.address.0).map(|it| object(truth, it)));
            let mut unfinished = leeway.unfinished.iter().map(|it| (it.address, it.size));
            expected.extend(
                unfinished.any(|it| it == (found.address.0, found.size.0)).then(|| found.clone()),
            );
        }
    }
    if let (Some(expected), Some(got)) = (&mut expected.histogram, &got.histogram) {
        concede_rows(truth, expected, got);
    }
    if let (Some(expected), Some(got)) = (&mut expected.threads, &got.threads) {
        for running in &leeway.threads {
            let Some(ours) = expected.get_mut(running.thread as usize) else { continue };
            let theirs = got.iter().find(|thread| thread.object == ours.object);
            theirs
                .into_iter()
                .for_each(|it| concede_frames(ours, it, running.loose_frames as usize));
        }
    }
    if let (Some(expected), Some(got)) = (&mut expected.locks, &got.locks) {
        leeway.threads.iter().for_each(|running| concede_locks(truth, running, expected, got));
    }
}

/// A monitor of the newest frames may be missing, or seem to be still awaited, or to have no owner.
fn concede_locks(
    truth: &Truth,
    running: &Running,
    expected: &mut [ThreadLocks],
    got: &[ThreadLocks],
) {
    let Some(thread) = truth.threads.get(running.thread as usize) else { return };
    let firm_frames = (thread.frames.len() as u32).saturating_sub(running.loose_frames);
    let theirs = |thread| got.iter().find(|it| it.thread == thread);
    let Some(ours) = expected.iter_mut().find(|it| it.thread.0 == thread.object) else { return };
    let (loose, firm) =
        ours.monitors.iter().partition::<Vec<Monitor>, _>(|it| it.frame >= firm_frames);
    let is_loose = |object| loose.iter().any(|it| it.object == object);
    let found = theirs(ours.thread).map_or(&[][..], |it| &it.monitors);
    let mut left = loose.iter();
    if found
        .strip_suffix(&firm[..])
        .is_some_and(|newest| newest.iter().all(|it| left.any(|ours| ours == it)))
    {
        ours.monitors = found.to_vec();
    }
    ours.wait = theirs(ours.thread).and_then(|it| it.wait).filter(|wait| is_loose(wait.object));
    for waiter in expected {
        let is_unowned =
            theirs(waiter.thread).and_then(|it| it.wait).is_some_and(|it| it.owner.is_none());
        if let Some(wait) = waiter.wait.as_mut().filter(|it| is_unowned && is_loose(it.object)) {
            wait.owner = None;
        }
    }
}

/// Classes can share a name, so the rows of one name are conceded together, by their sums.
fn concede_rows(truth: &Truth, expected: &mut Vec<HistogramRow>, got: &[HistogramRow]) {
    let leeway = &truth.leeway;
    let optional = leeway.objects.iter().map(|it| (it.class, it.size));
    let mut more = BTreeMap::<&str, [u64; 2]>::new();
    for (class, size) in optional.chain(leeway.unfinished.iter().map(|it| (it.class, it.size))) {
        let Some(class) = truth.types.get(class as usize) else { continue };
        let [instances, bytes] = more.entry(&class.name).or_default();
        (*instances, *bytes) = (*instances + 1, *bytes + size);
    }
    for (name, more) in more {
        let (least, found) = (row_sums(expected, name), row_sums(got, name));
        if (0..2).all(|at| (least[at]..=least[at] + more[at]).contains(&found[at])) {
            expected.retain(|row| row.class != name);
            expected.extend(got.iter().filter(|row| row.class == name).cloned());
        }
    }
}

/// The instances and bytes of all classes called `name`.
pub(crate) fn row_sums(rows: &[HistogramRow], name: &str) -> [u64; 2] {
    rows.iter().filter(|row| row.class == name).fold([0; 2], |[instances, bytes], row| {
        [instances.saturating_add(row.instances), bytes.saturating_add(row.bytes.0)]
    })
}

/// Any of the `loose` newest frames may be missing or at another line, but none may be made up.
fn concede_frames(expected: &mut Thread, got: &Thread, loose: usize) {
    let (newest, older) = expected.frames.split_at(loose.min(expected.frames.len()));
    let Some(found) = got.frames.strip_suffix(older) else { return };
    let mut newest = newest.iter();
    if found
        .iter()
        .all(|it| newest.any(|ours| (&ours.class, &ours.method) == (&it.class, &it.method)))
    {
        if found.len() < loose {
            expected.user_loader = got.user_loader;
        }
        expected.frames = got.frames.clone();
    }
}

#[cfg(test)]
mod tests {
    use zgc_agent::report::Root;
    use zgc_sim::fixture::Fixture;

    use super::super::expected::report;
    use super::*;

    /// Whether the truth of the scenario `running` allows its own report after `change`.
    fn allows(change: impl FnOnce(&Truth, &mut Report)) -> bool {
        let scenario = zgc_sim::scenario::find("running").unwrap().scenario;
        let truth = Fixture::new(&scenario.run().unwrap(), &scenario.fixture).unwrap().truth();
        let (mut expected, mut got) = (report(&truth), report(&truth));
        change(&truth, &mut got);
        concede(&truth, &mut expected, &got);
        for report in [&mut expected, &mut got] {
            report.histogram.as_mut().unwrap().sort();
        }
        expected == got
    }

    fn count_nodes(report: &mut Report, more: i64) {
        let mut rows = report.histogram.iter_mut().flatten();
        let row = rows.find(|row| row.class == "Node").unwrap();
        let size = row.bytes.0 / row.instances;
        row.instances = row.instances.strict_add_signed(more);
        row.bytes = Hex(size * row.instances);
    }

    #[test]
    fn a_dead_object_may_be_counted_once_and_a_live_one_must_be() {
        let gone = |truth: &Truth| object(truth, &truth.leeway.objects[0]);
        assert!(allows(|truth, got| got.objects.as_mut().unwrap().push(gone(truth))));
        assert!(!allows(|_, got| drop(got.objects.as_mut().unwrap().pop())));
        assert_eq!(
            [-1, 1, 2].map(|more| allows(|_, got| count_nodes(got, more))),
            [false, true, false]
        );
    }

    #[test]
    fn only_what_a_running_thread_holds_may_have_a_root_in_any_slot() {
        let root = |object| Root { slot: Hex(8), kind: RootKind::Frame, object: Hex(object) };
        let with = |address: fn(&Truth) -> u64| {
            allows(|truth, got| got.roots.as_mut().unwrap().push(root(address(truth))))
        };
        assert!(with(|truth| truth.named("a").unwrap().address));
        assert!(!with(|truth| truth.threads[0].object));
    }

    #[test]
    fn only_the_newest_frame_is_loose() {
        let with = |change: fn(&mut Vec<zgc_agent::report::Frame>)| {
            allows(|_, got| change(&mut got.threads.as_mut().unwrap()[0].frames))
        };
        assert!(with(|frames| drop(frames.remove(0))) && with(|frames| frames[0].line = None));
        assert!(
            !with(|frames| frames[1].line = None) && !with(|frames| frames[0].method.push('x'))
        );
        assert!(!with(|frames| frames.insert(0, frames[1].clone())));
    }
}
