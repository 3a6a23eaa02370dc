//! Explains a pointer: its bits, and each step that the load barrier takes with it.

pub(crate) mod bits;
pub(crate) mod masks;
pub(crate) mod steps;

use std::fmt;

use serde::Serialize;

use bits::{BitField, Drawing, pointer_fields};
use steps::{ExplainedStep, Fact, Narrator};

use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::error::Error;
use crate::hotspot::Universe;
use crate::profile::arch::Arch;
use crate::profile::{Architecture, Layout};
use crate::space::Address;
use crate::text::Printable;
use crate::zgc::{Colours, Heap, Offset, Pointer, Uncoloured};

const LINE_WIDTH: usize = 80;
/// Columns for a step's number and title.
const STEP_MARGIN: usize = 16;

/// What a pointer's colour says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Verdict {
    Null,
    /// Well formed. Without a core there are no masks to hold it to.
    Coloured,
    Good,
    /// Single-generation ZGC: the offset is current, but the colour is not the good one.
    Unmarked,
    Stale,
    /// Generational ZGC: an address without a colour.
    Plain,
    Illegal,
}

/// A pointer taken apart. It displays as a drawing with numbered steps, and serializes as the JSON
/// of `zgc-agent explain --json`.
///
/// ```
/// use zgc_agent::{Explanation, Layout, Pointer};
///
/// let explanation = Explanation::without_core(Pointer(0x0400_0300_0578_8620), Layout::Jdk25);
/// assert!(explanation.is_well_formed());
/// assert!(explanation.to_string().contains("0x3000578"));
/// ```
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pointer: Pointer,
    layout: Layout,
    arch: Architecture,
    offset_bits: u32,
    pub(crate) verdict: Verdict,
    pub(crate) fields: Vec<BitField>,
    pub(crate) steps: Vec<ExplainedStep>,
    /// Where the object is now, if a core says so.
    pub(crate) address: Option<Address>,
    #[serde(skip)]
    damage: DamageLog,
}

impl Explanation {
    /// As [`Self::without_core_on`], for x86-64.
    pub fn without_core(pointer: Pointer, layout: Layout) -> Self {
        Self::without_core_on(pointer, layout, Architecture::default())
    }

    /// What the bits alone say. The heap is taken to be the smallest that has such a pointer, under
    /// the usual kernel if one does.
    pub fn without_core_on(pointer: Pointer, layout: Layout, arch: Architecture) -> Self {
        let Arch { pointers, offset_bits, .. } = *Arch::named(arch);
        let colours = |bits| Colours::guessed(layout.is_generational(), pointers, bits);
        let candidates: Vec<_> = offset_bits(layout).into_iter().map(colours).collect();
        let fitting = candidates.iter().find(|it| it.uncolour(pointer) != Uncoloured::Illegal);
        let colours = *fitting.unwrap_or(&candidates[0]);

        let mut narrator = Narrator::new(colours, pointer);
        match colours.uncolour(pointer) {
            Uncoloured::Null => narrator.null(),
            Uncoloured::Illegal => narrator.not_a_pointer(),
            Uncoloured::At(offset, _) => {
                narrator.verdict = Verdict::Coloured;
                let text = format!(
                    "If offsets have {} bits, it was written for address {}, in granule {}. \
                     Whether it is stale depends on the masks of the moment, which a core holds.",
                    colours.offset_bits(),
                    colours.heap_base() + offset.0,
                    offset.granule()
                );
                narrator.tell(Fact::Colour { offset: Some(offset) }, text);
            }
        }
        Self::new(pointer, layout, arch, colours, narrator)
    }

    fn new(
        pointer: Pointer,
        layout: Layout,
        arch: Architecture,
        colours: Colours,
        narrator: Narrator<'_>,
    ) -> Self {
        let fields = match narrator.verdict {
            Verdict::Plain => bits::address_fields(colours, Address(pointer.0)),
            _ => pointer_fields(colours, pointer),
        };
        Self {
            pointer,
            layout,
            arch,
            offset_bits: colours.offset_bits(),
            verdict: narrator.verdict,
            fields,
            steps: narrator.steps,
            address: None,
            damage: DamageLog::default(),
        }
    }

    /// Runs the load barrier of `heap`. Without `universe` it stops at the address.
    pub(crate) fn of(pointer: Pointer, heap: &Heap, universe: Option<&Universe>) -> Self {
        let mut narrator = Narrator::new(heap.colours, pointer);
        let resolved = heap.barrier().resolve_observed(pointer, &mut |step| narrator.hear(step));
        let resolved = match narrator.verdict {
            Verdict::Plain => Ok(heap.offset_of(Address(pointer.0))),
            Verdict::Illegal => Ok(None),
            _ => resolved,
        };
        let address = resolved.as_ref().ok().and_then(|&at| Some(heap.address_of(at?)));
        let arrived = resolved.and_then(|offset| {
            offset.map_or(Ok(()), |offset| arrive(&mut narrator, heap, universe, offset))
        });
        let mut damage = DamageLog::default();
        if let Err(problem) = arrived {
            let text = format!("It leads to no object: {}.", problem.message());
            narrator.tell(Fact::Damage { kind: problem.kind().name() }, text);
            damage.record(problem);
        }
        let whole = Self::new(pointer, heap.layout(), heap.architecture(), heap.colours, narrator);
        Self { address, damage, ..whole }
    }

    /// Says why there is an address but no object: `error` has made the classes unreadable.
    pub(crate) fn stop_at_address(&mut self, error: Error) {
        let Some(address) = self.address else { return };
        let damage = match error {
            Error::Damaged(log) => log.iter().next().cloned(),
            other => Some(DamageKind::AbsentMemory.at(address, other.to_string())),
        };
        let Some(damage) = damage else { return };
        self.steps.push(ExplainedStep {
            fact: Fact::Damage { kind: damage.kind().name() },
            text: format!("The object cannot be read: {}.", damage.message()),
        });
        self.damage.record(damage);
    }

    /// Whether the bits are those of null, of a pointer that ZGC writes, or of a plain address.
    pub fn is_well_formed(&self) -> bool {
        self.verdict != Verdict::Illegal
    }

    /// Why the pointer leads to no object. The last step says the same.
    pub fn damage(&self) -> &DamageLog {
        &self.damage
    }
}

fn arrive(
    narrator: &mut Narrator<'_>,
    heap: &Heap,
    universe: Option<&Universe>,
    offset: Offset,
) -> Decoded<()> {
    let address = heap.address_of(offset);
    let text = format!("Heap base {} + {offset} = {address}.", heap.colours.heap_base());
    narrator.tell(Fact::Address { address }, text);
    let (_, page) = heap.page_of_object(offset)?;
    if let Some(universe) = universe {
        let object = universe.object_in(page, offset)?;
        let (class, size) = (object.class.name.clone(), object.size);
        let generation = page.age.map_or(String::new(), |_| format!(" {}", page.generation));
        let text =
            format!("{class}, {size} bytes, in the {}{generation} page {}.", page.kind, page.start);
        narrator.tell(Fact::Object { class, size }, text);
    }
    narrator.heal(offset);
    Ok(())
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let design =
            if self.layout.is_generational() { "generational" } else { "single-generation" };
        write!(f, "{:#018x} in {design} ZGC ({}", self.pointer.0, self.layout)?;
        if self.arch != Architecture::default() {
            write!(f, " on {}", self.arch)?;
        }
        writeln!(f, ")\n")?;
        writeln!(f, "{}", Drawing { word: self.pointer.0, fields: &self.fields, indent: 4 })?;
        for (number, step) in (1..).zip(&self.steps) {
            let heading = format!("{number:>2}. {}", step.fact.title());
            let text = Printable(&step.text).to_string();
            let options = textwrap::Options::new(LINE_WIDTH - STEP_MARGIN).break_words(false);
            let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
            for (index, line) in textwrap::wrap(&text, options).iter().enumerate() {
                writeln!(f, "{:<STEP_MARGIN$}{line}", if index == 0 { &heading } else { "" })?;
            }
            if let Fact::Entry { word, fields, .. } = &step.fact {
                writeln!(f, "\n{}", Drawing { word: word.0, fields, indent: 4 })?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offset_in(word: u64, layout: Layout) -> Option<(u32, u64)> {
        let explanation = Explanation::without_core(Pointer(word), layout);
        match explanation.steps[0].fact {
            Fact::Colour { offset: Some(offset) } => Some((explanation.offset_bits, offset.0)),
            _ => None,
        }
    }

    #[test]
    fn the_smallest_heap_that_fits_is_assumed() {
        assert_eq!(offset_in(0x0400_0300_0578_8620, Layout::Jdk25), Some((42, 0x300_0578)));
        assert_eq!(offset_in(0x1000_0300_0578_8620, Layout::Jdk25), Some((44, 0x300_0578)));
        assert_eq!(offset_in(0x1000_0300_46d0, Layout::Jdk17), Some((42, 0x300_46d0)));
        assert_eq!(offset_in(0x4000_0300_46d0, Layout::Jdk17), Some((44, 0x300_46d0)));
        assert_eq!(offset_in(0x4000_0300_46d0, Layout::Jdk11), None);
    }

    #[test]
    fn a_pointer_is_read_as_its_architecture_writes_it() {
        let on = |word, arch| Explanation::without_core_on(Pointer(word), Layout::Jdk25, arch);
        let text = on(0x0400_0140_0000_b930, Architecture::Aarch64).to_string();
        for phrase in ["jdk25 on aarch64", "0x1400000, after a shift by 16", "Remapped2 (young 0"] {
            assert!(text.contains(phrase), "{text}");
        }
        assert!(!on(0x0400_0140_0000_b930, Architecture::X86_64).is_well_formed());
        assert!(!on(0x0400_0300_0578_8620, Architecture::Aarch64).is_well_formed());
        assert_eq!(on(0x0004_0140_0000_b930, Architecture::Aarch64).offset_bits, 34);
    }

    #[test]
    fn nulls_plain_addresses_and_junk_are_told_apart() {
        let verdict = |word| Explanation::without_core(Pointer(word), Layout::Jdk25).verdict;
        assert_eq!(verdict(0x1510), Verdict::Null);
        assert_eq!(verdict(0x400_0300_0578), Verdict::Plain);
        assert_eq!(verdict(0xdead_beef), Verdict::Illegal);
    }
}
