//! Chains from a root to an object.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use pretty_assertions::assert_eq;
use zgc_agent::report::RootKind;
use zgc_agent::{Address, DamageLog, Link, RootPath};
use zgc_sim::scenario::Graph;
use zgc_sim::{Layout, Op, Scenario, Truth};

use crate::Sample;

fn path(sample: &Sample, name: &str) -> RootPath {
    let (jvm, mut log) = (sample.jvm(), DamageLog::default());
    let path = jvm.live_set().unwrap().path(sample.address(name), u64::MAX, &mut log).unwrap();
    assert!(log.is_empty());
    path
}

fn links(path: &RootPath) -> Vec<String> {
    path.steps.iter().map(|step| step.link.to_string()).collect()
}

/// How many references each object is from a root.
fn distances(truth: &Truth) -> BTreeMap<u64, u64> {
    let mut queue: VecDeque<_> = truth.roots.iter().map(|root| (root.link.id, 0)).collect();
    let mut distances = BTreeMap::new();
    while let Some((id, distance)) = queue.pop_front() {
        let object = truth.object(id).unwrap();
        if let Entry::Vacant(unseen) = distances.entry(object.address) {
            unseen.insert(distance);
            queue.extend(object.references.iter().map(|next| (next.link.id, distance + 1)));
        }
    }
    distances
}

fn graph(layout: Layout, graph: Graph, objects: u64) -> Sample {
    let scenario = Scenario::new(layout).op(Op::Populate { objects, garbage: 20, graph, seed: 0 });
    Sample::new(&scenario.collect(zgc_sim::Generation::Old))
}

#[test]
fn is_a_shortest_chain_of_real_references() {
    for layout in [Layout::Jdk17, Layout::Jdk25] {
        let sample = graph(layout, Graph::Nodes, 300);
        let (jvm, truth) = (sample.jvm(), &sample.truth);
        let objects: BTreeMap<_, _> = truth.objects.iter().map(|it| (it.address, it)).collect();
        for (target, distance) in distances(truth) {
            let path = jvm.live_set().unwrap().path(Address(target), 999, &mut <_>::default());
            let path = path.unwrap();
            assert_eq!((path.length, path.steps.len() as u64), (distance, distance));
            let end = path.steps.iter().fold(path.start.address.0, |from, step| {
                let to = step.object.address.0;
                assert!(objects[&from].references.iter().any(|next| next.link.object == to));
                to
            });
            assert_eq!(end, target);
        }
    }
}

#[test]
fn a_long_chain_keeps_its_two_ends() {
    let sample = graph(Layout::Jdk25, Graph::List, 50_000);
    let (target, length) = distances(&sample.truth).into_iter().max_by_key(|it| it.1).unwrap();
    assert!(length > 10_000);
    let jvm = sample.jvm();
    let path = jvm.live_set().unwrap().path(Address(target), 5, &mut <_>::default()).unwrap();
    let positions: Vec<_> = path.steps.iter().map(|step| step.position).collect();
    assert_eq!((path.length, positions), (length, vec![0, 1, 2, length - 2, length - 1]));
    assert_eq!(path.steps[4].object.address.0, target);
}

#[test]
fn a_strong_chain_beats_a_shorter_weak_one() {
    let sample = Sample::of_toml(
        r#"ops = [
          { op = "new", name = "first", hold = "jni-global" },
          { op = "new", name = "second", class = "Object[]", length = 3 },
          { op = "new", name = "held", hold = "weak" },
          { op = "store", object = "first", field = "next", value = "second" },
          { op = "store", object = "second", field = 2, value = "held" },
          { op = "reference", kind = "weak", referent = "held", hold = "jni-global" },
          { op = "new", name = "cached", hold = "weak" },
          { op = "reference", kind = "soft", referent = "cached", hold = "jni-global" },
          { op = "new", name = "interned", hold = "weak" },
        ]"#,
    );
    let [held, cached, interned] = ["held", "cached", "interned"].map(|name| path(&sample, name));
    assert!(held.is_strong && !cached.is_strong && !interned.is_strong);
    assert_eq!(links(&held), [".next", "[2]"]);
    assert!(links(&cached) == [".referent"] && cached.steps[0].is_weak);
    assert_eq!((interned.root_kind, interned.length), (RootKind::Weak, 0));
}

#[test]
fn the_statics_of_a_plugin_hang_from_whatever_holds_its_loader() {
    let sample = Sample::of_toml(
        r#"ops = [
          { op = "class", name = "Listener", loader = "plugin" },
          { op = "class", name = "Cache", loader = "plugin", fields = ["static Object all"] },
          { op = "new", name = "leaked" },
          { op = "store", object = "Cache.class", field = "all", value = "leaked" },
          { op = "new", class = "Listener", hold = "jni-global" },
        ]"#,
    );
    let path = path(&sample, "leaked");
    assert!(path.is_strong);
    assert_eq!((path.root_kind, path.start.class.as_str()), (RootKind::JniGlobal, "Listener"));
    assert_eq!(links(&path), ["<class>", ".classLoader", "<handle>", "static all"]);
    assert_eq!(path.steps[3].link, Link::Static("all".to_owned()));
}
