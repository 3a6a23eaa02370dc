//! `zgc-agent histo`

use std::io::{self, Write};

use serde_json::json;
use zgc_agent::{LiveSet, Printable};

use super::outcome::{Outcome, conclude, write_json};
use super::source::Source;

/// Count the reachable objects of each class, as `jcmd GC.class_histogram -all` does
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// List the addresses of this class's instances instead
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let jvm = self.source.open()?;
        let live = self.source.trace(&jvm)?;
        let is_complete = live.damage().is_empty();
        match (&self.class, self.source.reading.json) {
            (None, false) => write_rows(out, live)?,
            (None, true) => write_json(
                out,
                &json!({
                    "complete": is_complete,
                    "scanned_conservatively": live.running_threads().map(|thread| &thread.name).collect::<Vec<_>>(),
                    "instances": live.object_count(),
                    "bytes": live.byte_count(),
                    "histogram": live.histogram(),
                }),
            )?,
            (Some(class), json) => {
                let mut instances = live
                    .instances_of(class)
                    .map_err(|error| self.source.unanswered(error, live.damage()))?;
                if json {
                    let instances: Vec<_> = instances.collect();
                    write_json(
                        out,
                        &json!({ "complete": is_complete, "class": class, "addresses": instances }),
                    )?;
                } else {
                    instances.try_for_each(|address| writeln!(out, "{address}"))?;
                }
            }
        }
        super::threads::note_running(live);
        Ok(conclude(live.damage()))
    }
}

fn write_rows(out: &mut dyn Write, live: &LiveSet) -> io::Result<()> {
    writeln!(out, " num     #instances         #bytes  class name (module)")?;
    writeln!(out, "{}", "-".repeat(55))?;
    for (number, row) in (1..).zip(live.histogram()) {
        write!(
            out,
            "{number:>4}: {:>13}  {:>13}  {}",
            row.instances,
            row.bytes,
            Printable(&row.class)
        )?;
        match &row.module {
            Some(module) => writeln!(out, " ({})", Printable(module))?,
            None => writeln!(out)?,
        }
    }
    writeln!(out, "Total {:>13}  {:>13}", live.object_count(), live.byte_count())
}
