//! `workload.Ladder`, whose stack is known at any instruction, and what its cores must show.

use std::fs;
use std::path::{Path, PathBuf};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use zgc_agent::{DamageLog, FrameKind, Thread, Threads, Value};

use crate::support::*;

pub const RUNGS: [&str; 12] = [
    "Copying",
    "Interpreted",
    "Locking",
    "Timing",
    "Interpreted",
    "Interpreted",
    "Catching",
    "Spreading",
    "Indirect",
    "Loading",
    "Computing",
    "Last",
];
pub const LADDER: &str = "workload.Ladder";
pub const HELD: &str = "workload.Ladder$Held";

/// What runs the ladder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Mixed,
    /// As `Mixed`, during one collection after another.
    Collecting,
    FirstCompiler,
    Interpreter,
    /// As `Mixed`, on a virtual thread that yields.
    Virtual,
}

impl Mode {
    pub fn all(config: Config) -> Vec<Self> {
        let always = [Self::Mixed, Self::Collecting, Self::FirstCompiler, Self::Interpreter];
        always.into_iter().chain((config.release >= 21).then_some(Self::Virtual)).collect()
    }
}

pub struct Ladder {
    pub jvm: Jvm,
    pub folder: PathBuf,
}

impl Ladder {
    /// Starts it in `folder`, and waits until it is warm.
    pub fn start(config: Config, mode: Mode, folder: PathBuf, preload: Option<&Path>) -> Self {
        let launch = Launch { program: vec![LADDER.into()], ..Launch::new(config, 0) };
        let launch = launch.flags(&[
            config.small_heap(),
            "-XX:CompressedClassSpaceSize=16m",
            "-XX:ReservedCodeCacheSize=16m",
            "-XX:ErrorFile=hs_err.log",
            "--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED",
            "-Djdk.virtualThreadScheduler.parallelism=1",
            "-XX:CompileCommand=quiet",
            "-XX:CompileCommand=exclude,workload.Ladder$Interpreted::rung",
            "-XX:CompileCommand=dontinline,workload.Ladder*::rung",
            "-XX:CompileCommand=dontinline,workload.Ladder*::apart",
        ]);
        let (flags, commands): (&[&str], &[&str]) = match mode {
            Mode::Mixed => (&[], &["climb"]),
            Mode::Collecting => (&[], &["climb", "collect"]),
            Mode::FirstCompiler => (&["-XX:TieredStopAtLevel=1"], &["climb"]),
            Mode::Interpreter => (&["-Xint"], &["climb"]),
            Mode::Virtual => (&[], &["climb-virtually"]),
        };
        let jvm = launch.flags(flags).spawn_with(&folder, preload);
        jvm.await_line("ready");
        for command in commands {
            jvm.send(command);
            jvm.await_line("done");
        }
        Self { jvm, folder }
    }

    /// The kernel's id for the thread that climbs.
    pub fn climber(&self) -> Pid {
        let tasks = fs::read_dir(format!("/proc/{}/task", self.jvm.id())).unwrap();
        let is_climber = |task: &PathBuf| {
            let name = fs::read_to_string(task.join("comm")).unwrap_or_default();
            // Releases shorten a carrier's name in different ways.
            name.starts_with("climber") || name.starts_with("ForkJoi")
        };
        let task = tasks.map(|task| task.unwrap().path()).find(is_climber).unwrap();
        Pid::from_raw(task.file_name().unwrap().to_str().unwrap().parse().unwrap())
    }

    /// The kernel offers a process's signal first to the thread by whose id it was sent.
    pub fn signal(&self, signal: Signal) {
        kill(self.climber(), signal).unwrap();
    }
}

/// The climber as a core shows it.
pub struct Climber {
    pub jvm: zgc_agent::Jvm,
    pub thread: Thread,
    /// As the program counted it.
    pub depth: usize,
}

impl Climber {
    /// Demands a sound core, every rung's object, and no frame that is not on the chain.
    pub fn checked(core: &Path) -> Self {
        let jvm = zgc_agent::Jvm::open(core).unwrap();
        let damage = jvm.verify().unwrap();
        assert!(damage.is_empty(), "{}: {damage:#?}", core.display());
        let Value::Int(depth) = static_field(&jvm, LADDER, "depth").1 else {
            panic!("it is an int")
        };
        let threads = jvm.threads().unwrap();
        let climber = Self::among(jvm, &threads, depth as usize);
        let context = core.display();
        assert!(climber.is_right(), "{context}: at depth {depth}: {:#?}", climber.frames());
        // The newest rung may not have made its object yet.
        let rows = climber.jvm.live_set().unwrap().histogram();
        let held = rows.iter().find(|row| row.class == HELD).map_or(0, |row| row.instances);
        assert!(held + 1 >= depth as u64, "{context}: {held} objects at depth {depth}");
        climber
    }

    pub fn among(jvm: zgc_agent::Jvm, threads: &Threads, depth: usize) -> Self {
        let thread = threads.iter().find(|thread| thread.name == "climber").unwrap().clone();
        Self { jvm, thread, depth }
    }

    /// Whether it has no frame that is not on the chain, and lacks none without saying so.
    pub fn is_right(&self) -> bool {
        let frames = self.frames();
        let rungs = rungs(&frames);
        let mut chain = RUNGS.iter().take(self.depth + 1);
        self.is_on_ladder(&frames)
            || !self.is_whole() && rungs.iter().all(|rung| chain.any(|it| it == rung))
    }

    /// Whether no frames are marked as missing.
    pub fn is_whole(&self) -> bool {
        self.thread.frames.iter().all(|frame| frame.kind != FrameKind::Unreadable)
    }

    /// Such as `a.B.run`, for each frame that is not inlined, the newest first.
    pub fn frames(&self) -> Vec<String> {
        let own = self.thread.frames.iter().filter(|frame| frame.kind != FrameKind::Inlined);
        let methods = own.filter_map(|frame| frame.method.as_ref());
        methods.map(|method| format!("{}.{}", method.class, method.name)).collect()
    }

    /// Whether `frames` are the right rungs, below the loop that climbs them.
    pub fn is_on_ladder(&self, frames: &[String]) -> bool {
        let rungs = rungs(frames);
        RUNGS.starts_with(&rungs)
            && (self.depth..=self.depth + 1).contains(&rungs.len())
            && frames.iter().filter(|frame| *frame == "workload.Ladder.climb").count() == 1
    }
}

/// The address and the value of a static field.
pub fn static_field(jvm: &zgc_agent::Jvm, class: &str, name: &str) -> (u64, Value) {
    let shape = &jvm.class_shapes(class, &mut DamageLog::default()).unwrap()[0];
    let found = shape.statics.iter().find(|it| it.field.name == name).unwrap();
    (shape.mirror.unwrap().0 + u64::from(found.field.offset), found.value.clone())
}

/// The classes of the rungs among `frames`, the oldest first.
fn rungs(frames: &[String]) -> Vec<&str> {
    let inner = frames.iter().rev().filter_map(|frame| frame.strip_prefix("workload.Ladder$"));
    inner.filter_map(|frame| frame.strip_suffix(".rung")).collect()
}
