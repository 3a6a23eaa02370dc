//! Reads a snapshot back with an ELF reader that is not ours.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use object::elf::{FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, ReadCache};
use tempfile::TempDir;
use zgc_agent::snapshot::{self, Snapshot};

use crate::subject::Subject;

pub struct Dump {
    pub facts: Snapshot,
    pub path: PathBuf,
    segments: Vec<ProgramHeader64<LE>>,
    notes: Vec<(u32, Vec<u8>)>,
    _folder: TempDir,
}

impl Dump {
    pub fn of(subject: &Subject) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("core");
        let facts = snapshot::write(subject.id(), &path, |_, _| {}).unwrap();
        let data = &ReadCache::new(fs::File::open(&path).unwrap());
        let header = FileHeader64::<LE>::parse(data).unwrap();
        assert_eq!(header.e_type(LE), object::elf::ET_CORE);
        let segments = header.program_headers(LE, data).unwrap().to_vec();
        let notes = segments[0].notes(LE, data).unwrap().unwrap().map(Result::unwrap);
        let notes = notes.map(|note| (note.n_type(LE).0, note.desc().to_vec())).collect();
        Self { facts, path, segments, notes, _folder: folder }
    }

    /// Where the byte at `address` is in the file, if the core has it.
    pub fn position(&self, address: u64) -> Option<u64> {
        self.segments[1..].iter().find_map(|segment| {
            let offset = address.checked_sub(segment.p_vaddr(LE))?;
            (offset < segment.p_filesz(LE)).then(|| segment.p_offset(LE) + offset)
        })
    }

    pub fn read(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let position = self.position(address).expect("the address is in the core");
        fs::File::open(&self.path).unwrap().read_exact_at(&mut bytes, position).unwrap();
        bytes
    }

    pub fn notes(&self, kind: u32) -> Vec<&[u8]> {
        self.notes.iter().filter(|note| note.0 == kind).map(|note| &note.1[..]).collect()
    }

    pub fn bytes_on_disk(&self) -> u64 {
        fs::metadata(&self.path).unwrap().blocks() * 512
    }
}

pub fn word(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(bytes[offset..offset + 8].try_into().unwrap())
}
