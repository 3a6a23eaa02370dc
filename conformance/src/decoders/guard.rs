//! Calling a decoder that may panic or hang.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread;

use zgc_agent::report::Report;

use super::{Decoder, Failure, Input};

/// As much stack as a program's main thread has.
const STACK: usize = 8 << 20;

/// Asks the decoder. A panic becomes a crash, and silence a timeout.
pub(crate) fn ask(decoder: &Arc<dyn Decoder>, input: Input) -> Result<Report, Failure> {
    let (decoder, time) = (Arc::clone(decoder), input.limits.time);
    let keeps_time = decoder.keeps_time();
    let call = move || {
        catch_unwind(AssertUnwindSafe(|| decoder.decode(&input)))
            .unwrap_or_else(|panic| Err(Failure::Crash(panic_message(&*panic))))
    };
    if keeps_time {
        return call();
    }
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new()
        .name("decoder".into())
        .stack_size(STACK)
        .spawn(move || sender.send(call()).is_ok())
        .map_err(|error| Failure::NotStarted(format!("cannot start a thread: {error}")))?;
    receiver.recv_timeout(time).unwrap_or(Err(Failure::Timeout(time)))
}

fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    format!("panicked: {}", text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message"))
}
