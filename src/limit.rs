//! A limit on how many tasks run at once, and on how many may wait for their turn.
//!
//! Tower's layers wrap a whole service. This limit is chosen in the middle of a request, once its size or cost is
//! known, and its permit can follow the work onto another thread.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct ConcurrencyLimit {
    /// Counts the tasks that run and those that wait.
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

/// The right to run, until it is dropped.
pub struct Permit {
    _admitted: OwnedSemaphorePermit,
    _running: OwnedSemaphorePermit,
}

#[derive(Debug, thiserror::Error)]
#[error("The daemon has all the requests of this kind that it can hold: try again shortly.")]
pub struct Overloaded;

impl ConcurrencyLimit {
    pub fn new(running: usize, waiting: usize) -> Self {
        Self { admitted: Arc::new(Semaphore::new(running + waiting)), running: Arc::new(Semaphore::new(running)) }
    }

    /// Waits in order of arrival, or fails at once if the queue is full.
    pub async fn acquire(&self) -> Result<Permit, Overloaded> {
        let admitted = self.admitted.clone().try_acquire_owned().map_err(|_| Overloaded)?;
        let running = self.running.clone().acquire_owned().await.expect("it is never closed");
        Ok(Permit { _admitted: admitted, _running: running })
    }
}
