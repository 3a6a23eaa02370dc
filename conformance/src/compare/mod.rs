//! Judging a decoder's answer against the truth.

mod diff;
mod explain;
mod lost_pages;
mod narrow;

use std::collections::BTreeSet;
use std::fmt;

use explain::Facts;
use lost_pages::LostPages;
use serde::Serialize;
use zgc_agent::Jvm;
use zgc_agent::report::{Hex, Problem, Report, RootKind, Section};
use zgc_sim::Truth;

use crate::cases::{Fixture, Harm, concede};
use crate::decoders::Failure;
use crate::feature::Support;
use crate::text::{count, shorten};

/// Differences shown for the first wrong section. Later ones, often its echo, get one each.
const SHOWN: usize = 3;
/// Characters of one of them, which may quote the decoder.
const LONGEST: usize = 600;

/// What a decoder did with a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// It gave the truth, or a diagnosis of a damaged core.
    Pass,
    /// Its report differs from the truth.
    WrongAnswer,
    /// It declined a core that it should have read.
    Refusal,
    /// It died.
    Crash,
    /// It ran out of time.
    Timeout,
    /// What it printed is no report.
    UnreadableOutput,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::WrongAnswer => "wrong answer",
            Self::Refusal => "refusal",
            Self::Crash => "crash",
            Self::Timeout => "timeout",
            Self::UnreadableOutput => "unreadable output",
        })
    }
}

/// A verdict and its grounds.
#[derive(Clone, Debug)]
pub(crate) struct Judgement {
    pub verdict: Verdict,
    /// The sections that were wrong.
    pub sections: Vec<Section>,
    pub details: Vec<String>,
    /// Whether there were roots that the decoder does not support.
    pub is_narrowed: bool,
}

impl Judgement {
    pub fn pass() -> Self {
        Self {
            verdict: Verdict::Pass,
            sections: Vec::new(),
            details: Vec::new(),
            is_narrowed: false,
        }
    }

    pub fn passed(&self) -> bool {
        self.verdict == Verdict::Pass
    }

    fn fault(&mut self, section: Option<Section>, details: impl IntoIterator<Item = String>) {
        self.verdict = Verdict::WrongAnswer;
        self.sections.extend(section);
        self.details.extend(details.into_iter().map(|text| shorten(&text, LONGEST).into_owned()));
    }
}

impl From<Failure> for Judgement {
    fn from(failure: Failure) -> Self {
        let verdict = match failure {
            Failure::Refusal(_) => Verdict::Refusal,
            Failure::Crash(_) | Failure::NotStarted(_) => Verdict::Crash,
            Failure::Timeout(_) => Verdict::Timeout,
            Failure::Unreadable(_) => Verdict::UnreadableOutput,
        };
        Self { verdict, details: vec![failure.to_string()], ..Self::pass() }
    }
}

/// What a decoder is held to.
pub(crate) struct Criteria<'a> {
    pub sections: &'a [Section],
    /// Empty for all kinds.
    pub root_kinds: &'a [RootKind],
    pub support: &'a Support,
    /// Whether it must give what is recoverable from a damaged core.
    pub recovery: bool,
}

impl Criteria<'_> {
    pub fn judge(&self, fixture: &Fixture, answer: Result<Report, Failure>) -> Judgement {
        let Some(harm) = fixture.harm() else {
            return answer.map_or_else(Judgement::from, |report| {
                self.compare(fixture.truth(), fixture.expected(), report)
            });
        };
        let mut judgement = self.judge_damaged(fixture, harm, answer);
        if !judgement.passed() {
            judgement.details.splice(..0, harm.done.iter().map(|done| format!("damage: {done}")));
        }
        judgement
    }

    fn judge_damaged(
        &self,
        fixture: &Fixture,
        harm: &Harm,
        answer: Result<Report, Failure>,
    ) -> Judgement {
        // After blind damage the core may be a sound one of another heap: survival is all.
        let Some(recoverable) = &harm.recoverable else {
            return match answer {
                Ok(report) if harm.is_one_wound() && report.problems.is_empty() => {
                    self.judge_wounded(fixture, report)
                }
                Ok(_) | Err(Failure::Refusal(_)) => Judgement::pass(),
                Err(failure) => failure.into(),
            };
        };
        let is_owed = self.recovery && self.sections.contains(&Section::Objects);
        let owed = if is_owed { recoverable.as_slice() } else { &[] };
        match answer {
            Err(Failure::Refusal(_)) if owed.is_empty() => Judgement::pass(),
            Err(failure) => failure.into(),
            Ok(report) if report.problems.is_empty() => {
                let mut judgement = self.compare(fixture.truth(), fixture.expected(), report);
                if !judgement.passed() {
                    judgement.details.insert(0, "your report lists no problem, yet:".into());
                }
                judgement
            }
            Ok(report) => check_recovery(owed, &report),
        }
    }

    /// A wound may leave a sound core of another heap. So a clean report that differs from the truth
    /// is wrong only if the agent shows that the wound can be seen in reading the same sections.
    fn judge_wounded(&self, fixture: &Fixture, report: Report) -> Judgement {
        let mut judgement = self.compare(fixture.truth(), fixture.expected(), report);
        let seen = (!judgement.passed()).then(|| witness(fixture, self.sections)).flatten();
        let Some(problem) = seen else { return Judgement::pass() };
        let preface =
            [format!("it can be seen: {problem}"), "your report lists no problem, yet:".into()];
        judgement.details.splice(..0, preface);
        judgement
    }

    /// Holds `got` to `truth`, of which `whole` is the report.
    pub fn compare(&self, truth: &Truth, whole: &Report, got: Report) -> Judgement {
        let mut expected = whole.clone();
        concede(truth, &mut expected, &got);
        let facts = Facts { whole, base: truth.totals.base, truth: Some(truth) };
        self.compare_with(&facts, expected, got)
    }

    /// Judges the report of a real core, whose heap starts at `base`, by the agent's.
    pub fn judge_real(
        &self,
        agents: &Report,
        base: u64,
        answer: Result<Report, Failure>,
    ) -> Judgement {
        let facts = Facts { whole: agents, base, truth: None };
        answer.map_or_else(Judgement::from, |got| self.compare_with(&facts, agents.clone(), got))
    }

    fn compare_with(&self, facts: &Facts<'_>, mut expected: Report, mut got: Report) -> Judgement {
        let is_narrowed = narrow::narrow(self.support, &mut expected, &mut got);
        for report in [&mut expected, &mut got] {
            if let Some(roots) = report.roots.as_mut().filter(|_| !self.root_kinds.is_empty()) {
                roots.retain(|root| self.root_kinds.contains(&root.kind));
            }
            diff::normalize(report);
        }
        let mut judgement = Judgement { is_narrowed, ..Judgement::pass() };
        let lost = LostPages::find(facts, &expected, &got);
        for problem in got.problems.iter().take(SHOWN) {
            let at = problem.address.map(|address| format!(" at {address}")).unwrap_or_default();
            let (kind, message) = (&problem.kind, &problem.message);
            judgement.fault(None, [format!("the core is sound; you gave {kind}{at}: {message}")]);
        }
        for &section in self.sections {
            let mut found = diff::differences(section, &expected, &got);
            if !found.is_empty() {
                let most = if judgement.sections.is_empty() { SHOWN } else { 1 };
                let pages = lost.fold(section, &mut found, most);
                judgement
                    .fault(Some(section), pages.into_iter().chain(facts.describe(&found, most)));
            }
        }
        judgement
    }
}

/// The first damage that the agent meets in reading `sections` of the fixture.
pub(crate) fn witness(fixture: &Fixture, sections: &[Section]) -> Option<Problem> {
    match Jvm::open(fixture.core()).and_then(|jvm| jvm.report(sections)) {
        Ok(report) => report.problems.into_iter().next(),
        Err(zgc_agent::Error::Damaged(log)) => log.iter().next().map(Problem::from),
        Err(_) => None,
    }
}

fn check_recovery(owed: &[Hex], report: &Report) -> Judgement {
    let given: BTreeSet<_> = report.objects.iter().flatten().map(|object| object.address).collect();
    let lost: Vec<_> = owed.iter().filter(|address| !given.contains(address)).collect();
    let mut judgement = Judgement::pass();
    if let Some(first) = lost.first() {
        let (lost, owed) = (lost.len(), count(owed.len(), "recoverable object"));
        let detail = format!("objects: you left out {lost} of {owed}, such as {first}");
        let problems = report.problems.iter().take(SHOWN);
        let problems = problems.map(|found| format!("you gave {}: {}", found.kind, found.message));
        judgement.fault(Some(Section::Objects), [detail].into_iter().chain(problems));
    }
    judgement
}
