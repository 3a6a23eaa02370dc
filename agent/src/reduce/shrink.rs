//! Leaving out more and more, for as long as a test still finds the core interesting.

use std::mem::discriminant;

use super::kept::{Kept, Part};
use super::{Reduced, Reducer};

/// What a test says of a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It still shows what is looked for, and is now the best so far.
    Interesting,
    /// It does not.
    Dull,
    /// The shrink is to end here.
    Stop,
}

/// Is given what kind of part is being left out, and the candidate.
type Test<'t> = &'t mut dyn FnMut(&'static str, &Reduced) -> Verdict;

impl Reducer<'_> {
    /// Gives the smallest core that `test` finds interesting, or `None` if it finds none so.
    ///
    /// `test` is told which parts are being left out, such as `"threads"`. It is never given a core
    /// with a kind of damage that the first interesting one lacks. Whatever has been named by the
    /// `keep` methods stays.
    pub fn shrink(
        &self,
        mut test: impl FnMut(&'static str, &Reduced) -> Verdict,
    ) -> Option<Reduced> {
        let mut search = self.find_start(&mut test)?;
        loop {
            let before = search.parts.len();
            let mut kinds = search.parts.clone();
            kinds.dedup_by_key(|part| discriminant(part));
            let goes_on = kinds.into_iter().all(|kind| search.thin(kind).is_some());
            if !goes_on || search.parts.len() == before {
                return Some(search.best);
            }
        }
    }

    /// A heap can have millions of objects, and few faults need them. So the start grows in stages.
    fn find_start<'t>(&self, test: Test<'t>) -> Option<Search<'_, '_, 't>> {
        let (mut parts, mut previous) = (self.defaults(), None);
        parts.extend((!self.original.damage().is_empty()).then_some(Part::DamagedWords));
        for stage in 0..3 {
            parts.extend(self.stage(stage));
            parts.sort_unstable();
            parts.dedup();
            let kept = self.closure(&parts);
            if previous.as_ref() == Some(&kept) {
                continue;
            }
            let best = self.write(&kept);
            match test("nothing yet", &best) {
                Verdict::Interesting => {
                    return Some(Search { reducer: self, test, parts, kept, best });
                }
                Verdict::Dull => previous = Some(kept),
                Verdict::Stop => break,
            }
        }
        None
    }

    fn stage(&self, stage: u32) -> Vec<Part> {
        let Some(survey) = self.survey.as_ref().filter(|_| stage > 0) else { return Vec::new() };
        let live = survey.live;
        if stage == 2 {
            let tables = self.tables.iter().flat_map(|tables| tables.contents()).map(|it| it.0);
            return live.addresses().map(Part::Object).chain(tables).collect();
        }
        let mut is_seen = vec![false; live.universe.classes.all().len()];
        let objects = survey.forest().objects().filter_map(|it| live.universe.object(it).ok());
        let samples =
            objects.filter(|it| !std::mem::replace(&mut is_seen[it.class.id.0 as usize], true));
        let mut parts: Vec<_> = samples.map(|object| Part::Object(object.address)).collect();
        parts.extend(live.roots().iter().map(|root| Part::Root(root.slot)));
        parts.extend(survey.threads.iter().map(|thread| Part::Thread(thread.0)));
        parts.extend(survey.classes());
        parts
    }
}

struct Search<'r, 'o, 't> {
    reducer: &'r Reducer<'o>,
    test: Test<'t>,
    /// In order. The best core has these, and all that they need.
    parts: Vec<Part>,
    kept: Kept,
    best: Reduced,
}

impl Search<'_, '_, '_> {
    /// Leaves out the parts of one kind, in ever shorter runs. `None` if it is told to stop.
    fn thin(&mut self, kind: Part) -> Option<()> {
        let is_of_kind = |part: &Part| discriminant(part) == discriminant(&kind);
        let count = |parts: &[Part]| parts.iter().filter(|part| is_of_kind(part)).count();
        let first = self.parts.iter().position(is_of_kind).unwrap_or_default();
        let mut run = count(&self.parts);
        while run > 0 {
            let mut end = first + count(&self.parts);
            while end > first {
                let start = end.saturating_sub(run).max(first);
                self.offer(kind, [&self.parts[..start], &self.parts[end..]].concat())?;
                end = start;
            }
            run = if run == 1 { 0 } else { run.div_ceil(2).min(count(&self.parts)) };
        }
        Some(())
    }

    fn offer(&mut self, kind: Part, parts: Vec<Part>) -> Option<()> {
        let kept = self.reducer.closure(&parts);
        // The other parts need all of these, so the core would be the same.
        if kept == self.kept {
            self.parts = parts;
            return Some(());
        }
        let candidate = self.reducer.write(&kept);
        let known = || self.best.new_damage.iter().map(|piece| piece.kind());
        if candidate.new_damage.iter().all(|piece| known().any(|kind| kind == piece.kind())) {
            match (self.test)(kind.plural(), &candidate) {
                Verdict::Interesting => {
                    (self.parts, self.kept, self.best) = (parts, kept, candidate)
                }
                Verdict::Dull => {}
                Verdict::Stop => return None,
            }
        }
        Some(())
    }
}
