//! The agent against damaged fixtures.

use std::path::Path;

use assert_cmd::Command;
use zgc_agent::{DamageLog, Error, Jvm};
use zgc_conformance::report::{Report, Section};
use zgc_conformance::{AgentDecoder, Decoder, Edition, Failure, Input, Suite};
use zgc_sim::fault::{Fault, Record};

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
