//! `zgc-sim show`: the truth, for people.

use std::fmt;
use std::io::{self, Write};

use zgc_sim::truth::Link;
use zgc_sim::{Arch, Size, Stale, Truth};

/// How many rows a section has without `--all`.
const ROWS: usize = 12;

/// Text from a file, with controls and direction overrides escaped so that it stays text on a terminal.
pub struct Plain<'a>(pub &'a str);

impl fmt::Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape = |c: char| match c {
            '\\' | '"' | '\'' => c.into(),
            // Behind a letter, a combining mark is not escaped.
            _ => format!("a{c}").escape_debug().skip(1).collect::<String>(),
        };
        f.pad(&self.0.chars().map(escape).collect::<String>())
    }
}

struct Printer<'a, W> {
    truth: &'a Truth,
    rows: usize,
    out: &'a mut W,
}

pub fn print(truth: &Truth, all: bool, out: &mut impl Write) -> io::Result<()> {
    let mut printer = Printer { truth, rows: if all { usize::MAX } else { ROWS }, out };
    printer.summary()?;
    printer.zgc()?;
    printer.java()?;
    printer.graph()
}

/// A variant's name as scenarios spell it.
fn word(variant: impl serde::Serialize) -> String {
    serde_json::to_string(&variant).unwrap_or_default().replace('"', "")
}

impl<W: Write> Printer<'_, W> {
    fn summary(&mut self) -> io::Result<()> {
        let (truth, totals) = (self.truth, &self.truth.totals);
        let [used, capacity, max] = [totals.used, totals.capacity, totals.max_capacity].map(Size);
        writeln!(self.out, "layout      {}", truth.layout)?;
        if truth.arch != Arch::default() {
            writeln!(self.out, "arch        {}", truth.arch)?;
        }
        writeln!(self.out, "heap        used {used}, capacity {capacity}, max capacity {max}")?;
        writeln!(self.out, "good mask   {:#x}", totals.good_mask)?;
        for cycle in &totals.generations {
            let (name, phase) = (cycle.generation.name(), word(cycle.phase));
            writeln!(
                self.out,
                "{name:11} at {}, phase {phase}, seqnum {}",
                cycle.step, cycle.seqnum
            )?;
        }
        let (reachable, allocated) = (truth.objects.len(), totals.allocated_objects);
        writeln!(self.out, "objects     {reachable} reachable, of {allocated} ever allocated")?;
        let states: Vec<_> = truth.states.iter().map(|state| state.name()).collect();
        for (row, names) in states.chunks(5).enumerate() {
            writeln!(
                self.out,
                "{:11} {}",
                if row == 0 { "hard states" } else { "" },
                names.join(" ")
            )?;
        }
        Ok(())
    }

    /// Prints a title and the first items, each as one or more lines.
    fn section<T>(
        &mut self,
        title: &str,
        items: &[T],
        lines: impl Fn(&T) -> Vec<String>,
    ) -> io::Result<()> {
        writeln!(self.out, "\n{title}: {}", items.len())?;
        for item in items.iter().take(self.rows) {
            let lines = lines(item);
            for line in lines.iter().take(self.rows) {
                writeln!(self.out, "  {}", Plain(line))?;
            }
            self.more("    ", lines.len())?;
        }
        self.more("  ", items.len())
    }

    fn more(&mut self, indent: &str, count: usize) -> io::Result<()> {
        match count.saturating_sub(self.rows) {
            0 => Ok(()),
            more => writeln!(self.out, "{indent}... and {more} more; see --all"),
        }
    }

    fn zgc(&mut self) -> io::Result<()> {
        let truth = self.truth;
        self.section("Pages", &truth.pages, |page| {
            let age = page.age.map(|age| format!(", {} of age {age}", page.generation.name()));
            let live = page.live_objects.map(|count| format!(", {count} marked"));
            let (kind, size, filled) =
                (word(page.kind), Size(page.size), page.top.saturating_sub(page.start));
            let rest = age.unwrap_or_default() + &live.unwrap_or_default();
            vec![format!(
                "{:#13x}  {kind} {size}, {filled} bytes to top, seqnum {}{rest}",
                page.start, page.seqnum
            )]
        })?;
        self.section("Forwarding tables", &truth.forwarding, |table| {
            let (generation, count) = (table.generation.name(), table.entries.len());
            let title = format!(
                "{:#13x}  {} in {generation}, {count} entries",
                table.start,
                Size(table.size)
            );
            let entries = table.entries.iter().map(|entry| {
                format!("  {:#x} -> {:#x}  {}", entry.from, entry.to, truth.object_name(entry.id))
            });
            std::iter::once(title).chain(entries).collect()
        })
    }

    fn java(&mut self) -> io::Result<()> {
        let mut rows: Vec<_> = self.truth.types.iter().filter(|row| row.instances > 0).collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.bytes));
        self.section("Classes with instances", &rows, |row| {
            vec![format!("{:9} instances {:11} bytes  {}", row.instances, row.bytes, row.name)]
        })?;
        self.section("Threads", &self.truth.threads, |thread| {
            let frames = thread.frames.iter().map(|frame| {
                let line = frame.line.map(|line| format!(":{line}")).unwrap_or_default();
                format!("  at {}.{}{line}", frame.class, frame.method)
            });
            std::iter::once(format!("\"{}\" {}", thread.name, thread.state)).chain(frames).collect()
        })
    }

    fn graph(&mut self) -> io::Result<()> {
        let truth = self.truth;
        let mut roots: Vec<_> = truth.roots.iter().collect();
        roots.sort_by_key(|root| root.kind);
        self.section("Roots", &roots, |root| {
            vec![format!(
                "{:#x}  {:12} {}",
                root.slot,
                word(root.kind),
                describe(truth, &root.link)
            )]
        })?;
        // What the scenario has named comes first, and the VM's mirrors last.
        let mut objects: Vec<_> = truth.objects.iter().collect();
        objects.sort_by_key(|object| {
            (!truth.names.contains_key(&object.id), object.mirror_of.is_some())
        });
        self.section("Objects", &objects, |object| {
            let (name, class) = (truth.object_name(object.id), truth.class_name(object));
            let title = format!("{:#x}  {name}: {class}, {} bytes", object.address, object.size);
            let references = object.references.iter().map(|reference| {
                format!(
                    "  {} = {}",
                    truth.field_name(object, reference.offset),
                    describe(truth, &reference.link)
                )
            });
            std::iter::once(title).chain(references).collect()
        })
    }
}

fn describe(truth: &Truth, link: &Link) -> String {
    let note = match link.stale {
        Stale::No => String::new(),
        _ if link.points_at == link.object => ", stale but not moved".to_owned(),
        _ => format!(", stale: moved from {:#x}", link.points_at),
    };
    format!("{:#x} -> {} at {:#x}{note}", link.raw, truth.object_name(link.id), link.object)
}
