//! The simulator against real JVMs, so that it and the agent cannot be wrong together.

use std::collections::BTreeMap;
use std::fs;

use zgc_sim::fixture::Fixture;
use zgc_sim::layout::{Export, probe_sequence};
use zgc_sim::{Generation, Header, Layout, Op, Scenario, Truth};

use crate::support::{Config, Idle, Jdk, Launch, idle, on_each, run, scratch, tables};

pub fn layout_of(config: Config) -> Layout {
    match (config.release, config.generational) {
        (11, _) => Layout::Jdk11,
        (17, _) => Layout::Jdk17,
        (21, false) => Layout::Jdk21Single,
        (21, true) => Layout::Jdk21,
        (release, _) => format!("jdk{release}").parse().unwrap(),
    }
}

pub fn is_exported(real: &zgc_agent::VmTables, export: &Export) -> bool {
    match *export {
        Export::Type { name, size, .. } => {
            real.types.iter().any(|real| real.name == name && real.size == size)
        }
        Export::Field { owner, name, offset, .. } => (real.fields.iter())
            .any(|real| real.owner == owner && real.name == name && real.offset == offset),
        Export::Int { name, value } => {
            real.int_constants.iter().any(|real| real.name == name && real.value == value)
        }
        Export::Long { name, value } => {
            real.long_constants.iter().any(|real| real.name == name && real.value.0 == value)
        }
        _ => false,
    }
}

on_each!(offsets_and_constants_are_real: jdk11, jdk17, jdk21x, jdk21z, jdk25, jdk26, jdk27, jdk28);
fn offsets_and_constants_are_real(config: Config) {
    let (real, _) = zgc_agent::Options::default().read_tables(&idle(config).core).unwrap();
    let is_real = |export: &Export| is_exported(&real, export);
    let (equal, invented): (Vec<_>, Vec<_>) = layout_of(config).exports().partition(is_real);
    let (home, name) = (config.jdk().home, layout_of(config));
    assert!(
        invented.is_empty(),
        "{} does not export {invented:#?}; the first line of the tables of {name} names their build",
        home.display()
    );
    assert!(equal.len() > 100);
}

on_each!(masks_follow_the_real_sequence: jdk11, jdk17, jdk21x, jdk21z, jdk25, jdk26, jdk27, jdk28);
fn masks_follow_the_real_sequence(config: Config) {
    let (real, simulated) = (real_masks(config), simulated_masks(config));
    assert_eq!(format!("{simulated:x?}"), format!("{real:x?}"));
    assert_eq!(real.len(), if config.generational { 11 } else { 5 });
}

/// The good mask at the start, and each new one that a pause leaves, over two `System.gc()`s.
fn real_masks(config: Config) -> Vec<u64> {
    let symbol = match layout_of(config) {
        Layout::Jdk21Single => "XAddressGoodMask",
        _ if config.generational => "ZPointerStoreGoodMask",
        _ => "ZAddressGoodMask",
    };
    let print_at = |function| format!(r#"dprintf {function},"mask %lx\n",*(long *)&{symbol}"#);
    let script = [&print_at("JVM_GC"), &print_at("SafepointSynchronize::end"), "run"];
    // In a heap so large, no collection starts of its own accord.
    let launch = Launch::new(config, 1000).flags(&["-Xmx2g"]);
    let output = launch.debug(&scratch(&format!("masks-{}", config.name)), &script, "settle\n");
    let printed = output.lines().filter_map(|line| line.strip_prefix("mask "));
    let mut masks: Vec<_> = printed.map(|mask| u64::from_str_radix(mask, 16).unwrap()).collect();
    masks.dedup();
    masks
}

fn simulated_masks(config: Config) -> Vec<u64> {
    let mut scenario = Scenario::new(layout_of(config)).populate(50, 30);
    for _ in 0..2 {
        // A generational `System.gc()` promotes everything in a young cycle of its own first.
        if config.generational {
            scenario = scenario.collect(Generation::Young);
        }
        scenario = scenario.collect(Generation::Old);
    }
    let mut masks = Vec::new();
    let watched = scenario.watch(|heap, _| {
        let core = Fixture::new(heap, &scenario.fixture).unwrap().core();
        masks.push(
            zgc_agent::Jvm::from_bytes(core, &Default::default()).unwrap().heap().good_mask(),
        );
        Ok(())
    });
    watched.unwrap();
    masks.dedup();
    masks
}

on_each!(entries_lie_where_the_simulator_probes);
fn entries_lie_where_the_simulator_probes(config: Config) {
    let (mut entries, mut displaced) = (0, 0);
    for table in tables(&idle(config).core) {
        let mut used = vec![false; table.slot_count];
        table.entries.iter().for_each(|entry| used[entry.slot] = true);
        for entry in &table.entries {
            let index = ((entry.from.0 - table.start.0) >> table.alignment_shift) as u32;
            let mut probes = probe_sequence(index, table.slot_count).take_while(|&slot| used[slot]);
            let steps = probes.position(|slot| slot == entry.slot);
            let steps = steps.unwrap_or_else(|| panic!("{} is out of reach", entry.from));
            entries += 1;
            displaced += u64::from(steps > 0);
        }
    }
    assert!(entries > Idle::NODES / 2 && displaced > 0, "{entries} entries, {displaced} displaced");
}

/// Classes as a scenario declares them. Those that start with `V` are value classes, and those with
/// `L` loosely consistent ones.
const CLASSES: &[(&str, &str)] = &[
    ("VByte", "byte a"),
    ("VInt", "int a"),
    ("VLong", "long a"),
    ("VOdd", "short a; byte b"),
    ("VPair", "int a; int b"),
    ("VRef", "Object a"),
    ("VWide", "byte a; Object b; int c; double d"),
    ("LSmall", "byte a; int b"),
    ("LEdge", "Object a; Object b; int c"),
    ("LMany", "Object a; Object b; Object c; Object d; Object e"),
    ("VWrapped", "VRef! a"),
    ("VNested", "VWide a; VRef b; VInt c; byte d"),
    ("LNested", "LEdge! a; VOdd b; Object c; VRef! d; short e"),
    ("VOnly", "VRef a"),
    ("VOnlyEdge", "LEdge! a"),
    ("VOnlyPair", "VPair! a"),
    ("VAtomic", "VPair! a; VOdd! b; LEdge c"),
    ("LOptional", "VInt a; LEdge b; VInt! c"),
    ("Nullable", "byte a; VInt b; VOdd c; VRef d; VLong e; VByte f; LSmall g; VPair h; Object i"),
    ("NullFree", "byte a; VInt! b; VRef! c; LEdge! d; VPair! e; VOdd! f; LSmall! g; Object h"),
    ("Deep", "int a; LNested! b; VWrapped! c; LMany! d; short e; VNested f"),
];

fn is_value(class: &str) -> bool {
    class.starts_with(['V', 'L'])
}

#[test]
#[ignore = "needs JDKs: see docs/support.md"]
fn values_lie_where_jdk28_puts_them() {
    let (jdk, folder) = (Jdk::of(28), scratch("value-layouts"));
    let options = [
        "--enable-preview",
        "--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED",
        "--add-exports=java.base/jdk.internal.value=ALL-UNNAMED",
        "--add-exports=java.base/jdk.internal.vm.annotation=ALL-UNNAMED",
    ];
    fs::write(folder.join("Layouts.java"), layouts_in_java()).unwrap();
    run(jdk.tool("javac").current_dir(&folder).args(options).args([
        "-source",
        "28",
        "Layouts.java",
    ]));
    for (header, sign) in [(Header::Compact, '+'), (Header::Compressed, '-')] {
        let mut java = std::process::Command::new(jdk.home.join("bin/java"));
        java.current_dir(&folder).args(options).args(["-XX:+UseZGC", "-Xmx64m"]);
        let real = run(java.arg(format!("-XX:{sign}UseCompactObjectHeaders")).arg("Layouts"));
        pretty_assertions::assert_eq!(simulated_layouts(header), real, "{header}");
    }
}

/// A program that prints the size and the field offsets of each class, and the size of arrays.
fn layouts_in_java() -> String {
    let mut classes = String::new();
    for (name, fields) in CLASSES {
        let (mut declared, mut assigned) = (String::new(), String::new());
        for (ty, field) in fields.split("; ").filter_map(|field| field.split_once(' ')) {
            let (annotation, ty, value) = match ty.strip_suffix('!') {
                Some(ty) => ("@NullRestricted", ty, format!("new {ty}()")),
                None if ty.starts_with(char::is_lowercase) => ("", ty, "0".to_owned()),
                None => ("", ty, "null".to_owned()),
            };
            declared += &format!("{annotation} {ty} {field}; ");
            assigned += &format!("{field} = {value}; ");
        }
        let loose = if name.starts_with('L') { "@LooselyConsistentValue" } else { "" };
        let value = if is_value(name) { "value" } else { "" };
        classes += &format!(
            "{loose} {value} class {name} {{ {declared} {name}() {{ {assigned} super(); }} }}\n"
        );
    }
    let instances: Vec<_> = CLASSES.iter().map(|(name, _)| format!("new {name}()")).collect();
    format!(
        r#"import jdk.internal.value.ValueClass;
        import jdk.internal.vm.annotation.*;
        {classes}
        public class Layouts {{
            public static void main(String[] arguments) {{
                var unsafe = jdk.internal.misc.Unsafe.getUnsafe();
                for (Object object : new Object[] {{ {} }}) {{
                    Class<?> type = object.getClass();
                    System.out.print(type.getName() + " " + unsafe.getObjectSize(object));
                    for (var field : type.getDeclaredFields())
                        System.out.print(" " + field.getName() + "@" + unsafe.objectFieldOffset(field));
                    if (type.isValue()) {{
                        Object nullable = java.lang.reflect.Array.newInstance(type, 7);
                        Object[] nullFree = ValueClass.newNullRestrictedNonAtomicArray(type, 7, object);
                        System.out.print(" []=" + unsafe.getObjectSize(nullable));
                        if (ValueClass.isFlatArray(nullFree))
                            System.out.print(" ![]=" + unsafe.getObjectSize(nullFree));
                    }}
                    System.out.println();
                }}
            }}
        }}"#,
        instances.join(", ")
    )
}

/// What that program prints, by the simulator.
fn simulated_layouts(header: Header) -> String {
    let mut scenario = Scenario::new(Layout::Jdk28);
    scenario.heap.header = Some(header);
    scenario.ops.extend(CLASSES.iter().map(|&(name, fields)| {
        let (loosely_consistent, fields) =
            (name.starts_with('L'), fields.split("; ").map(String::from).collect());
        match (is_value(name), name.to_owned()) {
            (true, name) => Op::ValueClass { name, loader: None, fields, loosely_consistent },
            (false, name) => {
                Op::Class { name, extends: None, loader: None, hidden: false, fields, constants: 0 }
            }
        }
    }));
    let truth = |scenario: &Scenario| -> Option<Truth> {
        Some(Fixture::new(&scenario.run().ok()?, &scenario.fixture).unwrap().truth())
    };
    let (classes, mut printed) = (truth(&scenario).unwrap().types, String::new());
    for (name, _) in CLASSES {
        let class = classes.iter().find(|ty| ty.name == *name).unwrap().class.as_ref().unwrap();
        // A flat field starts with its lowest part.
        let outer = |field: &zgc_sim::truth::Field| (field.name[..1].to_owned(), field.offset);
        let offsets: BTreeMap<_, _> = class.fields.iter().rev().map(outer).collect();
        printed += &format!("{name} {}", class.instance_size);
        printed.extend(offsets.iter().map(|(field, offset)| format!(" {field}@{offset}")));
        for suffix in ["[]", "![]"].into_iter().filter(|_| is_value(name)) {
            let with_array = scenario.clone().array("it", &format!("{name}{suffix}"), 7).root("it");
            let size = truth(&with_array).map(|truth| truth.named("it").unwrap().size);
            printed.extend(size.map(|size| format!(" {suffix}={size}")));
        }
        printed.push('\n');
    }
    printed
}
