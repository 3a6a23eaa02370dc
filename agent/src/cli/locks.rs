//! Locks and deadlocks, as `threads` and `summary` show them.

use std::fmt;
use std::io::{self, Write};

use serde::Serialize;
use zgc_agent::{Address, Deadlock, Lock, LockState, Printable, Thread, Wait};

#[derive(Serialize)]
pub struct LockRow<'a> {
    state: &'static str,
    object: Option<Address>,
    class: Option<&'a str>,
    mirrored: Option<&'a str>,
}

#[derive(Serialize)]
pub struct WaitRow<'a> {
    #[serde(flatten)]
    lock: LockRow<'a>,
    owner: Option<Address>,
    monitor: Option<Address>,
    in_jni: bool,
}

#[derive(Serialize)]
pub struct DeadlockRow {
    threads: Vec<Member>,
}

#[derive(Serialize)]
struct Member {
    name: String,
    id: Option<u64>,
    object: Option<Address>,
    /// The object that the next thread holds.
    waits_for: Option<Address>,
}

impl<'a> From<&'a Lock> for LockRow<'a> {
    fn from(lock: &'a Lock) -> Self {
        let (class, mirrored) = (lock.class.as_deref(), lock.mirrored.as_deref());
        Self { state: lock.state.name(), object: lock.object, class, mirrored }
    }
}

impl<'a> From<&'a Wait> for WaitRow<'a> {
    fn from(wait: &'a Wait) -> Self {
        let &Wait { owner, monitor, in_jni, .. } = wait;
        Self { lock: (&wait.lock).into(), owner, monitor, in_jni }
    }
}

impl From<&Deadlock<'_>> for DeadlockRow {
    fn from(deadlock: &Deadlock<'_>) -> Self {
        let members = deadlock.links().map(|(thread, wait, _)| Member {
            name: thread.name.clone(),
            id: thread.id,
            object: thread.object,
            waits_for: wait.lock.object,
        });
        Self { threads: members.collect() }
    }
}

/// The line of `summary`.
impl fmt::Display for DeadlockRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_NAMED: usize = 8;
        let named = self.threads.iter().take(MOST_NAMED);
        let mut names: Vec<_> = named.map(|it| Name(&it.name, it.id).to_string()).collect();
        names.extend((self.threads.len() > MOST_NAMED).then(|| "...".to_owned()));
        write!(f, "Java-level deadlock of {} threads: {}", self.threads.len(), names.join(", "))
    }
}

/// A thread's name in quotes. Most virtual threads have none, and then their id follows.
pub struct Name<'a>(&'a str, Option<u64>);

impl<'a> Name<'a> {
    pub fn of(thread: &'a Thread) -> Self {
        Self(&thread.name, thread.id)
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", Printable(self.0))?;
        self.1.filter(|_| self.0.is_empty()).map_or(Ok(()), |id| write!(f, " #{id}"))
    }
}

/// A thread's frames, each with its locks.
pub fn write_stack(out: &mut dyn Write, thread: &Thread) -> io::Result<()> {
    for frame in &thread.frames {
        writeln!(out, "\tat {} [{}]", Printable(&frame.to_string()), frame.kind)?;
        for lock in &frame.locks {
            writeln!(out, "\t- {}", Printable(&lock.to_string()))?;
        }
    }
    Ok(())
}

/// Unlike `jcmd`, this leaves out the heading for a thread that owns none.
pub fn write_synchronizers(out: &mut dyn Write, thread: &Thread) -> io::Result<()> {
    let Some(owned @ [_, ..]) = thread.synchronizers.as_deref() else { return Ok(()) };
    writeln!(out, "\n   Locked ownable synchronizers:")?;
    owned.iter().try_for_each(|lock| writeln!(out, "\t- {}", Printable(&lock.describe_object())))
}

pub fn write_deadlocks(out: &mut dyn Write, deadlocks: &[Deadlock<'_>]) -> io::Result<()> {
    for deadlock in deadlocks {
        writeln!(out, "Found one Java-level deadlock:\n{}", "=".repeat(29))?;
        for (thread, wait, owner) in deadlock.links() {
            writeln!(out, "{}:", Name::of(thread))?;
            write_wait(out, wait)?;
            writeln!(out, " {}\n", Name::of(owner))?;
        }
        writeln!(out, "Java stack information for the threads listed above:\n{}", "=".repeat(51))?;
        for thread in deadlock.threads() {
            writeln!(out, "{}:", Name::of(thread))?;
            write_stack(out, thread)?;
        }
        writeln!(out)?;
    }
    match deadlocks.len() {
        0 => Ok(()),
        1 => writeln!(out, "Found 1 deadlock."),
        count => writeln!(out, "Found {count} deadlocks."),
    }
}

/// Up to the name of the owner.
fn write_wait(out: &mut dyn Write, Wait { lock, monitor, in_jni, .. }: &Wait) -> io::Result<()> {
    let padded = |address: Address| format!("{:#018x}", address.0);
    let object = padded(lock.object.unwrap_or_default());
    let [class, mirrored] =
        [&lock.class, &lock.mirrored].map(|name| Printable(name.as_deref().unwrap_or_default()));
    match lock.state {
        LockState::WaitingForClass => {
            return write!(
                out,
                "  waiting for the initialization of {mirrored},\n  which is run by"
            );
        }
        LockState::Parking => {
            write!(out, "  waiting for ownable synchronizer {object}, (a {class})")?;
        }
        _ => {
            let monitor = monitor.map(|it| padded(it) + " ").unwrap_or_default();
            write!(out, "  waiting to lock monitor {monitor}(object {object}, a {class})")?;
        }
    }
    write!(out, "{} which is held by", if *in_jni { "\n  in JNI," } else { ",\n " })
}
