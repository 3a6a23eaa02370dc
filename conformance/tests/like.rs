//! Fixtures that are laid out like one build. Here the profiles are those of other fixtures.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use zgc_agent::Jvm;
use zgc_conformance::{AgentDecoder, Edition, JvmProfile, Layout, Suite};
use zgc_sim::Scenario;
use zgc_sim::fixture::{CORE, Fixture};

const TABLES: [&str; 4] = ["types", "fields", "int_constants", "long_constants"];

fn with_frames(layout: Layout) -> Scenario {
    let mut scenario = zgc_sim::scenario::find("compiled-frames").unwrap().scenario;
    scenario.layout = layout;
    scenario
}

fn profile_of(scenario: &Scenario) -> Value {
    let dir = tempfile::tempdir().unwrap();
    scenario.generate(dir.path()).unwrap();
    json!(Jvm::open(dir.path().join(CORE)).unwrap().profile().unwrap())
}

fn like(profile: &Value) -> Result<Scenario, String> {
    let build = JvmProfile::from_json(&profile.to_string()).map_err(|it| it.to_string())?;
    let mut scenario = with_frames(build.layout());
    scenario.like = Some(build);
    Ok(scenario)
}

fn write_like(profile: &Value) -> Result<(), String> {
    let scenario = like(profile)?;
    let heap = scenario.run().map_err(|it| it.to_string())?;
    Fixture::new(&heap, &scenario.fixture).map(|it| drop(it.core())).map_err(|it| it.to_string())
}

fn row<'a>(profile: &'a mut Value, table: &str, name: &str) -> &'a mut Value {
    let (owner, name) = name.split_once("::").filter(|_| table == "fields").unwrap_or(("", name));
    let is_it =
        |row: &&mut Value| row["name"] == name && row["owner"].as_str().unwrap_or("") == owner;
    profile[table].as_array_mut().unwrap().iter_mut().find(is_it).unwrap()
}

fn suite_like(build: JvmProfile) -> Suite {
    let mut suite = Suite::default();
    (suite.cases.like, suite.cases.edition) = (Some(build), Some(Edition::LATEST));
    (suite.cases.random, suite.shrink) = (2, 0);
    suite.cases.filters = vec!["{random-*,compiled-frames,shuffled-offsets}".parse().unwrap()];
    suite
}

#[test]
fn a_fixture_has_exactly_the_tables_of_the_profile() {
    for &layout in Layout::ALL {
        let mut profile = profile_of(&with_frames(layout));
        // As in a debug build: a type grows, a field moves, and there are more rows.
        let klass = row(&mut profile, "types", "InstanceKlass");
        let end = klass["size"].as_u64().unwrap();
        klass["size"] = json!(end + 16);
        row(&mut profile, "fields", "InstanceKlass::_constants")["offset"] = json!(end + 8);
        profile["int_constants"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "ASSERT", "value": 1}));

        let scenario = like(&profile).unwrap();
        let again = profile_of(&scenario);
        for part in TABLES.iter().chain(&["vm_release", "jdk", "unexported"]) {
            assert!(again[part] == profile[part], "{layout}: {part}");
        }
        let results = suite_like(scenario.like.unwrap()).run(AgentDecoder).unwrap();
        results.assert_passed();
        assert_eq!(results.cases.len(), 4, "{layout}");
    }
}

#[test]
fn a_row_that_cannot_be_honoured_is_named() {
    let sound = profile_of(&Scenario::new(Layout::Jdk25));
    for (table, name, key, value, complaint) in [
        ("fields", "Klass::_super", "name", json!("_parent"), "Klass::_super is missing"),
        ("fields", "Klass::_name", "offset", json!(9000), "Klass::_name is at 9000"),
        ("fields", "ZPage::_seqnum", "offset", json!(1), "the unexported ZPage::_generation_id"),
        ("types", "InstanceKlass", "size", json!(9000), "InstanceKlass has 9000 bytes"),
        ("int_constants", "ZPageType::small", "value", json!(9), "ZPageType::small is 9"),
        ("flags", "UseTLAB", "name", json!("x".repeat(1 << 20)), "its names take"),
        ("flags", "UseZGC", "name", json!("UseYGC"), "the flag UseZGC is missing"),
    ] {
        let mut profile = sound.clone();
        row(&mut profile, table, name)[key] = value;
        let error = write_like(&profile).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn a_case_of_another_layout_is_refused() {
    let build = like(&profile_of(&Scenario::new(Layout::Jdk17))).unwrap().like.unwrap();
    let mut suite = suite_like(build);
    suite.cases.layouts = vec![Layout::Jdk25];
    let error = suite.run(AgentDecoder).unwrap_err().to_string();
    assert!(error.contains("has the layout jdk17"), "{error}");
}

#[test]
fn a_stored_profile_opens_however_an_editor_saves_it() {
    let packed = include_bytes!("stored/profile-v1/profile.json.zst");
    let text = String::from_utf8(zstd::decode_all(&packed[..]).unwrap()).unwrap();
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let dir = tempfile::tempdir().unwrap();
    let read = |bytes: &[u8]| {
        fs::write(dir.path().join("profile"), bytes).unwrap();
        JvmProfile::read(dir.path().join("profile")).map_err(|it| it.to_string())
    };
    for bytes in [marked.as_bytes(), &wide] {
        assert_eq!(read(bytes).unwrap().layout(), Layout::Jdk25);
    }
    suite_like(read(text.as_bytes()).unwrap()).run(AgentDecoder).unwrap().assert_passed();

    let later = text.replacen("\"version\": 1", "\"version\": 2", 1);
    assert!(read(later.as_bytes()).unwrap_err().contains("use a newer zgc-lab"));
    assert!(read(b"\x7fELF").unwrap_err().contains("`zgc-agent profile CORE -o FILE` writes one"));
}

#[test]
fn no_edit_of_a_profile_makes_the_simulator_panic() {
    let sound =
        [Layout::Jdk11, Layout::Jdk21, Layout::Jdk28].map(|it| profile_of(&Scenario::new(it)));
    let numbers = prop_oneof![0..64i64, 0..5000i64, Just(1 << 20), Just(-1), Just(i32::MAX.into())];
    let config =
        Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::with_cases(24) };
    let edits = prop::collection::vec((0..3usize, any::<prop::sample::Index>(), numbers), 1..4);
    proptest!(config, |(which in 0..3usize, edits in edits)| {
        let mut profile = sound[which].clone();
        for (table, row, number) in edits {
            let rows = profile[TABLES[table]].as_array_mut().unwrap();
            row.get_mut(rows)[["size", "offset", "value"][table]] = json!(number);
        }
        prop_assert!(write_like(&profile).err().is_none_or(|error| error.contains("profile")));
    });
}
