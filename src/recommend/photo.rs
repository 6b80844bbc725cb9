//! What goes with a photo that is not in the catalog.

use bytes::Bytes;
use futures::future::OptionFuture;
use goeswith_events::{Category, Features, Hit};
use goeswith_model::ranking::resolve;
use goeswith_vision::{DecodeCost, Frame};
use tokio::sync::{Mutex, Semaphore};
use tokio::task::spawn_blocking;

use super::check::ChosenModel;
use super::{MatchesRequest, PhotoMatches, QueryError, Recommender};
use crate::fault::Fault;
use crate::limit::{ConcurrencyLimit, Permit};

const WAITING: usize = 32;

/// Decoding may take hundreds of megabytes and some seconds, so photos queue, but only behind those of their own size.
pub struct PhotoLimits {
    /// For each [`DecodeCost`].
    decoders: [ConcurrencyLimit; 3],
    headers: Semaphore,
    /// The networks take every core.
    extractor: Mutex<()>,
}

impl Default for PhotoLimits {
    fn default() -> Self {
        Self {
            decoders: std::array::from_fn(|_| ConcurrencyLimit::new(1, WAITING)),
            headers: Semaphore::new(2),
            extractor: Mutex::default(),
        }
    }
}

impl Recommender {
    /// The request has no items. Without a `category`, the photo's is guessed as an item's is.
    pub async fn photo_matches(
        &self,
        file: Bytes,
        category: Option<Category>,
        request: MatchesRequest,
    ) -> Result<PhotoMatches, QueryError> {
        let category = OptionFuture::from(category.map(|name| self.category_named(name))).await.transpose()?;
        let checked = self.check_matches(&request).await?;
        let (frame, decoder) = self.decode(file).await?;
        let features = self.extract(&checked.chosen, frame, decoder).await?;
        let photo = self.resolve_photo(&checked.chosen, features, category).await?;
        let category = photo.point.category.clone();
        Ok(PhotoMatches { category, found: self.rank_matches(&request, checked, vec![photo], Vec::new()).await? })
    }

    /// Also returns the decoder's permit, which keeps the next photo of its size waiting.
    async fn decode(&self, file: Bytes) -> Result<(Frame, Permit), QueryError> {
        let reading = self.photo_limits.headers.acquire().await;
        let (cost, file) = spawn_blocking(move || (DecodeCost::of(&file), file)).await.map_err(Fault::from)?;
        drop(reading);
        let permit = self.photo_limits.decoders[cost as usize].acquire().await?;
        let decode = move || (Frame::decode(&file), permit);
        let (frame, permit) = match cost {
            DecodeCost::Large => self.scheduler.low_priority.run(decode).await?,
            _ => spawn_blocking(decode).await.map_err(Fault::from)?,
        };
        match frame {
            Ok(frame) => Ok((frame, permit)),
            Err(error) if error.is_transient() => Err(Fault::outage(error).into()),
            Err(error) => Err(QueryError::Invalid(format!("The photo cannot be used: {error}."))),
        }
    }

    async fn extract(&self, chosen: &ChosenModel, frame: Frame, decoder: Permit) -> Result<Features, Fault> {
        let _only_one = self.photo_limits.extractor.lock().await;
        drop(decoder);
        let extractors = self.inference.extractors_for(chosen.number, &chosen.model).await?;
        Ok(spawn_blocking(move || extractors.extract(&[frame])).await??.remove(0))
    }

    async fn resolve_photo(
        &self,
        chosen: &ChosenModel,
        features: Features,
        category: Option<Category>,
    ) -> Result<Hit, Fault> {
        let (found, wearer) = self.inference.classify_photo(category.clone(), features.clone()).await?;
        let guess = found.guess.map(|(guess, _)| self.category_rules.find(guess.as_str()).cloned().unwrap_or(guess));
        let category = category.or(guess).expect("what is not given is guessed");
        let model = chosen.model.clone();
        Ok(spawn_blocking(move || resolve::photo(&model, features, category, found.kind, wearer)).await??)
    }
}
