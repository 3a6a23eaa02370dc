//! The gate ahead of work that a core can size.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::damage::{DamageKind, Decoded};

/// How many more bytes some walk may cover. Threads may share it.
#[derive(Debug)]
pub(crate) struct Budget {
    what: &'static str,
    limit: u64,
    spent: AtomicU64,
}

impl Budget {
    pub(super) fn new(what: &'static str, limit: u64) -> Self {
        Self { what, limit, spent: AtomicU64::new(0) }
    }

    /// Takes `bytes`, or fails and takes nothing.
    pub(crate) fn spend(&self, bytes: u64) -> Decoded<()> {
        let within_limit = |spent: u64| spent.checked_add(bytes).filter(|&sum| sum <= self.limit);
        match self.spent.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_limit) {
            Ok(_) => Ok(()),
            Err(_) => Err(DamageKind::LimitExceeded.because(format!(
                "the core claims over {} bytes of {}, more than a file of its size can hold; \
                 the rest is left out",
                self.limit, self.what
            ))),
        }
    }
}
