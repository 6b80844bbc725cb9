//! Limits each caller's rate, in a fixed amount of memory that holds no address.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, SocketAddr};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use axum::http::HeaderMap;
use ipnet::IpNet;

/// Callers that fall in one slot share its allowance.
const SLOTS: usize = 1 << 18;
/// How much of its allowance a caller may save up.
const BURST_NANOS: u64 = 5_000_000_000;

/// The generic cell rate algorithm: each slot holds the time at which its caller's allowance is whole again.
pub struct RateLimit {
    slots: Box<[AtomicU64]>,
    /// `None` if there is no limit.
    nanos_per_request: Option<u64>,
    trusted_proxies: Vec<IpNet>,
    hasher: RandomState,
    started: Instant,
}

#[derive(Clone, Copy)]
pub struct Caller(usize);

impl RateLimit {
    pub fn new(requests_per_second: u32, trusted_proxies: Vec<IpNet>) -> Self {
        Self {
            slots: (0..SLOTS).map(|_| AtomicU64::new(0)).collect(),
            nanos_per_request: 1_000_000_000_u64.checked_div(requests_per_second.into()),
            trusted_proxies,
            hasher: RandomState::new(),
            started: Instant::now(),
        }
    }

    pub fn caller(&self, peer: IpAddr, headers: &HeaderMap) -> Caller {
        let network = match self.address(peer, headers) {
            IpAddr::V4(address) => u128::from(address.to_bits()) << 64,
            // One subscriber has all of a /64.
            IpAddr::V6(address) => address.to_bits() >> 64,
        };
        Caller(self.hasher.hash_one(network) as usize % SLOTS)
    }

    /// Each proxy appends the address that called it, so only the end of the list can be believed.
    fn address(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let lines = headers.get_all("x-forwarded-for").iter().rev().map(|line| line.to_str().unwrap_or_default());
        let mut address = peer.to_canonical();
        for entry in lines.flat_map(|line| line.rsplit(',')).map(str::trim) {
            if !self.trusted_proxies.iter().any(|proxy| proxy.contains(&address)) {
                if self.trusted_proxies.is_empty() {
                    static WARNING: Once = Once::new();
                    let advice = "If it is yours, add it to storefront.trusted_proxies, or its callers count as one";
                    WARNING.call_once(|| tracing::warn!("a request came through a proxy. {advice}"));
                }
                break;
            }
            match entry.parse().or_else(|_| entry.parse().map(|with_port: SocketAddr| with_port.ip())) {
                Ok(earlier) => address = IpAddr::to_canonical(&earlier),
                Err(_) => break,
            }
        }
        address
    }

    /// Whether the caller has that many `requests` left, which are then spent.
    pub fn allows(&self, Caller(slot): Caller, requests: u64) -> bool {
        let Some(nanos_per_request) = self.nanos_per_request else { return true };
        let now = self.started.elapsed().as_nanos() as u64;
        let spend =
            |whole_at: u64| (whole_at < now + BURST_NANOS).then(|| whole_at.max(now) + requests * nanos_per_request);
        self.slots[slot].try_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trusted_proxies_say_who_the_caller_is() {
        let limit = RateLimit::new(1, vec!["10.0.0.0/8".parse().unwrap()]);
        for (peer, forwarded, expected) in [
            ("192.0.2.1", "192.0.2.9", "192.0.2.1"),
            ("10.0.0.1", "192.0.2.7, 192.0.2.9, 10.0.0.2", "192.0.2.9"),
            ("::ffff:10.0.0.1", "192.0.2.9:5000", "192.0.2.9"),
            ("10.0.0.1", "192.0.2.9, unknown", "10.0.0.1"),
        ] {
            let headers = HeaderMap::from_iter([("x-forwarded-for".parse().unwrap(), forwarded.parse().unwrap())]);
            assert_eq!(limit.address(peer.parse().unwrap(), &headers).to_string(), expected, "{forwarded}");
        }
    }
}
