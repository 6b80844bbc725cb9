//! A stored model with its report.

use goeswith_events::ModelNumber;
use goeswith_model::training::report::Report;
use serde::Serialize;
use utoipa::ToSchema;

use crate::catalog::{CatalogMeta, ModelRecord, ModelState};

/// A model as the API and the command line show it.
#[derive(Debug, Serialize, ToSchema)]
pub struct ModelSummary {
    pub number: ModelNumber,
    #[schema(value_type = String, format = DateTime)]
    pub created: jiff::Timestamp,
    pub state: ModelState,
    /// Why it did not go live by itself.
    pub reason: Option<String>,
    /// Whether it can be activated, previewed and exported.
    pub has_file: bool,
    #[serde(flatten)]
    pub report: Report,
}

impl ModelSummary {
    pub fn new(record: ModelRecord, meta: &CatalogMeta) -> crate::fault::Result<Self> {
        let state = meta.state_of(&record);
        let ModelRecord { number, created, refusal, report, has_file } = record;
        let mut report: Report = serde_json::from_value(report)?;
        report.data.sketch.clear();
        Ok(Self { number, created, state, reason: refusal, has_file, report })
    }
}
