//! `zgc-agent pages`

use std::io::{self, Write};

use zgc_agent::Page;
use zgc_agent::report::{self, Section};

use super::outcome::{Outcome, conclude_report, write_json};
use super::page_map::write_map;
use super::source::Source;

/// List the pages in use
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Draw a map instead, with one column for each 2 MiB granule
    #[arg(long, conflicts_with = "json")]
    map: bool,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let jvm = self.source.open()?;
        let report = jvm.report(&[Section::Pages]).map_err(|error| self.source.failure(error))?;
        if self.source.reading.json {
            write_json(out, &report)?;
        } else if self.map {
            write_map(out, jvm.heap())?;
        } else {
            write_table(out, jvm.heap().pages(), report.pages.as_deref().unwrap_or_default())?;
        }
        Ok(conclude_report(&report))
    }
}

fn write_table(out: &mut dyn Write, pages: &[Page], reported: &[report::Page]) -> io::Result<()> {
    writeln!(
        out,
        "{:>14} {:>7}  {:<6}  {:<10} {:>3} {:>6} {:>5}  marked",
        "offset", "size", "type", "generation", "age", "seqnum", "fill"
    )?;
    for (page, reported) in pages.iter().zip(reported) {
        let marked = match reported.live_objects {
            Some(count) => count.to_string(),
            None if page.is_allocating => "allocating".to_owned(),
            None => "-".to_owned(),
        };
        writeln!(
            out,
            "{:>14} {:>6}M  {:<6}  {:<10} {:>3} {:>6} {:>4}%  {marked}",
            page.start,
            page.size >> 20,
            page.kind,
            page.generation,
            page.age.map_or("-".to_owned(), |age| age.to_string()),
            page.seqnum,
            ((page.top.0 - page.start.0) * 100).div_ceil(page.size),
        )?;
    }
    Ok(())
}
