//! The command line.

mod corrupt;
mod list;
mod recipe;
mod show;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use recipe::Recipe;
use zgc_sim::{Size, Truth};

/// The exit status for bad usage and unusable input.
const UNUSABLE: u8 = 2;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Simulates ZGC heaps and writes them as ELF cores with ground truth.
#[derive(Parser)]
#[command(version, after_help = "Start with:  zgc-sim generate -o demo && zgc-sim show demo")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a scenario, and write the heap that it ends in as a fixture
    Generate(Recipe),
    /// Run a scenario, and write a fixture for each step, for `zgc-agent explore`
    Trace(Recipe),
    /// Copy a fixture with named faults in its core, and record what is still recoverable
    Corrupt(corrupt::Corrupt),
    /// Print the truth of a fixture, for people
    Show {
        /// The fixture's folder
        dir: PathBuf,
        /// Print every root, class and object, not only the first of each
        #[arg(long)]
        all: bool,
        /// Print only the scenario that makes the fixture again
        #[arg(long, conflicts_with = "all")]
        scenario: bool,
    },
    /// List what the other commands' options can name
    List {
        #[arg(ignore_case = true)]
        what: list::Topic,
    },
}

pub fn main() -> ExitCode {
    let mut out = BufWriter::new(io::stdout().lock());
    let result = run(Cli::parse().command, &mut out).and_then(|()| Ok(out.flush()?));
    let Err(error) = result else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(io::stderr(), "zgc-sim: {error}");
    ExitCode::from(UNUSABLE)
}

fn run(command: Command, out: &mut impl Write) -> Result {
    match command {
        Command::Generate(recipe) => {
            let heap = recipe.apply(|scenario| scenario.generate(&recipe.output))?;
            let (dir, layout, used) = (recipe.output.display(), heap.layout(), Size(heap.used()));
            writeln!(out, "{dir}: {} on {layout}, with {used} of heap in use", recipe.name())?;
        }
        Command::Trace(recipe) => {
            for step in recipe.apply(|scenario| scenario.trace(&recipe.name(), &recipe.output))? {
                let generation = step.generation.map_or("", |generation| generation.name());
                let name = format!("{generation} {}", step.step);
                writeln!(
                    out,
                    "{}  {:20}  {}",
                    step.fixture,
                    name.trim(),
                    show::Plain(&step.sentence)
                )?;
            }
        }
        Command::Corrupt(corrupt) => corrupt.run(out)?,
        Command::Show { dir, scenario: true, .. } => write!(out, "{}", Truth::read_recipe(dir)?)?,
        Command::Show { dir, all, .. } => show::print(&Truth::read(dir)?, all, out)?,
        Command::List { what } => list::print(what, out)?,
    }
    Ok(())
}
