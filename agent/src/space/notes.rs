//! The notes of a core: mapped files, thread registers, the fatal signal and the command's name.

use std::collections::BTreeMap;

use super::{Address, FileOffset, words};
use crate::damage::{DamageKind, DamageLog, Decoded};

const NT_PRSTATUS: u32 = 1;
const NT_PRPSINFO: u32 = 3;
const NT_SIGINFO: u32 = 0x5349_4749;
const NT_FILE: u32 = 0x4649_4c45;

/// No kernel writes as many notes for a thread.
const MOST_SETS: usize = 32;

const PRSTATUS_THREAD_ID: usize = 32;
const PRSTATUS_REGISTERS: usize = 112;
const PRPSINFO_NAME: std::ops::Range<usize> = 40..56;

/// What the notes say.
#[derive(Debug, Default)]
pub(crate) struct Notes {
    pub files: Vec<MappedFile>,
    pub threads: Vec<Registers>,
    pub command: Option<String>,
    /// The `siginfo_t` of the signal that the first thread stopped for, if there is one.
    pub siginfo: Vec<u8>,
    pub is_from_gdb: bool,
}

/// One mapping of a file.
#[derive(Clone, Debug)]
pub(crate) struct MappedFile {
    pub start: Address,
    pub end: Address,
    pub offset: FileOffset,
    pub path: String,
}

impl MappedFile {
    /// The last part of the path.
    pub(crate) fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// The registers of one thread, laid out as the kernel of its machine does.
#[derive(Clone, Debug)]
pub(crate) struct Registers {
    pub thread_id: u32,
    pub values: Vec<u64>,
    /// Its other registers, by the type of their note.
    pub sets: BTreeMap<u32, Vec<u8>>,
}

impl Notes {
    /// Adds the notes of one segment.
    pub(super) fn add_segment(&mut self, mut bytes: &[u8], log: &mut DamageLog) {
        while !bytes.is_empty() {
            let Some((note, rest)) = split_note(bytes) else {
                log.record(DamageKind::BadNote.because("a note runs past the end of its segment"));
                return;
            };
            self.is_from_gdb |= note.owner.starts_with(b"GDB");
            if note.owner.starts_with(b"CORE") || note.owner.starts_with(b"LINUX") {
                log.salvage(self.add(&note));
            }
            bytes = rest;
        }
    }

    fn add(&mut self, note: &Note<'_>) -> Decoded<()> {
        let bad = |name: &str| DamageKind::BadNote.because(format!("an {name} note is malformed"));
        match note.kind {
            NT_PRSTATUS => {
                self.threads.push(registers(note.body).ok_or_else(|| bad("NT_PRSTATUS"))?)
            }
            NT_SIGINFO if self.threads.len() <= 1 => self.siginfo = note.body.to_vec(),
            NT_FILE => self.files = mapped_files(note.body).ok_or_else(|| bad("NT_FILE"))?,
            NT_PRPSINFO => {
                let name = note.body.get(PRPSINFO_NAME).ok_or_else(|| bad("NT_PRPSINFO"))?;
                let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
                self.command = Some(String::from_utf8_lossy(name).into_owned());
            }
            // The other register sets follow their thread's status.
            kind => {
                if let Some(thread) = self.threads.last_mut().filter(|it| it.sets.len() < MOST_SETS)
                {
                    thread.sets.insert(kind, note.body.to_vec());
                }
            }
        }
        Ok(())
    }
}

struct Note<'a> {
    owner: &'a [u8],
    kind: u32,
    body: &'a [u8],
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn split_note(bytes: &[u8]) -> Option<(Note<'_>, &[u8])> {
    fn padded(bytes: &[u8], len: u32) -> Option<(&[u8], &[u8])> {
        let len = len as usize;
        Some((bytes.get(..len)?, bytes.get(len.next_multiple_of(4)..).unwrap_or_default()))
    }
    let (owner, rest) = padded(bytes.get(12..)?, u32_at(bytes, 0)?)?;
    let (body, rest) = padded(rest, u32_at(bytes, 4)?)?;
    Some((Note { owner, kind: u32_at(bytes, 8)?, body }, rest))
}

fn registers(body: &[u8]) -> Option<Registers> {
    // One more word follows them, which says whether there are floating-point registers.
    let values = words(body.get(PRSTATUS_REGISTERS..body.len().checked_sub(8)?)?).collect();
    Some(Registers { thread_id: u32_at(body, PRSTATUS_THREAD_ID)?, values, sets: BTreeMap::new() })
}

fn mapped_files(body: &[u8]) -> Option<Vec<MappedFile>> {
    const ENTRY_BYTES: usize = 24;
    let (header, rest) = body.split_at_checked(16)?;
    let mut header = words(header);
    // gdb gives a page size of 1, and offsets in bytes.
    let (count, page_size) = (usize::try_from(header.next()?).ok()?, header.next()?);
    let (entries, paths) = rest.split_at_checked(count.checked_mul(ENTRY_BYTES)?)?;
    let mut paths = paths.split_inclusive(|&byte| byte == 0);
    let file = |entry: &[u8]| {
        let mut entry = words(entry);
        let (start, end) = (Address(entry.next()?), Address(entry.next()?));
        let offset = FileOffset(entry.next()?.checked_mul(page_size)?);
        let path = String::from_utf8_lossy(paths.next()?.strip_suffix(&[0])?);
        let path = path.strip_suffix(" (deleted)").unwrap_or(&path).to_owned();
        (start <= end).then_some(MappedFile { start, end, offset, path })
    };
    entries.chunks_exact(ENTRY_BYTES).map(file).collect()
}
