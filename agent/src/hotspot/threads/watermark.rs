//! Stack watermarks, which give the colour of a thread's references under generational ZGC.
//!
//! A stack holds plain addresses, and the collector brings them up to date lazily, from the newest
//! frame on. So they are often stale, and nothing in their bits shows it. vmStructs exports none
//! of what follows.

use super::java_thread::JavaThread;
use crate::damage::{DamageKind, Decoded};
use crate::space::{Address, AddressSpace};
use crate::zgc::pointer::Colours;

/// In a `ZStackWatermark`: the colour that processing last began for, and below it a bit for "done".
const STATE: u64 = 8;
const THREAD: u64 = 32;
const ITERATOR: u64 = 40;
/// Pairs of an earlier colour and the highest stack pointer that has it, or 0 for all the rest.
const EARLIER: u64 = 176;
const NEWEST_EARLIER: u64 = 224;
const MAX_EARLIER: u32 = 3;
/// In the iterator: the stack pointer of the last frame processed.
const ITERATOR_LIMIT: u64 = 8;

#[derive(Debug)]
pub(super) struct Watermark {
    /// Of the roots outside frames, and of the frames that have been processed.
    pub colour: u64,
    /// If processing is unfinished: the stack pointer up to which each colour holds, lowest first.
    bands: Vec<(Address, u64)>,
}

impl Watermark {
    pub(super) fn find(thread: &JavaThread<'_>, colours: Colours) -> Decoded<Self> {
        let space = &thread.vm.space;
        let state_of = |candidate: Address| {
            let state = space.u32(candidate + STATE).ok()?;
            let is_colour = Colours { good: (state >> 1).into(), ..colours }.is_possible();
            (is_colour && space.pointer(candidate + THREAD) == Ok(thread.address))
                .then_some((candidate, state))
        };
        let (address, state) = thread.words()?.into_iter().find_map(state_of).ok_or_else(|| {
            DamageKind::BadThread
                .because("it has no stack watermark to give its references a colour")
        })?;
        let (colour, is_done) = (u64::from(state >> 1), state & 1 == 1);
        let bands = if is_done { Vec::new() } else { bands(space, address, colour)? };
        Ok(Self { colour, bands })
    }

    /// The colour of the frame whose stack pointer is `sp`.
    pub(super) fn colour_at(&self, sp: Address) -> u64 {
        let band = self.bands.iter().find(|(limit, _)| sp <= *limit).or(self.bands.last());
        band.map_or(self.colour, |&(_, colour)| colour)
    }
}

fn bands(space: &AddressSpace, watermark: Address, colour: u64) -> Decoded<Vec<(Address, u64)>> {
    // The iterator is dropped just before the state says "done".
    let Some(iterator) = space.pointer(watermark + ITERATOR)?.non_null() else {
        return Ok(Vec::new());
    };
    let newest = space.u32(watermark + NEWEST_EARLIER)?;
    if newest >= MAX_EARLIER {
        let message = format!("its stack watermark is at earlier colour number {newest}");
        return Err(DamageKind::BadThread.because(message));
    }
    let mut bands = vec![(space.pointer(iterator + ITERATOR_LIMIT)?, colour)];
    for pair in (0..=newest).rev().map(|index| (watermark + EARLIER).element(index.into(), 16)) {
        let limit = space.pointer(pair + 8)?.non_null().unwrap_or(Address(u64::MAX));
        bands.push((limit, space.u64(pair)?));
    }
    Ok(bands)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_has_the_colour_of_the_first_band_that_reaches_it() {
        let bands = vec![(Address(100), 1), (Address(200), 2), (Address(u64::MAX), 3)];
        let unfinished = Watermark { colour: 1, bands };
        assert_eq!([100, 101, 200, 201].map(|sp| unfinished.colour_at(Address(sp))), [1, 2, 2, 3]);
        assert_eq!(Watermark { colour: 7, bands: Vec::new() }.colour_at(Address(500)), 7);
    }
}
