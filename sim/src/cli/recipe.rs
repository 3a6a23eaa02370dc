//! The options that `generate` and `trace` share.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use zgc_sim::fixture::ResolvedReferences;
use zgc_sim::scenario::{self, StopAt};
use zgc_sim::{Arch, JvmProfile, Layout, Scenario, Size};

use super::Result;

#[derive(Args)]
pub struct Recipe {
    /// The folder to write. If it exists, it must be empty or an earlier result of this command
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// The era of ZGC: see `list layouts` [default: the scenario's, or jdk25]
    #[arg(long)]
    layout: Option<Layout>,
    /// Use the tables and flags of the JVM whose profile this is: see `zgc-agent profile`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["shuffle_offsets", "references_in_pool"])]
    like: Option<PathBuf>,
    /// The processor: x86-64 or aarch64 [default: that of --like or of the scenario, or x86-64]
    #[arg(long)]
    arch: Option<Arch>,
    /// One of `list scenarios`, or a TOML file [default: random, with --class-library]
    #[arg(long, value_name = "NAME|FILE")]
    scenario: Option<PathBuf>,
    /// The seed of every random choice
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The size of the scenario's random graph, which it gets if it has none
    #[arg(long, value_name = "N", value_parser = count)]
    objects: Option<u64>,
    /// Stop the first time that the collector has taken this step: see `list steps`
    #[arg(long, value_name = "STEP")]
    stop_at: Option<StopAt>,
    /// The maximum heap, such as 256m
    #[arg(long, value_name = "SIZE")]
    max_heap: Option<Size>,
    /// Overwrite vacated memory, so that a decoder that reads an old copy fails at once
    #[arg(long)]
    poison: bool,
    /// Add what jhsdb looks up in the JDK's classes, such as the system properties
    #[arg(long)]
    class_library: bool,
    /// Move the exported fields, and change the vmStructs tables to match
    #[arg(long)]
    shuffle_offsets: bool,
    /// Leave out the rows of vmStructs that no decoder of heaps reads, as for a fuzzer's seeds
    #[arg(long)]
    abridged_tables: bool,
    /// Add what a real core has and no decoder should read: more segments, threads and stale words
    #[arg(long)]
    surroundings: bool,
    /// The VM's version string, which jhsdb compares with its own java.vm.version
    #[arg(long, value_name = "VERSION")]
    vm_release: Option<String>,
    /// Keep resolved references in the ConstantPool, as up to JDK 9, not in its cache
    #[arg(long)]
    references_in_pool: bool,
    /// Pad the core to this many program headers
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32))]
    min_segments: Option<u32>,
    /// Export a ZAddressOffsetMax with which JDK 17's jhsdb sees pages
    #[arg(long)]
    walkable: bool,
}

/// A whole number, with or without separators between the thousands.
fn count(text: &str) -> std::result::Result<u64, &'static str> {
    text.replace(['_', ','], "").parse().map_err(|_| "write a whole number, such as 10_000")
}

impl Recipe {
    /// What to call the scenario.
    pub fn name(&self) -> String {
        self.scenario().file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Gives `action` the scenario with the options applied, and says where in its file it fails.
    pub fn apply<T>(
        &self,
        action: impl FnOnce(&Scenario) -> std::result::Result<T, scenario::Error>,
    ) -> Result<T> {
        let (text, is_file) = self.source()?;
        let read = |path: &PathBuf| {
            JvmProfile::read(path).map_err(|error| format!("{}: {error}", path.display()))
        };
        let like = self.like.as_ref().map(read).transpose()?;
        let result = Scenario::from_toml(&text).and_then(|mut scenario| {
            let written = scenario.ops.len();
            if let Some(build) = like {
                scenario = scenario.on(build.arch());
                scenario.layout = build.layout();
            }
            scenario.like = like;
            self.override_settings(&mut scenario);
            action(&scenario).map_err(|mut error| {
                // The graph that `--objects` may add is no operation of the file.
                error.op = error.op.and_then(|op| op.checked_sub(scenario.ops.len() - written));
                error
            })
        });
        result.map_err(|mut error| match error.problem {
            scenario::Problem::Fixture(_) => error.into(),
            _ if is_file => {
                format!("{}: {}", self.scenario().display(), error.in_source(&text)).into()
            }
            _ => {
                error.op = None;
                format!("scenario {}: {error}", self.name()).into()
            }
        })
    }

    fn scenario(&self) -> &Path {
        self.scenario.as_deref().unwrap_or(Path::new("random"))
    }

    /// The scenario's text, and whether it is from a file.
    fn source(&self) -> Result<(String, bool)> {
        let path = self.scenario();
        let looks_like_file = path.extension().is_some() || path.components().count() > 1;
        match scenario::find(&path.to_string_lossy()) {
            Ok(named) => Ok((named.source.to_owned(), false)),
            Err(unknown) if !looks_like_file && !path.exists() => Err(unknown.into()),
            Err(_) => match read_text(path) {
                Ok(text) => Ok((text, true)),
                Err(error) => {
                    Err(format!("cannot read the scenario {}: {error}", path.display()).into())
                }
            },
        }
    }

    fn override_settings(&self, scenario: &mut Scenario) {
        scenario.layout = self.layout.unwrap_or(scenario.layout);
        if let Some(arch) = self.arch {
            *scenario = std::mem::take(scenario).on(arch);
        }
        scenario.seed = self.seed.unwrap_or(scenario.seed);
        scenario.stop_at = self.stop_at.or(scenario.stop_at);
        if let Some(objects) = self.objects {
            scenario.set_objects(objects);
        }
        scenario.heap.max_heap = self.max_heap.or(scenario.heap.max_heap);
        scenario.heap.poison |= self.poison;
        scenario.heap.class_library |= self.class_library || self.scenario.is_none();
        let fixture = &mut scenario.fixture;
        fixture.shuffle_offsets |= self.shuffle_offsets;
        fixture.abridged_tables |= self.abridged_tables;
        fixture.surroundings |= self.surroundings;
        fixture.vm_release = self.vm_release.clone().or(fixture.vm_release.take());
        fixture.min_segments = self.min_segments.unwrap_or(fixture.min_segments);
        fixture.walkable |= self.walkable;
        if self.references_in_pool {
            fixture.resolved_references = ResolvedReferences::Pool;
        }
    }
}

/// Reads UTF-8, or the UTF-16 with a byte order mark that Windows PowerShell writes.
fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(Scenario::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > Scenario::MAX_BYTES {
        return Err(format!("it is larger than {}", Size(Scenario::MAX_BYTES as u64)).into());
    }
    let mut decoder = encoding_rs::UTF_8.new_decoder();
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
    // Not as the last piece: a shell may have added half a UTF-16 unit for a newline.
    match decoder.decode_to_string(&bytes, &mut text, false) {
        (.., false) => Ok(text),
        (.., true) => Err("it is no UTF-8 text; save it as UTF-8".into()),
    }
}
