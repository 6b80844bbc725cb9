//! Progress bars on standard error, if that is a terminal.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::progress::{Progress, ProgressSink};

pub fn progress_bar(message: &'static str, length: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg:28} {wide_bar} {pos}/{len} {elapsed}").expect("the template is valid");
    let bar = ProgressBar::new(length).with_style(style).with_message(message).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

/// Shows a [`Progress`] as a bar, which appears when the first stage begins.
#[derive(Clone, Default)]
pub struct TerminalProgress(Arc<OnceLock<ProgressBar>>);

impl TerminalProgress {
    /// One that appears at once.
    pub fn started() -> Self {
        let progress = Self::default();
        progress.begin("starting");
        progress
    }

    pub fn handle(&self) -> Progress {
        Progress::new(self.clone())
    }

    /// Hides the bar while `print` runs.
    pub fn suspend(&self, print: impl FnOnce()) {
        match self.0.get() {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    /// Removes the bar for good, whatever is reported later.
    pub fn clear(&self) {
        if let Some(bar) = self.0.get() {
            bar.finish_and_clear();
        }
    }

    fn bar(&self) -> &ProgressBar {
        self.0.get_or_init(|| progress_bar("", 0))
    }
}

impl ProgressSink for TerminalProgress {
    fn begin(&self, stage: &'static str) {
        let bar = self.bar();
        if !bar.is_finished() {
            bar.set_message(stage);
            bar.set_length(0);
            bar.reset();
        }
    }

    fn add_steps(&self, count: u64) {
        self.bar().inc_length(count);
    }

    fn step(&self, count: u64) {
        self.bar().inc(count);
    }
}
