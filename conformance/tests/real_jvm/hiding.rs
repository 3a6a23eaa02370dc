//! References in odd places, and threads at moments or of sizes that could pass for damage.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use zgc_agent::Value;

use crate::core_file::{CoreFile, REGISTERS};
use crate::ladder::static_field;
use crate::support::*;

/// Timing decides only how many tries a moment takes: the core says whether it was caught.
const TRIES: usize = 200;

fn start(config: Config, name: &str, command: &str) -> Jvm {
    let launch = Launch { program: vec!["workload.Hiding".into()], ..Launch::new(config, 0) };
    let launch = launch.flags(&[
        "-Xmx64m",
        "--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED",
        "-XX:CompileCommand=quiet",
        "-XX:CompileCommand=exclude,workload.Hiding::rest",
        "-XX:CompileCommand=dontinline,workload.Hiding::held",
        "-XX:CompileCommand=dontinline,workload.Hiding::useConstant",
    ]);
    let jvm = launch.start(&scratch(&format!("{name}-{}", config.name)));
    jvm.send(command);
    jvm.await_line("done");
    jvm
}

/// How many instances of `class` a sound core has, and whether `thread` was caught running.
fn look(core: &Path, class: &str, thread: &str) -> (u64, bool) {
    let histo = agent("histo", core, &[]);
    histo.assert_says(&[0], &[]);
    (Histogram::parse(&histo.stdout).instances(class), histo.stderr.contains(thread))
}

on_each!(a_reference_in_an_instruction_is_a_root: jdk11, jdk17, jdk21z, jdk25);
fn a_reference_in_an_instruction_is_a_root(config: Config) {
    let core = start(config, "embed", "embed").snapshot("core");
    assert_eq!(look(&core, "workload.Hiding$InInstruction", "embedding"), (25, false));
    fs::remove_file(core).unwrap();
}

on_each!(references_in_vector_registers_are_roots: jdk17, jdk25);
fn references_in_vector_registers_are_roots(config: Config) {
    let jvm = start(config, "spill", "spill");
    let snapshot = || {
        let core = jvm.snapshot("core");
        let (instances, is_running) = look(&core, "workload.Hiding$InVectorRegister", "spilling");
        // A stale word of a running thread may lead to an old copy. Each register holds 25.
        assert!((100..125).contains(&instances), "{instances} in {}", core.display());
        fs::remove_file(core).unwrap();
        is_running
    };
    assert!((0..TRIES).any(|_| snapshot()), "it never ran");
    jvm.send("pause");
    jvm.await_line("done");
    assert!((0..TRIES).any(|_| !snapshot()), "it never stood at a safepoint");
}

on_each!(an_array_that_is_not_yet_cleared_is_no_damage: jdk25);
fn an_array_that_is_not_yet_cleared_is_no_damage(config: Config) {
    let jvm = start(config, "allocate", "allocate");
    for _ in 0..12 {
        let core = jvm.snapshot("core");
        agent("verify", &core, &[]).clean();
        fs::remove_file(core).unwrap();
    }
}

// A stub that copies an array seldom has the only pointer to it, so this makes up that moment.
on_each!(a_pointer_into_an_array_keeps_it: jdk25);
fn a_pointer_into_an_array_keeps_it(config: Config) {
    const R9: u64 = 8 * 8;
    let jvm = start(config, "store", "store");
    let class = "workload.Hiding$InArray";
    let mut cores = (0..TRIES).map(|_| jvm.snapshot("core"));
    let path = cores.find(|core| look(core, class, "spinning") == (25, true)).unwrap();
    let opened = zgc_agent::Jvm::open(&path).unwrap();
    let (slot, Value::Object(array)) = static_field(&opened, "workload.Hiding", "escaped") else {
        panic!("there is no array");
    };

    let core = CoreFile::open(&path);
    core.write(slot, &[0; 8]);
    assert_eq!(look(&path, class, "spinning").0, 0);
    for status in core.statuses() {
        let second_element = array.address.0 + 24;
        core.file.write_all_at(&second_element.to_le_bytes(), status + REGISTERS + R9).unwrap();
    }
    assert_eq!(look(&path, class, "spinning").0, 25);
    fs::remove_file(path).unwrap();
}

on_each!(a_big_method_is_analysed_once: jdk25);
fn a_big_method_is_analysed_once(config: Config) {
    let folder = scratch(&format!("big-method-{}", config.name));
    let case = |case| {
        format!(
            "case {case}: try {{ return eval(op + 1) + held.hashCode(); }} catch (Error e) {{ break; }}\n"
        )
    };
    let source = format!(
        "public class Big {{
            static class Held {{}}
            public static void main(String[] args) throws Exception {{ eval(0); }}
            static int eval(int op) throws Exception {{
                Object held = new Held();
                if (op == 1000) {{ System.out.println(\"ready\"); return System.in.read(); }}
                switch (op) {{ {} }}
                return 0;
            }}
        }}",
        (0..2000).map(case).collect::<String>()
    );
    fs::write(folder.join("Big.java"), source).unwrap();
    run(config.jdk().tool("javac").arg(folder.join("Big.java")));
    let program = ["-cp", ".", "Big"].map(String::from).to_vec();
    let core = Launch { program, ..Launch::new(config, 0) }.start(&folder).snapshot("core");
    assert_eq!(look(&core, "Big$Held", "main"), (1001, false));
    fs::remove_file(core).unwrap();
}
