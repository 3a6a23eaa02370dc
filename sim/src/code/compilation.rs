//! What a compiler decides about a method: the size of its frame, and where each value lies.

use super::{Compiler, Register, Signature, Stub};
use crate::layout::arch::Shape;
use crate::layout::{Machine, Profile};

/// Where a compiled frame keeps a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// So many words above its stack pointer. Its stack arguments lie past its end.
    Stack(u32),
    Register(Register),
}

impl Location {
    pub fn vm_reg(self, profile: &Profile) -> u32 {
        match self {
            Self::Stack(word) => profile.arch.registers.first_stack_slot.at(profile) + 2 * word,
            Self::Register(register) => register.vm_reg(profile),
        }
    }
}

/// What a value of a compiled frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Reference,
    /// A reference that C2 spills to a vector register.
    Spilled,
    /// An object that the frame has locked.
    Monitor,
    /// A pointer into the object that the value before it refers to.
    Derived,
    /// Bits that no oop map of this place lists.
    Junk,
}

/// A place in an nmethod that has an oop map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Site {
    /// The call of a Java method.
    Call(Signature),
    /// Where the top frame enters the VM, through [`Compilation::stub`].
    Stop,
    /// A call at which no frame stands, and whose oop map lists the junk.
    Elsewhere,
}

/// A value, and where it lies during a call and at the stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub role: Role,
    at_call: Location,
    at_stop: Location,
}

impl Value {
    pub fn location(self, site: Site) -> Location {
        if site == Site::Stop { self.at_stop } else { self.at_call }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Compilation {
    pub compiler: Compiler,
    pub signature: Signature,
    /// What is on top of the frame while it has no callee.
    pub stub: Stub,
    pub values: Vec<Value>,
    /// With the return address and the saved frame pointer. It is even, for alignment.
    pub frame_words: u32,
}

impl Compilation {
    /// The words at the start of a frame that are for its callee's stack arguments.
    const OUTGOING: u32 = 4;
    /// The word that takes the real pc when the frame is deoptimised.
    pub const ORIGINAL_PC: u32 = Self::OUTGOING;
    /// A wrapper's frame has room for six handles, or for a `ContinuationEntry`.
    const SMALLEST_WRAPPER: u32 = 10;

    /// Allocates registers. `variety` turns the choice among them.
    pub fn new(
        arch: &Machine,
        compiler: Compiler,
        signature: Signature,
        stub: Stub,
        roles: &[Role],
        variety: usize,
    ) -> Self {
        // Each value has a home, and each monitor a `BasicLock` after it.
        let monitors = roles.iter().filter(|&&role| role == Role::Monitor).count();
        let needed = Self::ORIGINAL_PC + 1 + (roles.len() + monitors) as u32 + 2;
        let smallest = if compiler == Compiler::Wrapper { Self::SMALLEST_WRAPPER } else { 0 };
        let frame_words = needed.next_multiple_of(2).max(smallest);

        let file = &arch.registers;
        let mut elsewhere: Vec<_> = (frame_words..)
            .take(signature.stack_arguments(arch))
            .map(Location::Stack)
            .chain((compiler == Compiler::C2).then_some(Location::Register(file.fp)))
            .collect();
        let is_saved = |register: &Register| stub.saves(file, *register).is_some();
        let count = file.allocatable.len();
        let turned = file.allocatable.iter().copied().cycle().skip(variety % count).take(count);
        let mut general = turned.map(Register::General).filter(is_saved);
        let vectors = (0..file.vectors).map(|n| (n + variety as u8 % file.vectors) % file.vectors);
        let mut vectors = vectors.map(Register::Vector).filter(is_saved);

        let mut home = Self::ORIGINAL_PC + 1;
        let values = roles.iter().enumerate().map(|(index, &role)| {
            let away = (role == Role::Reference).then(|| elsewhere.pop()).flatten();
            let at_call = away.unwrap_or(Location::Stack(home));
            home += if role == Role::Monitor { 2 } else { 1 };
            let register = match role {
                Role::Spilled => vectors.next(),
                Role::Monitor => None,
                _ if away.is_some() || index % 3 == 2 => None,
                _ => general.next(),
            };
            Value { role, at_call, at_stop: register.map_or(at_call, Location::Register) }
        });
        Self { compiler, signature, stub, values: values.collect(), frame_words }
    }

    pub fn shape<'a>(&self, profile: &'a Profile, signs: bool) -> Shape<'a> {
        Shape { profile, compiler: self.compiler, frame_words: self.frame_words, signs }
    }

    /// The word of the `BasicLock` of a value that is a monitor.
    pub fn lock_word(value: Value) -> Option<u32> {
        match (value.role, value.at_call) {
            (Role::Monitor, Location::Stack(word)) => Some(word + 1),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_values_share_a_place() {
        use Role::{Derived, Junk, Monitor, Reference, Spilled};
        let roles = [Reference, Derived, Monitor, Junk, Spilled, Reference].repeat(20);
        let wide = Signature::taking(Signature::MOST_REFERENCES).unwrap();
        for arch in crate::Arch::ALL.iter().map(|arch| arch.machine()) {
            let code = Compilation::new(arch, Compiler::C2, wide, Stub::Safepoint, &roles, 7);
            for site in [Site::Stop, Site::Call(wide)] {
                let mut places: Vec<_> = code.values.iter().map(|it| it.location(site)).collect();
                let locks = code.values.iter().filter_map(|&value| Compilation::lock_word(value));
                let fixed =
                    (0..=Compilation::ORIGINAL_PC).chain(code.frame_words - 2..code.frame_words);
                places.extend(locks.chain(fixed).map(Location::Stack));
                assert!((1..places.len()).all(|at| !places[..at].contains(&places[at])));
                assert!(places.contains(&Location::Register(arch.registers.fp)));
                assert!(places.contains(&Location::Stack(code.frame_words + 1)));
            }
        }
    }
}
