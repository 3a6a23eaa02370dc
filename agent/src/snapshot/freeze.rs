//! Holds every thread of a process still.
//!
//! Threads are seized and interrupted, never sent SIGSTOP, so no stop outlives the tracer. Nor are
//! their stops collected with `wait`: that would make the kernel forget a signal that was on its
//! way to a thread, should the tracer be killed.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::libc::{self, PTRACE_EVENT_STOP, c_long};
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::unistd::Pid;

use super::SnapshotError;
use super::process::{Process, has_exited};
use crate::profile::arch::{Arch, NT_FPREGSET};

/// How long the other threads are kept waiting for one that is stuck in the kernel.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// The set of the general registers. A set has the number of its note in a core.
pub(super) const NT_PRSTATUS: u32 = 1;
/// Room for any set. The largest, with AMX, has 11,008 bytes.
const SET_CAPACITY: usize = 16 << 10;

/// The registers of one thread, as the kernel lays them out.
pub(super) struct Registers {
    pub id: Pid,
    pub general: Vec<u8>,
    /// The other sets that this CPU has.
    pub others: Vec<(u32, Vec<u8>)>,
}

/// A process that stands still until this is dropped. Only the thread that made it can use it.
pub(super) struct Frozen<'a> {
    process: &'a Process,
    threads: Vec<Pid>,
}

impl<'a> Frozen<'a> {
    pub fn stop(process: &'a Process) -> Result<Self, SnapshotError> {
        let mut frozen = Self { process, threads: Vec::new() };
        let mut seen = HashSet::new();
        let deadline = Instant::now() + STOP_TIMEOUT;
        // Running threads can start others, so look again until all that are listed stand still.
        loop {
            let mut fresh = process.threads()?;
            fresh.retain(|&thread| seen.insert(thread));
            if fresh.is_empty() {
                return Ok(frozen);
            }
            fresh.iter().try_for_each(|&thread| frozen.interrupt(thread))?;
            fresh.iter().try_for_each(|&thread| frozen.await_stop(thread, deadline))?;
        }
    }

    /// Fails if the process has been killed since it stopped.
    pub fn registers(&self) -> Result<Vec<Registers>, SnapshotError> {
        let read = |&id| {
            let (general, mut others) = (register_set(id, NT_PRSTATUS)?, Vec::new());
            for &kind in [NT_FPREGSET].iter().chain(Arch::host().elf.more_registers) {
                match register_set(id, kind) {
                    Err(Errno::ENODEV | Errno::EINVAL) => {}
                    set => others.push((kind, set?)),
                }
            }
            Ok(Registers { id, general, others })
        };
        let registers: Result<_, Errno> = self.threads.iter().map(read).collect();
        registers.map_err(|cause| self.process.error("registers", cause))
    }

    fn interrupt(&mut self, thread: Pid) -> Result<(), SnapshotError> {
        match ptrace::seize(thread, Options::empty()).and_then(|()| ptrace::interrupt(thread)) {
            Ok(()) => self.threads.push(thread),
            Err(_) if has_exited(thread) => {}
            Err(cause) => return Err(self.process.error("threads", cause)),
        }
        Ok(())
    }

    fn await_stop(&mut self, thread: Pid, deadline: Instant) -> Result<(), SnapshotError> {
        // Requests fail until the thread has stopped.
        while ptrace::getsiginfo(thread).is_err() {
            if has_exited(thread) {
                self.threads.retain(|&other| other != thread);
                break;
            }
            if Instant::now() > deadline {
                let (pid, thread) = (self.process.pid, thread.as_raw());
                return Err(SnapshotError::WouldNotStop { pid, thread });
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        for &thread in &self.threads {
            // The kernel releases what is left, with its signal, when the tracing thread exits.
            let _ = release(thread);
        }
    }
}

#[allow(unsafe_code, reason = "nix has no register sets whose size varies")]
fn register_set(thread: Pid, kind: u32) -> nix::Result<Vec<u8>> {
    let mut bytes = vec![0u8; SET_CAPACITY];
    let mut buffer = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let (thread, set) = (thread.as_raw(), kind as usize);
    // SAFETY: the kernel writes at most `iov_len` bytes at `iov_base`, and `bytes` has that many.
    let status = unsafe { libc::ptrace(libc::PTRACE_GETREGSET, thread, set, &raw mut buffer) };
    Errno::result(status).map(|_| bytes[..buffer.iov_len].to_vec())
}

/// Lets a thread go, with the signal that it was about to receive.
#[allow(unsafe_code, reason = "nix cannot name the real-time signals")]
fn release(thread: Pid) -> nix::Result<()> {
    let stop = ptrace::getsiginfo(thread)?;
    let interrupted = stop.si_code >> 8 == PTRACE_EVENT_STOP;
    let signal = if interrupted { 0 } else { c_long::from(stop.si_signo) };
    // SAFETY: this request takes no pointer.
    let status = unsafe { libc::ptrace(libc::PTRACE_DETACH, thread.as_raw(), 0usize, signal) };
    Errno::result(status).map(drop)
}

/// Puts off Ctrl-Z until dropped: a suspended tracer would keep the process still for good.
pub(super) struct NoSuspend(nix::Result<SigSet>);

impl NoSuspend {
    pub fn new() -> Self {
        let job_control = Signal::SIGTSTP | Signal::SIGTTIN | Signal::SIGTTOU;
        Self(job_control.thread_swap_mask(SigmaskHow::SIG_BLOCK))
    }
}

impl Drop for NoSuspend {
    fn drop(&mut self) {
        let _ = self.0.and_then(|mask| mask.thread_set_mask());
    }
}
