//! What frames execute: methods and their bytecode, and the compiled code in the code cache.

mod blob;
mod bytecode;
mod cache;
mod lines;
mod liveness;
mod method;
mod oop_map;
mod scopes;

use std::hash::Hash;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

pub(crate) use blob::{Blob, BlobKind};
pub(crate) use liveness::Locals;
pub use method::Method;
pub(crate) use oop_map::{Location, OopMap, Register};
use rustc_hash::FxHashMap;
pub(crate) use scopes::Scope;

use crate::damage::Decoded;
use crate::limits::CODE_ALLOWANCE;
use crate::space::{Address, Budget};
use crate::vmstructs::Vm;

/// What has been read of methods and compiled code. Stacks repeat a few call sites many times.
#[derive(Debug)]
pub(crate) struct Code {
    /// Spent only on what is not remembered yet.
    budget: Budget,
    heaps: OnceLock<Decoded<Vec<cache::CodeHeap>>>,
    methods: Memo<Address, Method>,
    /// By method and bytecode index.
    locals: Memo<(Address, u32), Locals>,
    lines: Memo<(Address, u32), Option<u32>>,
    /// These three are by program counter.
    blobs: Memo<Address, Blob>,
    oop_maps: Memo<Address, OopMap>,
    scopes: Memo<Address, Vec<Scope>>,
}

impl Code {
    pub(super) fn new(vm: &Vm) -> Self {
        Self {
            budget: vm.space.budget("methods and compiled code", CODE_ALLOWANCE),
            heaps: OnceLock::new(),
            methods: Memo::default(),
            locals: Memo::default(),
            lines: Memo::default(),
            blobs: Memo::default(),
            oop_maps: Memo::default(),
            scopes: Memo::default(),
        }
    }
}

/// Remembers answers, for the workers of a trace to share.
#[derive(Debug)]
struct Memo<K, V>(RwLock<FxHashMap<K, Decoded<Arc<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Eq + Hash, V> Memo<K, V> {
    fn get(&self, key: K, read: impl FnOnce() -> Decoded<V>) -> Decoded<Arc<V>> {
        if let Some(known) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return known.clone();
        }
        let mut answers = self.0.write().unwrap_or_else(PoisonError::into_inner);
        answers.entry(key).or_insert_with(|| read().map(Arc::new)).clone()
    }
}
