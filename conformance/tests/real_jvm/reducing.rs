//! `zgc-agent reduce` on real cores: what stays, and that no secret does.

use std::fs;
use std::path::Path;

use memchr::memmem;
use zgc_agent::reduce::{Original, Reducer};
use zgc_agent::report::{Generation, Section};
use zgc_agent::{Jvm, Options};
use zgc_conformance::{CommandDecoder, Suite};

use crate::support::{Config, Launch, State, agent, caught, idle, on_each, scratch};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/full_decoder.py");
/// What every secret of `workload.Secrets` has in it.
const TEXT: &str = "sEcReT";
const NUMBER: u32 = 0x5ec2_e7a1;

fn has(core: &[u8], needle: impl AsRef<[u8]>) -> bool {
    memmem::find(core, needle.as_ref()).is_some()
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// The largest core that reducing can give: it has every object and every thread.
fn with_everything(core: &Path, renames: bool) -> Vec<u8> {
    let jvm = Jvm::open(core).unwrap();
    let objects: Vec<_> = jvm.live_set().unwrap().addresses().collect();
    let original = Original::of(jvm).unwrap();
    let mut reducer = Reducer::new(&original);
    objects.iter().for_each(|object| reducer.keep_object(object.0).unwrap());
    reducer.keep_threads();
    if renames {
        reducer.rename();
    }
    let reduced = reducer.reduce();
    assert_eq!(reduced.new_damage.iter().next(), None);
    assert_eq!(reduced.inventory.objects, objects.len());
    reduced.core
}

on_each!(no_secret_is_left: jdk25; long: jdk11, jdk17, jdk21x, jdk21z, jdk24, jdk25_compact, jdk28);
fn no_secret_is_left(config: Config) {
    let folder = scratch(&format!("{TEXT}-folder-{}", config.name));
    let mut launch =
        Launch::new(config, 0).flags(&["-Dpassword=sEcReT-property", config.small_heap()]);
    launch.flags.push("-XX:ErrorFile=sEcReT-flag".into());
    launch.program = vec!["workload.Secrets".into(), "sEcReT-argument".into()];
    let jvm = launch.start(&folder);
    jvm.send("spin");
    jvm.await_line("spinning");
    let path = jvm.snapshot("core");
    drop(jvm);

    let core = fs::read(&path).unwrap();
    let environment: &str = &std::env::var("PATH").unwrap();
    let places = "bytes latin literal message direct thread property flag argument folder";
    let mut planted: Vec<_> =
        places.split(' ').map(|it| format!("{TEXT}-{it}").into_bytes()).collect();
    planted.extend([utf16("sEcReT-chars"), utf16("sEcReT-wide"), environment.into()]);
    planted.extend((1..=9).map(|it| (u64::from(NUMBER) << 32 | it).to_le_bytes().to_vec()));
    for secret in &planted {
        assert!(has(&core, secret), "{} was never planted", secret.escape_ascii());
    }

    let home = config.jdk().home.display().to_string();
    let numbers = [NUMBER.to_le_bytes().to_vec(), NUMBER.to_be_bytes().to_vec()];
    let texts = [TEXT, environment, &home].map(|text| [text.into(), utf16(text)]).concat();
    for renames in [false, true] {
        let reduced = with_everything(&path, renames);
        for secret in numbers.iter().chain(&texts) {
            assert!(!has(&reduced, secret), "{} is left", secret.escape_ascii());
        }
        for name in ["workload/Secrets", "inDouble", "restCompiled", "Secrets.java"] {
            assert_eq!(has(&reduced, name), !renames, "{name}");
        }
    }
    fs::remove_file(path).unwrap();
}

on_each!(one_class_makes_a_small_test: ; long: jdk11, jdk17, jdk20, jdk21x, jdk21z, jdk23z,
    jdk25, jdk25_compact, jdk25_uncompressed, jdk26, jdk27, jdk28, jdk28_preview);
fn one_class_makes_a_small_test(config: Config) {
    const CLASS: &str = "java.lang.Thread";
    let (core, small) =
        (&idle(config).core, scratch(&format!("reduced-{}", config.name)).join("core"));
    agent("reduce", core, &["--keep", CLASS, "-o", small.to_str().unwrap()]).clean();
    assert!(fs::metadata(&small).unwrap().len() <= 5_000_000);

    // From its bytes alone, no file of the JDK's can help.
    let new = Jvm::from_bytes(fs::read(&small).unwrap(), &Options::default()).unwrap();
    let instances =
        |jvm: &Jvm| -> Vec<_> { jvm.live_set().unwrap().instances_of(CLASS).unwrap().collect() };
    let old = Jvm::open(core).unwrap();
    assert!(new.verify().unwrap().is_empty() && !instances(&old).is_empty());
    assert_eq!(instances(&new), instances(&old));
    assert_eq!(new.heap().generations(), old.heap().generations());

    if config.release == 25 {
        let example = CommandDecoder::new(&shell_words::join(["python3", "-S", EXAMPLE, "{core}"]));
        Suite::default().check(&[small], example.unwrap()).unwrap().assert_passed();
    }
}

on_each!(every_object_and_frame_can_stay: ; long: jdk11, jdk17, jdk21z, jdk25, jdk28_preview);
fn every_object_and_frame_can_stay(config: Config) {
    let generation = if config.generational { Generation::Young } else { Generation::Single };
    for core in [&idle(config).core, &caught(config, State::Busy(generation)).core] {
        let new = Jvm::from_bytes(with_everything(core, false), &Options::default()).unwrap();
        let old = Jvm::open(core).unwrap();
        let sections = [Section::Objects];
        assert!(new.report(&sections).unwrap() == old.report(&sections).unwrap());
        let frames = |jvm: &Jvm| -> Vec<_> {
            let threads = jvm.threads().unwrap();
            let lines =
                |it: &zgc_agent::Thread| it.frames.iter().map(|it| it.to_string()).collect();
            threads
                .iter()
                .map(|it| (it.object, it.state, lines(it)))
                .collect::<Vec<(_, _, Vec<_>)>>()
        };
        if old.live_set().unwrap().running_threads().next().is_none() {
            assert_eq!(frames(&new), frames(&old));
        }
    }
}
