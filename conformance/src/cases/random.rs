//! proptest strategies over heap configurations and sequences of operations.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use proptest::bool::weighted;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use proptest::{option, prop_compose};
use zgc_sim::fixture::{Options, ResolvedReferences};
use zgc_sim::scenario::{Graph, Hold, Op, Pick, Scenario};
use zgc_sim::{
    Arch, Generation, HeapConfig, Layout, ReferenceKind, Selection, Size, Step, ThreadState,
};

use super::random_stacks;
use crate::Edition;

const MIB: u64 = 1 << 20;
/// Lengths of byte arrays that go to medium and to large pages. Their zeros cost nothing.
const MEDIUM: std::ops::Range<u32> = 262_144..900_000;
const LARGE: std::ops::Range<u32> = 4_200_000..7_000_000;

/// The places that edition 1 holds objects in.
const HOLDS: &[Hold] =
    &[Hold::JniGlobal, Hold::VmGlobal, Hold::Weak, Hold::JniLocal, Hold::Handle, Hold::Exception];

/// Random scenarios of one layout: any of its settings, then mutator and collector operations in
/// any order. Every one of them runs, and so does whatever proptest shrinks it to.
///
/// They keep to what edition 1 has. [`scenarios_of`] gives those of a later one.
pub fn scenarios(layout: Layout) -> impl Strategy<Value = Scenario> {
    scenarios_with(layout, operations(layout, false))
}

/// As [`scenarios`], with all that `edition` has.
pub fn scenarios_of(edition: Edition, layout: Layout) -> impl Strategy<Value = Scenario> {
    match edition {
        Edition::FIRST => scenarios(layout).boxed(),
        _ => random_stacks::finish(scenarios_with(layout, operations(layout, true))).boxed(),
    }
}

/// As [`scenarios_of`] the latest edition, on an architecture that `layout` runs on.
pub fn scenarios_on(arch: Arch, layout: Layout) -> impl Strategy<Value = Scenario> {
    (scenarios_of(Edition::LATEST, layout), platform(arch))
        .prop_map(move |(scenario, platform)| settle(scenario, arch, platform))
}

/// The width of addresses, and whether return addresses are signed.
fn platform(arch: Arch) -> impl Strategy<Value = (u32, bool)> {
    let widths = arch.address_bits();
    (prop_oneof![Just(widths[0]), select(widths)], weighted(0.4))
}

fn settle(scenario: Scenario, arch: Arch, (address_bits, signs): (u32, bool)) -> Scenario {
    /// A heap that the narrowest addresses have room for.
    const MODEST: Size = Size(1024 * MIB);
    let mut scenario = scenario.on(arch);
    if arch != Arch::default() {
        let is_modest = scenario.heap.max_heap <= Some(MODEST);
        scenario.heap.address_bits = is_modest.then_some(address_bits);
        scenario.heap.branch_protection = signs;
    }
    scenario
}

/// The random scenario with this number, on `arch`. It does the same on each architecture.
pub(super) fn moved(scenario: Scenario, arch: Arch, seed: u64, index: u64) -> Scenario {
    // Not the stream that the heap is drawn from.
    let platform = sample(&platform(arch), scenario.layout, seed, !index);
    settle(scenario, arch, platform)
}

fn scenarios_with(layout: Layout, ops: BoxedStrategy<Vec<Op>>) -> impl Strategy<Value = Scenario> {
    (any::<u32>(), heap(layout), fixture(), ops).prop_map(move |(seed, heap, fixture, ops)| {
        let mut scenario = Scenario::new(layout);
        scenario.seed = seed.into();
        scenario.heap = heap;
        scenario.fixture = fixture;
        scenario.ops = ops;
        scenario
    })
}

/// Building a strategy costs more than drawing from it, so each thread builds each once.
fn operations(layout: Layout, has_stacks: bool) -> BoxedStrategy<Vec<Op>> {
    type Built = BTreeMap<(Layout, bool), BoxedStrategy<Vec<Op>>>;
    thread_local!(static BUILT: RefCell<Built> = const { RefCell::new(BTreeMap::new()) });
    let build = || {
        // No layout of edition 1 has value classes, so its cases stay as they are.
        let single = match layout.has_value_classes() {
            true => prop_oneof![6 => mutator(), 1 => values()].boxed(),
            false => mutator(),
        };
        let plain = single.prop_map(|op| vec![op]);
        let stacks = random_stacks::bursts(random_stacks::has_virtual_threads(layout));
        new_operations(if has_stacks {
            prop_oneof![3 => plain, 1 => stacks].boxed()
        } else {
            plain.boxed()
        })
    };
    BUILT.with_borrow_mut(|built| built.entry((layout, has_stacks)).or_insert_with(build).clone())
}

fn new_operations(program: BoxedStrategy<Vec<Op>>) -> BoxedStrategy<Vec<Op>> {
    // A round is some work by the program and then some by the collector. Drawn one at a time,
    // operations would seldom get a cycle far enough to leave stale pointers.
    let round = (vec(program.clone(), 0..6), vec(collector(), 1..3))
        .prop_map(|(a, b)| [a.concat(), b].concat());
    let ending = prop_oneof![4 => vec(program, 0..3).prop_map(|bursts| bursts.concat()), 1 => young_cycle_in_old_relocation()];
    let busy = (populate(), weighted(0.1), vec(round, 0..7), ending).prop_map(
        |(populate, has_twins, rounds, ending)| {
            let twins = ["left", "right"].into_iter().filter(|_| has_twins).flat_map(twin);
            [populate].into_iter().chain(twins).chain(rounds.concat()).chain(ending).collect()
        },
    );
    prop_oneof![1 => vec(collector(), 0..3), 49 => busy].boxed()
}

/// A class that another loader has too, and an instance.
fn twin(loader: &str) -> [Op; 2] {
    let class = Op::Class {
        name: "Twin".into(),
        extends: None,
        loader: Some(loader.into()),
        hidden: false,
        fields: vec!["Object other".into()],
        constants: 0,
    };
    [class, held(&format!("Twin@{loader}"), 1)]
}

pub(crate) fn held(class: &str, count: u32) -> Op {
    let hold = Some(Hold::JniGlobal);
    Op::New { name: None, class: class.into(), length: 0, count, hold, collide: false }
}

/// The long way to both generations' tables being in use at once, which chance seldom finds.
fn young_cycle_in_old_relocation() -> impl Strategy<Value = Vec<Op>> {
    let stop = || select(&[Step::Relocate, Step::RelocateStart, Step::Idle]);
    (stop(), 1..8u32, vec(mutator(), 0..3), stop()).prop_map(|(old, count, between, young)| {
        let before = [
            Op::Tune {
                relocate: Some(Selection::All),
                in_place: None,
                tenuring_threshold: Some(0),
            },
            Op::Collect { generation: Generation::Young },
            Op::RunTo { generation: Generation::Old, step: old },
            held("Node", count),
        ];
        let after = Op::RunTo { generation: Generation::Young, step: young };
        before.into_iter().chain(between).chain([after]).collect()
    })
}

/// The random scenario with this number.
pub(super) fn scenario(edition: Edition, layout: Layout, seed: u64, index: u64) -> Scenario {
    sample(&scenarios_of(edition, layout), layout, seed, index)
}

/// A value that depends on nothing but the arguments.
pub(super) fn sample<S: Strategy>(strategy: &S, layout: Layout, seed: u64, index: u64) -> S::Value {
    // The default reads the environment, once.
    static CONFIG: LazyLock<Config> = LazyLock::new(Config::default);
    let mut key = [seed.to_le_bytes().as_slice(), &index.to_le_bytes()].concat();
    key.extend(layout.name().bytes());
    key.resize(32, 0);
    let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &key);
    let tree = strategy.new_tree(&mut TestRunner::new_with_rng(CONFIG.clone(), rng));
    tree.expect("these strategies reject nothing").current()
}

prop_compose! {
    fn heap(layout: Layout)(
        max_heap in max_heap(),
        header in select(layout.headers()),
        (wide, poison) in (weighted(0.15), any::<bool>()),
        partitions in 1..=layout.max_partitions(),
        tlab in select(&[2048, 0, 512, 16384]),
        (end_of_range, short_medium_pages) in (weighted(0.15), any::<bool>()),
        (relocate, in_place, tenuring_threshold) in tuning(),
    ) -> HeapConfig {
        let mut heap = HeapConfig::default();
        heap.max_heap = Some(Size(max_heap));
        heap.header = Some(header);
        heap.alignment = if wide { 16 } else { 8 };
        heap.partitions = partitions;
        heap.tlab = Size(tlab);
        heap.poison = poison;
        heap.end_of_range = end_of_range;
        heap.short_medium_pages = short_medium_pages;
        heap.relocate = relocate;
        heap.in_place = in_place;
        heap.tenuring_threshold = tenuring_threshold;
        heap.stop_when_full = true;
        heap
    }
}

/// Heaps with no medium pages, with each size of them, and with 43 and 44 offset bits.
fn max_heap() -> impl Strategy<Value = u64> {
    prop_oneof![
        15 => select(&[256 * MIB, 64 * MIB, 160 * MIB, 512 * MIB, 1024 * MIB]),
        1 => select(&[1 << 39, 1 << 40]),
    ]
}

fn tuning() -> impl Strategy<Value = (Selection, bool, u8)> {
    let relocate = prop_oneof![
        4 => Just(Selection::Fragmented),
        4 => Just(Selection::All),
        1 => Just(Selection::None),
    ];
    (relocate, weighted(0.25), prop_oneof![6 => 0..=2u8, 1 => 3..=14u8])
}

prop_compose! {
    fn fixture()(shuffle_offsets in weighted(0.25), in_pool in weighted(0.25)) -> Options {
        let mut options = Options::default();
        options.shuffle_offsets = shuffle_offsets;
        if in_pool {
            options.resolved_references = ResolvedReferences::Pool;
        }
        options
    }
}

fn populate() -> impl Strategy<Value = Op> {
    let graph = prop_oneof![
        5 => Just(Graph::Mixed),
        1 => select(&[Graph::Nodes, Graph::List, Graph::Array]),
    ];
    (0..60u64, 0..80u8, graph, seed()).prop_map(|(objects, garbage, graph, seed)| Op::Populate {
        objects,
        garbage,
        graph,
        seed,
    })
}

fn values() -> impl Strategy<Value = Op> {
    (1..8u32, seed()).prop_map(|(count, seed)| Op::RandomValues { count, seed })
}

pub(super) fn seed() -> impl Strategy<Value = u32> {
    0..10_000u32
}

pub(super) fn pick() -> impl Strategy<Value = Pick> {
    (0..1000u32).prop_map(Pick::Index)
}

fn hold() -> impl Strategy<Value = Option<Hold>> {
    option::weighted(0.8, select(HOLDS))
}

fn mutator() -> BoxedStrategy<Op> {
    prop_oneof![4 => allocation(), 4 => access(), 2 => threading()].boxed()
}

fn allocation() -> impl Strategy<Value = Op> {
    use ReferenceKind::{Final, Phantom, Soft, Weak};
    let bytes = || Just(Pick::from("byte[]"));
    let shape = prop_oneof![
        5 => (pick(), 0..12u32, 1..5u32, Just(false)),
        1 => (Just(Pick::from("Object[]")), 0..200u32, Just(1), Just(false)),
        2 => (Just(Pick::from("Node")), Just(0), 2..5u32, Just(true)),
        3 => (bytes(), MEDIUM, 1..6u32, Just(false)),
        1 => (bytes(), LARGE, Just(1), Just(false)),
    ];
    let text = select(&["", "plain", "Grüße", "日本語", "nul \0 and 🦀"]);
    prop_oneof![
        10 => (shape, hold()).prop_map(|((class, length, count, collide), hold)| {
            Op::New { name: None, class, length, count, hold, collide }
        }),
        1 => (text, hold()).prop_map(|(text, hold)| Op::String { name: None, text: text.into(), hold }),
        2 => (select(&[Soft, Weak, Final, Phantom]), pick(), hold()).prop_map(|(kind, referent, hold)| {
            Op::Reference { name: None, kind, referent, hold }
        }),
        2 => seed().prop_map(|seed| Op::RandomClass { seed }),
        1 => populate(),
        3 => Just(Op::NewPage {}),
        1 => hold().prop_map(|hold| Op::FillPage { hold }),
        1 => Just(Op::Unloaded {}),
    ]
}

fn access() -> impl Strategy<Value = Op> {
    prop_oneof![
        3 => (pick(), pick(), option::weighted(0.8, pick()))
            .prop_map(|(object, field, value)| Op::Store { object, field, value }),
        2 => (pick(), pick()).prop_map(|(object, field)| Op::Load { object, field }),
        2 => (pick(), select(HOLDS)).prop_map(|(object, hold)| Op::Root { object, hold }),
        1 => pick().prop_map(|root| Op::LoadRoot { root }),
        2 => pick().prop_map(|root| Op::Drop { root }),
        2 => (1..20u32, seed()).prop_map(|(count, seed)| Op::Churn { count, seed }),
    ]
}

fn threading() -> impl Strategy<Value = Op> {
    use ThreadState::{Blocked, Runnable, TimedWaiting, Waiting};
    let names = select(&["worker", "pool-1-thread-1", "Läufer \"2\""]);
    prop_oneof![
        1 => (names, select(&[Runnable, Blocked, Waiting, TimedWaiting]))
            .prop_map(|(name, state)| Op::Thread { name: name.into(), state }),
        4 => call(),
        1 => pick().prop_map(|thread| Op::Return { thread }),
        3 => (pick(), 1..3u32).prop_map(|(thread, frames)| Op::Wake { thread, frames }),
    ]
}

prop_compose! {
    fn call()(
        (thread, class) in (pick(), pick()),
        line in option::of(1..2000u16),
        locals in vec(pick(), 0..4),
        [dead, ints, operands, monitors] in proptest::array::uniform4(vec(pick(), 0..2)),
    ) -> Op {
        Op::Call { thread, class, method: "run".into(), line, locals, dead, ints, operands, monitors }
    }
}

fn collector() -> BoxedStrategy<Op> {
    let generation = || select(&[Generation::Young, Generation::Old]);
    let step = prop_oneof![select(Step::ALL), select(&[Step::RelocateStart, Step::Relocate])];
    prop_oneof![
        3 => (generation(), option::of(1..8u32))
            .prop_map(|(generation, work)| Op::Step { generation, work }),
        6 => (generation(), step).prop_map(|(generation, step)| Op::RunTo { generation, step }),
        3 => generation().prop_map(|generation| Op::Collect { generation }),
        1 => tuning().prop_map(|(relocate, in_place, threshold)| Op::Tune {
            relocate: Some(relocate),
            in_place: Some(in_place),
            tenuring_threshold: Some(threshold),
        }),
    ]
    .boxed()
}

#[cfg(test)]
mod tests {
    use zgc_sim::HardState;

    use super::*;

    #[test]
    fn random_heaps_of_jdk28_often_have_flat_values() {
        let heaps =
            (0..40).map(|index| scenario(Edition::LATEST, Layout::Jdk28, 0, index).run().unwrap());
        let states: Vec<_> = heaps.flat_map(|heap| heap.hard_states()).collect();
        for state in [HardState::FlatField, HardState::FlatArray] {
            assert!(states.iter().filter(|&&found| found == state).count() >= 8, "{state}");
        }
    }
}
