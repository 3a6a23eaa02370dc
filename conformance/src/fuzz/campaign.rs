//! A campaign: rounds of damage to one heap each, and then the shrinking of each distinct failure.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{fs, iter};

use rayon::prelude::*;

use super::cause::Cause;
use super::draw::Dice;
use super::{Anatomy, Finding, Findings};
use crate::cases::{Case, Damage};
use crate::suite::{Run, Trial};
use crate::{Decoder, Error, Suite, files, shrink};

/// Damaged cores in a round. Each round also costs one run on the undamaged heap.
const ROUND: u64 = 12;
/// After this many rounds without a heap that the decoder can read, there will be none.
const MAX_IDLE_ROUNDS: u64 = 200;

/// How long a campaign goes on. The [`Suite`] says on which heaps, and what is asked of the decoder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Campaign {
    /// The time after which no more damage is tried.
    pub time: Option<Duration>,
    /// How many pieces of damage are drawn at most. A fault with nothing to hit counts as one.
    pub runs: Option<u64>,
    /// The time after which one failure is shrunk no further.
    pub shrink_time: Duration,
}

impl Default for Campaign {
    fn default() -> Self {
        Self {
            time: Some(Duration::from_secs(60)),
            runs: None,
            shrink_time: Duration::from_secs(20),
        }
    }
}

/// News from a campaign that is under way.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The decoder has had another damaged core.
    #[non_exhaustive]
    Ran {
        /// Whether it failed.
        failed: bool,
    },
    /// Another of this many failures is being shrunk.
    Shrinking(usize),
}

impl Suite {
    /// Gives `decoder` damaged cores of the suite's heaps, and gives each way in which it fails once.
    ///
    /// The seed of [`Self::cases`] decides the cores and their order. [`Self::stop`] ends the
    /// campaign early, with what it has found. `progress` is called from the working threads.
    pub fn fuzz(
        &self,
        decoder: impl Decoder,
        campaign: &Campaign,
        progress: &(dyn Fn(Event) + Sync),
    ) -> Result<Findings, Error> {
        self.with_run(decoder, &|_| {}, |run, heaps| {
            if heaps.is_empty() || heaps.iter().any(Case::is_damaged) {
                return Err(Error::Options(
                    "a campaign needs undamaged heaps to start from".into(),
                ));
            }
            let (started, log) = (Instant::now(), Mutex::default());
            Search { suite: self, run, campaign, heaps, progress, started, log }.all()
        })
    }
}

/// A damaged core that the decoder failed on.
struct Failed {
    case: Case,
    cause: Cause,
    count: u64,
    objects: usize,
    details: Vec<String>,
}

impl Failed {
    fn of(case: &Case, Trial { fixture, asked, judgement, .. }: Trial) -> Option<Self> {
        let cause = Cause::of(&fixture, &asked, &judgement)?;
        let (case, objects) = (case.clone(), fixture.objects());
        Some(Self { case, cause, count: 1, objects, details: judgement.details })
    }
}

#[derive(Default)]
struct Log {
    findings: Findings,
    /// By the number of the run, so that the groups do not depend on which thread was first.
    failures: BTreeMap<u64, Failed>,
}

struct Search<'a> {
    suite: &'a Suite,
    run: &'a Run<'a>,
    campaign: &'a Campaign,
    heaps: &'a [Case],
    progress: &'a (dyn Fn(Event) + Sync),
    started: Instant,
    log: Mutex<Log>,
}

impl Search<'_> {
    fn all(&self) -> Result<Findings, Error> {
        let next = AtomicU64::new(0);
        let worker = |_: rayon::BroadcastContext<'_>| {
            let rounds = iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            rounds.take_while(|round| self.goes_on(round * ROUND)).try_for_each(|it| self.round(it))
        };
        let mut errors = rayon::broadcast(worker).into_iter().filter_map(Result::err);
        errors.find(|error| !matches!(error, Error::Interrupted)).map_or(Ok(()), Err)?;

        let Log { mut findings, failures } = self.with_log(std::mem::take);
        findings.failed_undamaged.sort();
        findings.failed_undamaged.dedup();
        if findings.runs.is_empty() {
            return Err(self.why_idle(&findings));
        }
        let groups = group(failures.into_values().collect());
        let total = groups.len();
        let shrunk = groups.into_par_iter().with_max_len(1).map(|it| self.shrink(it, total));
        for failed in group(shrunk.collect()) {
            let finding = self.conclude(failed, &mut findings.warnings);
            findings.distinct.push(finding);
        }
        Ok(findings)
    }

    fn why_idle(&self, findings: &Findings) -> Error {
        match findings.failed_undamaged.first() {
            _ if self.suite.stop.load(Ordering::Relaxed) => Error::Interrupted,
            Some(heap) => Error::Options(format!(
                "the decoder fails on every undamaged heap that was tried, such as {heap}; \
                 `zgc-conformance run` shows why, and --layout, --sections and --supports ask less"
            )),
            None => Error::Options(
                "no damaged core was tried; give more time, or heaps that the decoder supports"
                    .into(),
            ),
        }
    }

    fn with_log<T>(&self, act: impl FnOnce(&mut Log) -> T) -> T {
        act(&mut self.log.lock().expect("nothing panics with the log"))
    }

    /// Whether the run of this number is still to be made.
    fn goes_on(&self, number: u64) -> bool {
        let is_idle = || self.with_log(|log| log.findings.runs.is_empty());
        self.campaign.runs.is_none_or(|runs| number < runs)
            && self.campaign.time.is_none_or(|time| self.started.elapsed() < time)
            && (number < MAX_IDLE_ROUNDS * ROUND || !is_idle())
    }

    fn round(&self, round: u64) -> Result<(), Error> {
        let mut dice = Dice::new(self.suite.cases.seed, round);
        let heap = dice.heap(self.heaps);
        let sound = self.run.try_case(heap)?;
        if !sound.judgement.passed() {
            self.with_log(|log| log.findings.failed_undamaged.push(heap.name().to_owned()));
        }
        if !sound.judgement.passed() || sound.asked.is_empty() {
            return Ok(());
        }
        let (core, layout) = (sound.fixture.core(), sound.fixture.layout());
        let anatomy = Anatomy::of(&fs::read(&core).map_err(Error::io(&core))?);
        for number in (round * ROUND..(round + 1) * ROUND).take_while(|&it| self.goes_on(it)) {
            let damage = dice.damage(self.run.edition.faults(), &anatomy);
            let case = Case::damaged(heap.name().to_owned(), heap.scenario(), damage);
            let failed = match self.run.try_case(&case) {
                // The heap has nothing for one of the faults to hit.
                Err(Error::Case { .. }) => continue,
                trial => Failed::of(&case, trial?),
            };
            (self.progress)(Event::Ran { failed: failed.is_some() });
            self.with_log(|log| {
                *log.findings.runs.entry(layout.to_string()).or_default() += 1;
                log.failures.extend(failed.map(|failed| (number, failed)));
            });
        }
        Ok(())
    }

    fn shrink(&self, mut best: Failed, total: usize) -> Failed {
        (self.progress)(Event::Shrinking(total));
        let (case, count) = (best.case.clone(), best.count);
        shrink::shrink_within(self.campaign.shrink_time, &case, |candidate| {
            let failed = self.run.try_case(candidate).ok().and_then(|it| Failed::of(candidate, it));
            // With less damage the cause can get another name, but not with a smaller heap.
            let is_same = |found: &Failed| match candidate.pieces() < best.case.pieces() {
                true => found.cause.is_like(&best.cause),
                false => found.cause == best.cause,
            };
            failed.filter(is_same).map(|failed| best = failed).is_some()
        });
        Failed { count, ..best }
    }

    fn conclude(&self, failed: Failed, warnings: &mut Vec<String>) -> Finding {
        let Failed { case, cause, count, objects, details } = failed;
        let (symptom, heap) = (cause.symptom, case.name().to_owned());
        let (cause, saved, replay) = (cause.to_string(), None, None);
        let mut finding = Finding { symptom, cause, count, heap, objects, details, saved, replay };
        if let Some(parent) = &self.suite.save {
            let name = format!("{symptom} {} {:08x}", words(&finding.cause), hash(&finding.cause));
            let saved = case.renamed(name).save_under(parent).and_then(|dir| {
                finding.replay = Some(self.run.replay(&dir.to_string_lossy()));
                files::write(&finding.saved.insert(dir).join(Damage::FINDING), finding.to_string())
            });
            warnings.extend(saved.err().map(|error| format!("not saved: {error}")));
        }
        finding
    }
}

/// Keeps the failure with the least damage of each cause, and counts the others with it.
fn group(mut failures: Vec<Failed>) -> Vec<Failed> {
    failures.sort_by_key(|it| (it.cause.symptom, it.case.pieces(), it.objects));
    let mut groups: Vec<Failed> = Vec::new();
    for failed in failures {
        match groups.iter_mut().find(|group| group.cause.explains(&failed.cause)) {
            Some(group) => group.count += failed.count,
            None => groups.push(failed),
        }
    }
    groups
}

/// As much of a cause as suits the name of a folder.
fn words(cause: &str) -> String {
    cause.chars().take(40).collect()
}

/// FNV-1a, so that one cause gets one folder in every campaign.
fn hash(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
