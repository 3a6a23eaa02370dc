//! A run: every case through the decoder, then the shrinking of what failed.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use rayon::prelude::*;
use zgc_agent::report::{RootKind, Section};

use crate::cases::{Case, Fixture, Selection};
use crate::compare::{Criteria, Judgement, Verdict};
use crate::decoders::{self, Core, Decoder, Failure, Input, Limits};
use crate::edition::Requirement;
use crate::feature::{Feature, Support};
use crate::janitor::Scratch;
use crate::reports::{CaseResult, Expectation, KnownFailures, Reached, Results, Shrunk, Status};
use crate::text::printable;
use crate::{Edition, Error, shrink};

/// The settings of a run. Start from the default and change what you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Suite {
    /// Which cases to run.
    pub cases: Selection,
    /// The sections to compare. The default is [`Section::ALL`], which stands for all of the edition.
    pub sections: Vec<Section>,
    /// Compares only roots of these kinds, if there are any.
    pub root_kinds: Vec<RootKind>,
    /// What the decoder can read. It is not asked about a case that needs more, and may leave out
    /// what only other roots hold. The default is [`Feature::ALL`].
    pub supports: Vec<Feature>,
    /// Whether the decoder must give every object that is recoverable from a damaged fixture.
    pub recovery: bool,
    /// What the decoder may spend on a case.
    pub limits: Limits,
    /// Cases that are expected to fail.
    pub known_failures: KnownFailures,
    /// How many cases run at once. The default is one for each CPU.
    pub jobs: Option<NonZeroUsize>,
    /// How many failing cases are shrunk.
    pub shrink: usize,
    /// The folder in which shrunk cases are saved, if any.
    pub save: Option<PathBuf>,
    /// The options of `zgc-conformance run` that name the decoder. Without them, a failure comes
    /// with the Rust that replays it, and no command.
    pub replay_arguments: Option<Vec<String>>,
    /// Set this, from any thread, to end the run with [`Error::Interrupted`].
    pub stop: Arc<AtomicBool>,
}

impl Default for Suite {
    fn default() -> Self {
        Self {
            cases: Selection::default(),
            sections: Section::ALL.to_vec(),
            root_kinds: Vec::new(),
            supports: Feature::ALL.to_vec(),
            recovery: false,
            limits: Limits::default(),
            known_failures: KnownFailures::default(),
            jobs: None,
            shrink: 4,
            save: None,
            replay_arguments: None,
            stop: Arc::default(),
        }
    }
}

/// News from a run that is under way.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum RunEvent<'a> {
    /// A case is done.
    #[non_exhaustive]
    Ran {
        /// How it went.
        case: &'a CaseResult,
        /// Cases in the run.
        total: usize,
        /// Cases that have failed so far.
        failed: usize,
    },
    /// The case of this name is being shrunk.
    Shrinking(&'a str),
}

impl Suite {
    /// Runs the cases through `decoder`. What it gets wrong is in the results, and is no error.
    pub fn run(&self, decoder: impl Decoder) -> Result<Results, Error> {
        self.run_with_progress(decoder, &|_| {})
    }

    /// As [`Self::run`], calling `progress` from the working threads.
    pub fn run_with_progress(
        &self,
        decoder: impl Decoder,
        progress: &(dyn Fn(RunEvent) + Sync),
    ) -> Result<Results, Error> {
        self.with_run(decoder, progress, |run, cases| run.all(cases))
    }

    /// Settles the edition, the sections and the cases, and does `work` in the suite's threads.
    pub(crate) fn with_run<T: Send>(
        &self,
        decoder: impl Decoder,
        progress: &(dyn Fn(RunEvent) + Sync),
        work: impl FnOnce(&Run<'_>, &[Case]) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let (pinned, least) = (self.cases.edition, decoder.default_edition());
        let edition = Requirement::resolve(&self.requirements(), pinned, least)?;
        let support = Support::new(&self.supports);
        if self.recovery && !Feature::ALL.iter().all(|&feature| support.has(feature)) {
            return Err(Error::Options(
                "recovery is for a decoder that supports everything".into(),
            ));
        }
        let sections = self.sections_of(edition, &support)?;
        let (decoder, scratch) = (Arc::new(decoder), Scratch::new()?);
        let run = Run { suite: self, edition, sections, support, decoder, scratch, progress };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, usize::from));
        let pool = pool.build().map_err(|error| Error::Options(error.to_string()))?;
        pool.install(|| work(&run, &self.cases.cases_in(edition)?))
    }

    pub(crate) fn sections_of(
        &self,
        edition: Edition,
        support: &Support,
    ) -> Result<Vec<Section>, Error> {
        let mut sections = edition.sections();
        sections
            .retain(|&section| self.sections.contains(&section) && support.has_section(section));
        if sections.is_empty() {
            return Err(Error::Options("no section is selected that the decoder supports".into()));
        }
        Ok(sections)
    }

    pub(crate) fn input(&self, core: Core, sections: &[Section]) -> Input {
        let (limits, stop) = (self.limits.clone(), Arc::clone(&self.stop));
        let edition = self.cases.edition.unwrap_or(Edition::FIRST);
        Input { core, sections: sections.to_vec(), limits, stop, edition }
    }

    /// The edition that each thing that it names needs.
    fn requirements(&self) -> Vec<Requirement> {
        let named = self.sections.iter().filter(|_| self.sections != Section::ALL);
        let sections = named.map(|section| {
            Requirement::new(format!("the section {section}"), |it| it.sections().contains(section))
        });
        let root_kinds = self.root_kinds.iter().map(|kind| {
            let is_in = |it: Edition| it.root_kinds().is_none_or(|kinds| kinds.contains(kind));
            Requirement::new(format!("the root kind {}", serde_json::json!(kind)), is_in)
        });
        self.cases.requirements().into_iter().chain(sections).chain(root_kinds).collect()
    }
}

pub(crate) struct Run<'a> {
    suite: &'a Suite,
    pub edition: Edition,
    sections: Vec<Section>,
    support: Support,
    decoder: Arc<dyn Decoder>,
    scratch: Scratch,
    progress: &'a (dyn Fn(RunEvent) + Sync),
}

/// One case, decoded and judged.
pub(crate) struct Trial {
    pub fixture: Arc<Fixture>,
    /// The sections that the decoder supports. With none it was not called.
    pub asked: Vec<Section>,
    pub judgement: Judgement,
    seconds: f64,
}

impl Run<'_> {
    fn all(&self, cases: &[Case]) -> Result<Results, Error> {
        let started = Instant::now();
        let failed = AtomicUsize::new(0);
        let each = cases.par_iter().with_max_len(1).map(|case| {
            let (result, states) = self.one(case)?;
            let now = usize::from(result.status.is_failure());
            let failed = failed.fetch_add(now, Ordering::Relaxed) + now;
            (self.progress)(RunEvent::Ran { case: &result, total: cases.len(), failed });
            Ok((result, states))
        });
        let (mut results, states): (Vec<_>, Vec<_>) = each.collect::<Result<_, Error>>()?;
        if !results.is_empty() && results.iter().all(|result| result.status == Status::Skipped) {
            let reason = results[0].details.join("; ");
            return Err(Error::Options(format!("every case was skipped: {reason}")));
        }
        let mut warnings = self.idle_known_failures();
        let chosen = worth_shrinking(&results, self.suite.shrink);
        let shrunk: Vec<_> = chosen.par_iter().map(|&index| self.shrink(&cases[index])).collect();
        for (index, shrunk) in chosen.into_iter().zip(shrunk) {
            match shrunk {
                Ok(shrunk) => results[index].shrunk = Some(shrunk),
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                // The verdicts stand, and must not be lost to a full disk.
                Err(error) => warnings.push(format!("not shrunk: {error}")),
            }
        }
        let states = tally(self.suite.cases.hard_states(self.edition), cases, &states);
        Ok(Results {
            edition: self.edition,
            is_pinned: self.suite.cases.edition.is_some(),
            cases: results,
            states,
            warnings,
            seconds: started.elapsed().as_secs_f64(),
        })
    }

    /// Runs a case, and gives the hard states that it was in too.
    fn one(&self, case: &Case) -> Result<(CaseResult, Vec<&'static str>), Error> {
        let Trial { fixture, asked, judgement, seconds } = self.try_case(case)?;
        let mut result = CaseResult::skipped(case.name());
        if let Some(feature) = self.support.lacks_for(fixture.truth()) {
            result.details.push(format!("it needs {feature}"));
            return Ok((CaseResult { needs: Some(feature), ..result }, Vec::new()));
        }
        let next =
            [Feature::Stacks, Feature::CompiledCode].into_iter().find(|&it| !self.support.has(it));
        result.needs = next.filter(|_| judgement.is_narrowed);
        result.skipped = self.sections.iter().copied().filter(|s| !asked.contains(s)).collect();
        if asked.is_empty() {
            result.details.push("the decoder supports none of these sections here".into());
            return Ok((result, Vec::new()));
        }
        let known = self.suite.known_failures.expectation(case.name(), &asked, &judgement);
        result.status = match known {
            Expectation::Met => Status::KnownFailure,
            Expectation::NowPasses => Status::UnexpectedPass,
            Expectation::Unlisted if judgement.passed() => Status::Passed,
            Expectation::Unlisted => Status::Failed,
        };
        result.replay = (!judgement.passed()).then(|| self.replay(case.name()));
        result.verdict = Some(judgement.verdict);
        (result.sections, result.details) = (judgement.sections, judgement.details);
        result.seconds = seconds;
        Ok((result, fixture.hard_states()))
    }

    pub fn try_case(&self, case: &Case) -> Result<Trial, Error> {
        self.check_stop()?;
        let fixture = Arc::new(case.build(&self.scratch)?);
        let mut input = self.suite.input(Core::Simulated(Arc::clone(&fixture)), &self.sections);
        input.edition = self.edition;
        let is_readable = self.support.lacks_for(fixture.truth()).is_none();
        let mut asked = self.sections.clone();
        asked.retain(|&section| is_readable && self.decoder.supports(&input, section));
        // The fixture of an earlier release has no truth of locks.
        asked.retain(|&section| section != Section::Locks || fixture.truth().locks.is_some());
        if asked.is_empty() {
            return Ok(Trial { fixture, asked, judgement: Judgement::pass(), seconds: 0.0 });
        }
        input.sections.clone_from(&asked);
        let started = Instant::now();
        let answer = decoders::ask(&self.decoder, input);
        let seconds = started.elapsed().as_secs_f64();
        self.check_stop()?;
        if let Err(Failure::NotStarted(reason)) = answer {
            return Err(Error::NotStarted(reason));
        }
        let Suite { root_kinds, recovery, .. } = self.suite;
        let of_edition = self.edition.root_kinds().filter(|_| root_kinds.is_empty());
        let root_kinds = of_edition.unwrap_or(root_kinds);
        let criteria =
            Criteria { sections: &asked, root_kinds, support: &self.support, recovery: *recovery };
        Ok(Trial { judgement: criteria.judge(&fixture, answer), fixture, asked, seconds })
    }

    fn check_stop(&self) -> Result<(), Error> {
        if self.suite.stop.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn shrink(&self, case: &Case) -> Result<Shrunk, Error> {
        (self.progress)(RunEvent::Shrinking(case.name()));
        let mut best = self.try_case(case)?;
        if best.judgement.passed() {
            let reason = "it passed on a second try, so the decoder is not repeatable".into();
            return Err(Error::Case { case: case.name().to_owned(), reason });
        }
        let (objects_before, goal) = (best.fixture.objects(), best.judgement.clone());
        let smallest = shrink::shrink(case, |candidate| {
            let trial = self.try_case(candidate).ok();
            let trial = trial.filter(|trial| shrink::is_same_failure(&goal, &trial.judgement));
            trial.map(|trial| best = trial).is_some()
        });
        self.check_stop()?;
        let saved = self.suite.save.as_ref().map(|dir| smallest.save_under(dir)).transpose()?;
        Ok(Shrunk {
            objects_before,
            objects: best.fixture.objects(),
            details: best.judgement.details,
            scenario: smallest.to_toml(),
            replay: saved.as_ref().map(|dir| self.replay(&dir.to_string_lossy())),
            saved,
        })
    }

    pub fn replay(&self, case: &str) -> String {
        let edition = self.edition.to_string();
        // A decoder that gets the first edition unasked needs no word of editions.
        let is_implied = self.edition == Edition::FIRST && self.suite.cases.edition.is_none();
        let Some(arguments) = &self.suite.replay_arguments else {
            let pin = format!(" suite.cases.edition = Edition::new({edition});");
            let pin = if is_implied { "" } else { &pin };
            return format!("suite.cases.only = vec![Case::find({case:?})?];{pin}");
        };
        let mut words = vec!["zgc-conformance", "run", "--no-shrink", "--case", case];
        words.extend(["--edition", &edition].into_iter().filter(|_| !is_implied));
        shell_words::join(words.into_iter().chain(arguments.iter().map(String::as_str)))
    }

    /// Warns of entries that match no case of any run: misspelt, or left from an older release.
    fn idle_known_failures(&self) -> Vec<String> {
        let patterns = self.suite.known_failures.patterns();
        let idle = patterns.filter(|pattern| !Case::could_match(pattern));
        idle.map(|it| printable(&format!("the known failure `{it}` matches no case"))).collect()
    }
}

/// Picks failures to shrink: one of each kind first, since the rest are likely the same bug.
fn worth_shrinking(results: &[CaseResult], most: usize) -> Vec<usize> {
    let mut seen: Vec<(Option<Verdict>, &[Section])> = Vec::new();
    let failures = results.iter().enumerate().filter(|(_, case)| case.status == Status::Failed);
    let (first, again): (Vec<_>, Vec<_>) = failures.partition(|(_, case)| {
        let kind = (case.verdict, case.sections.as_slice());
        let is_new = !seen.contains(&kind);
        seen.extend(is_new.then_some(kind));
        is_new
    });
    first.into_iter().chain(again).take(most).map(|(index, _)| index).collect()
}

fn tally(
    wanted: impl Iterator<Item = &'static str>,
    cases: &[Case],
    states: &[Vec<&'static str>],
) -> BTreeMap<&'static str, Reached> {
    let reached = |state| {
        let there = cases.iter().zip(states).filter(|(_, states)| states.contains(&state));
        let random = there.clone().filter(|(case, _)| case.is_random()).count();
        (state, Reached { named: there.count() - random, random })
    };
    wanted.map(reached).collect()
}
