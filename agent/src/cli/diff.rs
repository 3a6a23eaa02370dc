//! `zgc-agent diff`

use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;
use zgc_agent::{Census, Change, DamageLog, Growth, Printable};

use super::outcome::{Failure, Outcome, Status, conclude, note, write_json};
use super::retained::{Rules, Size};
use super::source::{Reading, Source};

const TEXT_ROWS: usize = 10;

/// Show what grew between two cores of one program, by holder and by class
#[derive(clap::Args)]
pub struct Args {
    /// The earlier core
    old_core: PathBuf,
    /// The later core
    new_core: PathBuf,
    #[command(flatten)]
    reading: Reading,
    /// How many rows each list has [default: 10; in JSON, all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    rules: Rules,
}

/// What is kept of one core.
#[derive(Serialize)]
struct Side {
    instances: u64,
    bytes: u64,
    #[serde(skip)]
    version: String,
    #[serde(skip)]
    census: Census,
    #[serde(skip)]
    damage: DamageLog,
}

#[derive(Serialize)]
struct Answer<'a> {
    complete: bool,
    old: &'a Side,
    new: &'a Side,
    #[serde(flatten)]
    growth: Growth,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let (old, new) = (self.read(self.old_core.clone())?, self.read(self.new_core.clone())?);
        let mut growth = new.census.since(&old.census);
        if self.reading.json {
            for changes in [&mut growth.holders, &mut growth.classes] {
                changes.truncate(self.limit.unwrap_or(usize::MAX));
            }
            let complete = old.damage.is_empty() && new.damage.is_empty();
            write_json(out, &Answer { complete, old: &old, new: &new, growth })?;
        } else {
            for (name, side) in [("old", &old), ("new", &new)] {
                writeln!(
                    out,
                    "{name}: {} reachable objects, {}",
                    side.instances,
                    Size(side.bytes)
                )?;
            }
            let limit = self.limit.unwrap_or(TEXT_ROWS);
            write_changes(out, "holder", "retained", &growth.holders, limit)?;
            write_changes(out, "class", "#bytes", &growth.classes, limit)?;
        }
        if old.version != new.version {
            note(format_args!(
                "note: the cores are of two JDKs, {} and {}",
                old.version, new.version
            ));
        }
        let mut status = Status::Clean;
        for (core, side) in [(&self.old_core, &old), (&self.new_core, &new)] {
            if !side.damage.is_empty() {
                note(format_args!("{}:", core.display()));
                status = conclude(&side.damage);
            }
        }
        Ok(status)
    }

    fn read(&self, core: PathBuf) -> Result<Side, Failure> {
        let source = Source { core, reading: self.reading.clone() };
        let jvm = source.open()?;
        let live = source.trace(&jvm)?;
        let mut damage = live.damage().clone();
        let census = self.rules.tree(&source, live)?.census(&mut damage);
        super::threads::note_running(live);
        let (instances, bytes) = (live.object_count(), live.byte_count());
        Ok(Side { instances, bytes, version: jvm.version(), census, damage })
    }
}

fn write_changes(
    out: &mut dyn Write,
    kind: &str,
    measure: &str,
    changes: &[Change],
    limit: usize,
) -> io::Result<()> {
    let grown = changes.partition_point(|change| change.growth > 0);
    let shrunk = changes.iter().filter(|change| change.growth < 0).count();
    writeln!(out, "\nBy {kind}: {grown} grew and {shrunk} shrank")?;
    if grown.min(limit) > 0 {
        writeln!(out, "{:>13} {measure:>13} {:>11} {:>11}  {kind}", "growth", "added", "#objects")?;
    }
    for Change { name, growth, old, new, .. } in &changes[..grown.min(limit)] {
        let (more, name) = (i128::from(new.objects) - i128::from(old.objects), Printable(name));
        writeln!(out, "{growth:>+13} {:>13} {more:>+11} {:>11}  {name}", new.bytes, new.objects)?;
    }
    Ok(())
}
