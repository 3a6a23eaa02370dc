//! This project's own decoder.

use zgc_agent::Jvm;
use zgc_agent::report::Report;

use super::{Decoder, Failure, Input};
use crate::Edition;

/// `zgc-agent`, called in this process.
#[derive(Clone, Copy, Debug, Default)]
pub struct AgentDecoder;

impl Decoder for AgentDecoder {
    fn decode(&self, input: &Input) -> Result<Report, Failure> {
        Jvm::open(input.core())
            .and_then(|jvm| jvm.report(input.sections()))
            .map_err(|error| Failure::Refusal(error.to_string()))
    }

    fn default_edition(&self) -> Edition {
        Edition::LATEST
    }
}
