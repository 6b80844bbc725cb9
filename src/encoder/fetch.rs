//! Fetches and decodes one photo.

use std::time::Instant;

use goeswith_vision::{DecodeCost, Frame};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use crate::catalog::Claim;
use crate::photo::{Cause, Fetcher, PhotoError, PhotoHash};
use crate::telemetry;
use crate::workers::cores;

/// A large photo takes hundreds of megabytes and some seconds to decode, so such photos leave room for others.
pub struct Decoders {
    any: Semaphore,
    large: Semaphore,
}

impl Default for Decoders {
    fn default() -> Self {
        Self { any: Semaphore::new(cores()), large: Semaphore::new(cores().div_ceil(2)) }
    }
}

pub async fn fetch(fetcher: &Fetcher, decoders: &Decoders, claim: &Claim) -> Result<(PhotoHash, Frame), PhotoError> {
    let started = Instant::now();
    let bytes = fetcher.fetch(&claim.photo).await?;
    telemetry::stage_done("fetch", started);
    let failed = |_| Cause::Invalid.because("the photo made the decoder fail");
    let permit = decoders.any.acquire().await;
    let (cost, bytes) = spawn_blocking(move || (DecodeCost::of(&bytes), bytes)).await.map_err(failed)?;
    let _permits = if cost == DecodeCost::Large {
        // Not held while it waits, or small photos would wait too.
        drop(permit);
        (Some(decoders.large.acquire().await), decoders.any.acquire().await)
    } else {
        (None, permit)
    };
    let decode = move || {
        let started = Instant::now();
        let decoded = (PhotoHash::of(&bytes), Frame::decode(&bytes)?);
        telemetry::stage_done("decode", started);
        Ok(decoded)
    };
    spawn_blocking(decode).await.map_err(failed)?
}
