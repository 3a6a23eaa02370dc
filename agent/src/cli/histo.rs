//! `zgc-agent histo`

use std::cmp::Reverse;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;
use zgc_agent::{Address, LiveSet, Printable};

use super::outcome::{Failure, Outcome, conclude, write_json};
use super::retained::Rules;
use super::source::Source;

/// Count the reachable objects of each class, as `jcmd GC.class_histogram -all` does
#[derive(clap::Args)]
#[command(mut_arg("strong", |strong| strong.requires("class")))]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// List this class's instances instead, each with its sizes; those that retain most come first
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
    #[command(flatten)]
    rules: Rules,
}

#[derive(Serialize)]
struct Instance {
    address: Address,
    bytes: u64,
    retained: u64,
}

#[derive(Serialize)]
struct Instances<'a> {
    complete: bool,
    class: &'a str,
    /// In address order.
    addresses: Vec<Address>,
    objects: Vec<Instance>,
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
            (Some(class), false) => {
                for Instance { address, bytes, retained } in self.instances(live, class)? {
                    writeln!(out, "{address} {retained:>13} retained {bytes:>13} bytes")?;
                }
            }
            (Some(class), true) => {
                let objects = self.instances(live, class)?;
                let mut addresses: Vec<_> = objects.iter().map(|it| it.address).collect();
                addresses.sort_unstable();
                write_json(out, &Instances { complete: is_complete, class, addresses, objects })?;
            }
        }
        super::threads::note_running(live);
        Ok(conclude(live.damage()))
    }

    /// Those that retain most come first.
    fn instances(&self, live: &LiveSet, class: &str) -> Result<Vec<Instance>, Failure> {
        let addresses = live.instances_of(class);
        let addresses = addresses.map_err(|error| self.source.unanswered(error, live.damage()))?;
        let tree = self.rules.tree(&self.source, live)?;
        let sized = addresses.filter_map(|address| {
            let (bytes, retained) = (live.object(address)?.size(), tree.retained_size(address)?);
            Some(Instance { address, bytes, retained })
        });
        let mut instances: Vec<_> = sized.collect();
        instances.sort_unstable_by_key(|it| (Reverse(it.retained), it.address));
        Ok(instances)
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
