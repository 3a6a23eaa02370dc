//! Constant pools, against `javap -v`.

use pretty_assertions::assert_eq;
use zgc_agent::{DamageLog, Jvm, Value};

use crate::support::{Config, agent, classes, idle, on_each, run};

/// Between them they have every kind of entry that javac writes for Java 11.
const CLASSES: [&str; 5] = [
    "workload.Shapes",
    "workload.Holders",
    "java.lang.String",
    "java.lang.Math",
    "java.util.concurrent.ConcurrentHashMap",
];

/// The lines of the part under `title`, without what the two programs spell differently.
fn part(listing: &str, title: &str) -> Vec<String> {
    let from_title = listing.lines().skip_while(|line| !line.starts_with(title));
    from_title.skip(1).take_while(|line| line.starts_with(' ')).map(plain).collect()
}

fn plain(line: &str) -> String {
    let notes = ["  [unresolved]", "  [reference "];
    let line = &line[..notes.iter().filter_map(|note| line.find(note)).min().unwrap_or(line.len())];
    let word = |word: &str| {
        let float = word.strip_suffix('f').and_then(|it| it.parse::<f32>().ok()).map(f64::from);
        let number = float.or_else(|| word.strip_suffix('d')?.parse().ok());
        number.map_or_else(|| without_escapes(word), |number| format!("{number:e}"))
    };
    let mut words: Vec<_> = line.split_whitespace().map(word).collect();
    // HotSpot keeps a String's text, and forgets which Utf8 entry it came from.
    if words.len() > 4 && words[2] == "String" && words[4] == "//" {
        words.drain(3..5);
    }
    words.join(" ")
}

/// javap writes `\u0001` and `\"`, where the agent writes `\u{1}` and `"`.
fn without_escapes(word: &str) -> String {
    let mut pieces = word.split("\\u");
    let first = pieces.next().unwrap().to_owned();
    let text = pieces.fold(first, |text, piece| {
        let braced = piece.strip_prefix('{').and_then(|piece| piece.split_once('}'));
        let (code, rest) = braced.or(piece.split_at_checked(4)).unwrap_or((piece, ""));
        format!("{text}<{}>{rest}", code.trim_start_matches('0'))
    });
    text.replace('\\', "")
}

on_each!(equal_javap);
fn equal_javap(config: Config) {
    let mut javap = config.jdk().tool("javap");
    javap.args(["-J-Dfile.encoding=UTF-8", "-J-Dstdout.encoding=UTF-8", "-v", "-cp"]);
    let listings = run(javap.arg(classes()).args(CLASSES));
    let listings: Vec<_> = listings.split("Classfile ").skip(1).collect();
    assert_eq!(listings.len(), CLASSES.len());
    for (class, expected) in CLASSES.into_iter().zip(listings) {
        let ours = agent("constant-pool", &idle(config).core, &[class]).clean();
        assert!(part(expected, "Constant pool:").len() > 100, "{class}");
        for title in ["Constant pool:", "BootstrapMethods:"] {
            assert_eq!(part(&ours, title), part(expected, title), "{class}");
        }
    }
}

on_each!(show_what_is_resolved);
fn show_what_is_resolved(config: Config) {
    let (jvm, mut log) = (Jvm::open(&idle(config).core).unwrap(), DamageLog::default());
    let pool = jvm.constant_pools("workload.Shapes", &mut log).unwrap().remove(0);
    let shape = jvm.class_shapes("workload.Shapes", &mut log).unwrap().remove(0);
    assert!(log.is_empty(), "{log:?}");

    // The constant and the static field that was set from it must name one copy of the string.
    let constant = pool.entries.iter().find(|it| it.kind == "String" && it.meaning == "café");
    let (index, object_index) = constant.map(|it| (it.entry.index, it.object_index)).unwrap();
    assert_eq!(pool.reference_map[object_index.unwrap()], index);
    let field = shape.statics.iter().find(|it| it.field.name == "latin").unwrap();
    assert!(
        matches!(&field.value, Value::Object(string) if string.text.as_deref() == Some("café"))
    );
    assert_eq!(pool.resolved_references[object_index.unwrap()], field.value);

    let cached = pool.cache_tables.iter().flat_map(|table| &table.pool_indexes);
    let mut cached: Vec<_> = cached.map(|&index| pool.entry(index).unwrap().kind).collect();
    cached.sort_unstable();
    cached.dedup();
    assert_eq!(cached, ["Fieldref", "InvokeDynamic", "Methodref"]);
}
