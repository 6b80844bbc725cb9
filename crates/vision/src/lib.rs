//! From a photo's bytes to pixels, and from pixels and text to named features.

mod colour;
mod compute;
mod cpu;
mod device_choice;
mod error;
mod extractor;
mod mapped;
pub mod photo;
mod settings;
pub mod siglip2;
pub mod vgg16;

pub use compute::Compute;
pub use device_choice::DeviceChoice;
pub use error::{Error, Result};
pub use extractor::{Download, Extractor, Registration};
pub use photo::{DecodeCost, DecodeError, Frame, SIDE};
pub use settings::{Backbone, Backbones, NetworkChoice, Settings};

/// Every photo goes through each of these that is on.
pub const EXTRACTORS: &[Registration] = &[vgg16::REGISTRATION, colour::REGISTRATION, siglip2::REGISTRATION];
