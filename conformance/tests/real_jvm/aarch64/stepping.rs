//! Unwinds the ladder from every instruction that `step.c` has recorded, as `crate::stepping` does.

use std::fs;
use std::os::unix::fs::FileExt;

use zgc_agent::DamageKind;

use super::guest::{Guest, on_guests};
use crate::core_file::{CoreFile, REGISTERS, THREAD_ID};
use crate::ladder::{Climber, RUNGS};
use crate::support::{copy_of, scratch};

/// The words that start a record, and the bytes of the `JavaThread` that follow them.
const SP: usize = 31;
const PC: usize = 32;
const DEPTH: usize = 34;
const STACK_BYTES: usize = 35;
const THREAD_BYTES: usize = 2048;

fn word(bytes: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(bytes.as_chunks().0[index])
}

fn step_through(guest: Guest, name: &str) {
    let (scene, folder) = (guest.scene(name), scratch(&format!("aarch64-{name}-{}", guest.0)));
    let path = copy_of(&scene.join("core"), &folder);
    let id = Climber::checked(&path).thread.os_id.unwrap();
    let core = CoreFile::open(&path);
    let is_climbers = |status: &u64| core.int(status + THREAD_ID) == u64::from(id);
    let status = core.statuses().into_iter().find(is_climbers).unwrap();

    let steps = fs::read(scene.join("steps")).unwrap();
    let (thread, mut rest) = (word(&steps, 0), &steps[8..]);
    let (mut places, mut missing, mut deepest) = (0, 0, 0);
    while let Some(head) = rest.split_off(..8 * (STACK_BYTES + 1)) {
        core.file.write_all_at(&head[..8 * DEPTH], status + REGISTERS).unwrap();
        core.write(thread, rest.split_off(..THREAD_BYTES).unwrap());
        core.write(word(head, SP), rest.split_off(..word(head, STACK_BYTES) as usize).unwrap());
        let jvm = zgc_agent::Jvm::open(&path).unwrap();
        let threads = jvm.threads_on_stacks().unwrap();
        let climber = Climber::among(jvm, &threads, word(head, DEPTH) as usize);
        // The core has none of the objects that were made since.
        let is_sound = threads.damage().iter().all(|damage| damage.kind() != DamageKind::BadFrame);
        let context = format!("{}: at {:#x}", path.display(), word(head, PC));
        assert!(is_sound && climber.is_right(), "{context}: {:#?}", climber.frames());
        (places, deepest) = (places + 1, deepest.max(climber.depth));
        if !climber.is_whole() {
            println!("{context}: frames are missing");
            missing += 1;
        }
    }
    println!("{} {name}: {places} places, {missing} with missing frames", guest.0);
    assert_eq!(deepest, RUNGS.len(), "the steps went elsewhere than down the ladder");
    assert!(places > 500 && missing <= places / 20);
    fs::remove_dir_all(folder).unwrap();
}

/// `--nocapture` shows the tallies.
mod long {
    use super::*;

    on_guests!(instructions: jdk25);
    fn instructions(guest: Guest) {
        step_through(guest, "stepping");
    }
}
