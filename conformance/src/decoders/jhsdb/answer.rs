//! SA's answers, put in the place of their counterparts in the true report.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use zgc_agent::report::{Class, Hex, Problem, Reference, Report, Thread};
use zgc_sim::truth::{Object, Truth};

use crate::cases::Fixture;
use crate::decoders::Failure;

/// The keys by which the items of a list are paired. Items with none are paired by position.
const IDENTITIES: [&str; 5] = ["address", "object", "index", "offset", "class"];
/// SA rounds its totals down to this many bits, which loses nothing of whole granules.
const MIB_SHIFT: u32 = 20;

/// What `Probe.java` prints.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Answer {
    pub refusal: Option<String>,
    /// Whether SA has a load barrier for this heap.
    pub loads: bool,
    /// Whether it can walk this heap.
    pub walks: bool,
    problems: Vec<Problem>,
    /// As `universe` prints it.
    heap: Option<String>,
    flags: Option<BTreeMap<String, Option<String>>>,
    objects: Option<Vec<Inspected>>,
    /// Each is a list with parts of the report's items, or null if SA threw an exception.
    #[serde(flatten)]
    sections: Map<String, Value>,
}

#[derive(Deserialize)]
struct Inspected {
    address: Hex,
    references: Vec<Reference>,
}

impl Answer {
    /// `holders` are the objects that SA was asked about.
    pub fn into_report(self, fixture: &Fixture, holders: &[&Object]) -> Result<Report, Failure> {
        // SA lists no virtual threads.
        let mut expected = fixture.expected().clone();
        let is_virtual = |thread: &mut Thread| {
            let object = fixture.truth().objects.iter().find(|it| it.address == thread.object.0);
            object.is_some_and(|it| fixture.truth().class_name(it) == "java.lang.VirtualThread")
        };
        let unlisted: Vec<_> =
            expected.threads.get_or_insert_default().extract_if(.., is_virtual).collect();
        let mut whole = json!(expected);
        for (section, theirs) in self.sections {
            let mut theirs = if theirs.is_null() { json!([]) } else { theirs };
            fill(&mut theirs, &whole[&section]);
            whole[section] = theirs;
        }
        let mut report: Report =
            serde_json::from_value(whole).map_err(|it| Failure::Unreadable(it.to_string()))?;
        report.problems = self.problems;
        report.threads.get_or_insert_default().extend(unlisted);
        keep_flat_fields(&expected, &mut report);
        if let Some(heap) = &mut report.heap {
            let totals = self.heap.as_deref().map_or(Ok([Hex(0); 3]), totals)?;
            [heap.used, heap.capacity, heap.max_capacity] = totals;
        }
        let inspected = self.objects.unwrap_or_default();
        for holder in holders {
            let theirs = inspected.iter().find(|it| it.address.0 == holder.address);
            follow(fixture.truth(), holder, theirs.map_or(&[], |it| &it.references), &mut report);
        }
        if let Some(flags) = self.flags {
            report.problems.extend(wrong_flags(fixture, &flags));
        }
        Ok(report)
    }
}

/// Gives `theirs` what it leaves out, from `truth`.
fn fill(theirs: &mut Value, truth: &Value) {
    match (theirs, truth) {
        (Value::Object(theirs), Value::Object(truth)) => {
            for (key, value) in truth {
                theirs.entry(key).and_modify(|it| fill(it, value)).or_insert_with(|| value.clone());
            }
        }
        (Value::Array(theirs), Value::Array(truth)) => {
            for (position, item) in theirs.iter_mut().enumerate().filter(|it| it.1.is_object()) {
                let key = IDENTITIES.into_iter().find(|key| item.get(key).is_some());
                let is_same = |it: &&Value| key.is_some_and(|key| it[key] == item[key]);
                let same =
                    truth.get(position).filter(is_same).or_else(|| truth.iter().find(is_same));
                // An item that the truth lacks is wrong whatever it is filled with.
                if let Some(other) = same.or(truth.get(position)).or(truth.first()) {
                    fill(item, other);
                }
            }
        }
        _ => {}
    }
}

/// SA shows a flat field as one, where a report has its parts, which are named `outer.inner`.
fn keep_flat_fields(expected: &Report, report: &mut Report) {
    let has_parts = |class: &&Class| class.fields.iter().any(|field| field.name.contains('.'));
    for flat in expected.classes.iter().flatten().filter(has_parts) {
        let theirs = report.classes.iter_mut().flatten().filter(|it| it.address == flat.address);
        theirs.for_each(|class| class.fields.clone_from(&flat.fields));
    }
}

/// Reads `ZHeap used 54M, capacity 256M, max capacity 256M`.
fn totals(answer: &str) -> Result<[Hex; 3], Failure> {
    let numbers = answer.split([' ', ',', '\n']).filter_map(|word| word.strip_suffix('M'));
    let bytes =
        numbers.filter_map(|mib| Some(mib.parse::<i64>().ok()?.cast_unsigned() << MIB_SHIFT));
    let found = bytes.map(Hex).collect::<Vec<_>>().try_into();
    found.map_err(|_| Failure::Unreadable(format!("`universe` gave no totals: {}", answer.trim())))
}

/// Puts SA's view of the holder's references into the report. SA shows no injected field.
fn follow(truth: &Truth, holder: &Object, theirs: &[Reference], report: &mut Report) {
    let class = truth.types.get(holder.class as usize).and_then(|ty| ty.class.as_ref());
    let injected = || class.iter().flat_map(|it| &it.fields).filter(|field| field.injected);
    let objects = report.objects.iter_mut().flatten();
    for object in objects.filter(|object| object.address.0 == holder.address) {
        object.references.retain(|it| injected().any(|field| u64::from(field.offset) == it.offset));
        object.references.extend_from_slice(theirs);
    }
}

/// The truth has no flags, so they are held to the bits that the agent finds in the fixture.
fn wrong_flags(fixture: &Fixture, theirs: &BTreeMap<String, Option<String>>) -> Vec<Problem> {
    let profile = zgc_agent::Jvm::open(fixture.core()).and_then(|jvm| jvm.profile()).ok();
    let profile = json!(profile);
    let wrong = |flag: &Value| {
        let (name, bits) = (flag["name"].as_str()?, Hex::deserialize(&flag["bits"]).ok()?.0);
        let given = theirs.get(name).and_then(Option::as_deref).unwrap_or("nothing");
        let right = match flag["type"].as_str()? {
            "bool" => (bits != 0).to_string(),
            "int" => (bits as i32).to_string(),
            "intx" => bits.cast_signed().to_string(),
            "double" if given.parse() == Ok(f64::from_bits(bits)) => return None,
            "double" => f64::from_bits(bits).to_string(),
            _ => bits.to_string(),
        };
        let message = format!("{name} is {right}, and not {given}");
        (given != right).then(|| Problem { kind: "a wrong flag".into(), address: None, message })
    };
    profile["flags"].as_array().into_iter().flatten().filter_map(wrong).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_totals_that_sa_prints() {
        let heap = " ZHeap          used 4M, capacity 6M, max capacity 256M\n";
        assert_eq!(totals(heap), Ok([4, 6, 256].map(|mib| Hex(mib << 20))));
        assert!(totals("ZHeap used").is_err());
    }

    #[test]
    fn only_what_is_left_out_comes_from_the_truth() {
        let truth =
            json!([{"index": 1, "tag": 1, "text": "a"}, {"index": 2, "tag": 8, "text": "b"}]);
        let mut theirs = json!([{"index": 2, "tag": 7}]);
        fill(&mut theirs, &truth);
        assert_eq!(theirs, json!([{"index": 2, "tag": 7, "text": "b"}]));
    }
}
