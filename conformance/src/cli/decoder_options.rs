//! The options that say which decoder to test, and what to ask of it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use serde::Deserialize;
use serde::de::IntoDeserializer;
use zgc_conformance::report::{RootKind, Section};
use zgc_conformance::{Decoder, Edition, Error, Feature, JhsdbDecoder, Limits, Suite};

use super::CaseOptions;

/// Seconds and MiB for a damaged fixture, unless told otherwise: room for a JVM to start.
const MALFORMED_TIMEOUT: Duration = Duration::from_secs(10);
const MALFORMED_MEMORY: u32 = 2048;
/// The built-in agent promises much less.
const AGENT_MEMORY: u32 = 256;
/// Starting a JVM on a busy machine takes a while.
const JHSDB_TIMEOUT: Duration = Duration::from_secs(120);

/// The options that a replay needs again.
#[derive(Args)]
#[command(next_help_heading = "Decoder")]
pub struct DecoderOptions {
    /// A command that prints a report, such as 'python3 decoder.py {core}' [default: the agent]
    #[arg(long, value_name = "COMMAND")]
    pub decoder: Option<String>,
    /// Test the Serviceability Agent of the JDK in this folder
    #[arg(long, value_name = "JDK", conflicts_with_all = ["decoder", "recovery"])]
    pub jhsdb: Option<PathBuf>,
    /// With --jhsdb: a folder or JAR of classes that replace the Serviceability Agent's own
    #[arg(long, value_name = "CLASSES", requires = "jhsdb")]
    patch_module: Option<PathBuf>,
    /// Compare only these sections [default: all]
    #[arg(long, value_name = "S,..", value_delimiter = ',')]
    pub sections: Vec<Section>,
    /// Compare only roots of these kinds [default: all]
    #[arg(long, value_name = "K,..", value_delimiter = ',', value_parser = root_kind)]
    root_kinds: Vec<String>,
    /// What the decoder reads so far: heap, stacks, compiled-code, virtual-threads, running-threads
    /// or flat-values [default: all]
    #[arg(long, value_name = "F,..", value_delimiter = ',', conflicts_with = "recovery")]
    pub supports: Vec<Feature>,
    /// On a damaged fixture, also demand every object that is still recoverable
    #[arg(long)]
    recovery: bool,
    /// Time for one case [default: 30; damaged fixtures 10; --jhsdb 120]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Private memory for a command [default: no cap; damaged fixtures 2048, or 256 for the agent]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    max_memory: Option<u32>,
    /// What a command may print [default: 64]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    max_output: Option<u32>,
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or_else(|| "give seconds, such as 10 or 0.5".into())
}

fn parse_root_kind(name: &str) -> Result<RootKind, serde::de::value::Error> {
    RootKind::deserialize(name.into_deserializer())
}

fn root_kind(text: &str) -> Result<String, serde::de::value::Error> {
    let name = text.trim().to_lowercase().replace('_', "-");
    parse_root_kind(&name).map(|_| name)
}

impl DecoderOptions {
    pub fn suite(&self, malformed: bool) -> Suite {
        let mut suite = Suite::default();
        if !self.sections.is_empty() {
            suite.sections = self.sections.clone();
        }
        if !self.supports.is_empty() {
            suite.supports = self.supports.clone();
        }
        suite.root_kinds = self.root_kinds.iter().flat_map(|k| parse_root_kind(k)).collect();
        suite.recovery = self.recovery;
        suite.limits = self.limits(malformed);
        suite
    }

    /// The SA that is named, if any. What the options leave open in `suite` is narrowed to what it reads.
    pub fn jhsdb(
        &self,
        cases: &CaseOptions,
        suite: &mut Suite,
    ) -> Result<Option<JhsdbDecoder>, Error> {
        let Some(mut jhsdb) = self.jhsdb.as_ref().map(JhsdbDecoder::new).transpose()? else {
            return Ok(None);
        };
        if let Some(path) = &self.patch_module {
            // The option of `java` names the module, and so may this one.
            let bare = path.to_str().and_then(|it| it.strip_prefix("jdk.hotspot.agent="));
            jhsdb = jhsdb.patched(bare.map_or(path.as_path(), Path::new))?;
        }
        if suite.cases.like.is_none() {
            suite.cases.like = jhsdb.like()?;
        }
        if cases.layout.is_empty() && suite.cases.like.is_none() {
            suite.cases.layouts = jhsdb.layouts().to_vec();
        }
        if self.sections.is_empty() {
            suite.sections = JhsdbDecoder::SECTIONS.to_vec();
            if suite.cases.edition.unwrap_or(jhsdb.default_edition()) > Edition::FIRST {
                suite.sections.extend([Section::Classes, Section::ConstantPools, Section::Threads]);
            }
        }
        suite.cases.random = cases.cases.unwrap_or(0) as usize;
        Ok(Some(jhsdb))
    }

    fn limits(&self, malformed: bool) -> Limits {
        let mib = |n: u32| u64::from(n) << 20;
        let (time, memory) = match (&self.jhsdb, &self.decoder) {
            (Some(_), _) => (JHSDB_TIMEOUT, malformed.then_some(MALFORMED_MEMORY)),
            _ if !malformed => (Limits::TIME, None),
            (None, Some(_)) => (MALFORMED_TIMEOUT, Some(MALFORMED_MEMORY)),
            (None, None) => (MALFORMED_TIMEOUT, Some(AGENT_MEMORY)),
        };
        let mut limits = Limits::default();
        limits.time = self.timeout.unwrap_or(time);
        limits.memory = self.max_memory.or(memory).map(mib);
        limits.output = self.max_output.map_or(limits.output, mib);
        limits
    }

    /// The options of a replay. A saved case does not hold the profile that it is like.
    pub fn arguments(&self, cases: &CaseOptions) -> Vec<String> {
        let list = |names: String| Some(names).filter(|names| !names.is_empty());
        let sections: Vec<_> = self.sections.iter().map(|section| section.name()).collect();
        let supports: Vec<_> = self.supports.iter().map(|feature| feature.name()).collect();
        let options = [
            ("--decoder", self.decoder.clone()),
            ("--jhsdb", self.jhsdb.as_ref().map(|home| home.display().to_string())),
            ("--patch-module", self.patch_module.as_ref().map(|it| it.display().to_string())),
            ("--like", cases.like.as_ref().map(|path| path.display().to_string())),
            ("--sections", list(sections.join(","))),
            ("--root-kinds", list(self.root_kinds.join(","))),
            ("--supports", list(supports.join(","))),
            ("--timeout", self.timeout.map(|time| time.as_secs_f64().to_string())),
            ("--max-memory", self.max_memory.map(|mib| mib.to_string())),
            ("--max-output", self.max_output.map(|mib| mib.to_string())),
        ];
        let given = options.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?]));
        given.flatten().chain(self.recovery.then(|| "--recovery".into())).collect()
    }
}
