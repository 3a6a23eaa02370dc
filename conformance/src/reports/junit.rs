//! JUnit XML, which CI systems display.

use std::collections::BTreeMap;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{CaseResult, Results, Status};
use crate::compare::Verdict;
use crate::text::printable;

impl Results {
    /// The results as JUnit XML, with a suite for each layout. Known failures appear as skipped.
    pub fn to_junit(&self) -> String {
        let mut suites = BTreeMap::new();
        for case in &self.cases {
            let name = printable(&case.name);
            let (layout, name) = name.split_once('/').unwrap_or(("cases", &name));
            let mut test = TestCase::new(name, status(case));
            test.set_classname(layout).set_time(Duration::from_secs_f64(case.seconds));
            let suite = suites.entry(layout.to_owned()).or_insert_with(|| TestSuite::new(layout));
            suite.add_test_case(test);
        }
        let mut report = Report::new("zgc-conformance");
        report
            .set_time(Duration::from_secs_f64(self.seconds))
            .add_test_suites(suites.into_values());
        report.to_string().expect("writing to memory cannot fail")
    }
}

fn status(case: &CaseResult) -> TestCaseStatus {
    let mut status = match (case.status, case.verdict) {
        (Status::Passed, _) => return TestCaseStatus::success(),
        (Status::Skipped | Status::KnownFailure, _) => TestCaseStatus::skipped(),
        (Status::Failed, Some(Verdict::Crash | Verdict::Timeout | Verdict::UnreadableOutput)) => {
            TestCaseStatus::non_success(NonSuccessKind::Error)
        }
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    status.set_message(case.headline()).set_description(printable(&case.account()));
    status
}
