//! The scenarios that ship with the simulator.

use super::{Refusal, Scenario};

/// A scenario that ships with the simulator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Named {
    /// Its name on the command line.
    pub name: &'static str,
    /// Its file, with comments on the trap that it sets.
    pub source: &'static str,
    /// The scenario, on the default layout if it suits that.
    pub scenario: Scenario,
}

macro_rules! sources {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../../scenarios/", $name, ".toml")))),*]
    };
}

const SOURCES: &[(&str, &str)] = sources! {
    "random" "tour" "empty" "stale-field" "poisoned" "stale-root" "not-yet-copied" "half-evacuated"
    "empty-tables" "probe-wrap" "reused-page" "stale-while-marking" "chained-entry" "medium-moved"
    "large-pages" "end-of-range" "wide-offsets" "junk" "in-place" "compacted" "heap-full" "pinned"
    "freed-pages" "stale-for-old" "stale-for-both" "both-tables" "overlapping-cycles"
    "both-relocating" "flip-promoted" "coloured-nulls" "references" "references-cleared"
    "stale-stack" "half-processed-stack" "dead-slots" "threads" "class-shapes" "constant-pools"
    "compact-headers" "wide-headers" "numa" "short-medium-pages" "walkable" "walkable-medium"
    "walkable-relocating" "walkable-marking" "old-under-young-table" "shuffled-offsets"
    "compressed-headers" "flat-fields" "flat-arrays" "bytecodes" "thread-roots" "monitors"
    "compiled-frames" "spilled-references" "deoptimised" "code-roots" "code-colour" "embedded-oops"
    "native-frames" "linking" "mixed-stale-stack" "redefined" "parked-threads" "chained-chunks"
    "mounted-threads" "running" "between-frames" "half-done" "crashed" "alternate-stack" "unloading"
    "pending-references" "inside-pause" "shared-archive" "surroundings"
    "signed-returns" "narrow-addresses"
    "deadlocks" "virtual-deadlock" "class-library"
    "remembered-set" "stack-watermark" "stack-chunk"
};

fn load(&(name, source): &(&'static str, &'static str)) -> Named {
    Named { name, source, scenario: Scenario::from_toml(source).expect("a test reads each") }
}

/// Every named scenario.
pub fn named() -> Vec<Named> {
    SOURCES.iter().map(load).collect()
}

/// The scenario called `name`, in any case.
pub fn find(name: &str) -> Result<Named, Refusal> {
    let wanted = super::text::keyword(name);
    let unknown = || Refusal::unknown("scenario", name, SOURCES.iter().map(|source| source.0));
    SOURCES.iter().find(|source| source.0 == wanted).map(load).ok_or_else(unknown)
}
