//! The table of fields that `class` and `inspect` print.

use std::io::{self, Write};

use zgc_agent::{FieldShape, Printable, Value};

/// A longer type overflows its column, rather than widen every row.
const MAX_TYPE_WIDTH: usize = 32;

/// Writes the fields of `class` under `title`, or nothing if there are none.
pub fn write_fields<'a>(
    out: &mut dyn Write,
    title: &str,
    class: &str,
    fields: impl Iterator<Item = (&'a FieldShape, Option<&'a Value>)> + Clone,
) -> io::Result<()> {
    let widths = fields.clone().map(|(field, _)| field.type_name.chars().count());
    let Some(width) = widths.map(|width| width.min(MAX_TYPE_WIDTH)).max() else { return Ok(()) };
    writeln!(out, "{title}")?;
    for (field, value) in fields {
        let (type_name, name) = (Printable(&field.type_name), Printable(&field.name));
        write!(out, "{:>6}  {type_name:<width$}  {name}", field.offset)?;
        if let Some(value) = value {
            write!(out, " = {value}")?;
        }
        match (field.holder != class, field.injected) {
            (false, false) => writeln!(out)?,
            (false, true) => writeln!(out, "  (injected)")?,
            (true, false) => writeln!(out, "  (from {})", Printable(&field.holder))?,
            (true, true) => writeln!(out, "  (injected into {})", Printable(&field.holder))?,
        }
    }
    Ok(())
}
