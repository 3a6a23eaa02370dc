//! A decoder in any language: a command that prints a report.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zgc_agent::report::{Problem, Report};

use super::process::{self, Output};
use super::{Decoder, Failure, Input, parse, stderr};
use crate::{Error, text};

const CORE: &str = "{core}";
const DIR: &str = "{dir}";
const SECTIONS: &str = "{sections}";

/// Exit statuses of the protocol.
const CLEAN: i32 = 0;
const DAMAGED: i32 = 1;
const REFUSED: i32 = 2;
/// Characters of the line of stderr that shows a crash.
const QUOTED: usize = 200;

/// A command that prints a report on stdout.
#[derive(Clone, Debug)]
pub struct CommandDecoder {
    program: String,
    arguments: Vec<String>,
}

impl CommandDecoder {
    /// Splits `line` into words as a shell would, without running one.
    ///
    /// Within a word, `{core}` becomes the path of the core, `{dir}` its folder, and `{sections}`
    /// the sections asked for, joined by commas. With neither path, the core is the last argument.
    pub fn new(line: &str) -> Result<Self, Error> {
        let bad = |reason: String| Error::Decoder { decoder: line.to_owned(), reason };
        let mut words =
            shell_words::split(line).map_err(|error| bad(error.to_string()))?.into_iter();
        let program = words.next().ok_or_else(|| bad("the command is empty".into()))?;
        let mut arguments: Vec<String> = words.collect();
        if !is_runnable(&program) {
            return Err(bad(format!("`{program}` is no executable file, and is not on the PATH")));
        }
        if let Some(word) = arguments.iter().find(|word| ["|", ">", "<", "&&"].contains(&&***word))
        {
            let example = r#"sh -c 'first "$1" | second' - {core}"#;
            return Err(bad(format!("`{word}` needs a shell, as in: {example}")));
        }
        if !arguments.iter().any(|word| word.contains(CORE) || word.contains(DIR)) {
            arguments.push(CORE.into());
        }
        Ok(Self { program, arguments })
    }
}

#[cfg(unix)]
fn executable(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn executable(path: &Path) -> bool {
    path.is_file() || path.with_added_extension(std::env::consts::EXE_EXTENSION).is_file()
}

fn is_runnable(program: &str) -> bool {
    if program.contains(std::path::is_separator) {
        return executable(program.as_ref());
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|dir: PathBuf| executable(&dir.join(program)))
}

/// Fills in the placeholders in one pass, so that a path that holds one stays as it is.
fn expand(mut word: &str, values: &[(&str, OsString)]) -> OsString {
    let mut expanded = OsString::new();
    while let Some((at, name, value)) =
        values.iter().filter_map(|(name, value)| Some((word.find(name)?, name, value))).min()
    {
        expanded.push(&word[..at]);
        expanded.push(value);
        word = &word[at + name.len()..];
    }
    expanded.push(word);
    expanded
}

impl Decoder for CommandDecoder {
    fn decode(&self, input: &Input) -> Result<Report, Failure> {
        let sections: Vec<_> = input.sections().iter().map(|section| section.name()).collect();
        let values = [
            (CORE, input.core().into()),
            (DIR, input.dir().into()),
            (SECTIONS, sections.join(",").into()),
        ];
        let mut command = process::command(&self.program, input.limits());
        command.args(self.arguments.iter().map(|word| expand(word, &values)));
        interpret(&process::run(&mut command, input)?, input.limits().output)
    }

    fn keeps_time(&self) -> bool {
        true
    }
}

fn interpret(output: &Output, limit: u64) -> Result<Report, Failure> {
    let (status, said) = (output.status, output.last_words());
    let crash = |what: &str| Failure::Crash(format!("{status}{what}\n{said}").trim().to_owned());
    let died = |line| crash(&format!(", from its runtime: {}", text::shorten(line, QUOTED)));
    match status.code() {
        Some(CLEAN) => parse::parse_within(&output.stdout, limit),
        // Python and Java exit with 1 on an uncaught exception, so that alone is no diagnosis.
        Some(DAMAGED) => {
            let report = parse::parse_within(&output.stdout, limit);
            let mut report = report.map_err(|_| crash(", without a report"))?;
            let lists_problems = !report.problems.is_empty();
            if let Some(line) = stderr::crash_with_status_1(&output.stderr, lists_problems) {
                return Err(died(line));
            }
            if !lists_problems {
                let kind = "exit-status-1".to_owned();
                report.problems.push(Problem { kind, address: None, message: said.to_owned() });
            }
            Ok(report)
        }
        Some(REFUSED) if said.is_empty() => Err(crash(", without a reason on stderr")),
        Some(REFUSED) => Err(stderr::crash_with_status_2(&output.stderr)
            .map_or_else(|| Failure::Refusal(said.to_owned()), died)),
        _ => Err(crash("")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_never_expanded_again() {
        let values = [(CORE, "/a {dir}/core".into()), (DIR, "/a".into())];
        assert_eq!(expand("--in={core}:{dir}", &values), "--in=/a {dir}/core:/a");
    }
}
