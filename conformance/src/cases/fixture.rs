//! A case on disk.

use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use zgc_agent::report::Report;
use zgc_sim::Layout;
use zgc_sim::fixture::CORE;
use zgc_sim::truth::Truth;

use super::{Case, Harm, Source, expected};
use crate::janitor::Scratch;
use crate::{Error, files, text};

/// What a saved case holds besides the simulator's files.
const EXPECTED: &str = "expected.json";
const SCENARIO: &str = "scenario.toml";

/// A fixture folder, and what is known about it.
pub(crate) struct Fixture {
    dir: PathBuf,
    truth: Truth,
    expected: Report,
    harm: Option<Harm>,
    /// Removes the folder, unless it is the user's.
    _scratch: Option<TempDir>,
}

impl Fixture {
    pub(super) fn open(dir: &Path) -> Result<Self, String> {
        let truth = Truth::read(dir).map_err(|error| error.to_string())?;
        let (expected, harm) = (expected::report(&truth), Harm::recorded_in(dir)?);
        Ok(Self { dir: dir.to_owned(), truth, expected, harm, _scratch: None })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn core(&self) -> PathBuf {
        self.dir.join(CORE)
    }

    pub fn layout(&self) -> Layout {
        self.truth.layout
    }

    pub fn truth(&self) -> &Truth {
        &self.truth
    }

    /// The right report of the core as it was before any damage.
    pub fn expected(&self) -> &Report {
        &self.expected
    }

    pub fn harm(&self) -> Option<&Harm> {
        self.harm.as_ref()
    }

    /// How many objects are reachable.
    pub fn objects(&self) -> usize {
        self.truth.objects.len()
    }

    /// The hard states that it tests. A damaged fixture tests none.
    pub fn hard_states(&self) -> Vec<&'static str> {
        self.truth.states.iter().filter(|_| self.harm.is_none()).map(|state| state.name()).collect()
    }
}

impl Case {
    /// Writes the fixture into a temporary folder, unless it is on disk already.
    pub(crate) fn build(&self, within: &Scratch) -> Result<Fixture, Error> {
        if let Source::Saved { dir, .. } = &self.source {
            return Fixture::open(dir).map_err(|reason| self.failed(reason));
        }
        let root = within.path();
        let scratch = TempDir::with_prefix_in("case-", root).map_err(Error::io(root))?;
        let fixture = self.write(&scratch.path().join("fixture"))?;
        Ok(Fixture { _scratch: Some(scratch), ..fixture })
    }

    fn write(&self, dir: &Path) -> Result<Fixture, Error> {
        // A panic of the simulator is a bug that is worth the name of its case.
        let written = catch_unwind(|| {
            let scenario = self.scenario();
            let heap = scenario.run().map_err(|error| error.to_string())?;
            let image = zgc_sim::fixture::Fixture::new(&heap, &scenario.fixture);
            self.damage.write(&image.map_err(|error| error.to_string())?, dir)?;
            Fixture::open(dir)
        });
        let written = written.unwrap_or_else(|_| Err("the simulator panicked".into()));
        written.map_err(|reason| self.failed(reason))
    }

    fn failed(&self, reason: String) -> Error {
        Error::Case { case: self.name.clone(), reason }
    }

    /// Writes the fixture with its scenario and its right report beside it.
    pub(super) fn export(&self, dir: &Path) -> Result<Fixture, Error> {
        let fixture = self.write(dir)?;
        files::write(&dir.join(EXPECTED), text::json(&fixture.expected))?;
        files::write(&dir.join(SCENARIO), self.to_toml())?;
        Ok(fixture)
    }

    /// Saves the case in a folder of its name under `parent`, and gives that folder.
    pub(crate) fn save_under(&self, parent: &Path) -> Result<PathBuf, Error> {
        let plain = |c: char| c.is_alphanumeric() || c == '_';
        let words: Vec<_> = self.name.split(|c| !plain(c)).filter(|it| !it.is_empty()).collect();
        let dir = parent.join(if words.is_empty() { "case".into() } else { words.join("-") });
        let is_ours =
            |old: &Path| old.join(EXPECTED).exists() && files::holds_only(old, is_case_file);
        files::write_folder(&dir, is_ours, |new| self.export(new))?;
        Ok(dir)
    }

    pub(crate) fn to_toml(&self) -> String {
        self.scenario().to_toml()
    }
}

/// Whether a saved case can have a file of this name.
pub(super) fn is_case_file(name: &str) -> bool {
    [CORE, "java", "libjvm.so", "ld.so", "truth.bin", EXPECTED, SCENARIO].contains(&name)
        || super::damage::FILES.contains(&name)
}
