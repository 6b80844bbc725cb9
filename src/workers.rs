//! Thread pools for arithmetic, which yield the processor to serving.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::anyhow;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::oneshot;

use crate::fault::{Fault, Result};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Of the calling thread. Only Linux has a priority for each thread; elsewhere this would slow serving too.
pub fn lower_priority(niceness: i32) {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::nice(niceness);
    }
}

/// One thread for each core, at a lowered priority.
pub struct Workers {
    name: &'static str,
    pool: ThreadPool,
}

impl Workers {
    /// Starts the threads, `niceness` steps below the calling thread's priority.
    pub fn new(name: &'static str, niceness: i32) -> Result<Self> {
        let pool = ThreadPoolBuilder::new()
            .thread_name(move |_| name.to_owned())
            .start_handler(move |_| lower_priority(niceness))
            .build()
            .map_err(Fault::fatal)?;
        Ok(Self { name, pool })
    }

    /// Runs `work` on the pool, along with any parallel iterators inside it. It is not started if nobody waits for it.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let (done, outcome) = oneshot::channel();
        self.pool.spawn(move || {
            if !done.is_closed() {
                let _ = done.send(catch_unwind(AssertUnwindSafe(work)));
            }
        });
        match outcome.await {
            Ok(Ok(value)) => Ok(value),
            _ => Err(Fault::Fatal(anyhow!("a {} thread panicked", self.name))),
        }
    }
}

/// Sets the variables that are candle's only switches for threading, unless the operator has.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn set_candle_threads() {
    let settings = [
        // Without it, every matrix product reads /proc/cpuinfo.
        ("RAYON_NUM_THREADS", cores()),
        // With more, sums go through one spinning pool behind one lock, where queries would wait on training.
        ("CANDLE_NUM_THREADS", 1),
    ];
    for (name, threads) in settings.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()) {
        // SAFETY: the caller's promise.
        unsafe { std::env::set_var(name, threads.to_string()) };
    }
}

/// Runs `job` on an async runtime of its own, with so many `threads`. All threads that it starts have that `niceness`.
pub async fn run_on_own_runtime<F: Future<Output = anyhow::Result<()>>>(
    name: &'static str,
    niceness: i32,
    threads: usize,
    job: impl FnOnce() -> F + Send + 'static,
) -> anyhow::Result<()> {
    let (done, outcome) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().name(name.to_owned()).spawn(move || {
        lower_priority(niceness);
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().thread_name(name).build();
        let _ = done.send(runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(job())));
    })?;
    outcome.await.map_err(|_| anyhow::anyhow!("the {name} panicked"))?
}
