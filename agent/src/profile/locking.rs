//! How releases and their flags differ in locking.

use super::names::Names;
use super::{HeaderKind, HotSpot};
use crate::space::AddressSpace;

/// The differences in mark words, monitors, and the debug information that names locks.
#[derive(Debug)]
pub(crate) struct Locking {
    pub monitors: Monitors,
    pub owner: MonitorOwner,
    /// Whether a monitor names its object through a weak handle.
    pub has_object_handle: bool,
    /// Whether a mark word can be biased towards a thread.
    pub has_bias: bool,
    /// Whether the description of a scalar-replaced object says if it is a root.
    pub has_root_flag: bool,
}

/// What leads from an object to its `ObjectMonitor`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Monitors {
    /// Tables that are cut down to the essentials do not describe monitors at all.
    Undescribed,
    MarkWord,
    /// A hash table, which is not exported. The list of the monitors in use has the same.
    List,
    /// That table, where the list is not exported either.
    Nothing,
}

/// How a monitor names its owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MonitorOwner {
    /// By its `JavaThread`, or by a `BasicLock` on its stack.
    Pointer,
    /// By `Thread.tid`, which a virtual thread takes along from carrier to carrier.
    ThreadId,
}

impl Locking {
    pub(super) fn new(
        release: u32,
        hotspot: &HotSpot,
        names: &Names,
        space: &AddressSpace,
    ) -> Self {
        // Where the flag is gone or cut from the table, the release and the headers decide.
        let has_table = match names.structs.flag("UseObjectMonitorTable") {
            Some(flag) => space.u8(flag).is_ok_and(|value| value != 0),
            None => release >= 27 || hotspot.header == Ok(HeaderKind::Compact),
        };
        let is_described = names.exports("JavaThread::_current_waiting_monitor")
            && names.exports("ObjectMonitor::_object");
        Self {
            monitors: match (is_described, has_table) {
                (false, _) => Monitors::Undescribed,
                (true, false) => Monitors::MarkWord,
                (true, true) if names.exports("MonitorList::_head") => Monitors::List,
                (true, true) => Monitors::Nothing,
            },
            owner: if release < 24 { MonitorOwner::Pointer } else { MonitorOwner::ThreadId },
            has_object_handle: release >= 16,
            has_bias: release < 18,
            has_root_flag: release >= 22,
        }
    }
}
