//! What a compiler decides about a method: the size of its frame, and where each value lies.

use super::{Location, Register, Signature, Stub};

/// What made an nmethod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compiler {
    C1,
    C2,
    /// The wrapper of a native method.
    Wrapper,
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
    /// With the return address and the saved rbp. It is even, as frames are aligned to 16 bytes.
    pub frame_words: u32,
}

impl Compilation {
    /// The words at the start of a frame that are for its callee's stack arguments.
    const OUTGOING: u32 = 2;
    /// The word that takes the real pc when the frame is deoptimised.
    pub const ORIGINAL_PC: u32 = Self::OUTGOING;
    /// A wrapper's frame has room for six handles, or for a `ContinuationEntry`.
    const SMALLEST_WRAPPER: u32 = 10;

    /// Allocates registers. `variety` turns the choice among them.
    pub fn new(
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

        let mut elsewhere: Vec<_> = (frame_words..)
            .take(signature.stack_arguments())
            .map(Location::Stack)
            .chain((compiler == Compiler::C2).then_some(Location::Register(Register::RBP)))
            .collect();
        let saves_all = matches!(stub, Stub::Safepoint | Stub::C1Runtime);
        let count = Register::ALLOCATABLE.len();
        let turned = Register::ALLOCATABLE.into_iter().cycle().skip(variety % count).take(count);
        let mut general = turned.map(Register::General).filter(|_| saves_all);
        let vectors = (0..Register::VECTORS).map(|n| (n + variety as u8 % 16) % Register::VECTORS);
        let mut vectors = vectors.map(Register::Vector).filter(|_| saves_all);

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
        let code = Compilation::new(Compiler::C2, wide, Stub::Safepoint, &roles, 7);
        for site in [Site::Stop, Site::Call(wide)] {
            let mut places: Vec<_> = code.values.iter().map(|it| it.location(site)).collect();
            let locks = code.values.iter().filter_map(|&value| Compilation::lock_word(value));
            let fixed =
                [0, 1, Compilation::ORIGINAL_PC, code.frame_words - 2, code.frame_words - 1];
            places.extend(locks.chain(fixed).map(Location::Stack));
            assert!((1..places.len()).all(|at| !places[..at].contains(&places[at])));
            assert!(places.contains(&Location::Register(Register::RBP)));
            assert!(places.contains(&Location::Stack(code.frame_words + 1)));
        }
    }
}
