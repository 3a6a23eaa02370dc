//! `zgc-conformance fuzz`.

use zgc_conformance::Error;

#[derive(clap::Args)]
pub struct Fuzz {}

impl Fuzz {
    pub fn execute(&self) -> Result<u8, Error> {
        Err(Error::Options("this command is not built yet".into()))
    }
}
