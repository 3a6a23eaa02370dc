//! `zgc-sim corrupt`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use zgc_sim::fault::{self, Fault};

use super::Result;

#[derive(Args)]
pub struct Corrupt {
    /// The fixture's folder, which is left as it is
    dir: PathBuf,
    /// The folder to write. If it exists, it must be empty or a fixture
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// One of `list faults`. Repeat it, or use commas, for several
    #[arg(long = "fault", value_name = "KIND", required = true, value_delimiter = ',')]
    faults: Vec<Fault>,
    /// The seed that chooses what each fault hits
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Corrupt {
    pub fn run(&self, out: &mut impl Write) -> Result {
        let record = fault::corrupt(&self.dir, &self.output, &self.faults, self.seed)?;
        Ok(writeln!(out, "{record}")?)
    }
}
