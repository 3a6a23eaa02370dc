//! The section that says which thread holds which lock, and which waits for which.

use serde::{Deserialize, Serialize};

use super::Hex;

/// What one thread holds and waits for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ThreadLocks {
    /// Address of its `java.lang.Thread`.
    pub thread: Hex,
    /// The monitors that its frames have entered, in order from the latest. One that it has given
    /// up to wait on is among them. One that it is still entering is not, nor one that the compiler
    /// has eliminated.
    #[serde(default)]
    pub monitors: Vec<Monitor>,
    /// Address of each `AbstractOwnableSynchronizer` that names it as its owner.
    #[serde(default)]
    pub synchronizers: Vec<Hex>,
    /// What it waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<Wait>,
    /// Whether its wait leads, from owner to owner, back to itself.
    #[serde(default)]
    pub deadlocked: bool,
}

/// A monitor that a frame has entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Monitor {
    /// Which of the thread's frames has entered it, counted from 0 at the oldest.
    pub frame: u32,
    /// Address of its object.
    pub object: Hex,
}

/// What keeps a thread from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Wait {
    /// How it waits.
    pub kind: WaitKind,
    /// Address of the monitor's object, or of the blocker.
    pub object: Hex,
    /// Address of the thread that has that lock. Absent if none has, and for the kind `waiting`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Hex>,
}

/// How a thread waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WaitKind {
    /// To enter a monitor, or to enter it again at the end of `Object.wait`.
    Entering,
    /// In `Object.wait`, until it is notified.
    Waiting,
    /// In `LockSupport.park`, with a blocker.
    Parked,
}

impl ThreadLocks {
    /// Whether the thread neither holds nor waits for anything, so that it need not be listed.
    pub fn is_empty(&self) -> bool {
        let has_locks = !self.monitors.is_empty() || !self.synchronizers.is_empty();
        !has_locks && self.wait.is_none() && !self.deadlocked
    }
}
