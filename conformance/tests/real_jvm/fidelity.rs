//! The simulator against real JVMs, so that it and the agent cannot be wrong together.

use zgc_sim::fixture::Fixture;
use zgc_sim::layout::{Export, probe_sequence};
use zgc_sim::{Generation, Layout, Scenario};

use crate::support::{Config, Idle, Launch, idle, on_each, scratch, tables};

fn layout_of(config: Config) -> Layout {
    match (config.release, config.generational) {
        (11, _) => Layout::Jdk11,
        (17, _) => Layout::Jdk17,
        (21, false) => Layout::Jdk21Single,
        (21, true) => Layout::Jdk21,
        (release, _) => format!("jdk{release}").parse().unwrap(),
    }
}

on_each!(offsets_and_constants_are_real: jdk11, jdk17, jdk21x, jdk21z, jdk25, jdk26, jdk27, jdk28);
fn offsets_and_constants_are_real(config: Config) {
    let (real, _) = zgc_agent::Options::default().read_tables(&idle(config).core).unwrap();
    let is_real = |export: &Export| match *export {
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
    };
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
