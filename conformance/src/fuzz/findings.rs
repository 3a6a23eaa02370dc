//! What a campaign found.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use super::Symptom;
use crate::text::{count, printable};

/// Lines of a decoder's own words that are shown, from the end.
const LINES_SHOWN: usize = 8;

/// The outcome of a campaign. It displays as the command prints it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Findings {
    /// One for each cause.
    pub distinct: Vec<Finding>,
    /// How many damaged cores the decoder was given, by layout.
    pub runs: BTreeMap<String, u64>,
    /// The heaps that were left out, since the decoder fails on them undamaged.
    pub failed_undamaged: Vec<String>,
    /// What could not be done, such as saving a case.
    pub warnings: Vec<String>,
}

/// The failures that have one cause.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// How the decoder fails.
    pub symptom: Symptom,
    /// Where in the decoder, or on which damage.
    pub cause: String,
    /// How many cores it failed on in this way.
    pub count: u64,
    /// The case whose heap was damaged.
    pub heap: String,
    /// The reachable objects of the smallest heap that shows it.
    pub objects: usize,
    /// The damage to that heap, and what the decoder made of it.
    pub details: Vec<String>,
    /// The folder of that fixture, if it was saved.
    pub saved: Option<PathBuf>,
    /// What runs the decoder on that fixture again.
    pub replay: Option<String>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cores, objects) = (count(self.count as usize, "core"), count(self.objects, "object"));
        writeln!(f, "{}: {} ({cores})", self.symptom, printable(&self.cause))?;
        writeln!(f, "  heap: {objects}, cut down from {}", printable(&self.heap))?;
        for detail in &self.details {
            let lines: Vec<_> = detail.lines().collect();
            for line in &lines[lines.len().saturating_sub(LINES_SHOWN)..] {
                writeln!(f, "  {}", printable(line))?;
            }
        }
        self.replay.iter().try_for_each(|replay| writeln!(f, "  replay: {replay}"))
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.distinct.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        if let Some(first) = self.failed_undamaged.first() {
            let (heaps, first) = (count(self.failed_undamaged.len(), "heap"), printable(first));
            writeln!(f, "Left out {heaps} that the decoder fails on undamaged, such as {first}.")?;
        }
        let failures = self.distinct.iter().map(|finding| finding.count).sum::<u64>();
        writeln!(
            f,
            "{} on {}: {}, with {}.",
            count(self.runs.values().sum::<u64>() as usize, "damaged core"),
            count(self.runs.len(), "layout"),
            count(failures as usize, "failure"),
            count(self.distinct.len(), "cause"),
        )
    }
}
