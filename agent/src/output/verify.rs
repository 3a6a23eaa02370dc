//! Looks for every piece of damage, also where no other answer depends on it.

use crate::damage::{Damage, DamageKind, DamageLog};
use crate::error::Error;
use crate::jvm::Jvm;
use crate::report::{Report, Section};
use crate::trace::LiveSet;
use crate::zgc::pointer::Uncoloured;

impl Jvm {
    /// Reads all that the agent can read, and gives the damage that it finds.
    pub fn verify(&self) -> Result<DamageLog, Error> {
        let mut log = self.damage().clone();
        // One section at a time, so that only one is in memory. Listing the objects checks nothing
        // that the trace has not.
        for &section in Section::ALL.iter().filter(|&&section| section != Section::Objects) {
            log.merge(&self.fill_report(&mut Report::default(), &[section])?);
        }
        if let Ok(live) = self.live_set() {
            check_page_memory(live, &mut log);
            check_marks(live, &mut log);
        }
        Ok(log)
    }
}

fn check_page_memory(live: &LiveSet, log: &mut DamageLog) {
    for page in live.runtime.heap.pages() {
        let held = live.runtime.vm.space.require(page.view, page.top.since(page.start));
        let context = |absent| {
            Damage::from(absent).context(format_args!("the page at offset {}", page.start))
        };
        log.salvage(held.map_err(context));
    }
}

/// Decoding ignores a pointer's mark bits, but wrong ones show that something wrote over it.
fn check_marks(live: &LiveSet, log: &mut DamageLog) {
    let colours = live.runtime.heap.colours;
    for object in live.objects() {
        live.runtime.try_each_slot(&object, log, |_, pointer| match colours.uncolour(pointer) {
            Uncoloured::At(..) if !colours.has_legal_marks(pointer) => Err(DamageKind::BadColour
                .because(format!("{pointer} has mark bits that ZGC never writes"))),
            _ => Ok(()),
        });
    }
}
