//! What must hold of every snapshot, whenever it was taken.

use std::collections::{BTreeMap, HashSet};
use std::panic::catch_unwind;
use std::path::Path;

use zgc_agent::{DamageKind, Error, Frame, FrameKind, Jvm, LiveSet, Object, Progress, Threads};

/// `soak.Table` has 8,192 needles, and replaces one at a time.
const LEAST_NEEDLES: usize = 8191;

#[derive(Default)]
pub struct Verdict {
    /// An example of each kind of failure.
    pub failures: BTreeMap<String, String>,
    pub needles: usize,
    pub has_running_thread: bool,
    pub is_relocating: bool,
    /// The agent says that an object is torn by a copy, and that the JVM was healthy.
    pub is_half_copied: bool,
    /// The agent marks a frame of a running thread as unreadable, and calls that no damage.
    pub has_marked_frame: bool,
}

pub fn check(core: &Path, activities: &[&str]) -> Verdict {
    let outcome = catch_unwind(|| Verdict::of(core, activities).map_err(|error| error.to_string()));
    outcome.unwrap_or(Err("the agent panicked".to_owned())).unwrap_or_else(|message| {
        let mut verdict = Verdict::default();
        verdict.fail(message);
        verdict
    })
}

impl Verdict {
    fn of(core: &Path, activities: &[&str]) -> Result<Self, Error> {
        let (jvm, mut verdict) = (Jvm::open(core)?, Self::default());
        let (live, threads) = (jvm.live_set()?, jvm.threads()?);
        // What `verify`, `histo` and `threads` would each complain of.
        for log in [&jvm.verify()?, live.damage(), threads.damage()] {
            for damage in log.iter() {
                match damage.kind() {
                    DamageKind::HalfCopied => verdict.is_half_copied = true,
                    _ => verdict.fail(damage.to_string()),
                }
            }
        }
        verdict.look_for_needles(live, activities);
        verdict.look_at_stacks(&threads, activities);
        verdict.has_running_thread = live.running_threads().next().is_some();
        verdict.is_relocating = jvm.heap().forwarding().any(|it| it.progress() != Progress::Done);
        Ok(verdict)
    }

    /// Messages that differ only in their numbers are of one kind.
    fn fail(&mut self, message: String) {
        let words = message.split(' ').filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        self.failures.entry(words.collect::<Vec<_>>().join(" ")).or_insert(message);
    }

    fn look_for_needles(&mut self, live: &LiveSet, activities: &[&str]) {
        let (mut found, mut ledgers) = (HashSet::new(), BTreeMap::new());
        for object in live.objects() {
            match object.class_name().strip_prefix("soak.") {
                Some("Needle") => found.extend(serial_of_whole(object)),
                Some(name) if activities.contains(&name) => {
                    _ = ledgers.insert(name, ledger(object))
                }
                _ => {}
            }
        }
        for name in activities {
            let Some(Some(serials)) = ledgers.get(name) else {
                self.fail(format!("the ledger of {name} is missing"));
                continue;
            };
            for (slot, serial) in serials.iter().enumerate().filter(|(_, serial)| **serial != 0) {
                self.needles += 1;
                if !found.contains(serial) {
                    self.fail(format!(
                        "{name} holds needle {serial} in slot {slot}, and it is missing"
                    ));
                }
            }
        }
        if self.needles < LEAST_NEEDLES {
            self.fail(format!("the ledgers list only {} needles", self.needles));
        }
    }

    fn look_at_stacks(&mut self, threads: &Threads, activities: &[&str]) {
        let is_the_loop = |frame: &Frame| {
            frame.method.as_ref().is_some_and(|it| it.class == "soak.Main" && it.name == "repeat")
        };
        for name in activities {
            let named = threads.iter().filter(|thread| thread.name == *name);
            let loops =
                named.flat_map(|thread| &thread.frames).filter(|it| is_the_loop(it)).count();
            if loops != 1 {
                self.fail(format!("thread {name} has {loops} frames of Main.repeat, not one"));
            }
        }
        for thread in threads.iter() {
            let is_marked = thread.frames.iter().any(|frame| frame.kind == FrameKind::Unreadable);
            self.has_marked_frame |= is_marked;
            if is_marked && !thread.is_running {
                self.fail(format!(
                    "thread {:?} is at rest, and has an unreadable frame",
                    thread.name
                ));
            }
        }
    }
}

/// The serial number of a needle, if its eye agrees.
fn serial_of_whole(needle: Object<'_>) -> Option<i64> {
    let serial = needle.field("serial")?.integer()?;
    (needle.field("eye")?.object()?.element(0)?.integer()? == serial).then_some(serial)
}

fn ledger(activity: Object<'_>) -> Option<Vec<i64>> {
    let serials = activity.field("ledger")?.object()?.field("array")?.object()?;
    (0..serials.length()?).map(|slot| serials.element(slot)?.integer()).collect()
}
