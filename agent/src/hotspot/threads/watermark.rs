//! Stack watermarks, which give the colour of a thread's references under generational ZGC.
//!
//! A stack holds plain addresses, and the collector brings them up to date lazily, from the newest
//! frame on. So they are often stale, and nothing in their bits shows it.

use super::java_thread::{self, JavaThread};
use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::profile::Process;
use crate::space::Address;
use crate::zgc::{Colour, Colours};

/// A watermark remembers at most this many earlier colours.
const MAX_EARLIER: u32 = 3;

#[derive(Debug)]
pub(super) struct Watermark {
    /// Of the roots outside frames, and of the frames that have been processed.
    pub colour: Colour,
    /// If processing is unfinished: the stack pointer up to which each colour holds, lowest first.
    bands: Vec<(Address, Colour)>,
}

/// The offset of the member of a `JavaThread` that leads to its watermark.
pub(crate) fn watermark_member(process: &Process, colours: Colours) -> Option<u64> {
    let threads = java_thread::list(process, &mut DamageLog::default()).ok()?;
    let of = |thread| locate(&JavaThread::read(process, thread)?, colours);
    threads.into_iter().find_map(|thread| of(thread).ok()).map(|found| found.member)
}

/// A `StackWatermark`, and what its state says.
struct Located {
    member: u64,
    address: Address,
    /// The colour that processing last began for.
    colour: Colour,
    is_done: bool,
}

fn locate(thread: &JavaThread<'_>, colours: Colours) -> Decoded<Located> {
    let (process, space) = (thread.process, &thread.process.space);
    let (state, owner) =
        (process.offset("StackWatermark::_state")?, process.offset("StackWatermark::_jt")?);
    let at = |(member, address): (u64, Address)| {
        let state = space.u32(address + state).ok()?;
        let (colour, is_done) = (colours.recognise((state >> 1).into())?, state & 1 == 1);
        let is_own = space.pointer(address + owner) == Ok(thread.address);
        is_own.then_some(Located { member, address, colour, is_done })
    };
    (0..).step_by(8).zip(thread.words()?).find_map(at).ok_or_else(|| {
        DamageKind::BadThread.because("it has no stack watermark to give its references a colour")
    })
}

impl Watermark {
    pub(super) fn find(thread: &JavaThread<'_>, colours: Colours) -> Decoded<Self> {
        let Located { address, colour, is_done, .. } = locate(thread, colours)?;
        let bands =
            if is_done { Vec::new() } else { bands(thread.process, colours, address, colour)? };
        Ok(Self { colour, bands })
    }

    /// Whether processing has reached the bottom of the stack.
    pub(super) fn is_done(&self) -> bool {
        self.bands.is_empty()
    }

    /// The colour of the frame whose stack pointer is `sp`.
    pub(super) fn colour_at(&self, sp: Address) -> Colour {
        let band = self.bands.iter().find(|(limit, _)| sp <= *limit).or(self.bands.last());
        band.map_or(self.colour, |&(_, colour)| colour)
    }
}

fn bands(
    process: &Process,
    colours: Colours,
    watermark: Address,
    colour: Colour,
) -> Decoded<Vec<(Address, Colour)>> {
    // The iterator is dropped just before the state says "done".
    let Some(iterator) = process.pointer(watermark, "StackWatermark::_iterator")?.non_null() else {
        return Ok(Vec::new());
    };
    let newest = process
        .space
        .u32(watermark + process.offset("ZStackWatermark::_old_watermarks_newest")?)?;
    if newest >= MAX_EARLIER {
        let message = format!("its stack watermark is at earlier colour number {newest}");
        return Err(DamageKind::BadThread.because(message));
    }
    let mut bands =
        vec![(process.pointer(iterator, "StackWatermarkFramesIterator::_caller")?, colour)];
    // Pairs of an earlier colour and the highest stack pointer that has it, or 0 for all the rest.
    let earlier = watermark + process.offset("ZStackWatermark::_old_watermarks")?;
    let stride = process.size_of("ZColorWatermark")?;
    for pair in (0..=newest).rev().map(|index| earlier.element(index.into(), stride)) {
        let limit = process
            .pointer(pair, "ZColorWatermark::_watermark")?
            .non_null()
            .unwrap_or(Address(u64::MAX));
        bands.push((
            limit,
            colours.stored(process.space.u64(pair + process.offset("ZColorWatermark::_color")?)?),
        ));
    }
    Ok(bands)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::arch::Arch;

    #[test]
    fn a_frame_has_the_colour_of_the_first_band_that_reaches_it() {
        let colours = Colours::guessed(true, Arch::named(Default::default()).pointers, 42);
        let [a, b, c] = [0x1510, 0x2510, 0x4510].map(|bits| colours.stored(bits));
        let bands = vec![(Address(100), a), (Address(200), b), (Address(u64::MAX), c)];
        let unfinished = Watermark { colour: a, bands };
        assert_eq!([100, 101, 200, 201].map(|sp| unfinished.colour_at(Address(sp))), [a, b, b, c]);
        assert_eq!(Watermark { colour: c, bands: Vec::new() }.colour_at(Address(500)), c);
    }
}
