//! From features and outfits to a model, and the figures that say how good it is.

mod components;
mod context;
mod exposure;
mod gradients;
mod inputs;
mod metric;
mod prior;
mod random;
pub mod report;
mod run;
pub mod schedule;
pub mod settings;
mod style;
mod supervised;
mod training_set;
mod validation;
mod words;

pub use self::context::{Backbone, Context, DataSource, Monitor, TunedExtractor};
pub use self::run::{Trained, train};
pub use self::training_set::TrainingSet;
pub use self::validation::evaluate;
use crate::{Error, Result};

/// Fewer pairs than this teach nothing that could be validated.
const MIN_PAIRS: usize = 50;
/// Fewer items than this show too little of what is usual in a shop to fit a prior to.
const MIN_ITEMS_FOR_PRIOR: usize = 20;

fn require_finite_loss(loss: f64) -> Result<f64> {
    if !loss.is_finite() {
        return Err(Error::Refused(format!("training diverged to a loss of {loss}: lower the learning rate")));
    }
    Ok(loss)
}
