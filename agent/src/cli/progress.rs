//! Progress on stderr: only on a terminal, and gone when the work is done.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const TICK: Duration = Duration::from_millis(100);

pub struct Indicator(ProgressBar);

impl Indicator {
    /// For work of `total` bytes.
    pub fn bytes(doing: &'static str, total: u64) -> Self {
        Self::new(
            ProgressBar::new(total),
            doing,
            "{msg} {wide_bar} {bytes} of {total_bytes}, {elapsed}",
        )
    }

    /// For work of unknown length.
    pub fn spinner(doing: &'static str) -> Self {
        let progress = Self::new(ProgressBar::new_spinner(), doing, "{spinner} {msg}, {elapsed}");
        if io::stderr().is_terminal() {
            progress.0.enable_steady_tick(TICK);
        }
        progress
    }

    fn new(bar: ProgressBar, doing: &'static str, template: &str) -> Self {
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        Self(bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear))
    }

    pub fn set(&self, bytes: u64) {
        self.0.set_position(bytes);
    }
}
