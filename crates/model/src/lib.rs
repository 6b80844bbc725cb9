//! From features to style vectors, scores, pages and looks, and the training that makes a model.
//!
//! It reads no database and no index itself: callers hand it data through traits.

mod backward;
pub mod classify;
mod error;
mod file;
mod generators;
mod input;
mod metric;
mod model;
mod params;
mod part;
pub mod ranking;
pub mod shop;
mod steering;
pub mod training;
mod untrained;
mod vectors;
mod vocabulary;

pub use error::{Error, Result};
pub use generators::Generators;
pub use goeswith_events::Features;
pub use input::{InputMap, Projection};
pub use metric::{Filters, METRIC_LAYERS, Merge, MetricNet};
pub use model::{Calibration, Item, Model, Subject, Tower};
pub use params::Params;
pub use part::{Part, TUNED_EXTRACTOR};
pub use steering::Steering;
pub use vocabulary::Vocabulary;
