//! What is stored with a model about how it was made and how good it is.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::training::settings::Method;
use goeswith_events::ModelNumber;

/// Whatever a run did not reach is absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Report {
    /// Absent for a model that has learned from no outfit.
    pub method: Option<Method>,
    pub seconds: f64,
    pub data: DataReport,
    /// The validation model's figures on the gate part.
    pub validation: Option<Figures>,
    /// Against the model that was live, and against model 0.
    pub comparisons: Vec<Comparison>,
    /// For `critic`, `untrained` (the prior), `popularity` and `metric`: the weights that the tuning part chose from.
    pub weights: BTreeMap<String, Tuned>,
    /// The attributes that the model reads, because they describe the garment. Only the write token sees them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<String>,
    /// For `style`, `metric` and `fine_tune`: the validation model's training.
    pub curves: BTreeMap<String, Vec<CurvePoint>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct DataReport {
    pub encoded_items: usize,
    pub categories: usize,
    pub curated_pairs: usize,
    pub order_pairs: usize,
    /// Whether photos were still waiting to be encoded.
    pub during_backfill: bool,
    pub has_siglip2: bool,
    /// The lowest hashes of the pairs, which tell how much has changed since.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(ignore)]
    pub sketch: Vec<u32>,
}

impl DataReport {
    pub fn pairs(&self) -> usize {
        self.curated_pairs + self.order_pairs
    }
}

/// How well the true matches of held-out items are ranked within their own categories.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Figures {
    pub auc: f64,
    /// For K of 3, 7, 10 and 12.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub recall: BTreeMap<usize, f64>,
    /// Recall at K over that of chance.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub lift: BTreeMap<usize, f64>,
    /// How often an outfit's missing item is told from three others of its category.
    pub fill_in_the_blank: Option<f64>,
    /// The share of the candidates that are in some top 10.
    pub coverage: f64,
    #[serde(default)]
    pub pages: Option<PageFigures>,
    pub queries: usize,
    pub pairs: usize,
}

/// Of the ten matches that a request with no option gets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PageFigures {
    /// The share of the true matches that are on their query's page.
    pub recall: f64,
    /// The share of the pages that the commonest item is on.
    pub most_shown: f64,
    /// Their mean length.
    pub filled: f64,
}

/// A figure on the gate part less the other model's, and where 95% of paired-bootstrap gains lie.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Gain {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub model: ModelNumber,
    /// This model's AUC on the gate part less the other's.
    pub auc_gain: f64,
    /// Where 95% of paired-bootstrap gains lie.
    pub low: f64,
    pub high: f64,
    #[serde(default)]
    pub page_recall: Option<Gain>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Tuned {
    pub chosen: f64,
    pub tried: Vec<Tried>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Tried {
    pub weight: f64,
    pub auc: f64,
}

/// Losses and estimates are means since the last point.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct CurvePoint {
    pub step: usize,
    pub loss: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wasserstein: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation_auc: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation_loss: Option<f64>,
}
