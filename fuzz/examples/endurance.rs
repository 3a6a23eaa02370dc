//! Damages the suite's cases in turn, at random, under a cap on memory and time.
//!
//! No coverage guides it, so it needs no instrumentation and is several times as fast as the target
//! `damaged`, whose checks it makes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{self, ExitCode};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use zgc_fuzz::{Damage, Victim, scenarios};

const MEMORY_LIMIT_MIB: u64 = 512;
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// Cores of one fixture before the next takes its turn.
const TURN: u64 = 6_500;
const RANDOM_CASES: usize = 400;

/// The number of the core in hand.
static CURRENT: AtomicU64 = AtomicU64::new(0);

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = env::args().skip(1).map(|text| text.parse()).collect();
    let Ok(&[first, count]) = numbers.as_deref() else {
        eprintln!("error: give the number of the first core, and how many to run");
        return ExitCode::from(2);
    };
    let (scenarios, end) = (scenarios(RANDOM_CASES), first.saturating_add(count));
    thread::spawn(watch);
    let (mut failures, mut slowest) = (0, Duration::ZERO);
    for turn in first / TURN..end.div_ceil(TURN) {
        // A prime, so that a short run meets all kinds of case too.
        let mut cases = scenarios.iter().cycle().skip((turn * 7919) as usize % scenarios.len());
        let small = cases.find_map(|(case, scenario)| Some((case, Victim::new(scenario)?)));
        let (case, victim) = small.expect("most cases are small");
        for number in first.max(turn * TURN)..end.min((turn + 1) * TURN) {
            CURRENT.store(number, Relaxed);
            let (mut rng, started) = (ChaCha8Rng::seed_from_u64(number), Instant::now());
            let run = || while !draw(&mut rng, turn as u8).examine(&victim) {};
            if catch_unwind(AssertUnwindSafe(run)).is_err() {
                println!(
                    "Core {number}, of {case}, failed. Run it alone with the arguments {number} 1."
                );
                failures += 1;
            }
            slowest = slowest.max(started.elapsed());
        }
        eprintln!("{} of {count}", end.min((turn + 1) * TURN) - first);
    }
    let (cases, peak) = (scenarios.len(), peak_mib());
    println!("{failures} of {count} cores failed. There are {cases} cases.");
    println!("The slowest core took {slowest:.0?}, and the process at most {peak} MiB.");
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Few wounds are likelier than many, since the first that is fatal hides the rest.
fn draw(rng: &mut impl Rng, fault_seed: u8) -> Damage {
    // One core in eight gets a question besides the report and `verify`.
    let question = if rng.random_ratio(1, 4) { rng.random() } else { u8::MAX };
    let most = rng.random_range(1..=8);
    let wounds = (0..rng.random_range(0..=most)).map(|_| rng.random()).collect();
    Damage { question, fault: rng.random(), fault_seed, wounds }
}

/// Ends the process if one core passes a limit.
fn watch() {
    let (mut number, mut since) = (CURRENT.load(Relaxed), Instant::now());
    while since.elapsed() < TIME_LIMIT && peak_mib() <= MEMORY_LIMIT_MIB {
        thread::sleep(Duration::from_millis(100));
        if CURRENT.load(Relaxed) != number {
            (number, since) = (CURRENT.load(Relaxed), Instant::now());
        }
    }
    println!(
        "Core {number}, or one just before, took {:.0?} and {} MiB.",
        since.elapsed(),
        peak_mib()
    );
    process::exit(1);
}

fn peak_mib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").expect("this needs Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib = line.and_then(|line| line.trim_end_matches("kB").trim().parse::<u64>().ok());
    kib.expect("Linux gives the peak in KiB") >> 10
}
