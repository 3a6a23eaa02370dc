//! `zgc-agent path`

use std::io::{self, Write};

use serde_json::json;
use zgc_agent::{Printable, RootPath};

use super::outcome::{Outcome, conclude, write_json};
use super::progress::Indicator;
use super::query::Subject;

/// A longer name overflows its column, rather than widen every row.
pub const MAX_LINK_WIDTH: usize = 24;

/// Show what holds an object: a shortest chain from a root, by strong references if there is one
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// How many references to show; a longer chain loses its middle
    #[arg(long, value_name = "N", default_value_t = 40)]
    limit: u64,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let source = &self.subject.source;
        let jvm = source.open()?;
        let live = source.trace(&jvm)?;
        let (address, mut log) = (self.subject.find(live)?, live.damage().clone());
        let progress = Indicator::spinner("searching");
        let path = live.path(address, self.limit, &mut log);
        drop(progress);
        let path = path.map_err(|error| source.unanswered(error, &log))?;
        if source.reading.json {
            write_json(out, &json!({ "complete": log.is_empty(), "path": path }))?;
        } else {
            write_path(out, &path, "", "a higher --limit")?;
        }
        Ok(conclude(&log))
    }
}

/// Starts each line with `indent`. `remedy` is what shows the middle of a long chain.
pub fn write_path(
    out: &mut dyn Write,
    path: &RootPath,
    indent: &str,
    remedy: &str,
) -> io::Result<()> {
    let write_gap = |out: &mut dyn Write, omitted| match omitted {
        0 => Ok(()),
        _ => writeln!(out, "{indent}  ... {omitted} more, which {remedy} shows ..."),
    };
    if !path.is_strong {
        writeln!(out, "{indent}No strong chain holds this object, so a collection may free it.")?;
    }
    let widths = path.steps.iter().map(|step| step.link.to_string().chars().count());
    let width = widths.max().unwrap_or(0).min(MAX_LINK_WIDTH);
    writeln!(out, "{indent}root: {}", Printable(&path.root))?;
    writeln!(out, "{indent}  {:width$} -> {}", "", path.start)?;
    let mut shown = 0;
    for step in &path.steps {
        write_gap(out, step.position - shown)?;
        let strength = if step.is_weak { "  (not strong)" } else { "" };
        writeln!(out, "{indent}  {:width$} -> {}{strength}", step.link, step.object)?;
        shown = step.position + 1;
    }
    write_gap(out, path.length - shown)
}
