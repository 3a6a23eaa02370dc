//! `zgc-agent explore`

use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use zgc_agent::{Address, Caption, DamageLog, Explorer, Printable};

use super::draft;
use super::outcome::{Failure, Outcome, conclude, note, write_json};
use super::output_file::OutputFile;
use super::pasted;
use super::source::{Reading, Source};

const TRACE_FILE: &str = "trace.json";
const TRACE_VERSION: u32 = 1;
const CORE_FILE: &str = "core";

/// Objects in detail: over all steps together, and the least and most for one step.
const OBJECTS_IN_ALL: usize = 30_000;
const OBJECTS_PER_STEP: (usize, usize) = (200, 2500);

/// Write one HTML file that shows a core, or steps through a trace
#[derive(clap::Args)]
pub struct Args {
    /// A core, or a folder that `zgc-sim trace` or `zgc-sim generate` wrote
    #[arg(value_name = "CORE|TRACE_DIR")]
    input: PathBuf,
    /// The page to write
    #[arg(long, short, value_name = "FILE.html")]
    output: PathBuf,
    /// Show the start of each string and primitive array, which may be confidential
    #[arg(long)]
    contents: bool,
    /// Show at most this many objects of each step in detail [default: up to 2500]
    #[arg(long, value_name = "N")]
    objects: Option<usize>,
    /// Show the object at this address, and its path from a root, in any case; may be repeated
    #[arg(long, value_name = "ADDRESS", value_parser = pasted::hex)]
    include: Vec<u64>,
    /// Likewise show the ten instances of this class that retain most; may be repeated
    #[arg(long, value_name = "CLASS")]
    include_class: Vec<String>,
    /// Leave out retained sizes, which saves time and memory
    #[arg(long)]
    no_retained: bool,
    #[command(flatten)]
    reading: Reading,
}

/// The index of a trace. It holds captions, and nothing about the heap.
#[derive(Deserialize)]
struct Trace {
    #[serde(default)]
    scenario: String,
    #[serde(default)]
    description: String,
    steps: Vec<TraceEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TraceEntry {
    /// A folder in the file, and the path of its core once read.
    fixture: PathBuf,
    step: String,
    generation: Option<String>,
    sentence: String,
}

#[derive(Serialize)]
struct Written<'a> {
    output: String,
    steps: usize,
    bytes: u64,
    left_out: &'a [String],
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let (trace, index) = (Trace::at(&self.input)?, self.input.join(TRACE_FILE));
        let cores = trace.steps.iter().map(|step| step.fixture.as_path());
        let file = OutputFile::create(&self.output, &cores.chain([&*index]).collect::<Vec<_>>())?;

        let (least, most) = OBJECTS_PER_STEP;
        let limit = self.objects.unwrap_or((OBJECTS_IN_ALL / trace.steps.len()).clamp(least, most));
        let mut explorer = Explorer::new(&trace.scenario, &trace.description)
            .contents(self.contents)
            .object_limit(limit)
            .retained_sizes(!self.no_retained)
            .planned_steps(trace.steps.len())
            .command(&seen_from_page(&self.input, &self.output), self.options())
            .include(self.include.iter().copied().map(Address))
            .include_classes(self.include_class);
        let mut source = Source { core: PathBuf::new(), reading: self.reading };
        let mut damage = DamageLog::default();
        for step in &trace.steps {
            source.core.clone_from(&step.fixture);
            let jvm = source.open()?;
            source.trace(&jvm)?;
            let caption = Caption::new(&step.step, step.generation.as_deref(), &step.sentence);
            damage.merge(&explorer.add(&jvm, caption).map_err(|error| source.failure(error))?);
        }
        if let Some(address) = explorer.not_found().next() {
            return Err(Failure::new(format_args!(
                "no reachable object starts at {address}; `zgc-agent inspect` says what is there"
            )));
        }
        if let Some(name) = explorer.classes_not_found().next() {
            return Err(Failure::new(format_args!(
                "no reachable object is of the class {}; `zgc-agent histo` shows how names are spelled",
                Printable(name)
            )));
        }

        let bytes = file.write(|file| {
            explorer.write_html(BufWriter::new(*file))?;
            Ok(file.metadata()?.len())
        })?;
        let (output, steps) = (self.output.display().to_string(), trace.steps.len());
        let written = Written { output, steps, bytes, left_out: &explorer.left_out() };
        if source.reading.json {
            write_json(out, &written)?;
        } else {
            written.left_out.iter().for_each(|line| note(format_args!("note: {line}")));
            let (plural, kilobytes) = (if steps == 1 { "" } else { "s" }, bytes.div_ceil(1000));
            writeln!(out, "Wrote {}: {steps} step{plural}, {kilobytes} kB", written.output)?;
        }
        Ok(conclude(&damage))
    }

    /// The options that shape the page, as words of a command line.
    fn options(&self) -> Vec<String> {
        let flags = [("--contents", self.contents), ("--no-retained", self.no_retained)];
        let flags = flags.into_iter().filter(|&(_, is_set)| is_set).map(|(flag, _)| flag.into());
        let values = (self.objects.iter().map(|count| ("--objects", count.to_string())))
            .chain(self.include.iter().map(|address| ("--include", format!("{address:#x}"))))
            .chain(self.include_class.iter().map(|name| ("--include-class", name.clone())))
            .chain(self.reading.as_options());
        flags.chain(values.flat_map(|(option, value)| [option.into(), value])).collect()
    }
}

/// The way from the page's folder to `input`. People share these pages, so if that way passes
/// through the root of the file system, and would spell out the whole path, it is the name alone.
fn seen_from_page(input: &Path, page: &Path) -> String {
    let (Ok(input), Ok(folder)) = (input.canonicalize(), draft::folder(page).canonicalize()) else {
        return CORE_FILE.to_owned();
    };
    let is_below_root = |(_, above): &(usize, &Path)| above.parent().is_some();
    let mut ways =
        folder.ancestors().enumerate().filter(is_below_root).filter_map(|(up, above)| {
            let start = if up == 0 { "./".to_owned() } else { "../".repeat(up) };
            Some(start + &input.strip_prefix(above).ok()?.to_string_lossy())
        });
    ways.next().unwrap_or_else(|| input.file_name().unwrap_or_default().to_string_lossy().into())
}

impl Trace {
    /// A core, or a fixture, is a trace of one step.
    fn at(input: &Path) -> Result<Self, Failure> {
        let core = if !input.is_dir() {
            input.to_owned()
        } else if input.join(TRACE_FILE).exists() {
            let index = input.join(TRACE_FILE);
            return Self::read(input).map_err(|cause| {
                let path = index.display();
                Failure::new(format_args!("{path}: {cause}; `zgc-sim trace` writes a new trace"))
            });
        } else if input.join(CORE_FILE).exists() {
            input.join(CORE_FILE)
        } else {
            return Err(Failure::new(format_args!(
                "{} holds neither {TRACE_FILE} nor {CORE_FILE}; give a core, or a folder that \
                 `zgc-sim trace` wrote",
                input.display()
            )));
        };
        // Only the last part of the path, since people share these pages.
        let scenario = input.file_name().unwrap_or(CORE_FILE.as_ref()).to_string_lossy().into();
        let steps = vec![TraceEntry { fixture: core, ..TraceEntry::default() }];
        Ok(Self { scenario, description: String::new(), steps })
    }

    fn read(folder: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let text = fs::read_to_string(folder.join(TRACE_FILE))?;
        let text = text.trim_start_matches('\u{feff}');
        let Versioned { version } = serde_json::from_str(text)?;
        if version != TRACE_VERSION {
            return Err(format!(
                "it has version {version}, and this release reads {TRACE_VERSION}"
            )
            .into());
        }
        let mut trace: Self = serde_json::from_str(text)?;
        if trace.steps.is_empty() {
            return Err("it lists no steps".into());
        }
        for step in &mut trace.steps {
            if !matches!(step.fixture.components().collect::<Vec<_>>()[..], [Component::Normal(_)])
            {
                return Err(format!("{:?} names no folder beside it", step.fixture).into());
            }
            step.fixture = folder.join(&step.fixture).join(CORE_FILE);
        }
        Ok(trace)
    }
}
