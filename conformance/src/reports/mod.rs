//! The results of a run: for people, as JSON, as JUnit XML, and as a list of known failures.

mod junit;
mod known;
mod text;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use serde::{Serialize, Serializer};
use zgc_agent::report::Section;

pub(crate) use known::Expectation;
pub use known::KnownFailures;

use crate::compare::Verdict;
use crate::{Edition, Feature};

/// The version of the JSON results.
const VERSION: u32 = 1;

/// What a run found. `Display` gives the account that the command line prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Results {
    /// The edition of the suite that ran.
    pub edition: Edition,
    /// Whether the run asked for just that edition.
    #[serde(skip)]
    pub(crate) is_pinned: bool,
    /// Every selected case, in order.
    pub cases: Vec<CaseResult>,
    /// How often each hard state was reached, by name. Empty in a malformed or filtered run.
    pub states: BTreeMap<&'static str, Reached>,
    /// Whatever deserves a look, but fails nothing.
    pub warnings: Vec<String>,
    /// How long the run took.
    pub seconds: f64,
}

/// How many undamaged cases were in one hard state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reached {
    /// Among the named scenarios.
    pub named: usize,
    /// Among the random cases.
    pub random: usize,
}

/// How one case went.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// Such as `jdk25/stale-root`.
    pub name: String,
    /// What it means for the run.
    pub status: Status,
    /// What the decoder did. A skipped case has none.
    pub verdict: Option<Verdict>,
    /// The sections that were wrong.
    #[serde(serialize_with = "section_names")]
    pub sections: Vec<Section>,
    /// The sections that the decoder does not support in this case.
    #[serde(serialize_with = "section_names")]
    pub skipped: Vec<Section>,
    /// The feature without which the case was skipped, or was judged without some of its roots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<Feature>,
    /// What went wrong, or why the case was skipped.
    pub details: Vec<String>,
    /// The command that runs a failing case again.
    pub replay: Option<String>,
    /// The smallest form of a failing case that was found.
    pub shrunk: Option<Shrunk>,
    /// How long the decoder took.
    pub seconds: f64,
}

impl CaseResult {
    pub(crate) fn skipped(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            status: Status::Skipped,
            verdict: None,
            sections: Vec::new(),
            skipped: Vec::new(),
            needs: None,
            details: Vec::new(),
            replay: None,
            shrunk: None,
            seconds: 0.0,
        }
    }
}

/// A failing case, cut down.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Shrunk {
    /// Reachable objects before shrinking, the VM's own included.
    pub objects_before: usize,
    /// Reachable objects left.
    pub objects: usize,
    /// What goes wrong in it.
    pub details: Vec<String>,
    /// Its scenario, as TOML.
    pub scenario: String,
    /// The fixture that it was saved as.
    pub saved: Option<PathBuf>,
    /// The command that runs the saved fixture.
    pub replay: Option<String>,
}

/// What a case means for the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// It passed.
    Passed,
    /// It failed, which fails the run.
    Failed,
    /// It failed as the known failures say.
    KnownFailure,
    /// It is listed as failing, but passes, which fails the run.
    UnexpectedPass,
    /// It was not run.
    Skipped,
}

impl Status {
    /// Whether this fails the run.
    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::UnexpectedPass)
    }
}

fn section_names<S: Serializer>(sections: &[Section], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(sections.iter().map(|section| section.name()))
}

impl Results {
    /// Whether no case fails the run.
    pub fn passed(&self) -> bool {
        !self.cases.iter().any(|case| case.status.is_failure())
    }

    /// Panics with the account of the run, unless it passed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "\n{self}");
    }

    /// How many cases have this status.
    pub(crate) fn count(&self, status: Status) -> usize {
        self.cases.iter().filter(|case| case.status == status).count()
    }

    /// The results as versioned JSON.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Document<'a> {
            version: u32,
            passed: bool,
            #[serde(flatten)]
            results: &'a Results,
        }
        let document = Document { version: VERSION, passed: self.passed(), results: self };
        crate::text::json(&document)
    }

    /// A list of known failures under which this run would pass.
    pub fn to_known_failures(&self) -> String {
        let mut list = format!("{}\n", known::HEADER);
        for case in &self.cases {
            if let Some(verdict) = case.verdict.filter(|verdict| *verdict != Verdict::Pass) {
                let sections: Vec<_> = case.sections.iter().map(|section| section.name()).collect();
                let entry = format!("{} {}", case.name, sections.join(","));
                let _ = writeln!(list, "{entry:<59} # {verdict}");
            }
        }
        list
    }
}
