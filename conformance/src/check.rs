//! Holds a decoder to the agent on real cores, which come with no truth.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use zgc_agent::report::{Report, Section};
use zgc_agent::{Jvm, Offset};

use crate::compare::Criteria;
use crate::decoders::{self, Core, Decoder, Failure};
use crate::feature::{Feature, Support};
use crate::reports::{CaseResult, Results, Status};
use crate::text::printable;
use crate::{Edition, Error, Suite};

/// What it takes to explain a wrong object or root, and to tell which objects a decoder may leave out.
const BACKGROUND: [Section; 4] =
    [Section::Pages, Section::Forwarding, Section::Roots, Section::Objects];

impl Suite {
    /// Compares what `decoder` says of each core with what the agent says.
    ///
    /// It goes by the sections, root kinds, features and limits of the suite. A core that the agent
    /// cannot read whole is an error, since nothing is known to be the right answer there.
    pub fn check(
        &self,
        cores: &[impl AsRef<Path>],
        decoder: impl Decoder,
    ) -> Result<Results, Error> {
        let (started, decoder) = (Instant::now(), Arc::new(decoder) as Arc<dyn Decoder>);
        let mut warnings = Vec::new();
        let cases = cores.iter().map(|core| check(self, core.as_ref(), &decoder, &mut warnings));
        Ok(Results {
            edition: Edition::LATEST,
            is_pinned: true,
            cases: cases.collect::<Result<_, _>>()?,
            states: BTreeMap::new(),
            warnings,
            seconds: started.elapsed().as_secs_f64(),
        })
    }
}

fn check(
    suite: &Suite,
    core: &Path,
    decoder: &Arc<dyn Decoder>,
    warnings: &mut Vec<String>,
) -> Result<CaseResult, Error> {
    let name = core.display().to_string();
    let unusable = |reason: String| Error::Case { case: name.clone(), reason: printable(&reason) };
    let jvm = Jvm::open(core).map_err(|error| unusable(error.to_string()))?;
    let layout =
        jvm.heap().layout().name().parse().map_err(|_| unusable("its layout is unknown".into()))?;
    let arch = jvm.heap().architecture().name().parse();
    let arch = arch.map_err(|_| unusable("its architecture is unknown".into()))?;
    let mut support = Support::new(&suite.supports);
    let needs_stacks = |section: &Section| {
        use Section::{Histogram, Locks, Objects, Roots, Threads};
        matches!(section, Roots | Objects | Histogram | Threads | Locks)
    };
    let is_running = |threads: zgc_agent::Threads| threads.iter().any(|thread| thread.is_running);
    if support.has(Feature::Stacks)
        && suite.sections.iter().any(needs_stacks)
        && jvm.threads_on_stacks().is_ok_and(is_running)
    {
        warnings.push(printable(&format!(
            "{name}: a thread was running, so what only stacks hold is not compared"
        )));
        support = Support::new(&[]);
    }
    let mut result = CaseResult::skipped(&name);
    let path = std::path::absolute(core).map_err(Error::io(core))?;
    let mut input = suite
        .input(Core::Real { path, layout, arch }, &suite.sections_of(Edition::LATEST, &support)?);
    let (asked, skipped): (Vec<_>, _) =
        input.sections.iter().partition(|&&it| decoder.supports(&input, it));
    (input.sections, result.skipped) = (asked.clone(), skipped);
    if asked.is_empty() {
        return Err(unusable("the decoder supports none of these sections here".into()));
    }
    let background =
        BACKGROUND.into_iter().filter(|it| asked.iter().any(needs_stacks) && !asked.contains(it));
    let agents = sound_report(&jvm, &asked.iter().copied().chain(background).collect::<Vec<_>>())
        .map_err(unusable)?;

    let started = Instant::now();
    let answer = decoders::ask(decoder, input);
    result.seconds = started.elapsed().as_secs_f64();
    if suite.stop.load(Ordering::Relaxed) {
        return Err(Error::Interrupted);
    }
    if let Err(Failure::NotStarted(reason)) = answer {
        return Err(Error::NotStarted(reason));
    }
    let criteria = Criteria {
        sections: &asked,
        root_kinds: &suite.root_kinds,
        support: &support,
        recovery: false,
    };
    let judgement = criteria.judge_real(&agents, jvm.heap().address_of(Offset(0)).0, answer);
    result.status = if judgement.passed() { Status::Passed } else { Status::Failed };
    result.verdict = Some(judgement.verdict);
    Ok(CaseResult { sections: judgement.sections, details: judgement.details, ..result })
}

fn sound_report(jvm: &Jvm, sections: &[Section]) -> Result<Report, String> {
    let report = jvm.report(sections).map_err(|error| error.to_string())?;
    match report.problems.first() {
        Some(problem) => Err(format!(
            "the agent's own answer is in doubt ({problem}); `zgc-agent verify` lists why"
        )),
        None => Ok(report),
    }
}
