//! `zgc-conformance run`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use serde::Deserialize;
use serde::de::IntoDeserializer;
use zgc_conformance::report::{RootKind, Section};
use zgc_conformance::{
    AgentDecoder, Case, CommandDecoder, Edition, Error, JhsdbDecoder, KnownFailures, Limits,
    Results, RunEvent, Selection, Suite,
};

use super::output_file::OutputFile;
use super::{CaseOptions, FINDING, signals};

/// Seconds and MiB for a damaged fixture, unless told otherwise: room for a JVM to start.
const MALFORMED_TIMEOUT: Duration = Duration::from_secs(10);
const MALFORMED_MEMORY: u32 = 2048;
/// The built-in agent promises much less.
const AGENT_MEMORY: u32 = 256;
/// Starting `jhsdb` twice on a busy machine takes a while.
const JHSDB_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    decoding: DecoderOptions,
    #[command(flatten)]
    cases: CaseOptions,
    #[command(flatten)]
    outputs: ResultOptions,
}

/// The options that a replay needs again.
#[derive(Args)]
#[command(next_help_heading = "Decoder")]
struct DecoderOptions {
    /// A command that prints a report, such as 'python3 decoder.py {core}' [default: the agent]
    #[arg(long, value_name = "COMMAND")]
    decoder: Option<String>,
    /// Test the Serviceability Agent of the JDK in this folder
    #[arg(long, value_name = "JDK", conflicts_with_all = ["decoder", "recovery"])]
    jhsdb: Option<PathBuf>,
    /// Compare only these sections [default: all]
    #[arg(long, value_name = "S,..", value_delimiter = ',')]
    sections: Vec<Section>,
    /// Compare only roots of these kinds [default: all]
    #[arg(long, value_name = "K,..", value_delimiter = ',', value_parser = root_kind)]
    root_kinds: Vec<String>,
    /// On a damaged fixture, also demand every object that is still recoverable
    #[arg(long)]
    recovery: bool,
    /// Time for one case [default: 30; damaged fixtures 10; --jhsdb 120]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Private memory for a command [default: no cap; damaged fixtures 2048, or 256 for the agent]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    max_memory: Option<u32>,
    /// What a command may print [default: 64]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    max_output: Option<u32>,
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
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or_else(|| "give seconds, such as 10 or 0.5".into())
}

fn parse_root_kind(name: &str) -> Result<RootKind, serde::de::value::Error> {
    RootKind::deserialize(name.into_deserializer())
}

fn root_kind(text: &str) -> Result<String, serde::de::value::Error> {
    let name = text.trim().to_lowercase().replace('_', "-");
    parse_root_kind(&name).map(|_| name)
}

impl Run {
    pub fn execute(&self) -> Result<u8, Error> {
        let mut suite = self.suite()?;
        let files = self.outputs.check(&self.cases.case)?;
        signals::stop_on_signal(suite.stop.clone())
            .map_err(|error| Error::Options(format!("cannot watch for signals: {error}")))?;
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
        let results = results?;
        results.warnings.iter().for_each(|warning| super::warn("warning", warning));
        // A full stdout must not cost the files.
        let printed = super::print(&results.to_string());
        for (file, render) in files {
            file.write(&render(&results))?;
        }
        printed?;
        Ok(if results.passed() { 0 } else { FINDING })
    }

    fn suite(&self) -> Result<Suite, Error> {
        let Self { decoding, cases, outputs } = self;
        let mut suite = Suite::default();
        suite.cases = cases.selection()?;
        if !decoding.sections.is_empty() {
            suite.sections = decoding.sections.clone();
        }
        suite.root_kinds = decoding.root_kinds.iter().flat_map(|k| parse_root_kind(k)).collect();
        suite.recovery = decoding.recovery;
        suite.limits = decoding.limits(is_malformed(&suite.cases));
        suite.jobs = outputs.jobs;
        suite.shrink = if outputs.no_shrink { 0 } else { outputs.shrink };
        suite.save = Some(outputs.save.clone());
        suite.replay_arguments = Some(decoding.arguments());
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
        if let Some(home) = &self.decoding.jhsdb {
            let jhsdb = JhsdbDecoder::new(home)?;
            if self.cases.layout.is_empty() {
                suite.cases.layouts = jhsdb.layouts().to_vec();
            }
            if self.decoding.sections.is_empty() {
                suite.sections = JhsdbDecoder::SECTIONS.to_vec();
            }
            suite.cases.random = self.cases.cases.unwrap_or(0) as usize;
            return suite.run_with_progress(jhsdb, progress);
        }
        suite.recovery = true;
        suite.cases.edition.get_or_insert(Edition::LATEST);
        if suite.limits.memory.is_none() {
            return suite.run_with_progress(AgentDecoder, progress);
        }
        // Only a process of its own can be capped, and can die without taking the run along.
        let program = std::env::current_exe()
            .map_err(|source| Error::Io { path: "zgc-conformance".into(), source })?;
        let words = [&*program.to_string_lossy(), "decode", "{core}", "{sections}"];
        suite.run_with_progress(CommandDecoder::new(&shell_words::join(words))?, progress)
    }
}

fn is_malformed(selection: &Selection) -> bool {
    selection.malformed || selection.only.iter().any(Case::is_damaged)
}

impl DecoderOptions {
    fn limits(&self, malformed: bool) -> Limits {
        let mib = |n: u32| u64::from(n) << 20;
        let (time, memory) = match (&self.jhsdb, &self.decoder) {
            (Some(_), _) => (JHSDB_TIMEOUT, malformed.then_some(MALFORMED_MEMORY)),
            _ if !malformed => (Limits::TIME, None),
            (None, Some(_)) => (MALFORMED_TIMEOUT, Some(MALFORMED_MEMORY)),
            (None, None) => (MALFORMED_TIMEOUT, Some(AGENT_MEMORY)),
        };
        let mut limits = Limits::default();
        limits.time = self.timeout.unwrap_or(time);
        limits.memory = self.max_memory.or(memory).map(mib);
        limits.output = self.max_output.map_or(limits.output, mib);
        limits
    }

    fn arguments(&self) -> Vec<String> {
        let list = |names: String| Some(names).filter(|names| !names.is_empty());
        let sections: Vec<_> = self.sections.iter().map(|section| section.name()).collect();
        let options = [
            ("--decoder", self.decoder.clone()),
            ("--jhsdb", self.jhsdb.as_ref().map(|home| home.display().to_string())),
            ("--sections", list(sections.join(","))),
            ("--root-kinds", list(self.root_kinds.join(","))),
            ("--timeout", self.timeout.map(|time| time.as_secs_f64().to_string())),
            ("--max-memory", self.max_memory.map(|mib| mib.to_string())),
            ("--max-output", self.max_output.map(|mib| mib.to_string())),
        ];
        let given = options.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?]));
        given.flatten().chain(self.recovery.then(|| "--recovery".into())).collect()
    }
}

type Render = fn(&Results) -> String;

impl ResultOptions {
    fn check(&self, cases: &[PathBuf]) -> Result<Vec<(OutputFile, Render)>, Error> {
        let wanted: [(_, Render); 3] = [
            (&self.junit, Results::to_junit),
            (&self.json, Results::to_json),
            (&self.write_known_failures, Results::to_known_failures),
        ];
        let inputs = cases.iter().chain(&self.known_failures);
        let mut taken: Vec<_> = inputs.filter_map(|path| path.canonicalize().ok()).collect();
        let mut files = Vec::new();
        for (path, render) in wanted {
            let Some(path): Option<&Path> = path.as_deref() else { continue };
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
        Ok(files)
    }
}
