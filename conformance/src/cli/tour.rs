//! `zgc-conformance tour`.

use std::path::{Path, PathBuf};

use clap::Args;
use zgc_agent::Printable;
use zgc_conformance::{Arch, Error, Layout};

use super::output_file::OutputFile;
use super::{FINDING, print, warn};

#[derive(Args)]
pub struct Tour {
    /// One of `zgc-sim list scenarios`, or a TOML file
    #[arg(value_name = "NAME|FILE", default_value = "tour")]
    scenario: PathBuf,
    /// The page to write [default: the scenario's name, with .html]
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
    /// The era of ZGC: see `zgc-sim list layouts` [default: the scenario's, or jdk25]
    #[arg(long)]
    layout: Option<Layout>,
    /// The processor: x86-64 or aarch64 [default: the scenario's, or x86-64]
    #[arg(long)]
    arch: Option<Arch>,
    /// Keep the core of each step in this folder, for `zgc-agent` to read
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

impl Tour {
    pub fn execute(self) -> Result<u8, Error> {
        let mut tour = zgc_conformance::Tour::of(&self.scenario)?;
        if let Some(layout) = self.layout {
            tour = tour.layout(layout);
        }
        if let Some(arch) = self.arch {
            tour = tour.arch(arch);
        }
        let output = self.output.unwrap_or_else(|| format!("{}.html", tour.name()).into());
        let shown = Printable(&output.to_string_lossy()).to_string();
        let place = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let lies_in = |path: Option<&Path>| {
            path.and_then(place).zip(place(&output)).is_some_and(|(it, page)| page.starts_with(it))
        };
        if lies_in(tour.file()) {
            return Err(Error::Options(format!("{shown} is the scenario; name a page with -o")));
        }
        if lies_in(self.keep.as_deref()) {
            let advice = "which each run replaces; keep the cores in a folder of their own";
            return Err(Error::Options(format!("{shown} is in the folder of --keep, {advice}")));
        }

        let file = OutputFile::check(&output)?;
        let page = self.keep.as_ref().map_or_else(|| tour.page(), |dir| tour.page_keeping(dir))?;
        file.write(&page.html)?;
        page.left_out.iter().for_each(|line| warn("note", line));
        page.damage.iter().for_each(|damage| warn("warning", &Printable(&damage.to_string())));
        let (steps, plural) = (page.steps.len(), if page.steps.len() == 1 { "" } else { "s" });
        print(&format!("Wrote {shown}, with {steps} step{plural}. Open it in a browser.\n"))?;
        Ok(if page.damage.is_empty() { 0 } else { FINDING })
    }
}
