//! `zgc-agent referrers`

use std::io::{self, Write};

use serde::Serialize;
use zgc_agent::{Printable, Referrers};

use super::outcome::{Outcome, conclude, write_json};
use super::path::MAX_LINK_WIDTH;
use super::progress::Indicator;
use super::query::Subject;

/// List the roots and objects that refer to an object, each with its field and its strength
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// How many roots, and how many references, to list; the firmest come first
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

#[derive(Serialize)]
struct Answer {
    complete: bool,
    #[serde(flatten)]
    found: Referrers,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let source = &self.subject.source;
        let jvm = source.open()?;
        let live = source.trace(&jvm)?;
        let (address, mut log) = (self.subject.find(live)?, live.damage().clone());
        let progress = Indicator::spinner("searching");
        let found = live.referrers(address, self.limit, &mut log);
        drop(progress);
        let found = found.map_err(|error| source.unanswered(error, &log))?;
        if source.reading.json {
            write_json(out, &Answer { complete: log.is_empty(), found })?;
        } else {
            write_referrers(out, &found)?;
        }
        super::threads::note_running(live);
        Ok(conclude(&log))
    }
}

fn write_referrers(out: &mut dyn Write, found: &Referrers) -> io::Result<()> {
    let counts = found.counts.iter().map(|(strength, count)| format!("{count} {strength}"));
    writeln!(out, "{}", found.object)?;
    writeln!(out, "References to it: {}", Vec::from_iter(counts).join(", "))?;
    let strengths = found.counts.keys().map(|strength| strength.to_string().len());
    let strength_width = strengths.max().unwrap_or(0);
    let links = found.referrers.iter().map(|it| it.link.to_string().chars().count());
    let width = links.max().unwrap_or(0).min(MAX_LINK_WIDTH);
    for root in &found.roots {
        writeln!(out, "  {:strength_width$}  root: {}", root.strength, Printable(&root.root))?;
    }
    for it in &found.referrers {
        writeln!(out, "  {:strength_width$}  {:width$} of {}", it.strength, it.link, it.object)?;
    }
    match found.counts.values().sum::<u64>() - (found.roots.len() + found.referrers.len()) as u64 {
        0 => Ok(()),
        omitted => writeln!(out, "  ... {omitted} more, which a higher --limit shows"),
    }
}
