//! The agent against damaged fixtures.

use std::path::Path;

use assert_cmd::Command;
use zgc_agent::{DamageLog, Error, Jvm, Options};
use zgc_conformance::report::{Report, Section};
use zgc_conformance::{AgentDecoder, Case, Decoder, Edition, Failure, Input, Suite};
use zgc_sim::fault::{Fault, Record};
use zgc_sim::fixture::Fixture;

/// What `zgc-agent verify` finds.
fn verify(core: &Path) -> Result<DamageLog, Failure> {
    match Jvm::open(core).and_then(|jvm| jvm.verify()) {
        Ok(log) | Err(Error::Damaged(log)) => Ok(log),
        Err(error) => Err(Failure::Crash(format!("verify names no damage, only: {error}"))),
    }
}

/// The agent, failing unless `verify` names the fault of a damaged fixture, or else nothing.
fn verifying(input: &Input) -> Result<Report, Failure> {
    let found = verify(&input.core())?;
    let kinds: Vec<_> = found.iter().map(|damage| damage.kind().name()).collect();
    let fault = Record::read(input.dir()).ok().map(|record| record.injuries[0].fault);
    let wanted = fault.map(Fault::diagnoses).unwrap_or_default();
    if wanted.iter().any(|kind| kinds.contains(kind)) || (fault.is_none() && kinds.is_empty()) {
        return AgentDecoder.decode(input);
    }
    let found: Vec<_> = found.iter().map(ToString::to_string).collect();
    Err(Failure::Crash(format!("verify should name {wanted:?}, and found {found:?}")))
}

#[test]
fn verify_names_every_fault_and_the_rest_is_recovered() {
    let mut suite = Suite::default();
    suite.cases.edition = Some(Edition::LATEST);
    (suite.cases.malformed, suite.cases.random, suite.recovery) = (true, 0, true);
    let results = suite.run(verifying).unwrap();
    results.assert_passed();
    for fault in Fault::ALL {
        let name = format!("/fault-{fault}");
        assert!(results.cases.iter().any(|case| case.name.ends_with(&name)), "{fault}");
    }
}

/// A decoder must put up with oddities in running threads and in mounted stack chunks, and does not
/// read a native frame's bytecode pointer or a compiled frame's frame pointer.
#[test]
fn faults_spare_the_words_whose_damage_could_pass_unseen() {
    use Fault::*;
    let faults = [FrameCycle, WildBytecodePointer, WildChunkPc, BadClassPointer, IllegalColour];
    let (mut unseen, mut hits) = (Vec::new(), 0);
    for name in
        ["jdk13/running", "jdk25/native-frames", "jdk25/mounted-threads", "jdk25/compiled-frames"]
    {
        let scenario = Case::find(name).unwrap().scenario();
        let heap = scenario.run().unwrap();
        let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
        for (fault, seed) in faults.iter().flat_map(|&it| (0..6).map(move |seed| (it, seed))) {
            let Ok(damaged) = fixture.damage(&[fault], seed) else { continue };
            let found = Jvm::from_bytes(damaged.core, &Options::default()).unwrap().verify();
            let kinds: Vec<_> = found.unwrap().iter().map(|it| it.kind().name()).collect();
            let is_named = fault.diagnoses().iter().any(|kind| kinds.contains(kind));
            unseen.extend((!is_named).then_some((name, fault, seed)));
            hits += 1;
        }
    }
    assert_eq!(unseen, []);
    assert!(hits > 60, "only {hits} faults found a target");
}

#[test]
fn verify_finds_nothing_in_valid_fixtures() {
    let mut suite = Suite::default();
    suite.cases.edition = Some(Edition::LATEST);
    (suite.cases.random, suite.cases.seed) = (60, 1);
    suite.sections = vec![Section::Heap];
    suite.run(verifying).unwrap().assert_passed();
}

/// Through the command, which gives the agent a process of its own and caps its time and memory.
#[test]
fn random_damage_gives_no_crash_hang_or_blow_up() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_zgc-conformance"));
    command.current_dir(&dir).args([
        "run",
        "--malformed",
        "--cases",
        "120",
        "--filter",
        "damaged-*",
    ]);
    command.assert().success();
}
