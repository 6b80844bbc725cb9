//! Passes on a training run's progress, and stops the run when asked.

use goeswith_model::training::Monitor;
use goeswith_model::{Error, Result};
use tokio_util::sync::CancellationToken;

use crate::progress::Progress;
use crate::telemetry::heartbeat::Busy;

pub struct RunMonitor {
    pub progress: Progress,
    pub stop: CancellationToken,
    pub busy: Busy,
}

impl Monitor for RunMonitor {
    fn begin(&self, stage: &'static str) {
        tracing::debug!("training: {stage}");
        self.progress.begin(stage);
    }

    fn add_steps(&self, count: usize) {
        self.progress.add_steps(count as u64);
    }

    fn step(&self) -> Result<()> {
        self.progress.step(1);
        self.busy.renew();
        if self.stop.is_cancelled() { Err(Error::Stopped) } else { Ok(()) }
    }
}
