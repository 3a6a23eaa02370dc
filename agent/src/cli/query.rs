//! What the commands that ask about one class or object share.

use zgc_agent::{Address, DamageLog, LiveSet, Printable, QueryError};

use super::outcome::{Failure, conclude, note};
use super::source::Source;

/// A core, and an object in it.
#[derive(clap::Args)]
pub struct Subject {
    #[command(flatten)]
    pub source: Source,
    /// The object's address in hex, or a coloured pointer to it
    #[arg(value_name = "ADDRESS", value_parser = super::pasted::hex)]
    word: u64,
}

impl Subject {
    pub fn find(&self, live: &LiveSet) -> Result<Address, Failure> {
        let found = live.identify(self.word);
        let address = found.map_err(|error| self.source.unanswered(error, live.damage()))?;
        if address.0 != self.word {
            note(format_args!("note: {:#x} is a coloured pointer to {address}", self.word));
        }
        Ok(address)
    }
}

impl Source {
    /// Says why there is no answer, after the damage that may be the real cause.
    pub fn unanswered(&self, error: QueryError, damage: &DamageLog) -> Failure {
        if let QueryError::Core(error) = error {
            return self.failure(error);
        }
        conclude(damage);
        Failure::new(Printable(&error.to_string()))
    }
}
