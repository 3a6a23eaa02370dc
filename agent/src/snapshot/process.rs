//! A process as procfs shows it.

use std::fs;
use std::io;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::unistd::Pid;

use super::SnapshotError;

const PTRACE_SCOPE: &str = "/proc/sys/kernel/yama/ptrace_scope";

pub(super) struct Process {
    pub pid: u32,
    /// The thread through which memory and procfs are read.
    pub thread: Pid,
}

impl Process {
    /// The process with this id, or with a thread of this id.
    pub fn find(id: u32) -> Result<Self, SnapshotError> {
        let pid = status_field(id, "Tgid").and_then(|group| group.parse::<i32>().ok());
        let pid = pid.ok_or(SnapshotError::NoSuchProcess(id))?;
        Ok(Self { pid: pid.cast_unsigned(), thread: Pid::from_raw(pid) })
    }

    pub fn through(&self, thread: Pid) -> Self {
        Self { pid: self.pid, thread }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }

    pub fn read(&self, name: &'static str) -> Result<Vec<u8>, SnapshotError> {
        fs::read(self.path(name)).map_err(|cause| self.error(name, cause))
    }

    /// The first word of a line of `/proc/PID/status`, as a number.
    pub fn status_number(&self, key: &str) -> Option<u32> {
        status_field(self.pid, key)?.parse().ok()
    }

    pub fn namespace(&self) -> Namespace {
        Namespace { depth: status_words(self.pid, "NSpid").len().saturating_sub(1) }
    }

    /// The threads in order of id, with the main thread first.
    pub fn threads(&self) -> Result<Vec<Pid>, SnapshotError> {
        let tasks =
            fs::read_dir(self.path("task")).map_err(|cause| self.error("threads", cause))?;
        let mut threads: Vec<Pid> = tasks
            .filter_map(|task| task.ok()?.file_name().to_str()?.parse().ok())
            .map(Pid::from_raw)
            .collect();
        threads.sort_by_key(|&thread| (thread != self.thread, thread));
        Ok(threads)
    }

    pub fn exited(&self) -> SnapshotError {
        SnapshotError::Exited(self.pid)
    }

    pub fn error(&self, what: &'static str, cause: impl Into<io::Error>) -> SnapshotError {
        let cause = cause.into();
        match cause.raw_os_error().map(Errno::from_raw) {
            Some(Errno::ENOENT | Errno::ESRCH) => self.exited(),
            Some(Errno::EPERM | Errno::EACCES) => {
                SnapshotError::NotPermitted { pid: self.pid, advice: self.obstacles().advice() }
            }
            _ => SnapshotError::Read { pid: self.pid, what, cause },
        }
    }

    fn obstacles(&self) -> Obstacles {
        let me = std::process::id();
        let owner = status_field(self.pid, "Uid");
        Obstacles {
            is_caller: self.pid == me,
            tracer: self.status_number("TracerPid").filter(|&tracer| tracer != 0),
            other_owner: owner.filter(|owner| status_field(me, "Uid").as_ref() != Some(owner)),
            ptrace_scope: fs::read_to_string(PTRACE_SCOPE).ok().and_then(|s| s.trim().parse().ok()),
        }
    }
}

/// The PID namespace of a process. A JVM knows its threads by the ids that they have there.
#[derive(Clone, Copy)]
pub(super) struct Namespace {
    /// How far it lies below that of procfs.
    depth: usize,
}

impl Namespace {
    /// The id in this namespace of the thread that procfs calls `id`, unless it is outside.
    pub fn id_of(self, id: u32) -> Option<u32> {
        match self.depth {
            0 => Some(id),
            depth => status_words(id, "NSpid").get(depth)?.parse().ok(),
        }
    }
}

/// Whether a thread is gone, or is only waiting to be reaped.
pub(super) fn has_exited(thread: Pid) -> bool {
    let state = status_field(thread.as_raw().cast_unsigned(), "State");
    matches!(state.as_deref(), None | Some("Z" | "X"))
}

fn status_field(id: u32, key: &str) -> Option<String> {
    status_words(id, key).into_iter().next()
}

/// The words of a line of `/proc/ID/status`: none if there is no such thread or line.
fn status_words(id: u32, key: &str) -> Vec<String> {
    let status = fs::read(format!("/proc/{id}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let value = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
    value.unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

/// What may have made the kernel refuse, since it answers every case with the same error.
#[derive(Default)]
struct Obstacles {
    is_caller: bool,
    tracer: Option<u32>,
    other_owner: Option<String>,
    ptrace_scope: Option<u8>,
}

impl Obstacles {
    fn advice(&self) -> String {
        match self {
            Self { is_caller: true, .. } => "a process cannot take its own snapshot".into(),
            Self { tracer: Some(tracer), .. } => {
                format!("process {tracer} is tracing it already; detach that debugger first")
            }
            Self { ptrace_scope: Some(3), .. } => {
                "kernel.yama.ptrace_scope is 3, which forbids all tracing until the next boot"
                    .into()
            }
            Self { other_owner: Some(owner), .. } => format!(
                "it belongs to user {owner}; run as root with CAP_SYS_PTRACE, \
                 or as that user if kernel.yama.ptrace_scope is 0"
            ),
            Self { ptrace_scope: Some(scope @ 1..), .. } => format!(
                "kernel.yama.ptrace_scope is {scope}; run as root with CAP_SYS_PTRACE, \
                 or after `sysctl kernel.yama.ptrace_scope=0`"
            ),
            _ => "this needs CAP_SYS_PTRACE; run as root, and start a container with \
                  `--cap-add SYS_PTRACE`"
                .into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Obstacles;

    #[test]
    fn advice_names_the_setting() {
        let scope = |scope| Obstacles { ptrace_scope: Some(scope), ..Obstacles::default() };
        assert!(scope(0).advice().contains("--cap-add SYS_PTRACE"));
        assert!(scope(1).advice().contains("sysctl kernel.yama.ptrace_scope=0"));
        assert!(scope(3).advice().contains("until the next boot"));
        assert!(Obstacles { tracer: Some(77), ..scope(1) }.advice().contains("process 77"));
        let foreign = Obstacles { other_owner: Some("1000".into()), ..scope(1) };
        assert!(foreign.advice().contains("user 1000"));
    }
}
