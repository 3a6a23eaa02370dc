//! Blocks of zeros, as a failing disk or a broken copy leaves them, in a real core.

use std::fs;
use std::os::unix::fs::FileExt;

use zgc_agent::{ClassCount, Jvm};

use crate::support::{Config, copy_of, idle, on_each, scratch};

const BLOCK: usize = 64 << 10;

on_each!(a_zeroed_block_seldom_goes_unsaid: ; long: jdk11, jdk17, jdk21z, jdk25, jdk28);
fn a_zeroed_block_seldom_goes_unsaid(config: Config) {
    let core = copy_of(&idle(config).core, &scratch(&format!("zeroed-{}", config.name)));
    let clean_answer = || -> Option<Vec<ClassCount>> {
        let jvm = Jvm::open(&core).ok()?;
        let live = jvm.live_set().ok()?;
        let rows = live.histogram();
        assert!(rows.iter().all(|row| !row.class.is_empty() && !row.class.contains('\0')));
        live.damage().is_empty().then_some(rows)
    };
    let (expected, bytes) = (clean_answer().unwrap(), fs::read(&core).unwrap());
    let file = fs::File::options().write(true).open(&core).unwrap();
    let (mut tries, mut unsaid) = (0, Vec::new());
    for (at, block) in (0..).step_by(BLOCK).zip(bytes.chunks(BLOCK)) {
        if block.iter().any(|&byte| byte != 0) {
            file.write_all_at(&vec![0; block.len()], at).unwrap();
            unsaid.extend(clean_answer().filter(|rows| *rows != expected).map(|_| at));
            file.write_all_at(block, at).unwrap();
            tries += 1;
        }
    }
    println!("{}: {} of {tries} went unsaid, at {unsaid:#x?}", config.name, unsaid.len());
    assert!(tries >= 500 && 500 * unsaid.len() <= tries);
    fs::remove_file(core).unwrap();
}
