//! A trace says what a reply showed. It is signed, so that feedback about that reply can be believed.

use std::collections::HashSet;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use goeswith_events::{Category, ItemId, ModelNumber};
use serde::{Deserialize, Serialize};

use crate::experiment::Arm;
use crate::recommend::{Match, Reason};

const SIGNATURE_BYTES: usize = 16;
/// Of a longer reply, it names the first.
const MAX_ITEMS: usize = 200;

/// It has no time and no visitor, so that all who get a reply get the same, and it can be cached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    #[serde(rename = "p")]
    pub placement: String,
    /// `None` if nothing was ranked.
    #[serde(rename = "m")]
    pub model: Option<ModelNumber>,
    /// The page's own item, unless that is a cart or is not known.
    #[serde(rename = "q")]
    pub query: Option<ItemId>,
    /// In the order of the reply.
    #[serde(rename = "i")]
    pub items: Vec<TracedItem>,
    /// An experiment's id, and the arm of it that the reply is.
    #[serde(rename = "e", default, skip_serializing_if = "Option::is_none")]
    pub arm: Option<(i64, Arm)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TracedItem(pub ItemId, pub Category, pub Reason);

impl Trace {
    /// Of a reply that shows these `matches` for the `given` items.
    pub fn new<'a>(
        placement: &str,
        model: Option<ModelNumber>,
        given: &[ItemId],
        matches: impl IntoIterator<Item = &'a Match>,
    ) -> Self {
        // Several looks may share an item.
        let mut seen = HashSet::<_>::from_iter(given);
        let suggested = matches.into_iter().filter(|found| seen.insert(&found.id)).take(MAX_ITEMS);
        Self {
            placement: placement.to_owned(),
            model,
            // The reply for an item that cannot be used must not depend on which it is.
            query: if let ([only], Some(_)) = (given, model) { Some(only.clone()) } else { None },
            items: suggested.map(|found| TracedItem(found.id.clone(), found.category.clone(), found.reason)).collect(),
            arm: None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Signer(pub [u8; 32]);

impl Signer {
    pub fn sign(&self, trace: &Trace) -> String {
        let mut json = serde_json::to_vec(trace).expect("a trace is JSON");
        let hash = blake3::keyed_hash(&self.0, &json);
        let signature = &hash.as_bytes()[..SIGNATURE_BYTES];
        self.mask(signature, &mut json);
        BASE64_URL_SAFE_NO_PAD.encode([signature, &json].concat())
    }

    /// Hides the text, or shows it again, since strangers must not read what is pinned or bought together. This is the
    /// SIV construction: the signature is the nonce. No JSON starts as the key stream's input does.
    fn mask(&self, signature: &[u8], text: &mut [u8]) {
        let mut stream = vec![0; text.len()];
        blake3::Hasher::new_keyed(&self.0).update(b"mask").update(signature).finalize_xof().fill(&mut stream);
        text.iter_mut().zip(stream).for_each(|(byte, key)| *byte ^= key);
    }

    /// `None` unless this key signed it. No two texts stand for one trace, since the base64 must be canonical.
    pub fn verify(&self, signed: &str) -> Option<Trace> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(signed).ok()?;
        let (signature, json) = bytes.split_at_mut_checked(SIGNATURE_BYTES)?;
        self.mask(signature, json);
        let expected = blake3::keyed_hash(&self.0, json);
        let mut claimed = *expected.as_bytes();
        claimed[..SIGNATURE_BYTES].copy_from_slice(signature);
        // Hashes compare in constant time.
        (expected == claimed).then(|| serde_json::from_slice(json).ok())?
    }
}
