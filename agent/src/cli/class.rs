//! `zgc-agent class`

use std::io::{self, Write};

use zgc_agent::{ClassShape, Jvm, Printable};

use super::fields::write_fields;
use super::outcome::Outcome;
use super::query::Named;

/// Show the shape of a class: sizes, fields, static values, and which slots hold references
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    named: Named,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        self.named.answer(out, "classes", Jvm::class_shapes, write_shape)
    }
}

fn write_shape(out: &mut dyn Write, shape: &ClassShape) -> io::Result<()> {
    let mut line = |label: &str, text: String| writeln!(out, "{label:<16}{}", Printable(&text));
    let or = |text: Option<String>, otherwise: &str| text.unwrap_or_else(|| otherwise.to_owned());
    line("class", format!("{} (Klass {})", shape.name, shape.address))?;
    line("superclass", or(shape.superclass.clone(), "none"))?;
    line("loader", or(shape.loader.as_ref().map(ToString::to_string), "boot"))?;
    line("mirror", or(shape.mirror.map(|mirror| mirror.to_string()), "none yet"))?;
    line("pointer", format!("{} bits", shape.pointer_bits))?;
    line("reference", format!("{} bits, {} bytes", shape.reference_bits, shape.reference_bytes))?;
    line("header", format!("{} bytes", shape.header_size))?;
    let elements = shape.element_size.map(|size| format!(", and {size} for each element"));
    line("instance", format!("{} bytes{}", shape.instance_size, or(elements, "")))?;
    let words = shape.reference_bitmap.iter().map(|word| format!("{:#018x}", word.0));
    line("slot bitmap", words.collect::<Vec<_>>().join(" "))?;

    write_fields(out, "fields", &shape.name, shape.fields.iter().map(|field| (field, None)))?;
    let statics = shape.statics.iter().map(|it| (&it.field, Some(&it.value)));
    write_fields(out, "statics", &shape.name, statics)
}
