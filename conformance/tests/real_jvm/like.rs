//! The profile of a real JDK gives fixtures with that JDK's tables, which pass the suite.

use std::fs;

use serde_json::{Value, json};
use zgc_agent::Jvm;
use zgc_conformance::{AgentDecoder, Edition, JvmProfile, Suite};

use crate::support::{Config, agent, on_each, scratch};

const SECRET: &str = "swordfish";

on_each!(fixtures_are_like_the_jdk: jdk24; long: jdk11, jdk17, jdk20, jdk21x, jdk21z, jdk22x,
    jdk22z, jdk23x, jdk23z, jdk25, jdk25_compact, jdk25_uncompressed, jdk26, jdk27, jdk28,
    jdk28_preview);
fn fixtures_are_like_the_jdk(config: Config) {
    let folder = scratch(&format!("like-{}", config.name));
    let file = folder.join("profile.json");
    let secrets = [format!("-Dpassword={SECRET}"), format!("-XX:ErrorFile={SECRET}")];
    let mut arguments = vec!["-o", file.to_str().unwrap(), "--", &secrets[0], &secrets[1]];
    arguments.extend(config.flags);
    agent("profile", &config.jdk().home, &arguments).clean();
    let text = fs::read_to_string(&file).unwrap();
    assert!(!text.contains(SECRET) && !text.contains(config.jdk().home.to_str().unwrap()));

    let build = JvmProfile::read(&file).unwrap();
    assert_eq!(build.layout().is_generational(), config.generational);
    let mut scenario = zgc_sim::scenario::find("threads").unwrap().scenario;
    (scenario.layout, scenario.like) = (build.layout(), Some(build));
    scenario.generate(folder.join("fixture")).unwrap();
    let again = json!(Jvm::open(folder.join("fixture/core")).unwrap().profile().unwrap());
    let real: Value = serde_json::from_str(&text).unwrap();
    for part in ["vm_release", "jdk", "unexported", "types", "fields", "int_constants"] {
        assert!(again[part] == real[part], "{part}");
    }

    let mut suite = Suite::default();
    (suite.cases.like, suite.cases.edition) = (Some(build), Some(Edition::LATEST));
    (suite.cases.random, suite.shrink) = (10, 0);
    suite.run(AgentDecoder).unwrap().assert_passed();
}
