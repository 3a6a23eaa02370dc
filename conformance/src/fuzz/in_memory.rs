//! The suite's comparison for fuzzers, which have no time for files.

use zgc_agent::report::{Report, Section};
use zgc_sim::Truth;

use crate::Feature;
use crate::cases::expected_report;
use crate::compare::Criteria;
use crate::feature::Support;

/// How `report`, which has every section, differs from `truth`. A right one gives nothing.
pub fn mismatches(truth: &Truth, report: Report) -> Vec<String> {
    let support = &Support::new(Feature::ALL);
    let criteria = Criteria { sections: Section::ALL, root_kinds: &[], support, recovery: false };
    criteria.compare(truth, &expected_report(truth), report).details
}
