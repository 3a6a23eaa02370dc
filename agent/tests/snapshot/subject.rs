//! The process that the tests trace: this test program, started again.

#![allow(
    unsafe_code,
    reason = "maps memory, raises signals, sets a register, and names who may trace the process"
)]

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::{env, ptr, thread};

use memmap2::{MmapMut, MmapOptions};
use nix::libc;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::Pid;

const ROLE: &str = "ZGC_SNAPSHOT_SUBJECT";
/// Any test will do: the first thing that each does is to call [`Subject::start`].
const ENTRY: &str = "the_core_has_the_memory_and_every_thread";

pub const MIB: u64 = 1 << 20;
pub const HEAP_SIZE: u64 = 32 * MIB;
pub const RESERVATION_SIZE: u64 = 1 << 40;
pub const MARK: &[u8] = b"a mark in the middle";
pub const MARK_OFFSET: u64 = 5 * MIB + 4090;
pub const HELD: u64 = 0x0123_4567_89ab_cdef;

/// A thread keeps raising this counter, and then a second one in another mapping.
static BEFORE: AtomicU64 = AtomicU64::new(0);

pub struct Subject {
    child: Child,
    id: u32,
    replies: BufReader<ChildStdout>,
}

impl Subject {
    pub fn start() -> Self {
        if env::var_os(ROLE).is_some() {
            serve();
        }
        Self::start_by(Command::new(env::current_exe().unwrap()))
    }

    /// Starts it as the first process of a PID namespace of its own, as in a container.
    pub fn start_contained() -> Self {
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--pid", "--kill-child"]).arg(env::current_exe().unwrap());
        Self::start_by(unshare)
    }

    fn start_by(mut command: Command) -> Self {
        let mut child = command
            .args(["--exact", ENTRY, "--nocapture"])
            .env(ROLE, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut subject = Self { child, id: 0, replies };
        subject.id = subject.ask("ping")[0] as u32;
        subject
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.id().cast_signed())
    }

    /// Has the subject do one of the things that [`obey`] lists, and returns its answer.
    pub fn ask(&mut self, request: &str) -> Vec<u64> {
        writeln!(self.child.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut lines = (&mut self.replies).lines().map(Result::unwrap);
        let reply = lines.find_map(|line| Some(line.split_once("reply")?.1.to_owned())).unwrap();
        reply.split_whitespace().map(|number| number.parse().unwrap()).collect()
    }

    pub fn assert_running(&mut self) {
        assert_eq!(self.ask("ping"), [u64::from(self.id())]);
    }

    pub fn status(&self, key: &str) -> String {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        value.trim_start_matches(':').trim().to_owned()
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn serve() -> ! {
    // SAFETY: takes no pointer. Under Yama it lets the test's other children trace this one.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::c_long::from(libc::getppid())) };
    for request in io::stdin().lines() {
        let numbers: Vec<_> = obey(&request.unwrap()).iter().map(u64::to_string).collect();
        println!("reply {}", numbers.join(" "));
    }
    std::process::exit(0)
}

fn obey(request: &str) -> Vec<u64> {
    match request {
        // The id that procfs gives, which is the tests' even in another PID namespace.
        "ping" => vec![fs::read_link("/proc/self").unwrap().to_str().unwrap().parse().unwrap()],
        "hold in xmm5" => hold_in_xmm5(),
        "private" => vec![leak(marked_memory())],
        "views" => views(true),
        "views of a closed file" => views(false),
        "reserve" => vec![reserve()],
        "secret" => {
            let memory = marked_memory();
            memory.advise(memmap2::Advice::DontDump).unwrap();
            vec![leak(memory)]
        }
        "past the end" => {
            let file = tempfile::tempfile().unwrap();
            file.write_all_at(MARK, 0).unwrap();
            // SAFETY: nothing in this process reads the mapping.
            vec![leak(unsafe { MmapOptions::new().len(MIB as usize).map_copy(&file) }.unwrap())]
        }
        _ if let Some(path) = request.strip_prefix("map twice ") => {
            // SAFETY: the test leaves the file alone while it is mapped.
            let map =
                || unsafe { MmapOptions::new().map_copy(&File::open(path).unwrap()) }.unwrap();
            let (unchanged, mut changed) = (map(), map());
            changed[..MARK.len()].copy_from_slice(MARK);
            vec![leak(unchanged), leak(changed)]
        }
        "grow" => vec![vec![1u8; 256 * MIB as usize].leak().as_ptr() as u64],
        "count" => count(),
        "spawn" => {
            thread::spawn(|| {
                loop {
                    thread::spawn(thread::yield_now).join().unwrap();
                }
            });
            Vec::new()
        }
        "signal yourself" => signal_self(),
        "signals" => {
            STOP_SIGNALLING.store(true, SeqCst);
            let sent = SIGNALLER.lock().unwrap().take().unwrap().join().unwrap();
            vec![sent, RECEIVED.load(SeqCst)]
        }
        "hide" => {
            nix::sys::prctl::set_dumpable(false).unwrap();
            Vec::new()
        }
        _ => panic!("{request}"),
    }
}

fn leak(memory: MmapMut) -> u64 {
    Box::leak(Box::new(memory)).as_ptr() as u64
}

/// Zeros that were written, zeros that were never touched, and the mark.
fn marked_memory() -> MmapMut {
    let mut memory = MmapMut::map_anon(HEAP_SIZE as usize).unwrap();
    memory[..HEAP_SIZE as usize / 2].fill(0);
    memory[MARK_OFFSET as usize..][..MARK.len()].copy_from_slice(MARK);
    memory
}

/// A memory file mapped whole twice, and once from 4 MiB on. No view has touched it.
fn views(keep_open: bool) -> Vec<u64> {
    let file = File::from(memfd_create("java_heap", MFdFlags::empty()).unwrap());
    file.set_len(HEAP_SIZE).unwrap();
    file.write_all_at(MARK, MARK_OFFSET).unwrap();
    let view = |offset| {
        // SAFETY: nothing in this process reads or writes the mapping.
        leak(unsafe { MmapOptions::new().offset(offset).map_mut(&file) }.unwrap()) - offset
    };
    let bases = vec![view(0), view(4 * MIB), view(0)];
    if keep_open {
        std::mem::forget(file);
    }
    bases
}

fn reserve() -> u64 {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let size = RESERVATION_SIZE as usize;
    // SAFETY: a new mapping, at an address of the kernel's choice.
    let address = unsafe { libc::mmap(ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) };
    assert_ne!(address, libc::MAP_FAILED);
    address as u64
}

static RECEIVED: AtomicU64 = AtomicU64::new(0);
static STOP_SIGNALLING: AtomicBool = AtomicBool::new(false);
static SIGNALLER: Mutex<Option<JoinHandle<u64>>> = Mutex::new(None);

/// Starts a thread that raises signals without pause, as a JVM's do with their faults.
fn signal_self() -> Vec<u64> {
    extern "C" fn receive(_: libc::c_int) {
        RECEIVED.fetch_add(1, SeqCst);
    }
    // SAFETY: the handler touches only an atomic.
    unsafe { libc::signal(libc::SIGRTMIN(), receive as *const () as usize) };
    // SAFETY: the signal has a handler.
    let raise = || unsafe { libc::raise(libc::SIGRTMIN()) };
    *SIGNALLER.lock().unwrap() = Some(thread::spawn(move || {
        (0..).take_while(|_| !STOP_SIGNALLING.load(SeqCst) && raise() == 0).count() as u64
    }));
    Vec::new()
}

/// Starts a thread that sleeps with [`HELD`] in xmm5, and gives the id that it knows itself by.
fn hold_in_xmm5() -> Vec<u64> {
    static ID: AtomicU64 = AtomicU64::new(0);
    thread::spawn(|| {
        // SAFETY: it stores only to `ID`, and never returns to code that minds its registers.
        unsafe {
            std::arch::asm!(
                "movq xmm5, {held}",
                "mov [{slot}], {id}",
                "2: mov eax, {pause}",
                "syscall",
                "jmp 2b",
                held = in(reg) HELD,
                slot = in(reg) ID.as_ptr(),
                id = in(reg) i64::from(nix::unistd::gettid().as_raw()),
                pause = const libc::SYS_pause,
                options(noreturn),
            )
        }
    });
    while ID.load(SeqCst) == 0 {
        thread::yield_now();
    }
    vec![ID.load(SeqCst)]
}

fn count() -> Vec<u64> {
    let after: &AtomicU64 = Box::leak(Box::default());
    thread::spawn(|| {
        loop {
            BEFORE.fetch_add(1, SeqCst);
            after.fetch_add(1, SeqCst);
        }
    });
    while after.load(SeqCst) == 0 {
        thread::yield_now();
    }
    vec![BEFORE.as_ptr() as u64, after.as_ptr() as u64]
}
