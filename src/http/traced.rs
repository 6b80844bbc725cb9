//! Adds a trace to a reply, so that a shop's own front end can send feedback.

use goeswith_events::ItemId;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Problem;
use crate::recommend::{Looks, Matches, PhotoMatches, Placement};
use crate::trace::{Signer, Trace};

/// Any other parameter is ignored.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TraceParameters {
    /// The name under which reports count this reply's feedback. It changes nothing else.
    #[param(default = "api")]
    pub placement: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct TracedMatches {
    #[serde(flatten)]
    reply: Matches,
    /// For feedback about this reply.
    trace: String,
}

#[derive(Serialize, ToSchema)]
pub struct TracedLooks {
    #[serde(flatten)]
    reply: Looks,
    /// For feedback about this reply.
    trace: String,
}

#[derive(Serialize, ToSchema)]
pub struct TracedPhotoMatches {
    #[serde(flatten)]
    pub reply: PhotoMatches,
    /// For feedback about this reply.
    pub trace: String,
}

pub struct Tracer {
    signer: Signer,
    placement: String,
    given: Vec<ItemId>,
}

impl Tracer {
    pub fn new(signer: Signer, parameters: TraceParameters, given: &[ItemId]) -> Result<Self, Problem> {
        let placement = parameters.placement.unwrap_or_else(|| "api".to_owned());
        Placement::check_name(&placement).map_err(|problem| Problem::bad_request(format!("placement: {problem}")))?;
        Ok(Self { signer, placement, given: given.to_vec() })
    }

    pub fn sign(&self, reply: &Matches) -> String {
        self.signer.sign(&Trace::new(&self.placement, Some(reply.model), &self.given, &reply.matches))
    }

    pub fn matches(&self, reply: Matches) -> TracedMatches {
        TracedMatches { trace: self.sign(&reply), reply }
    }

    pub fn looks(&self, reply: Looks) -> TracedLooks {
        // Each look starts with the given items that could be used, by their ids and not as they were named.
        let given = self.given.len().saturating_sub(reply.skipped.len());
        let added = reply.looks.iter().flat_map(|look| look.items.iter().skip(given));
        TracedLooks {
            trace: self.signer.sign(&Trace::new(&self.placement, Some(reply.model), &self.given, added)),
            reply,
        }
    }
}
