//! What the commands that ask about one class or object share.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;
use zgc_agent::{Address, DamageLog, Jvm, LiveSet, Printable, QueryError};

use super::outcome::{Failure, Outcome, conclude, note, write_json};
use super::source::Source;

/// A core, and the name of a class in it.
#[derive(clap::Args)]
pub struct Named {
    #[command(flatten)]
    source: Source,
    /// Such as java.util.HashMap or 'java.util.Map$Entry'; every loader's class of that name is shown
    class: String,
}

impl Named {
    /// Prints what `ask` gives for each class of the name: by `write`, or as JSON under `key`.
    pub fn answer<T: Serialize>(
        &self,
        out: &mut dyn Write,
        key: &str,
        ask: impl FnOnce(&Jvm, &str, &mut DamageLog) -> Result<Vec<T>, QueryError>,
        write: impl Fn(&mut dyn Write, &T) -> io::Result<()>,
    ) -> Outcome {
        let mut log = DamageLog::default();
        let answers = ask(&self.source.open()?, &self.class, &mut log);
        let answers = answers.map_err(|error| self.source.unanswered(error, &log))?;
        if self.source.reading.json {
            write_json(out, &json!({ "complete": log.is_empty(), key: answers }))?;
        } else {
            for (index, answer) in answers.iter().enumerate() {
                write!(out, "{}", if index == 0 { "" } else { "\n" })?;
                write(out, answer)?;
            }
        }
        Ok(conclude(&log))
    }
}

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
        self.source.find(live, self.word)
    }
}

impl Source {
    /// The object that `word` stands for.
    pub fn find(&self, live: &LiveSet, word: u64) -> Result<Address, Failure> {
        let address = live.identify(word).map_err(|error| self.unanswered(error, live.damage()))?;
        if address.0 != word {
            note(format_args!("note: {word:#x} is a coloured pointer to {address}"));
        }
        Ok(address)
    }

    /// Says why there is no answer, after the damage that may be the real cause.
    pub fn unanswered(&self, error: QueryError, damage: &DamageLog) -> Failure {
        if let QueryError::Core(error) = error {
            return self.failure(error);
        }
        conclude(damage);
        Failure::new(Printable(&error.to_string()))
    }
}
