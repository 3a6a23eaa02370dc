//! Cores of AArch64 JVMs, written by an emulated kernel. `bash .ci/run aarch64` runs these tests.
//!
//! The guest plays a scene of `aarch64/scenes.sh` when a test first asks for it, and its files stay.

mod guest;
mod stepping;

/// Each scene takes the emulator a minute or so, which the default CI leaves out.
mod long {
    use std::fs;
    use std::path::Path;

    use serde_json::{Value, json};
    use zgc_agent::report::Phase;
    use zgc_agent::{Architecture, FrameKind, Progress};
    use zgc_conformance::{AgentDecoder, Arch, JvmProfile, Suite};
    use zgc_sim::layout::Export;

    use super::guest::{Guest, on_guests};
    use crate::fidelity::{is_exported, layout_of};
    use crate::ladder::Climber;
    use crate::support::{Histogram, Idle, agent, copy_of, scratch};
    use crate::threads::Dump;

    /// Holds a core at rest to what its JVM said of itself.
    fn assert_exact(scene: &Path, core: &str) {
        let (core, said) = (scene.join(core), |name| fs::read_to_string(scene.join(name)).unwrap());
        let expected = Histogram::parse(&said("histo"));
        agent("histo", &core, &[]).histogram().assert_equals(&expected, &core);
        Dump::of(&core, &[]).assert_equals(&said("threads"));
        agent("verify", &core, &[]).clean();
    }

    on_guests!(rare_frames_are_exact: jdk17, jdk21x, jdk21z, jdk25, jdk26, jdk27, jdk28,
        jdk25_64k, jdk25_39bit);
    fn rare_frames_are_exact(guest: Guest) {
        let scene = guest.scene("stacks");
        assert_exact(&scene, "core");

        // Equality proves little unless the JVM was what it was meant to be.
        let jvm = zgc_agent::Jvm::open(scene.join("core")).unwrap();
        assert_eq!(jvm.heap().architecture(), Architecture::Aarch64);
        let base = jvm.heap().address_of(zgc_agent::Offset(0)).0;
        let offset_bits = match (guest.variant(), guest.config().release) {
            ("39bit", _) => 34,
            ("64k", _) => 37,
            (_, 17) => 43,
            _ => 42,
        };
        assert_eq!(base, 1 << offset_bits);
    }

    /// Whether the return address of some compiled frame of the ladder has a signature.
    fn has_signed_return(core: &Path) -> bool {
        let threads = zgc_agent::Jvm::open(core).unwrap().threads().unwrap();
        let frames = &threads.iter().find(|thread| thread.name == "climber").unwrap().frames;
        let file = crate::core_file::CoreFile::open(core);
        let mut compiled = frames.iter().filter(|frame| frame.kind == FrameKind::Compiled);
        compiled.any(|frame| file.read(frame.address.0 - 8) >> 48 != 0)
    }

    on_guests!(interpreted_frames_are_exact: jdk25);
    fn interpreted_frames_are_exact(guest: Guest) {
        assert_exact(&guest.scene("stacks_interpreted"), "core");
    }

    on_guests!(the_workload_is_found_at_rest_and_mid_collection: jdk17, jdk21x_64k, jdk21z, jdk25);
    fn the_workload_is_found_at_rest_and_mid_collection(guest: Guest) {
        let scene = guest.scene("workload");
        let said = |name| Histogram::parse(&fs::read_to_string(scene.join(name)).unwrap());
        ["settled", "core"].into_iter().for_each(|core| assert_exact(&scene, core));
        assert_eq!(said("histo-in-guest"), said("histo"));
        assert_eq!(said("histo").instances("workload.Node"), Idle::NODES);
        let parked = said("histo").instances("workload.VirtualThreads$InParkedThread");
        assert_eq!(parked > 0, guest.config().release >= 21);

        let (mut was_marking, mut was_moving) = (false, false);
        let moments = ["marking-2", "relocating-1", "relocating-2", "relocating-6"];
        for core in moments.map(|name| scene.join(name)).iter().filter(|core| core.exists()) {
            let found = agent("histo", core, &[]).histogram().workload();
            found.assert_equals(&said("histo-collected").workload(), core);
            agent("verify", core, &[]).clean();
            let jvm = zgc_agent::Jvm::open(core).unwrap();
            was_marking |= jvm.heap().generations().iter().any(|it| it.phase == Phase::Mark);
            was_moving |= jvm.heap().forwarding().any(|it| it.progress() != Progress::Done);
        }
        assert!(was_marking && was_moving, "{} missed a phase; delete it", scene.display());
    }

    on_guests!(every_command_answers: jdk17, jdk21z);
    fn every_command_answers(guest: Guest) {
        let [core, later] = ["settled", "core"].map(|name| guest.scene("workload").join(name));
        let out = scratch(&format!("aarch64-commands-{}", guest.0));
        let [hprof, page] = ["hprof", "html"].map(|name| out.join(name).display().to_string());
        let threads: Value = agent("threads", &core, &["--json"]).json();
        let object = threads["threads"][0]["object"].as_str().unwrap();
        let commands: [(&str, &[&str], &str); 14] = [
            ("summary", &[], "on aarch64"),
            ("pages", &[], "small"),
            ("forwarding", &[], "0x"),
            ("inspect", &[object], "java.lang.Thread"),
            ("path", &[object], "java.lang.Thread"),
            ("class", &["workload.Node"], "head"),
            ("constant-pool", &["workload.Main"], "InvokeDynamic"),
            ("frames", &[], "On the stack"),
            ("report", &["--sections", "roots"], "frame"),
            ("retained", &[], "workload.Node"),
            ("referrers", &[object], "0x"),
            ("diff", &[later.to_str().unwrap()], ""),
            ("hprof", &["-o", &hprof], ""),
            ("explore", &["-o", &page], ""),
        ];
        for (command, arguments, phrase) in commands {
            assert!(agent(command, &core, arguments).clean().contains(phrase), "{command}");
        }
        if guest.config().generational {
            assert!(agent("remembered", &core, &[]).clean().contains("[current]"));
        }
        let reduced = out.join("reduced");
        agent("reduce", &core, &["-o", reduced.to_str().unwrap()]).clean();
        agent("verify", &reduced, &[]).clean();
        fs::remove_dir_all(out).unwrap();
    }

    on_guests!(a_running_thread_and_its_crash_are_told: jdk17, jdk21z, jdk25_signed);
    fn a_running_thread_and_its_crash_are_told(guest: Guest) {
        let scene = guest.scene("ladder");
        assert_climbs_and_falls(&scene);
        assert_eq!(has_signed_return(&scene.join("core")), guest.variant() == "signed");
    }

    on_guests!(so_are_those_of_a_virtual_thread: jdk25);
    fn so_are_those_of_a_virtual_thread(guest: Guest) {
        assert_climbs_and_falls(&guest.scene("ladder_virtual"));
    }

    // Another compiler puts `VMError`'s members elsewhere, which is as if `_id` were not set.
    on_guests!(a_crash_is_told_whatever_built_the_jvm: jdk25_signed);
    fn a_crash_is_told_whatever_built_the_jvm(guest: Guest) {
        let folder = scratch(&format!("aarch64-crash-{}", guest.0));
        let core = copy_of(&guest.scene("ladder").join("core"), &folder);
        let told = || zgc_agent::Jvm::open(&core).unwrap().crash().unwrap();
        let (crash, mut bytes) = (told(), fs::read(&core).unwrap());
        let id_and_pc = [11, crash.pc.unwrap().0].map(u64::to_le_bytes);
        let words = bytes.as_chunks_mut().0;
        let places: Vec<_> =
            (0..words.len()).filter(|&at| words[at..].starts_with(&id_and_pc)).collect();
        assert!(!places.is_empty());
        places.into_iter().for_each(|at| words[at] = [0; 8]);
        fs::write(&core, bytes).unwrap();
        assert_eq!(told(), crash);
        fs::remove_dir_all(folder).unwrap();
    }

    // Each of these builds has `VMError`'s members in an order of its own.
    on_guests!(running_out_of_memory_is_told: jdk17, jdk21z, jdk25);
    fn running_out_of_memory_is_told(guest: Guest) {
        let summary: Value =
            agent("summary", &guest.scene("exhausted").join("core"), &["--json"]).json();
        let message = "fatal error: OutOfMemory encountered: Java heap space";
        assert_eq!(summary["crash"]["message"], message);
    }

    fn assert_climbs_and_falls(scene: &Path) {
        let climbers = (1..=6).map(|n| Climber::checked(&scene.join(format!("climbing-{n}"))));
        let is_unwound = |it: &Climber| it.thread.is_running && it.is_whole();
        assert!(climbers.filter(is_unwound).count() >= 2, "{}", scene.display());

        let core = scene.join("core");
        let climber = Climber::checked(&core);
        assert!(climber.is_whole() && climber.depth == 12, "{:#?}", climber.frames());
        let crash = &agent("summary", &core, &["--json"]).json::<Value>()["crash"];
        assert_eq!([&crash["signal"], &crash["address"]], [&json!("SIGSEGV"), &json!("0x10")]);
        let (log, pc) =
            (fs::read(scene.join("hs_err.log")).unwrap(), climber.jvm.crash().unwrap().pc);
        assert!(String::from_utf8_lossy(&log).contains(&format!("at pc={:#018x}", pc.unwrap().0)));
    }

    on_guests!(offsets_and_constants_are_real: jdk17, jdk21x, jdk21z, jdk25, jdk26, jdk27, jdk28);
    fn offsets_and_constants_are_real(guest: Guest) {
        let core = guest.scene("stacks").join("core");
        let (real, _) = zgc_agent::Options::default().read_tables(&core).unwrap();
        // Debian's update of JDK 25 has the constant pool of 26.
        let is_of_update = |export: &Export| {
            guest.config().release == 25 && format!("{export:?}").contains("\"ConstantPool")
        };
        let exports = layout_of(guest.config()).exports_on(Arch::Aarch64);
        let invented: Vec<_> =
            exports.filter(|it| !is_exported(&real, it) && !is_of_update(it)).collect();
        assert!(invented.is_empty(), "{} does not export {invented:#?}", core.display());
    }

    on_guests!(fixtures_are_like_the_jdk: jdk17, jdk21x, jdk21z, jdk25, jdk26, jdk27, jdk28);
    fn fixtures_are_like_the_jdk(guest: Guest) {
        let file = scratch(&format!("aarch64-like-{}", guest.0)).join("profile.json");
        let core = guest.scene("stacks").join("core");
        agent("profile", &core, &["-o", file.to_str().unwrap()]).clean();
        let mut suite = Suite::default();
        suite.cases.like = Some(JvmProfile::read(&file).unwrap());
        (suite.cases.random, suite.shrink) = (10, 0);
        let results = suite.run(AgentDecoder).unwrap();
        results.assert_passed();
        assert!(results.cases.iter().all(|case| case.name.contains("-aarch64/")));
    }
}
