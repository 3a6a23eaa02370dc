//! `zgc-agent reduce`

use std::io::{self, Write};

use super::outcome::Outcome;

#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

impl Args {
    pub fn run(self, _: &mut dyn Write) -> Outcome {
        Err(io::Error::other("this command is not built yet").into())
    }
}
