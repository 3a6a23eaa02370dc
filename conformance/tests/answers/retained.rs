//! Retained sizes, piles, referrers and growth.

use std::collections::{BTreeMap, BTreeSet};

use pretty_assertions::assert_eq;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use zgc_agent::{Address, DamageLog, Jvm, Link, Options, Pile, Referents, Strength};
use zgc_conformance::{Edition, scenarios_of};
use zgc_sim::fault::Fault;
use zgc_sim::fixture::Fixture;
use zgc_sim::scenario::{self, Graph};
use zgc_sim::truth::Dominators;
use zgc_sim::{Layout, Op, Scenario};

use crate::{Sample, busy};

/// The naive dominators take quadratic time.
const MAX_OBJECTS: usize = 700;

/// Holds the agent to the truth. False means that the scenario has no truth to hold it to.
fn agrees_with_the_truth(scenario: &Scenario) -> bool {
    let heap = scenario.run().unwrap();
    let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
    let truth = fixture.truth();
    // What a running thread holds is a guess. A dying loader holds nothing, so it does no harm.
    let is_guess = |&(kind, _): &_| kind != zgc_sim::RootKind::ClassLoader;
    if truth.objects.len() > MAX_OBJECTS || truth.leeway.roots.iter().any(is_guess) {
        return false;
    }
    let jvm = Jvm::from_bytes(fixture.core(), &Options::default()).unwrap();
    let all = truth.objects.iter().chain(&truth.leeway.objects);
    let sizes: BTreeMap<_, _> = all.clone().map(|it| (it.address, it.size)).collect();
    let bytes = |set: &BTreeSet<u64>| set.iter().map(|address| sizes[address]).sum::<u64>();
    for referents in [Referents::Followed, Referents::Ignored] {
        let expected = Dominators::of(&heap, referents == Referents::Followed);
        let tree = jvm.live_set().unwrap().dominator_tree(referents).unwrap();
        let mut by_class = BTreeMap::<_, BTreeSet<_>>::new();
        for object in all.clone().filter(|it| tree.retained_size(Address(it.address)).is_some()) {
            let (address, set) = (Address(object.address), expected.retained_set(object.address));
            let alone = BTreeSet::from([object.address]);
            assert_eq!(
                (tree.is_held(address), tree.dominator(address), tree.retained_size(address)),
                (
                    set.is_some(),
                    expected.dominator(object.address).map(Address),
                    Some(bytes(set.unwrap_or(&alone)))
                ),
                "{} with referents {referents:?} in\n{}",
                truth.object_name(object.id),
                scenario.to_toml()
            );
            let class = truth.types[object.class as usize].address;
            by_class.entry(class).or_default().extend(set.unwrap_or(&alone));
        }
        assert!(truth.objects.iter().all(|it| tree.retained_size(Address(it.address)).is_some()));
        let rows = tree.retention(None, 0, &mut DamageLog::default()).unwrap().classes;
        assert_eq!(
            BTreeMap::from_iter(rows.iter().map(|row| (row.address.0, row.retained))),
            by_class.iter().map(|(&class, set)| (class, bytes(set))).collect()
        );
    }
    true
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_heap_has_the_dominators_of_the_definition(
        scenario in select(Layout::ALL).prop_flat_map(|it| scenarios_of(Edition::LATEST, it))
    ) {
        prop_assume!(agrees_with_the_truth(&scenario));
    }
}

#[test]
fn each_hard_state_has_the_dominators_of_the_definition() {
    let (all, mut compared) = (scenario::named(), 0);
    for (turn, named) in all.iter().enumerate() {
        let mut scenario = named.scenario.clone();
        let suitable: Vec<_> = Layout::ALL.iter().filter(|&&it| scenario.suits(it)).collect();
        scenario.layout = *suitable[turn % suitable.len()];
        compared += usize::from(agrees_with_the_truth(&scenario));
    }
    assert!(compared > all.len() * 3 / 4, "only {compared} were compared");
}

#[test]
fn the_tree_is_the_same_for_any_number_of_jobs() {
    let sample = Sample::new(&populated(Graph::Nodes, 210_000));
    let [one, three] = [1, 3].map(|jobs| {
        let options = Options::default().jobs(jobs.try_into().unwrap());
        let jvm = Jvm::from_bytes(sample.core.clone(), &options).unwrap();
        let tree = jvm.live_set().unwrap().dominator_tree(Referents::Followed).unwrap();
        tree.retention(None, 500, &mut DamageLog::default()).unwrap()
    });
    assert!(one == three);
}

fn populated(graph: Graph, objects: u64) -> Scenario {
    Scenario::new(Layout::Jdk25).op(Op::Populate { objects, garbage: 0, graph, seed: 0 })
}

fn piles(sample: &Sample) -> Vec<Pile> {
    let (jvm, mut log) = (sample.jvm(), DamageLog::default());
    let tree = jvm.live_set().unwrap().dominator_tree(Referents::Followed).unwrap();
    let piles = tree.piles(usize::MAX, &mut log).unwrap();
    assert!(log.is_empty());
    piles
}

fn links(pile: &Pile) -> Vec<String> {
    pile.path.iter().flat_map(|path| &path.steps).map(|step| step.link.to_string()).collect()
}

/// `Shop.all` has an array of `orders` orders, each with 10,000 bytes. `more` are further steps.
fn shop(orders: u32, more: impl Fn(u32) -> String) -> Sample {
    let each = (0..orders).map(|n| {
        format!(
            r#"{{ op = "new", name = "order{n}", class = "Order" }},
               {{ op = "new", name = "page{n}", class = "byte[]", length = 10000 }},
               {{ op = "store", object = "order{n}", field = "page", value = "page{n}" }},
               {{ op = "store", object = "table", field = {n}, value = "order{n}" }}, {}"#,
            more(n)
        )
    });
    Sample::of_toml(&format!(
        r#"ops = [
          {{ op = "class", name = "Shop", fields = ["static Object all", "static Object recent"] }},
          {{ op = "class", name = "Order", fields = ["Object page"] }},
          {{ op = "new", name = "table", class = "Object[]", length = 40 }},
          {{ op = "new", name = "second", class = "Object[]", length = 40 }},
          {{ op = "store", object = "Shop.class", field = "all", value = "table" }},
          {{ op = "store", object = "Shop.class", field = "recent", value = "second" }},
          {}
          {{ op = "run-to", step = "relocate" }},
        ]"#,
        each.collect::<String>()
    ))
}

#[test]
fn a_leak_is_one_pile_with_its_field_and_its_contents() {
    // With eight orders, each is over a twentieth of the heap.
    for orders in [8, 40] {
        let sample = shop(orders, |_| String::new());
        let [pile] = &piles(&sample)[..] else { panic!("{:#?}", piles(&sample)) };
        let holder = pile.holder.as_ref().unwrap();
        assert_eq!((holder.object.address, holder.retained), (sample.address("table"), pile.bytes));
        assert_eq!(links(pile), ["static all", "[0]"]);
        let contents = pile.classes.iter().map(|row| (row.class.as_str(), row.instances));
        assert!(
            BTreeSet::from([("[B", orders.into()), ("Order", orders.into())])
                .is_subset(&contents.collect())
        );
    }
}

#[test]
fn a_leak_that_two_holders_share_still_has_a_path_by_field() {
    let also =
        |n| format!(r#"{{ op = "store", object = "second", field = {n}, value = "order{n}" }},"#);
    let by_statics = piles(&shop(30, also));
    assert_eq!(by_statics[0].holder.as_ref().unwrap().object.text.as_deref(), Some("Shop"));
    assert_eq!(links(&by_statics[0]), ["static all", "[0]"]);

    let by_roots = piles(&shop(30, |n| format!(r#"{{ op = "root", object = "order{n}" }},"#)));
    assert_eq!((&by_roots[0].holder, by_roots[0].member.object.class.as_str()), (&None, "Order"));
    assert!(by_roots[0].bytes > 30 * 10_000);
}

#[test]
fn a_long_list_is_one_pile_at_its_head() {
    let sample = Sample::new(&populated(Graph::List, 30_000));
    let [pile] = &piles(&sample)[..] else { panic!("{:#?}", piles(&sample)) };
    assert!(pile.holder.as_ref().unwrap().retained_objects > 29_000);
    assert!(links(pile).len() < 4);
}

#[test]
fn going_down_names_each_link() {
    let sample = Sample::of_toml(
        r#"ops = [
          { op = "new", name = "top", class = "Object[]", length = 2, hold = "jni-global" },
          { op = "new", name = "left" },
          { op = "new", name = "right" },
          { op = "new", name = "shared", class = "byte[]", length = 900 },
          { op = "store", object = "top", field = 0, value = "left" },
          { op = "store", object = "top", field = 1, value = "right" },
          { op = "store", object = "left", field = "next", value = "shared" },
          { op = "store", object = "right", field = "next", value = "shared" },
          { op = "new", name = "local", class = "byte[]", length = 900 },
          { op = "call", method = "run", locals = ["local"] },
        ]"#,
    );
    let jvm = sample.jvm();
    let tree = jvm.live_set().unwrap().dominator_tree(Referents::Followed).unwrap();
    let children = |address, limit| {
        let below = tree.retention(Some(address), limit, &mut DamageLog::default()).unwrap();
        Vec::from_iter(below.children.into_iter().map(|it| (it.object.address, it.link)))
    };
    let [top, left, right, shared, local] =
        ["top", "left", "right", "shared", "local"].map(|name| sample.address(name));
    let expected =
        [(shared, None), (left, Some(Link::Element(0))), (right, Some(Link::Element(1)))];
    for limit in 0..=3 {
        assert_eq!(children(top, limit), expected[..limit]);
    }
    assert_eq!(children(Address(sample.truth.threads[0].object), 1), [(local, Some(Link::Local))]);
}

#[test]
fn referrers_are_the_references_of_the_truth() {
    for layout in [Layout::Jdk17, Layout::Jdk25] {
        let sample = Sample::new(&busy(layout));
        let (jvm, truth) = (sample.jvm(), &sample.truth);
        for target in truth.objects.iter().step_by(7) {
            let (live, mut log) = (jvm.live_set().unwrap(), DamageLog::default());
            let found = live.referrers(Address(target.address), usize::MAX, &mut log).unwrap();
            let in_slots = found.referrers.iter().filter_map(|it| match &it.link {
                Link::Field(name) | Link::Static(name) => Some((it.object.address.0, name.clone())),
                Link::Element(index) => Some((it.object.address.0, format!("[{index}]"))),
                _ => None,
            });
            let expected = truth.objects.iter().flat_map(|from| {
                let to_target = from.references.iter().filter(|it| it.link.id == target.id);
                to_target.map(move |it| (from.address, truth.field_name(from, it.offset)))
            });
            assert_eq!(BTreeSet::from_iter(in_slots), expected.collect());
        }
    }
}

#[test]
fn referrers_have_their_strength_and_the_firmest_come_first() {
    let sample = Sample::of_toml(
        r#"ops = [
          { op = "new", name = "it", hold = "weak" },
          { op = "reference", kind = "phantom", referent = "it", hold = "jni-global" },
          { op = "reference", kind = "final", referent = "it", hold = "jni-global" },
          { op = "reference", kind = "weak", referent = "it", hold = "jni-global" },
          { op = "reference", kind = "soft", referent = "it", hold = "jni-global" },
          { op = "new", name = "owner", hold = "jni-global" },
          { op = "store", object = "owner", field = "next", value = "it" },
        ]"#,
    );
    let jvm = sample.jvm();
    let ask =
        |limit| jvm.live_set().unwrap().referrers(sample.address("it"), limit, &mut <_>::default());
    let (all, two) = (ask(9).unwrap(), ask(2).unwrap());
    let listed = all.referrers.iter().map(|it| format!("{} {}", it.strength, it.link));
    assert_eq!(
        Vec::from_iter(listed),
        [
            "strong .next",
            "soft .referent",
            "weak .referent",
            "final .referent",
            "phantom .referent"
        ]
    );
    assert_eq!((all.roots[0].strength, all.counts[&Strength::Weak]), (Strength::Weak, 2));
    assert_eq!((&two.referrers[..], &two.counts), (&all.referrers[..2], &all.counts));
}

#[test]
fn growth_is_told_by_holder_and_by_class() {
    let samples = [10, 25].map(|orders| shop(orders, |_| String::new()));
    let [old, new] = samples.each_ref().map(|sample| {
        let jvm = sample.jvm();
        let tree = jvm.live_set().unwrap().dominator_tree(Referents::Followed).unwrap();
        tree.census(&mut DamageLog::default())
    });
    let [order, page] =
        ["order0", "page0"].map(|name| samples[0].truth.named(name).unwrap().size as i64);
    let growth = new.since(&old);
    let [holders, classes] = [&growth.holders, &growth.classes]
        .map(|changes| Vec::from_iter(changes.iter().map(|it| (it.name.as_str(), it.growth))));
    assert_eq!(holders, [("static Shop.all", 15 * (order + page)), ("Order.page", 15 * page)]);
    assert_eq!(classes, [("[B", 15 * page), ("Order", 15 * order)]);
    assert_eq!(old.since(&new).classes[1].growth, -15 * page);
    assert!(new.since(&new).holders.is_empty());
}

#[test]
fn damage_leaves_a_tree_of_all_that_is_still_reachable() {
    let mut answered = 0;
    for layout in [Layout::Jdk17, Layout::Jdk25] {
        let scenario = busy(layout);
        let heap = scenario.run().unwrap();
        let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
        for &fault in Fault::ALL {
            let Ok(damaged) = fixture.damage(&[fault], 1) else { continue };
            let Ok(jvm) = Jvm::from_bytes(damaged.core, &Options::default()) else { continue };
            let Ok(live) = jvm.live_set() else { continue };
            println!("{layout}, {fault}");
            let (tree, log) =
                (live.dominator_tree(Referents::Followed).unwrap(), &mut <_>::default());
            let tops = tree.retention(None, usize::MAX, log).unwrap().children;
            let held: u64 = tops.iter().map(|top| top.retained).sum();
            assert_eq!(held + tree.unheld_bytes(), live.byte_count());
            assert!(tree.piles(9, log).unwrap().iter().map(|pile| pile.bytes).sum::<u64>() <= held);
            tree.census(log);
            answered += 1;
        }
    }
    assert!(answered > Fault::ALL.len(), "only {answered} cores were sound enough");
}
