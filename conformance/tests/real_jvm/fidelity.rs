//! The simulator against real JVMs, so that it and the agent cannot be wrong together.

use zgc_sim::Layout;
use zgc_sim::layout::{Export, probe_sequence};

use crate::support::{Config, Idle, idle, on_each, tables};

fn layout_of(config: Config) -> Layout {
    match (config.release, config.generational) {
        (11, _) => Layout::Jdk11,
        (17, _) => Layout::Jdk17,
        (21, false) => Layout::Jdk21Single,
        (21, true) => Layout::Jdk21,
        (25, _) => Layout::Jdk25,
        _ => panic!("no layout was captured from {}", config.name),
    }
}

on_each!(offsets_and_constants_are_real: jdk11, jdk17, jdk21x, jdk21z, jdk25);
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
    assert!(invented.is_empty(), "the JVM does not export {invented:#?}");
    assert!(equal.len() > 100);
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
