//! `zgc-conformance fuzz`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use zgc_conformance::fuzz::{Campaign, Event, Findings};
use zgc_conformance::{Arch, CommandDecoder, Edition, Error, Suite};

use super::decoder_options::{DecoderOptions, seconds};
use super::{CaseOptions, FINDING};

#[derive(clap::Args)]
#[command(
    mut_arg("malformed", |it| it.hide(true)),
    mut_arg("cases", |it| it.help("How many random heaps join the named ones [default: 100, or 0 with --jhsdb]")),
    mut_arg("seed", |it| it.help("Decides the heaps and their damage"))
)]
pub struct Fuzz {
    /// How long to look for failures; shrinking them comes after [default: 60, unless --runs is given]
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Stop after this many draws of damage, so that a seed gives the same cores on any machine
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    runs: Option<u64>,
    /// How long to shrink each distinct failure
    #[arg(long, value_name = "N", default_value_t = Campaign::default().shrink_time.as_secs())]
    shrink_seconds: u64,
    /// Where each distinct failure is saved
    #[arg(long, value_name = "DIR", default_value = "zgc-failures")]
    save: PathBuf,
    /// Cores to try at once [default: one for each CPU]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    decoding: DecoderOptions,
    #[command(flatten)]
    cases: CaseOptions,
}

impl Fuzz {
    pub fn execute(&self) -> Result<u8, Error> {
        let mut suite = self.decoding.suite(true);
        suite.cases = self.cases.selection()?;
        (suite.cases.malformed, suite.jobs) = (false, self.jobs);
        suite.save = Some(self.save.clone());
        suite.replay_arguments = Some(self.decoding.arguments(&self.cases));
        if self.save.exists() && !self.save.is_dir() {
            let path = self.save.display();
            return Err(Error::Options(format!("{path} is no folder; give --save another name")));
        }
        super::stop_on_signal(&suite)?;

        let style = ProgressStyle::with_template("{spinner} {elapsed}: {pos} cores, {wide_msg}");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
        let (failures, shrunk) = (AtomicU64::new(0), AtomicU64::new(0));
        let add = |sum: &AtomicU64, more| sum.fetch_add(more, Ordering::Relaxed) + more;
        let findings = self.run(&mut suite, &|event| match event {
            Event::Ran { failed, .. } => {
                bar.set_message(format!("{} failed", add(&failures, failed.into())));
                bar.inc(1);
            }
            Event::Shrinking(of) => {
                bar.set_message(format!("shrinking {} of {of}", add(&shrunk, 1)))
            }
            _ => {}
        });
        bar.finish_and_clear();

        let findings = findings?;
        findings.warnings.iter().for_each(|warning| super::warn("warning", warning));
        super::print(&findings.to_string())?;
        match suite.stop.load(Ordering::Relaxed) {
            true => Err(Error::Interrupted),
            false => Ok(if findings.distinct.is_empty() { 0 } else { FINDING }),
        }
    }

    fn run(&self, suite: &mut Suite, progress: &(dyn Fn(Event) + Sync)) -> Result<Findings, Error> {
        let mut campaign = Campaign::default();
        campaign.time = self.seconds.or(campaign.time.filter(|_| self.runs.is_none()));
        (campaign.runs, campaign.shrink_time) =
            (self.runs, Duration::from_secs(self.shrink_seconds));
        if let Some(command) = &self.decoding.decoder {
            return suite.fuzz(CommandDecoder::new(command)?, &campaign, progress);
        }
        if let Some(jhsdb) = self.decoding.jhsdb(&self.cases, suite)? {
            return suite.fuzz(jhsdb, &campaign, progress);
        }
        let edition = *suite.cases.edition.get_or_insert(Edition::LATEST);
        if edition > Edition::FIRST
            && suite.cases.architectures.is_empty()
            && suite.cases.like.is_none()
        {
            suite.cases.architectures = Arch::ALL.to_vec();
        }
        suite.fuzz(super::agent_as_command()?, &campaign, progress)
    }
}
