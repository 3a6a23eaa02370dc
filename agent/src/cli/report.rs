//! `zgc-agent report`

use std::io::Write;

use zgc_agent::report::Section;

use super::outcome::{Outcome, conclude_report, write_json};
use super::source::Source;

/// Print the JSON report that the conformance suite checks
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Give only these sections: heap, pages, forwarding, roots, objects, histogram, classes,
    /// constant_pools, threads
    #[arg(long, value_name = "S,..", value_delimiter = ',')]
    sections: Option<Vec<Section>>,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let sections = self.sections.as_deref().unwrap_or(Section::ALL);
        let report =
            self.source.open()?.report(sections).map_err(|error| self.source.failure(error))?;
        write_json(out, &report)?;
        Ok(conclude_report(&report))
    }
}
