//! Lets a decoder leave out the objects that only roots of an unsupported kind lead to.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use zgc_agent::report::{Hex, HistogramRow, Object, Report};

use crate::cases::row_sums;
use crate::feature::Support;

/// Moves `expected` towards `got`, and says whether it held anything that may be left out.
pub(super) fn narrow(support: &Support, expected: &mut Report, got: &mut Report) -> bool {
    let mut is_narrowed = false;
    if let Some(roots) = &mut expected.roots {
        is_narrowed = roots.iter().any(|root| !support.has_root_kind(root.kind));
        roots.retain(|root| support.has_root_kind(root.kind));
    }
    if let Some(roots) = &mut got.roots {
        roots.retain(|root| support.has_root_kind(root.kind));
    }
    if let (true, Some(roots), Some(objects)) =
        (is_narrowed, &expected.roots, &mut expected.objects)
    {
        let required = reachable(roots.iter().map(|root| root.object).collect(), objects);
        let optional = objects.iter().filter(|object| !required.contains(&object.address));
        if let (Some(expected), Some(got)) = (&mut expected.histogram, &got.histogram) {
            narrow_rows(optional, expected, got);
        }
        let given: BTreeSet<_> = got.objects.iter().flatten().map(|it| it.address).collect();
        objects.retain(|it| required.contains(&it.address) || given.contains(&it.address));
    }
    is_narrowed
}

fn reachable(mut next: Vec<Hex>, objects: &[Object]) -> BTreeSet<Hex> {
    let by_address: HashMap<_, _> = objects.iter().map(|it| (it.address.0, it)).collect();
    let mut found = BTreeSet::new();
    while let Some(address) = next.pop() {
        if let Some(object) = by_address.get(&address.0).filter(|_| found.insert(address)) {
            next.extend(object.references.iter().map(|reference| reference.object));
        }
    }
    found
}

/// Classes can share a name, so the rows of one name are judged together, by their sums.
fn narrow_rows<'a>(
    optional: impl Iterator<Item = &'a Object>,
    expected: &mut Vec<HistogramRow>,
    got: &[HistogramRow],
) {
    let mut spare = BTreeMap::<&str, [u64; 2]>::new();
    for object in optional {
        let [instances, bytes] = spare.entry(&object.class).or_default();
        (*instances, *bytes) = (*instances + 1, *bytes + object.size.0);
    }
    for (class, spare) in spare {
        let (most, found) = (row_sums(expected, class), row_sums(got, class));
        let least = [0, 1].map(|at| most[at].saturating_sub(spare[at]));
        expected.retain(|row| row.class != class);
        if (0..2).all(|at| (least[at]..=most[at]).contains(&found[at])) {
            expected.extend(got.iter().filter(|row| row.class == class).cloned());
        } else if let [instances @ (1..), bytes] = least {
            expected.push(HistogramRow { class: class.to_owned(), instances, bytes: Hex(bytes) });
        }
    }
}
