//! `zgc-agent vmstructs`

use std::io::{self, Write};

use zgc_agent::{Printable, VmTables};

use super::outcome::{Outcome, conclude, write_json};
use super::source::Source;

/// List the types, fields and constants that the JVM exports
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let source = &self.source;
        let read = source.reading.options().read_tables(&source.core);
        let (tables, damage) = read.map_err(|error| source.failure(error))?;
        if source.reading.json {
            write_json(out, &tables)?;
        } else {
            write_text(out, &tables)?;
        }
        Ok(conclude(&damage))
    }
}

/// One line for each row, so that `grep` finds everything about a name.
fn write_text(out: &mut dyn Write, tables: &VmTables) -> io::Result<()> {
    for ty in &tables.types {
        write!(out, "type   {} size {}", Printable(&ty.name), ty.size)?;
        if let Some(base) = &ty.superclass {
            write!(out, " extends {}", Printable(base))?;
        }
        writeln!(out)?;
    }
    for field in &tables.fields {
        let (kind, position) = match field.address {
            Some(address) => ("static", address.to_string()),
            None => ("field ", field.offset.unwrap_or_default().to_string()),
        };
        let (owner, name) = (Printable(&field.owner), Printable(&field.name));
        let ty = Printable(field.type_name.as_deref().unwrap_or("?"));
        writeln!(out, "{kind} {owner}::{name} at {position} is {ty}")?;
    }
    for constant in &tables.int_constants {
        writeln!(out, "int    {} = {}", Printable(&constant.name), constant.value)?;
    }
    for constant in &tables.long_constants {
        writeln!(out, "long   {} = {}", Printable(&constant.name), constant.value)?;
    }
    Ok(())
}
