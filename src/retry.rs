//! Retries after transient faults.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures::FutureExt;

use crate::fault::{Fault, Result};
use crate::telemetry;

/// Runs `operation` again after each outage.
pub async fn retry_until_available<T, F>(part: &'static str, mut operation: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    // A database that vanishes in the middle of a statement never answers, which only a restart mends.
    let attempt = || {
        let busy = telemetry::heartbeat::busy(part);
        operation().map(move |outcome| {
            drop(busy);
            outcome
        })
    };
    let outcome = retry(part, attempt, |fault| matches!(fault, Fault::Outage(_))).await;
    outcome.inspect(|_| telemetry::heartbeat::recovered(part))
}

/// Starts `job` over after each fault that is not fatal.
pub async fn restart_on_fault<T, F: Future<Output = Result<T>>>(
    part: &'static str,
    job: impl FnMut() -> F,
) -> Result<T> {
    retry(part, job, |fault| !matches!(fault, Fault::Fatal(_))).await
}

async fn retry<T, F>(part: &'static str, operation: impl FnMut() -> F, should_retry: fn(&Fault) -> bool) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(Duration::from_secs(10))
        .without_max_times();
    operation.retry(backoff).when(should_retry).notify(|fault, _| telemetry::outage(part, fault)).await
}
