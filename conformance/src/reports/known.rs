//! The list of cases that a decoder is known to fail.

use std::path::Path;
use std::str::FromStr;

use zgc_agent::report::Section;

use crate::cases::Pattern;
use crate::compare::Judgement;
use crate::text::printable;
use crate::{Error, files};

/// The first line of a list that this release writes. A list without it is of this version too.
pub(super) const HEADER: &str = "# zgc-conformance known failures, version 1";

/// Cases that are expected to fail. One that passes then fails the run, so the list stays true.
///
/// Each line has a case name or a glob, then perhaps the sections that are wrong, then perhaps a
/// `#` comment. With sections, a failure of any other kind is still news. Letter case is ignored.
///
/// ```
/// let known: zgc_conformance::KnownFailures = "
///     jdk11/*                            # not supported yet
///     jdk17/stale-root  roots,objects    # forwarding is ignored
/// ".parse()?;
/// # Ok::<(), zgc_conformance::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct KnownFailures(Vec<Entry>);

#[derive(Clone, Debug)]
struct Entry {
    pattern: Pattern,
    /// Empty for a failure of any kind.
    sections: Vec<Section>,
}

/// What the list says of a case.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Expectation {
    /// It is not listed, or it fails in a way that is not.
    Unlisted,
    /// It fails just as listed.
    Met,
    /// It passes, or one of its listed sections does.
    NowPasses,
}

impl KnownFailures {
    /// Reads a list from a file, with or without a byte order mark or CRLF.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        files::read_text(path.as_ref())?.parse()
    }

    /// Holds the judgement of `case` on the sections `asked` against the list.
    pub(crate) fn expectation(
        &self,
        case: &str,
        asked: &[Section],
        judgement: &Judgement,
    ) -> Expectation {
        let entries: Vec<_> = self.0.iter().filter(|entry| entry.pattern.matches(case)).collect();
        if entries.iter().any(|entry| entry.sections.is_empty()) {
            return if judgement.passed() { Expectation::NowPasses } else { Expectation::Met };
        }
        let sections = entries.iter().flat_map(|entry| &entry.sections);
        let listed: Vec<_> = sections.filter(|section| asked.contains(section)).collect();
        let wrong = &judgement.sections;
        let is_news = wrong.iter().any(|section| !listed.contains(&section))
            || (wrong.is_empty() && !judgement.passed());
        if listed.is_empty() || is_news {
            Expectation::Unlisted
        } else if listed.iter().all(|section| wrong.contains(section)) {
            Expectation::Met
        } else {
            Expectation::NowPasses
        }
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.0.iter().map(|entry| &entry.pattern)
    }
}

impl FromStr for KnownFailures {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut entries = Vec::new();
        for (index, line) in text.split(['\n', '\r']).enumerate() {
            let entry = parse_line(&line.to_lowercase()).map_err(|reason| printable(&reason));
            entries
                .extend(entry.map_err(|reason| Error::KnownFailures { line: index + 1, reason })?);
        }
        Ok(Self(entries))
    }
}

fn parse_line(line: &str) -> Result<Option<Entry>, String> {
    let line = line.trim();
    let (stem, ours) = HEADER.rsplit_once(' ').unwrap_or_default();
    let version = line.strip_prefix(stem).and_then(|rest| rest.split_whitespace().next());
    if let Some(version) = version.filter(|theirs| *theirs != ours) {
        return Err(format!("the list has version {version}; upgrade zgc-conformance to read it"));
    }
    let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
    let Some(pattern) = words.next() else { return Ok(None) };
    let sections = words.flat_map(|word| word.split(',')).filter(|name| !name.is_empty());
    let sections = sections.map(Section::from_str).collect::<Result<_, _>>();
    Ok(Some(Entry {
        pattern: pattern.parse().map_err(|error: Error| error.to_string())?,
        sections: sections.map_err(|error| format!("{error}. A comment starts with #"))?,
    }))
}

#[cfg(test)]
mod tests {
    use Expectation::{Met, NowPasses, Unlisted};
    use Section::{Pages, Roots};

    use super::*;
    use crate::compare::Verdict;

    fn expect(list: &str, verdict: Verdict, sections: &[Section]) -> Expectation {
        let judgement = Judgement { verdict, sections: sections.to_vec(), ..Judgement::pass() };
        list.parse::<KnownFailures>().unwrap().expectation("jdk17/a-b", &[Pages, Roots], &judgement)
    }

    #[test]
    fn a_list_of_version_1_reads_however_it_was_saved() {
        let list = "# zgc-conformance known failures, version 1\n\njdk17/a-b  roots # why\n";
        let saved = [list.to_uppercase(), list.replace('\n', "\r\n"), list.replace('\n', "\r")];
        for list in saved.iter().flat_map(|list| [list.clone(), format!("\u{feff}{list}")]) {
            assert_eq!(expect(&list, Verdict::WrongAnswer, &[Roots]), Met, "{list:?}");
        }
    }

    #[test]
    fn listed_sections_excuse_nothing_else() {
        assert_eq!(expect("*/a-b roots", Verdict::WrongAnswer, &[Pages, Roots]), Unlisted);
        assert_eq!(expect("*/a-b roots", Verdict::Crash, &[]), Unlisted);
        assert_eq!(expect("*/a-b", Verdict::Crash, &[]), Met);
        assert_eq!(expect("*/other", Verdict::Crash, &[]), Unlisted);
    }

    #[test]
    fn what_starts_to_pass_is_noticed() {
        assert_eq!(expect("jdk17/*", Verdict::Pass, &[]), NowPasses);
        assert_eq!(expect("*/a-b roots,pages", Verdict::WrongAnswer, &[Roots]), NowPasses);
        assert_eq!(expect("*/a-b threads", Verdict::Pass, &[]), Unlisted, "not asked for");
    }

    #[test]
    fn a_mistake_gets_its_line() {
        let reason = |list: &str| list.parse::<KnownFailures>().unwrap_err().to_string();
        assert!(reason("a\r\nb is broken").contains("line 2: there is no section \"is\""));
        assert!(reason("jdk17/[").contains("line 1"));
        assert!(!reason("\u{1b}[32m").contains('\u{1b}'));
        assert!(reason("# zgc-conformance known failures, version 2").contains("upgrade"));
    }
}
