//! A limit on how many do something at once, and on how many may queue for it.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Gate {
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

/// The right to run, until it is dropped.
pub struct Turn {
    _admitted: OwnedSemaphorePermit,
    _running: OwnedSemaphorePermit,
}

#[derive(Debug, thiserror::Error)]
#[error("The daemon has all the requests of this kind that it can hold: try again shortly.")]
pub struct Full;

impl Gate {
    pub fn new(running: usize, waiting: usize) -> Self {
        Self { admitted: Arc::new(Semaphore::new(running + waiting)), running: Arc::new(Semaphore::new(running)) }
    }

    /// Waits in order of arrival, or fails at once if the queue is full.
    pub async fn enter(&self) -> Result<Turn, Full> {
        let admitted = self.admitted.clone().try_acquire_owned().map_err(|_| Full)?;
        let running = self.running.clone().acquire_owned().await.expect("it is never closed");
        Ok(Turn { _admitted: admitted, _running: running })
    }
}
