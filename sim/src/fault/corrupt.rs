//! Damaging a fixture that is on disk.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;

use super::injector::Injector;
use super::{Error, Fault, Record, version1};
use crate::fixture::files::{self, STUBS};
use crate::fixture::targets::Targets;
use crate::fixture::{CORE, DAMAGE};
use crate::truth::{self, ReadError, Truth};

/// Copies the fixture in `dir` to `out` with `faults` in it, on top of any that it has.
///
/// It works on the stored bytes, whichever release wrote them.
pub fn corrupt(
    dir: impl AsRef<Path>,
    out: impl AsRef<Path>,
    faults: &[Fault],
    seed: u64,
) -> Result<Record, Error> {
    let (dir, out) = (dir.as_ref(), out.as_ref());
    let truth = Truth::read(dir)?;
    let stored = Targets::read(dir)?;
    // The truth's own path stands for its folder, as it does for `Truth::read`.
    let truth_path = if dir.is_file() { dir.to_owned() } else { dir.join(truth::FILE_NAME) };
    let dir = dir.parent().filter(|_| dir.is_file()).unwrap_or(dir);
    let resolved = |path: &Path| fs::canonicalize(Path::new(".").join(path)).ok();
    if resolved(out).is_some_and(|out| Some(out) == resolved(dir)) {
        return Err(Error::SameFolder(out.to_owned()));
    }
    let earlier = if dir.join(DAMAGE).exists() { Record::read(dir)?.injuries } else { Vec::new() };
    let path = dir.join(CORE);
    let core = fs::read(&path).map_err(|source| Error::Unreadable { path, source })?;

    let out_of_range = || ReadError::damaged("it has an address that no fixture has");
    is_in_range(&truth).then_some(()).ok_or_else(out_of_range)?;
    let is_current = stored.is_some();
    let targets = match stored.or_else(|| version1::targets(&core, &truth)) {
        Some(targets) => targets,
        None if earlier.is_empty() => return Err(Error::NotReproducible(dir.to_owned())),
        None => return Err(Error::TooDamaged(dir.to_owned())),
    };
    are_in_range(&targets).then_some(()).ok_or_else(out_of_range)?;

    let is_whole = core.len() as u64 == targets.singles.file_size;
    let mut injector = Injector::new(core, &truth, &targets);
    if earlier.is_empty() && !(is_whole && agrees_with_truth(&injector)) {
        return Err(Error::NotReproducible(dir.to_owned()));
    }
    earlier.into_iter().for_each(|injury| injector.recall(injury));
    faults.iter().try_for_each(|&fault| injector.inflict(fault, seed))?;
    let (core, record) = injector.finish();

    files::write_folder(out, |new| {
        new.write(CORE, &core)?;
        new.write(DAMAGE, record.to_json()?.as_bytes())?;
        for stub in STUBS.into_iter().filter(|stub| dir.join(stub).is_file()) {
            io::copy(&mut File::open(dir.join(stub))?, &mut new.create(stub)?)?;
        }
        let mut copy = new.create(truth::FILE_NAME)?;
        if is_current {
            return io::copy(&mut File::open(truth_path)?, &mut copy).map(drop);
        }
        // With the targets, which the damage may now hide.
        let mut file = truth::rewrite(truth, BufWriter::new(copy))?;
        targets.write(&mut file)?;
        file.finish()
    })?;
    Ok(record)
}

/// Whether the core holds every root and every reference that the truth has.
fn agrees_with_truth(injector: &Injector<'_>) -> bool {
    let Truth { roots, objects, .. } = injector.truth;
    let references = objects.iter().flat_map(|object| {
        object.references.iter().map(|it| (object.address + it.offset, it.link.raw))
    });
    // A root in machine code need not be aligned, nor lie within one segment.
    let roots = roots.iter().filter(|root| root.slot % 8 == 0).map(|it| (it.slot, it.link.raw));
    roots.chain(references).all(|(slot, raw)| injector.word(slot) == raw)
}

/// Below this, faults can add addresses and sizes without overflow.
const ADDRESS_LIMIT: u64 = 1 << 48;

fn is_in_range(truth: &Truth) -> bool {
    let totals = &truth.totals;
    let pages = truth.pages.iter().map(|page| (page.start, page.size));
    let tables = truth.forwarding.iter().map(|table| (table.start, table.size));
    let objects = truth.objects.iter().flat_map(|object| {
        object.references.iter().map(|it| it.offset).chain([object.address, object.size])
    });
    let klasses = truth.types.iter().map(|ty| ty.address);
    (34..=45).any(|bits| totals.base == 1 << bits)
        && pages.chain(tables).all(|(start, size)| start.saturating_add(size) <= totals.base)
        && objects.chain(klasses).chain([totals.max_capacity]).all(|it| it < ADDRESS_LIMIT)
}

fn are_in_range(targets: &Targets) -> bool {
    let singles = &targets.singles;
    let (row, stride) = singles.terminator;
    let numbers = [row, singles.page_table, singles.class_space_end, singles.file_size]
        .into_iter()
        .chain(singles.essential.iter().flat_map(|it| [it.name, it.type_size]))
        .chain(targets.segments.iter().flat_map(|it| [it.offset, it.address, it.size]))
        .chain(targets.forwardings.iter().map(|it| it.slots))
        .chain(targets.classes.iter().flat_map(|it| [it.oop_maps, it.pool_slots, it.pool_tags]));
    stride < 4096 && !targets.segments.is_empty() && { numbers }.all(|it| it < ADDRESS_LIMIT)
}
