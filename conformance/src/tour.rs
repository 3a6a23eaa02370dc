//! From a scenario to the explorer's page in one step. It is here because it needs both the
//! simulator and the agent, which know nothing of each other.

use std::path::{Path, PathBuf};

use zgc_agent::{Caption, DamageLog, Explorer, Jvm};
use zgc_sim::scenario::{self, Problem, Scenario, TraceStep};
use zgc_sim::{Arch, Layout};

use crate::janitor::Scratch;
use crate::{Error, files, text};

/// The objects that a page shows in detail: over all its steps, and the least and most in one.
const OBJECTS_IN_ALL: usize = 30_000;
const OBJECTS_PER_STEP: (usize, usize) = (200, 2500);

/// A scenario to step through in the explorer.
///
/// ```
/// let page = zgc_conformance::Tour::of("stale-field")?.page()?;
/// assert!(page.html.contains("stale-field") && page.damage.is_empty());
/// # Ok::<(), zgc_conformance::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tour {
    name: String,
    /// The file that it was read from, with its text.
    file: Option<(PathBuf, String)>,
    scenario: Scenario,
}

/// What a [`Tour`] gives.
#[derive(Debug)]
#[non_exhaustive]
pub struct TourPage {
    /// The page, which needs no other file.
    pub html: String,
    /// What each step did.
    pub steps: Vec<TraceStep>,
    /// What the most abridged step leaves out for lack of room.
    pub left_out: Vec<String>,
    /// What the agent could not read. A simulated heap should give it none.
    pub damage: DamageLog,
}

impl Tour {
    /// The simulator's scenario of this name, or else the one in the file at this path.
    pub fn of(what: impl AsRef<Path>) -> Result<Self, Error> {
        let path = what.as_ref();
        let looks_like_file = path.extension().is_some() || path.components().count() > 1;
        match scenario::find(&path.to_string_lossy()) {
            Ok(named) => Ok(Self { name: named.name.into(), file: None, scenario: named.scenario }),
            Err(unknown) if !looks_like_file && !path.exists() => {
                Err(Error::Options(unknown.to_string()))
            }
            Err(_) => {
                let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                let text = files::read_text(path)?;
                let read = Scenario::from_toml(&text);
                let file = Some((path.to_owned(), text));
                let tour = Self { name, file, scenario: Scenario::default() };
                Ok(Self { scenario: read.map_err(|error| tour.blame(error))?, ..tour })
            }
        }
    }

    /// The scenario's name, or that of its file without the extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file that the scenario was read from, if any.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_ref().map(|(path, _)| path.as_path())
    }

    /// Runs it on `layout`, whatever the scenario names.
    #[must_use]
    pub fn layout(mut self, layout: Layout) -> Self {
        self.scenario.layout = layout;
        self
    }

    /// Runs it on `arch`, whatever the scenario names.
    #[must_use]
    pub fn arch(self, arch: Arch) -> Self {
        Self { scenario: self.scenario.on(arch), ..self }
    }

    /// Has the simulator write a core for each step, and the agent read them into a page.
    pub fn page(&self) -> Result<TourPage, Error> {
        self.page_keeping(Scratch::new()?.path().join("trace"))
    }

    /// As [`Self::page`], and leaves the cores in the folder `trace`, as `zgc-sim trace` does.
    pub fn page_keeping(&self, trace: impl AsRef<Path>) -> Result<TourPage, Error> {
        let trace = trace.as_ref();
        let steps = self.scenario.trace(&self.name, trace).map_err(|error| self.blame(error))?;
        let (least, most) = OBJECTS_PER_STEP;
        // Nothing in a simulated heap is confidential.
        let mut explorer = Explorer::new(&self.name, &self.scenario.description)
            .contents(true)
            .planned_steps(steps.len())
            .object_limit((OBJECTS_IN_ALL / steps.len().max(1)).clamp(least, most));
        let mut damage = DamageLog::default();
        for step in &steps {
            let generation = step.generation.map(|generation| generation.name());
            let caption = Caption::new(step.step, generation, &step.sentence);
            let found = Jvm::open(trace.join(&step.fixture).join("core"))
                .and_then(|jvm| explorer.add(&jvm, caption));
            damage.merge(&found.map_err(|error| Error::Case {
                case: self.name.clone(),
                reason: format!("the agent cannot read step {}: {error}", step.fixture),
            })?);
        }
        let mut html = Vec::new();
        explorer.write_html(&mut html).map_err(Error::io(&self.name))?;
        let html = String::from_utf8_lossy(&html).into_owned();
        Ok(TourPage { html, steps, left_out: explorer.left_out(), damage })
    }

    /// Says where in its file the scenario fails.
    fn blame(&self, error: scenario::Error) -> Error {
        let message = match (&error.problem, &self.file) {
            (Problem::Fixture(_), _) => error.to_string(),
            (_, Some((path, text))) => format!("{}: {}", path.display(), error.in_source(text)),
            (problem, None) => format!("scenario {}: {problem}", self.name),
        };
        Error::Options(text::printable(&message))
    }
}
