//! What language runtimes say when a program dies or cannot start.
//!
//! Several of them then exit with 1 or 2, which the protocol gives a meaning, so only their words
//! tell a crash from a refusal. A runtime that dies with any other status needs no entry here.

/// The texts that a line holds, in order. The first must start the line, and may be empty.
type Signature = &'static [&'static str];

/// What the shell prints in place of starting a decoder whose memory it cannot cap.
pub(super) const CANNOT_CAP: &str =
    "its memory cannot be capped above the hard limit of ulimit -d; give a lower --max-memory";

const NEVER_STARTED: &[Signature] = &[
    &[CANNOT_CAP],
    &["", ": error while loading shared libraries: "],
    &["", "sh: 0: cannot open "],
    &["", "python", ": can't open file "],
    &["", "python", ": No module named "],
    &["Error: Could not find or load main class "],
    &["Error: Unable to access jarfile "],
    &["Error: Cannot find module "],
    &["Can't open perl script "],
    &["ruby: No such file or directory -- "],
];

/// What shells and `env` say with status 126 or 127.
const CANNOT_EXECUTE: &[Signature] = &[
    &["", "not found"],
    &["", ": No such file or directory"],
    &["", ": Permission denied"],
    &["", ": Exec format error"],
    &["", ": cannot execute"],
];

/// The deaths that end with status 2.
const STATUS_2: &[Signature] = &[
    // Go
    &["panic: runtime error: "],
    &["runtime stack:"],
    // OCaml, Haskell and Fortran
    &["Fatal error: exception "],
    &["", ": Stack space overflow: "],
    &["Fortran runtime error: "],
    // Perl, whose status is the last errno. A deliberate message has no place added.
    &["", " at ", ".pl line "],
    &["", " at ", ".pm line "],
    &["", " at -e line "],
    // dash, bash and awk
    &["", ": Syntax error: "],
    &["", ": syntax error near unexpected token "],
    &["", ": syntax error: unexpected end of file"],
    &["", ": arithmetic expression: "],
    &["", ": parameter not set"],
    &["awk: run time error: "],
    &["", "awk: ", "fatal: "],
];

/// Go names the cause and then lists its goroutines. A refusal may well do one of the two.
const GO_CAUSE: &[Signature] = &[&["panic: "], &["fatal error: "], &["SIG", ": "]];
const GO_STACK: &[Signature] = &[&["goroutine ", " [", "]:"]];

/// The deaths that end with status 1, which can come after a report.
const STATUS_1: &[Signature] = &[
    &["Exception in thread \"main\" "],
    &["Node.js v"],
    &["==", "==ERROR: ", "Sanitizer"],
    &["", ".rb:", ":in ", "Error)"],
];

/// Python prints this for an uncaught exception, and also when a program logs one that it caught.
const TRACEBACK: &[Signature] = &[&["Traceback (most recent call last):"]];

/// Whether the decoder's own code never ran, given that it printed nothing on stdout.
pub(super) fn never_started(status: i32, stderr: &str) -> bool {
    let cannot_execute = matches!(status, 126 | 127) && find(CANNOT_EXECUTE, stderr).is_some();
    cannot_execute || (status != 0 && find(NEVER_STARTED, stderr).is_some())
}

/// The line that shows that status 2 was a crash, and no refusal.
pub(super) fn crash_with_status_2(stderr: &str) -> Option<&str> {
    find(GO_STACK, stderr).and(find(GO_CAUSE, stderr)).or_else(|| find(STATUS_2, stderr))
}

/// The line that shows that status 1 was a crash, though a report was printed.
pub(super) fn crash_with_status_1(stderr: &str, lists_problems: bool) -> Option<&str> {
    find(STATUS_1, stderr).or_else(|| find(TRACEBACK, stderr).filter(|_| !lists_problems))
}

fn find<'a>(signatures: &[Signature], stderr: &'a str) -> Option<&'a str> {
    let has = |line: &str, signature: Signature| {
        let mut rest = line.strip_prefix(signature[0]);
        for text in &signature[1..] {
            rest = rest.and_then(|rest| Some(rest.split_once(text)?.1));
        }
        rest.is_some()
    };
    stderr.lines().find(|line| signatures.iter().any(|signature| has(line, signature)))
}
