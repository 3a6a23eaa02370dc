//! The signatures that methods can have. Every generated method has a call site for each, so that
//! whatever is called next finds its arguments on the caller's expression stack.

use crate::layout::Machine;

/// Whether it is static, and its descriptor.
const SIGNATURES: [(bool, &str); 9] = [
    (true, "()V"),
    (false, "()V"),
    (true, "(J[ILjava/lang/Object;)V"),
    (false, "(ZLjava/lang/Object;D[[Ljava/lang/String;)V"),
    // These two take more than any machine has argument registers, so some go on the stack.
    (false, "(BCSFIII[J[[I[Ljava/lang/Object;)V"),
    (true, "(II[B[C[D[F[I[J[S[Z)V"),
    (true, "(Ljdk/internal/vm/Continuation;Z)V"),
    (true, "(Ljdk/internal/vm/Continuation;ZZ)V"),
    (true, "()I"),
];

/// The type of a parameter, as far as bytecode tells types apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parameter {
    Reference,
    Int,
    Long,
    Float,
    Double,
}

impl Parameter {
    pub fn slots(self) -> usize {
        if matches!(self, Self::Long | Self::Double) { 2 } else { 1 }
    }
}

/// A descriptor, and whether there is a receiver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Signature(u8);

impl Signature {
    /// Static, and without parameters.
    pub const EMPTY: Self = Self(0);
    /// With a receiver alone.
    pub const RECEIVER: Self = Self(1);
    pub const CONTINUATION_ENTER: Self = Self(6);
    pub const ENTER_SPECIAL: Self = Self(7);
    pub const DO_YIELD: Self = Self(8);
    /// Those that a scenario's methods choose from.
    pub const ORDINARY: [Self; 6] = [Self(0), Self(1), Self(2), Self(3), Self(4), Self(5)];
    /// The most references that any takes.
    pub const MOST_REFERENCES: usize = 8;

    pub fn all() -> impl Iterator<Item = Self> {
        (0..SIGNATURES.len() as u8).map(Self)
    }

    /// The first ordinary one that takes at least `references` references.
    pub fn taking(references: usize) -> Option<Self> {
        Self::ORDINARY.into_iter().find(|signature| signature.references() >= references)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn is_static(self) -> bool {
        SIGNATURES[self.index()].0
    }

    pub fn descriptor(self) -> &'static str {
        SIGNATURES[self.index()].1
    }

    /// Its parameters, the receiver first.
    pub fn parameters(self) -> Vec<Parameter> {
        let mut parameters = Vec::from_iter((!self.is_static()).then_some(Parameter::Reference));
        let mut rest = &self.descriptor()[1..];
        while !rest.starts_with(')') {
            parameters.push(match rest.as_bytes()[0] {
                b'[' | b'L' => Parameter::Reference,
                b'J' => Parameter::Long,
                b'F' => Parameter::Float,
                b'D' => Parameter::Double,
                _ => Parameter::Int,
            });
            let element = rest.trim_start_matches('[');
            let class = element.strip_prefix('L').and_then(|class| class.split_once(';'));
            rest = class.map_or(&element[1..], |(_, after)| after);
        }
        parameters
    }

    /// For each local that the parameters fill, whether it holds a reference.
    pub fn slots(self) -> Vec<bool> {
        let slots = |it: Parameter| std::iter::repeat_n(it == Parameter::Reference, it.slots());
        self.parameters().into_iter().flat_map(slots).collect()
    }

    pub fn references(self) -> usize {
        self.slots().into_iter().filter(|&is_reference| is_reference).count()
    }

    /// The parameters that compiled code passes in general registers, or after those on the stack.
    pub fn general_parameters(self) -> Vec<Parameter> {
        let mut parameters = self.parameters();
        parameters.retain(|it| !matches!(it, Parameter::Float | Parameter::Double));
        parameters
    }

    /// The words of arguments that compiled code passes on the stack.
    pub fn stack_arguments(self, arch: &Machine) -> usize {
        self.general_parameters().len().saturating_sub(arch.registers.arguments.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Arch;

    #[test]
    fn wide_parameters_take_two_slots_and_arrays_are_references() {
        assert_eq!(Signature(2).slots(), [false, false, true, true]);
        assert_eq!(Signature(3).slots(), [true, false, true, false, false, true]);
        let on_stack =
            |arch: Arch| Signature::ORDINARY.map(|it| it.stack_arguments(arch.machine()));
        assert_eq!(on_stack(Arch::X86_64), [0, 0, 0, 0, 4, 4]);
        assert_eq!(on_stack(Arch::Aarch64), [0, 0, 0, 0, 2, 2]);
        assert_eq!(Signature::taking(Signature::MOST_REFERENCES), Some(Signature(5)));
        assert_eq!(Signature::taking(Signature::MOST_REFERENCES + 1), None);
    }
}
