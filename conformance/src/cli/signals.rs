//! Ending a run in good order when a signal asks for that.
//!
//! Decoders run in process groups of their own, which a signal to this one does not reach. So the
//! run is told to stop, and ends them and removes its folders before the process exits.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use signal_hook::consts::SIGINT;

static RECEIVED: AtomicI32 = AtomicI32::new(SIGINT);

/// Sets `stop` at Ctrl-C.
#[cfg(not(unix))]
pub fn stop_on_signal(stop: Arc<AtomicBool>) -> io::Result<()> {
    signal_hook::flag::register(SIGINT, stop).map(drop)
}

/// Sets `stop` at the first signal. More change nothing: `timeout` and terminals send two.
#[cfg(unix)]
pub fn stop_on_signal(stop: Arc<AtomicBool>) -> io::Result<()> {
    use std::time::Duration;
    use std::{process, thread};

    use signal_hook::consts::{SIGHUP, SIGTERM};
    use signal_hook::iterator::Signals;

    /// How long a run may take to stop. After that the janitors clean up.
    const GRACE: Duration = Duration::from_secs(2);
    let wanted = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = Signals::new(wanted)?;
    let watch = move || {
        if let Some(signal) = signals.forever().next() {
            RECEIVED.store(signal, Ordering::SeqCst);
            stop.store(true, Ordering::SeqCst);
            thread::sleep(GRACE);
            process::exit(exit_status().into());
        }
    };
    thread::Builder::new().spawn(watch).map(drop)
}

/// What a shell reports for the signal that stopped the run.
pub fn exit_status() -> u8 {
    128 + RECEIVED.load(Ordering::SeqCst) as u8
}

/// Whether the parent wants the signal ignored, as `nohup` does. Only Linux tells.
#[cfg(unix)]
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
