//! Traces: a fixture for each step of a scenario, and `trace.json` to say what each step did.

use std::fs;
use std::path::Path;

use serde::Serialize;

use super::{Error, Moment, Refusal, Scenario};
use crate::fixture::{self, files};
use crate::heap::Generation;
use crate::layout::{Arch, Layout};
use crate::{escape, limits};

const INDEX: &str = "trace.json";

/// The contents of `trace.json`. It holds nothing that a decoder should find for itself.
#[derive(Serialize)]
struct Index<'a> {
    version: u32,
    scenario: &'a str,
    description: &'a str,
    layout: Layout,
    arch: Arch,
    steps: &'a [TraceStep],
}

/// One step of a trace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TraceStep {
    /// The name of its fixture's folder.
    pub fixture: String,
    /// The name of the collector's step, or `program`.
    pub step: &'static str,
    /// The generation that took it, in generational ZGC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<Generation>,
    /// What it did and why.
    pub sentence: String,
}

impl TraceStep {
    fn new(position: usize, moment: &Moment) -> Self {
        let (step, generation, sentence) = match moment {
            Moment::Program(sentence) => ("program", None, sentence.clone()),
            Moment::Collector(event) => {
                let generation =
                    Some(event.generation).filter(|&which| which != Generation::Single);
                (event.step.name(), generation, event.sentence.clone())
            }
        };
        Self { fixture: format!("{position:03}"), step, generation, sentence }
    }
}

impl Scenario {
    /// Writes the folder `dir`, whole or not at all, with a fixture for each step and `trace.json`.
    /// `name` is what the explorer will call it.
    pub fn trace(&self, name: &str, dir: impl AsRef<Path>) -> Result<Vec<TraceStep>, Error> {
        let (dir, mut steps) = (dir.as_ref(), Vec::new());
        let failed = |source| Error::from(fixture::Error::Io { path: dir.to_owned(), source });
        fixture::replace_dir(dir, is_trace, |new| {
            let mut record = |heap: &_, moment: &_| {
                if steps.len() == limits::TRACE_STEPS {
                    let message = format!(
                        "a trace has at most {} steps; stop earlier with `stop-at`",
                        steps.len()
                    );
                    return Err(Refusal::Invalid(message).into());
                }
                let step = TraceStep::new(steps.len(), moment);
                let fixture = fixture::Fixture::new(heap, &self.fixture)?;
                let written = fixture.write_into(new, Path::new(&step.fixture));
                written.and_then(|()| new.make_room()).map_err(failed)?;
                steps.push(step);
                Ok(())
            };
            let mut is_empty = true;
            let heap = self.watch(|heap, moment| {
                is_empty = false;
                record(heap, moment)
            })?;
            if is_empty {
                record(&heap, &Moment::Program("The program does nothing.".to_owned()))?;
            }
            let index = Index {
                version: 1,
                scenario: name,
                description: &self.description,
                layout: self.layout,
                arch: self.arch,
                steps: &steps,
            };
            escape::json(&index).and_then(|json| new.write(INDEX, json.as_bytes())).map_err(failed)
        })?;
        Ok(steps)
    }
}

/// Whether `dir` holds a trace and nothing else, so that replacing it loses nothing.
fn is_trace(dir: &Path) -> bool {
    let is_ours =
        |entry: fs::DirEntry| entry.file_name() == INDEX || files::is_fixture(&entry.path());
    let all_ours = |mut entries: fs::ReadDir| entries.all(|entry| entry.is_ok_and(is_ours));
    dir.join(INDEX).is_file()
        && files::is_fixture(&dir.join("000"))
        && fs::read_dir(dir).is_ok_and(all_ours)
}
