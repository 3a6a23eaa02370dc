//! The command line.

mod check;
mod decoder_options;
mod fuzz;
mod output_file;
mod results;
mod run;
mod signals;
mod tour;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};
use zgc_conformance::report::Section;
use zgc_conformance::{Arch, Edition, Error, JvmProfile, Layout, Pattern, Selection, Shard, Suite};

const FINDING: u8 = 1;
const UNUSABLE: u8 = 2;
/// Random cases in one run. Their results are held in memory, about 500 bytes each.
const MAX_CASES: i64 = 10_000_000;

/// Tests any decoder of ZGC core dumps on simulated heaps whose contents are known.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 all is well, 1 a case failed, 2 bad usage.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the named scenarios and some random cases through a decoder
    Run(Box<run::Run>),
    /// Hold a decoder to the agent, on cores of real JVMs
    Check(Box<check::Check>),
    /// Look for damaged cores that crash, hang or mislead a decoder
    Fuzz(Box<fuzz::Fuzz>),
    /// Run a scenario, and write a page that steps through it in a browser
    Tour(tour::Tour),
    /// Export every named scenario and catalogued fault as plain files, with expected.json
    Corpus {
        /// The folder to write
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
        /// Only these layouts
        #[arg(long, value_name = "L,..", value_delimiter = ',')]
        layout: Vec<Layout>,
        /// For these architectures: x86-64, aarch64 [default: x86-64]
        #[arg(long, value_name = "A,..", value_delimiter = ',')]
        arch: Vec<Arch>,
        /// The edition of the suite
        #[arg(long, value_name = "N|latest", default_value = "latest")]
        edition: Edition,
    },
    /// Print the names of the cases that `run` would take
    List(CaseOptions),
    /// Print the JSON Schema of a report
    Schema,
    /// The built-in agent as a command, so that `run --malformed` can cap its time and memory
    #[command(hide = true)]
    Decode {
        core: PathBuf,
        #[arg(value_delimiter = ',')]
        sections: Vec<Section>,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Cases")]
struct CaseOptions {
    /// The edition of the suite [default: latest; with --decoder or --jhsdb the oldest that has
    /// all that the other options name]
    #[arg(long, value_name = "N|latest")]
    edition: Option<Edition>,
    /// Only these layouts [default: all]
    #[arg(long, value_name = "L,..", value_delimiter = ',')]
    layout: Vec<Layout>,
    /// The architectures that the decoder supports: x86-64, aarch64 [default: x86-64]
    #[arg(long, value_name = "A,..", value_delimiter = ',')]
    arch: Vec<Arch>,
    /// Use the tables and flags of the JVM whose profile this is: see `zgc-agent profile`
    #[arg(long, value_name = "FILE")]
    like: Option<PathBuf>,
    /// How many random cases follow the named ones [default: 100, or 0 with --jhsdb]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=MAX_CASES))]
    cases: Option<u32>,
    /// Decides the random cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Damaged fixtures in place of valid ones: each catalogued fault, then random damage
    #[arg(long)]
    malformed: bool,
    /// Only cases whose name matches, such as 'jdk25/stale-*'; may be repeated
    #[arg(long, value_name = "GLOB")]
    filter: Vec<Pattern>,
    /// Only the I-th of N equal shares, counted from 1
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// Only this case: a name, a saved fixture or a scenario file; may be repeated
    #[arg(long, value_name = "NAME|PATH", conflicts_with_all = ["layout", "arch", "cases", "seed"])]
    case: Vec<PathBuf>,
}

impl CaseOptions {
    fn selection(&self) -> Result<Selection, Error> {
        let mut selection = Selection::default();
        // The library takes a list of every layout as naming none.
        let names_all = self.layout == Layout::ALL;
        selection.edition = self.edition.or(names_all.then_some(Edition::LATEST));
        selection.layouts = or_all(&self.layout);
        selection.architectures = self.arch.clone();
        let read = |path: &PathBuf| {
            JvmProfile::read(path).map_err(|it| Error::Options(format!("{}: {it}", path.display())))
        };
        selection.like = self.like.as_ref().map(read).transpose()?;
        selection.random = self.cases.map_or(selection.random, |cases| cases as usize);
        selection.seed = self.seed;
        selection.malformed = self.malformed;
        selection.filters = self.filter.clone();
        selection.shard = self.shard;
        selection.only =
            self.case.iter().map(zgc_conformance::Case::find).collect::<Result<_, _>>()?;
        Ok(selection)
    }
}

fn or_all(layouts: &[Layout]) -> Vec<Layout> {
    if layouts.is_empty() { Layout::ALL } else { layouts }.to_vec()
}

pub fn main() -> ExitCode {
    let status = dispatch(Cli::parse().command).unwrap_or_else(|error| {
        warn("error", &error);
        if matches!(error, Error::Interrupted) { signals::exit_status() } else { UNUSABLE }
    });
    ExitCode::from(status)
}

fn dispatch(command: Command) -> Result<u8, Error> {
    match command {
        Command::Run(run) => return run.execute(),
        Command::Check(check) => return check.execute(),
        Command::Fuzz(fuzz) => return fuzz.execute(),
        Command::Tour(tour) => return tour.execute(),
        Command::Decode { core, sections } => return decode(&core, &sections),
        Command::Corpus { output, layout, arch, edition } => {
            let cases =
                zgc_conformance::export_corpus_on(&arch, edition, &output, &or_all(&layout))?;
            print(&format!("{cases} cases in {}\n", output.display()))?;
        }
        Command::List(options) => {
            let mut selection = options.selection()?;
            selection.edition.get_or_insert(Edition::LATEST);
            let cases = selection.cases()?;
            print(&cases.iter().flat_map(|case| [case.name(), "\n"]).collect::<String>())?;
        }
        Command::Schema => print(&zgc_conformance::report_schema())?,
    }
    Ok(0)
}

fn decode(core: &Path, sections: &[Section]) -> Result<u8, Error> {
    let report = zgc_agent::Jvm::open(core).and_then(|jvm| jvm.report(sections));
    let report = report.map_err(|error| Error::Options(error.to_string()))?;
    print(&zgc_conformance::format_report(&report))?;
    Ok(if report.problems.is_empty() { 0 } else { FINDING })
}

/// Only a process of its own can be capped, and can die without taking the run along.
fn agent_as_command() -> Result<zgc_conformance::CommandDecoder, Error> {
    let program = std::env::current_exe()
        .map_err(|source| Error::Io { path: "zgc-conformance".into(), source })?;
    let words = [&*program.to_string_lossy(), "decode", "{core}", "{sections}"];
    zgc_conformance::CommandDecoder::new(&shell_words::join(words))
}

fn stop_on_signal(suite: &Suite) -> Result<(), Error> {
    signals::stop_on_signal(suite.stop.clone())
        .map_err(|error| Error::Options(format!("cannot watch for signals: {error}")))
}

fn print(text: &str) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(source) if source.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Io { path: "stdout".into(), source })
        }
        _ => Ok(()),
    }
}

fn warn(level: &str, message: &impl std::fmt::Display) {
    // There is nowhere left to report a closed stderr.
    let _ = writeln!(io::stderr(), "{level}: {message}");
}

/// A bar on stderr, which shows only on a terminal.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}");
    ProgressBar::no_length().with_style(style.expect("the template is valid"))
}
