//! Which class loaders are roots, and the names of unusual classes.

use std::path::{Path, PathBuf};

use crate::heap_dumps::{dump, read};
use crate::support::{Config, Launch, agent, on_each, scratch};

/// A core of `workload.Loaders`, whose histogram is the JVM's.
fn core(config: Config, flags: &[&str], name: &str) -> PathBuf {
    let launch = Launch { program: vec!["workload.Loaders".into()], ..Launch::new(config, 0) };
    let jvm = launch.flags(flags).start(&scratch(&format!("{name}-{}", config.name)));
    let core = jvm.snapshot("core");
    agent("histo", &core, &[]).histogram().assert_equals(&jvm.histogram(), &core);
    core
}

fn path(core: &Path, class: &str) -> String {
    let instance = agent("histo", core, &["--class", &format!("workload.Loaders${class}")]).clean();
    agent("path", core, &[instance.split(' ').next().unwrap()]).clean()
}

on_each!(a_hidden_class_lives_by_its_mirror: jdk17, jdk25);
fn a_hidden_class_lives_by_its_mirror(config: Config) {
    let core = core(config, &[], "hidden");
    let held = path(&core, "InHeldClass");
    assert!(held.contains("static HELD") && !held.contains("No strong chain"), "{held}");
    for garbage in ["InDroppedClass", "InDroppedLoader"] {
        assert!(path(&core, garbage).contains("No strong chain"), "{garbage}");
    }
    let counts = read(&dump(&core, &format!("hidden-dump-{}", config.name)), &["rooted"]);
    for count in ["InHeldClass 1", "InDroppedClass 0", "InDroppedLoader 0"] {
        assert!(counts.contains(count), "{counts}");
    }
}

on_each!(without_class_unloading_every_loader_is_strong: jdk11, jdk17, jdk25);
fn without_class_unloading_every_loader_is_strong(config: Config) {
    let core =
        core(config, if config.release == 11 { &[] } else { &["-Xnoclassgc"] }, "no-unloading");
    let path = path(&core, "InDroppedLoader");
    assert!(path.contains("root: the class loader") && !path.contains("No strong chain"), "{path}");
    let counts = read(&dump(&core, &format!("kept-dump-{}", config.name)), &["rooted"]);
    assert!(counts.contains("InDroppedLoader 1"), "{counts}");
}

on_each!(unusual_names_are_shown_as_they_are: jdk11, jdk21z, jdk25);
fn unusual_names_are_shown_as_they_are(config: Config) {
    let core = core(config, &[], "names");
    let histogram = agent("histo", &core, &[]).histogram();
    assert_eq!(histogram.instances("x+0x0000000012345678"), 1);
    assert_eq!(histogram.instances("[Lx+0x0000000012345678;"), 1);
    agent("class", &core, &["x+0x0000000012345678"]).clean();
    let pool = agent("constant-pool", &core, &["workload.Loaders"]).clean();
    assert!(pool.contains("😀 half \u{fffd}日本 😀"), "{pool}");
}
