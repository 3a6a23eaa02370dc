//! `VMError`, whose static members record the first fatal error for the JVM's crash log.
//!
//! Only `_thread` is exported. They lie in two groups among libjvm.so's variables, with padding
//! between, in an order that depends on the compiler.

use crate::damage::Decoded;
use crate::limits::{MAX_ERROR_CANDIDATES, MAX_HANDLER_BYTES};
use crate::profile::Process;
use crate::profile::arch::Context;
use crate::space::{Address, words};

/// Those that the JVM handles as a crash.
const SIGNALS: [u32; 5] = [4, 5, 7, 8, 11];
/// The ids of the errors that the VM raises itself.
const INTERNAL: std::ops::RangeInclusive<u32> = 0xe000_0000..=0xe000_000f;
/// Those of them that mean that the C heap or the address space ran out.
const OUT_OF_NATIVE_MEMORY: [u32; 4] = [0xe000_0001, 0xe000_0002, 0xe000_0003, 0xe000_0005];
/// From `_thread` to `_detail_msg`, which the compiler aligns.
const DISTANCES: [u64; 4] = [8, 16, 24, 32];

/// The first fatal error of the JVM.
#[derive(Debug)]
pub(super) struct VmError {
    /// The `Thread` that met it, or null.
    pub thread: Address,
    /// These two are present if it was a signal.
    pub siginfo: Option<Address>,
    pub context: Option<Context>,
    /// These two are present if it was not.
    pub message: Option<String>,
    pub source: Option<String>,
}

impl VmError {
    pub(super) fn find(process: &Process) -> Option<Self> {
        Self::by_position(process).or_else(|| Self::by_signal_frame(process))
    }

    /// For a build that has the members in another order. Two of them, close together, point into
    /// the signal frame on the stack of the thread that ended the process.
    fn by_signal_frame(process: &Process) -> Option<Self> {
        const REACH: usize = 4;
        let (space, arch) = (&process.space, process.profile.arch);
        let first = space.notes().threads.first().filter(|_| !space.notes().siginfo.is_empty());
        let sp = Context::of_note(arch, first?)?.sp;
        let all = process.library_data().flat_map(|(_, bytes)| words(bytes)).map(Address);
        let on_stack = all.enumerate().filter(|(_, word)| word.since(sp) < MAX_HANDLER_BYTES);
        let on_stack: Vec<_> = on_stack.take(MAX_ERROR_CANDIDATES).collect();
        on_stack.array_windows().find_map(|&[(one, a), (other, b)]| {
            [[a, b], [b, a]].into_iter().filter(|_| other - one <= REACH).find_map(
                |[info, frame]| {
                    space.u32(info).ok().filter(|signal| SIGNALS.contains(signal))?;
                    Some(Self {
                        context: Some((arch.signal_frame)(space, frame)?.interrupted),
                        thread: Address::default(),
                        siginfo: Some(info),
                        message: None,
                        source: None,
                    })
                },
            )
        })
    }

    fn by_position(process: &Process) -> Option<Self> {
        let to_detail = process.offset("VMError::_detail_msg").ok()?;
        let to_siginfo = process.offset("VMError::_siginfo").ok()?;
        let to_thread = match process.offset("VMError::_id") {
            Ok(from_thread) => vec![from_thread.wrapping_neg()],
            Err(_) => DISTANCES.map(|distance| to_detail.wrapping_sub(distance)).into(),
        };
        let ids = process.library_data().flat_map(|(start, bytes)| {
            let ids =
                (0..).zip(words(bytes)).map(move |(index, word)| (start.word(index), word as u32));
            ids.filter(|(_, id)| SIGNALS.contains(id) || INTERNAL.contains(id))
        });
        ids.take(MAX_ERROR_CANDIDATES).find_map(|(at_id, id)| {
            to_thread.iter().find_map(|&distance| {
                let members = Members { process, at_id, at_thread: at_id + distance };
                match SIGNALS.contains(&id) {
                    true => members.of_signal(id, to_siginfo),
                    false => members.of_vm(id).ok()?,
                }
            })
        })
    }
}

/// One guess at where the members are.
struct Members<'a> {
    process: &'a Process,
    at_id: Address,
    at_thread: Address,
}

impl Members<'_> {
    /// It must name a `siginfo_t` of that signal, and a signal frame.
    fn of_signal(&self, signal: u32, to_siginfo: u64) -> Option<VmError> {
        let (process, space) = (self.process, &self.process.space);
        let siginfo = space.pointer(self.at_thread + to_siginfo).ok()?.non_null();
        let siginfo = siginfo.filter(|&siginfo| space.u32(siginfo) == Ok(signal))?;
        let context = process.pointer(self.at_thread, "VMError::_context").ok()?;
        Some(VmError {
            context: Some((process.profile.arch.signal_frame)(space, context)?.interrupted),
            thread: space.pointer(self.at_thread).ok()?,
            siginfo: Some(siginfo),
            message: None,
            source: None,
        })
    }

    /// It must name a line of C++.
    fn of_vm(&self, id: u32) -> Decoded<Option<VmError>> {
        let (process, space) = (self.process, &self.process.space);
        let path = space.c_string(process.pointer(self.at_thread, "VMError::_filename")?)?;
        let line = process.number(self.at_thread, "VMError::_lineno")?;
        if line == 0 || !(path.ends_with(".cpp") || path.ends_with(".hpp")) {
            return Ok(None);
        }
        let summary = match process.pointer(self.at_id, "VMError::_message")?.non_null() {
            _ if OUT_OF_NATIVE_MEMORY.contains(&id) => {
                let bytes = space.u64(self.at_thread + process.offset("VMError::_size")?)?;
                format!("out of native memory, for {bytes} bytes")
            }
            Some(message) => space.c_string(message)?,
            None => String::new(),
        };
        let detail = space.c_string(self.at_id + process.offset("VMError::_detail_msg")?)?;
        let parts: Vec<_> =
            [summary.trim(), detail.trim()].into_iter().filter(|it| !it.is_empty()).collect();
        Ok(Some(VmError {
            thread: space.pointer(self.at_thread)?,
            siginfo: None,
            context: None,
            message: Some(parts.join(": ")),
            source: path.rsplit('/').next().map(|file| format!("{file}:{line}")),
        }))
    }
}
