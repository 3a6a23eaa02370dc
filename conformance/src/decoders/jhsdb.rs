//! A stock JDK's Serviceability Agent as a decoder, through `jhsdb clhsdb`.
//!
//! SA prints no report, and has to be told what to look at. So it is asked what it can answer, and
//! its answers replace their counterparts in the true report:
//!
//! | Section | Command | What is SA's |
//! |---|---|---|
//! | `heap` | `universe` | used, capacity and maximum |
//! | `histogram` | `jhisto` | all of it |
//! | `objects` | `inspect` | where the fields and elements of the first small objects lead |

use std::fmt::Write as _;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use zgc_agent::report::{Hex, HistogramRow, Report, Section};
use zgc_sim::Layout;
use zgc_sim::truth::{Object, Truth};

use super::{Decoder, Failure, Input, process};
use crate::Error;
use crate::cases::Fixture;

const JVM_OPTIONS: &[&str] = &[
    "-J-Dsun.jvm.hotspot.runtime.VM.disableVersionCheck=true",
    // These only shorten the start.
    "-J-XX:TieredStopAtLevel=1",
    "-J-XX:+UseSerialGC",
    "-J-Xmx256m",
];
/// Objects that are inspected in one case. Each takes SA tens of milliseconds.
const INSPECTED: usize = 64;
const PROMPT: &str = "hsdb> ";
/// SA rounds its totals down to this many bits, which loses nothing of whole granules.
const MIB_SHIFT: u32 = 20;

/// The Serviceability Agent of one JDK.
#[derive(Clone, Debug)]
pub struct JhsdbDecoder {
    program: PathBuf,
    layouts: &'static [Layout],
}

impl JhsdbDecoder {
    /// The sections that SA can be asked about. On a generational heap it gives only the first.
    pub const SECTIONS: &[Section] = &[Section::Heap, Section::Objects, Section::Histogram];

    /// Takes `bin/jhsdb` of the JDK in `home`.
    pub fn new(home: impl AsRef<Path>) -> Result<Self, Error> {
        let home = home.as_ref();
        let bad = |reason: String| Error::Decoder { decoder: home.display().to_string(), reason };
        let program = home.join("bin/jhsdb").canonicalize().map_err(|error| {
            bad(format!("bin/jhsdb: {error}; give the folder of a full JDK, as in JAVA_HOME"))
        })?;
        // Not every JDK has a `release` file. This prints the version without starting a VM.
        let java = Command::new(home.join("bin/java")).arg("-fullversion").output();
        let banner = java.map_err(|error| bad(format!("bin/java: {error}")))?.stderr;
        let banner = String::from_utf8_lossy(&banner);
        let version = banner.split('"').nth(1);
        let feature = version.and_then(|text| text.split(|c: char| !c.is_ascii_digit()).next());
        // SA reads only the tables of its own release.
        let layouts: &[Layout] = match feature.unwrap_or("unknown") {
            "17" => &[Layout::Jdk17],
            "21" => &[Layout::Jdk21Single, Layout::Jdk21],
            "25" => &[Layout::Jdk25],
            other => return Err(bad(format!("its version is {other}; use JDK 17, 21 or 25"))),
        };
        Ok(Self { program, layouts })
    }

    /// The layouts of that JDK.
    pub fn layouts(&self) -> &[Layout] {
        self.layouts
    }

    /// Runs the commands in one session, and gives what each printed.
    fn session(&self, input: &Input, commands: &[String]) -> Result<Vec<String>, Failure> {
        let script = tempfile::tempfile().and_then(|mut file| {
            writeln!(file, "{}\nquit", commands.join("\n"))?;
            file.rewind().map(|()| file)
        });
        let script =
            script.map_err(|error| Failure::NotStarted(format!("temporary file: {error}")))?;
        let mut command = process::command(&self.program, input.limits());
        command.args(JVM_OPTIONS).args(["clhsdb", "--exe", "java", "--core", "core"]);
        let output = process::run(command.current_dir(input.dir()).stdin(script), input)?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let answers: Vec<_> = stdout.split(PROMPT).skip(1).map(str::to_owned).collect();
        if !output.status.success() || answers.len() <= commands.len() {
            return Err(Failure::Crash(format!("{}\n{}", output.status, output.last_words())));
        }
        if !answers[0].contains("ZHeap") && !answers[0].contains("XHeap") {
            return Err(Failure::Refusal(format!(
                "{}\n{}",
                answers[0].trim(),
                output.last_words()
            )));
        }
        Ok(answers)
    }
}

impl Decoder for JhsdbDecoder {
    fn decode(&self, input: &Input) -> Result<Report, Failure> {
        let fixture = input
            .fixture()
            .ok_or_else(|| Failure::Refusal("jhsdb is judged on fixtures only".into()))?;
        let truth = fixture.truth();
        let wants = |section| input.sections().contains(&section);
        let holders = truth.objects.iter().filter(|it| wants(Section::Objects) && is_holder(it));
        let holders = holders.take(INSPECTED);
        let mut commands = vec!["universe".to_owned()];
        commands.extend(wants(Section::Histogram).then(|| "jhisto".to_owned()));
        commands.extend(holders.clone().map(|holder| format!("inspect {:#x}", holder.address)));
        let mut answers = self.session(input, &commands)?.into_iter();
        let mut next = || answers.next().unwrap_or_default();

        let mut report = fixture.expected().clone();
        let [used, capacity, max] = totals(&next())?;
        if let Some(heap) = &mut report.heap {
            (heap.used, heap.capacity, heap.max_capacity) = (used, capacity, max);
        }
        if wants(Section::Histogram) {
            report.histogram = Some(next().lines().filter_map(histogram_row).collect());
        }
        for holder in holders {
            follow_inspection(truth, holder, &next(), &mut report);
        }
        Ok(report)
    }

    fn supports(&self, input: &Input, section: Section) -> bool {
        let Some(truth) = input.fixture().map(Fixture::truth) else { return false };
        let can_walk = !truth.layout.is_generational();
        self.layouts.contains(&truth.layout)
            && match section {
                Section::Heap => true,
                Section::Objects => can_walk,
                // SA counts dead objects and old copies by design.
                Section::Histogram => {
                    let all_live = truth.totals.allocated_objects == truth.objects.len() as u64;
                    can_walk && all_live && truth.forwarding.is_empty()
                }
                _ => false,
            }
    }

    fn keeps_time(&self) -> bool {
        true
    }
}

/// Whether `inspect` shows references of the object. It does not show a mirror's statics, and
/// takes minutes over a long array.
fn is_holder(object: &Object) -> bool {
    const LARGEST: u64 = 4096;
    object.mirror_of.is_none() && !object.references.is_empty() && object.size <= LARGEST
}

/// Reads `ZHeap used 54M, capacity 256M, max capacity 256M`.
fn totals(answer: &str) -> Result<[Hex; 3], Failure> {
    let numbers = answer.split([' ', ',', '\n']).filter_map(|word| word.strip_suffix('M'));
    let bytes = numbers.filter_map(|mib| mib.parse::<u64>().ok()?.checked_mul(1 << MIB_SHIFT));
    let found = bytes.map(Hex).collect::<Vec<_>>().try_into();
    found.map_err(|_| Failure::Unreadable(format!("`universe` gave no totals: {}", answer.trim())))
}

/// Reads `1:  12  288  java.lang.String`.
fn histogram_row(line: &str) -> Option<HistogramRow> {
    let [rank, instances, bytes, class] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    rank.strip_suffix(':')?.parse::<u32>().ok()?;
    let (instances, bytes) = (instances.parse().ok()?, Hex(bytes.parse().ok()?));
    Some(HistogramRow { class: jcmd_name(class), instances, bytes })
}

/// Respells `byte[]` as `[B`, and a hidden class's `+0x` as `/0x`.
fn jcmd_name(name: &str) -> String {
    let name = name.replace("+0x", "/0x");
    let element = name.trim_end_matches("[]");
    let mut spelled = "[".repeat((name.len() - element.len()) / 2);
    let _ = match element {
        _ if spelled.is_empty() => write!(spelled, "{element}"),
        "boolean" => write!(spelled, "Z"),
        "long" => write!(spelled, "J"),
        "byte" | "char" | "double" | "float" | "int" | "short" => {
            write!(spelled, "{}", element[..1].to_uppercase())
        }
        _ => write!(spelled, "L{element};"),
    };
    spelled
}

/// Puts SA's view of the holder's references into the report. Those it does not show are dropped.
fn follow_inspection(truth: &Truth, holder: &Object, answer: &str, report: &mut Report) {
    let shown: Vec<_> = answer.lines().filter_map(|line| line.split_once(": ")).collect();
    let objects = report.objects.iter_mut().flatten();
    for object in objects.filter(|object| object.address.0 == holder.address) {
        object.references.retain_mut(|reference| {
            let Some(label) = label(truth, holder, reference.offset) else { return true };
            let target = shown.iter().find(|(name, _)| *name == label).and_then(|(_, value)| {
                let digits = value.rsplit_once("@ 0x")?.1.split_whitespace().next()?;
                u64::from_str_radix(digits, 16).ok()
            });
            // SA shows the address in the good view.
            let base = truth.totals.base;
            target.map(|address| reference.object = Hex(base | address & (base - 1))).is_some()
        });
    }
}

/// What `inspect` calls the slot at `offset`, if it shows that one, and no other by that name.
fn label(truth: &Truth, holder: &Object, offset: u64) -> Option<String> {
    let ty = truth.types.get(holder.class as usize)?;
    if let Some(base) = ty.array_base {
        return Some((offset.checked_sub(base.into())? / 8).to_string());
    }
    let fields = &ty.class.as_ref()?.fields;
    let field = fields.iter().find(|field| u64::from(field.offset) == offset && !field.injected)?;
    let is_unique = fields.iter().filter(|other| other.name == field.name).count() == 1;
    is_unique.then(|| field.name.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_sa_prints() {
        let heap = "Heap Parameters:\n ZHeap used 4M, capacity 6M, max capacity 256M\n";
        assert_eq!(totals(heap), Ok([4, 6, 256].map(|mib| Hex(mib << 20))));
        assert!(totals("ZHeap used").is_err());
        let row = histogram_row("1:\t\t2\t48\tlong[][]").unwrap();
        assert_eq!((row.class.as_str(), row.instances, row.bytes), ("[[J", 2, Hex(48)));
        assert_eq!(histogram_row("Total : \t2\t48"), None);
        assert_eq!(jcmd_name("a.B+0x1[]"), "[La.B/0x1;");
    }
}
