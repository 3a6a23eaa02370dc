//! `zgc-agent inspect`

use std::io::{self, Write};

use serde_json::json;
use zgc_agent::Inspection;

use super::fields::write_fields;
use super::outcome::{Outcome, conclude, write_json};
use super::query::Subject;

/// Show an object's fields by name, a string's text, or an array's elements
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// The first element of an array to show
    #[arg(long, value_name = "INDEX", default_value_t = 0)]
    from: u32,
    /// How many elements to show; above 4096 this also shows more of a string
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u32,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let source = &self.subject.source;
        let jvm = source.open()?;
        let live = source.trace(&jvm)?;
        let mut log = live.damage().clone();
        let elements = self.from..self.from.saturating_add(self.limit);
        let contents = live.inspect(self.subject.find(live)?, elements, &mut log);
        let contents = contents.map_err(|error| source.unanswered(error, &log))?;
        if source.reading.json {
            write_json(out, &json!({ "complete": log.is_empty(), "object": contents }))?;
        } else {
            self.write(out, &contents)?;
        }
        Ok(conclude(&log))
    }

    fn write(&self, out: &mut dyn Write, contents: &Inspection) -> io::Result<()> {
        let Inspection { object, size, fields, statics, elements, .. } = contents;
        writeln!(out, "{object}, {size} bytes")?;
        let mirrored = object.text.as_deref().unwrap_or_default();
        for (title, class, fields) in
            [("fields", object.class.as_str(), fields), ("statics", mirrored, statics)]
        {
            write_fields(out, title, class, fields.iter().map(|it| (&it.field, Some(&it.value))))?;
        }
        for (index, element) in (u64::from(self.from)..).zip(elements) {
            writeln!(out, "{:>8} = {element}", format!("[{index}]"))?;
        }
        let next = self.from + elements.len() as u32;
        match object.length.filter(|&length| object.class.starts_with('[') && length > next) {
            Some(length) => writeln!(out, "and {} more; go on with --from {next}", length - next),
            None => Ok(()),
        }
    }
}
