//! Retained sizes, against VisualVM's and against the source of a program that leaks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::iter::successors;
use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use serde_json::Value;
use zgc_agent::report::Generation;
use zgc_agent::{Address, Jvm, Reference, Referents};

use crate::heap_dumps::{dump, read};
use crate::support::{Caught, Config, Launch, State};
use crate::support::{agent, caught, idle, on_each, scratch};

/// How many objects each leak of `workload.Leaks` gains in a round.
const ROUND: u64 = 1000;

/// The class that each leak keeps, and the field by which it does, the largest leak first.
const LEAKS: [(&str, &str); 7] = [
    ("InMap", "static MAP"),
    ("InTree", "static TREE"),
    ("InQueue", "static QUEUE"),
    ("InBoth", "static FIRST"),
    ("InCache", "static CACHE"),
    ("InThreadLocal", "field threadLocals"),
    ("InLocal", "field elementData"),
];

/// Cores of `workload.Leaks` after one round and after two.
fn leaking(config: Config) -> [PathBuf; 2] {
    let launch = Launch { program: vec!["workload.Leaks".into()], ..Launch::new(config, 0) };
    let jvm = launch.start(&scratch(&format!("leaks-{}", config.name)));
    let old = jvm.snapshot("old.core");
    jvm.perform("");
    [old, jvm.snapshot("new.core")]
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

on_each!(finds_every_leak: ; long: jdk11, jdk17, jdk21z, jdk25, jdk25_compact, jdk28);
fn finds_every_leak(config: Config) {
    let [old, new] = leaking(config);
    each_leak_is_a_pile(&new);
    each_leak_has_grown(&old, &new);
    agrees_with_visualvm(&new, &format!("hprof-leaks-{}", config.name));
}

fn each_leak_is_a_pile(core: &Path) {
    let answer: Value = agent("retained", core, &["--json", "--piles", "20"]).json();
    let mut piles = list(&answer["piles"]).iter();
    for (class, link) in LEAKS {
        let is_it = |row: &&Value| row["class"] == format!("workload.Leaks${class}");
        let found = piles.find_map(|pile| Some((pile, list(&pile["classes"]).iter().find(is_it)?)));
        let (pile, row) = found.unwrap_or_else(|| panic!("no {class} in {:#}", answer["piles"]));
        // An element may lie outside, such as the one in the root of a tree.
        assert!(row["instances"].as_u64().unwrap() > 2 * ROUND * 99 / 100, "{pile:#}");
        let step = |step: &Value| format!("{} {}", text(&step["link"]), text(&step["at"]));
        assert!(list(&pile["path"]["steps"]).iter().any(|it| step(it) == link), "{pile:#}");
    }
}

fn each_leak_has_grown(old: &Path, new: &Path) {
    let answer: Value = agent("diff", old, &[new.to_str().unwrap(), "--json"]).json();
    let change = |part: &str, name: &str| {
        let found = list(&answer[part]).iter().find(|change| change["name"] == name);
        found.unwrap_or_else(|| panic!("no {name} in {:#}", answer[part]))
    };
    for (class, _) in LEAKS {
        let change = change("classes", &format!("workload.Leaks${class}"));
        assert_eq!([&change["old"]["objects"], &change["new"]["objects"]], [ROUND, 2 * ROUND]);
    }
    for (holder, bytes_each) in [
        ("static workload.Leaks.MAP", 4000),
        ("static workload.Leaks.TREE", 3500),
        ("static workload.Leaks.QUEUE", 3000),
        ("workload.Leaks$InBoth shared within workload.Leaks", 2500),
        ("static workload.Leaks.CACHE", 2200),
        ("thread \"main\"", 2000 + 1800),
    ] {
        let growth = change("holders", holder)["growth"].as_u64().unwrap();
        assert!((bytes_each..bytes_each + 200).contains(&(growth / ROUND)), "{holder}: {growth}");
    }
}

on_each!(the_whole_workload_agrees_with_visualvm: ; long: jdk17, jdk25, jdk28);
fn the_whole_workload_agrees_with_visualvm(config: Config) {
    agrees_with_visualvm(&idle(config).core, &format!("hprof-retained-{}", config.name));
}

/// A dump has no sizes, so VisualVM estimates them. Its estimates, summed over our tree, must give
/// its retained sizes.
fn agrees_with_visualvm(core: &Path, folder: &str) {
    let numbers = |line: &str| {
        let [id, size, retained] =
            [1, 2, 3].map(|n| line.split(' ').nth(n).unwrap().parse().unwrap());
        (Address(id), (size, retained))
    };
    let theirs: BTreeMap<_, (u64, u64)> =
        read(&dump(core, folder), &["retained"]).lines().map(numbers).collect();
    let jvm = Jvm::open(core).unwrap();
    let live = jvm.live_set().unwrap();
    let [tree, through_referents] =
        [Referents::Ignored, Referents::Followed].map(|it| live.dominator_tree(it).unwrap());

    // It takes each local for a root, a class for no object, and no class to hold its domain.
    let mut differs = HashSet::new();
    let apart = ["java.lang.Thread", "jdk.internal.vm.StackChunk", "java.lang.Class"];
    let is_domain = |it: &Reference<'_>| it.target.extends("java.security.ProtectionDomain");
    for object in live.objects() {
        if apart.iter().any(|name| object.extends(name))
            || object.references().iter().any(is_domain)
        {
            let above = successors(Some(object.address()), |&it| tree.dominator(it));
            above.take_while(|&it| differs.insert(it)).for_each(drop);
        }
    }
    let mut held: Vec<_> = live.addresses().filter(|&it| tree.is_held(it)).collect();
    held.retain(|it| !differs.contains(it));
    held.sort_by_cached_key(|&it| tree.retained_size(it));
    let (mut below, mut compared, mut wrong) = (HashMap::new(), 0, Vec::new());
    for &address in &held {
        let (size, expected) = theirs[&address];
        let ours = size + below.get(&address).unwrap_or(&0);
        *below.entry(tree.dominator(address).unwrap_or_default()).or_default() += ours;
        // It follows a referent only if that is held strongly too, which is between our two rules.
        if tree.retained_size(address) != through_referents.retained_size(address) {
            continue;
        }
        compared += 1;
        if ours != expected {
            let class = live.object(address).unwrap().class_name();
            wrong.push(format!("{address} {class} retains {ours}, and for VisualVM {expected}"));
        }
    }
    println!("compared {compared} of {} objects", live.object_count());
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
    assert!(compared > live.object_count() * 3 / 4);
}

on_each!(a_list_is_retained_whole_during_relocation: jdk25; long: jdk11, jdk17, jdk21z, jdk28);
fn a_list_is_retained_whole_during_relocation(config: Config) {
    let generation = if config.generational { Generation::Old } else { Generation::Single };
    let Caught { core, .. } = caught(config, State::Relocating(generation));
    let answer: Value = agent("retained", core, &["--json", "--limit", "1000000"]).json();
    let mut nodes = list(&answer["objects"]).iter().filter(|it| it["class"] == "workload.Node");
    let head = nodes.next().unwrap();
    assert_eq!(head["retained_objects"], Caught::NODES);
    assert_eq!(head["retained"], Caught::NODES * head["bytes"].as_u64().unwrap());
}
