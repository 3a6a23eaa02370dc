//! `zgc-agent snapshot`

use std::io::Write;
use std::path::PathBuf;

use super::outcome::{Failure, Outcome};

/// Write a core of a running JVM, which then runs on
#[derive(clap::Args)]
pub struct Args {
    /// The process; `jcmd -l` lists the running JVMs
    pid: u32,
    /// The core to write, readable by its owner alone
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    #[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
    pub fn run(self, _: &mut dyn Write) -> Outcome {
        Err(Failure::new(
            "`snapshot` needs Linux, on x86-64 or AArch64; run it on the JVM's machine and copy the core",
        ))
    }

    #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        use indicatif::{HumanBytes, ProgressBar};

        use super::outcome::{Status, note, write_json};

        let bar = ProgressBar::no_length();
        let written = zgc_agent::snapshot::write(self.pid, &self.output, |done, total| {
            bar.set_length(total.div_ceil(1 << 20));
            bar.set_position(done.div_ceil(1 << 20));
        });
        bar.finish_and_clear();
        let snapshot = written.map_err(Failure::new)?;

        let pause_ms = snapshot.pause.as_secs_f64() * 1e3;
        if self.json {
            let facts = serde_json::json!({
                "pause_ms": pause_ms,
                "threads": snapshot.threads,
                "file_bytes": snapshot.file_bytes,
                "stored_bytes": snapshot.stored_bytes,
                "unreadable_bytes": snapshot.unreadable_bytes,
            });
            write_json(out, &facts)?;
        } else {
            let (stored, length) = (snapshot.stored_bytes, snapshot.file_bytes);
            writeln!(out, "Process {} stood still for {pause_ms:.1} ms.", self.pid)?;
            writeln!(
                out,
                "Wrote {}: {} threads, {} on disk, {} with holes.",
                self.output.display(),
                snapshot.threads,
                HumanBytes(stored),
                HumanBytes(length)
            )?;
        }
        if snapshot.unreadable_bytes == 0 {
            return Ok(Status::Clean);
        }
        note(format_args!(
            "warning: the kernel would not read {} of mapped memory, which the core records as absent",
            HumanBytes(snapshot.unreadable_bytes)
        ));
        Ok(Status::Finding)
    }
}
