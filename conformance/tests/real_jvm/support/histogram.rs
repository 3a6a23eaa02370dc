//! The text of `jcmd GC.class_histogram`, which `zgc-agent histo` prints too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Instances and bytes by class name, module included. Classes of one name keep their own rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram(BTreeMap<String, Vec<(u64, u64)>>);

impl Histogram {
    pub fn parse(text: &str) -> Self {
        let row = |line: &str| {
            let mut words = line.split_whitespace();
            words.next()?.strip_suffix(':')?.parse::<u32>().ok()?;
            let counts = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            Some((words.collect::<Vec<_>>().join(" "), counts))
        };
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for (class, counts) in text.lines().filter_map(row) {
            rows.entry(class).or_default().push(counts);
        }
        rows.values_mut().for_each(|counts| counts.sort_unstable());
        assert!(!rows.is_empty(), "this is no histogram:\n{text}");
        Self(rows)
    }

    /// Only the rows of the workload's own classes and arrays of them. Its lambdas come and go.
    pub fn workload(mut self) -> Self {
        self.0.retain(|class, _| class.contains("workload.") && !class.contains("$$Lambda"));
        self
    }

    pub fn instances(&self, class: &str) -> u64 {
        self.0.get(class).into_iter().flatten().map(|(instances, _)| instances).sum()
    }

    /// Takes `expected`'s row for `class`, if this has one instance more.
    pub fn forgive_one_extra(&mut self, class: &str, expected: &Self) {
        if self.instances(class) == expected.instances(class) + 1 {
            self.0.insert(class.to_owned(), expected.0[class].clone());
        }
    }

    /// Demands that this histogram, of `core`, equals the JVM's in every row.
    #[track_caller]
    pub fn assert_equals(&self, expected: &Self, core: &Path) {
        let classes: BTreeSet<_> = self.0.keys().chain(expected.0.keys()).collect();
        let differences: Vec<_> = classes
            .into_iter()
            .map(|class| (class, self.0.get(class), expected.0.get(class)))
            .filter(|(_, found, expected)| found != expected)
            .map(|(class, found, expected)| format!("{class}: {found:?}, not {expected:?}"))
            .collect();
        assert!(
            differences.is_empty(),
            "{}: (instances, bytes) differ from the JVM's in {} rows\n{}",
            core.display(),
            differences.len(),
            differences[..differences.len().min(20)].join("\n")
        );
    }
}
