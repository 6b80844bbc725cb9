//! How many photos each host is asked for at once, and when it is left alone.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::photo::Overload;

/// A host's window starts at this, and grows by one with each answer.
const FIRST_WINDOW: usize = 4;
/// All hosts together get this many times the largest window.
const TOTAL_WINDOWS: usize = 8;
/// When those are all taken, a host that is not failing may still have one fetch, out of this many.
const SPARE_FETCHES: usize = 512;
const FAILURES_BEFORE_PAUSE: u32 = 8;
const MAX_BACKOFF: Duration = Duration::from_secs(60);
const MAX_RETRY_AFTER: Duration = Duration::from_hours(24);
const REMEMBERED_FOR: Duration = Duration::from_mins(10);

struct Host {
    in_flight: usize,
    window: usize,
    /// Failures and pauses are counted from its last answer.
    failures: u32,
    pauses: u32,
    /// When its last fetch ended, or when its pause ends.
    idle_from: Instant,
}

pub struct Hosts {
    max_window: usize,
    in_flight: usize,
    by_name: HashMap<String, Host>,
}

impl Hosts {
    pub fn new(max_window: usize) -> Self {
        Self { max_window, in_flight: 0, by_name: HashMap::new() }
    }

    /// Those that answer come first, and then those with the fewest fetches.
    pub fn sort(&mut self, names: &mut [String]) {
        self.by_name.retain(|_, host| host.in_flight > 0 || host.idle_from.elapsed() < REMEMBERED_FOR);
        names.sort_by_key(|name| self.by_name.get(name).map(|host| (host.failures > 0, host.in_flight)));
    }

    /// How many more fetches from it may start.
    pub fn free_slots(&self, name: &str) -> usize {
        let (window, in_flight, failures) = match self.by_name.get(name) {
            Some(host) => (host.window, host.in_flight, host.failures),
            None => (FIRST_WINDOW.min(self.max_window), 0, 0),
        };
        let shared = TOTAL_WINDOWS * self.max_window;
        let has_spare = in_flight == 0 && failures == 0 && self.in_flight < shared + SPARE_FETCHES;
        window.saturating_sub(in_flight).min(shared.saturating_sub(self.in_flight)).max(usize::from(has_spare))
    }

    pub fn started(&mut self, name: &str) {
        let window = FIRST_WINDOW.min(self.max_window);
        let new = || Host { in_flight: 0, window, failures: 0, pauses: 0, idle_from: Instant::now() };
        self.by_name.entry(name.to_owned()).or_insert_with(new).in_flight += 1;
        self.in_flight += 1;
    }

    /// Returns how long the host is to be paused, if at all.
    pub fn ended(&mut self, name: &str, overload: Option<Overload>) -> Option<Duration> {
        let host = self.by_name.get_mut(name).expect("it has a fetch in flight");
        host.in_flight -= 1;
        self.in_flight -= 1;
        let now = Instant::now();
        let is_paused = now < host.idle_from;
        host.idle_from = host.idle_from.max(now);
        // A fetch that began before the pause is ignored, unless it has a Retry-After.
        if is_paused && !matches!(overload, Some(Overload::Throttled(Some(_)))) {
            return None;
        }
        let backoff = Duration::from_secs(2 << host.pauses.min(10)).min(MAX_BACKOFF);
        let pause = match overload {
            None => {
                host.failures = 0;
                host.pauses = 0;
                host.window = self.max_window.min(host.window + 1);
                return None;
            }
            Some(Overload::Down) => {
                host.failures += 1;
                host.window = (host.window / 2).max(FIRST_WINDOW.min(self.max_window));
                if host.failures < FAILURES_BEFORE_PAUSE {
                    return None;
                }
                backoff
            }
            Some(Overload::Throttled(retry_after)) => {
                host.window = 1;
                retry_after.map_or(backoff, |retry_after| retry_after.clamp(Duration::from_secs(1), MAX_RETRY_AFTER))
            }
        };
        host.pauses += u32::from(!is_paused);
        host.idle_from = host.idle_from.max(now + pause);
        Some(pause)
    }
}
