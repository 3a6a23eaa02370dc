//! Damaging a fixture that is on disk.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use super::{Error, Fault, Record};
use crate::fixture::{CORE, DAMAGE, Fixture};
use crate::scenario::Scenario;
use crate::truth::Truth;

/// Copies the fixture in `dir` to `out` with `faults` in it, on top of any that it has.
///
/// It runs the fixture's scenario again, to learn where things are.
pub fn corrupt(
    dir: impl AsRef<Path>,
    out: impl AsRef<Path>,
    faults: &[Fault],
    seed: u64,
) -> Result<Record, Error> {
    let (dir, out) = (dir.as_ref(), out.as_ref());
    let recipe = Truth::read_recipe(dir)?;
    // The truth's own path stands for its folder, as it does for `Truth::read`.
    let dir = dir.parent().filter(|_| dir.is_file()).unwrap_or(dir);
    if fs::canonicalize(out).is_ok_and(|out| fs::canonicalize(dir).is_ok_and(|dir| dir == out)) {
        return Err(Error::SameFolder(out.to_owned()));
    }
    let scenario = Scenario::from_toml(&recipe)?;
    let heap = scenario.run()?;
    let fixture = Fixture::new(&heap, &scenario.fixture)?;

    let earlier = if dir.join(DAMAGE).exists() { Record::read(dir)?.injuries } else { Vec::new() };
    let earlier = || earlier.iter().map(|injury| (injury.fault, injury.seed));
    let path = dir.join(CORE);
    let is_same = holds(&path, &fixture.inflict(earlier())?.core);
    if !is_same.map_err(|source| Error::Unreadable { path, source })? {
        return Err(Error::NotReproducible(dir.to_owned()));
    }
    let damaged = fixture.inflict(earlier().chain(faults.iter().map(|&fault| (fault, seed))))?;
    damaged.write(out)?;
    Ok(damaged.record)
}

/// Whether the file at `path` holds exactly `expected`.
fn holds(path: &Path, expected: &[u8]) -> io::Result<bool> {
    if fs::metadata(path)?.len() != expected.len() as u64 {
        return Ok(false);
    }
    let (mut file, mut buffer) = (File::open(path)?, vec![0; 1 << 16]);
    for chunk in expected.chunks(buffer.len()) {
        let read = &mut buffer[..chunk.len()];
        file.read_exact(read)?;
        if read != chunk {
            return Ok(false);
        }
    }
    Ok(true)
}
