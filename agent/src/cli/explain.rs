//! `zgc-agent explain`

use std::io::Write;
use std::path::PathBuf;

use zgc_agent::{Architecture, Explanation, Layout, Pointer};

use super::outcome::{Failure, Outcome, Status, conclude, note, write_json};
use super::pasted;
use super::source::{Reading, Source};

/// Draw a pointer's bits, and follow it through the load barrier of a core
#[derive(clap::Args)]
pub struct Args {
    /// The pointer in hex, with or without 0x and separators
    #[arg(required = true)]
    pointer: Vec<String>,
    /// The core that it came from
    #[arg(long, conflicts_with_all = ["layout", "arch"])]
    core: Option<PathBuf>,
    /// Without a core, the ZGC that wrote it, such as jdk17, jdk21-single or jdk25
    #[arg(long, default_value_t = Layout::Jdk25)]
    layout: Layout,
    /// Without a core, the CPU that it ran on: x86-64 or aarch64
    #[arg(long, default_value_t)]
    arch: Architecture,
    #[command(flatten)]
    reading: Reading,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let pointer = parse(&self.pointer)?;
        let is_json = self.reading.json;
        let (explanation, mut status) = match self.core {
            Some(core) => {
                let jvm = Source { core, reading: self.reading }.open()?;
                (jvm.explain(pointer), conclude(jvm.damage()))
            }
            None => {
                suggest_another_zgc(pointer, self.layout, self.arch);
                (Explanation::without_core_on(pointer, self.layout, self.arch), Status::Clean)
            }
        };
        if is_json {
            write_json(out, &explanation)?;
        } else {
            write!(out, "{explanation}")?;
        }
        if !explanation.is_well_formed() || !explanation.damage().is_empty() {
            status = Status::Finding;
        }
        Ok(status)
    }
}

/// The shell splits a number whose digits were pasted in groups.
fn parse(words: &[String]) -> Result<Pointer, Failure> {
    let text = words.join(" ");
    let bits = pasted::hex(&text);
    bits.map(Pointer).map_err(|cause| Failure::new(format_args!("{text:?} is no pointer: {cause}")))
}

fn suggest_another_zgc(pointer: Pointer, layout: Layout, arch: Architecture) {
    let other = if layout.is_generational() { Layout::Jdk17 } else { Layout::Jdk25 };
    let fits = |layout, arch| Explanation::without_core_on(pointer, layout, arch).is_well_formed();
    if fits(layout, arch) {
        return;
    }
    if fits(other, arch) {
        note(format_args!("note: this fits the other design of ZGC; try --layout {other}"));
    } else if let Some(arch) = Architecture::ALL.iter().find(|&&arch| fits(layout, arch)) {
        note(format_args!("note: this fits another architecture; try --arch {arch}"));
    }
}
