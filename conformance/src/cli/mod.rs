//! The command line.

mod run;

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{Args, Parser, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};
use zgc_conformance::report::Section;
use zgc_conformance::{Error, Layout, Pattern, Selection, Shard};

const FINDING: u8 = 1;
const UNUSABLE: u8 = 2;
/// What a shell reports for SIGINT.
const INTERRUPTED: u8 = 130;
/// Random cases in one run. Their results are held in memory, about 500 bytes each.
const MAX_CASES: i64 = 10_000_000;

/// Holds any decoder of ZGC cores to the ground truth.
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
    /// Export every named scenario and catalogued fault as plain files, with expected.json
    Corpus {
        /// The folder to write
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
        /// Only these layouts
        #[arg(long, value_name = "L,..", value_delimiter = ',')]
        layout: Vec<Layout>,
    },
    /// Print the names of the cases that `run` would take
    List(Choice),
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
struct Choice {
    /// Only these layouts [default: all]
    #[arg(long, value_name = "L,..", value_delimiter = ',')]
    layout: Vec<Layout>,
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
    #[arg(long, value_name = "NAME|PATH", conflicts_with_all = ["layout", "cases", "seed"])]
    case: Vec<PathBuf>,
}

impl Choice {
    fn selection(&self) -> Result<Selection, Error> {
        let mut selection = Selection::default();
        selection.layouts = or_all(&self.layout);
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
        if matches!(error, Error::Interrupted) { INTERRUPTED } else { UNUSABLE }
    });
    ExitCode::from(status)
}

fn dispatch(command: Command) -> Result<u8, Error> {
    match command {
        Command::Run(run) => return run.execute(),
        Command::Decode { core, sections } => return decode(&core, &sections),
        Command::Corpus { output, layout } => {
            let cases = zgc_conformance::export_corpus(&output, &or_all(&layout))?;
            print(&format!("{cases} cases in {}\n", output.display()))?;
        }
        Command::List(choice) => {
            let cases = choice.selection()?.cases()?;
            print(&cases.iter().flat_map(|case| [case.name(), "\n"]).collect::<String>())?;
        }
        Command::Schema => print(&zgc_conformance::report_schema())?,
    }
    Ok(0)
}

fn decode(core: &Path, sections: &[Section]) -> Result<u8, Error> {
    let report = zgc_agent::Jvm::open(core).and_then(|jvm| jvm.report(sections));
    let report = report.map_err(|error| Error::Options(error.to_string()))?;
    print(&serde_json::to_string(&report).expect("a report is plain data"))?;
    Ok(if report.problems.is_empty() { 0 } else { FINDING })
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

/// Decoders run in process groups of their own, which Ctrl-C does not reach. So the run is asked
/// to stop, and ends them. A second Ctrl-C does not wait.
fn stop_on_signal(stop: Arc<AtomicBool>) {
    let installed = ctrlc::set_handler(move || {
        if stop.swap(true, Ordering::Relaxed) {
            std::process::exit(INTERRUPTED.into());
        }
    });
    if let Err(error) = installed {
        warn("warning", &format!("an interrupted run may leave decoders running: {error}"));
    }
}

/// A file that appears whole or not at all. It is begun before the run, so a bad path fails early.
struct OutputFile {
    path: PathBuf,
    /// None for a device or a pipe, which is written in place.
    staged: Option<tempfile::NamedTempFile>,
}

impl OutputFile {
    fn begin(path: &Path) -> Result<Self, Error> {
        let failed = |source| Error::Io { path: path.to_owned(), source };
        if path.is_dir() {
            return Err(failed(io::ErrorKind::IsADirectory.into()));
        }
        if path.exists() && !path.is_file() {
            return Ok(Self { path: path.to_owned(), staged: None });
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(failed)?;
        let parent = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(parent).map_err(failed)?;
        let staged =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(parent);
        Ok(Self { staged: Some(staged.map_err(failed)?), path })
    }

    fn finish(self, text: &str) -> Result<(), Error> {
        let written = match self.staged {
            Some(mut file) => file
                .write_all(text.as_bytes())
                .and_then(|()| Ok(file.persist(&self.path).map(drop)?)),
            None => std::fs::write(&self.path, text),
        };
        written.map_err(|source| Error::Io { path: self.path, source })
    }
}
