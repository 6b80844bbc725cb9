//! From a photo's bytes to pixels, and from pixels to named features.

mod colour;
mod compute;
mod device_choice;
mod error;
mod extractor;
pub mod photo;
mod settings;
pub mod siglip2;
pub mod vgg16;

pub use compute::Compute;
pub use device_choice::DeviceChoice;
pub use error::{Error, Result};
pub use extractor::{Download, Extractor, Registration};
pub use photo::{DecodeCost, DecodeError, Frame, SIDE};
pub use settings::{NetworkChoice, Settings};

/// Every photo goes through each of these.
pub const EXTRACTORS: &[Registration] = &[vgg16::REGISTRATION, colour::REGISTRATION];
