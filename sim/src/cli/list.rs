//! `zgc-sim list`.

use std::io::{self, Write};

use clap::ValueEnum;
use zgc_sim::fault::Fault;
use zgc_sim::{Arch, HardState, Layout, Step, scenario};

#[derive(Clone, Copy, ValueEnum)]
pub enum Topic {
    /// The eras of ZGC, for --layout
    Layouts,
    /// The processors, for --arch
    #[value(alias = "archs")]
    Architectures,
    /// The named scenarios, for --scenario
    Scenarios,
    /// The collector's steps, for --stop-at
    Steps,
    /// The kinds of damage, for --fault
    Faults,
    /// The hard states that a truth records
    States,
}

pub fn print(topic: Topic, out: &mut impl Write) -> io::Result<()> {
    let row = |name, text: &str| (name, text.to_owned());
    let rows: Vec<(&str, String)> = match topic {
        Topic::Layouts => Layout::ALL.iter().map(|l| row(l.name(), l.description())).collect(),
        Topic::Architectures => Arch::ALL.iter().map(|a| row(a.name(), a.description())).collect(),
        Topic::Scenarios => scenario::named().into_iter().map(scenario_row).collect(),
        Topic::Steps => Step::ALL.iter().map(|s| row(s.name(), s.description())).collect(),
        Topic::Faults => Fault::ALL.iter().map(fault_row).collect(),
        Topic::States => HardState::ALL.iter().map(|s| row(s.name(), s.description())).collect(),
    };
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    rows.iter().try_for_each(|(name, text)| writeln!(out, "{name:width$}  {text}"))
}

fn fault_row(fault: &Fault) -> (&'static str, String) {
    (fault.name(), format!("{:9}  {}", fault.layer(), fault.description()))
}

fn scenario_row(named: scenario::Named) -> (&'static str, String) {
    let layouts: Vec<_> = named.scenario.layouts.iter().map(|layout| layout.name()).collect();
    let only =
        if layouts.is_empty() { String::new() } else { format!(" ({})", layouts.join(", ")) };
    (named.name, named.scenario.description + &only)
}
