//! What the process died of.

use std::fmt;

use super::java_thread::os_id;
use super::vm_error::VmError;
use crate::profile::Process;
use crate::profile::arch::Context;
use crate::space::Address;

/// The signals that make the kernel write a core, and whether a fault raises each.
const FATAL_SIGNALS: [(u32, &str, bool); 10] = [
    (3, "SIGQUIT", false),
    (4, "SIGILL", true),
    (5, "SIGTRAP", false),
    (6, "SIGABRT", false),
    (7, "SIGBUS", true),
    (8, "SIGFPE", true),
    (11, "SIGSEGV", true),
    (24, "SIGXCPU", false),
    (25, "SIGXFSZ", false),
    (31, "SIGSYS", false),
];
const SIGINFO_BYTES: u64 = 24;

/// The fatal error or signal that ended the process. It displays as one line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Crash {
    /// The signal, unless the JVM itself gave up. The `SIGABRT` by which it then ends is no cause.
    pub signal: Option<Signal>,
    /// The instruction that the signal interrupted.
    pub pc: Option<Address>,
    /// Why the JVM gave up, such as `fatal error: OutOfMemory encountered: Java heap space`.
    pub message: Option<String>,
    /// The place in the JVM's source that says so, such as `debug.cpp:289`.
    pub source: Option<String>,
    /// The kernel's id for the thread.
    pub os_id: Option<u32>,
    /// The name of that thread, if it is a Java thread.
    pub thread: Option<String>,
}

/// A signal. It displays as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signal {
    /// Its number on Linux.
    pub number: u32,
    /// The address at fault, if a fault raised it.
    pub address: Option<Address>,
    /// The id of the process that sent it, if one did.
    pub sender: Option<u32>,
}

impl Crash {
    /// The JVM's own record comes first, since the kernel sees only the `abort` that follows it.
    pub(crate) fn find(process: &Process) -> Option<Self> {
        let Some(error) = VmError::find(process) else { return Self::in_notes(process) };
        let siginfo = error.siginfo.and_then(|at| process.space.bytes(at, SIGINFO_BYTES).ok());
        let os_id = os_id(process, error.thread).ok().flatten();
        Some(Self {
            signal: siginfo.and_then(|siginfo| Signal::read(&siginfo)),
            pc: error.context.map(|context| context.pc),
            message: error.message,
            source: error.source,
            os_id: os_id.or_else(|| Self::in_notes(process)?.os_id),
            thread: None,
        })
    }

    /// The first thread is the one that got the signal.
    fn in_notes(process: &Process) -> Option<Self> {
        const SIGTRAP: u32 = 5;
        let notes = process.space.notes();
        let (signal, thread) = (Signal::read(&notes.siginfo)?, notes.threads.first()?);
        let is_breakpoint = notes.is_from_gdb && signal.number == SIGTRAP;
        signal.row().filter(|_| !is_breakpoint)?;
        let pc = Context::of_note(process.profile.arch, thread).map(|context| context.pc);
        Some(Self { signal: Some(signal), pc, os_id: Some(thread.thread_id), ..Self::default() })
    }
}

impl Signal {
    /// Reads the start of a `siginfo_t`.
    fn read(siginfo: &[u8]) -> Option<Self> {
        /// The codes of `kill`, `sigqueue` and `tgkill`.
        const SENT: [i32; 3] = [0, -1, -6];
        /// The codes of faults that have an address.
        const FAULTS: std::ops::Range<i32> = 1..0x80;
        let mut words = crate::space::words(siginfo);
        let (number, code, detail) = (words.next()? as u32, words.next()? as i32, words.next()?);
        let signal =
            Self { number, address: None, sender: SENT.contains(&code).then_some(detail as u32) };
        let is_fault = FAULTS.contains(&code) && signal.row().is_some_and(|row| row.2);
        Some(Self { address: is_fault.then_some(Address(detail)), ..signal })
    }

    fn row(&self) -> Option<(u32, &'static str, bool)> {
        FATAL_SIGNALS.into_iter().find(|row| row.0 == self.number)
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.row() {
            Some((_, name, _)) => f.write_str(name),
            None => write!(f, "signal {}", self.number),
        }
    }
}

impl fmt::Display for Crash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.thread.as_ref().map(|name| format!(" in thread \"{name}\"")),
            self.os_id.filter(|_| self.thread.is_none()).map(|_| " in thread".to_owned()),
            self.os_id.map(|id| format!(" [{id}]")),
            self.signal.map(|signal| format!(": {signal}")),
            self.signal.and_then(|it| it.address).map(|address| format!(" at address {address}")),
            self.signal.and_then(|it| it.sender).map(|sender| format!(" sent by process {sender}")),
            self.pc.map(|pc| format!(", pc={pc}")),
            self.message.as_ref().map(|message| format!(": {message}")),
            self.source.as_ref().map(|source| format!(" ({source})")),
        ];
        write!(f, "The process crashed{}", parts.into_iter().flatten().collect::<String>())
    }
}
