//! `zgc-conformance run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use zgc_conformance::{
    AgentDecoder, Case, CommandDecoder, Edition, Error, KnownFailures, Results, RunEvent,
    Selection, Suite,
};

use super::CaseOptions;
use super::decoder_options::DecoderOptions;
use super::results::ResultFiles;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    decoding: DecoderOptions,
    #[command(flatten)]
    cases: CaseOptions,
    #[command(flatten)]
    outputs: ResultOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Results")]
struct ResultOptions {
    /// Cases to run at once [default: one for each CPU]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Do not shrink failing cases
    #[arg(long)]
    no_shrink: bool,
    /// Shrink at most this many failing cases
    #[arg(long, value_name = "N", default_value_t = Suite::default().shrink)]
    shrink: usize,
    /// Where shrunk cases are saved
    #[arg(long, value_name = "DIR", default_value = "zgc-failures")]
    save: PathBuf,
    /// Cases that are expected to fail; one that passes then fails the run
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,
    /// Write the failing cases as such a list
    #[arg(long, value_name = "FILE")]
    write_known_failures: Option<PathBuf>,
    #[command(flatten)]
    files: ResultFiles,
}

impl Run {
    pub fn execute(&self) -> Result<u8, Error> {
        let mut suite = self.suite()?;
        let ResultOptions { files, known_failures, write_known_failures, .. } = &self.outputs;
        let inputs = self.cases.case.iter().chain(known_failures).chain(&self.cases.like);
        let files = files.prepare(inputs, write_known_failures.as_deref())?;
        super::stop_on_signal(&suite)?;
        let bar = super::progress_bar();
        let results = self.run(&mut suite, &|progress| match progress {
            RunEvent::Ran { total, failed, .. } => {
                bar.set_length(total as u64);
                bar.set_message(format!("{failed} failed"));
                bar.inc(1);
            }
            RunEvent::Shrinking(name) => bar.set_message(format!("shrinking {name}")),
            _ => {}
        });
        bar.finish_and_clear();
        files.conclude(&results?)
    }

    fn suite(&self) -> Result<Suite, Error> {
        let Self { decoding, cases, outputs } = self;
        let selection = cases.selection()?;
        let mut suite = decoding.suite(is_malformed(&selection));
        suite.cases = selection;
        suite.jobs = outputs.jobs;
        suite.shrink = if outputs.no_shrink { 0 } else { outputs.shrink };
        suite.save = Some(outputs.save.clone());
        suite.replay_arguments = Some(decoding.arguments(cases));
        if let Some(path) = &outputs.known_failures {
            suite.known_failures = KnownFailures::read(path)?;
        }
        Ok(suite)
    }

    fn run(
        &self,
        suite: &mut Suite,
        progress: &(dyn Fn(RunEvent) + Sync),
    ) -> Result<Results, Error> {
        if let Some(command) = &self.decoding.decoder {
            return suite.run_with_progress(CommandDecoder::new(command)?, progress);
        }
        if let Some(jhsdb) = self.decoding.jhsdb(&self.cases, suite)? {
            return suite.run_with_progress(jhsdb, progress);
        }
        suite.recovery = self.decoding.supports.is_empty();
        suite.cases.edition.get_or_insert(Edition::LATEST);
        if suite.limits.memory.is_none() {
            return suite.run_with_progress(AgentDecoder, progress);
        }
        suite.run_with_progress(super::agent_as_command()?, progress)
    }
}

fn is_malformed(selection: &Selection) -> bool {
    selection.malformed || selection.only.iter().any(Case::is_damaged)
}
