//! `zgc-agent reduce`

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use indicatif::HumanBytes;
use serde_json::json;
use zgc_agent::reduce::{Inventory, Original, Reduced, Reducer};
use zgc_agent::{Printable, QueryError};

use super::outcome::{Failure, Outcome, Status, conclude, note, write_json};
use super::output_file::OutputFile;
use super::pasted;
use super::progress::Indicator;
use super::reduce_while::{End, Shrink};
use super::source::Source;

/// Names of the program's own classes that the text shows.
const CLASSES_SHOWN: usize = 20;

/// Write a small core without the program's data, to attach to a report or keep as a test
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// The core to write, readable by its owner alone
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Keep this object, or every instance of this class, with a path from a root; may be repeated
    #[arg(long, value_name = "ADDRESS|CLASS")]
    keep: Vec<String>,
    /// Keep every platform thread with its frames
    #[arg(long)]
    threads: bool,
    /// Replace the names of the program's classes, fields, methods and source files
    #[arg(long)]
    rename: bool,
    /// Shrink for as long as this shell command exits 0, such as '! ./decode {core}'
    #[arg(long = "while", value_name = "COMMAND")]
    command: Option<String>,
    /// End the shrinking after this long, with the best result so far
    #[arg(long, alias = "time-limit", value_name = "N", default_value = "600", value_parser = seconds, requires = "command")]
    seconds: Duration,
    /// A run of the command that takes longer than this counts as a failure
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds, requires = "command")]
    timeout: Duration,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or_else(|| "give seconds, such as 60 or 0.5".into())
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let file = OutputFile::create(&self.output, &[&self.source.core])?;
        let progress = Indicator::spinner("reading the core");
        let original = Original::open(&self.source.core, &self.source.reading.options());
        let original = original.map_err(|error| self.source.failure(error))?;
        let reducer = self.reducer(&original)?;
        let (reduced, end) = match &self.command {
            Some(command) => {
                drop(progress);
                let shrink = Shrink { command, limit: self.seconds, timeout: self.timeout };
                let (reduced, end) = shrink.run(&reducer, &self.source.core, &self.output)?;
                (reduced, Some(end))
            }
            None => {
                let reduced = reducer.reduce();
                file.write(|file| file.write_all(&reduced.core))?;
                drop(progress);
                (reduced, None)
            }
        };
        self.describe(&reduced, end, out)?;

        if let Some(first) = reduced.new_damage.iter().next() {
            let first = first.to_string();
            note(format_args!("warning: the result has damage that the original lacks: {first}"));
            return Ok(Status::Finding);
        }
        Ok(match end {
            // There, damage is often what is being looked for.
            Some(End::Minimal | End::OutOfTime) => Status::Clean,
            Some(End::Interrupted) => Status::Finding,
            None => conclude(original.damage()),
        })
    }

    fn reducer<'a>(&self, original: &'a Original) -> Result<Reducer<'a>, Failure> {
        let mut reducer = Reducer::new(original);
        let failure = |error| match error {
            QueryError::Core(error) => self.source.failure(error),
            other => Failure::new(other),
        };
        for what in &self.keep {
            // No class's name starts with a digit, though `Face` is a number too.
            match pasted::hex(what).ok().filter(|_| {
                !what.starts_with(char::is_alphabetic) && what.contains(char::is_numeric)
            }) {
                Some(word) => reducer.keep_object(word).map_err(failure)?,
                None if reducer.keep_class(what).map_err(failure)? > 0 => {}
                None => note(format_args!("note: {what} has no reachable instance")),
            }
        }
        if self.threads {
            reducer.keep_threads();
        }
        if self.rename {
            reducer.rename();
        }
        Ok(reducer)
    }

    fn describe(
        &self,
        reduced: &Reduced,
        end: Option<End>,
        out: &mut dyn Write,
    ) -> Result<(), Failure> {
        let Reduced { core, inventory, new_damage, .. } = reduced;
        if self.source.reading.json {
            let complete = new_damage.is_empty() && end.is_none_or(|end| end == End::Minimal);
            let facts =
                json!({ "complete": complete, "file_bytes": core.len(), "holds": inventory });
            write_json(out, &facts)?;
            return Ok(());
        }
        let (name, size) = (self.output.display(), HumanBytes(core.len() as u64));
        writeln!(out, "Wrote {name}: {size}. It still holds:")?;
        for line in contents(inventory) {
            writeln!(out, "  {}", Printable(&line))?;
        }
        writeln!(
            out,
            "It has no value of a field, an array or a local, no string and no constant, no"
        )?;
        writeln!(
            out,
            "machine code and no register, and no argument, environment variable or path."
        )?;
        Ok(())
    }
}

fn contents(it: &Inventory) -> Vec<String> {
    let mut lines = vec![
        "the JVM's version, its vmStructs tables, and the flags that decide its layout".to_owned(),
        format!(
            "the collector's state: pages {}, forwarding tables {}",
            it.pages, it.forwarding_tables
        ),
        format!("objects: {}, with their addresses, sizes and references", it.objects),
        format!(
            "classes: {}, with their fields and the outline of their constant pools",
            it.classes
        ),
        format!("threads: {}, with their ids and frames", it.threads),
        format!(
            "methods: {}, with their line numbers and the outline of their bytecode",
            it.methods
        ),
        format!("names and descriptors: {}, all of which --json lists", it.names.len()),
    ];
    let notes = [
        (it.renamed.len(), "names that were replaced, whose originals --json lists"),
        (it.thinned_tables, "live maps and forwarding tables that list only the kept objects"),
        (it.stopped_threads, "threads that were running, and now wait in their newest call"),
        (it.moved_roots, "roots from registers, code or locks that are now JNI globals"),
        (
            it.damaged_words.len(),
            "damaged words as they were found, WHICH MAY BE THE PROGRAM'S DATA",
        ),
    ];
    lines
        .extend(notes.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{what}: {count}")));
    let own: Vec<_> = it.own_classes().collect();
    if !own.is_empty() {
        let more = if own.len() > CLASSES_SHOWN { ", and more" } else { "" };
        let shown = own[..own.len().min(CLASSES_SHOWN)].join(", ").replace('/', ".");
        lines.push(format!("among the names, classes outside the JDK: {shown}{more}"));
    }
    lines
}
