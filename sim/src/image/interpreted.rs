//! Interpreted frames.

use super::process::Process;
use super::stack::Activation;
use crate::heap::{Frame, SlotRole, SlotValue};
use crate::layout::profile::FrameLinks;

/// What a `BasicLock` holds: the mark word of an unlocked object.
const DISPLACED_MARK: u64 = 1;

impl Process<'_> {
    pub(super) fn interpreted_frame_words(&self, frame: &Frame) -> u64 {
        let fixed = 2 + self.heap.arch.interpreted.monitor_top;
        let [locals, monitors, operands] =
            [SlotRole::Local, SlotRole::Monitor, SlotRole::Operand].map(|role| frame.count(role));
        locals + fixed + 2 * monitors + operands
    }

    /// Writes a frame below `caller`. `calls` says whether another lies below it.
    pub(super) fn write_interpreted_frame(
        &mut self,
        frame: &Frame,
        caller: Activation,
        return_pc: u64,
        calls: bool,
    ) -> Activation {
        let slot = &self.heap.arch.interpreted;
        let locals = caller.sp - 8;
        let fp = caller.sp - 8 * (frame.count(SlotRole::Local) + 2);
        let monitor_top = fp - 8 * slot.monitor_top - 16 * frame.count(SlotRole::Monitor);
        let sp = monitor_top - 8 * frame.count(SlotRole::Operand);
        self.memory.put_words(fp, &[caller.fp, return_pc]);
        for (role, highest) in [
            (SlotRole::Local, locals),
            (SlotRole::Mirror, fp - 8 * slot.mirror),
            (SlotRole::Operand, monitor_top - 8),
        ] {
            for (index, value) in (0..).zip(frame.values(role)) {
                self.put_slot(highest - 8 * index, value);
            }
        }
        for (lock, value) in (monitor_top..).step_by(16).zip(frame.values(SlotRole::Monitor).rev())
        {
            self.memory.put_u64(lock, DISPLACED_MARK);
            self.put_slot(self.at(lock, "BasicObjectLock::_obj"), value);
        }

        let relative = |address: u64| (address.wrapping_sub(fp) as i64 / 8) as u64;
        let [locals, last_sp, monitor_top] = match self.profile.frame_links {
            FrameLinks::Absolute => [locals, sp, monitor_top],
            FrameLinks::RelativeLocals => [relative(locals), sp, monitor_top],
            FrameLinks::Relative => [locals, sp, monitor_top].map(relative),
        };
        let pool = &self.places.pools[&self.heap.class(frame.class).address];
        let method = pool.methods[frame.method];
        for (slot, value) in [
            (slot.sender_sp, caller.sp),
            (slot.last_sp, if calls { last_sp } else { 0 }),
            (slot.method, method.address),
            (slot.cache, pool.cache),
            (slot.locals, locals),
            (slot.bytecode, method.call),
            (slot.monitor_top, monitor_top),
        ] {
            self.memory.put_u64(fp - 8 * slot, value);
        }
        Activation { fp, sp }
    }

    /// Makes the word at `address` a slot of a frame.
    pub(super) fn put_slot(&mut self, address: u64, value: SlotValue) {
        match value {
            SlotValue::Reference(root) => self.put_root(address, root),
            SlotValue::Bits(bits) => self.memory.put_u64(address, bits),
        }
    }
}
