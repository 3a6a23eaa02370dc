//! The notes of a core, laid out as the kernel writes them.

use super::elf::put;
use super::freeze::{NT_PRSTATUS, Registers};
use super::maps::Mapping;
use super::process::{Namespace, Process};
use super::{PAGE, SnapshotError};
use crate::profile::arch::Arch;

const NT_PRPSINFO: u32 = 3;
const NT_AUXV: u32 = 6;
const NT_FILE: u32 = 0x4649_4c45;

const PRSTATUS_PID: usize = 32;
const PRSTATUS_REGISTERS: usize = 112;
const PRPSINFO_UID: usize = 16;
const PRPSINFO_NAME: usize = 40;
const NAME_LENGTH: usize = 16;
const ARGUMENTS_LENGTH: usize = 80;

pub(super) fn encode(
    process: &Process,
    threads: &[Registers],
    mappings: &[Mapping],
) -> Result<Vec<u8>, SnapshotError> {
    let namespace = process.namespace();
    let mut notes = Vec::new();
    for (index, thread) in threads.iter().enumerate() {
        let id = namespace.id_of(thread.id.as_raw().cast_unsigned()).ok_or(process.exited())?;
        append(&mut notes, NT_PRSTATUS, &status(id, thread));
        if index == 0 {
            append(&mut notes, NT_PRPSINFO, &process_info(process, namespace)?);
            append(&mut notes, NT_AUXV, &process.read("auxv")?);
            append(&mut notes, NT_FILE, &files(mappings));
        }
        thread.others.iter().for_each(|(kind, set)| append(&mut notes, *kind, set));
    }
    Ok(notes)
}

fn append(notes: &mut Vec<u8>, kind: u32, body: &[u8]) {
    let owner: &[u8] =
        if Arch::host().elf.more_registers.contains(&kind) { b"LINUX\0" } else { b"CORE\0" };
    put!(notes, (owner.len() as u32), (body.len() as u32), kind);
    for part in [owner, body] {
        notes.extend_from_slice(part);
        notes.resize(notes.len().next_multiple_of(4), 0);
    }
}

fn status(id: u32, thread: &Registers) -> Vec<u8> {
    let has_floating_point = 1u64;
    let mut body = vec![0; PRSTATUS_PID];
    put!(body, id);
    body.resize(PRSTATUS_REGISTERS, 0);
    body.extend_from_slice(&thread.general);
    put!(body, has_floating_point);
    body
}

fn process_info(process: &Process, namespace: Namespace) -> Result<Vec<u8>, SnapshotError> {
    let mut body = vec![0; PRPSINFO_UID];
    for key in ["Uid", "Gid"] {
        put!(body, process.status_number(key).unwrap_or(0));
    }
    for id in [Some(process.pid), process.status_number("PPid")] {
        put!(body, id.and_then(|id| namespace.id_of(id)).unwrap_or(0));
    }
    body.resize(PRPSINFO_NAME, 0);
    for (file, width) in [("comm", NAME_LENGTH), ("cmdline", ARGUMENTS_LENGTH)] {
        let mut text = process.read(file)?;
        text.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = b' ');
        text.truncate(text.trim_ascii_end().len().min(width - 1));
        text.resize(width, 0);
        body.extend(text);
    }
    Ok(body)
}

fn files(mappings: &[Mapping]) -> Vec<u8> {
    let files = || mappings.iter().filter(|mapping| mapping.has_file());
    let mut body = Vec::new();
    put!(body, (files().count() as u64), *PAGE);
    for file in files() {
        put!(body, file.addresses.start, file.addresses.end, (file.offset / *PAGE));
    }
    for file in files() {
        body.extend_from_slice(&file.name);
        body.push(0);
    }
    body
}
