//! Debug information: the Java frames that a compiled frame stands for at each of its sites.

use super::{Compilation, Location, Role, Site, Unsigned5, Value};
use crate::layout::Profile;

/// The offset that stands for no scope, or for no values.
const NONE: u32 = 0;

/// One Java frame within a compiled frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scope {
    /// The position of its method in the nmethod's metadata, from 1.
    pub method: u32,
    pub bci: u16,
    pub max_locals: u16,
}

/// Which of a frame's `scopes` has the monitor at `index` of its `monitors`, all from the outermost.
/// Each inlined method gets one, as far as they go round, so the newest is always the innermost's.
pub(crate) fn scope_of_monitor(index: usize, monitors: usize, scopes: usize) -> usize {
    (scopes + index).saturating_sub(monitors)
}

/// The scopes data of an nmethod, and its `PcDesc`s.
pub(crate) struct DebugInfo<'a> {
    profile: &'a Profile,
    stream: Unsigned5,
    /// Each pc offset, with the offset of its innermost scope.
    sites: Vec<(u32, u32)>,
}

impl<'a> DebugInfo<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let mut stream = Unsigned5::new(profile);
        // Nothing may start at `NONE`.
        stream.bytes.push(0xff);
        Self { profile, stream, sites: Vec::new() }
    }

    /// Describes the site at `pc`. The first of `scopes` is the outermost, and has the locals.
    pub fn describe(&mut self, pc: u32, code: &Compilation, site: Site, scopes: &[Scope]) {
        let mut sender = NONE;
        let values = if site == Site::Elsewhere { &[] } else { &code.values[..] };
        let locked: Vec<_> = values.iter().filter(|it| it.role == Role::Monitor).collect();
        for (level, scope) in scopes.iter().enumerate() {
            let locals = self.locals(if level == 0 { values } else { &[] }, site, scope.max_locals);
            let is_own =
                |&index: &usize| scope_of_monitor(index, locked.len(), scopes.len()) == level;
            let own: Vec<_> =
                (0..locked.len()).filter(is_own).map(|index| *locked[index]).collect();
            let monitors = self.monitors(&own, site);
            let position = self.position();
            // The entry of a method has the bci -1.
            for number in [sender, scope.method, u32::from(scope.bci) + 1, locals, NONE, monitors] {
                self.stream.push(number);
            }
            sender = position;
        }
        self.sites.push((pc, sender));
    }

    fn position(&self) -> u32 {
        self.stream.bytes.len() as u32
    }

    fn locals(&mut self, values: &[Value], site: Site, count: u16) -> u32 {
        if count == 0 {
            return NONE;
        }
        let position = self.position();
        let live = values.iter().filter(|it| matches!(it.role, Role::Reference | Role::Spilled));
        let places = live.map(|value| Some(value.location(site))).chain(std::iter::repeat(None));
        self.stream.push(count.into());
        places.take(count.into()).for_each(|place| self.location_value(place));
        position
    }

    fn monitors(&mut self, values: &[Value], site: Site) -> u32 {
        const NORMAL: u32 = 1;
        let lock = |&value: &Value| Some((Compilation::lock_word(value)?, value.location(site)));
        let locks: Vec<_> = values.iter().filter_map(lock).collect();
        if locks.is_empty() {
            return NONE;
        }
        let position = self.position();
        self.stream.push(locks.len() as u32);
        for (word, owner) in locks {
            self.location(Location::Stack(word), NORMAL);
            self.location_value(Some(owner));
            // The lock is not eliminated.
            self.stream.bytes.push(0);
        }
        position
    }

    /// A reference at `place`, or a dead local.
    fn location_value(&mut self, place: Option<Location>) {
        const LOCATION_CODE: u32 = 0;
        const OOP: u32 = 2;
        self.stream.push(LOCATION_CODE);
        match place {
            Some(place) => self.location(place, OOP),
            None => self.stream.push(0),
        }
    }

    fn location(&mut self, place: Location, ty: u32) {
        const IN_REGISTER: u32 = 0x10;
        self.stream.push(match place {
            Location::Stack(word) => (2 * word) << 5 | ty,
            Location::Register(register) => register.vm_reg(self.profile) << 5 | IN_REGISTER | ty,
        });
    }

    /// The scopes data, and the `PcDesc`s between their two sentinels.
    pub fn finish(mut self, code_size: u32) -> (Vec<u8>, Vec<u8>) {
        let all = [(u32::MAX, NONE)].into_iter().chain(self.sites).chain([(code_size + 1, NONE)]);
        let descs = all.flat_map(|(pc, scope)| [pc, scope, NONE, 0]).flat_map(u32::to_le_bytes);
        self.stream.bytes.resize(self.stream.bytes.len().next_multiple_of(8), 0);
        (self.stream.bytes, descs.collect())
    }
}
