//! `zgc-agent verify`

use std::io::Write;

use serde_json::json;
use zgc_agent::report::Problem;
use zgc_agent::{Error, Jvm, Printable};

use super::outcome::{Outcome, Status, write_json};
use super::progress::Indicator;
use super::source::Source;

/// Look for damage, and list each piece by kind and address
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let source = &self.source;
        let progress = Indicator::spinner("verifying");
        let verified =
            Jvm::open_with(&source.core, &source.reading.options()).and_then(|jvm| jvm.verify());
        drop(progress);
        let (damage, is_decodable) = match verified {
            Ok(damage) => (damage, true),
            // For this command even fatal damage is a finding.
            Err(Error::Damaged(damage)) => (damage, false),
            Err(error) => return Err(source.failure(error)),
        };
        if source.reading.json {
            let problems: Vec<Problem> = damage.iter().map(Into::into).collect();
            write_json(
                out,
                &json!({ "decodable": is_decodable, "abridged": damage.is_abridged(), "problems": problems }),
            )?;
        } else {
            for piece in damage.iter() {
                writeln!(out, "{}", Printable(&piece.to_string()))?;
            }
            let more = if damage.is_abridged() { ", and more of the same kinds" } else { "" };
            match damage.iter().count() {
                0 => writeln!(out, "No damage found.")?,
                count if is_decodable => writeln!(out, "Damage found: {count}{more}.")?,
                count => {
                    writeln!(out, "Damage found: {count}{more}. It leaves nothing to decode.")?
                }
            }
        }
        Ok(if damage.is_empty() { Status::Clean } else { Status::Finding })
    }
}
