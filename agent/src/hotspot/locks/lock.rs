//! Locks, as the library's users see them.

use std::fmt;

use super::owners::Owner;
use crate::hotspot::oop::Oop;
use crate::space::Address;

/// What a thread has to do with one object. It displays as a line of `jcmd Thread.print` does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lock {
    /// Whether the thread holds it or waits for it.
    pub state: LockState,
    /// The object, unless the compiler never allocated it or its slot cannot be read.
    pub object: Option<Address>,
    /// The name of the object's class, if that is known.
    pub class: Option<String>,
    /// If the object is a `java.lang.Class`, the name of the class that it stands for.
    pub mirrored: Option<String>,
}

/// How a thread stands to a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LockState {
    /// It has taken the lock. While it waits on that same object, it has given it up.
    Locked,
    /// The compiler has proved the lock needless, so it is not taken.
    Eliminated,
    /// It is entering the monitor.
    WaitingToLock,
    /// It is in `Object.wait`.
    WaitingOn,
    /// Its `Object.wait` is over, but another thread has the monitor.
    WaitingToRelock,
    /// It is in `LockSupport.park`, with the object as its blocker.
    Parking,
    /// Another thread is running the static initializer of the class.
    WaitingForClass,
}

/// What keeps a thread from running.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wait {
    /// The object, and the kind of wait.
    pub lock: Lock,
    /// The `java.lang.Thread` that holds the lock, or initializes the class. There is none for a
    /// wait that no one thread ends, as on a condition, or if the owner is not among those read.
    pub owner: Option<Address>,
    /// The object's `ObjectMonitor`, for a wait at one.
    pub monitor: Option<Address>,
    /// It is entering the monitor by JNI's `MonitorEnter`.
    pub in_jni: bool,
    /// The owner, as the JVM names it.
    pub(super) held_by: Owner,
}

impl Lock {
    pub(crate) fn of(state: LockState, object: &Oop<'_>) -> Self {
        let (class, mirrored) = (Some(object.class), object.mirrored());
        let [class, mirrored] = [class, mirrored].map(|class| class.map(|it| it.name.clone()));
        Self { state, object: Some(object.address), class, mirrored }
    }

    pub(super) fn without_object(state: LockState, class: Option<String>) -> Self {
        Self { state, object: None, class, mirrored: None }
    }

    /// The object alone, as in `<0x0000040000001234> (a java.lang.Object)`.
    pub fn describe_object(&self) -> String {
        let object = match (self.object, self.state) {
            (Some(object), _) => format!("<{:#018x}>", object.0),
            (None, LockState::Eliminated) => "<owner is scalar replaced>".to_owned(),
            (None, _) => "<no object reference available>".to_owned(),
        };
        match (&self.class, &self.mirrored) {
            (Some(class), Some(mirrored)) => format!("{object} (a {class} for {mirrored})"),
            (Some(class), None) => format!("{object} (a {class})"),
            (None, _) => object,
        }
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self.state {
            LockState::Locked => "locked",
            LockState::Eliminated => "eliminated",
            LockState::WaitingToLock => "waiting to lock",
            LockState::WaitingOn => "waiting on",
            LockState::WaitingToRelock => "waiting to re-lock in wait()",
            // Tools that read thread dumps expect the second space.
            LockState::Parking => "parking to wait for ",
            LockState::WaitingForClass => {
                let class = self.mirrored.as_deref().unwrap_or_default();
                return write!(f, "waiting on the Class initialization monitor for {class}");
            }
        };
        write!(f, "{words} {}", self.describe_object())
    }
}

impl LockState {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Locked => "locked",
            Self::Eliminated => "eliminated",
            Self::WaitingToLock => "waiting-to-lock",
            Self::WaitingOn => "waiting-on",
            Self::WaitingToRelock => "waiting-to-relock",
            Self::Parking => "parking",
            Self::WaitingForClass => "waiting-for-class",
        }
    }
}

impl Wait {
    pub(super) fn new(state: LockState, object: &Oop<'_>, held_by: Owner) -> Self {
        Self { lock: Lock::of(state, object), owner: None, monitor: None, in_jni: false, held_by }
    }
}
