//! The inner loops of the agent and the simulator, on fixtures in memory. They need no JVM.

use std::hint::black_box;
use std::io;
use std::num::NonZeroUsize;

use criterion::{BatchSize, Criterion, Throughput};
use zgc_agent::{Address, Jvm, Options, Pointer};
use zgc_sim::fixture::Fixture;
use zgc_sim::scenario::Graph;
use zgc_sim::{Generation, Layout, Op, Scenario, Selection};

const OBJECTS: u64 = 200_000;

fn fresh(graph: Graph) -> Scenario {
    Scenario::new(Layout::Jdk25).op(Op::Populate { objects: OBJECTS, garbage: 0, graph, seed: 0 })
}

/// Every object has moved, and no pointer in the heap is healed.
fn stale(graph: Graph) -> Scenario {
    let mut scenario = fresh(graph).collect(Generation::Young);
    scenario.heap.relocate = Selection::All;
    scenario
}

fn core_of(scenario: &Scenario) -> Vec<u8> {
    Fixture::new(&scenario.run().unwrap(), &scenario.fixture).unwrap().core()
}

fn open(core: &[u8]) -> Jvm {
    Jvm::from_bytes(core.to_vec(), &Options::default().jobs(NonZeroUsize::MIN)).unwrap()
}

/// A pointer of generational ZGC, with the remap bit that it had before any relocation.
fn first_colour(address: Address) -> Pointer {
    const COLOUR: u64 = 0x1510;
    const SHIFT: u32 = 13;
    Pointer(address.0 << SHIFT | COLOUR)
}

fn load_barrier(criterion: &mut Criterion) {
    let (before, after) =
        (open(&core_of(&fresh(Graph::Nodes))), open(&core_of(&stale(Graph::Nodes))));
    let pointers: Vec<_> = before.live_set().unwrap().addresses().map(first_colour).collect();
    let mut group = criterion.benchmark_group("load barrier");
    group.throughput(Throughput::Elements(pointers.len() as u64));
    for (name, heap) in [("good", before.heap()), ("forwarded", after.heap())] {
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                for &pointer in &pointers {
                    black_box(heap.resolve(pointer).unwrap());
                }
            });
        });
    }
}

fn trace(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("trace");
    group.throughput(Throughput::Elements(OBJECTS));
    for (name, scenario) in [
        ("random links", fresh(Graph::Nodes)),
        ("stale pointers", stale(Graph::Nodes)),
        ("list", fresh(Graph::List)),
        ("array", fresh(Graph::Array)),
    ] {
        let core = core_of(&scenario);
        group.bench_function(name, |bencher| {
            let trace = |jvm: &mut Jvm| jvm.live_set().unwrap().object_count();
            bencher.iter_batched_ref(|| open(&core), trace, BatchSize::PerIteration);
        });
    }
}

fn heap_dump(criterion: &mut Criterion) {
    let jvm = open(&core_of(&fresh(Graph::Nodes)));
    let dump = jvm.heap_dump().unwrap();
    let mut group = criterion.benchmark_group("hprof");
    group.throughput(Throughput::Elements(OBJECTS));
    group.bench_function("write", |b| b.iter(|| dump.write(&mut io::sink(), |_| {}).unwrap()));
}

fn simulator(criterion: &mut Criterion) {
    let (built, collected) = (fresh(Graph::Nodes), stale(Graph::Nodes));
    let heap = collected.run().unwrap();
    let mut group = criterion.benchmark_group("simulator");
    group.throughput(Throughput::Elements(OBJECTS)).sample_size(20);
    group.bench_function("allocate", |b| b.iter(|| built.run().unwrap()));
    group.bench_function("allocate and collect", |b| b.iter(|| collected.run().unwrap()));
    group.bench_function("lay out a core", |b| {
        b.iter(|| Fixture::new(&heap, &collected.fixture).unwrap().core());
    });
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    load_barrier(&mut criterion);
    trace(&mut criterion);
    heap_dump(&mut criterion);
    simulator(&mut criterion);
    criterion.final_summary();
}
