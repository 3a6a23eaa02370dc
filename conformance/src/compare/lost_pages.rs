//! Says of a page that a decoder has lost just that, and not each object and pointer that is gone.

use std::collections::BTreeMap;

use zgc_agent::report::{Report, Section};

use super::diff::{Change, Difference};
use super::explain::{Facts, hex};
use crate::text::count;

/// The pages with several reachable objects, of which the answer has none: by address, their size.
pub(super) struct LostPages {
    base: u64,
    pages: BTreeMap<u64, u64>,
}

impl LostPages {
    pub(super) fn find(facts: &Facts<'_>, expected: &Report, got: &Report) -> Self {
        let all = facts.whole.pages.iter().flatten();
        let pages = all.map(|page| (facts.base + page.start.0, page.size.0)).collect();
        let all = Self { base: facts.base, pages };
        let census = |report: &Report| {
            let mut counts = BTreeMap::<u64, usize>::new();
            for page in report.objects.iter().flatten().filter_map(|it| all.page_of(it.address.0)) {
                *counts.entry(page).or_default() += 1;
            }
            counts
        };
        let (ours, theirs) = (census(expected), census(got));
        // An answer without any object has lost no page in particular.
        let is_lost = |page: &u64| {
            ours.get(page) > Some(&1) && !theirs.is_empty() && !theirs.contains_key(page)
        };
        Self { pages: all.pages.into_iter().filter(|page| is_lost(&page.0)).collect(), ..all }
    }

    fn page_of(&self, address: u64) -> Option<u64> {
        let (&start, &size) = self.pages.range(..=address).next_back()?;
        (address - start < size).then_some(start)
    }

    /// Takes what lies in or leads to these pages out of `found`, and describes up to `most` pages.
    pub(super) fn fold(
        &self,
        section: Section,
        found: &mut Vec<Difference>,
        most: usize,
    ) -> Vec<String> {
        let mut counts = BTreeMap::<u64, [usize; 2]>::new();
        found.retain(|difference| {
            let (Section::Objects | Section::Roots, Change::Missing(item)) =
                (section, &difference.change)
            else {
                return true;
            };
            let page = |key: &str| self.page_of(hex(item[key].as_str()?)?);
            let lost = [page("address"), page("object")];
            for (kind, page) in lost.into_iter().enumerate() {
                page.into_iter().for_each(|page| counts.entry(page).or_default()[kind] += 1);
            }
            lost == [None; 2]
        });
        let line = |(page, &[objects, pointers]): (&u64, &[usize; 2])| {
            let all = if objects > 0 {
                format!("all its {} and ", count(objects, "object"))
            } else {
                String::new()
            };
            let (offset, pointers) = (page - self.base, count(pointers, "pointer"));
            format!(
                "{section}: the page at offset {offset:#x} is lost; you left out {all}{pointers} into it"
            )
        };
        let more = (counts.len() > most)
            .then(|| format!("{section}: and {}", count(counts.len() - most, "more lost page")));
        counts.iter().take(most).map(line).chain(more).collect()
    }
}
