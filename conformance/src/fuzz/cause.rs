//! Telling whether two failures are one bug.

use std::fmt;

use crate::cases::{Fixture, Harm};
use crate::compare::{Judgement, Verdict, witness};
use crate::report::Section;
use crate::text::shorten;

/// What runtimes say when they get no more memory, in lower case.
const OUT_OF_MEMORY: [&str; 7] = [
    "memoryerror",
    "memory allocation of",
    "bad_alloc",
    "out of memory",
    "cannot allocate memory",
    "insufficient memory",
    "outofmemory",
];
const LONGEST_PLACE: usize = 160;

/// How a decoder fails on a damaged core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Symptom {
    /// It died.
    Crash,
    /// It ran out of time.
    Hang,
    /// It died for want of memory.
    MemoryBlowUp,
    /// It gave a wrong report as a clean one, or lost objects that it was to recover.
    WrongAnswer,
    /// What it printed is no report.
    UnreadableOutput,
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Crash => "crash",
            Self::Hang => "hang",
            Self::MemoryBlowUp => "memory blow-up",
            Self::WrongAnswer => "wrong answer",
            Self::UnreadableOutput => "unreadable output",
        })
    }
}

/// What the failures of one group have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Cause {
    pub symptom: Symptom,
    /// Where in the decoder it went wrong, or else in which section, if either is known.
    place: Option<String>,
    /// The damage, where the place does not tell bugs apart.
    damage: Vec<String>,
}

impl Cause {
    /// `None` if the decoder passed.
    pub fn of(fixture: &Fixture, asked: &[Section], judgement: &Judgement) -> Option<Self> {
        let said = judgement.details.last().map_or("", String::as_str);
        let is_starved = OUT_OF_MEMORY.iter().any(|it| said.to_lowercase().contains(it));
        let symptom = match judgement.verdict {
            Verdict::Pass => return None,
            Verdict::Crash if is_starved => Symptom::MemoryBlowUp,
            Verdict::Crash => Symptom::Crash,
            Verdict::Timeout => Symptom::Hang,
            Verdict::WrongAnswer | Verdict::Refusal => Symptom::WrongAnswer,
            Verdict::UnreadableOutput => Symptom::UnreadableOutput,
        };
        let pieces = || fixture.harm().map(Harm::names).unwrap_or_default();
        let (place, damage) = match (symptom, place_of_death(said)) {
            // One missing check lets many wounds through, and the agent has one name for them all.
            (Symptom::WrongAnswer, _) => (
                judgement.sections.first().map(|section| format!("in {section}")),
                witness(fixture, asked).map_or_else(pieces, |problem| vec![problem.kind]),
            ),
            (Symptom::Crash | Symptom::MemoryBlowUp, Some(place)) => (Some(place), Vec::new()),
            _ => (None, pieces()),
        };
        Some(Self { symptom, place, damage })
    }

    /// Whether `other` is this failure, perhaps with more damage than it needs.
    pub fn explains(&self, other: &Self) -> bool {
        self.is_like(other) && self.damage.iter().all(|piece| other.damage.contains(piece))
    }

    /// Whether the decoder fails in the same way, whatever the damage.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.symptom, &self.place) == (other.symptom, &other.place)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let damage = Some(&self.damage).filter(|it| !it.is_empty());
        let damage = damage.map(|pieces| format!("on {}", pieces.join(" and ")));
        let words: Vec<_> = self.place.iter().cloned().chain(damage).collect();
        f.write_str(&words.join(", "))
    }
}

/// The kind of error and the innermost frame, from what a dying runtime printed.
fn place_of_death(said: &str) -> Option<String> {
    let lines = || said.lines().map(str::trim);
    let is_error =
        |word: &&str| ["Error", "Exception"].iter().any(|end| word.ends_with(end) && word != end);
    let python = || {
        let frame = lines().rev().find_map(|line| line.strip_prefix("File \""))?;
        let error = lines().next_back()?.split(':').next()?;
        Some(format!("{error} at {}", frame.rsplit('/').next()?.replace('"', "")))
    };
    let rust = || {
        let place = lines().find_map(|line| line.split_once("panicked at "))?.1;
        Some(format!("panic at {}", place.trim_end_matches(':')))
    };
    // Java, JavaScript and C# list the innermost frame first, as Go and the sanitizers do.
    let others = || {
        let is_frame = |line: &&str| ["at ", "#0 "].iter().any(|it| line.starts_with(it));
        let frame = lines().find(|line| is_frame(line) || line.contains(".go:"))?;
        let words = frame.split(' ').filter(|word| !word.trim_start_matches('+').starts_with("0x"));
        let error = said.split([' ', ':', '\n']).find(is_error);
        Some(error.into_iter().chain(words).collect::<Vec<_>>().join(" "))
    };
    // A decoder in this process leaves only its message, whose numbers come from the core.
    let message = || Some(said.strip_prefix("panicked: ")?.replace(char::is_numeric, ""));
    let place = python().or_else(rust).or_else(others).or_else(message)?;
    Some(shorten(&place, LONGEST_PLACE).into_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_place_of_a_crash_leaves_out_what_the_core_decides() {
        for (said, place) in [
            (
                "Traceback:\n File \"/a/d.py\", line 9, in main\n File \"/a/d.py\", line 4, in u64\n\
                 x\nKeyError: 77",
                Some("KeyError at d.py, line 4, in u64"),
            ),
            ("thread 'main' (7) panicked at src/a.rs:3:5:\nindex 9", Some("panic at src/a.rs:3:5")),
            (
                "Exception in thread \"main\" a.BadException: 0x7\n\tat a.B.c(B.java:2)\n\tat a.B.d",
                Some("a.BadException at a.B.c(B.java:2)"),
            ),
            ("panic: x\n\nmain.f(0x9)\n\t/a/m.go:8 +0x1d", Some("/a/m.go:8")),
            ("signal: 11 (SIGSEGV)", None),
        ] {
            assert_eq!(super::place_of_death(said).as_deref(), place);
        }
    }
}
