//! `zgc-agent frames`

use std::io::{self, Write};

use serde::Serialize;
use zgc_agent::{Printable, StackFrame, StackWatermark, Standing, Thread, ThreadFrames};

use super::outcome::{Failure, Outcome, conclude, write_json};
use super::progress::Indicator;
use super::source::Source;

/// List the references in each frame, with the stack watermarks and stack chunks that colour them
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Only the threads of this name or id, as `zgc-agent threads` lists them; may be repeated
    #[arg(long, value_name = "NAME|ID")]
    thread: Vec<String>,
}

#[derive(Serialize)]
struct Answer<'a> {
    complete: bool,
    threads: &'a [ThreadFrames],
}

fn is_called(word: &str, name: &str, id: Option<u64>) -> bool {
    word == name || id.is_some_and(|id| word.trim_start_matches('#').parse() == Ok(id))
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let jvm = self.source.open()?;
        let is_wanted = |it: &Thread| {
            self.thread.is_empty()
                || self.thread.iter().any(|word| is_called(word, &it.name, it.id))
        };
        let (progress, mut log) = (Indicator::spinner("reading the frames"), Default::default());
        let threads = jvm.frames(is_wanted, &mut log).map_err(|it| self.source.failure(it))?;
        drop(progress);
        let is_found = |word: &&String| threads.iter().any(|it| is_called(word, &it.name, it.id));
        if let Some(word) = self.thread.iter().find(|word| !is_found(word)) {
            conclude(&log);
            return Err(Failure::new(format_args!(
                "no thread has the name or id {word:?}; `zgc-agent threads` lists them"
            )));
        }
        if self.source.reading.json {
            write_json(out, &Answer { complete: log.is_empty(), threads: &threads })?;
        } else {
            for (index, thread) in threads.iter().enumerate() {
                write!(out, "{}", if index == 0 { "" } else { "\n" })?;
                write_thread(out, thread)?;
            }
        }
        Ok(conclude(&log))
    }
}

fn write_thread(out: &mut dyn Write, thread: &ThreadFrames) -> io::Result<()> {
    let id = thread.id.map(|id| format!(" #{id}")).unwrap_or_default();
    write!(out, "\"{}\"{id}", Printable(&thread.name))?;
    match (&thread.carrier, thread.is_virtual) {
        (Some(carrier), _) => writeln!(out, " virtual, mounted on \"{}\"", Printable(carrier))?,
        (None, true) => writeln!(out, " virtual, unmounted")?,
        (None, false) => writeln!(out)?,
    }
    if let Some(StackWatermark { colour, has_begun, is_done, .. }) = thread.watermark {
        let progress = match (has_begun, is_done) {
            (false, _) => "has not begun since the last flip",
            (true, false) => "has begun",
            (true, true) => "is done",
        };
        writeln!(out, "  Watermark: colour {colour}; processing {progress}")?;
    }
    for band in thread.bands() {
        match (band[0].chunk, colour(&band[0])) {
            (None, None) => writeln!(out, "  On the stack")?,
            (None, Some(colour)) => writeln!(out, "  On the stack: {colour}")?,
            (Some(chunk), colour) => {
                let colour = colour.as_deref().unwrap_or("each slot has its own colour");
                writeln!(out, "  In the stack chunk {chunk}: {colour}")?;
            }
        }
        band.iter().try_for_each(|frame| write_frame(out, frame))?;
    }
    Ok(())
}

fn colour(frame: &StackFrame) -> Option<String> {
    let standing = match frame.standing? {
        Standing::Stale => "stale",
        Standing::Unmarked => "not yet marked",
        _ => "good",
    };
    Some(format!("colour {}, {standing}", frame.colour?))
}

fn write_frame(out: &mut dyn Write, frame: &StackFrame) -> io::Result<()> {
    for (callers, method) in (0..frame.methods.len()).rev().zip(&frame.methods) {
        let kind = if callers > 0 { "inlined" } else { &frame.kind };
        writeln!(out, "    at {} [{kind}]", Printable(method))?;
    }
    let Some(slots) = &frame.slots else { return writeln!(out, "       no map of its slots") };
    slots.iter().try_for_each(|slot| {
        let moved = if slot.has_moved { ", moved" } else { "" };
        writeln!(out, "       {:8}  {} -> {}{moved}", slot.role, slot.word, slot.object)
    })
}
