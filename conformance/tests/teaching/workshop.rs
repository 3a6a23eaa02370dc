//! A scratch folder in which the three tools are on the path.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use assert_cmd::assert::{Assert, OutputAssertExt};
use tempfile::TempDir;
use zgc_sim::Truth;

/// Naming this test gives the features of `cargo test --workspace`, after which nothing is rebuilt.
static SEARCH_PATH: LazyLock<OsString> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--bins", "--test", "teaching", "--message-format=json"]);
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    let messages = stdout(cargo.assert().success());
    let folders = messages.lines().filter_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        let program = Path::new(message["executable"].as_str()?);
        Some(program.parent().filter(|_| message["profile"]["test"] == false)?.to_owned())
    });
    let folders: BTreeSet<_> = folders.collect();
    let inherited = env::var_os("PATH").unwrap_or_default();
    env::join_paths(folders.into_iter().chain(env::split_paths(&inherited))).unwrap()
});

pub struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a line of shell.
    pub fn attempt(&self, line: &str) -> Assert {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(&self.0).env("PATH", &*SEARCH_PATH);
        shell.assert().append_context("command", line.to_owned())
    }

    /// Runs a line of shell that must succeed, and gives its output.
    pub fn run(&self, line: &str) -> String {
        stdout(self.attempt(line).success())
    }

    /// Runs a line of shell that must end with status 2, and gives its complaint.
    pub fn refusal(&self, line: &str) -> String {
        let outcome = self.attempt(line).code(2).stdout("");
        String::from_utf8_lossy(&outcome.get_output().stderr).into_owned()
    }

    /// Writes the folder `trace` and the page `page.html`, and gives the truth of each step.
    pub fn explore_trace(&self, layout: &str, scenario: &str) -> Vec<Truth> {
        self.run(&format!("zgc-sim trace -o trace --layout {layout} --scenario {scenario}"));
        self.run("zgc-agent explore trace -o page.html");
        let fixtures = (0..).map(|step| self.path(&format!("trace/{step:03}")));
        fixtures.take_while(|path| path.exists()).map(|path| Truth::read(path).unwrap()).collect()
    }
}

pub fn stdout(outcome: Assert) -> String {
    String::from_utf8(outcome.get_output().stdout.clone()).unwrap()
}
