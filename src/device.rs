//! Notices when the GPU stops working.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::anyhow;
use goeswith_vision::Compute;

use crate::fault::{Fault, Result};

const PROBE_INTERVAL: Duration = Duration::from_secs(2);
/// CUDA keeps its error until the process ends. Queries need no card, so they are answered for this
/// long while a supervisor that watches the health check starts a replacement.
const LOST_GRACE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct DeviceMonitor {
    compute: Compute,
    is_lost: Arc<AtomicBool>,
}

impl DeviceMonitor {
    pub fn new(compute: &Compute) -> Self {
        Self { compute: compute.clone(), is_lost: Arc::default() }
    }

    pub fn name(&self) -> &str {
        self.compute.name()
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    /// Runs until a while after the card is lost.
    pub async fn run(self) -> Result<()> {
        if self.compute.device().is_cpu() {
            return std::future::pending().await;
        }
        let compute = self.compute.clone();
        self.watch(move || compute.probe()).await
    }

    async fn watch(&self, probe: impl Fn() -> goeswith_vision::Result<()> + Clone + Send + 'static) -> Result<()> {
        let mut failed_last_time = false;
        loop {
            tokio::time::sleep(PROBE_INTERVAL).await;
            let outcome = tokio::task::spawn_blocking(probe.clone()).await?;
            let failure = outcome.err().filter(|error| !error.is_out_of_memory());
            // cudarc reports another call's transient error to whoever comes next, once.
            if failed_last_time && let Some(error) = &failure {
                tracing::error!(device = self.name(), "the card is lost: {error}");
                self.is_lost.store(true, Ordering::Relaxed);
                tokio::time::sleep(LOST_GRACE).await;
                return Err(Fault::Fatal(anyhow!("{} is lost: {error}", self.name())));
            }
            failed_last_time = failure.is_some();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn is_lost_after_three_probes(status: &'static str) -> bool {
        let monitor = DeviceMonitor::new(&Compute::cpu());
        let watch = monitor.watch(move || Err(candle_core::Error::Cuda(status.into()).into()));
        assert!(tokio::time::timeout(Duration::from_secs(7), watch).await.is_err(), "it ended within the grace");
        monitor.is_lost()
    }

    #[tokio::test]
    async fn a_failing_card_is_lost_and_a_full_one_is_not() {
        let failing = is_lost_after_three_probes("CUDA_ERROR_LAUNCH_FAILED");
        let full = is_lost_after_three_probes("CUDA_ERROR_OUT_OF_MEMORY");
        assert_eq!(tokio::join!(failing, full), (true, false));
    }
}
