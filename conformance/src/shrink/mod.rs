//! Cutting a failing case down to what makes it fail.
//!
//! This works on the scenario itself, not on the random choices behind it, so a named scenario or
//! a user's file shrinks just as a random case does.

mod list;
mod simpler;
mod stories;

use std::time::{Duration, Instant};

use zgc_sim::scenario::{Op, Scenario};

use crate::cases::Case;
use crate::compare::Judgement;

/// A slow decoder gets the smallest case found within this time.
const PATIENCE: Duration = Duration::from_secs(90);
/// A fast one gets this many tries.
const TRIES: usize = 2000;

/// Whether a smaller case still shows the failure in hand, and not merely some other.
pub(crate) fn is_same_failure(goal: &Judgement, found: &Judgement) -> bool {
    found.verdict == goal.verdict && found.sections.first() == goal.sections.first()
}

/// Gives the smallest variant of `case` that `still_fails` accepted. It was the last accepted.
pub(crate) fn shrink(case: &Case, still_fails: impl FnMut(&Case) -> bool) -> Case {
    shrink_within(PATIENCE, case, still_fails)
}

/// As [`shrink`], but no variant is tried after `patience`.
pub(crate) fn shrink_within(
    patience: Duration,
    case: &Case,
    still_fails: impl FnMut(&Case) -> bool,
) -> Case {
    let (best, started) = (case.clone(), Instant::now());
    let mut search = Search { best, still_fails, started, patience, tried: Vec::new() };
    loop {
        let before = search.best.clone();
        search.drop_damage();
        search.drop_operations();
        search.simplify();
        search.spell_out();
        if search.best == before {
            return search.best;
        }
    }
}

struct Search<F> {
    best: Case,
    still_fails: F,
    started: Instant,
    patience: Duration,
    tried: Vec<Case>,
}

impl<F: FnMut(&Case) -> bool> Search<F> {
    fn offer(&mut self, candidate: Case) -> bool {
        let is_spent = self.tried.len() >= TRIES || self.started.elapsed() >= self.patience;
        if is_spent || candidate == self.best || self.tried.contains(&candidate) {
            return false;
        }
        self.tried.push(candidate.clone());
        (self.still_fails)(&candidate).then(|| self.best = candidate).is_some()
    }

    fn offer_scenario(&mut self, scenario: Scenario) -> bool {
        self.offer(self.best.with_scenario(scenario))
    }

    fn drop_damage(&mut self) {
        while self.best.with_less_damage().into_iter().any(|candidate| self.offer(candidate)) {}
    }

    fn drop_operations(&mut self) {
        let scenario = self.best.scenario();
        list::minimize(scenario.ops.clone(), |ops| {
            let mut fewer = scenario.clone();
            fewer.ops = ops.to_vec();
            self.offer_scenario(fewer)
        });
    }

    fn simplify(&mut self) {
        for index in 0..self.best.scenario().ops.len() {
            self.descend(|scenario| simpler::operations(scenario, index));
        }
        self.descend(simpler::settings);
    }

    /// Tries explicit steps in place of each random graph that is left.
    fn spell_out(&mut self) {
        for (index, op) in self.best.scenario().ops.iter().enumerate().rev() {
            if matches!(op, Op::Populate { .. }) {
                let scenario = self.best.scenario();
                stories::stories(index).into_iter().any(|story| {
                    let mut told = scenario.clone();
                    told.ops.splice(index..=index, story);
                    self.offer_scenario(told)
                });
            }
        }
    }

    /// Takes the first variant that still fails, until none does.
    fn descend(&mut self, variants: impl Fn(&Scenario) -> Vec<Scenario>) {
        while variants(&self.best.scenario()).into_iter().any(|one| self.offer_scenario(one)) {}
    }
}
