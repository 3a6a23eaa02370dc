//! Mark words and `ObjectMonitor`s: what the JVM itself has on who holds an object.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::owners::Owner;
use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::hotspot::Universe;
use crate::hotspot::lists::ListWalker;
use crate::hotspot::oop::Oop;
use crate::profile::{MonitorOwner, Monitors};
use crate::space::Address;

const LOCK_BITS: u64 = 0b11;
const LOCKED: u64 = 0b00;
const INFLATED: u64 = 0b10;
/// With the bit above the lock bits. The thread lies above the age and the epoch.
const BIASED: u64 = 0b101;
const BIAS_THREAD_MASK: u64 = !0x3ff;

/// The monitors of a JVM.
pub(super) struct MonitorReader<'a> {
    universe: &'a Universe,
    /// By object, where mark words do not lead to them.
    listed: OnceCell<FxHashMap<Address, Address>>,
}

/// What a mark word says of its object's lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Unlocked,
    /// Either it is the address of a `BasicLock` on the owner's stack, or the object is on the
    /// owner's lock stack.
    Locked(Address),
    /// Only this `JavaThread` can hold it.
    Biased(Address),
    Inflated(Option<Address>),
}

impl Mark {
    pub(super) fn monitor(self) -> Option<Address> {
        if let Self::Inflated(monitor) = self { monitor } else { None }
    }
}

impl<'a> MonitorReader<'a> {
    pub(super) fn new(universe: &'a Universe) -> Self {
        Self { universe, listed: OnceCell::new() }
    }

    pub(super) fn mark(&self, object: &Oop<'_>) -> Decoded<Mark> {
        let (locking, word) = (&self.universe.process.profile.locking, object.bytes.u64(0)?);
        Ok(match word & LOCK_BITS {
            LOCKED => Mark::Locked(Address(word)),
            INFLATED => Mark::Inflated(match locking.monitors {
                Monitors::MarkWord => Some(Address(word & !LOCK_BITS)),
                Monitors::List => self.listed().get(&object.address).copied(),
                Monitors::Undescribed | Monitors::Nothing => None,
            }),
            _ if locking.has_bias && word & 0b111 == BIASED => {
                Mark::Biased(Address(word & BIAS_THREAD_MASK))
            }
            _ => Mark::Unlocked,
        })
    }

    /// The list changes while the JVM runs, and the frames tell nearly all that it does. So what
    /// cannot be read of it is no damage.
    fn listed(&self) -> &FxHashMap<Address, Address> {
        let process = &self.universe.process;
        let all = || -> Decoded<Vec<Address>> {
            let list = process.address("ObjectSynchronizer::_in_use_list")?;
            let next = process.offset("ObjectMonitor::_next_om")?;
            let head = list + process.offset("MonitorList::_head")?;
            Ok(ListWalker::new(&process.space, "monitors", next)
                .walk(head, &mut DamageLog::default()))
        };
        self.listed.get_or_init(|| {
            let entry = |monitor| Some((self.object(monitor).ok()??.address, monitor));
            // The newest comes first, and an object's older ones are deflated.
            all().unwrap_or_default().into_iter().rev().filter_map(entry).collect()
        })
    }

    pub(super) fn object(&self, monitor: Address) -> Decoded<Option<Oop<'a>>> {
        let process = &self.universe.process;
        self.universe.object_in_slot(match process.profile.locking.has_object_handle {
            true => process.pointer(monitor, "ObjectMonitor::_object")?,
            false => monitor + process.offset("ObjectMonitor::_object")?,
        })
    }

    pub(super) fn owner(&self, monitor: Address) -> Decoded<Owner> {
        let process = &self.universe.process;
        let word = process.pointer(monitor, "ObjectMonitor::_owner")?;
        Ok(match (word.0, process.profile.locking.owner) {
            (0, _) => Owner::Nobody,
            // A rival has inflated it without knowing the owner, or it is being deflated.
            (1 | 2 | u64::MAX, _) => Owner::Unnamed,
            (id, MonitorOwner::ThreadId) if id.cast_signed() > 0 => Owner::Id(id),
            (_, MonitorOwner::Pointer) if process.space.u8(word).is_ok() => Owner::Pointer(word),
            _ => {
                let message = format!("a monitor's owner is {word}, which is no thread");
                return Err(DamageKind::BadThread.at(monitor, message));
            }
        })
    }
}
