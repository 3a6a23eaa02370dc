//! Differences in words, with what the truth knows about the pointers behind them.

use serde_json::Value;
use zgc_agent::report::{self, Hex, Report, Section};
use zgc_sim::Stale;
use zgc_sim::truth::{Link, Object, Truth};

use super::diff::{Change, Difference, plain};

/// What is known of a core besides the two answers.
pub(super) struct Facts<'a> {
    /// The right report, with its pages, forwarding tables, roots and objects.
    pub whole: &'a Report,
    /// The address of the heap.
    pub base: u64,
    /// Only a fixture has one.
    pub truth: Option<&'a Truth>,
}

/// A root or a field.
struct Slot<'a> {
    /// Which one it is, and what it holds.
    account: String,
    object: u64,
    link: Option<&'a Link>,
}

impl<'a> Facts<'a> {
    /// Describes the `most` important differences of one section, and counts the rest.
    pub(super) fn describe(&self, found: &[Difference], most: usize) -> Vec<String> {
        let mut found: Vec<_> = found.iter().collect();
        // One misread pointer leaves objects missing and extra too, so it goes first.
        found.sort_by_key(
            |it| !matches!(&it.change, Change::Wrong { field, .. } if field == "object"),
        );
        let sentence = |it: &&Difference| format!("{}: {}", it.section, self.explain(it));
        let mut lines: Vec<_> = found.iter().take(most).map(sentence).collect();
        if let Some(next) = found.get(most) {
            lines.push(format!("{}: and {} more", next.section, found.len() - most));
        }
        lines
    }

    fn explain(&self, difference: &Difference) -> String {
        let slot = match self.truth {
            Some(truth) => slot_in_truth(truth, difference),
            None => self.slot_in_report(difference),
        };
        match (&slot, &difference.change) {
            (Some(slot), Change::Missing(_)) => {
                return format!("{}; you left it out", slot.account);
            }
            (Some(slot), Change::Wrong { field, got, .. }) if field == "object" => {
                if let Some(gave) = hex(&plain(got)) {
                    return format!("{}; you gave {}", slot.account, self.what(slot, gave));
                }
            }
            _ => {}
        }
        let hint = self.hint(difference).map(|hint| format!(" ({hint})")).unwrap_or_default();
        format!("{}{hint}", literally(difference))
    }

    fn object_at(&self, address: u64) -> Option<&'a report::Object> {
        self.whole.objects.iter().flatten().find(|object| object.address.0 == address)
    }

    /// Each forwarding entry as two addresses, with its table.
    fn moves(&self) -> impl Iterator<Item = (&'a report::Forwarding, u64, u64)> {
        let base = self.base;
        self.whole.forwarding.iter().flatten().flat_map(move |table| {
            table.entries.iter().map(move |entry| (table, base + entry.from.0, base + entry.to.0))
        })
    }

    fn slot_in_report(&self, difference: &Difference) -> Option<Slot<'a>> {
        let address = subject(difference)?;
        let (place, Hex(object)) = match difference.section {
            Section::Roots => {
                let root = self.whole.roots.iter().flatten().find(|root| root.slot.0 == address)?;
                (root_name(root.kind, address)?, root.object)
            }
            Section::Objects => {
                let (holder, offset) = (self.object_at(address)?, offset(difference)?);
                let reference = holder.references.iter().find(|it| it.offset == offset)?;
                (
                    format!("the slot at offset {offset} of {address:#x} ({})", holder.class),
                    reference.object,
                )
            }
            _ => return None,
        };
        Some(Slot { account: format!("{place} leads to {object:#x}"), object, link: None })
    }

    /// What the address that the decoder gave for `slot` really is.
    fn what(&self, slot: &Slot<'_>, gave: u64) -> String {
        let (base, points_at) = (self.base, slot.link.map(|link| link.points_at));
        let is_old_copy = match points_at {
            Some(points_at) => gave == points_at,
            None => self.moves().any(|(_, from, to)| (from, to) == (gave, slot.object)),
        };
        let from = points_at.unwrap_or(slot.object);
        let meaning = if is_old_copy {
            return "the old copy".to_owned();
        } else if gave == slot.object.wrapping_sub(base) {
            format!("its offset, without the heap base {base:#x}")
        } else if slot.link.is_some_and(|link| gave == link.raw) {
            "the pointer itself, colour and all".to_owned()
        } else if let Some((table, ..)) = self.moves().find(|it| (it.1, it.2) == (from, gave)) {
            format!("from a lookup in the {} table, which does not apply here", table.generation)
        } else if let Some(other) = self.object_at(gave) {
            let named =
                self.truth.and_then(|truth| Some(truth.object_name(object_at(truth, gave)?.id)));
            format!("which is another object ({})", named.as_ref().unwrap_or(&other.class))
        } else {
            "where no reachable object starts".to_owned()
        };
        format!("{gave:#x}, {meaning}")
    }

    /// The likely reason for an item that is missing, extra or repeated.
    fn hint(&self, difference: &Difference) -> Option<String> {
        let address = subject(difference).filter(|_| difference.path.len() == 1)?;
        match (difference.section, &difference.change) {
            (Section::Pages, Change::Repeated) => {
                Some("a page fills a page table slot for each granule that it covers".into())
            }
            (Section::Objects, Change::Missing(_)) => {
                let root = self.whole.roots.iter().flatten().find(|root| root.object.0 == address);
                let holds_it = |holder: &&report::Object| {
                    holder.references.iter().any(|it| it.object.0 == address)
                };
                let holder = self.whole.objects.iter().flatten().find(holds_it);
                let root = root.map(|root| format!("the root at {} holds it", root.slot));
                root.or(holder.map(|holder| format!("object {} refers to it", holder.address)))
            }
            (Section::Objects, Change::Extra(_)) => {
                let moved =
                    self.moves().filter(|it| it.1 == address).find_map(|it| self.object_at(it.2));
                Some(moved.map_or("nothing reachable starts there".into(), |object| {
                    format!("it is the old copy of {}", object.address)
                }))
            }
            _ => None,
        }
    }
}

fn literally(Difference { path, change, .. }: &Difference) -> String {
    let steps: Vec<_> =
        path.iter().map(|item| format!("{} {}", item.noun, item.key.join(" "))).collect();
    let place = steps.join(", ");
    match change {
        Change::AbsentSection => {
            "your report lacks this section; --sections names those that you give".to_owned()
        }
        Change::Missing(item) => format!("{place} is missing: {}", outline(item)),
        Change::Extra(item) => format!("{place} does not exist; you gave {}", outline(item)),
        Change::Repeated => format!("{place} is listed more than once"),
        Change::Wrong { field, expected, got } => {
            let of = if place.is_empty() { "" } else { " of " };
            format!("`{field}`{of}{place} is {}; you gave {}", plain(expected), plain(got))
        }
    }
}

/// An item without its lists, which can be long.
fn outline(item: &Value) -> String {
    let fields = item.as_object().into_iter().flatten().filter(|(_, value)| !value.is_array());
    fields.map(|(key, value)| format!("{key} {}", plain(value))).collect::<Vec<_>>().join(", ")
}

pub(super) fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

/// The address that names the outermost item of the difference.
fn subject(difference: &Difference) -> Option<u64> {
    hex(difference.path.first()?.key.last()?)
}

fn object_at(truth: &Truth, address: u64) -> Option<&Object> {
    truth.objects.iter().find(|object| object.address == address)
}

/// The offset of the reference that the difference is in.
fn offset(difference: &Difference) -> Option<u64> {
    difference.path.get(1)?.key.first()?.parse().ok()
}

fn root_name(kind: impl serde::Serialize, slot: u64) -> Option<String> {
    Some(format!("the {} root at {slot:#x}", plain(&serde_json::to_value(kind).ok()?)))
}

/// The root or field that the difference is in, if it is in one.
fn slot_in_truth<'a>(truth: &'a Truth, difference: &Difference) -> Option<Slot<'a>> {
    let address = subject(difference)?;
    let (place, link) = match difference.section {
        Section::Roots => {
            let root = truth.roots.iter().find(|root| root.slot == address)?;
            (root_name(root.kind, address)?, &root.link)
        }
        Section::Objects => {
            let (holder, offset) = (object_at(truth, address)?, offset(difference)?);
            let reference = holder.references.iter().find(|it| it.offset == offset)?;
            let (field, holder) = (truth.field_name(holder, offset), truth.object_name(holder.id));
            (format!("field `{field}` of {address:#x} ({holder})"), &reference.link)
        }
        _ => return None,
    };
    Some(Slot {
        account: format!("{place} {}", holds(truth, link)),
        object: link.object,
        link: Some(link),
    })
}

fn holds(truth: &Truth, link: &Link) -> String {
    let Link { raw, object, points_at, .. } = *link;
    let is_plain = raw == points_at && truth.layout.is_generational();
    let pointer = if is_plain { "a plain address" } else { "a pointer" };
    let staleness = match link.stale {
        Stale::No => return format!("holds {raw:#x}, {pointer} to {object:#x} that is current"),
        Stale::Single => "",
        Stale::Young => " for the young generation",
        Stale::Old => " for the old generation",
        Stale::Both => " for both generations",
    };
    let by = if is_plain { " by the colour of its watermark, nmethod or chunk" } else { "" };
    let fate = if object == points_at {
        format!("the object is still at {object:#x}")
    } else {
        format!("the object moved from {points_at:#x} to {object:#x}")
    };
    format!("holds {raw:#x}, {pointer} that is stale{staleness}{by}; {fate}")
}
