//! What edition 2 adds to random scenarios: frames of every kind, virtual threads, threads that are
//! caught running, and the surroundings of a real core.

use proptest::bool::weighted;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::{option, prop_compose};
use zgc_sim::scenario::{
    Hold, Interruption, Invocation, Op, Pick, Point, Scenario, Task, Tier, Via,
};
use zgc_sim::{Generation, HardState, Layout, Step};

use super::random::{held, pick, seed};

pub(super) fn has_virtual_threads(layout: Layout) -> bool {
    HardState::MountedThread.applies_to(layout)
}

/// A few operations on threads that belong together.
pub(super) fn bursts(has_virtual_threads: bool) -> BoxedStrategy<Vec<Op>> {
    let holds = select(&[Hold::Unwinding, Hold::VmResult, Hold::LocalFrame]);
    let single = prop_oneof![
        3 => pick().prop_map(|thread| Op::Return { thread }),
        2 => (pick(), vec(pick(), 0..9)).prop_map(|(thread, arguments)| Op::Link { thread, arguments }),
        2 => (pick(), 0..3u32).prop_map(|(thread, frame)| Op::Deoptimise { thread, frame }),
        1 => pick().prop_map(|class| Op::Redefine { class }),
        2 => (pick(), pick()).prop_map(|(thread, object)| Op::Block { thread, object }),
        2 => (pick(), holds).prop_map(|(object, hold)| Op::Root { object, hold }),
        1 => Just(Op::AbandonLoader {}),
    ];
    let platform = prop_oneof![
        6 => pick().prop_flat_map(calls),
        4 => single.prop_map(|op| vec![op]),
        1 => ring(has_virtual_threads),
    ];
    match has_virtual_threads {
        true => prop_oneof![3 => platform, 2 => pick().prop_flat_map(virtual_thread)].boxed(),
        false => platform.boxed(),
    }
}

/// New threads each take a monitor or a synchronizer, and then want that of the next.
fn ring(has_virtual_threads: bool) -> impl Strategy<Value = Vec<Op>> {
    let tiers = select(&[Tier::Interpreted, Tier::C1, Tier::C2]);
    let member = (tiers, few(), weighted(0.6), weighted(0.4), weighted(0.7));
    (vec(member, 2..4), 0..1000_u32, weighted(0.7)).prop_map(move |(members, first, is_closed)| {
        let name = |at: usize| format!("member{at}");
        let take = |at: usize, lock: usize| {
            let (thread, number) = (Pick::Name(name(at)), first + lock as u32);
            let (tier, inlined, ..) = members[at].clone();
            let (_, _, is_monitor, ..) = members[lock];
            if !is_monitor {
                return Op::Acquire { thread, lock: format!("lock{number}") };
            }
            let mut it = Invocation::default();
            (it.thread, it.tier, it.inlined) = (thread, tier, inlined);
            it.enters = Some(Pick::Index(number));
            Op::Invoke(Box::new(it))
        };
        let (mut ops, mut later) = (Vec::new(), Vec::new());
        for (at, &(.., is_virtual, parks)) in members.iter().enumerate() {
            let (thread, is_virtual) = (Pick::Name(name(at)), is_virtual && has_virtual_threads);
            ops.push(Op::Thread { name: name(at), state: Default::default() });
            ops.extend(
                is_virtual
                    .then(|| Op::VirtualThread { name: "task".into(), thread: thread.clone() }),
            );
            ops.push(take(at, at));
            later.extend((is_closed || at > 0).then(|| take(at, (at + 1) % members.len())));
            later.extend((is_virtual && parks).then_some(Op::Park { thread }));
        }
        [ops, later].concat()
    })
}

fn calls(thread: Pick) -> impl Strategy<Value = Vec<Op>> {
    thread_local!(static INVOCATION: BoxedStrategy<Invocation> = invocation().boxed());
    vec(INVOCATION.with(Clone::clone), 1..4).prop_map(move |calls| {
        let on_thread = |mut call: Invocation| {
            call.thread = thread.clone();
            Op::Invoke(Box::new(call))
        };
        calls.into_iter().map(on_thread).collect()
    })
}

/// A virtual thread starts or resumes, makes calls, and mostly parks again.
fn virtual_thread(thread: Pick) -> impl Strategy<Value = Vec<Op>> {
    let resumes = option::of((pick(), 1..4u32));
    (calls(thread.clone()), resumes, weighted(0.7), weighted(0.3)).prop_map(
        move |(mut ops, resumes, parks, is_new)| {
            let park = || Op::Park { thread: thread.clone() };
            if resumes.is_none() || is_new {
                ops.insert(0, Op::VirtualThread { name: "task".into(), thread: thread.clone() });
            }
            if let Some((parked, frames)) = resumes {
                let resume = Op::Resume { parked, thread: thread.clone(), frames };
                let at = if is_new { ops.len() - 1 } else { 0 };
                ops.splice(at..at, [park(), resume]);
            }
            ops.extend(parks.then(park));
            ops
        },
    )
}

fn few() -> impl Strategy<Value = Vec<Pick>> {
    prop_oneof![2 => Just(Vec::new()), 1 => vec(pick(), 1..3)]
}

prop_compose! {
    fn invocation()(
        (class, line, seed) in (pick(), option::weighted(0.8, 1..2000u16), seed()),
        tier in prop_oneof![
            9 => select(&[Tier::Interpreted, Tier::C1, Tier::C2]),
            1 => select(&[Tier::Native, Tier::InterpretedNative]),
        ],
        via in prop_oneof![12 => Just(Via::Java), 1 => select(&[Via::Vm, Via::Upcall])],
        (parameters, recursions) in (0..6u8, prop_oneof![8 => Just(0), 1 => 1..4u16]),
        locals in vec(pick(), 0..5),
        [dead, ints, operands, derived, spilled, constants, embedded, inlined]
            in proptest::array::uniform8(few()),
        monitors in prop_oneof![4 => Just(Vec::new()), 1 => vec(pick(), 1..4)],
        (poll, large, subroutines) in (any::<bool>(), weighted(0.04), weighted(0.08)),
    ) -> Invocation {
        let mut it = Invocation::default();
        (it.class, it.line, it.seed, it.tier, it.via) = (class, line, seed, tier, via);
        (it.parameters, it.recursions, it.poll, it.large) = (parameters, recursions, poll, large);
        (it.locals, it.dead, it.ints, it.operands) = (locals, dead, ints, operands);
        (it.monitors, it.derived, it.spilled, it.inlined) = (monitors, derived, spilled, inlined);
        (it.constants, it.embedded, it.subroutines) = (constants, embedded, subroutines);
        it
    }
}

prop_compose! {
    fn interruption()(
        (thread, dead) in (pick(), vec(pick(), 0..4)),
        at in select(&[Point::Body, Point::Leaf, Point::Dispatch, Point::Prologue, Point::Epilogue]),
        task in select(&[Task::Computing, Task::Allocating, Task::Copying]),
        (crash, alternate_stack) in (weighted(0.3), weighted(0.3)),
    ) -> Op {
        let mut it = Interruption::default();
        (it.thread, it.dead, it.at, it.task) = (thread, dead, at, task);
        (it.crash, it.alternate_stack) = (crash, alternate_stack);
        Op::Interrupt(it)
    }
}

/// What only the last operations of a scenario can leave behind.
fn ending() -> impl Strategy<Value = Vec<Op>> {
    let pause = select(&[Generation::Young, Generation::Old]).prop_map(|generation| {
        vec![
            held("Node", 1),
            Op::RunTo { generation, step: Step::Select },
            Op::Pause { generation },
        ]
    });
    prop_oneof![14 => Just(Vec::new()), 5 => vec(interruption(), 1..3), 1 => pause]
}

/// Gives the scenarios of `plain` an ending, and the settings of edition 2.
pub(super) fn finish(plain: impl Strategy<Value = Scenario>) -> impl Strategy<Value = Scenario> {
    let aslr = prop_oneof![Just(0), 1..10_000u32];
    (plain, ending(), aslr, weighted(0.3), any::<[bool; 3]>()).prop_map(
        |(mut scenario, ending, aslr, surroundings, [granule_zero, archive, pending])| {
            let is_empty = scenario.ops.iter().all(|op| !matches!(op, Op::Populate { .. }));
            scenario.ops.extend(ending.into_iter().filter(|_| !is_empty));
            scenario.fixture.surroundings = surroundings;
            let heap = &mut scenario.heap;
            (heap.aslr, heap.granule_zero) = (aslr, granule_zero);
            (heap.shared_archive, heap.pending_references) = (archive, pending);
            scenario
        },
    )
}
