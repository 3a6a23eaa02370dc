//! The JVMs that are soaked: each program on each configuration.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Config, Jdk, Jvm, Launch, run, scratch};

/// Each program's name, and its classes in `java/`.
const PROGRAMS: [(&str, &[&str]); 6] = [
    (ARRAYS, &["BigArrays", "Loops"]),
    (IN_PLACE, &["Pressure", "Library"]),
    ("classes", &["Loading", "Deoptimisation"]),
    ("virtual", &["VirtualThreads"]),
    ("exceptions", &["Exceptions", "Jni"]),
    ("locks", &["Locks", "Loops", "Library"]),
];
const ARRAYS: &str = "arrays";
const IN_PLACE: &str = "in-place";
/// Every program has these too.
const BACKGROUND: [&str; 2] = ["Table", "Collections"];

/// The ways to run code. Their number is prime to that of the programs, so all pairs occur.
const COMPILERS: [&[&str]; 5] = [
    &[],
    &["-XX:-TieredCompilation"],
    &["-XX:+BackgroundCompilation"],
    &["-XX:TieredStopAtLevel=1"],
    &["-XX:-TieredCompilation", "-XX:+BackgroundCompilation"],
];

/// Low thresholds bring compiled code within a second.
/// An OutOfMemoryError must not be thrown, since it would drop needles that are still listed.
const FLAGS: [&str; 2] = ["-XX:CompileThresholdScaling=0.2", "-XX:+ExitOnOutOfMemoryError"];

pub struct Run {
    pub name: String,
    pub config: Config,
    program: &'static [&'static str],
    flags: Vec<&'static str>,
}

pub fn runs() -> impl Iterator<Item = Run> {
    let pairs = Config::all().flat_map(|config| PROGRAMS.map(|program| (config, program)));
    pairs.zip(COMPILERS.iter().cycle()).map(|((config, (name, program)), compilers)| {
        let mut flags = [&FLAGS, *compilers].concat();
        // A small heap makes a snapshot cheap, but medium pages need room, most of all in JDK 11.
        flags.push(match (name, config.release) {
            (ARRAYS, 11) => "-Xmx256m",
            (ARRAYS, _) | (_, 11) => "-Xmx128m",
            _ => "-Xmx64m",
        });
        if name == IN_PLACE && config.release >= 17 {
            flags.push("-XX:+ZStressRelocateInPlace");
        }
        Run { name: format!("{}/{name}", config.name), config, program, flags }
    })
}

impl Run {
    /// The names of its activities, which are those of their threads too.
    pub fn activities(&self) -> Vec<&'static str> {
        [&BACKGROUND, self.program].concat()
    }

    pub fn start(&self, folder: &Path) -> Jvm {
        let built = built().to_str().unwrap();
        let mut launch = Launch::new(self.config, 0).flags(&self.flags);
        let program = [&format!("-Djava.library.path={built}"), "-cp", built, "soak.Main"];
        launch.program = program.into_iter().chain(self.activities()).map(String::from).collect();
        let jvm = launch.spawn(folder);
        jvm.await_line("ready");
        jvm
    }
}

/// The folder with the classes and the native library.
fn built() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/soak");
        let (jdk, built) = (Jdk::of(25), scratch("soak-classes"));
        let mut javac = jdk.tool("javac");
        javac.args(["-g", "-Xlint:all", "-Werror", "--release", "11", "-d"]).arg(&built);
        run(javac.args(fs::read_dir(sources.join("java")).unwrap().map(|it| it.unwrap().path())));

        let mut cc = Command::new("cc");
        cc.args(["-O1", "-Wall", "-Werror", "-shared", "-fPIC", "-o"])
            .arg(built.join("libsoak.so"));
        for headers in ["include", "include/linux"] {
            cc.arg("-I").arg(jdk.home.join(headers));
        }
        run(cc.arg(sources.join("jni.c")));
        built
    });
    &BUILT
}
