//! Steps a thread through the ladder, and unwinds it from every instruction that it comes to.
//!
//! The code stands still meanwhile. So one core serves, with the thread's state of each step in it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use zgc_agent::DamageKind;

use crate::core_file::{CoreFile, REGISTERS, THREAD_ID};
use crate::ladder::{Climber, LADDER, Ladder, Mode, static_field};
use crate::support::*;

/// Enough for the rare rounds too, in which the ladder throws an exception.
const STEPS: usize = 40_000;
/// A `JavaThread` has its state and its anchor within this many bytes.
const THREAD_BYTES: u64 = 1536;

/// A thread that is traced until this is dropped.
struct Traced(Pid);

impl Traced {
    fn seize(id: Pid) -> Self {
        ptrace::seize(id, ptrace::Options::empty()).unwrap();
        ptrace::interrupt(id).unwrap();
        waitpid(id, Some(WaitPidFlag::__WALL)).unwrap();
        Self(id)
    }

    /// Gives the registers after one more instruction, in the order of a core.
    fn step(&self) -> [u64; 20] {
        let mut pending = None;
        loop {
            ptrace::step(self.0, pending).unwrap();
            pending = match waitpid(self.0, Some(WaitPidFlag::__WALL)).unwrap() {
                WaitStatus::Stopped(_, Signal::SIGTRAP) => break,
                WaitStatus::Stopped(_, signal) => Some(signal),
                WaitStatus::PtraceEvent(..) => None,
                end => panic!("the JVM ended: {end:?}"),
            };
        }
        let r = ptrace::getregs(self.0).unwrap();
        [
            r.r15, r.r14, r.r13, r.r12, r.rbp, r.rbx, r.r11, r.r10, r.r9, r.r8, r.rax, r.rcx,
            r.rdx, r.rsi, r.rdi, r.orig_rax, r.rip, r.cs, r.eflags, r.rsp,
        ]
    }
}

impl Drop for Traced {
    fn drop(&mut self) {
        let _ = ptrace::detach(self.0, None);
    }
}

/// Gives how many places it tried, and at how many of them frames were missing.
fn step_through(config: Config, mode: Mode) -> (usize, usize) {
    let ladder =
        Ladder::start(config, mode, scratch(&format!("stepping-{mode:?}-{}", config.name)), None);
    ladder.jvm.send("wait");
    ladder.jvm.await_line("done");
    ladder.jvm.signal(Signal::SIGSTOP);
    let (path, id) = (ladder.jvm.snapshot("core"), ladder.climber());
    let first = Climber::checked(&path);
    let [depth, waiting] =
        ["depth", "waiting"].map(|name| static_field(&first.jvm, LADDER, name).0);
    let bottom = first.thread.frames.last().unwrap().address.0;

    let core = CoreFile::open(&path);
    let is_climbers = |status: &u64| core.int(status + THREAD_ID) == id.as_raw() as u64;
    let status = core.statuses().into_iter().find(is_climbers).unwrap();
    let traced = Traced::seize(id);
    let memory = File::options().read(true).write(true).open(format!("/proc/{id}/mem")).unwrap();
    let read = |address, length: u64| {
        let mut bytes = vec![0; length as usize];
        memory.read_exact_at(&mut bytes, address).unwrap();
        bytes
    };
    let thread = traced.step()[0];
    memory.write_all_at(&[0], waiting).unwrap();

    let maps = fs::read_to_string(format!("/proc/{id}/maps")).unwrap();
    let code_cache = maps.lines().filter_map(|line| line.split_once(" rwx")?.0.split_once('-'));
    let address = |hex| u64::from_str_radix(hex, 16).unwrap();
    let code_cache: Vec<_> = code_cache.map(|(start, end)| address(start)..address(end)).collect();
    let is_generated = |pc| code_cache.iter().any(|heap| heap.contains(&pc));
    let (mut places, mut missing) = (HashSet::new(), 0);
    for registers in (0..STEPS).map(|_| traced.step()) {
        let (pc, sp, depth) = (registers[16], registers[19], usize::from(read(depth, 1)[0]));
        // The VM has far more instructions than the ladder, and they are much alike.
        if !(is_generated(pc) || pc.is_multiple_of(16)) || !places.insert(pc) {
            continue;
        }
        core.file
            .write_all_at(registers.map(u64::to_le_bytes).as_flattened(), status + REGISTERS)
            .unwrap();
        core.write(sp, &read(sp, bottom - sp));
        core.write(thread, &read(thread, THREAD_BYTES));
        let jvm = zgc_agent::Jvm::open(&path).unwrap();
        let threads = jvm.threads_on_stacks().unwrap();
        let climber = Climber::among(jvm, &threads, depth);
        // The core has none of the objects that were made since.
        let is_sound = threads.damage().iter().all(|damage| damage.kind() != DamageKind::BadFrame);
        let context = format!("{}: at {pc:#x} and depth {depth}", path.display());
        assert!(is_sound && climber.is_right(), "{context}: {:#?}", climber.frames());
        if !climber.is_whole() {
            println!("{context}: frames are missing");
            missing += 1;
        }
    }
    fs::remove_file(path).unwrap();
    (places.len(), missing)
}

/// Thousands of places, which the default CI leaves out. `--nocapture` shows the tallies.
mod long {
    use super::*;

    on_each!(instructions: jdk11, jdk17, jdk21z, jdk25, jdk28);
    fn instructions(config: Config) {
        for mode in [Mode::Mixed, Mode::FirstCompiler, Mode::Interpreter] {
            let (places, missing) = step_through(config, mode);
            println!("{} {mode:?}: {places} places, {missing} with missing frames", config.name);
            assert!(places > 500 && missing <= places / 20);
        }
    }
}
