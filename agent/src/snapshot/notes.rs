//! The notes of a core, laid out as the kernel writes them.

use super::elf::put;
use super::freeze::{NT_X86_XSTATE, Registers};
use super::maps::Mapping;
use super::process::{Namespace, Process};
use super::{PAGE, SnapshotError};

const NT_PRSTATUS: u32 = 1;
const NT_FPREGSET: u32 = 2;
const NT_PRPSINFO: u32 = 3;
const NT_AUXV: u32 = 6;
const NT_FILE: u32 = 0x4649_4c45;

const PRSTATUS_PID: usize = 32;
const PRSTATUS_REGISTERS: usize = 112;
const PRSTATUS_SIZE: usize = 336;
const FPREGSET_SIZE: usize = 512;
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
        append(&mut notes, NT_FPREGSET, &floating_point(thread));
        if let Some(extended) = &thread.extended {
            append(&mut notes, NT_X86_XSTATE, extended);
        }
    }
    Ok(notes)
}

fn append(notes: &mut Vec<u8>, kind: u32, body: &[u8]) {
    let owner: &[u8] = if kind == NT_X86_XSTATE { b"LINUX\0" } else { b"CORE\0" };
    put!(notes, (owner.len() as u32), (body.len() as u32), kind);
    for part in [owner, body] {
        notes.extend_from_slice(part);
        notes.resize(notes.len().next_multiple_of(4), 0);
    }
}

fn status(id: u32, thread: &Registers) -> Vec<u8> {
    let r = &thread.general;
    let has_floating_point = 1u32;
    let mut body = vec![0; PRSTATUS_PID];
    put!(body, id);
    body.resize(PRSTATUS_REGISTERS, 0);
    put!(body, r.r15, r.r14, r.r13, r.r12, r.rbp, r.rbx, r.r11, r.r10, r.r9, r.r8, r.rax, r.rcx);
    put!(body, r.rdx, r.rsi, r.rdi, r.orig_rax, r.rip, r.cs, r.eflags, r.rsp, r.ss);
    put!(body, r.fs_base, r.gs_base, r.ds, r.es, r.fs, r.gs, has_floating_point);
    body.resize(PRSTATUS_SIZE, 0);
    body
}

fn floating_point(thread: &Registers) -> Vec<u8> {
    let r = &thread.floating;
    let mut body = Vec::new();
    put!(body, r.cwd, r.swd, r.ftw, r.fop, r.rip, r.rdp, r.mxcsr, r.mxcr_mask);
    body.extend(r.st_space.iter().chain(&r.xmm_space).flat_map(|word| word.to_le_bytes()));
    body.resize(FPREGSET_SIZE, 0);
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
    put!(body, (files().count() as u64), PAGE);
    for file in files() {
        put!(body, file.addresses.start, file.addresses.end, (file.offset / PAGE));
    }
    for file in files() {
        body.extend_from_slice(&file.name);
        body.push(0);
    }
    body
}
