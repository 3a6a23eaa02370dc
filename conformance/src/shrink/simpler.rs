//! Variants of a scenario that are one step simpler.
//!
//! They are made from the serialized form, where leaving a key out means its default. That
//! covers every operation and setting, those that the simulator gains later too.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use zgc_sim::scenario::{Graph, Op, Scenario};

use crate::cases::held;

/// The numbers of an operation that say how much it does.
const AMOUNTS: &[&str] =
    &["objects", "count", "length", "constants", "garbage", "parameters", "recursions", "frames"];

/// The scenario with the operation at `index` simplified, in each way.
pub(super) fn operations(scenario: &Scenario, index: usize) -> Vec<Scenario> {
    let Some(op) = scenario.ops.get(index) else { return Vec::new() };
    let variants = stand_ins(op).into_iter().chain(variants(op));
    variants.map(|op| changed(scenario, |it| it.ops[index] = op)).collect()
}

/// Small things that may do in place of a random graph or of random values. Lowering the size
/// alone seldom works, because that draws another graph, or drops the last values.
fn stand_ins(op: &Op) -> Vec<Op> {
    if let &Op::RandomValues { count: 2.., .. } = op {
        return (0..8).map(|seed| Op::RandomValues { count: 1, seed }).collect();
    }
    let &Op::Populate { objects, garbage, .. } = op else { return Vec::new() };
    let small = [(Graph::List, 2), (Graph::Nodes, 4), (Graph::Array, 8)];
    let mixed = [2, 3, 4, 6, 8, 12].map(|fewer| (Graph::Mixed, fewer));
    let fewer = small.into_iter().chain(mixed).filter(|&(_, fewer)| fewer < objects);
    let graph = |(graph, objects)| Op::Populate { objects, garbage, graph, seed: objects as u32 };
    [held("Node", 1)].into_iter().chain(fewer.map(graph)).collect()
}

/// The scenario with one setting back at its default, for each setting.
pub(super) fn settings(scenario: &Scenario) -> Vec<Scenario> {
    let heaps = variants(&scenario.heap).into_iter();
    let fixtures = variants(&scenario.fixture).into_iter();
    let unstopped = scenario.stop_at.is_some().then(|| changed(scenario, |it| it.stop_at = None));
    heaps
        .map(|heap| changed(scenario, |it| it.heap = heap))
        .chain(fixtures.map(|fixture| changed(scenario, |it| it.fixture = fixture)))
        .chain(unstopped)
        .chain((scenario.seed != 0).then(|| changed(scenario, |it| it.seed = 0)))
        .collect()
}

fn changed(scenario: &Scenario, change: impl FnOnce(&mut Scenario)) -> Scenario {
    let mut copy = scenario.clone();
    change(&mut copy);
    copy
}

/// The value with a key left out, an amount lowered, or an item of a list removed.
fn variants<T: Serialize + DeserializeOwned + PartialEq>(original: &T) -> Vec<T> {
    let Ok(Value::Object(table)) = serde_json::to_value(original) else { return Vec::new() };
    let mut found = Vec::new();
    for (key, value) in &table {
        for replacement in [None].into_iter().chain(smaller(key, value).into_iter().map(Some)) {
            let mut table = table.clone();
            match replacement {
                Some(value) => table.insert(key.clone(), value),
                None => table.remove(key),
            };
            found.extend(serde_json::from_value(table.into()).ok().filter(|it| it != original));
        }
    }
    found
}

fn smaller(key: &str, value: &Value) -> Vec<Value> {
    match (value, value.as_u64()) {
        (Value::Array(items), _) => {
            (0..items.len()).map(|at| [&items[..at], &items[at + 1..]].concat().into()).collect()
        }
        (_, Some(n)) if AMOUNTS.contains(&key) => {
            let lower = [1, 2, n / 2, n - n.div_ceil(4)].into_iter().filter(|&less| less < n);
            lower.map(Value::from).collect()
        }
        _ => Vec::new(),
    }
}
