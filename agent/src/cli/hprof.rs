//! `zgc-agent hprof`

use std::io::Write;
use std::path::PathBuf;

use indicatif::HumanBytes;
use serde_json::json;
use zgc_agent::{Printable, TruncatedArray};

use super::outcome::{Outcome, Status, conclude, note, write_json};
use super::output_file::OutputFile;
use super::progress::Indicator;
use super::source::Source;

/// Write a heap dump, as `jcmd GC.heap_dump -all` does, for Eclipse MAT, VisualVM and the like
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// The dump to write, readable by its owner alone; a name that ends in .gz compresses it
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let file = OutputFile::create(&self.output, &[&self.source.core])?;
        let is_gzip = self.output.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz"));
        let jvm = self.source.open()?;
        let live = self.source.trace(&jvm)?;
        let dump = jvm.heap_dump().map_err(|error| self.source.failure(error))?.gzip(is_gzip);
        let dump = file.write(|file| {
            let progress =
                Indicator::bytes("writing", jvm.heap().pages().iter().map(|it| it.size).sum());
            dump.write(file, |bytes| progress.set(bytes))
        })?;

        let (objects, is_whole) = (live.object_count(), dump.truncated.is_empty());
        if self.source.reading.json {
            let facts = json!({
                "complete": is_whole && dump.damage.is_empty(),
                "objects": objects,
                "file_bytes": dump.file_bytes,
                "truncated": dump.truncated,
            });
            write_json(out, &facts)?;
        } else {
            let (name, size) = (self.output.display(), HumanBytes(dump.file_bytes));
            writeln!(out, "Wrote {name}: {objects} objects, {size}.")?;
        }
        for TruncatedArray { address, class, length, written, .. } in &dump.truncated {
            note(format_args!(
                "warning: the {} at {address} has {length} elements, and an HPROF record holds only \
                 the first {written}; `zgc-agent inspect --from` shows the rest",
                Printable(class)
            ));
        }
        let status = conclude(&dump.damage);
        Ok(if is_whole { status } else { Status::Finding })
    }
}
