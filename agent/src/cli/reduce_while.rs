//! `zgc-agent reduce --while`: running the user's command on each candidate.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use indicatif::HumanBytes;
use signal_hook::consts::{SIGINT, SIGTERM};
use zgc_agent::reduce::{Reduced, Reducer, Verdict};

use super::draft::Draft;
use super::outcome::{Failure, note};

const CORE: &str = "{core}";
/// The longest pause between two looks at the command.
const TICK: Duration = Duration::from_millis(20);

/// Why a shrink ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// No one part can be left out.
    Minimal,
    OutOfTime,
    Interrupted,
}

pub struct Shrink<'a> {
    pub command: &'a str,
    pub limit: Duration,
    pub timeout: Duration,
}

impl Shrink<'_> {
    /// Each improvement replaces `output` at once, so even a kill leaves the best so far.
    pub fn run(
        &self,
        reducer: &Reducer<'_>,
        original: &Path,
        output: &Path,
    ) -> Result<(Reduced, End), Failure> {
        let failed =
            |cause: io::Error| Failure::new(format_args!("cannot go on shrinking: {cause}"));
        let mut session =
            Session { shrink: self, started: Instant::now(), stop: Arc::default(), runs: 0 };
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, session.stop.clone()).map_err(failed)?;
        }
        // A pipe cannot be read again.
        if original.is_file() {
            session.check_original(original).map_err(failed)??;
        }

        let folder = tempfile::Builder::new().prefix("zgc-reduce-").tempdir().map_err(failed)?;
        let (candidate, mut error) = (folder.path().join("core"), None);
        let best = reducer.shrink(|stage, reduced| {
            session.judge(stage, reduced, &candidate, output).unwrap_or_else(|cause| {
                error = Some(cause);
                Verdict::Stop
            })
        });
        error.map_or(Ok(()), |cause| Err(failed(cause)))?;

        let end = session.end().unwrap_or(End::Minimal);
        let best = best.ok_or_else(|| Failure::new(match end {
            End::Minimal => {
                "the command exits 0 on the original, but on no reduced core, not even one with every \
                 object; it needs something that is never copied, such as a string or a register"
            }
            _ => "the shrinking ended before any reduced core made the command exit 0; give it more --seconds",
        }))?;
        note(format_args!(
            "{} after {} runs of the command",
            match end {
                End::Minimal => "nothing more can be left out",
                End::OutOfTime => "the time is up, so this is the best so far",
                End::Interrupted => "interrupted, so this is the best so far",
            },
            session.runs
        ));
        Ok((best, end))
    }
}

struct Session<'a> {
    shrink: &'a Shrink<'a>,
    started: Instant,
    stop: Arc<AtomicBool>,
    runs: u64,
}

impl Session<'_> {
    fn end(&self) -> Option<End> {
        let is_late = self.started.elapsed() >= self.shrink.limit;
        let interrupted = self.stop.load(Ordering::Relaxed).then_some(End::Interrupted);
        interrupted.or(is_late.then_some(End::OutOfTime))
    }

    fn check_original(&mut self, core: &Path) -> io::Result<Result<(), Failure>> {
        let outcome = match self.test(&std::path::absolute(core)?)? {
            Some(status) if status.success() => return Ok(Ok(())),
            Some(status) => format!("ends with {status}; run it by hand to see why"),
            None => "did not end in time; raise --timeout and --seconds".to_owned(),
        };
        Ok(Err(Failure::new(format_args!(
            "the command must exit 0 on the original core, but {outcome}"
        ))))
    }

    fn judge(
        &mut self,
        stage: &str,
        reduced: &Reduced,
        candidate: &Path,
        output: &Path,
    ) -> io::Result<Verdict> {
        if self.end().is_some() {
            return Ok(Verdict::Stop);
        }
        fs::write(candidate, &reduced.core)?;
        if !self.test(candidate)?.is_some_and(|status| status.success()) {
            return Ok(Verdict::Dull);
        }
        let draft = Draft::create(output)?;
        draft.file().write_all(&reduced.core)?;
        draft.publish(output)?;
        let (it, size) = (&reduced.inventory, HumanBytes(reduced.core.len() as u64));
        note(format_args!(
            "{:>4} s, run {:>3}: {size}; threads {}, objects {}, pages {}, classes {}; leaving out {stage}",
            self.started.elapsed().as_secs(),
            self.runs,
            it.threads,
            it.objects,
            it.pages,
            it.classes,
        ));
        Ok(Verdict::Interesting)
    }

    /// Runs the command. `None` if it had to be ended.
    fn test(&mut self, core: &Path) -> io::Result<Option<ExitStatus>> {
        let (command, path) = (self.shrink.command, core.to_string_lossy());
        let path = shell_words::quote(&path);
        let line = match command.contains(CORE) {
            true => command.replace(CORE, &path),
            false => format!("{command} {path}"),
        };
        let mut shell = Command::new("sh");
        shell.args(["-c", &line]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut shell, 0);
        let (mut group, started) = (Group(shell.spawn()?), Instant::now());
        self.runs += 1;
        while self.end().is_none() && started.elapsed() < self.shrink.timeout {
            if let Some(status) = group.0.try_wait()? {
                return Ok(Some(status));
            }
            thread::sleep((started.elapsed() / 8).min(TICK));
        }
        Ok(None)
    }
}

/// A child that leads a process group, all of which ends with this value.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // Each fails only if there is nothing left to end.
        #[cfg(target_os = "linux")]
        {
            use nix::sys::signal::{Signal, killpg};
            let _ = killpg(nix::unistd::Pid::from_raw(self.0.id().cast_signed()), Signal::SIGKILL);
        }
        let _ = (self.0.kill(), self.0.wait());
    }
}
