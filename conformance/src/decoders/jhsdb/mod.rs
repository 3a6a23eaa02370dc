//! A JDK's Serviceability Agent (SA) as a decoder.
//!
//! SA prints no report. So a small Java program asks it what it can answer, through the classes that
//! `jhsdb` uses, and those answers replace their counterparts in the true report.

mod answer;
mod server;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use answer::Answer;
use server::{MODULE, Server};
use zgc_agent::report::{Report, Section};
use zgc_sim::truth::Object;
use zgc_sim::{JvmProfile, Layout};

use super::{Decoder, Failure, Input};
use crate::janitor::Scratch;
use crate::{Edition, Error};

/// Objects that are inspected in one case, and the size of the largest.
const INSPECTED: usize = 64;
const LARGEST: u64 = 4096;
/// The releases whose SA edition 1 was for.
const FIRST_RELEASES: [u32; 3] = [17, 21, 25];

/// The Serviceability Agent of one JDK. Its JVMs serve many cases each, and end with it.
#[derive(Clone)]
pub struct JhsdbDecoder {
    home: PathBuf,
    release: u32,
    layouts: Vec<Layout>,
    patch: Option<PathBuf>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    idle: Mutex<Vec<Server>>,
    /// Whether SA loads references from the heap of a layout, and whether it walks that heap.
    abilities: Mutex<BTreeMap<Layout, (bool, bool)>>,
    classes: OnceLock<Result<Scratch, String>>,
}

impl JhsdbDecoder {
    /// The sections that SA is asked about in edition 1. Later it is asked all that it can answer.
    pub const SECTIONS: &[Section] = &[Section::Heap, Section::Objects, Section::Histogram];

    /// Takes the SA of the JDK in `home`.
    pub fn new(home: impl AsRef<Path>) -> Result<Self, Error> {
        let given = home.as_ref();
        let bad = |reason: String| Error::Decoder { decoder: given.display().to_string(), reason };
        let home = given.join("bin/jhsdb").metadata().and_then(|_| given.canonicalize());
        let home = home.map_err(|error| {
            bad(format!("bin/jhsdb: {error}; give the folder of a full JDK, as in JAVA_HOME"))
        })?;
        // Not every JDK has a `release` file. This prints the version without starting a VM.
        let java = Command::new(home.join("bin/java")).arg("-fullversion").output();
        let banner = java.map_err(|error| bad(format!("bin/java: {error}")))?.stderr;
        let banner = String::from_utf8_lossy(&banner);
        let version = banner.split('"').nth(1).unwrap_or("unknown");
        let release =
            version.split(|c: char| !c.is_ascii_digit()).next().and_then(|it| it.parse().ok());
        let release = release.filter(|&release| release >= Layout::ALL[0].jdk());
        let release =
            release.ok_or_else(|| bad(format!("it is {version}; use JDK 11 or later")))?;
        let own = Layout::ALL.iter().map(|it| it.jdk()).filter(|&it| it <= release).max();
        let mut layouts: Vec<_> =
            Layout::ALL.iter().copied().filter(|it| Some(it.jdk()) == own).collect();
        if release > 21 {
            // A profile is of one kind of ZGC: the one that the release starts by default.
            layouts.retain(|layout| layout.is_generational() == (release > 22));
        }
        Ok(Self { home, release, layouts, patch: None, shared: Arc::default() })
    }

    /// Puts the classes in a folder or a JAR file in the place of SA's own, as `--patch-module` does.
    pub fn patched(self, classes: impl AsRef<Path>) -> Result<Self, Error> {
        let given = classes.as_ref();
        let patch = given.canonicalize().map_err(Error::io(given))?;
        if patch.is_dir() && !patch.join("sun/jvm/hotspot").is_dir() {
            return Err(Error::Options(format!(
                "{} has no sun/jvm/hotspot; give the folder that javac -d wrote for {MODULE}",
                given.display()
            )));
        }
        Ok(Self { patch: Some(patch), shared: Arc::default(), ..self })
    }

    /// The layouts of that JDK.
    pub fn layouts(&self) -> &[Layout] {
        &self.layouts
    }

    /// What [`Selection::like`](crate::Selection::like) must be, since SA reads only the tables of its
    /// own release. If the release has no layout of its own, this starts the JDK to take its profile.
    pub fn like(&self) -> Result<Option<JvmProfile>, Error> {
        if self.layouts.iter().any(|layout| layout.jdk() == self.release) {
            return Ok(None);
        }
        let profile = profile_of(&self.home, &Scratch::new()?.path().join("core"));
        let decoder = self.home.display().to_string();
        profile.map(Some).map_err(|error| Error::Decoder { decoder, reason: error.to_string() })
    }

    fn ask(&self, input: &Input, base: u64, words: &[String]) -> Result<Answer, Failure> {
        let idle = lock(&self.shared.idle).pop();
        let mut server = idle.map_or_else(|| self.start(input), Ok)?;
        let answer = server.ask(input, &format!("{base} {}", words.join(" ")))?;
        lock(&self.shared.idle).extend((!server.is_spent()).then_some(server));
        let mut answer: Answer =
            serde_json::from_slice(&answer).map_err(|it| Failure::Unreadable(it.to_string()))?;
        answer.refusal.take().map(Failure::Refusal).map_or(Ok(answer), Err)
    }

    fn start(&self, input: &Input) -> Result<Server, Failure> {
        let classes = self.shared.classes.get_or_init(|| {
            let classes = Scratch::new().map_err(|error| error.to_string())?;
            server::compile(&self.home, classes.path()).map(|()| classes)
        });
        let server = classes.as_ref().map_err(Clone::clone).and_then(|classes| {
            let server = Server::start(&self.home, classes.path(), self.patch.as_deref(), input);
            server.map_err(|error| format!("bin/java: {error}"))
        });
        server.map_err(|reason| Failure::NotStarted(format!("{}: {reason}", self.home.display())))
    }

    /// Asks once for each layout. If SA cannot open this fixture, decoding it will say why.
    fn abilities(&self, input: &Input) -> (bool, bool) {
        let mut known = lock(&self.shared.abilities);
        if !known.contains_key(&input.layout()) {
            let answer = self.ask(input, 0, &["walks".into()]);
            known.extend(answer.map(|it| (input.layout(), (it.loads, it.walks))));
        }
        let is_single = !input.layout().is_generational();
        known.get(&input.layout()).copied().unwrap_or((is_single, is_single))
    }
}

impl Decoder for JhsdbDecoder {
    fn decode(&self, input: &Input) -> Result<Report, Failure> {
        let fixture = input.fixture();
        let fixture =
            fixture.ok_or_else(|| Failure::Refusal("jhsdb is judged on fixtures only".into()))?;
        let (truth, wants) = (fixture.truth(), |section| input.sections().contains(&section));
        // SA does not show a mirror's statics among its fields.
        let is_holder = |object: &&Object| {
            object.mirror_of.is_none() && !object.references.is_empty() && object.size <= LARGEST
        };
        let most = if wants(Section::Objects) { INSPECTED } else { 0 };
        let holders: Vec<_> = truth.objects.iter().filter(is_holder).take(most).collect();
        let mut words: Vec<_> = input.sections().iter().map(ToString::to_string).collect();
        words.extend((wants(Section::Heap) && fixture.harm().is_none()).then(|| "flags".into()));
        words.extend(holders.iter().map(|holder| format!("@{:#x}", holder.address)));
        self.ask(input, truth.totals.base, &words)?.into_report(fixture, &holders)
    }

    fn supports(&self, input: &Input, section: Section) -> bool {
        let Some(truth) = input.fixture().map(|fixture| fixture.truth()) else { return false };
        // SA takes frames and registers for those of its own architecture.
        let is_native = truth.arch.name().replace('-', "_") == std::env::consts::ARCH;
        truth.layout.jdk() == self.layouts[0].jdk()
            && match section {
                Section::Heap => true,
                Section::Classes | Section::ConstantPools => input.edition > Edition::FIRST,
                Section::Threads => input.edition > Edition::FIRST && is_native,
                Section::Objects => self.abilities(input).0,
                // SA counts dead objects and old copies by design.
                Section::Histogram => {
                    let all_live = truth.totals.allocated_objects == truth.objects.len() as u64;
                    all_live && truth.forwarding.is_empty() && self.abilities(input).1
                }
                _ => false,
            }
    }

    fn keeps_time(&self) -> bool {
        true
    }

    fn default_edition(&self) -> Edition {
        if FIRST_RELEASES.contains(&self.release) { Edition::FIRST } else { Edition::LATEST }
    }
}

impl fmt::Debug for JhsdbDecoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("JhsdbDecoder");
        fields.field("home", &self.home).field("patch", &self.patch).finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn profile_of(home: &Path, core: &Path) -> Result<JvmProfile, Box<dyn std::error::Error>> {
    zgc_agent::snapshot::write_new_jvm(home, &[], core)?;
    let profile = zgc_agent::Jvm::open(core)?.profile()?;
    Ok(JvmProfile::from_json(&serde_json::to_string(&profile)?)?)
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
fn profile_of(_: &Path, _: &Path) -> Result<JvmProfile, Box<dyn std::error::Error>> {
    Err("its release has no layout, and starting it needs Linux; give --like".into())
}
