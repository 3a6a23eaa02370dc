//! Says what a file is when it is not a core that we can read.

use memchr::memmem;

use crate::damage::DamageKind;
use crate::error::Error;

const FIND_THE_CORE: &str =
    "give the file named core or core.PID, or take one with `zgc-agent snapshot PID -o FILE`";
const UNPACK: &str = "unpack it and give the core inside";
const LINUX_ONLY: &str = "only Linux cores can be decoded";

/// Files known by their first bytes: magic, what it is, and the next step.
const BY_MAGIC: &[(&[u8], &str, &str)] = &[
    (b"JAVA PROFILE", "an HPROF heap dump", "open it in VisualVM or Eclipse MAT"),
    (b"FLR\0", "a Flight Recorder file", "read it with `jfr print`"),
    (b"\0\x12portable heap dump", "an OpenJ9 portable heap dump", "open it in Eclipse MAT"),
    (b"0SECTION", "an OpenJ9 javacore file", "OpenJ9 has no ZGC"),
    (b"ProblemType:", "an Apport crash report", "run `apport-unpack` on it and give CoreDump"),
    (b"\xca\xfe\xba\xbe", "a Java class file", FIND_THE_CORE),
    (b"\xca\xfe\xc0\xc0", "a JVM's hsperfdata file", FIND_THE_CORE),
    (b"MDMP", "a Windows minidump", LINUX_ONLY),
    (b"\xcf\xfa\xed\xfe", "a macOS Mach-O file", LINUX_ONLY),
    (b"PK\x03\x04", "a zip or jar archive", UNPACK),
    (b"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
    (b"BZh", "a bzip2 file", "run `bunzip2` on it first"),
    (b"\x1f\x8b", "a file compressed twice", UNPACK),
    (b"\x28\xb5\x2f\xfd", "a file compressed twice", UNPACK),
];

/// Files known by a phrase near their start.
const BY_PHRASE: &[(&str, &str, &str)] = &[
    ("A fatal error has been detected by the Java", "a JVM's hs_err crash log", SEE_THE_LOG),
    ("There is insufficient memory for the Java", "a JVM's hs_err crash log", SEE_THE_LOG),
    ("Full thread dump", "a thread dump", FIND_THE_CORE),
    ("][gc", "a GC log", FIND_THE_CORE),
    ("JvmtiExport can_", "a compiler replay file", FIND_THE_CORE),
];
const SEE_THE_LOG: &str = "its line about the core dump says where the core went, or why none did";

const HEAD_BYTES: usize = 4096;
const TAR_MAGIC_AT: usize = 257;
const ELF_HEADER_BYTES: usize = 64;

/// Passes the start of a 64-bit little-endian ELF core and gives its machine, and names anything else.
pub(super) fn require_core(bytes: &[u8]) -> Result<u16, Error> {
    let head = &bytes[..bytes.len().min(HEAD_BYTES)];
    if head.starts_with(b"\x7fELF") {
        return require_elf_core(head);
    }
    let (what, advice) = describe(head);
    Err(Error::NotACore { what, advice })
}

fn describe(head: &[u8]) -> (&'static str, &'static str) {
    let has = |phrase: &str| memmem::find(head, phrase.as_bytes()).is_some();
    if let Some(&(_, what, advice)) = BY_MAGIC.iter().find(|known| head.starts_with(known.0)) {
        (what, advice)
    } else if head.get(TAR_MAGIC_AT..).is_some_and(|rest| rest.starts_with(b"ustar")) {
        ("a tar archive", UNPACK)
    } else if let Some(&(_, what, advice)) = BY_PHRASE.iter().find(|known| has(known.0)) {
        (what, advice)
    } else if head.is_empty() {
        ("an empty file", "check `ulimit -c` and the free space where the core was written")
    } else if head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) {
        ("a text file", FIND_THE_CORE)
    } else {
        ("a file of an unknown format", FIND_THE_CORE)
    }
}

fn require_elf_core(head: &[u8]) -> Result<u16, Error> {
    const CLASS_64: u8 = 2;
    const BIG_ENDIAN: u8 = 2;
    const CORE: u16 = 4;

    let Some(header) = head.first_chunk::<ELF_HEADER_BYTES>() else {
        let message = format!("the file ends inside its ELF header, after {} bytes", head.len());
        return Err(DamageKind::Truncated.because(message).into());
    };
    let (class, big_endian) = (header[4], header[5] == BIG_ENDIAN);
    let decode = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
    let (file_type, machine) = (decode([header[16], header[17]]), decode([header[18], header[19]]));
    if file_type != CORE {
        return Err(Error::NotACore { what: "an ELF program or library", advice: FIND_THE_CORE });
    }
    // These are refused at once, before a pipe or an archive is read to its end.
    let name = match machine {
        3 => "32-bit x86",
        20 | 21 => "PowerPC",
        22 => "s390",
        40 => "32-bit Arm",
        243 => "RISC-V",
        258 => "LoongArch",
        _ if class != CLASS_64 || big_endian => "a 32-bit or big-endian process",
        _ => return Ok(machine),
    };
    Err(Error::Architecture(name.to_owned()))
}
