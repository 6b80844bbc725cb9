//! From a file's bytes to the pixels that extractors see.

mod avif;
pub mod child_process;
mod colour;
mod decode;
mod decode_cost;
mod frame;
mod yuv_image;

pub use decode_cost::DecodeCost;
pub use frame::{Frame, SIDE};

/// A part of every fingerprint. It changes if a photo's frame does.
pub(crate) const FRAME_VERSION: &str = "frame:1";

/// Why a file gave no frame, in words for the shop.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DecodeError {
    #[error("{0}")]
    Invalid(String),
    /// The decoder could not be started.
    #[error("{0}")]
    Unavailable(String),
}

impl DecodeError {
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable(_))
    }
}
