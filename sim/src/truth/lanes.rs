//! Makes the parts of a file on several threads, and writes them in order.

use std::io::{self, ErrorKind, Write};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

/// More threads than this outrun a disk.
const MOST_LANES: usize = 4;
/// Writes that a thread may get ahead of the file.
const WRITES_AHEAD: usize = 16;

/// Passes writes on. `None` ends a part.
struct Lane(SyncSender<Option<Vec<u8>>>);

impl Lane {
    fn send(&self, bytes: Option<Vec<u8>>) -> io::Result<()> {
        self.0.send(bytes).map_err(|_| ErrorKind::BrokenPipe.into())
    }
}

impl Write for Lane {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Some(bytes.to_vec())).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes to `out` what `make` writes for each of `count` parts.
pub(super) fn in_order(
    count: usize,
    out: &mut dyn Write,
    make: impl Fn(usize, &mut dyn Write) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let (lanes, make) =
        (thread::available_parallelism().map_or(1, usize::from).min(MOST_LANES), &make);
    thread::scope(|scope| {
        let start = |first| {
            let (sender, receiver) = sync_channel(WRITES_AHEAD);
            let mut lane = Lane(sender);
            let work = move || {
                let mut parts = (first..count).step_by(lanes);
                parts.try_for_each(|part| make(part, &mut lane).and_then(|()| lane.send(None)))
            };
            thread::Builder::new().spawn_scoped(scope, work).ok().map(|_| receiver)
        };
        let receivers: Vec<_> = (0..lanes).map(start).collect();
        for (part, receiver) in (0..count).zip(receivers.iter().cycle()) {
            // The share of a thread that could not be started is made here.
            let Some(receiver) = receiver else {
                make(part, out)?;
                continue;
            };
            while let Some(bytes) = receiver.recv().map_err(io::Error::other)? {
                out.write_all(&bytes)?;
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make(part: usize, out: &mut dyn Write) -> io::Result<()> {
        (0..part).try_for_each(|_| out.write_all(&[part as u8]))
    }

    #[test]
    fn parts_arrive_whole_and_in_order() {
        let mut file = Vec::new();
        in_order(50, &mut file, make).unwrap();
        assert_eq!(file, (0..50).flat_map(|part| vec![part as u8; part]).collect::<Vec<_>>());
    }

    #[test]
    fn a_full_disk_stops_threads_that_are_ahead() {
        let error = in_order(200, &mut &mut [0; 10][..], make).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WriteZero);
    }
}
