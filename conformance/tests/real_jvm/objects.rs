//! Class shapes, single objects and what holds them, against the workload's source.

use std::collections::BTreeSet;

use pretty_assertions::assert_eq;
use zgc_agent::{ClassShape, DamageLog, Jvm};

use crate::support::{Config, Idle, agent, idle, on_each};

fn shapes(config: Config, class: &str) -> Vec<ClassShape> {
    let mut log = DamageLog::default();
    let shapes = Jvm::open(&idle(config).core).unwrap().class_shapes(class, &mut log).unwrap();
    assert!(log.is_empty(), "{log:?}");
    shapes
}

/// What `command` says of the first instance of `class`.
fn ask(config: Config, command: &str, class: &str) -> String {
    let core = &idle(config).core;
    let instances = agent("histo", core, &["--class", class]).clean();
    agent(command, core, &[instances.split(' ').next().unwrap()]).clean()
}

#[track_caller]
fn assert_in_order(text: &str, phrases: &[&str]) {
    phrases.iter().fold(text, |rest, phrase| {
        rest.split_once(phrase).unwrap_or_else(|| panic!("no {phrase:?} in its place:\n{text}")).1
    });
}

on_each!(a_wide_class_takes_two_bitmap_words);
fn a_wide_class_takes_two_bitmap_words(config: Config) {
    let wide = shapes(config, "workload.Shapes$Wide").remove(0);
    let header_size = match config.name {
        "jdk25_compact" | "jdk26_compact" | "jdk27" | "jdk28" | "jdk28_preview" => 8,
        "jdk11" | "jdk25_uncompressed" => 16,
        _ => 12,
    };
    assert_eq!(wide.header_size, header_size);
    assert_eq!(wide.instance_size, header_size.next_multiple_of(8) + 73 * 8);
    assert_eq!((wide.fields.len(), wide.reference_bitmap.len()), (73, 2));
    assert_eq!(wide.superclass.as_deref(), Some("workload.Shapes$WideBase"));

    let is_set = |slot: &u32| wide.reference_bitmap[*slot as usize / 64].0 >> (slot % 64) & 1 == 1;
    let references = wide.fields.iter().filter(|it| it.name == "last" || it.name.starts_with('r'));
    let slots: Vec<_> = references.map(|field| field.offset / 8).collect();
    assert_eq!((0..128).filter(is_set).collect::<Vec<_>>(), slots);
    assert!(slots.len() == 37 && slots[36] >= 64);
    let contents = ask(config, "inspect", "workload.Shapes$Wide");
    assert!(contents.contains("n35 = 1234605616436508552") && contents.contains("$BeyondSlot64"));
}

on_each!(each_loader_has_its_own_class: jdk11, jdk17, jdk21z, jdk25; and newer);
fn each_loader_has_its_own_class(config: Config) {
    let loaders = shapes(config, "workload/Plugin").into_iter().map(|it| it.loader.unwrap().text);
    let expected = ["spare-0", "spare-1", "spare-2"].map(|name| Some(name.to_owned()));
    assert_eq!(BTreeSet::from_iter(loaders), expected.into());
    let mirror = shapes(config, "java.lang.Class").remove(0);
    assert!(mirror.loader.is_none());
    assert!(mirror.fields.iter().any(|field| field.injected && field.name == "oop_size"));
}

on_each!(values_are_those_of_the_source: jdk11, jdk17, jdk21z, jdk25, jdk25_compact; and newer);
fn values_are_those_of_the_source(config: Config) {
    let statics = agent("class", &idle(config).core, &["workload.Shapes"]).clean();
    let expected = ["RATIO = 2.5", "SCALE = 1.5", "answer = 42", "\"café\"", "\"日本 😀\""];
    assert_in_order(&statics, &expected);
    let fields = ask(config, "inspect", "workload.Shapes$Primitives");
    for field in
        ["inheritedByte = -1", "flag = true", "letter = 'Z'", "small = -300", "\"inherited\""]
    {
        assert!(fields.contains(field), "no {field}:\n{fields}");
    }
}

on_each!(paths_name_the_holder: jdk11, jdk17, jdk21z, jdk25; and newer);
fn paths_name_the_holder(config: Config) {
    let path = |class: &str| ask(config, "path", &format!("workload.{class}"));
    let expected =
        ["root: the class loader", "\"workload.Shapes\"", "static arrays", "[1]", "[599999]"];
    assert_in_order(&path("Shapes$InLargeArray"), &expected);
    let expected = ["root: the frame workload.Holders.interpreted(", "\"interpreted\""];
    assert_in_order(&path("Holders$InInterpretedFrame"), &expected);
    let expected = ["No strong chain", "WeakReference", ".referent", "(not strong)"];
    assert_in_order(&path("References$Weak"), &expected);
    if config.release >= 21 {
        assert_in_order(&path("VirtualThreads$InParkedThread"), &["StackChunk", "<frame>"]);
    }
}

on_each!(a_spare_loader_is_held_by_an_instance: jdk17, jdk25);
fn a_spare_loader_is_held_by_an_instance(config: Config) {
    let Idle { core, .. } = idle(config);
    let mut loaders = shapes(config, "workload.Plugin").into_iter().filter_map(|it| it.loader);
    let idle_loader = loaders.find(|it| it.text.as_deref() == Some("spare-2")).unwrap();
    let path = agent("path", core, &[&idle_loader.address.to_string()]).clean();
    assert_in_order(
        &path,
        &["static INSTANCES", "[2]", "workload.Plugin", "<class>", "\"spare-2\""],
    );
}
