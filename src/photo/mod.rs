//! Fetches photos, and says why one cannot be used.

mod address;
mod client;
mod fetch;

use std::fmt;
use std::time::Duration;

pub use address::AllowedHosts;
pub use client::{GuardedClient, next_chunk};
pub use fetch::Fetcher;
use goeswith_vision::DecodeError;

/// Identifies a photo by its bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PhotoHash(pub String);

impl PhotoHash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).to_hex().to_string())
    }
}

/// Most hosts put a signature in the query, but image services put it in a folder's name.
pub fn may_have_signed_path(url: &url::Url) -> bool {
    let mut folders = url.path_segments().into_iter().flatten().rev().skip(1);
    folders.any(|folder| folder.starts_with("s--") || folder.len() >= 22)
}

/// Why there is no photo, in words for the shop.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{reason}")]
pub struct PhotoError {
    pub cause: Cause,
    pub reason: String,
    pub overload: Option<Overload>,
}

impl From<DecodeError> for PhotoError {
    fn from(error: DecodeError) -> Self {
        if error.is_transient() { Cause::Unavailable } else { Cause::Invalid }.because(error)
    }
}

/// A sign that a host should be asked for less.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overload {
    /// It did not deliver in time, could not be reached, or its gateway says so.
    Down,
    /// It said so, and perhaps for how long.
    Throttled(Option<Duration>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The host or disk did not deliver this time. The only cause that does not fail the item.
    Unavailable,
    Missing,
    /// The settings do not allow it.
    Refused,
    Invalid,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unavailable => "unavailable",
            Self::Missing => "missing",
            Self::Refused => "refused",
            Self::Invalid => "invalid",
        }
    }

    pub fn because(self, reason: impl fmt::Display) -> PhotoError {
        PhotoError { cause: self, reason: reason.to_string(), overload: None }
    }
}
