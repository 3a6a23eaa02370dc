//! Where the results of a command go.

use std::path::{Path, PathBuf};

use clap::Args;
use zgc_conformance::{Error, Results};

use super::FINDING;
use super::output_file::OutputFile;

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub struct ResultFiles {
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

type Render = fn(&Results) -> String;

/// Files that can be written, and that replace no input.
pub struct Outputs(Vec<(OutputFile, Render)>);

impl ResultFiles {
    pub fn prepare<'a>(
        &self,
        inputs: impl Iterator<Item = &'a PathBuf>,
        known_failures: Option<&Path>,
    ) -> Result<Outputs, Error> {
        let wanted: [(_, Render); 3] = [
            (self.junit.as_deref(), Results::to_junit),
            (self.json.as_deref(), Results::to_json),
            (known_failures, Results::to_known_failures),
        ];
        let mut taken: Vec<_> = inputs.filter_map(|path| path.canonicalize().ok()).collect();
        let mut files = Vec::new();
        for (path, render) in wanted {
            let Some(path) = path else { continue };
            let file = OutputFile::check(path)?;
            if taken.iter().any(|other| file.path.starts_with(other)) {
                return Err(Error::Options(format!(
                    "{} is an input, or another output; choose a file of its own",
                    path.display()
                )));
            }
            taken.push(file.path.clone());
            files.push((file, render));
        }
        Ok(Outputs(files))
    }
}

impl Outputs {
    /// Prints and writes `results`, and gives the exit status.
    pub fn conclude(self, results: &Results) -> Result<u8, Error> {
        results.warnings.iter().for_each(|warning| super::warn("warning", warning));
        // A full stdout must not cost the files.
        let printed = super::print(&results.to_string());
        for (file, render) in self.0 {
            file.write(&render(results))?;
        }
        printed?;
        Ok(if results.passed() { 0 } else { FINDING })
    }
}
