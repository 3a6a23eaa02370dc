//! Files that are not the core of a ZGC JVM: each is named, with exit status 2.

#![cfg(feature = "cli")]

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use assert_cmd::cargo::cargo_bin_cmd;

const EXECUTABLE: u16 = 2;
const CORE: u16 = 4;
const X86_64: u16 = 62;

/// An ELF header with no segments.
fn elf(file_type: u16, machine: u16) -> Vec<u8> {
    let mut header = vec![0; 64];
    header[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    header[16..18].copy_from_slice(&file_type.to_le_bytes());
    header[18..20].copy_from_slice(&machine.to_le_bytes());
    (header[32], header[54]) = (64, 56);
    header
}

fn refusal_of_path(path: &Path) -> String {
    let result = cargo_bin_cmd!("zgc-agent").arg("histo").arg(path).assert().code(2).stdout("");
    String::from_utf8(result.get_output().stderr.clone()).unwrap()
}

fn refusal(bytes: &[u8]) -> String {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    refusal_of_path(file.path())
}

#[test]
fn what_a_crash_leaves_lying_about_is_named() {
    let tar = [&[b'x'; 257][..], b"ustar\0"].concat();
    let files: [(&[u8], &str); 11] = [
        (b"", "an empty file"),
        (b"JAVA PROFILE 1.0.2\0", "an HPROF heap dump"),
        (b"#\n# A fatal error has been detected by the Java Runtime Environment:", "hs_err"),
        (b"FLR\0\0\x02", "Flight Recorder"),
        (b"[0.006s][info][gc] Using The Z Garbage Collector", "a GC log"),
        (b"2026-01-01\nFull thread dump OpenJDK", "a thread dump"),
        (b"0SECTION       TITLE", "OpenJ9"),
        (b"ProblemType: Crash", "apport-unpack"),
        (&tar, "a tar archive"),
        (b"hello\n", "a text file"),
        (&elf(EXECUTABLE, X86_64), "an ELF program or library"),
    ];
    for (bytes, name) in files {
        let message = refusal(bytes);
        assert!(message.contains(name), "{name}: {message}");
    }
}

#[test]
fn a_core_of_something_else_is_named() {
    assert!(refusal(&elf(CORE, 243)).contains("a core of RISC-V"));
    assert!(refusal(&elf(CORE, 9999)).contains("a core of ELF machine 9999"));
    assert!(refusal(&elf(CORE, 183)).contains("not of a HotSpot JVM"));
    assert!(refusal(&elf(CORE, X86_64)).contains("not of a HotSpot JVM"));
    assert!(refusal(&elf(CORE, X86_64)[..40]).contains("ends inside its ELF header"));
}

#[test]
fn a_path_that_is_no_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    assert!(refusal_of_path(folder.path()).contains("a folder"));
    let message = refusal_of_path(&folder.path().join("gone\x1b[2J"));
    assert!(message.contains("cannot read") && message.contains("gone\\u{1b}[2J"), "{message}");
}

#[test]
fn a_compressed_file_is_judged_by_what_is_inside() {
    let compressed = zstd::encode_all(&b"JAVA PROFILE 1.0.2\0"[..], 1).unwrap();
    assert!(refusal(&compressed).contains("an HPROF heap dump"));
}

/// Pipes in `start`, and then `more` for as long as the agent reads.
fn refusal_of_endless(start: &[u8], more: &[u8]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_zgc-agent"));
    command.args(["histo", "/dev/stdin"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut agent = command.spawn().unwrap();
    let mut pipe = agent.stdin.take().unwrap();
    pipe.write_all(start).unwrap();
    let hung_up = (0..(64 << 20) / more.len()).any(|_| pipe.write_all(more).is_err());
    drop(pipe);
    let output = agent.wait_with_output().unwrap();
    assert!(hung_up && output.status.code() == Some(2), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
#[cfg(unix)]
fn a_pipe_without_end_is_not_read_for_ever() {
    let frame = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    let (yes, core) = (b"y\n".repeat(4096), elf(CORE, X86_64));
    assert!(refusal_of_endless(b"", &yes).contains("a text file"));
    assert!(refusal_of_endless(b"", &frame(&yes).repeat(4096)).contains("a text file"));
    assert!(refusal_of_endless(&core, &yes).contains("not of a HotSpot JVM"));
}

/// A frame that does not say how long it is, as `zstd --long=31` writes to a pipe.
fn with_the_largest_window(bytes: &[u8]) -> Vec<u8> {
    const WINDOW_DESCRIPTOR: usize = 5;
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.write_all(bytes).unwrap();
    let mut frame = encoder.finish().unwrap();
    frame[WINDOW_DESCRIPTOR] = (31 - 10) << 3;
    frame
}

#[test]
#[cfg(target_os = "linux")]
fn the_largest_window_is_no_damage_even_where_it_does_not_fit() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&with_the_largest_window(&elf(CORE, X86_64))).unwrap();
    assert!(refusal_of_path(file.path()).contains("not of a HotSpot JVM"));

    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -v 500000; exec "$0" verify "$1""#]);
    let output = limited.arg(env!("CARGO_BIN_EXE_zgc-agent")).arg(file.path()).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("too little memory"));
}

#[test]
fn a_decompression_bomb_is_refused() {
    let frame = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    let sixty_four_gigabytes = frame(&vec![0; 64 << 20]).repeat(1024);
    let message = refusal(&[frame(&elf(CORE, X86_64)), sixty_four_gigabytes].concat());
    assert!(message.contains("decompress it yourself"), "{message}");
}
