//! Differences in words, with what the truth knows about the pointers behind them.

use serde_json::Value;
use zgc_agent::report::Section;
use zgc_sim::Stale;
use zgc_sim::truth::{Link, Object, Truth};

use super::diff::{Change, Difference, plain};

/// Describes the `most` important differences of one section, and counts the rest.
pub(super) fn describe(truth: &Truth, found: &[Difference], most: usize) -> Vec<String> {
    let mut found: Vec<_> = found.iter().collect();
    // One misread pointer leaves objects missing and extra too, so it goes first.
    found.sort_by_key(|it| !matches!(&it.change, Change::Wrong { field, .. } if field == "object"));
    let sentence = |it: &&Difference| format!("{}: {}", it.section, explain(truth, it));
    let mut lines: Vec<_> = found.iter().take(most).map(sentence).collect();
    if let Some(next) = found.get(most) {
        lines.push(format!("{}: and {} more", next.section, found.len() - most));
    }
    lines
}

fn explain(truth: &Truth, difference: &Difference) -> String {
    if let Some((slot, link)) = slot(truth, difference) {
        let gave = match &difference.change {
            Change::Wrong { field, got, .. } if field == "object" => hex(&plain(got)),
            Change::Missing(_) => {
                return format!("{slot} {}; you left it out", holds(truth, link));
            }
            _ => None,
        };
        if let Some(gave) = gave {
            return format!("{slot} {}; you gave {}", holds(truth, link), what(truth, link, gave));
        }
    }
    let hint = hint(truth, difference).map(|hint| format!(" ({hint})")).unwrap_or_default();
    format!("{}{hint}", literally(difference))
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

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

/// The address that names the outermost item of the difference.
fn subject(difference: &Difference) -> Option<u64> {
    hex(difference.path.first()?.key.last()?)
}

fn object_at(truth: &Truth, address: u64) -> Option<&Object> {
    truth.objects.iter().find(|object| object.address == address)
}

/// The root or field that the difference is in, if it is in one: its description and its content.
fn slot<'a>(truth: &'a Truth, difference: &Difference) -> Option<(String, &'a Link)> {
    let address = subject(difference)?;
    match difference.section {
        Section::Roots => {
            let root = truth.roots.iter().find(|root| root.slot == address)?;
            let kind = plain(&serde_json::to_value(root.kind).ok()?);
            Some((format!("the {kind} root at {address:#x}"), &root.link))
        }
        Section::Objects => {
            let holder = object_at(truth, address)?;
            let offset: u64 = difference.path.get(1)?.key.first()?.parse().ok()?;
            let reference = holder.references.iter().find(|it| it.offset == offset)?;
            let (field, holder) = (truth.field_name(holder, offset), truth.object_name(holder.id));
            Some((format!("field `{field}` of {address:#x} ({holder})"), &reference.link))
        }
        _ => None,
    }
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

/// What the address that the decoder gave for `link` really is.
fn what(truth: &Truth, link: &Link, gave: u64) -> String {
    let base = truth.totals.base;
    let (from, to) = (link.points_at.wrapping_sub(base), gave.wrapping_sub(base));
    let leads_there = |table: &&zgc_sim::truth::Forwarding| {
        table.entries.iter().any(|entry| entry.from == from && entry.to == to)
    };
    let meaning = if gave == link.points_at {
        return "the old copy".to_owned();
    } else if gave == link.object.wrapping_sub(base) {
        format!("its offset, without the heap base {base:#x}")
    } else if gave == link.raw {
        "the pointer itself, colour and all".to_owned()
    } else if let Some(table) = truth.forwarding.iter().find(leads_there) {
        format!("from a lookup in the {} table, which does not apply here", table.generation.name())
    } else if let Some(other) = object_at(truth, gave) {
        format!("which is another object ({})", truth.object_name(other.id))
    } else {
        "where no reachable object starts".to_owned()
    };
    format!("{gave:#x}, {meaning}")
}

/// The likely reason for an item that is missing, extra or repeated.
fn hint(truth: &Truth, difference: &Difference) -> Option<String> {
    let address = subject(difference).filter(|_| difference.path.len() == 1)?;
    match (difference.section, &difference.change) {
        (Section::Pages, Change::Repeated) => {
            Some("a page fills a page table slot for each granule that it covers".into())
        }
        (Section::Objects, Change::Missing(_)) => {
            let is_it = |link: &Link| link.object == address;
            let root = truth.roots.iter().find(|root| is_it(&root.link));
            let holds_it = |holder: &&Object| holder.references.iter().any(|it| is_it(&it.link));
            let holder = truth.objects.iter().find(holds_it);
            let root = root.map(|root| format!("the root at {:#x} holds it", root.slot));
            root.or(holder.map(|holder| format!("object {:#x} refers to it", holder.address)))
        }
        (Section::Objects, Change::Extra(_)) => {
            let offset = address.wrapping_sub(truth.totals.base);
            let mut moves = truth.forwarding.iter().flat_map(|table| &table.entries);
            let moved = moves.find(|it| it.from == offset).and_then(|it| truth.object(it.id));
            Some(moved.map_or("nothing reachable starts there".into(), |object| {
                format!("it is the old copy of {:#x}", object.address)
            }))
        }
        _ => None,
    }
}
