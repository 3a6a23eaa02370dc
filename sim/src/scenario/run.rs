//! Running a scenario, a step at a time.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::interpreter::Interpreter;
use super::text::Draft;
use super::{Error, Event, Op, Problem, Refusal, Scenario};
use crate::collector::count;
use crate::fixture::Fixture;
use crate::heap::{Generation, Heap, Size, Step};
use crate::mutator::Mutator;

/// A step to stop after, written as `relocate`, `young-relocate` or `old-relocate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct StopAt {
    /// The generation that must take it, or else either. Single-generation layouts ignore it.
    pub generation: Option<Generation>,
    /// The step. The scenario stops the first time that it is taken.
    pub step: Step,
}

impl StopAt {
    /// Whether `event` is the step. An old mark start is a young one too.
    fn is_met_by(self, event: &Event) -> bool {
        let is_wanted = |wanted| {
            [wanted, Generation::Single].contains(&event.generation)
                || wanted == Generation::Young && event.step == Step::MarkStart
        };
        event.step == self.step && self.generation.is_none_or(is_wanted)
    }
}

impl fmt::Display for StopAt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.generation {
            Some(Generation::Single) | None => write!(f, "{}", self.step),
            Some(generation) => write!(f, "{}-{}", generation.name(), self.step),
        }
    }
}

impl FromStr for StopAt {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let word = super::text::keyword(text);
        let (generation, name) = match word.split_once('-') {
            Some(("young", name)) => (Some(Generation::Young), name),
            Some(("old", name)) => (Some(Generation::Old), name),
            _ => (None, word.as_str()),
        };
        let step = Step::ALL.iter().find(|step| step.name() == name);
        let unknown = || Refusal::unknown("step", name, Step::ALL.iter().map(|step| step.name()));
        Ok(Self { generation, step: *step.ok_or_else(unknown)? })
    }
}

impl TryFrom<String> for StopAt {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        text.parse()
    }
}

impl From<StopAt> for String {
    fn from(stop: StopAt) -> Self {
        stop.to_string()
    }
}

/// What has just happened, for whoever [watches](Scenario::watch) a scenario.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Moment {
    /// The program has run up to the collector's next step, or to its end. The text says what it did.
    Program(String),
    /// The collector has taken a step.
    Collector(Event),
}

type Watcher<'a> = dyn FnMut(&Heap, &Moment) -> Result<(), Error> + 'a;

/// A scenario while it runs.
struct Run<'a> {
    scenario: &'a Scenario,
    program: Interpreter,
    /// The watcher, and the text of `so_far`.
    watcher: Option<(&'a mut Watcher<'a>, Draft)>,
    /// The scenario so far, with the collector's operations spelled out as single steps.
    so_far: Scenario,
    /// The program's operations since the last step, each with a sentence on what it did.
    stretch: Vec<(&'a Op, String)>,
    stopped: bool,
}

impl Scenario {
    /// Builds its heap.
    pub fn run(&self) -> Result<Heap, Error> {
        self.run_with(None)
    }

    /// Builds its heap, and shows it to `watcher` after each step of the collector and each
    /// stretch of the program.
    pub fn watch(
        &self,
        mut watcher: impl FnMut(&Heap, &Moment) -> Result<(), Error>,
    ) -> Result<Heap, Error> {
        self.run_with(Some(&mut watcher))
    }

    /// Builds its heap, and writes that as a fixture in the folder `dir`.
    pub fn generate(&self, dir: impl AsRef<Path>) -> Result<Heap, Error> {
        let heap = self.run()?;
        Fixture::new(&heap, &self.fixture)?.write(dir)?;
        Ok(heap)
    }

    fn run_with<'a>(&'a self, watcher: Option<&'a mut Watcher<'a>>) -> Result<Heap, Error> {
        let heap =
            Heap::new(self.layout, self.arch, self.like, self.heap.clone(), self.validate()?);
        let mut so_far =
            Self { ops: Vec::new(), stop_at: None, reaches: Vec::new(), ..self.clone() };
        so_far.heap.max_heap = Some(Size(heap.max_capacity));
        // Each step of a trace has a scenario of its own, which must give it the same classes.
        so_far.heap.park_blockers |= self.ops.iter().any(|op| matches!(op, Op::Acquire { .. }));
        let mut mutator = Mutator::new(heap)?;
        mutator.heap.config.park_blockers = so_far.heap.park_blockers;
        let program = Interpreter::new(mutator);
        let watcher = watcher.map(|watcher| (watcher, Draft::new(&so_far)));
        let mut run =
            Run { scenario: self, program, watcher, so_far, stretch: Vec::new(), stopped: false };
        let mut heap = match run.all() {
            Ok(()) => run.program.mutator.heap,
            // The operation that failed may be half done, so the heap is built again without it.
            Err(Error { problem: Problem::Refused(Refusal::HeapFull(_)), .. })
                if self.heap.stop_when_full =>
            {
                drop(run.program);
                run.so_far.run()?
            }
            Err(error) => return Err(error),
        };
        heap.recipe = self.to_toml();
        Ok(heap)
    }
}

impl Run<'_> {
    fn all(&mut self) -> Result<(), Error> {
        for (position, op) in self.scenario.ops.iter().enumerate() {
            match *op {
                _ if self.stopped => break,
                Op::Step { generation, work } => self.steps(generation, work, None)?,
                Op::RunTo { generation, step } => self.run_to(generation, step)?,
                Op::Collect { generation } => self.run_to(generation, Step::Idle)?,
                _ => {
                    let sentence = self.program.perform(op, self.scenario.seed);
                    let sentence = sentence.map_err(|refusal| Error::at_op(position, refusal))?;
                    self.stretch.extend(sentence.map(|sentence| (op, sentence)));
                    self.record(op.clone());
                }
            }
        }
        self.end_stretch()?;
        match self.scenario.stop_at {
            Some(StopAt { generation: None, step: Step::References }) if !self.stopped => {
                self.run_to(Generation::Old, Step::References)
            }
            Some(stop) if !self.stopped => {
                self.run_to(stop.generation.unwrap_or(Generation::Young), stop.step)
            }
            _ => Ok(()),
        }
    }

    fn run_to(&mut self, generation: Generation, step: Step) -> Result<(), Error> {
        // Young cycles process no references, and go straight on from mark end.
        let is_young = self.program.mutator.heap.generation(generation).id == Generation::Young;
        let step = if is_young && step == Step::References { Step::MarkEnd } else { step };
        self.steps(generation, None, Some(step))
    }

    /// Takes steps until `generation` has taken `last`, or any step if there is none.
    fn steps(
        &mut self,
        generation: Generation,
        work: Option<u32>,
        last: Option<Step>,
    ) -> Result<(), Error> {
        self.end_stretch()?;
        let wanted = self.program.mutator.heap.generation(generation).id;
        while !self.stopped {
            self.program.mutator.safepoint();
            let event = self.program.mutator.collector().advance(wanted, work);
            let is_wanted = event.generation == wanted;
            let is_last = is_wanted && last.is_none_or(|last| last == event.step);
            self.record(Op::Step {
                generation: event.generation,
                work: work.filter(|_| is_wanted),
            });
            self.stopped = self.scenario.stop_at.is_some_and(|stop| stop.is_met_by(&event));
            self.show(&Moment::Collector(event))?;
            if is_last {
                break;
            }
        }
        Ok(())
    }

    fn end_stretch(&mut self) -> Result<(), Error> {
        let stretch = std::mem::take(&mut self.stretch);
        if stretch.is_empty() || self.watcher.is_none() {
            return Ok(());
        }
        self.show(&Moment::Program(narrate(&stretch)))
    }

    fn record(&mut self, op: Op) {
        if let Some((_, draft)) = &mut self.watcher {
            draft.push(&op);
        }
        self.so_far.ops.push(op);
    }

    fn show(&mut self, moment: &Moment) -> Result<(), Error> {
        let Some((watcher, draft)) = &mut self.watcher else { return Ok(()) };
        self.program.mutator.heap.recipe = draft.text();
        watcher(&self.program.mutator.heap, moment)
    }
}

/// Tells a short stretch of the program in full, and sums up a long one.
fn narrate(stretch: &[(&Op, String)]) -> String {
    const MOST_SENTENCES: usize = 6;
    if stretch.len() <= MOST_SENTENCES {
        let sentences: Vec<_> = stretch.iter().map(|(_, sentence)| sentence.as_str()).collect();
        return format!("The program runs. {}", sentences.join(" "));
    }
    let objects: u64 = stretch.iter().map(|(op, _)| op.objects()).sum();
    let stores = stretch.iter().filter(|(op, _)| matches!(op, Op::Store { .. })).count();
    format!(
        "The program runs {} operations, in which it allocates {} and stores {}.",
        stretch.len(),
        count(objects as usize, "object"),
        count(stores, "reference"),
    )
}
