//! `zgc-agent remembered`

use std::io::{self, Write};

use serde::Serialize;
use zgc_agent::{
    FieldPlace, Heap, Printable, Remembered, RememberedField, RememberedPage, StoreBarrierBuffer,
};

use super::outcome::{Failure, Outcome, Status, conclude, note, write_json};
use super::source::Source;

/// List the remembered sets and store barrier buffers of generational ZGC
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// How many fields of old objects to list; the counts cover all of them
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

#[derive(Serialize)]
struct Answer<'a> {
    complete: bool,
    #[serde(flatten)]
    found: &'a Remembered,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let jvm = self.source.open()?;
        let no_barrier = || {
            Failure::new(format_args!(
                "{}: this is single-generation ZGC ({}), which has no store barrier and no \
                 remembered sets; give a core of generational ZGC, from JDK 21 on",
                self.source.core.display(),
                jvm.heap().layout()
            ))
        };
        if !jvm.heap().layout().is_generational() {
            return Err(no_barrier());
        }
        let live = self.source.trace(&jvm)?;
        let mut log = live.damage().clone();
        let found = live.remembered(self.limit, &mut log).map_err(|it| self.source.failure(it))?;
        let found = &found.ok_or_else(no_barrier)?;
        let lacking = found.pages.iter().filter(|page| !page.has_bitmaps).count();
        if self.source.reading.json {
            write_json(out, &Answer { complete: log.is_empty() && lacking == 0, found })?;
        } else {
            write_pages(out, found)?;
            write_fields(out, &found.pages)?;
            write_buffers(out, found, jvm.heap())?;
        }
        if lacking > 0 {
            note(format_args!(
                "warning: the core lacks the remembered sets of {lacking} of {} old pages, so this \
                 result is partial; a reduced core has none, and no store barrier buffers",
                found.pages.len()
            ));
        }
        let status = conclude(&log);
        Ok(if lacking > 0 { Status::Finding } else { status })
    }
}

fn write_pages(out: &mut dyn Write, found: &Remembered) -> io::Result<()> {
    writeln!(out, "Remembered sets: bitmap {} is the current one", found.current_bitmap)?;
    if found.pages.is_empty() {
        return writeln!(out, "  There is no old page.");
    }
    writeln!(out, "      old page  current  previous  old-to-young  only buffered  unrecorded")?;
    found.pages.iter().try_for_each(|page| {
        let bits = |count: u64| if page.has_bitmaps { count.to_string() } else { "?".to_owned() };
        writeln!(
            out,
            "{:>14}  {:>7}  {:>8}  {:>12}  {:>13}  {:>10}",
            page.start,
            bits(page.current_bits),
            bits(page.previous_bits),
            page.old_to_young,
            page.only_buffered,
            bits(page.unrecorded)
        )
    })
}

fn write_fields(out: &mut dyn Write, pages: &[RememberedPage]) -> io::Result<()> {
    let (fields, mut listed) = (pages.iter().flat_map(|page| &page.fields), 0);
    let count: u64 = pages.iter().map(|page| page.field_count).sum();
    writeln!(out, "\nOld fields that are recorded, or point to a young object: {count}")?;
    for field in fields {
        let target = match (&field.target, field.is_to_young) {
            (None, _) => "null".to_owned(),
            (Some(target), true) => format!("young {target}"),
            (Some(target), false) => format!("old {target}"),
        };
        let place = name(&field.place);
        writeln!(out, "  {}  {place} -> {target}  [{}]", field.address, records(field))?;
        listed += 1;
    }
    match count - listed {
        0 => Ok(()),
        omitted => writeln!(out, "  ... {omitted} more, which a higher --limit shows"),
    }
}

fn name(place: &FieldPlace) -> String {
    format!("{} of {}", place.link, Printable(&place.holder.class))
}

fn records(field: &RememberedField) -> String {
    let all = [
        (field.in_current, "current"),
        (field.in_previous, "previous"),
        (field.in_buffer, "buffer"),
    ];
    let names: Vec<_> = all.iter().filter(|it| it.0).map(|it| it.1).collect();
    if names.is_empty() { "unrecorded".to_owned() } else { names.join(", ") }
}

fn write_buffers(out: &mut dyn Write, found: &Remembered, heap: &Heap) -> io::Result<()> {
    let filled = || found.buffers.iter().filter(|buffer| !buffer.entries.is_empty());
    let (count, all) = (filled().count(), found.buffers.len());
    writeln!(out, "\nStore barrier buffers that have entries: {count} of the {all} in the core")?;
    for StoreBarrierBuffer { thread, colour, entries, .. } in filled() {
        let (thread, count, length) = (Printable(thread), entries.len(), found.buffer_length);
        writeln!(out, "  \"{thread}\": {count} of {length} entries, colour {colour}")?;
        for entry in entries {
            let place = entry.place.as_ref().map_or("a field of a dead object".to_owned(), name);
            let generation = if entry.is_old { "old" } else { "young" };
            let previous = match (&entry.previous_target, heap.resolve(entry.previous)) {
                (Some(object), _) => object.to_string(),
                (None, Ok(None)) => format!("the null {}", entry.previous),
                (None, _) => format!("{}, whose object is gone", entry.previous),
            };
            write!(out, "    {}  {place} ({generation}) held {previous}", entry.recorded)?;
            match entry.address {
                now if now == entry.recorded => writeln!(out)?,
                now => writeln!(out, "; the field is now at {now}")?,
            }
        }
    }
    Ok(())
}
