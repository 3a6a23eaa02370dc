//! Finds libjvm.so in a core, and fills in from disk the read-only pages that the core lacks.

use std::path::{Path, PathBuf};

use super::elf::{self, PT_DYNAMIC, PT_GNU_RELRO, PT_LOAD, ProgramHeader};
use super::library::load_bias;
use super::notes::MappedFile;

use super::{Address, AddressSpace, FileBytes, FileOffset, Library, words};
use crate::error::Error;
use crate::limits::MAX_LIBRARY_CANDIDATES;

const LIBJVM: &str = "libjvm.so";
/// Where libjvm.so may lie under a folder that the user calls the JDK.
const UNDER_JDK: [&str; 4] = ["lib/server", "lib/jvm/lib/server", "server", ""];

/// Where to look for libjvm.so, besides the path that the core records.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SearchPaths<'a> {
    pub jdk: Option<&'a Path>,
    /// The core's folder. Without it nothing is read from disk but what `jdk` names.
    pub beside: Option<&'a Path>,
}

/// Finds libjvm.so, and makes all of it readable. `relative` is the type of a relative relocation.
pub(crate) fn attach_libjvm(
    space: &mut AddressSpace,
    paths: SearchPaths<'_>,
    relative: u64,
) -> Result<Library, Error> {
    let files = &space.notes.files;
    if files.iter().any(|file| file.name().starts_with("libj9vm")) {
        return Err(Error::NotHotSpot("an OpenJ9 JVM".to_owned()));
    }
    let is_start = |file: &&MappedFile| file.name() == LIBJVM && file.offset.0 == 0;
    let Some(mapping) = files.iter().find(is_start).cloned() else {
        return search_segments(space).ok_or_else(|| {
            let name = space.notes.command.as_ref().map(|name| format!("the program {name:?}"));
            Error::NotHotSpot(name.unwrap_or_else(|| "a program without libjvm.so".to_owned()))
        });
    };
    if !holds_read_only_pages(space, mapping.start) {
        let found = fill_from_disk(space, &mapping, paths, relative)?;
        fill_class_archives(space, &found);
    }
    let library = Library::read(space, mapping.start)?;
    match library.export("gHotSpotVMStructs") {
        Some(_) => Ok(library),
        None => Err(Error::NotHotSpot("a program whose libjvm.so has no vmStructs".to_owned())),
    }
}

/// The kernel drops the list of files when it grows past a few megabytes, and a cut `gcore` core
/// has lost it, so look at whatever starts like a library.
fn search_segments(space: &AddressSpace) -> Option<Library> {
    let is_elf = |start: &Address| space.run(*start).is_ok_and(|run| run.starts_with(b"\x7fELF"));
    let starts = space.loads.iter().map(|load| load.address).filter(is_elf);
    let mut libraries =
        starts.take(MAX_LIBRARY_CANDIDATES).flat_map(|base| Library::read(space, base));
    libraries.find(|library| library.export("gHotSpotVMStructs").is_some())
}

fn read_only_loads(headers: &[ProgramHeader]) -> impl Iterator<Item = &ProgramHeader> {
    // Linkers make three at most.
    headers.iter().filter(|header| header.kind == PT_LOAD && !header.writable).take(16)
}

fn holds_read_only_pages(space: &AddressSpace, base: Address) -> bool {
    let Some(headers) = space.run(base).ok().and_then(|run| elf::program_headers(run).ok()) else {
        return false;
    };
    let bias = load_bias(&headers, base);
    read_only_loads(&headers).all(|load| space.require(load.address + bias, load.file_size).is_ok())
}

fn candidates(recorded: &str, paths: SearchPaths<'_>) -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    match paths.jdk {
        Some(file) if file.is_file() => candidates.push(file.to_owned()),
        Some(jdk) => candidates.extend(UNDER_JDK.map(|folder| jdk.join(folder).join(LIBJVM))),
        None => {}
    }
    if let Some(beside) = paths.beside {
        candidates.extend([beside.join(LIBJVM), beside.join(recorded)]);
    }
    candidates.dedup();
    candidates
}

/// Fills the gaps from the first file that is the library of the core, and gives its path.
fn fill_from_disk(
    space: &mut AddressSpace,
    mapping: &MappedFile,
    paths: SearchPaths<'_>,
    relative: u64,
) -> Result<PathBuf, Error> {
    let mut tried = Vec::new();
    for path in candidates(&mapping.path, paths) {
        let opened = FileBytes::open_regular(&path).map_err(|error| error.to_string());
        let matching = opened.and_then(|file| {
            let headers = elf::program_headers(&file).map_err(|_| "not an ELF library")?;
            match is_same_build(space, mapping.start, &file, &headers, relative) {
                Some(true) => Ok((file, headers)),
                Some(false) => Err("a different build from the one in the core".to_owned()),
                None => Err("the core holds too little of the library to check it".to_owned()),
            }
        });
        match matching {
            Ok((file, headers)) => {
                let bias = load_bias(&headers, mapping.start);
                let parts = read_only_loads(&headers);
                space.fill_gaps(
                    file,
                    parts.map(|load| (load.address + bias, load.offset, load.file_size)),
                );
                return Ok(path);
            }
            Err(reason) => tried.push(format!("{}: {reason}", path.display())),
        }
    }
    Err(Error::LibJvmNeeded(tried))
}

/// Compares the file with whatever the core holds of the library, or gives `None` if that is
/// nothing. Some builds have no build id, and some filters leave out the page that holds it.
fn is_same_build(
    space: &AddressSpace,
    base: Address,
    file: &FileBytes,
    headers: &[ProgramHeader],
    relative: u64,
) -> Option<bool> {
    // Stripping a library changes its ELF header, and nothing else that is loaded.
    const FIRST_PAGE: std::ops::Range<u64> = 64..4096;
    let first_len = read_only_loads(headers).next()?.file_size.min(FIRST_PAGE.end);
    let first_len = first_len.saturating_sub(FIRST_PAGE.start);
    let in_core =
        space.bytes(base + FIRST_PAGE.start, first_len).ok().filter(|page| !page.is_empty());
    let first_page =
        in_core.map(|page| *page == *file.clipped(FileOffset(FIRST_PAGE.start), first_len));
    match (first_page, relocations_agree(space, load_bias(headers, base), file, headers, relative))
    {
        (Some(first_page), Some(relocations)) => Some(first_page && relocations),
        (first_page, relocations) => first_page.or(relocations),
    }
}

/// Whether the pointers that the loader wrote into the read-only data are those that the file asks
/// for. There are tens of thousands, and any change to code or strings moves some.
fn relocations_agree(
    space: &AddressSpace,
    bias: u64,
    file: &FileBytes,
    headers: &[ProgramHeader],
    relative: u64,
) -> Option<bool> {
    const DT_RELA: u64 = 7;
    const DT_RELASZ: u64 = 8;
    let find = |kind| headers.iter().find(|header| header.kind == kind);
    let contains =
        |header: &ProgramHeader, at: Address| at.since(header.address) < header.file_size;

    let (dynamic, relro) = (find(PT_DYNAMIC)?, find(PT_GNU_RELRO)?);
    let dynamic: Vec<u64> = words(file.clipped(dynamic.offset, dynamic.file_size)).collect();
    let value =
        |tag| dynamic.as_chunks().0.iter().find(|[key, _]| *key == tag).map(|[_, value]| *value);
    let table = Address(value(DT_RELA)?);
    let load = headers.iter().find(|header| header.kind == PT_LOAD && contains(header, table))?;
    let table = file.clipped(load.offset + table.since(load.address), value(DT_RELASZ)?);
    let table: Vec<u64> = words(table).collect();

    let mut agreed = None;
    for &[slot, kind, addend] in table.as_chunks().0 {
        if kind == relative && contains(relro, Address(slot)) {
            match space.pointer(Address(slot) + bias) {
                Ok(written) if written == Address(addend) + bias => agreed = Some(true),
                Ok(_) => return Some(false),
                Err(_) => {}
            }
        }
    }
    agreed
}

/// The filter that leaves out libjvm.so's text also leaves out the parts of the shared class archive
/// that were never written to. Only an archive that lies beside the matching library is trusted.
fn fill_class_archives(space: &mut AddressSpace, libjvm: &Path) {
    let left_out = |file: &&MappedFile| {
        file.name().ends_with(".jsa")
            && space.run(file.start).is_err()
            && !space.segments.is_cut_off(&(file.start..file.end))
    };
    // A base archive and a dynamic one have four regions each.
    let regions: Vec<_> = space.notes.files.iter().filter(left_out).take(8).cloned().collect();
    for region in regions {
        if let Ok(file) = FileBytes::open_regular(&libjvm.with_file_name(region.name())) {
            space.fill_gaps(file, [(region.start, region.offset, region.end.since(region.start))]);
        }
    }
}
