//! Naming an object or a class, and looking into it.

use pretty_assertions::assert_eq;
use zgc_agent::report::Section;
use zgc_agent::{DamageLog, QueryError, Value};
use zgc_sim::{Layout, Op, Scenario};

use crate::{Sample, busy};

#[test]
fn a_field_is_read_through_the_barrier_and_a_string_as_text() {
    for &layout in Layout::ALL {
        let sample = Sample::new(&busy(layout));
        let (jvm, mut log) = (sample.jvm(), DamageLog::default());
        let order =
            jvm.live_set().unwrap().inspect(sample.address("order"), 0..0, &mut log).unwrap();
        let next = order.fields.iter().find(|it| it.field.name == "next").unwrap();
        let expected = format!(r#"{} java.lang.String "größe \"日本\"""#, sample.address("text"));
        assert_eq!(next.value.to_string(), expected);
        assert!(log.is_empty());
    }
}

#[test]
fn an_array_gives_the_elements_that_it_has_of_those_asked_for() {
    let scenario = Scenario::new(Layout::Jdk25).array("array", "Object[]", 5).root("array");
    let sample = Sample::new(&scenario.link("array", 4, "array"));
    let (jvm, mut log) = (sample.jvm(), DamageLog::default());
    let array = jvm.live_set().unwrap().inspect(sample.address("array"), 3..99, &mut log).unwrap();
    assert_eq!(array.elements, [Value::Null, Value::Object(array.object)]);
}

#[test]
fn every_pointer_of_the_heap_is_taken_for_its_object() {
    for &layout in Layout::ALL {
        let sample = Sample::new(&busy(layout));
        let jvm = sample.jvm();
        let live = jvm.live_set().unwrap();
        for reference in sample.truth.objects.iter().flat_map(|object| &object.references) {
            let link = &reference.link;
            // A pointer in the Marked0 view can be the very address of another object.
            let is_an_address = sample.truth.objects.iter().any(|it| it.address == link.raw);
            let expected = if is_an_address { link.raw } else { link.object };
            assert_eq!(live.identify(link.raw).unwrap().0, expected);
        }
    }
}

#[test]
fn an_address_that_is_no_object_is_explained() {
    let scenario = Scenario::new(Layout::Jdk25).object("moved", "Node").root("moved");
    let scenario = scenario.populate(50, 50).collect(zgc_sim::Generation::Young);
    let mut scenario = scenario
        .object("first", "Node")
        .object("kept", "Node")
        .root("kept")
        .object("garbage", "Node");
    scenario.heap.relocate = zgc_sim::Selection::All;
    let sample = Sample::new(&scenario);
    let (jvm, truth) = (sample.jvm(), &sample.truth);
    let (kept, moved) = (truth.named("kept").unwrap(), truth.named("moved").unwrap());
    let moves = truth.forwarding.iter().flat_map(|table| &table.entries);
    let old_offset = moves.filter(|entry| entry.id == moved.id).map(|entry| entry.from).next();
    for (word, explanation) in [
        (0, "is null".to_owned()),
        (0xdead_beef_0001, "neither in the Java heap".to_owned()),
        (kept.address + 12, format!("12 bytes inside a Node; try {:#x}", kept.address)),
        (kept.address + kept.size, "is unreachable: it looks like a Node".to_owned()),
        (kept.address - truth.totals.base, format!("heap offset; try {:#x}", kept.address)),
        (truth.types[kept.class as usize].address, "the Klass of Node".to_owned()),
        (truth.totals.base + old_offset.unwrap(), format!("moved it; try {:#x}", moved.address)),
    ] {
        let error = jvm.live_set().unwrap().identify(word).unwrap_err().to_string();
        assert!(error.contains(&explanation), "{error}");
    }
}

#[test]
fn a_wrong_class_name_gets_advice() {
    let (jvm, mut log) = (Sample::new(&busy(Layout::Jdk25)).jvm(), DamageLog::default());
    let error = jvm.class_shapes("SHOP/order", &mut log).unwrap_err().to_string();
    assert!(error.ends_with("did you mean shop.Order?"), "{error}");
    assert_eq!(jvm.class_shapes("byte[]", &mut log).unwrap()[0].element_size, Some(1));
    assert!(matches!(jvm.constant_pools("[B", &mut log), Err(QueryError::NoConstantPool(_))));
}

#[test]
fn a_hierarchy_thousands_deep_is_listed_and_dumped() {
    const DEPTH: u32 = 5000;
    let class = |level: u32| Op::Class {
        name: format!("Level{level}"),
        extends: level.checked_sub(1).map(|above| format!("Level{above}")),
        fields: Vec::from_iter(level.is_multiple_of(1000).then(|| format!("Object f{level}"))),
        loader: None,
        hidden: false,
        constants: 0,
    };
    let scenario = (0..DEPTH).map(class).fold(Scenario::new(Layout::Jdk25), Scenario::op);
    let deepest = format!("Level{}", DEPTH - 1);
    let jvm = Sample::new(&scenario.object("deep", &deepest).root("deep")).jvm();
    let report = jvm.report(&[Section::Classes]).unwrap();
    assert_eq!(report.problems, []);
    let classes = report.classes.unwrap();
    assert_eq!(classes.iter().find(|class| class.name == deepest).unwrap().fields.len(), 5);
    let written = jvm.heap_dump().unwrap().write(&mut std::io::sink(), |_| {}).unwrap();
    assert!(written.damage.is_empty());
}
