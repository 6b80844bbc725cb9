//! Validates as the product is used: the query is an item that the model has never seen, and its
//! match must stand out from the rest of its own category.

mod baselines;
mod figures;
pub mod gate;
mod holdout;
mod pages;
mod separation;

use goeswith_events::ModelNumber;

pub use self::holdout::Holdout;
pub use self::pages::{PAGE_LENGTH, Pages, query_for};
pub use self::separation::Separation;
use super::report::Figures;
use super::training_set::Split;
use super::{Context, TrainingSet};
use crate::Result;

/// The figures on the gate part of a stored model's validation model, and then those of the baselines.
pub fn evaluate(context: Context, set: &TrainingSet, number: ModelNumber) -> Result<Vec<(String, Figures)>> {
    context.monitor.begin("evaluating");
    let holdout = Holdout::load(context, set, &set.graph(|_| true))?;
    let model = context.validation_model(number)?;
    let mut rows = vec![(format!("model {number}"), holdout.figures(&model, &holdout.embed(context, &model)?)?)];
    let baselines = baselines::all(&holdout, &set.graph(|split| split == Split::Training))?;
    for (step, baseline) in context.steps(baselines.len()).zip(baselines) {
        step?;
        rows.push((baseline.name.to_owned(), holdout.figures(&baseline.model, &baseline.points)?));
    }
    Ok(rows)
}
