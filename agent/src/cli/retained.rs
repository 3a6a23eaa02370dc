//! `zgc-agent retained`

use std::fmt;
use std::io::{self, Write};

use serde::Serialize;
use zgc_agent::{
    DominatorTree, LiveSet, Pile, Printable, Referents, RetainedClass, RetainedObject, Retention,
};

use super::outcome::{Failure, Outcome, conclude, write_json};
use super::path::{MAX_LINK_WIDTH, write_path};
use super::progress::Indicator;
use super::source::Source;

const TEXT_ROWS: usize = 10;
const JSON_OBJECTS: usize = 100;

/// Show what holds the memory: where it piles up, and what each object and class keeps alive
///
/// An object's retained size is what a collection would free if the object were gone.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Go down from this object, given in hex, instead of from the roots
    #[arg(value_name = "ADDRESS", value_parser = super::pasted::hex)]
    word: Option<u64>,
    /// How many rows each list has [default: 10; in JSON, 100 objects and every class]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// How many places to describe; each takes a search of the heap for its path
    #[arg(long, value_name = "N", default_value_t = 3, conflicts_with = "word")]
    piles: usize,
    #[command(flatten)]
    rules: Rules,
}

/// Which references count towards a retained size.
#[derive(clap::Args)]
pub struct Rules {
    /// Count strong references only, so that no soft or weak one holds its referent
    #[arg(long)]
    strong: bool,
}

impl Rules {
    pub fn tree<'a>(
        &self,
        source: &Source,
        live: &'a LiveSet,
    ) -> Result<DominatorTree<'a>, Failure> {
        let _progress = Indicator::spinner("finding dominators");
        let referents = if self.strong { Referents::Ignored } else { Referents::Followed };
        live.dominator_tree(referents).map_err(|error| source.failure(error))
    }
}

#[derive(Serialize)]
struct Answer {
    complete: bool,
    instances: u64,
    bytes: u64,
    unheld_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    piles: Option<Vec<Pile>>,
    #[serde(flatten)]
    retention: Retention,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let (source, is_json) = (&self.source, self.source.reading.json);
        let jvm = source.open()?;
        let live = source.trace(&jvm)?;
        let address = self.word.map(|word| source.find(live, word)).transpose()?;
        let (tree, mut log) = (self.rules.tree(source, live)?, live.damage().clone());

        let progress = Indicator::spinner("searching");
        let (objects, classes) =
            if is_json { (JSON_OBJECTS, usize::MAX) } else { (TEXT_ROWS, TEXT_ROWS) };
        let retention = tree.retention(address, self.limit.unwrap_or(objects), &mut log);
        let mut retention = retention.map_err(|error| source.unanswered(error, &log))?;
        retention.classes.truncate(self.limit.unwrap_or(classes));
        let has_piles = address.is_none() && self.piles > 0;
        let piles = has_piles.then(|| tree.piles(self.piles, &mut log)).transpose();
        let piles = piles.map_err(|error| source.failure(error))?;
        drop(progress);

        let answer = Answer {
            complete: log.is_empty(),
            instances: live.object_count(),
            bytes: live.byte_count(),
            unheld_bytes: tree.unheld_bytes(),
            piles,
            retention,
        };
        match &answer.retention.object {
            _ if is_json => write_json(out, &answer)?,
            Some(object) => {
                answer.write_object(out, object, tree.is_held(object.object.address))?
            }
            None => answer.write_heap(out)?,
        }
        super::threads::note_running(live);
        Ok(conclude(&log))
    }
}

impl Answer {
    fn write_heap(&self, out: &mut dyn Write) -> io::Result<()> {
        let (objects, bytes, unheld) = (self.instances, Size(self.bytes), Size(self.unheld_bytes));
        writeln!(
            out,
            "{objects} reachable objects take {bytes}, of which {unheld} is held only weakly."
        )?;
        let piles = self.piles.as_deref().unwrap_or_default();
        if self.piles.as_ref().is_some_and(Vec::is_empty) {
            writeln!(out, "No one place has a twentieth of that.")?;
        }
        for (number, pile) in (1..).zip(piles) {
            write!(out, "\n{number}. {} ({}) ", Size(pile.bytes), self.percent(pile.bytes))?;
            write_pile(out, pile)?;
        }
        self.write_children(out, "Objects that no other retains")?;
        self.write_classes(out, "By class")
    }

    fn write_object(
        &self,
        out: &mut dyn Write,
        of: &RetainedObject,
        is_held: bool,
    ) -> io::Result<()> {
        let (retained, share) = (of.retained, self.percent(of.retained));
        writeln!(out, "{}, {} bytes", of.object, of.bytes)?;
        let objects = if of.retained_objects == 1 { "object" } else { "objects" };
        writeln!(
            out,
            "It retains {retained} bytes ({share}) in {} {objects}.",
            of.retained_objects
        )?;
        match of.dominator {
            Some(dominator) => writeln!(out, "It is retained by {dominator}.")?,
            None if is_held => {
                writeln!(out, "No other object retains it; `referrers` shows what holds it.")?
            }
            None => writeln!(out, "No strong root leads to it, so a collection may free it.")?,
        }
        self.write_children(out, "Objects directly below it")?;
        self.write_classes(out, "All below it, by class")
    }

    fn write_children(&self, out: &mut dyn Write, title: &str) -> io::Result<()> {
        let Retention { object, children, child_count, .. } = &self.retention;
        if children.is_empty() {
            return Ok(());
        }
        let link = |child: &RetainedObject| match (&child.link, object) {
            (Some(link), _) => format!("{link} -> "),
            (None, Some(_)) => "<several paths> -> ".to_owned(),
            (None, None) => String::new(),
        };
        let widths = children.iter().map(|child| link(child).chars().count());
        let width = widths.max().unwrap_or(0).min(MAX_LINK_WIDTH + 4);
        writeln!(out, "\n{title} ({} of {child_count})", children.len())?;
        writeln!(out, "{:>13} {:>6} {:>11}  object", "retained", "", "#objects")?;
        for child in children {
            let (share, link) = (self.percent(child.retained), link(child));
            let RetainedObject { retained, retained_objects, object, .. } = child;
            writeln!(
                out,
                "{retained:>13} {share:>6} {retained_objects:>11}  {link:>width$}{object}"
            )?;
        }
        Ok(())
    }

    fn write_classes(&self, out: &mut dyn Write, title: &str) -> io::Result<()> {
        if self.retention.classes.is_empty() {
            return Ok(());
        }
        writeln!(out, "\n{title}")?;
        writeln!(out, "{:>13} {:>6} {:>11} {:>13}  class", "retained", "", "#instances", "#bytes")?;
        for RetainedClass { class, instances, bytes, retained, .. } in &self.retention.classes {
            let (share, class) = (self.percent(*retained), Printable(class));
            writeln!(out, "{retained:>13} {share:>6} {instances:>11} {bytes:>13}  {class}")?;
        }
        Ok(())
    }

    fn percent(&self, bytes: u64) -> String {
        format!("{:.1}%", 100.0 * bytes as f64 / self.bytes.max(1) as f64)
    }
}

fn write_pile(out: &mut dyn Write, pile: &Pile) -> io::Result<()> {
    match &pile.holder {
        Some(holder) => writeln!(out, "piles up in {}", holder.object)?,
        None => {
            let class = Printable(&pile.member.object.class);
            writeln!(out, "is in instances of {class} that no one object retains")?;
        }
    }
    for row in &pile.classes {
        writeln!(out, "{:>13} in {:>9} {}", Size(row.bytes), row.instances, Printable(&row.class))?;
    }
    let Some(path) = &pile.path else { return Ok(()) };
    let is_whole = pile.holder.as_ref().is_some_and(|holder| holder.object == pile.member.object);
    writeln!(out, "   The path to {}:", if is_whole { "it" } else { "a typical object in it" })?;
    write_path(out, path, "   ", "`zgc-agent path`")
}

/// Bytes, in the unit that suits them.
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&indicatif::HumanBytes(self.0).to_string())
    }
}
