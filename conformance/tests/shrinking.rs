//! A failure is explained, shrunk, saved and replayed.

use std::collections::HashMap;

use zgc_conformance::report::{Hex, Report, Section};
use zgc_conformance::{
    AgentDecoder, Case, Decoder, Failure, Input, Layout, Status, Suite, Verdict,
};
use zgc_sim::scenario::Scenario;
use zgc_sim::truth::Truth;

/// Answers as a decoder would that ignores forwarding when it reads a field.
fn ignores_forwarding(input: &Input) -> Result<Report, Failure> {
    let truth = Truth::read(input.dir()).unwrap();
    let fields = truth.objects.iter().flat_map(|holder| {
        holder.references.iter().map(|it| ((holder.address, it.offset), it.link.points_at))
    });
    let unhealed: HashMap<_, _> = fields.collect();
    let mut report = AgentDecoder.decode(input)?;
    for holder in report.objects.iter_mut().flatten() {
        for reference in &mut holder.references {
            reference.object = Hex(unhealed[&(holder.address.0, reference.offset)]);
        }
    }
    Ok(report)
}

#[test]
fn a_random_failure_shrinks_to_a_few_operations_and_replays() {
    let dir = tempfile::tempdir().unwrap();
    let mut suite = Suite::default();
    suite.cases.layouts = vec![Layout::Jdk25];
    suite.cases.random = 20;
    suite.cases.filters = vec!["random-*".parse().unwrap()];
    (suite.shrink, suite.save) = (1, Some(dir.path().to_owned()));
    let results = suite.run(ignores_forwarding).unwrap();

    let case = results.cases.iter().find(|case| case.status == Status::Failed).unwrap();
    assert_eq!(
        (case.verdict, &*case.sections),
        (Some(Verdict::WrongAnswer), &[Section::Objects][..])
    );
    let shrunk = case.shrunk.as_ref().unwrap();
    let is_short = Scenario::from_toml(&shrunk.scenario).unwrap().ops.len() <= 6;
    assert!(is_short && !shrunk.scenario.contains("populate"), "{}", shrunk.scenario);
    assert!(shrunk.objects < shrunk.objects_before);
    for words in ["field `", "that is stale for", "the object moved from", "you gave the old copy"]
    {
        assert!(shrunk.details[0].contains(words), "{}", shrunk.details[0]);
    }

    let saved = shrunk.saved.as_ref().unwrap();
    suite.cases.filters.clear();
    suite.shrink = 0;
    for (what, details) in [
        (saved.clone(), &shrunk.details),
        (saved.join("scenario.toml"), &shrunk.details),
        (case.name.to_uppercase().into(), &case.details),
    ] {
        suite.cases.only = vec![Case::find(what).unwrap()];
        assert_eq!(&suite.run(ignores_forwarding).unwrap().cases[0].details, details);
        suite.run(AgentDecoder).unwrap().assert_passed();
    }
}

#[test]
fn damage_shrinks_too() {
    let chokes = |input: &Input| match AgentDecoder.decode(input) {
        Ok(report) if report.problems.iter().any(|it| it.kind == "bad-class-pointer") => {
            Err(Failure::Crash("wild class".into()))
        }
        answer => answer,
    };
    let dir = tempfile::tempdir().unwrap();
    let mut suite = Suite::default();
    suite.cases.only = vec![Case::find("jdk17/fault-bad-class-pointer").unwrap()];
    suite.save = Some(dir.path().to_owned());
    let shrunk = suite.run(chokes).unwrap().cases.remove(0).shrunk.unwrap();
    assert!(shrunk.objects < shrunk.objects_before);

    suite.cases.only = vec![Case::find(shrunk.saved.unwrap()).unwrap()];
    suite.shrink = 0;
    assert!(suite.cases.only[0].is_damaged());
    assert_eq!(suite.run(chokes).unwrap().cases[0].details, shrunk.details);
}

#[test]
fn one_shrunk_case_is_reported_once() {
    let mut suite = Suite::default();
    let from = |name| Case::find(format!("jdk25/{name}")).unwrap();
    suite.cases.only = vec![from("stale-root"), from("probe-wrap")];
    let text = suite.run(|_: &Input| Err(Failure::Crash("always".into()))).unwrap().to_string();
    assert_eq!(text.matches("scenario:").count(), 1, "{text}");
    assert!(text.contains("it shrinks to the same case as jdk25/stale-root"), "{text}");
}
