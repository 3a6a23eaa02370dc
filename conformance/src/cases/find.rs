//! Finding one case again, by its name or its files.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use zgc_sim::scenario::Scenario;
use zgc_sim::{Arch, Layout};

use super::fixture::Fixture;
use super::{Case, DAMAGED, Damage, Pattern, RANDOM, Selection, Source};
use crate::{Edition, Error, files, text};

/// Every case whose name does not depend on a seed, with its edition, oldest edition first.
static FIXED: LazyLock<Vec<(Edition, Case)>> = LazyLock::new(|| {
    let of = |edition: Edition| {
        let all = Selection { architectures: Arch::ALL.into(), ..Selection::default() };
        Case::fixed(edition, &all.platforms_in(edition))
            .into_iter()
            .map(move |case| (edition, case))
    };
    Edition::all().flat_map(of).collect()
});

impl Case {
    /// Finds the case of this name, or else reads the fixture folder or scenario file at this path.
    pub fn find(what: impl AsRef<Path>) -> Result<Self, Error> {
        let path = what.as_ref();
        let shown = path.display().to_string();
        let bad = |reason: String| Error::Case { case: shown.clone(), reason };
        let name = shown.trim().to_lowercase();
        if let Some(case) = Self::by_name(&name) {
            Ok(case)
        } else if path.is_dir() {
            let dir = path.canonicalize().map_err(Error::io(path))?;
            let recipe = Fixture::open(&dir).map_err(&bad)?.truth().recipe.clone();
            let scenario = Scenario::from_toml(&recipe).map_err(|error| bad(error.to_string()))?;
            let damage = Damage::recorded_in(&dir).map_err(&bad)?;
            let source = Source::Saved { dir, scenario: Arc::new(scenario) };
            Ok(Self { name: shown, source, damage, like: None })
        } else if path.exists() {
            let scenario = Scenario::from_toml(&files::read_text(path)?);
            Ok(Self::new(&shown, scenario.map_err(|error| bad(error.to_string()))?))
        } else {
            let name =
                if name.contains('/') { name } else { format!("{}/{name}", Layout::default()) };
            let hint = match text::closest(&name, FIXED.iter().map(|(_, case)| case.name())) {
                Some(near) => format!("did you mean {near}?"),
                None => "`zgc-conformance list` shows the names".to_owned(),
            };
            Err(bad(format!("there is no such case, folder or file; {hint}")))
        }
    }

    fn by_name(name: &str) -> Option<Self> {
        let generated = |prefix, make: fn(Edition, Layout, u64, u64) -> Self| {
            let (layout, rest) = name.split_once('/')?;
            let (seed, index) = rest.strip_prefix(prefix)?.split_once('-')?;
            let split = |&arch| Some((layout.strip_suffix(&format!("-{arch}"))?, arch));
            let (layout, arch) =
                Arch::ALL.iter().find_map(split).unwrap_or((layout, Arch::default()));
            let layout = layout.parse().ok()?;
            make(first_edition(layout, arch), layout, seed.parse().ok()?, index.parse().ok()?)
                .on(arch)
        };
        generated(RANDOM, Self::random)
            .or_else(|| generated(DAMAGED, Self::randomly_damaged))
            .or_else(|| FIXED.iter().map(|(_, case)| case).find(|case| case.name == name).cloned())
    }

    /// The oldest edition that has it. For a case of the user's own, that goes by its layout
    /// and architecture.
    pub(super) fn edition(&self) -> Edition {
        let fixed = FIXED.iter().find(|(_, case)| case == self).map(|(edition, _)| *edition);
        fixed.unwrap_or_else(|| first_edition(self.layout(), self.arch()))
    }

    /// Whether some run could have a case that `pattern` matches.
    pub(crate) fn could_match(pattern: &Pattern) -> bool {
        let text = pattern.to_string();
        [RANDOM, DAMAGED].iter().any(|prefix| text.contains(prefix.trim_end_matches('-')))
            || FIXED.iter().any(|(_, case)| pattern.matches(&case.name))
    }
}

fn first_edition(layout: Layout, arch: Arch) -> Edition {
    Edition::first_with(|it| it.layouts().contains(&layout) && it.architectures().contains(&arch))
}
