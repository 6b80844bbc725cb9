//! How this process's loops are doing, for the health checks.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use utoipa::ToSchema;

/// One batch, training step or call to a service never takes this long.
const STUCK_AFTER: Duration = Duration::from_mins(15);
/// Longer than the longest pause between two attempts.
const WAITING_FOR: Duration = Duration::from_secs(20);

static HEARTBEATS: Mutex<BTreeMap<&str, Heartbeat>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoopState {
    Starting,
    /// Or idle, or standing by while another process holds the job.
    Working,
    /// For a service or the disk to come back.
    Waiting,
    Stuck,
}

impl fmt::Display for LoopState {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Default)]
struct Heartbeat {
    has_started: bool,
    failed: Option<Instant>,
    /// When each unit of work under way last moved.
    busy: BTreeMap<u64, Instant>,
}

impl Heartbeat {
    fn state(&self, now: Instant) -> LoopState {
        match self {
            _ if self.busy.values().any(|&since| now - since > STUCK_AFTER) => LoopState::Stuck,
            Self { failed: Some(failed), .. } if now - *failed < WAITING_FOR => LoopState::Waiting,
            Self { has_started: true, .. } => LoopState::Working,
            _ => LoopState::Starting,
        }
    }
}

fn heartbeats() -> MutexGuard<'static, BTreeMap<&'static str, Heartbeat>> {
    HEARTBEATS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Only the loops that have been announced count.
fn update(part: &str, change: impl FnOnce(&mut Heartbeat)) {
    heartbeats().get_mut(part).map(change);
}

pub fn starting(part: &'static str) {
    heartbeats().entry(part).or_default();
}

pub fn started(part: &'static str) {
    heartbeats().entry(part).or_default().has_started = true;
}

pub fn failed(part: &str) {
    update(part, |heartbeat| heartbeat.failed = Some(Instant::now()));
}

pub fn recovered(part: &str) {
    update(part, |heartbeat| heartbeat.failed = None);
}

pub fn states() -> BTreeMap<&'static str, LoopState> {
    let now = Instant::now();
    heartbeats().iter().map(|(&part, heartbeat)| (part, heartbeat.state(now))).collect()
}

/// A unit of work, until it is dropped.
pub struct Busy(&'static str, u64);

pub fn busy(part: &'static str) -> Busy {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let busy = Busy(part, NEXT.fetch_add(1, Ordering::Relaxed));
    busy.renew();
    busy
}

impl Busy {
    pub fn renew(&self) {
        update(self.0, |heartbeat| _ = heartbeat.busy.insert(self.1, Instant::now()));
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        update(self.0, |heartbeat| _ = heartbeat.busy.remove(&self.1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_work_that_has_stopped_moving_is_stuck() {
        let in_an_hour = || heartbeats()["loop"].state(Instant::now() + Duration::from_hours(1));
        started("loop");
        let work = busy("loop");
        assert_eq!((states()["loop"], in_an_hour()), (LoopState::Working, LoopState::Stuck));
        drop(work);
        failed("loop");
        assert_eq!((states()["loop"], in_an_hour()), (LoopState::Waiting, LoopState::Working));
    }
}
