//! Scenarios from the fuzzer's bytes, so that coverage guides the order of operations.

use arbitrary::{Arbitrary, Result, Unstructured};
use zgc_sim::scenario::{Graph, Hold, Interruption, Invocation, Point, Task, Tier, Via};
use zgc_sim::{
    Arch, Generation, HardState, Layout, Op, Pick, ReferenceKind, Scenario, Selection, Size, Step,
};

const MAX_OPERATIONS: usize = 60;

/// A scenario that is valid by construction.
#[derive(Debug)]
pub struct Operations(pub Scenario);

impl Arbitrary<'_> for Operations {
    fn arbitrary(u: &mut Unstructured<'_>) -> Result<Self> {
        let layout = *u.choose(Layout::ALL)?;
        let mut scenario = Scenario::new(layout);
        let arch = *u.choose(Arch::ALL)?;
        scenario.arch = if layout.runs_on(arch) { arch } else { Arch::default() };
        scenario.seed = u.arbitrary::<u8>()?.into();
        scenario.fixture.shuffle_offsets = u.arbitrary()?;
        scenario.fixture.abridged_tables = true;
        scenario.fixture.surroundings = u.arbitrary()?;
        let heap = &mut scenario.heap;
        heap.max_heap = Some(Size(u.choose(&[256, 64, 160, 1024])? << 20));
        heap.header = Some(*u.choose(layout.headers())?);
        heap.partitions = u.int_in_range(1..=layout.max_partitions())?;
        [heap.poison, heap.end_of_range, heap.short_medium_pages] = u.arbitrary()?;
        heap.stop_when_full = true;
        [heap.granule_zero, heap.shared_archive, heap.pending_references] = u.arbitrary()?;
        heap.aslr = u.arbitrary::<u8>()?.into();
        while !u.is_empty() && scenario.ops.len() < MAX_OPERATIONS {
            scenario.ops.push(match u.int_in_range(0..=4)? {
                0 | 1 => collector(u)?,
                2 | 3 => mutator(u, layout)?,
                _ => on_thread(u, layout)?,
            });
        }
        Ok(Self(scenario))
    }
}

fn pick(u: &mut Unstructured<'_>) -> Result<Pick> {
    Ok(Pick::Index(u.arbitrary::<u8>()?.into()))
}

fn picks(u: &mut Unstructured<'_>) -> Result<Vec<Pick>> {
    (0..u.int_in_range(0..=2)?).map(|_| pick(u)).collect()
}

fn hold(u: &mut Unstructured<'_>) -> Result<Option<Hold>> {
    Ok(Hold::ALL.get(u.int_in_range(0..=Hold::ALL.len())?).copied())
}

fn mutator(u: &mut Unstructured<'_>, layout: Layout) -> Result<Op> {
    use ReferenceKind::{Final, Phantom, Soft, Weak};
    let seed = |u: &mut Unstructured<'_>| u.int_in_range(0..=255);
    let new = |class, length, count, hold, collide| Op::New {
        name: None,
        class,
        length,
        count,
        hold,
        collide,
    };
    Ok(match u.int_in_range(0..=16)? {
        0 => Op::Populate {
            objects: u.int_in_range(0..=40)?,
            garbage: u.int_in_range(0..=90)?,
            graph: Graph::Mixed,
            seed: seed(u)?,
        },
        1 => new(pick(u)?, u.int_in_range(0..=12)?, u.int_in_range(1..=4)?, hold(u)?, false),
        2 => new("Node".into(), 0, u.int_in_range(1..=4)?, hold(u)?, true),
        3 => new("byte[]".into(), u.int_in_range(0..=80)? << 16, 1, hold(u)?, false),
        4 => Op::Reference {
            name: None,
            kind: *u.choose(&[Soft, Weak, Final, Phantom])?,
            referent: pick(u)?,
            hold: hold(u)?,
        },
        5 => Op::RandomClass { seed: seed(u)? },
        6 => Op::NewPage {},
        7 => Op::Store { object: pick(u)?, field: pick(u)?, value: picks(u)?.pop() },
        8 => Op::Load { object: pick(u)?, field: pick(u)? },
        9 => Op::Root { object: pick(u)?, hold: *u.choose(Hold::ALL)? },
        10 => Op::LoadRoot { root: pick(u)? },
        11 => Op::Drop { root: pick(u)? },
        12 => Op::Churn { count: u.int_in_range(1..=20)?, seed: seed(u)? },
        13 => Op::Return { thread: pick(u)? },
        14 => Op::Wake { thread: pick(u)?, frames: u.int_in_range(1..=3)? },
        15 if layout.has_value_classes() => {
            Op::RandomValues { count: u.int_in_range(1..=6)?, seed: seed(u)? }
        }
        _ => Op::Call {
            thread: pick(u)?,
            class: pick(u)?,
            method: "run".into(),
            line: Some(1),
            locals: picks(u)?,
            dead: picks(u)?,
            ints: picks(u)?,
            operands: picks(u)?,
            monitors: picks(u)?,
        },
    })
}

fn on_thread(u: &mut Unstructured<'_>, layout: Layout) -> Result<Op> {
    let (thread, last) =
        (pick(u)?, if HardState::MountedThread.applies_to(layout) { 10 } else { 7 });
    Ok(match u.int_in_range(0..=last)? {
        0 => Op::Link { thread, arguments: picks(u)? },
        1 => Op::Deoptimise { thread, frame: u.int_in_range(0..=2)? },
        2 => Op::Redefine { class: pick(u)? },
        3 if u.arbitrary()? => Op::Acquire { thread, lock: u.int_in_range(0..=2)?.to_string() },
        3 => Op::Block { thread, object: pick(u)? },
        4 => Op::AbandonLoader {},
        5 => Op::Pause { generation: *u.choose(&[Generation::Young, Generation::Old])? },
        6 => {
            let mut it = Interruption::default();
            (it.thread, it.dead) = (thread, picks(u)?);
            it.at = *u.choose(&[
                Point::Body,
                Point::Leaf,
                Point::Dispatch,
                Point::Prologue,
                Point::Epilogue,
            ])?;
            it.task = *u.choose(&[Task::Computing, Task::Allocating, Task::Copying])?;
            [it.crash, it.alternate_stack] = u.arbitrary()?;
            Op::Interrupt(it)
        }
        7 => Op::Invoke(Box::new(invocation(u, thread)?)),
        8 => Op::VirtualThread { name: "task".into(), thread },
        9 => Op::Park { thread },
        _ => Op::Resume { parked: pick(u)?, thread, frames: u.int_in_range(1..=3)? },
    })
}

fn invocation(u: &mut Unstructured<'_>, thread: Pick) -> Result<Invocation> {
    use Tier::{C1, C2, Interpreted, InterpretedNative, Native};
    let mut it = Invocation::default();
    (it.thread, it.class, it.line) = (thread, pick(u)?, u.arbitrary()?);
    it.tier = *u.choose(&[Interpreted, C1, C2, Native, InterpretedNative])?;
    it.via = *u.choose(&[Via::Java, Via::Java, Via::Vm, Via::Upcall])?;
    (it.parameters, it.recursions) = (u.int_in_range(0..=5)?, u.int_in_range(0..=2)?);
    for list in [&mut it.locals, &mut it.dead, &mut it.ints, &mut it.operands, &mut it.monitors] {
        *list = picks(u)?;
    }
    for list in
        [&mut it.derived, &mut it.spilled, &mut it.constants, &mut it.embedded, &mut it.inlined]
    {
        *list = picks(u)?;
    }
    it.enters = picks(u)?.pop();
    [it.poll, it.large, it.subroutines] = u.arbitrary()?;
    it.seed = u.arbitrary::<u8>()?.into();
    Ok(it)
}

fn collector(u: &mut Unstructured<'_>) -> Result<Op> {
    let generation = *u.choose(&[Generation::Young, Generation::Old])?;
    Ok(match u.int_in_range(0..=3)? {
        0 => Op::Step { generation, work: Some(u.int_in_range(1..=8)?) },
        1 => Op::RunTo { generation, step: *u.choose(Step::ALL)? },
        2 => Op::Collect { generation },
        _ => Op::Tune {
            relocate: Some(*u.choose(&[Selection::All, Selection::Fragmented, Selection::None])?),
            in_place: Some(u.arbitrary()?),
            tenuring_threshold: Some(u.int_in_range(0..=3)?),
        },
    })
}
