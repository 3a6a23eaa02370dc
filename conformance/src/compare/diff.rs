//! The differences between two reports, by meaning.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use zgc_agent::report::{Report, Section};

/// The lists whose order is free: their JSON key, what an item is called, and the keys that tell
/// one item from another. Any other list is compared in order.
const UNORDERED: &[(&str, &str, &[&str])] = &[
    ("generations", "generation", &["generation"]),
    ("pages", "page", &["start"]),
    ("forwarding", "forwarding table", &["generation", "start"]),
    ("entries", "entry", &["from", "index"]),
    ("roots", "root", &["slot"]),
    ("objects", "object", &["address"]),
    ("references", "reference at offset", &["offset"]),
    ("histogram", "histogram row", &["class"]),
    ("classes", "class", &["name", "address"]),
    ("fields", "field at offset", &["offset"]),
    ("statics", "static field at offset", &["offset"]),
    ("constant_pools", "constant pool of", &["holder", "class"]),
    ("threads", "thread", &["object"]),
    ("locks", "thread", &["thread"]),
];

/// One place where the answer departs from the truth.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Difference {
    pub section: Section,
    /// The list items that lead to it, outermost first.
    pub path: Vec<Item>,
    pub change: Change,
}

/// An item of an unordered list.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Item {
    pub noun: &'static str,
    pub key: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Change {
    AbsentSection,
    Missing(Value),
    Extra(Value),
    Repeated,
    Wrong { field: String, expected: Value, got: Value },
}

/// Puts every unordered list in order, so that reports of one meaning are equal.
pub(super) fn normalize(report: &mut Report) {
    fn sort<T: Ord>(list: &mut Option<Vec<T>>, inside: impl Fn(&mut T)) {
        if let Some(list) = list {
            list.iter_mut().for_each(inside);
            list.sort_unstable();
        }
    }
    if let Some(heap) = &mut report.heap {
        heap.generations.sort_unstable();
    }
    sort(&mut report.pages, |_| ());
    sort(&mut report.forwarding, |table| table.entries.sort_unstable());
    sort(&mut report.roots, |_| ());
    sort(&mut report.objects, |object| object.references.sort_unstable());
    sort(&mut report.histogram, |_| ());
    sort(&mut report.classes, |class| {
        class.fields.sort_unstable();
        class.statics.sort_unstable();
    });
    sort(&mut report.constant_pools, |pool| pool.entries.sort_unstable());
    sort(&mut report.threads, |_| ());
    sort(&mut report.locks, |locks| locks.synchronizers.sort_unstable());
    report.locks.iter_mut().for_each(|all| all.retain(|locks| !locks.is_empty()));
}

/// Compares one section of two normalized reports.
pub(super) fn differences(section: Section, expected: &Report, got: &Report) -> Vec<Difference> {
    let mut walk = Walk { section, path: Vec::new(), found: Vec::new() };
    match section {
        Section::Heap => walk.section(&expected.heap, &got.heap),
        Section::Pages => walk.section(&expected.pages, &got.pages),
        Section::Forwarding => walk.section(&expected.forwarding, &got.forwarding),
        Section::Roots => walk.section(&expected.roots, &got.roots),
        Section::Objects => walk.section(&expected.objects, &got.objects),
        Section::Histogram => walk.section(&expected.histogram, &got.histogram),
        Section::Classes => walk.section(&expected.classes, &got.classes),
        Section::ConstantPools => walk.section(&expected.constant_pools, &got.constant_pools),
        Section::Threads => walk.section(&expected.threads, &got.threads),
        Section::Locks => walk.section(&expected.locks, &got.locks),
        // A section of a later agent: slower, but never passed unseen.
        _ => walk.section(&Some(json(expected)[section.name()].take()), &{
            Some(json(got)[section.name()].take())
        }),
    }
    walk.found
}

fn json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("a report has only strings as keys")
}

/// A value as people read it: strings without their quotes.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "absent".to_owned(),
        other => other.to_string(),
    }
}

struct Walk {
    section: Section,
    path: Vec<Item>,
    found: Vec<Difference>,
}

impl Walk {
    fn note(&mut self, change: Change) {
        self.found.push(Difference { section: self.section, path: self.path.clone(), change });
    }

    fn section<T: Serialize + PartialEq>(&mut self, expected: &Option<T>, got: &Option<T>) {
        if got.is_none() {
            self.note(Change::AbsentSection);
        } else if expected != got {
            self.value(self.section.name(), &json(expected), &json(got));
        }
    }

    fn value(&mut self, field: &str, expected: &Value, got: &Value) {
        match (expected, got) {
            _ if expected == got => {}
            (Value::Object(ours), Value::Object(theirs)) => {
                let only_theirs = theirs.keys().filter(|key| !ours.contains_key(*key));
                let prefix = if field.ends_with(']') { format!("{field}.") } else { String::new() };
                for key in ours.keys().chain(only_theirs) {
                    self.value(&format!("{prefix}{key}"), &expected[key], &got[key]);
                }
            }
            (Value::Array(ours), Value::Array(theirs)) => {
                match UNORDERED.iter().find(|(list, ..)| *list == field) {
                    Some((_, noun, keys)) => self.unordered(noun, keys, ours, theirs),
                    None => self.ordered(field, ours, theirs),
                }
            }
            _ => self.note(Change::Wrong {
                field: field.to_owned(),
                expected: expected.clone(),
                got: got.clone(),
            }),
        }
    }

    /// Gives the first departure only: after an insertion, all the rest would differ too.
    fn ordered(&mut self, field: &str, expected: &[Value], got: &[Value]) {
        let index = expected.iter().zip(got).take_while(|(ours, theirs)| ours == theirs).count();
        let [ours, theirs] = [expected, got].map(|list| list.get(index).unwrap_or(&Value::Null));
        self.value(&format!("{field}[{index}]"), ours, theirs);
    }

    fn unordered(&mut self, noun: &'static str, keys: &[&str], expected: &[Value], got: &[Value]) {
        let mut groups: BTreeMap<Vec<String>, [Vec<&Value>; 2]> = BTreeMap::new();
        for (side, list) in [expected, got].into_iter().enumerate() {
            for item in list {
                let key = keys.iter().filter_map(|key| item.get(key)).map(plain).collect();
                groups.entry(key).or_default()[side].push(item);
            }
        }
        for (key, [ours, theirs]) in groups {
            self.path.push(Item { noun, key });
            self.group(ours, theirs);
            self.path.pop();
        }
    }

    /// Compares the items of one key. The truth has several only for classes that share a name.
    fn group(&mut self, mut expected: Vec<&Value>, mut got: Vec<&Value>) {
        let is_known = !expected.is_empty();
        expected.retain(|ours| {
            got.iter().position(|theirs| theirs == ours).map(|at| got.remove(at)).is_none()
        });
        for (ours, theirs) in expected.iter().zip(&got) {
            self.value("", ours, theirs);
        }
        for ours in expected.iter().skip(got.len()) {
            self.note(Change::Missing((*ours).clone()));
        }
        if let Some(theirs) = got.get(expected.len()) {
            self.note(if is_known { Change::Repeated } else { Change::Extra((*theirs).clone()) });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn compare(section: Section, expected: Value, got: Value) -> Vec<Change> {
        let [expected, got] = [expected, got].map(|items| {
            let report = json!({"version": 1, section.name(): items});
            let mut report = serde_json::from_value(report).unwrap();
            normalize(&mut report);
            report
        });
        differences(section, &expected, &got).into_iter().map(|found| found.change).collect()
    }

    fn root(slot: &str, object: &str) -> Value {
        json!({"slot": slot, "kind": "frame", "object": object})
    }

    #[test]
    fn order_case_and_padding_make_no_difference() {
        let ours = json!([root("0xa", "0x1"), root("0xb", "0x2")]);
        let theirs = json!([root("0X000B", "0x02"), root("0xA", "0x1")]);
        assert_eq!(compare(Section::Roots, ours, theirs), []);
    }

    #[test]
    fn missing_extra_repeated_and_absent_all_count() {
        let (a, b) = (root("0xa", "0x1"), root("0xb", "0x2"));
        let roots = |theirs| compare(Section::Roots, json!([a]), theirs);
        assert_eq!(roots(json!([])), [Change::Missing(a.clone())]);
        assert_eq!(roots(json!([a, b])), [Change::Extra(b.clone())]);
        assert_eq!(roots(json!([a, a])), [Change::Repeated]);
        assert_eq!(roots(Value::Null), [Change::AbsentSection]);
        assert_eq!(compare(Section::Roots, json!([]), Value::Null), [Change::AbsentSection]);
    }

    #[test]
    fn two_classes_of_one_name_keep_a_row_each() {
        let row = |n: u64| json!({"class": "Twin", "instances": n, "bytes": "0x10"});
        let rows = |theirs| compare(Section::Histogram, json!([row(1), row(2)]), theirs);
        assert_eq!(rows(json!([row(2), row(1)])), []);
        assert_eq!(rows(json!([row(2)])), [Change::Missing(row(1))]);
    }

    #[test]
    fn frames_keep_their_order() {
        let thread = |methods: [&str; 2]| {
            let frames = methods.map(|method| json!({"class": "A", "method": method}));
            json!([{"object": "0x1", "name": "main", "state": "NEW", "frames": frames}])
        };
        let wrong = Change::Wrong {
            field: "frames[0].method".into(),
            expected: "f".into(),
            got: "g".into(),
        };
        assert_eq!(compare(Section::Threads, thread(["f", "g"]), thread(["g", "f"])), [wrong]);
    }
}
