//! Editions, by which the suite grows without failing a decoder that passed it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use zgc_agent::report::{RootKind, Section};
use zgc_sim::fault::Fault;
use zgc_sim::{Arch, HardState, Layout};

use crate::Error;

/// The contents of each edition but the latest, which has all that the simulator can make.
static FROZEN: LazyLock<[Contents; 1]> = LazyLock::new(|| {
    [include_str!("1.toml")].map(|text| toml::from_str(text).expect("a test reads each"))
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Contents {
    architectures: Vec<Arch>,
    sections: Vec<String>,
    root_kinds: Vec<RootKind>,
    faults: Vec<Fault>,
    hard_states: Vec<String>,
    scenarios: BTreeMap<Layout, Vec<String>>,
}

/// A fixed set of layouts, cases, sections and root kinds. Each has all the names of the one before.
///
/// It is written as its number, or as `latest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Edition(u32);

impl Edition {
    /// Edition 1, which a decoder gets unless it asks for more.
    pub const FIRST: Self = Self(1);
    /// The newest edition of this release.
    pub const LATEST: Self = Self(2);

    /// The edition with this number, if this release has it.
    pub fn new(number: u32) -> Option<Self> {
        Self::all().find(|edition| edition.0 == number)
    }

    /// Its layouts, oldest first.
    pub fn layouts(self) -> Vec<Layout> {
        let frozen = self.frozen().map(|it| it.scenarios.keys().copied().collect());
        frozen.unwrap_or_else(|| Layout::ALL.to_vec())
    }

    /// Its architectures. A run covers only those that [it names](crate::Selection::architectures).
    pub fn architectures(self) -> &'static [Arch] {
        self.frozen().map_or(Arch::ALL, |it| &it.architectures)
    }

    /// The sections that it compares.
    pub fn sections(self) -> Vec<Section> {
        let has = |section: &Section| {
            self.frozen().is_none_or(|it| it.sections.iter().any(|name| name == section.name()))
        };
        Section::ALL.iter().copied().filter(has).collect()
    }

    /// Oldest first.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (Self::FIRST.0..=Self::LATEST.0).map(Self)
    }

    /// The oldest edition that passes the test, or else the latest.
    pub(crate) fn first_with(test: impl Fn(Self) -> bool) -> Self {
        Self::all().find(|&edition| test(edition)).unwrap_or(Self::LATEST)
    }

    /// The names of its scenarios on `layout`, unless it has all that suit.
    pub(crate) fn scenarios(self, layout: Layout) -> Option<&'static [String]> {
        Some(self.frozen()?.scenarios.get(&layout).map_or(&[], Vec::as_slice))
    }

    pub(crate) fn faults(self) -> &'static [Fault] {
        self.frozen().map_or(Fault::ALL, |it| &it.faults)
    }

    /// The kinds of root that it compares, unless that is all.
    pub(crate) fn root_kinds(self) -> Option<&'static [RootKind]> {
        Some(&self.frozen()?.root_kinds)
    }

    pub(crate) fn has_hard_state(self, state: HardState) -> bool {
        self.frozen().is_none_or(|it| it.hard_states.iter().any(|name| name == state.name()))
    }

    fn frozen(self) -> Option<&'static Contents> {
        FROZEN.get(self.0 as usize - 1)
    }
}

impl fmt::Display for Edition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Edition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let latest = text.eq_ignore_ascii_case("latest").then_some(Self::LATEST);
        latest.or_else(|| Self::new(text.parse().ok()?)).ok_or_else(|| {
            Error::Options(format!("an edition is a number from 1 to {}, or latest", Self::LATEST))
        })
    }
}

/// The oldest edition that has some option of a run, and how a message names that option.
pub(crate) struct Requirement {
    pub edition: Edition,
    pub option: String,
}

impl Requirement {
    pub fn new(option: String, is_in: impl Fn(Edition) -> bool) -> Self {
        Self { edition: Edition::first_with(is_in), option }
    }

    /// The edition of a run: the one that is `pinned`, or the oldest from `least` on that will do.
    pub fn resolve(
        all: &[Self],
        pinned: Option<Edition>,
        least: Edition,
    ) -> Result<Edition, Error> {
        match (pinned, all.iter().max_by_key(|it| it.edition)) {
            (Some(pinned), Some(Self { edition, option })) if *edition > pinned => {
                Err(Error::Options(format!(
                    "{option} came with edition {edition}, and this is edition {pinned}; \
                     leave it out, or give --edition {edition}"
                )))
            }
            (Some(pinned), _) => Ok(pinned),
            (None, newest) => Ok(newest.map_or(least, |it| it.edition.max(least))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_frozen_name_still_exists() {
        assert_eq!(FROZEN.len() + 1, Edition::all().count());
        for (edition, frozen) in Edition::all().zip(&*FROZEN) {
            let states = HardState::ALL.iter().filter(|&&state| edition.has_hard_state(state));
            assert_eq!(states.count(), frozen.hard_states.len());
            assert_eq!(edition.sections().len(), frozen.sections.len());
        }
    }

    #[test]
    fn a_newer_option_raises_the_edition_unless_that_is_pinned() {
        let newer = [Requirement::new("the layout jdk99".into(), |it| it > Edition::FIRST)];
        let resolve = |all, pinned| Requirement::resolve(all, pinned, Edition::FIRST);
        assert_eq!(resolve(&[], None).unwrap(), Edition::FIRST);
        assert_eq!(resolve(&newer, None).unwrap(), Edition(2));
        let refusal = resolve(&newer, Some(Edition::FIRST)).unwrap_err().to_string();
        assert!(refusal.starts_with("the layout jdk99 came with edition 2"), "{refusal}");
    }
}
