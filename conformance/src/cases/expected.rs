//! The simulator's truth, as the report that a right decoder prints.

use serde::Serialize;
use serde::de::DeserializeOwned;
use zgc_agent::report::{self, Hex, Report};
use zgc_sim::truth::{self, Truth};

pub(crate) fn report(truth: &Truth) -> Report {
    let classes = || truth.types.iter().filter_map(|ty| Some((ty, ty.class.as_ref()?)));
    let mut report = Report::default();
    report.heap = Some(heap(&truth.totals));
    report.pages = Some(truth.pages.iter().map(page).collect());
    report.forwarding = Some(truth.forwarding.iter().map(forwarding).collect());
    report.roots = Some(truth.roots.iter().map(root).collect());
    report.objects = Some(truth.objects.iter().map(|each| object(truth, each)).collect());
    report.histogram = Some(truth.types.iter().filter(|ty| ty.instances > 0).map(row).collect());
    report.classes = Some(classes().map(|(ty, shape)| class(ty, shape)).collect());
    report.constant_pools = Some(classes().map(|(ty, shape)| pool(ty, &shape.pool)).collect());
    report.threads = Some(truth.threads.iter().map(thread).collect());
    report.locks = truth.locks.as_ref().map(|all| all.iter().map(locks).collect());
    report
}

/// The report's variant of the same name. The two crates share no types, but spell these alike.
pub(super) fn namesake<T: DeserializeOwned>(variant: impl Serialize) -> T {
    let converted = serde_json::to_value(variant).and_then(serde_json::from_value);
    converted.expect("the report has a name for each of the simulator's variants")
}

fn hexes(words: &[u64]) -> Vec<Hex> {
    words.iter().copied().map(Hex).collect()
}

fn heap(totals: &truth::Totals) -> report::Heap {
    let state = |cycle: &truth::Cycle| report::GenerationState {
        generation: namesake(cycle.generation),
        phase: namesake(cycle.phase),
        seqnum: cycle.seqnum,
    };
    report::Heap {
        used: Hex(totals.used),
        capacity: Hex(totals.capacity),
        max_capacity: Hex(totals.max_capacity),
        good_mask: Hex(totals.good_mask),
        generations: totals.generations.iter().map(state).collect(),
    }
}

fn page(page: &truth::Page) -> report::Page {
    report::Page {
        start: Hex(page.start),
        size: Hex(page.size),
        top: Hex(page.top),
        kind: namesake(page.kind),
        generation: namesake(page.generation),
        age: page.age,
        seqnum: page.seqnum,
        live_objects: page.live_objects,
    }
}

fn forwarding(table: &truth::Forwarding) -> report::Forwarding {
    let entry = |it: &truth::Move| report::ForwardingEntry { from: Hex(it.from), to: Hex(it.to) };
    report::Forwarding {
        generation: namesake(table.generation),
        start: Hex(table.start),
        size: Hex(table.size),
        entries: table.entries.iter().map(entry).collect(),
    }
}

fn root(root: &truth::Root) -> report::Root {
    report::Root { slot: Hex(root.slot), kind: namesake(root.kind), object: Hex(root.link.object) }
}

pub(super) fn object(truth: &Truth, object: &truth::Object) -> report::Object {
    let reference = |it: &truth::Reference| report::Reference {
        offset: it.offset,
        object: Hex(it.link.object),
    };
    report::Object {
        address: Hex(object.address),
        class: truth.class_name(object).to_owned(),
        size: Hex(object.size),
        references: object.references.iter().map(reference).collect(),
    }
}

fn row(ty: &truth::Type) -> report::HistogramRow {
    report::HistogramRow { class: ty.name.clone(), instances: ty.instances, bytes: Hex(ty.bytes) }
}

fn class(ty: &truth::Type, class: &truth::Class) -> report::Class {
    let field = |field: &truth::Field| report::Field {
        offset: field.offset,
        name: field.name.clone(),
        descriptor: field.descriptor.clone(),
        holder: field.holder.clone(),
        injected: field.injected,
    };
    let static_field = |(field, value): &(truth::Field, u64)| report::StaticField {
        offset: field.offset,
        name: field.name.clone(),
        descriptor: field.descriptor.clone(),
        value: Hex(*value),
    };
    report::Class {
        address: Hex(ty.address),
        name: ty.name.clone(),
        superclass: class.superclass.clone(),
        loader: class.loader.map(Hex),
        header_size: class.header_size,
        instance_size: class.instance_size,
        fields: class.fields.iter().map(field).collect(),
        statics: class.statics.iter().map(static_field).collect(),
        reference_bitmap: hexes(&class.reference_bitmap),
    }
}

fn pool(ty: &truth::Type, pool: &truth::ConstantPool) -> report::ConstantPool {
    let entry = |entry: &truth::PoolEntry| report::PoolEntry {
        index: entry.index,
        tag: entry.tag,
        text: entry.text.clone(),
        bits: entry.bits.map(Hex),
        operands: entry.operands.clone(),
    };
    let bootstrap = |(method, arguments)| report::BootstrapMethod { method, arguments };
    report::ConstantPool {
        class: Hex(ty.address),
        holder: ty.name.clone(),
        length: pool.length,
        entries: pool.entries.iter().map(entry).collect(),
        bootstrap_methods: pool.bootstrap_methods.iter().cloned().map(bootstrap).collect(),
        resolved_references: hexes(&pool.resolved_references),
        reference_map: pool.reference_map.clone(),
    }
}

fn thread(thread: &truth::Thread) -> report::Thread {
    let frame = |frame: &truth::Frame| report::Frame {
        class: frame.class.clone(),
        method: frame.method.clone(),
        line: frame.line,
    };
    report::Thread {
        object: Hex(thread.object),
        name: thread.name.clone(),
        state: thread.state.clone(),
        frames: thread.frames.iter().map(frame).collect(),
        user_loader: thread.user_loader.map(Hex),
    }
}

fn locks(locks: &truth::Locks) -> report::ThreadLocks {
    let monitor = |it: &truth::Monitor| report::Monitor { frame: it.frame, object: Hex(it.object) };
    let wait = |it: truth::Wait| report::Wait {
        kind: namesake(it.kind),
        object: Hex(it.object),
        owner: it.owner.map(Hex),
    };
    report::ThreadLocks {
        thread: Hex(locks.thread),
        monitors: locks.monitors.iter().map(monitor).collect(),
        synchronizers: hexes(&locks.synchronizers),
        wait: locks.wait.map(wait),
        deadlocked: locks.is_deadlocked,
    }
}
