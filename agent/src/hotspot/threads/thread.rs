//! A thread and its frames, as the library's users see them.

use std::fmt;
use std::sync::Arc;

use super::Method;
use crate::hotspot::locks::{Lock, Runner, Wait};
use crate::space::Address;

/// A Java thread, platform or virtual.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thread {
    /// Its `java.lang.Thread`. A native thread has none while it attaches.
    pub object: Option<Address>,
    /// Its name, which is empty for most virtual threads.
    pub name: String,
    /// What `Thread.threadId()` gives.
    pub id: Option<u64>,
    /// The kernel's id for a platform thread.
    pub os_id: Option<u32>,
    /// What `Thread.getState()` gives.
    pub state: ThreadState,
    /// Whether it is a daemon.
    pub is_daemon: bool,
    /// Whether it is a virtual thread.
    pub is_virtual: bool,
    /// It was caught running, at a place for which the JVM keeps no map. Its newest frame was
    /// scanned conservatively, and methods that are inlined into that frame are not listed.
    pub is_running: bool,
    /// The `java.lang.Thread` of the carrier, for a mounted virtual thread.
    pub carrier: Option<Address>,
    /// Its frames, the newest first.
    pub frames: Vec<Frame>,
    /// What it waits for, if that is a monitor, a blocker of `LockSupport.park`, or a class.
    pub wait: Option<Wait>,
    /// The `java.util.concurrent` locks that it owns, by address. Only the heap knows of these, so
    /// it is `None` if that was not traced.
    pub synchronizers: Option<Vec<Lock>>,
    /// The `JavaThread` whose newest frames are this thread's.
    pub(crate) runner: Option<Runner>,
}

impl Thread {
    /// The latest user-defined class loader: that of the first frame from the top whose class is
    /// neither the boot or platform loader's nor reflection plumbing.
    pub fn user_loader(&self) -> Option<Address> {
        self.user_loader_until(|_| false)
    }

    /// As [`Self::user_loader`], but the search ends with the first frame that `is_marked`, and
    /// finds no loader beyond it.
    ///
    /// ```no_run
    /// # use zgc_agent::{FrameKind, Jvm};
    /// for thread in Jvm::open("core")?.threads()?.iter() {
    ///     // Do not guess past a frame that cannot be read.
    ///     let loader = thread.user_loader_until(|frame| frame.kind == FrameKind::Unreadable);
    ///     println!("{}: {loader:?}", thread.name);
    /// }
    /// # Ok::<(), zgc_agent::Error>(())
    /// ```
    pub fn user_loader_until(&self, mut is_marked: impl FnMut(&Frame) -> bool) -> Option<Address> {
        let last = self.frames.iter().find(|frame| frame.user_loader.is_some() || is_marked(frame));
        last?.user_loader
    }
}

/// A `java.lang.Thread.State`. It displays as Java spells it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ThreadState {
    /// Not yet started.
    New,
    /// Running, ready to run, or in native code.
    Runnable,
    /// Waiting to enter a monitor.
    Blocked,
    /// Waiting or parked, without a time limit.
    Waiting,
    /// Sleeping, waiting or parked, with a time limit.
    TimedWaiting,
    /// Finished.
    Terminated,
    /// The thread has no object, or one that cannot be read.
    #[default]
    Unknown,
}

impl fmt::Display for ThreadState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::New => "NEW",
            Self::Runnable => "RUNNABLE",
            Self::Blocked => "BLOCKED",
            Self::Waiting => "WAITING",
            Self::TimedWaiting => "TIMED_WAITING",
            Self::Terminated => "TERMINATED",
            Self::Unknown => "UNKNOWN",
        })
    }
}

/// One activation of a Java method. It displays as a line of a stack trace does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// How the method is being run.
    pub kind: FrameKind,
    /// The method, unless the frame is unreadable.
    pub method: Option<Arc<Method>>,
    /// The index of its current bytecode. A native method has none, nor may a running one.
    pub bci: Option<u32>,
    /// The source line, if the method has a line table.
    pub line: Option<u32>,
    /// The stack pointer, which an inlined method shares with its caller.
    pub address: Address,
    /// What a thread dump lists under it: in the newest frame what the thread waits for, and then
    /// the frame's monitors from the innermost.
    pub locks: Vec<Lock>,
    /// The loader of the method's class, if that counts as user-defined.
    pub(super) user_loader: Option<Address>,
}

/// How a frame's method is being run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FrameKind {
    /// By the interpreter.
    Interpreted,
    /// As compiled code with a frame of its own.
    Compiled,
    /// As part of its caller's compiled code.
    Inlined,
    /// It marks the place of one or more frames that cannot be read.
    Unreadable,
}

impl fmt::Display for FrameKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Interpreted => "interpreted",
            Self::Compiled => "compiled",
            Self::Inlined => "inlined",
            Self::Unreadable => "unreadable",
        })
    }
}

impl Frame {
    pub(super) fn unreadable(address: Address) -> Self {
        let kind = FrameKind::Unreadable;
        let locks = Vec::new();
        Self { kind, method: None, bci: None, line: None, address, locks, user_loader: None }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(method) = &self.method else { return write!(f, "<frame at {}>", self.address) };
        write!(f, "{}.{}", method.class, method.name)?;
        match (&method.source_file, self.line) {
            _ if method.is_native => write!(f, "(Native Method)"),
            (Some(file), Some(line)) => write!(f, "({file}:{line})"),
            (Some(file), None) => write!(f, "({file})"),
            (None, Some(line)) => write!(f, "(Unknown Source:{line})"),
            (None, None) => write!(f, "(Unknown Source)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_for_a_loader_takes_in_a_marked_frame_and_none_beyond() {
        let loaders = [None, None, Some(Address(0x100)), Some(Address(0x200))];
        let frame =
            |(depth, user_loader)| Frame { user_loader, ..Frame::unreadable(Address(depth)) };
        let thread =
            Thread { frames: (0..).zip(loaders).map(frame).collect(), ..Thread::default() };
        let until = |depth| thread.user_loader_until(|frame| frame.address == Address(depth));
        assert_eq!(thread.user_loader(), loaders[2]);
        assert_eq!([until(1), until(2), until(3)], [None, loaders[2], loaders[2]]);
    }
}
