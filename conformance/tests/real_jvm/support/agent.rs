//! Runs the `zgc-agent` program, as a user would.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use zgc_agent::report::Hex;

use super::cache::Cache;
use super::{Histogram, run};

/// The program that `ZGC_AGENT` names, or else the one that cargo builds from this checkout.
pub fn agent_program() -> &'static Path {
    static NAMED: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let program = PathBuf::from(env::var_os("ZGC_AGENT")?);
        Some(program.canonicalize().expect("ZGC_AGENT names a file, by its absolute path"))
    });
    NAMED.as_deref().unwrap_or_else(|| program("zgc-agent"))
}

/// Builds the program of a package of this workspace, with the profile of the caller.
pub fn program(package: &'static str) -> &'static Path {
    static BUILT: Cache<&str, PathBuf> = Cache::new();
    BUILT.get(package, || {
        let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--message-format=json", "--workspace", "--bin", package]);
        cargo.args(["--profile", profile]);
        // With the features of the benchmark that calls this, the libraries are not built again.
        cargo.args(["--bench", "compare"].iter().filter(|_| !cfg!(debug_assertions)));
        let executable = |line| {
            let message: serde_json::Value = serde_json::from_str(line).ok()?;
            message["executable"].as_str().map(PathBuf::from).filter(|path| path.ends_with(package))
        };
        run(&mut cargo).lines().find_map(executable).expect("cargo built a program")
    })
}

/// Runs `zgc-agent COMMAND CORE ARGUMENTS...`.
pub fn agent(command: &str, core: &Path, arguments: &[&str]) -> Answer {
    let output = Command::new(agent_program()).arg(command).arg(core).args(arguments).output();
    let output = output.unwrap();
    Answer {
        command: format!("zgc-agent {command} {} {}", core.display(), arguments.join(" ")),
        status: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// The output of `zgc-agent forwarding`.
pub fn tables(core: &Path) -> Vec<Table> {
    #[derive(Deserialize)]
    struct Tables {
        forwarding: Vec<Table>,
    }
    agent("forwarding", core, &["--json"]).json::<Tables>().forwarding
}

#[derive(Deserialize)]
pub struct Table {
    pub address: Hex,
    pub start: Hex,
    pub alignment_shift: u32,
    pub slot_count: usize,
    pub entries: Vec<Entry>,
}

#[derive(Deserialize)]
pub struct Entry {
    pub from: Hex,
    pub slot: usize,
}

pub struct Answer {
    command: String,
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Answer {
    /// The output of a run that must have been complete and clean.
    #[track_caller]
    pub fn clean(self) -> String {
        self.assert_status(&[0]);
        self.stdout
    }

    #[track_caller]
    pub fn json<T: DeserializeOwned>(self) -> T {
        serde_json::from_str(&self.clean()).unwrap()
    }

    #[track_caller]
    pub fn histogram(self) -> Histogram {
        Histogram::parse(&self.clean())
    }

    /// Demands one of these exit statuses, and each of `phrases` in the diagnostics.
    #[track_caller]
    pub fn assert_says(&self, statuses: &[i32], phrases: &[&str]) {
        self.assert_status(statuses);
        for phrase in phrases {
            let Self { command, stderr, .. } = self;
            assert!(stderr.contains(phrase), "{command} did not say {phrase:?}:\n{stderr}");
        }
    }

    #[track_caller]
    fn assert_status(&self, expected: &[i32]) {
        let Self { command, status, stdout, stderr } = self;
        let opening: Vec<_> = stdout.lines().take(10).collect();
        assert!(
            status.is_some_and(|status| expected.contains(&status)),
            "{command} ended with {status:?}, not {expected:?}\n{}\n{stderr}",
            opening.join("\n")
        );
    }
}
