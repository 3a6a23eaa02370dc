//! Each command of `jhsdb` does on a fixture what it does on a real core of the same JDK: both are
//! held to the table in `docs/jhsdb.md`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::Signal;
use pretty_assertions::assert_eq;
use zgc_agent::Jvm;
use zgc_agent::report::Section;
use zgc_conformance::{JhsdbDecoder, Layout};

use crate::support::{Config, Jdk, Launch, on_each, run, scratch};

const PAGE: &str = include_str!("../../../docs/jhsdb.md");
const PROGRAM: &str = "workload.Asleep";
const WORKS: &str = "ok";
const HANGS: &str = "hangs";
/// The command that hangs. It gets a session of its own, with less time.
const ENDLESS: &str = "dumpcodecache";
const ABSENT: &str = "";
/// The commands of `clhsdb` that read nothing of a core. `disassemble` is a part of `dumpcodecache`.
const OTHERS: &str = "assert attach detach disassemble echo help history quit reattach source \
                      tokenize verbose versioncheck";

on_each!(a_fixture_does_as_the_table_says: ; long: jdk11, jdk17, jdk20, jdk21x, jdk21z, jdk22x,
    jdk23z, jdk24, jdk25, jdk26, jdk27, jdk28);
fn a_fixture_does_as_the_table_says(config: Config) {
    let folder = scratch(&format!("jhsdb-fixture-{}", config.name)).join("fixture");
    let jhsdb = JhsdbDecoder::new(config.jdk().home).unwrap();
    let mut scenario = zgc_sim::scenario::find("class-library").unwrap().scenario;
    (scenario.layout, scenario.like) = (layout_of(&jhsdb, config), jhsdb.like().unwrap());
    scenario.generate(&folder).unwrap();
    Subject { config, java: "java".into(), folder, class: "Node" }.compare_with_the_table();
}

on_each!(a_real_core_does_as_the_table_says: ; long: jdk11, jdk17, jdk20, jdk21x, jdk21z, jdk22x,
    jdk23z, jdk24, jdk25, jdk26, jdk27, jdk28);
fn a_real_core_does_as_the_table_says(config: Config) {
    let folder = scratch(&format!("jhsdb-real-{}", config.name));
    // A snapshot leaves out the file that the performance counters are otherwise in.
    let mut launch = Launch::new(config, 0).flags(&["-XX:+PerfDisableSharedMem"]);
    // As in the fixture, one frame is compiled.
    let only = format!("-XX:CompileCommand=compileonly,{PROGRAM}::main");
    launch = launch.flags(&["-Xcomp", "-XX:TieredStopAtLevel=1", &only]);
    launch.program = vec![PROGRAM.into()];
    launch.jdk = with_every_symbol(config.jdk(), &folder.join("jdk"));
    launch.start(&folder).snapshot("core");
    let java = launch.jdk.home.join("bin/java");
    Subject { config, java, folder, class: PROGRAM }.compare_with_the_table();
}

pub fn layout_of(jhsdb: &JhsdbDecoder, config: Config) -> Layout {
    *jhsdb.layouts().iter().find(|it| it.is_generational() == config.generational).unwrap()
}

/// The linker of some builds drops a vtable without which SA reads no class of their own cores.
fn with_every_symbol(jdk: Jdk, copy: &Path) -> Jdk {
    const SYMBOL: &str = "_ZTV8Metadata";
    if run(Command::new("nm").arg(jdk.libjvm())).contains(SYMBOL) {
        return jdk;
    }
    let jdk = jdk.copy_to(copy);
    run(Command::new("objcopy")
        .arg(format!("--add-symbol={SYMBOL}=.data:0,object"))
        .arg(jdk.libjvm()));
    jdk
}

/// The rows of the page's table whose first heading is `heading`, with the headings first.
pub fn table(heading: &str) -> Vec<Vec<&'static str>> {
    let lines = PAGE.lines().skip_while(|line| !line.starts_with(&format!("| {heading} |")));
    let rows =
        lines.take_while(|line| line.starts_with('|')).filter(|line| !line.starts_with("|-"));
    rows.map(|row| row.split('|').skip(1).map(str::trim).collect()).collect()
}

pub fn quoted(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2)
}

/// The table's word for what a command printed, or else the failure that it has no word for.
fn outcome(output: &str) -> String {
    if output.ends_with(HANGS) {
        return HANGS.into();
    } else if output.contains("Unrecognized command") {
        return ABSENT.into();
    }
    let Some(trace) = output.find("\n\tat ").or_else(|| output.find("Usage: ")) else {
        return WORKS.into();
    };
    let start = output[..trace].rfind('\n').map_or(0, |end| end + 1);
    let failure = output[start..].lines().take(6).collect::<Vec<_>>().join("\n");
    let is_it = |row: &&Vec<&str>| quoted(row[1]).any(|sign| failure.contains(sign));
    table("Failure").iter().find(is_it).map_or(failure.clone(), |row| row[0].to_owned())
}

struct Subject {
    config: Config,
    java: PathBuf,
    /// It holds `core`.
    folder: PathBuf,
    /// A class of the application.
    class: &'static str,
}

impl Subject {
    fn compare_with_the_table(&self) {
        let rows = table("Command");
        let heading = self.config.name.trim_start_matches("jdk");
        let column = rows[0].iter().position(|it| *it == heading).unwrap();
        let cells =
            rows[1..].iter().flat_map(|row| quoted(row[0]).map(|it| (it, row[column].into())));
        let expected: BTreeMap<&str, String> = cells.collect();

        let (tools, commands): (Vec<_>, Vec<_>) =
            expected.keys().copied().partition(|it| it.starts_with("jhsdb "));
        let answers = self.session(&self.with_arguments(&commands));
        let printed = tools.iter().map(|tool| self.jhsdb(&tool["jhsdb ".len()..], ""));
        let outputs = commands.iter().chain(&tools).zip(answers.into_iter().chain(printed));
        let found: BTreeMap<_, _> = outputs.map(|(&it, output)| (it, outcome(&output))).collect();
        fs::write(self.folder.join("outcomes.json"), serde_json::json!(found).to_string()).unwrap();
        assert_eq!(found, expected);
    }

    /// Puts values in the place of the table's capitals.
    fn with_arguments(&self, commands: &[&str]) -> Vec<String> {
        let jvm = Jvm::open(self.folder.join("core")).unwrap();
        let report = jvm.report(&[Section::Classes, Section::Threads]).unwrap();
        let mut classes = report.classes.unwrap().into_iter();
        let klass = classes.find(|class| class.name == self.class).unwrap().address;
        let object = report.threads.unwrap()[0].object;
        let (tables, _) =
            zgc_agent::Options::default().read_tables(self.folder.join("core")).unwrap();
        let stub = tables.fields.iter().find(|field| field.name == "_call_stub_return_address");
        let questions = [
            "help",
            &format!("print {klass}"),
            &format!("printas Klass {klass}"),
            &format!("examine {}", stub.unwrap().address.unwrap()),
        ];
        let [help, methods, fields, word] = &self.session(&questions.map(String::from))[..] else {
            panic!()
        };

        let known = commands.iter().filter_map(|it| it.split(' ').next()).chain(OTHERS.split(' '));
        let listed = help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let missed: Vec<_> = listed.filter(|it| !known.clone().any(|known| known == *it)).collect();
        assert_eq!(missed, [""; 0], "the table lacks these commands");

        let after = |text: &str, label: &str| {
            let rest = text.split_once(label).unwrap_or_else(|| panic!("no {label} in {text}")).1;
            rest.split([' ', ';', '\n']).next().unwrap().to_owned()
        };
        let main = &methods[methods.find(" main(").unwrap_or_else(|| panic!("{methods}"))..];
        let values = [
            ("KLASS", klass.to_string()),
            ("CLASS", self.class.to_owned()),
            ("OBJECT", object.to_string()),
            ("END", format!("{:#x}", object.0 + 8)),
            ("PC", after(word, ": ")),
            ("METHOD", after(main, "@")),
            ("SYMBOL", after(fields, "_name: Symbol @ ")),
        ];
        let fill =
            |it: &&str| values.iter().fold(it.to_string(), |it, (name, to)| it.replace(name, to));
        commands.iter().map(fill).collect()
    }

    /// What `clhsdb` prints for each command. If one ends the session, the rest get a new one.
    fn session(&self, commands: &[String]) -> Vec<String> {
        let mut answers = Vec::new();
        while answers.len() < commands.len() {
            let rest = &commands[answers.len()..];
            let batch = rest.chunk_by(|a, b| a != ENDLESS && b != ENDLESS).next().unwrap();
            let output = self.jhsdb("clhsdb", &format!("verbose true\n{}\n", batch.join("\n")));
            let more = output.split("hsdb> ").skip(2).take(batch.len());
            assert!(more.clone().count() > 0, "{output}");
            answers.extend(more.map(str::to_owned));
        }
        answers
    }

    fn jhsdb(&self, tool: &str, input: &str) -> String {
        let [script, log] = ["script", "log"].map(|name| self.folder.join(name));
        fs::write(&script, input).unwrap();
        // Processor time does not depend on how busy the machine is.
        let (program, mut jhsdb) = (self.config.jdk().tool("jhsdb"), Command::new("prlimit"));
        let seconds = if input.contains(ENDLESS) { "--cpu=8" } else { "--cpu=120" };
        jhsdb.args([seconds, "--core=0"]).arg(program.get_program()).args(program.get_args());
        jhsdb.arg("-J-Dsun.jvm.hotspot.runtime.VM.disableVersionCheck=true").args(tool.split(' '));
        jhsdb.arg("--exe").arg(&self.java).args(["--core", "core"]).current_dir(&self.folder);
        let output = File::create(&log).unwrap();
        jhsdb.stdin(File::open(script).unwrap()).stdout(output.try_clone().unwrap()).stderr(output);
        let is_killed = jhsdb.status().unwrap().signal() == Some(Signal::SIGKILL as i32);
        let output = String::from_utf8_lossy(&fs::read(log).unwrap()).into_owned();
        if is_killed { output + HANGS } else { output }
    }
}
