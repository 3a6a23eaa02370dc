//! `zgc-conformance check`.

use std::path::PathBuf;

use clap::Args;
use zgc_conformance::{CommandDecoder, Error};

use super::decoder_options::DecoderOptions;
use super::results::ResultFiles;

#[derive(Args)]
#[command(
    mut_arg("decoder", |it| it.required(true).help("A command that prints a report, such as 'python3 decoder.py {core}'")),
    mut_arg("jhsdb", |it| it.hide(true)),
    mut_arg("patch_module", |it| it.hide(true)),
    mut_arg("recovery", |it| it.hide(true).conflicts_with("decoder"))
)]
pub struct Check {
    /// Cores of real JVMs
    #[arg(value_name = "CORE", required = true)]
    cores: Vec<PathBuf>,
    #[command(flatten)]
    decoding: DecoderOptions,
    #[command(flatten)]
    files: ResultFiles,
}

impl Check {
    pub fn execute(&self) -> Result<u8, Error> {
        let decoder = CommandDecoder::new(self.decoding.decoder.as_deref().unwrap_or_default())?;
        let (suite, files) =
            (self.decoding.suite(false), self.files.prepare(self.cores.iter(), None)?);
        super::stop_on_signal(&suite)?;
        files.conclude(&suite.check(&self.cores, decoder)?)
    }
}
