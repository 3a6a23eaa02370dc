//! Choosing the cases of a run.

use std::fmt;
use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};
use zgc_sim::{Arch, HardState, JvmProfile, Layout};

use super::Case;
use crate::edition::Requirement;
use crate::{Edition, Error};

/// Which cases to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Selection {
    /// Pins the edition. Otherwise it is [the decoder's](crate::Decoder::default_edition), or the
    /// oldest later one that has every layout, case, section and root kind that the run names.
    pub edition: Option<Edition>,
    /// The layouts to cover. The default is [`Layout::ALL`], which stands for all of the edition.
    pub layouts: Vec<Layout>,
    /// The architectures that the decoder supports. If there are none, it is that of
    /// [`Self::like`], or else x86-64.
    pub architectures: Vec<Arch>,
    /// Lays every fixture out with the tables of this build, and so covers its layout alone.
    pub like: Option<JvmProfile>,
    /// How many random cases follow the named ones. The layouts take turns.
    pub random: usize,
    /// Decides the random cases.
    pub seed: u64,
    /// Damaged fixtures in place of valid ones: each catalogued fault, then random damage.
    pub malformed: bool,
    /// Keeps only the cases whose name matches one of these, if there are any.
    pub filters: Vec<Pattern>,
    /// Keeps only this share of what is left.
    pub shard: Shard,
    /// Takes just these cases, if there are any, in place of the named and random ones.
    pub only: Vec<Case>,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            edition: None,
            layouts: Layout::ALL.to_vec(),
            architectures: Vec::new(),
            like: None,
            random: 100,
            seed: 0,
            malformed: false,
            filters: Vec::new(),
            shard: Shard { index: 1, count: 1 },
            only: Vec::new(),
        }
    }
}

impl Selection {
    /// The cases, in order. Selecting none is an error, since such a run would prove nothing.
    pub fn cases(&self) -> Result<Vec<Case>, Error> {
        self.cases_in(self.own_edition()?)
    }

    /// Its edition, where no decoder has a say.
    pub(super) fn own_edition(&self) -> Result<Edition, Error> {
        Requirement::resolve(&self.requirements(), self.edition, Edition::FIRST)
    }

    /// The edition that each layout, case and filter that it names needs.
    pub(crate) fn requirements(&self) -> Vec<Requirement> {
        let named = self.layouts.iter().filter(|_| self.layouts != Layout::ALL);
        let layouts = named.map(|layout| {
            Requirement::new(format!("the layout {layout}"), |it| it.layouts().contains(layout))
        });
        let cases = self.only.iter().map(|case| Requirement {
            edition: case.edition(),
            option: format!("the case {}", case.name()),
        });
        let filters = self.filters.iter().filter_map(|filter| {
            let edition = Edition::all().find(|&it| filter.matches_any(&self.candidates(it)))?;
            Some(Requirement { edition, option: format!("every case that matches `{filter}`") })
        });
        let like = self.like.map(|build| {
            Requirement::new(format!("the layout {}", build.layout()), |it| {
                it.layouts().contains(&build.layout())
            })
        });
        let architectures = self.chosen_architectures().into_iter().map(|arch| {
            let is_in = |it: Edition| it.architectures().contains(&arch);
            Requirement::new(format!("the architecture {arch}"), is_in)
        });
        layouts.chain(architectures).chain(like).chain(cases).chain(filters).collect()
    }

    pub(crate) fn cases_in(&self, edition: Edition) -> Result<Vec<Case>, Error> {
        let mut cases = self.candidates(edition);
        if let Some((layout, arch)) = self.like.map(|build| (build.layout(), build.arch())) {
            if cases.is_empty() || cases.iter().any(|it| (it.layout(), it.arch()) != (layout, arch))
            {
                return Err(Error::Options(format!(
                    "the build of --like has the layout {layout} on {arch}; select cases of that alone"
                )));
            }
            cases.iter_mut().for_each(|case| case.like = self.like);
        }
        if let Some(idle) = self.filters.iter().find(|filter| !filter.matches_any(&cases)) {
            let is_named = |arch: &&Arch| idle.to_string().to_lowercase().contains(arch.name());
            let other =
                Arch::ALL.iter().filter(is_named).find(|it| !self.architectures.contains(it));
            let hint = other.map(|arch| format!(" without --arch {arch}")).unwrap_or_default();
            return Err(Error::Options(format!(
                "no case matches `{idle}`{hint}; `zgc-conformance list` shows the names"
            )));
        }
        if cases.is_empty() {
            return Err(Error::Options(self.why_empty()));
        }
        cases.retain(|case| {
            self.filters.is_empty() || self.filters.iter().any(|filter| filter.matches(case.name()))
        });
        Ok(cases.into_iter().skip(self.shard.index - 1).step_by(self.shard.count).collect())
    }

    /// The hard states that the selection sets out to reach.
    pub(crate) fn hard_states(&self, edition: Edition) -> impl Iterator<Item = &'static str> {
        let is_survey = self.only.is_empty() && self.filters.is_empty() && !self.malformed;
        let platforms = self.platforms_in(edition);
        let possible = move |state: &&HardState| {
            is_survey
                && edition.has_hard_state(**state)
                && platforms.iter().any(|&(layout, _)| state.applies_to(layout))
        };
        HardState::ALL.iter().filter(possible).map(|state| state.name())
    }

    fn chosen_architectures(&self) -> Vec<Arch> {
        match self.architectures.is_empty() {
            true => vec![self.like.map(JvmProfile::arch).unwrap_or_default()],
            false => self.architectures.clone(),
        }
    }

    /// Each of its layouts on each of its architectures that has it, in the order of the edition.
    pub(crate) fn platforms_in(&self, edition: Edition) -> Vec<(Layout, Arch)> {
        let (chosen, layouts) = (self.chosen_architectures(), self.layouts_in(edition));
        let architectures = edition.architectures().iter().filter(|arch| chosen.contains(arch));
        let pairs = architectures.flat_map(|&arch| layouts.iter().map(move |&it| (it, arch)));
        pairs.filter(|(layout, arch)| layout.runs_on(*arch)).collect()
    }

    /// For a selection that has no platform.
    pub(crate) fn why_empty(&self) -> String {
        match (self.layouts.first(), self.architectures.first()) {
            (Some(layout), Some(arch)) if !layout.runs_on(*arch) => {
                format!("{arch} does not have the layout {layout}; choose a later one")
            }
            _ => "no layout is selected".into(),
        }
    }

    /// Its layouts, in the order of the edition.
    pub(super) fn layouts_in(&self, edition: Edition) -> Vec<Layout> {
        let is_chosen = |layout: &Layout| {
            self.layouts.contains(layout) && self.like.is_none_or(|it| it.layout() == *layout)
        };
        edition.layouts().into_iter().filter(is_chosen).collect()
    }

    fn candidates(&self, edition: Edition) -> Vec<Case> {
        if !self.only.is_empty() {
            return self.only.iter().map(|case| case.in_edition(edition)).collect();
        }
        let platforms = self.platforms_in(edition);
        let fixed = if self.malformed { Case::catalogued_faults } else { Case::named };
        let of =
            |&(layout, arch)| fixed(edition, layout).into_iter().filter_map(move |it| it.on(arch));
        let mut cases: Vec<_> = platforms.iter().flat_map(of).collect();
        let random = if self.malformed { Case::randomly_damaged } else { Case::random };
        let turns = (0..).flat_map(|index| platforms.iter().map(move |&it| (it, index)));
        let wanted = if platforms.is_empty() { 0 } else { self.random };
        cases.extend(turns.take(wanted).filter_map(|((layout, arch), index)| {
            random(edition, layout, self.seed, index).on(arch)
        }));
        cases
    }
}

/// A glob over case names, in any letter case. Without a `/` it may leave out the layout.
#[derive(Clone, Debug)]
pub struct Pattern(GlobMatcher);

impl Pattern {
    /// Whether it matches the case of that name.
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name) || name.split_once('/').is_some_and(|(_, rest)| self.0.is_match(rest))
    }

    fn matches_any(&self, cases: &[Case]) -> bool {
        cases.iter().any(|case| self.matches(case.name()))
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let glob = GlobBuilder::new(text.trim()).case_insensitive(true).build();
        Ok(Self(glob.map_err(|error| Error::Options(error.to_string()))?.compile_matcher()))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.glob().glob())
    }
}

/// One of several equal shares of the cases, written `I/N` and counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (index, count) = text.split_once('/')?;
            let (index, count) = (index.trim().parse().ok()?, count.trim().parse().ok()?);
            (1..=count).contains(&index).then_some(Self { index, count })
        };
        parse().ok_or_else(|| Error::Options("a shard is I/N, with I from 1 to N".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(selection: &Selection) -> Vec<String> {
        let mut names: Vec<_> =
            selection.cases().unwrap().iter().map(|c| c.name().into()).collect();
        names.sort();
        names
    }

    #[test]
    fn shards_cover_every_case_once() {
        let shard = |text: &str| Selection { shard: text.parse().unwrap(), ..Selection::default() };
        let mut joined = ["1/3", "2/3", "3/3"].map(|text| names(&shard(text))).concat();
        joined.sort();
        assert_eq!(joined, names(&Selection::default()));
        assert!(["0/3", "4/3", "1/0", "3"].iter().all(|text| text.parse::<Shard>().is_err()));
    }

    #[test]
    fn an_architecture_has_cases_of_its_own_from_edition_2_on() {
        let on = |architectures: &[Arch]| Selection {
            architectures: architectures.into(),
            layouts: vec![Layout::Jdk11, Layout::Jdk17],
            ..Selection::default()
        };
        let cases = on(&[Arch::Aarch64]).cases().unwrap();
        for case in &cases {
            assert!(case.name().starts_with("jdk17-aarch64/"), "{}", case.name());
            let found = Case::find(case.name()).unwrap();
            assert_eq!((&found, found.edition()), (case, Edition::LATEST));
        }
        assert!(cases.iter().take(3).all(|case| case.scenario().arch == Arch::Aarch64));
        let both = names(&on(Arch::ALL));
        let is_there = |name: &str| both.iter().any(|it| it == name);
        assert!(is_there("jdk11/tour") && is_there("jdk17-aarch64/narrow-addresses"));
        assert!(!is_there("jdk17/narrow-addresses"));
        assert_eq!(on(&[Arch::X86_64]).own_edition().unwrap(), Edition::FIRST);
        assert!(Selection { edition: Some(Edition::FIRST), ..on(Arch::ALL) }.cases().is_err());
        assert!(Case::find("jdk11-aarch64/random-0-0").is_err());
    }

    #[test]
    fn a_filter_may_leave_out_the_layout_but_must_match() {
        let filter =
            |text: &str| Selection { filters: vec![text.parse().unwrap()], ..Selection::default() };
        assert_eq!(names(&filter("RANDOM-0-1")).len(), Edition::FIRST.layouts().len());
        assert_eq!(names(&filter("jdk17/random-?-1")), ["jdk17/random-0-1"]);
        assert!(filter("no-such-*").cases().is_err());
    }
}
