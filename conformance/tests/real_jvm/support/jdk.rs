//! The JDKs, and the ways to run ZGC on them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use super::{run, scratch};

/// A JDK release with the flags that choose one kind of ZGC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Config {
    pub name: &'static str,
    pub release: u32,
    pub generational: bool,
    pub flags: &'static [&'static str],
}

const GENERATIONAL: &[&str] = &["-XX:+ZGenerational"];
const COMPACT: &[&str] = &["-XX:+UseCompactObjectHeaders"];
const PLAIN: &[&str] = &["-XX:-UseCompactObjectHeaders"];
const CONFIGS: &[Config] = &[
    Config::new("jdk11", 11, false, &[]),
    Config::new("jdk17", 17, false, &[]),
    Config::new("jdk20", 20, false, &[]),
    Config::new("jdk21x", 21, false, &[]),
    Config::new("jdk21z", 21, true, GENERATIONAL),
    Config::new("jdk22x", 22, false, &[]),
    Config::new("jdk22z", 22, true, GENERATIONAL),
    Config::new("jdk23x", 23, false, &["-XX:-ZGenerational"]),
    Config::new("jdk23z", 23, true, &[]),
    Config::new("jdk24", 24, true, &[]),
    Config::new("jdk25", 25, true, &[]),
    Config::new("jdk25_compact", 25, true, COMPACT),
    Config::new(
        "jdk25_uncompressed",
        25,
        true,
        &["-XX:-UseCompressedClassPointers", "-Xshare:off"],
    ),
    Config::new("jdk26", 26, true, &[]),
    Config::new("jdk26_compact", 26, true, COMPACT),
    Config::new("jdk27", 27, true, &[]),
    Config::new("jdk27_plain", 27, true, PLAIN),
    Config::new("jdk28", 28, true, &[]),
    Config::new("jdk28_plain", 28, true, PLAIN),
    Config::new("jdk28_preview", 28, true, &["--enable-preview"]),
];

impl Config {
    /// The flag for a small heap. JDK 11 does not start in one as small as later releases do.
    pub fn small_heap(self) -> &'static str {
        if self.release < 17 { "-Xmx128m" } else { "-Xmx32m" }
    }

    const fn new(
        name: &'static str,
        release: u32,
        generational: bool,
        flags: &'static [&'static str],
    ) -> Self {
        Self { name, release, generational, flags }
    }

    #[allow(dead_code, reason = "for the soak")]
    pub fn all() -> impl Iterator<Item = Self> {
        CONFIGS.iter().copied()
    }

    pub fn named(name: &str) -> Self {
        *CONFIGS.iter().find(|config| config.name == name).expect("a known configuration")
    }

    pub fn jdk(self) -> Jdk {
        Jdk::of(self.release)
    }
}

#[derive(Clone, Debug)]
pub struct Jdk {
    pub home: PathBuf,
}

impl Jdk {
    /// The first home of this release among those in `ZGC_JDKS`.
    pub fn of(release: u32) -> Self {
        static HOMES: LazyLock<Vec<(u32, PathBuf)>> = LazyLock::new(|| {
            let homes = env::var_os("ZGC_JDKS").unwrap_or_default();
            env::split_paths(&homes).filter_map(|home| Some((release_of(&home)?, home))).collect()
        });
        let (_, home) = HOMES.iter().find(|known| known.0 == release).unwrap_or_else(|| {
            panic!(
                "ZGC_JDKS lists no home of JDK {release}; run\n  export ZGC_JDKS=$({}/{} target/jdks)",
                env!("CARGO_MANIFEST_DIR"),
                "tests/real_jvm/install-jdks.sh"
            )
        });
        Self { home: home.canonicalize().unwrap() }
    }

    /// A tool such as `jcmd` or `javap`, set to start quickly.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(self.home.join("bin").join(name));
        let prefix = if name == "java" { "" } else { "-J" };
        let flags = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
        command.args(flags.map(|flag| format!("{prefix}{flag}")));
        command
    }

    /// A JDK at `home` with its own libjvm.so, for a test to change, and links to the bulk.
    pub fn copy_to(&self, home: &Path) -> Self {
        run(Command::new("cp").arg("-rs").arg(&self.home).arg(home));
        // The launcher finds the rest from where these really are.
        let files = ["bin/java", "lib/libjli.so", "lib/jli/libjli.so", "lib/server/libjvm.so"];
        for file in files.into_iter().filter(|file| self.home.join(file).exists()) {
            let mut copy = Command::new("cp");
            run(copy.arg("--remove-destination").arg(self.home.join(file)).arg(home.join(file)));
        }
        Self { home: home.to_owned() }
    }

    pub fn libjvm(&self) -> PathBuf {
        self.home.join("lib/server/libjvm.so")
    }
}

/// Asks the launcher, since not every build has a `release` file.
fn release_of(home: &Path) -> Option<u32> {
    let answer = Command::new(home.join("bin/java")).arg("--full-version").output().ok()?.stdout;
    let version = str::from_utf8(&answer).ok()?.split_whitespace().nth(1)?;
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The class path of the compiled workload.
pub fn classes() -> &'static Path {
    static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_jvm/java/workload");
        let classes = scratch("classes");
        let mut javac = Jdk::of(25).tool("javac");
        javac.args(["-g", "-Xlint:all", "-Werror", "--release", "11", "-d"]).arg(&classes);
        run(javac.args(fs::read_dir(sources).unwrap().map(|file| file.unwrap().path())));
        classes
    });
    &CLASSES
}
