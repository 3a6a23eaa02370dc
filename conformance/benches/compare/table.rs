//! Prints the results as a Markdown table, a line at a time.

use std::time::Duration;
use std::{fmt, fs, thread};

#[derive(Clone, Copy)]
pub enum Figure {
    Time(Duration),
    Bytes(u64),
}

impl Figure {
    fn value(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Bytes(bytes) => bytes as f64,
        }
    }
}

impl From<Duration> for Figure {
    fn from(time: Duration) -> Self {
        Self::Time(time)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Time(time) if time.as_secs() > 0 => write!(f, "{:.2} s", self.value()),
            Self::Time(time) if time.as_millis() < 10 => write!(f, "{:.2} ms", self.value() * 1e3),
            Self::Time(_) => write!(f, "{:.1} ms", self.value() * 1e3),
            Self::Bytes(_) => write!(f, "{:.0} MiB", self.value() / f64::from(1 << 20)),
        }
    }
}

/// What is asked of our figure, relative to the other.
#[derive(Clone, Copy)]
pub enum Target {
    TimesFaster(f64),
    AtMostTimes(f64),
    /// The other figure only gives a sense of scale.
    None,
    /// As `None`, for a ratio that is best read as a gain.
    Gain,
}

pub fn begin(objects: u64) {
    let fact = |file, key| {
        let text = fs::read_to_string(file).unwrap_or_default();
        let line = text.lines().find(|line| line.starts_with(key));
        line.and_then(|line| line.split_once(':')).map_or("?", |(_, value)| value.trim()).to_owned()
    };
    let (cpu, memory) = (fact("/proc/cpuinfo", "model name"), fact("/proc/meminfo", "MemTotal"));
    let cores = thread::available_parallelism().unwrap();
    println!("{cpu}, {cores} cores, {memory} of memory. The usual heap has {objects} objects.\n");
    println!("| What | Ours | Against | Which is | Ratio | Target |\n|---|--:|--:|---|---|---|");
}

pub fn row(
    what: &str,
    ours: impl Into<Figure>,
    other: impl Into<Figure>,
    which: &str,
    target: Target,
) {
    let (ours, other) = (ours.into(), other.into());
    let ratio = ours.value() / other.value();
    let verdict = |met| if met { "met" } else { "**missed**" };
    let outcome = match target {
        Target::TimesFaster(least) => {
            let speed = ratio.recip();
            let digits = if speed < 2.0 { 2 } else { 1 };
            format!("{speed:.digits$}× as fast | {least}×: {}", verdict(speed >= least))
        }
        Target::AtMostTimes(most) => {
            format!("{ratio:.2}× | at most {most}×: {}", verdict(ratio <= most))
        }
        Target::Gain => format!("{:.2}× as fast |", ratio.recip()),
        Target::None if ratio < 0.1 => format!("{:.1}× as fast |", ratio.recip()),
        Target::None => format!("{ratio:.2}× |"),
    };
    println!("| {what} | {ours} | {other} | {which} | {outcome} |");
}
