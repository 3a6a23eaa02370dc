//! The monitors that a frame has entered, or is entering.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Lock, LockState};
use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::hotspot::Universe;
use crate::hotspot::code::monitors::{self, Locked, Monitor};
use crate::hotspot::code::{Blob, Location, Method};
use crate::hotspot::frames::{Content, MachineFrame, Role, Slot};
use crate::hotspot::oop::Oop;
use crate::limits::METADATA_ALLOWANCE;
use crate::space::{Address, Budget};
use crate::zgc::Pointer;

/// Gives the reference in a slot, with its colour. What is amiss with a slot is told with the roots.
pub(crate) type SlotReader<'r> = &'r dyn Fn(Slot) -> Option<Pointer>;

/// Reads the locks of frames, and remembers what the code at each place has.
pub(crate) struct FrameLocks<'a> {
    universe: &'a Universe,
    budget: Budget,
    /// By program counter.
    sites: FxHashMap<Address, Decoded<Arc<[Vec<Monitor>]>>>,
    /// By nmethod, and then by slot.
    constants: FxHashMap<Address, FxHashMap<Address, Pointer>>,
}

impl<'a> FrameLocks<'a> {
    pub(crate) fn new(universe: &'a Universe) -> Self {
        // A monitor of 16 bytes repeats the name of its object's class.
        let space = &universe.process.space;
        let allowance = 15 * space.core().len() as u64 + METADATA_ALLOWANCE;
        let budget = space.budget("locks to list", allowance);
        Self { universe, budget, sites: FxHashMap::default(), constants: FxHashMap::default() }
    }

    /// The locks of each Java frame that `frame` stands for. It may leave out the last lists.
    pub(crate) fn of(
        &mut self,
        frame: &MachineFrame,
        read: SlotReader<'_>,
        log: &mut DamageLog,
    ) -> Vec<Vec<Lock>> {
        let locks = match &frame.content {
            Content::Interpreted(_) => self.interpreted(frame, read).map(|locks| vec![locks]),
            Content::Compiled { blob, method, pc: Some(pc) } => {
                self.compiled(frame, blob, method, *pc, read)
            }
            _ => return Vec::new(),
        };
        let locks = locks.map_err(|damage| match damage.kind() {
            DamageKind::LimitExceeded => damage,
            _ => damage.context("a frame's locks are lost").blame(DamageKind::BadFrame, frame.sp),
        });
        log.salvage(locks).unwrap_or_default()
    }

    fn interpreted(&self, frame: &MachineFrame, read: SlotReader<'_>) -> Decoded<Vec<Lock>> {
        let slots = frame.slots.iter().filter(|slot| slot.role == Role::Monitor);
        let objects = slots.map(|&slot| self.universe.object_for(read(slot)?).ok());
        // A monitor that the frame has left stays in it, with null for its object.
        let entered = objects.filter(|object| !matches!(object, Some(None)));
        entered.map(|object| self.charge(lock(LockState::Locked, object.flatten()))).collect()
    }

    fn compiled(
        &mut self,
        frame: &MachineFrame,
        blob: &Blob,
        method: &Method,
        pc: Address,
        read: SlotReader<'_>,
    ) -> Decoded<Vec<Vec<Lock>>> {
        let universe = self.universe;
        let scopes = self.sites.entry(pc).or_insert_with(|| {
            let mut scopes = monitors::at(&universe.process, &self.budget, blob, method, pc)?;
            while scopes.pop_if(|monitors| monitors.is_empty()).is_some() {}
            Ok(scopes.into())
        });
        let scopes = scopes.clone()?;
        let mut lock_of = |monitor: &Monitor| {
            let state =
                if monitor.is_eliminated { LockState::Eliminated } else { LockState::Locked };
            let object_in = |slot: Option<Slot>| universe.object_for(read(slot?)?).ok()?;
            self.budget.spend(frame.slots.len() as u64 / 8)?;
            let lock = match monitor.object {
                Locked::InFrame(location) => {
                    let slot = frame.slots.iter().find(|it| it.role == Role::Mapped(location));
                    lock(state, object_in(slot.copied()))
                }
                Locked::Receiver => lock(state, object_in(receiver(frame))),
                Locked::Mirror => lock(state, universe.mirror(&universe.classes[method.class_id])?),
                Locked::Constant(slot) => lock(state, self.constant(blob, slot)),
                Locked::ScalarReplaced(mirror) => {
                    let class = mirror.and_then(|slot| self.constant(blob, slot)?.mirrored());
                    Lock::without_object(state, class.map(|class| class.name.clone()))
                }
            };
            self.charge(lock)
        };
        scopes.iter().map(|monitors| monitors.iter().map(&mut lock_of).collect()).collect()
    }

    fn constant(&mut self, blob: &Blob, slot: Address) -> Option<Oop<'a>> {
        let universe = self.universe;
        let constants = self.constants.entry(blob.address).or_insert_with(|| {
            universe.code.constants(blob, universe.heap.colours).into_iter().flatten().collect()
        });
        universe.object_for(*constants.get(&slot)?).ok()?
    }

    fn charge(&self, lock: Lock) -> Decoded<Lock> {
        let text: usize = lock.class.iter().chain(&lock.mirrored).map(String::len).sum();
        self.budget.spend((size_of::<Lock>() + text) as u64).map(|()| lock)
    }
}

fn lock(state: LockState, object: Option<Oop<'_>>) -> Lock {
    object.map_or(Lock::without_object(state, None), |object| Lock::of(state, &object))
}

/// Where the frame of a native method that is not static has its receiver. A compiled wrapper
/// stores the references among its arguments in order, below any that came on the stack.
pub(crate) fn receiver(frame: &MachineFrame) -> Option<Slot> {
    let mut slots = frame.slots.iter().copied();
    match frame.content {
        Content::Interpreted(_) => slots.find(|slot| slot.role == Role::Local),
        Content::Compiled { .. } => slots
            .filter(|slot| matches!(slot.role, Role::Mapped(Location::Stack(_))))
            .min_by_key(|slot| slot.address),
        _ => None,
    }
}
