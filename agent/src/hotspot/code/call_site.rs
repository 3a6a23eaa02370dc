//! What a bytecode calls, for a frame whose callee is not there to say what its arguments are.

use super::Location;
use super::bytecode::Invoke;
use crate::damage::{DamageKind, Decoded};
use crate::profile::Process;
use crate::profile::arch::RegisterFile;
use crate::space::Address;

/// The index in `pool` of what `invoke` names. A rewritten bytecode indexes the pool's cache.
pub(super) fn pool_index(process: &Process, pool: Address, invoke: Invoke) -> Decoded<u16> {
    /// The entries of an array hold pointers, so they start a word after its length.
    const DATA: u64 = 8;
    let cache = process.pointer(pool, "ConstantPool::_cache")?;
    let table = if invoke.is_dynamic { "call sites" } else { "methods" };
    let mut arrays = process.profile.hotspot.cache_arrays.iter();
    let (first, entry, member) = match arrays.find(|array| array.0 == table) {
        Some(&(_, array, entry)) => (process.pointer(cache, array)? + DATA, entry, "_cpool_index"),
        None => {
            (cache + process.size_of("ConstantPoolCache")?, "ConstantPoolCacheEntry", "_indices")
        }
    };
    let at = first.element(invoke.index.into(), process.size_of(entry)?);
    Ok(process.space.u16(at + process.offset(&format!("{entry}::{member}"))?)?)
}

/// The arguments of one call, each by the letter of its type.
#[derive(Clone, Debug)]
pub(crate) struct Call(Vec<u8>);

impl Call {
    /// A receiver comes first, and the appendix of a method handle or a call site last.
    pub(super) fn new(invoke: Invoke, name: &str, descriptor: &str) -> Decoded<Self> {
        const MAX_ARGUMENTS: usize = 256;
        // `invokeBasic` and the static `linkTo...` methods are the JDK's own, and have no appendix.
        let is_linker = invoke.is_of_handle && name.starts_with("linkTo");
        let has_receiver = !(invoke.is_static || invoke.is_dynamic || is_linker);
        let has_appendix =
            invoke.is_dynamic || invoke.is_of_handle && !is_linker && name != "invokeBasic";
        let [receiver, appendix] = [has_receiver, has_appendix].map(|has| has.then_some(b'L'));
        let kinds: Vec<_> =
            receiver.into_iter().chain(parameter_kinds(descriptor)).chain(appendix).collect();
        match kinds.len() {
            ..=MAX_ARGUMENTS => Ok(Self(kinds)),
            _ => Err(DamageKind::BadFrame.because("a call has more arguments than Java allows")),
        }
    }

    /// How many of the interpreter's operands they are.
    pub(crate) fn words(&self) -> u64 {
        self.0.iter().map(|kind| if matches!(kind, b'J' | b'D') { 2 } else { 1 }).sum()
    }

    /// Where compiled code passes those that are references.
    pub(crate) fn references(&self, registers: &RegisterFile) -> Vec<Location> {
        let (mut general, mut floating) =
            (registers.arguments.iter(), 0..registers.float_arguments);
        let mut on_stack = (0..).step_by(8).map(Location::Stack);
        let place = |&kind: &u8| {
            let location = match kind {
                b'F' | b'D' if floating.next().is_some() => None,
                b'F' | b'D' => on_stack.next(),
                _ => general.next().copied().map(Location::Register).or_else(|| on_stack.next()),
            };
            location.filter(|_| kind == b'L')
        };
        self.0.iter().filter_map(place).collect()
    }
}

/// The letter of each parameter's type, with `L` for an array too.
pub(super) fn parameter_kinds(descriptor: &str) -> impl Iterator<Item = u8> {
    let mut letters = descriptor.bytes().skip(1);
    std::iter::from_fn(move || {
        let first = letters.next().filter(|&letter| letter != b')')?;
        let element = if first == b'[' { letters.find(|&letter| letter != b'[')? } else { first };
        if element == b'L' {
            letters.find(|&letter| letter == b';')?;
        }
        Some(if first == b'[' { b'L' } else { first })
    })
}
