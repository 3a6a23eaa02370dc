//! The agent among pipes.

use crate::workshop::Workshop;

#[test]
fn a_reader_that_leaves_changes_neither_warning_nor_status() {
    let workshop = Workshop::new();
    // The report is far longer than a pipe holds.
    workshop.run("zgc-sim generate -o sound --objects 5000");
    workshop.run("zgc-sim corrupt sound -o damaged --fault bad-class-pointer");
    let ending = |name| {
        workshop.run(&format!("(zgc-agent report {name}/core 2>log; echo $? >>log) | head -1"));
        workshop.read("log")
    };
    assert_eq!(ending("sound"), "0\n");
    let damaged = ending("damaged");
    assert!(damaged.starts_with("warning: the core is damaged") && damaged.ends_with("\n1\n"));
}

#[test]
fn a_long_core_reads_the_same_from_a_pipe() {
    let workshop = Workshop::new();
    workshop.run("zgc-sim generate -o heap --objects 400000");
    assert!(workshop.path("heap/core").metadata().unwrap().len() > 17 << 20);
    let histogram = workshop.run("zgc-agent histo heap/core");
    assert_eq!(workshop.run("cat heap/core | zgc-agent histo /dev/stdin"), histogram);
}

#[test]
fn a_newer_release_is_unverified_and_not_damaged() {
    let workshop = Workshop::new();
    workshop.run("zgc-sim generate -o heap --layout jdk17");
    for command in ["histo", "report"] {
        let line = format!("zgc-agent {command} heap/core --newest-profile 15");
        let outcome = workshop.attempt(&line).code(1);
        let warning = String::from_utf8_lossy(&outcome.get_output().stderr);
        assert!(warning.starts_with("warning: this result is unverified"), "{warning}");
    }
}
