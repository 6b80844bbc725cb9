//! A trace says what a reply showed. It is signed, so that feedback about that reply can be believed.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use goeswith_events::{Category, ItemId, ModelNumber};
use serde::{Deserialize, Serialize};

use crate::recommend::{Match, Reason};

const SIGNATURE_BYTES: usize = 16;

/// It has no time and no visitor, so that all who get a reply get the same, and it can be cached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    #[serde(rename = "p")]
    pub placement: String,
    #[serde(rename = "m")]
    pub model: Option<ModelNumber>,
    /// The page's own item, unless that is a cart or is not known.
    #[serde(rename = "q")]
    pub query: Option<ItemId>,
    /// In the order of the reply.
    #[serde(rename = "i")]
    pub items: Vec<TracedItem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TracedItem(pub ItemId, pub Category, pub Reason);

impl From<&Match> for TracedItem {
    fn from(found: &Match) -> Self {
        Self(found.id.clone(), found.category.clone(), found.reason)
    }
}

#[derive(Clone, Copy)]
pub struct Signer(pub [u8; 32]);

impl Signer {
    pub fn sign(&self, trace: &Trace) -> String {
        let json = serde_json::to_vec(trace).expect("a trace is JSON");
        let signature = blake3::keyed_hash(&self.0, &json);
        BASE64_URL_SAFE_NO_PAD.encode([&signature.as_bytes()[..SIGNATURE_BYTES], &json].concat())
    }
}
