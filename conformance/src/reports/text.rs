//! The account of a run, for people.

use std::fmt::{self, Write};

use zgc_agent::report::Section;

use super::{CaseResult, Reached, Results, Status};
use crate::text::{count, printable, shorten};
use crate::{Edition, Feature};

/// Failures that are shown in full, besides those that were shrunk.
const SHOWN_IN_FULL: usize = 5;
/// Failures that get at least a line.
const LISTED: usize = 40;
/// Characters of such a line.
const BRIEF: usize = 100;

impl CaseResult {
    /// The outcome in a few words.
    pub(super) fn headline(&self) -> String {
        let Some(verdict) = self.verdict else { return "skipped".to_owned() };
        let sections: Vec<_> = self.sections.iter().map(|section| section.name()).collect();
        let place = if sections.is_empty() { "" } else { " in " };
        let failure = format!("{verdict}{place}{}", sections.join(", "));
        match self.status {
            Status::UnexpectedPass if sections.is_empty() => {
                "passes now; take it off the known failures".to_owned()
            }
            Status::UnexpectedPass => format!("now only a {failure}; update the known failures"),
            Status::KnownFailure => format!("known failure: {failure}"),
            _ => failure,
        }
    }

    /// Whether both were shrunk to one scenario, and fail alike there.
    fn shrinks_as(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (&self.shrunk, &other.shrunk) else { return false };
        // The description says where each came from.
        let [a, b] = [ours, theirs]
            .map(|it| it.scenario.lines().filter(|line| !line.starts_with("description")));
        ours.details == theirs.details && a.eq(b)
    }

    /// What went wrong, in the smallest form known, and how to see it again.
    pub(super) fn account(&self) -> String {
        let mut lines = Vec::new();
        let mut replay = self.replay.as_ref();
        match &self.shrunk {
            None => lines.extend_from_slice(&self.details),
            Some(shrunk) => {
                let (before, after) = (shrunk.objects_before, count(shrunk.objects, "object"));
                lines.push(format!("shrunk from {before} to {after}, the VM's own included:"));
                lines.extend_from_slice(&shrunk.details);
                lines.push(match &shrunk.saved {
                    Some(dir) => format!("saved:  {}", dir.display()),
                    None => format!("scenario:\n{}", shrunk.scenario.trim_end()),
                });
                replay = shrunk.replay.as_ref().or(replay);
            }
        }
        lines.extend(replay.map(|command| format!("replay: {command}")));
        lines.join("\n")
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write_states(&mut text)?;
        self.write_failures(&mut text)?;
        self.write_totals(&mut text)?;
        f.write_str(&printable(&text))
    }
}

impl Results {
    /// In two columns.
    fn write_states(&self, out: &mut String) -> fmt::Result {
        let Some(width) = self.states.keys().map(|state| state.len()).max() else { return Ok(()) };
        let row =
            |(state, n): (_, &Reached)| format!("{state:width$} {:6} {:7}", n.named, n.random);
        let rows: Vec<_> = self.states.iter().map(row).collect();
        let (left, right) = rows.split_at(rows.len().div_ceil(2));
        writeln!(out, "{0:width$}  named  random      {0:width$}  named  random", "hard state")?;
        for (at, left) in left.iter().enumerate() {
            let line = format!("{left}      {}", right.get(at).map_or("", String::as_str));
            writeln!(out, "{}", line.trim_end())?;
        }
        writeln!(out)
    }

    fn write_failures(&self, out: &mut String) -> fmt::Result {
        let mut failures: Vec<_> = self.cases.iter().filter(|c| c.status.is_failure()).collect();
        failures.sort_by_key(|case| case.shrunk.is_none());
        let shrunk = failures.iter().filter(|case| case.shrunk.is_some()).count();
        let (in_full, brief) = failures.split_at(SHOWN_IN_FULL.max(shrunk).min(failures.len()));
        for (at, case) in in_full.iter().enumerate() {
            writeln!(out, "FAIL {}: {}", case.name, case.headline())?;
            if let Some(first) = in_full[..at].iter().find(|other| other.shrinks_as(case)) {
                writeln!(out, "    it shrinks to the same case as {}\n", first.name)?;
                continue;
            }
            for line in case.account().lines() {
                writeln!(out, "    {line}")?;
            }
            writeln!(out)?;
        }
        for case in brief.iter().take(LISTED) {
            let cause = case.details.last().filter(|_| case.sections.is_empty());
            let cause = cause.and_then(|detail| detail.lines().last());
            let cause = cause.map(|line| format!(" ({})", shorten(line, BRIEF)));
            writeln!(out, "FAIL {}: {}{}", case.name, case.headline(), cause.unwrap_or_default())?;
        }
        if brief.len() > LISTED {
            writeln!(out, "and {} more; --json and --junit list them all", brief.len() - LISTED)?;
        }
        if brief.iter().all(|case| case.replay.is_none()) {
            Ok(())
        } else {
            writeln!(out, "Shrink any one with --case NAME.\n")
        }
    }

    /// What was left out for want of a feature.
    fn write_needs(&self, out: &mut String) -> fmt::Result {
        for &feature in Feature::ALL {
            let cases = self.cases.iter().filter(|case| case.needs == Some(feature));
            let (skipped, narrowed): (Vec<_>, Vec<_>) =
                cases.partition(|case| case.status == Status::Skipped);
            let parts =
                [(skipped, "left out"), (narrowed, "judged without the roots that need it")];
            let parts = parts.iter().filter(|(cases, _)| !cases.is_empty());
            let parts: Vec<_> = parts
                .map(|(cases, fate)| format!("{} {fate}", count(cases.len(), "case")))
                .collect();
            if !parts.is_empty() {
                writeln!(out, "{feature} is not supported: {}", parts.join(", and "))?;
            }
        }
        match self.cases.iter().filter_map(|case| case.needs).min() {
            Some(next) => writeln!(out, "Add {next} to the decoder and to --supports next."),
            None => Ok(()),
        }
    }

    fn write_totals(&self, out: &mut String) -> fmt::Result {
        for section in Section::ALL {
            match self.cases.iter().filter(|case| case.skipped.contains(section)).count() {
                0 => {}
                n => writeln!(out, "{section}: not supported in {}", count(n, "case"))?,
            }
        }
        self.write_needs(out)?;
        if !self.is_pinned && self.edition < Edition::LATEST {
            let (this, latest) = (self.edition, Edition::LATEST);
            writeln!(
                out,
                "This is edition {this} of the suite; a newer edition exists: try --edition {latest}."
            )?;
        }
        let cases = count(self.cases.len(), "case");
        write!(out, "{cases} in {:.1} s: {} passed", self.seconds, self.count(Status::Passed))?;
        for (status, label) in [
            (Status::Failed, "failed"),
            (Status::UnexpectedPass, "passed unexpectedly"),
            (Status::KnownFailure, "failed as known"),
            (Status::Skipped, "skipped"),
        ] {
            match self.count(status) {
                0 => {}
                n => write!(out, ", {n} {label}")?,
            }
        }
        writeln!(out)
    }
}
