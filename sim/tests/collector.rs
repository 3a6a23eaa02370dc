//! Random programs and collections keep ZGC's invariants after every step.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use zgc_sim::scenario::{Graph, Hold, Moment};
use zgc_sim::{Generation, Layout, Op, Pick, ReferenceKind, Scenario, Selection, Size, Step};

fn pick() -> impl Strategy<Value = Pick> {
    (0..1000u32).prop_map(Pick::Index)
}

fn collector_op() -> impl Strategy<Value = Op> {
    let generation = || select(&[Generation::Young, Generation::Old][..]);
    let selection = select(&[Selection::All, Selection::Fragmented, Selection::None][..]);
    prop_oneof![
        6 => (generation(), prop::option::of(0..20u32)).prop_map(|(generation, work)| Op::Step { generation, work }),
        3 => (generation(), select(Step::ALL)).prop_map(|(generation, step)| Op::RunTo { generation, step }),
        2 => (selection, any::<bool>(), 0..3u8).prop_map(|(relocate, in_place, age)| Op::Tune {
            relocate: Some(relocate),
            in_place: Some(in_place),
            tenuring_threshold: Some(age),
        }),
    ]
}

fn allocation() -> impl Strategy<Value = Op> {
    use ReferenceKind::*;
    let hold = || prop::option::of(select(Hold::ALL));
    let shape = select(
        &[
            ("Node", 0),
            ("Object[]", 5),
            ("byte[]", 200_000),
            ("byte[]", 300_000),
            ("byte[]", 4_500_000),
        ][..],
    );
    prop_oneof![
        4 => (shape, 1..3u32, hold(), prop::bool::weighted(0.1)).prop_map(|((class, length), count, hold, collide)| {
            Op::New { name: None, class: class.into(), length, count, hold, collide }
        }),
        3 => (select(&[Soft, Weak, Final, Phantom][..]), pick(), hold())
            .prop_map(|(kind, referent, hold)| Op::Reference { name: None, kind, referent, hold }),
        1 => (1..40u64, any::<u32>()).prop_map(|(objects, seed)| Op::Populate { objects, garbage: 30, graph: Graph::Mixed, seed }),
        1 => any::<u32>().prop_map(|seed| Op::RandomClass { seed }),
        2 => (1..6u32, any::<u32>()).prop_map(|(count, seed)| Op::RandomValues { count, seed }),
        1 => select(vec![Op::NewPage {}, Op::Unloaded {}, Op::FillPage { hold: None }]),
    ]
}

fn mutation() -> impl Strategy<Value = Op> {
    let picks = || prop::collection::vec(pick(), 0..2);
    let call = (pick(), pick(), picks(), picks(), picks()).prop_map(
        |(thread, class, locals, dead, monitors)| {
            let (method, ints, operands) = ("run".to_owned(), Vec::new(), Vec::new());
            Op::Call { thread, class, method, line: None, locals, dead, ints, operands, monitors }
        },
    );
    prop_oneof![
        4 => (pick(), pick(), prop::option::of(pick())).prop_map(|(object, field, value)| Op::Store { object, field, value }),
        3 => (pick(), pick()).prop_map(|(object, field)| Op::Load { object, field }),
        2 => (1..20u32, any::<u32>()).prop_map(|(count, seed)| Op::Churn { count, seed }),
        2 => (pick(), select(Hold::ALL)).prop_map(|(object, hold)| Op::Root { object, hold }),
        2 => pick().prop_map(|root| Op::LoadRoot { root }),
        2 => pick().prop_map(|root| Op::Drop { root }),
        1 => call,
        1 => pick().prop_map(|thread| Op::Return { thread }),
        1 => (pick(), 0..3u32).prop_map(|(thread, frames)| Op::Wake { thread, frames }),
    ]
}

fn scenario() -> impl Strategy<Value = Scenario> {
    let layout = prop_oneof![
        select(Layout::ALL),
        select(&[Layout::Jdk21, Layout::Jdk25, Layout::Jdk28][..])
    ];
    let ops = prop::collection::vec(
        prop_oneof![3 => collector_op(), 1 => allocation(), 3 => mutation()],
        0..120,
    );
    let sizes = (select(&[10, 24, 128, 256, 1 << 20][..]), select(&[0, 64, 2048][..]));
    (layout, ops, sizes, any::<(u64, [bool; 4], usize)>()).prop_map(
        |(layout, ops, (mib, tlab), (seed, flags, number))| {
            let mut scenario = Scenario::new(layout).populate(30, 30);
            scenario.seed = seed;
            let suits =
                |op: &Op| layout.has_value_classes() || !matches!(op, Op::RandomValues { .. });
            scenario.ops.extend(ops.into_iter().filter(suits));
            let heap = &mut scenario.heap;
            (heap.max_heap, heap.tlab, heap.stop_when_full) =
                (Some(Size(mib << 20)), Size(tlab), true);
            [heap.poison, heap.end_of_range, heap.short_medium_pages, _] = flags;
            heap.alignment = if flags[3] { 16 } else { 8 };
            heap.header = Some(layout.headers()[number % layout.headers().len()]);
            heap.partitions = 1 + (number / 3) as u32 % layout.max_partitions();
            scenario
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_step_keeps_the_invariants(scenario in scenario()) {
        let mut violation = None;
        let heap = scenario.watch(|heap, _| {
            violation = violation.take().or(heap.check().err());
            Ok(())
        });
        prop_assert!(violation.is_none(), "{violation:?}\n{}", scenario.to_toml());
        let heap = heap.unwrap();
        prop_assert_eq!(heap.check(), Ok(()));
        prop_assert!(heap.hard_states().iter().all(|state| state.applies_to(scenario.layout)));
        prop_assert_eq!(Scenario::from_toml(&scenario.to_toml()).unwrap(), scenario);
    }
}

/// The good mask after each pause of an old, or only, cycle and then a young one.
fn masks(layout: Layout) -> Vec<u64> {
    let mut masks = Vec::new();
    let scenario = Scenario::new(layout).collect(Generation::Old).collect(Generation::Young);
    let watcher = |heap: &zgc_sim::Heap, moment: &Moment| {
        if matches!(moment, Moment::Collector(e) if [Step::MarkStart, Step::RelocateStart].contains(&e.step))
        {
            masks.push(heap.good_mask());
        }
        Ok(())
    };
    scenario.watch(watcher).unwrap();
    masks
}

#[test]
fn colours_flip_in_hotspots_order() {
    assert_eq!(masks(Layout::Jdk17), [2 << 42, 4 << 42, 1 << 42, 4 << 42]);
    assert_eq!(masks(Layout::Jdk25), [0x1a20, 0x2a20, 0x8a20, 0x8910, 0x4910]);
}
