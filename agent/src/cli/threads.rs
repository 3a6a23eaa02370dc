//! `zgc-agent threads`

use std::collections::HashMap;
use std::io::{self, Write};

use serde::Serialize;
use zgc_agent::{Address, Crash, Frame, FrameKind, Jvm, LiveSet, Printable, Thread, Threads};

use super::crash;
use super::locks::{self, DeadlockRow, LockRow, Name, WaitRow};
use super::outcome::{Outcome, conclude, note, write_json};
use super::progress::Indicator;
use super::source::Source;

/// List each Java thread with its frames and locks, and any deadlocks, as `jcmd Thread.print -l` does
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Leave out virtual threads that are not mounted, and owned synchronizers, which saves tracing the heap
    #[arg(long)]
    no_parked: bool,
    /// Look for the latest user-defined loader no further than a frame of this class or method
    #[arg(long, value_name = "CLASS[.METHOD]")]
    stop_at: Vec<String>,
    /// Look for it no further than a frame that is marked unreadable
    #[arg(long)]
    stop_at_unreadable: bool,
}

#[derive(Serialize)]
struct Dump<'a> {
    complete: bool,
    #[serde(serialize_with = "crash::serialize")]
    crash: Option<Crash>,
    threads: Vec<ThreadRow<'a>>,
    deadlocks: Vec<DeadlockRow>,
}

#[derive(Serialize)]
struct ThreadRow<'a> {
    name: &'a str,
    id: Option<u64>,
    os_id: Option<u32>,
    object: Option<Address>,
    state: String,
    daemon: bool,
    r#virtual: bool,
    carrier: Option<Address>,
    running: bool,
    crashed: bool,
    user_loader: Option<Address>,
    wait: Option<WaitRow<'a>>,
    synchronizers: Option<Vec<LockRow<'a>>>,
    #[serde(serialize_with = "frame_rows")]
    frames: &'a [Frame],
}

#[derive(Serialize)]
struct FrameRow<'a> {
    kind: String,
    address: Address,
    class: Option<&'a str>,
    method: Option<&'a str>,
    descriptor: Option<&'a str>,
    native: bool,
    source_file: Option<&'a str>,
    line: Option<u32>,
    bci: Option<u32>,
    locks: Vec<LockRow<'a>>,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let jvm = self.source.open()?;
        let progress = Indicator::spinner("reading the threads");
        let read = if self.no_parked { Jvm::threads_on_stacks } else { Jvm::threads };
        let threads = read(&jvm).map_err(|error| self.source.failure(error))?;
        drop(progress);
        let (crash, deadlocks) = (jvm.crash(), threads.deadlocks());
        let crash_of = |thread: &Thread| {
            crash.as_ref().filter(|it| it.os_id.is_some() && it.os_id == thread.os_id)
        };
        if self.source.reading.json {
            let rows = threads.iter().map(|it| self.row(it, crash_of(it).is_some())).collect();
            let complete = threads.damage().is_empty();
            let deadlocks = deadlocks.iter().map(Into::into).collect();
            write_json(out, &Dump { complete, crash: crash.clone(), threads: rows, deadlocks })?;
        } else {
            if let Some(crash) = &crash {
                crash::write(out, crash)?;
                writeln!(out)?;
            }
            let by_object = threads.iter().filter_map(|it| Some((it.object?, it))).collect();
            threads.iter().try_for_each(|it| self.write(out, it, crash_of(it), &by_object))?;
            locks::write_deadlocks(out, &deadlocks)?;
        }
        self.note_unused_marks(&threads);
        Ok(conclude(threads.damage()))
    }

    fn user_loader(&self, thread: &Thread) -> Option<Address> {
        thread.user_loader_until(|frame| {
            self.stop_at_unreadable && frame.kind == FrameKind::Unreadable
                || self.stop_at.iter().any(|mark| is_named(frame, mark))
        })
    }

    fn note_unused_marks(&self, threads: &Threads) {
        for mark in &self.stop_at {
            if !threads.iter().flat_map(|thread| &thread.frames).any(|frame| is_named(frame, mark))
            {
                note(format_args!("note: no frame is of {mark}; give the name with its package"));
            }
        }
    }

    fn row<'a>(&self, thread: &'a Thread, crashed: bool) -> ThreadRow<'a> {
        ThreadRow {
            name: &thread.name,
            id: thread.id,
            os_id: thread.os_id,
            object: thread.object,
            state: thread.state.to_string(),
            daemon: thread.is_daemon,
            r#virtual: thread.is_virtual,
            carrier: thread.carrier,
            running: thread.is_running,
            crashed,
            user_loader: self.user_loader(thread),
            wait: thread.wait.as_ref().map(Into::into),
            synchronizers: (thread.synchronizers.as_ref())
                .map(|all| all.iter().map(Into::into).collect()),
            frames: &thread.frames,
        }
    }

    fn write(
        &self,
        out: &mut dyn Write,
        thread: &Thread,
        crash: Option<&Crash>,
        by_object: &HashMap<Address, &Thread>,
    ) -> io::Result<()> {
        let facts = [
            thread.id.map(|id| format!(" #{id}")),
            thread.os_id.map(|id| format!(" [{id}]")),
            thread.is_virtual.then(|| " virtual".to_owned()),
            (thread.is_daemon && !thread.is_virtual).then(|| " daemon".to_owned()),
            thread.object.map(|object| format!(" object={object}")),
            thread.carrier.map(|carrier| format!(" carrier={carrier}")),
        ];
        let facts: String = facts.into_iter().flatten().collect();
        writeln!(out, "\"{}\"{facts}", Printable(&thread.name))?;
        writeln!(out, "   java.lang.Thread.State: {}", thread.state)?;
        if let Some(owner) = thread.wait.as_ref().and_then(|wait| wait.owner) {
            let name = match by_object.get(&owner) {
                Some(thread) => Name::of(thread).to_string(),
                None if self.no_parked => "a thread that has ended or is not mounted,".to_owned(),
                None => "a thread that has ended,".to_owned(),
            };
            writeln!(out, "   Held up by: {name} object={owner}")?;
        }
        if let Some(loader) = self.user_loader(thread) {
            writeln!(out, "   Latest user-defined loader: {loader}")?;
        }
        if let Some(crash) = crash {
            let cause =
                crash.signal.map_or("a fatal error".to_owned(), |signal| signal.to_string());
            writeln!(out, "   Crashed: this thread died of {cause}")?;
        }
        if thread.is_running {
            let listed = match thread.frames.iter().any(|frame| frame.kind == FrameKind::Unreadable)
            {
                true => "some frames are missing",
                false => "the newest frame's locks and inlined methods are not shown",
            };
            writeln!(out, "   Caught running: scanned conservatively; {listed}")?;
        }
        locks::write_stack(out, thread)?;
        locks::write_synchronizers(out, thread)?;
        writeln!(out)
    }
}

fn is_named(frame: &Frame, mark: &str) -> bool {
    frame.method.as_ref().is_some_and(|method| {
        mark == method.class || mark.rsplit_once('.') == Some((&method.class, &method.name))
    })
}

fn frame_rows<S: serde::Serializer>(frames: &[Frame], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(frames.iter().map(|frame| {
        let method = frame.method.as_deref();
        FrameRow {
            kind: frame.kind.to_string(),
            address: frame.address,
            class: method.map(|method| method.class.as_str()),
            method: method.map(|method| method.name.as_str()),
            descriptor: method.map(|method| method.descriptor.as_str()),
            native: method.is_some_and(|method| method.is_native),
            source_file: method.and_then(|method| method.source_file.as_deref()),
            line: frame.line,
            bci: frame.bci,
            locks: frame.locks.iter().map(Into::into).collect(),
        }
    }))
}

/// Says on stderr which threads were scanned conservatively, if any. That is no damage.
pub fn note_running(live: &LiveSet) {
    let quoted = |thread: &Thread| format!("\"{}\"", Printable(&thread.name));
    let names: Vec<_> = live.running_threads().map(quoted).collect();
    if !names.is_empty() {
        note(format_args!(
            "note: caught running, so scanned conservatively: {}; a few dead objects may be counted",
            names.join(", ")
        ));
    }
}
