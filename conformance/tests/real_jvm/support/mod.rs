//! Starts real JVMs, takes their cores, and runs the agent on them.

pub mod agent;
mod cache;
mod capture;
mod histogram;
mod jdk;
mod jvm;
mod state;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

pub use agent::{agent, agent_program, tables};
pub use capture::{Caught, Idle, caught, idle};
pub use histogram::Histogram;
pub use jdk::{Config, Jdk, classes};
pub use jvm::{Jvm, Launch, kernel_core};
pub use state::State;

/// Makes a module `$test` with one ignored test for each configuration, which calls `$test`.
///
/// `on_each!(check)` covers all configurations, and `on_each!(check: jdk17, jdk25)` those named.
/// Those after `; long:` go in a module `long`, which CI's default run skips.
macro_rules! on_each {
    ($test:ident) => {
        $crate::support::on_each!($test: jdk11, jdk17, jdk21x, jdk21z, jdk24, jdk25, jdk25_compact,
            jdk26, jdk27, jdk28;
            long: jdk20, jdk22x, jdk22z, jdk23x, jdk23z, jdk25_uncompressed, jdk26_compact,
            jdk27_plain, jdk28_plain, jdk28_preview);
    };
    // The default run has the newest release, and the long one all since 26 and any that follow.
    ($test:ident: $($config:ident),+; and newer $(, $long:ident)*) => {
        $crate::support::on_each!($test: $($config),+, jdk28;
            long: $($long,)* jdk26, jdk26_compact, jdk27, jdk27_plain, jdk28_plain, jdk28_preview);
    };
    ($test:ident: $($config:ident),* $(; long: $($long:ident),+)?) => {
        mod $test {
            use super::$test as check;
            $crate::support::on_each!(@tests $($config),*);
            $(mod long {
                use super::check;
                $crate::support::on_each!(@tests $($long),+);
            })?
        }
    };
    (@tests $($config:ident),*) => {
        $(
            #[test]
            #[ignore = "needs JDKs: see docs/support.md"]
            fn $config() {
                check($crate::support::Config::named(stringify!($config)));
            }
        )*
    };
}
pub(crate) use on_each;

/// An empty folder under `target/tmp`. It stays until the next run, for looking into failures.
pub fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("real_jvm").join(name);
    match fs::remove_dir_all(&folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => panic!("{error}"),
        _ => fs::create_dir_all(&folder).unwrap(),
    }
    folder
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|s| String::from_utf8_lossy(s));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}

/// A gdb that carries out `script`, and lets a JVM have the faults that it provokes on purpose.
pub fn gdb(script: &[&str]) -> Command {
    let settings = [
        "set debuginfod enabled off",
        "set breakpoint pending on",
        "set disable-randomization off",
        "set print thread-events off",
        "handle SIGSEGV SIGILL SIGUSR2 nostop noprint pass",
    ];
    let mut gdb = Command::new("gdb");
    gdb.args(["-batch", "-nx"]).args(settings.iter().flat_map(|setting| ["-iex", setting]));
    gdb.args(script.iter().flat_map(|command| ["-ex", command]));
    gdb
}

/// A sparse copy of `core` in `folder`, for a test to change.
pub fn copy_of(core: &Path, folder: &Path) -> PathBuf {
    let copy = folder.join("core");
    run(Command::new("cp").arg("--sparse=always").arg(core).arg(&copy));
    copy
}
