//! What goes with a photo that is not in the catalog.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::future::OptionFuture;
use tokio::sync::{Mutex, Semaphore};
use tokio::task::spawn_blocking;

use super::{MatchesRequest, PhotoMatches, QueryError, Recommender};
use crate::catalog::EncodedItem;
use crate::event::attributes::Traits;
use crate::event::{Attributes, Category, ItemId};
use crate::fault::Fault;
use crate::gate::{Gate, Turn};
use crate::index::Point;
use crate::model::Subject;
use crate::photo::{Cause, Effort, Frame};
use crate::vision::{Features, Part, cosine};

/// The items that a photo is compared with to tell its category, and how many of the nearest have a vote.
const COMPARED: i64 = 1000;
const VOTERS: usize = 5;

const WAITING: usize = 32;

/// Decoding may take hundreds of megabytes and some seconds, so photos queue, but only behind those of their own size.
pub struct Uploads {
    /// For each [`Effort`].
    decoders: [Gate; 3],
    headers: Semaphore,
    /// VGG-16 takes every core.
    extractor: Mutex<()>,
}

impl Default for Uploads {
    fn default() -> Self {
        Self {
            decoders: std::array::from_fn(|_| Gate::new(1, WAITING)),
            headers: Semaphore::new(2),
            extractor: Mutex::default(),
        }
    }
}

impl Recommender {
    /// The request has no items. Without a `category`, the photo takes that of the items that it looks like.
    pub async fn photo_matches(
        &self,
        file: Bytes,
        category: Option<Category>,
        request: MatchesRequest,
    ) -> Result<PhotoMatches, QueryError> {
        let category = OptionFuture::from(category.map(|name| self.category_named(name))).await.transpose()?;
        let asked = self.check(&request).await?;
        let (frame, queued) = self.decode(file).await?;
        let turn = self.uploads.extractor.lock().await;
        drop(queued);
        let (features, tuned) = self.library.encode(asked.number, &asked.model, frame).await?;
        drop(turn);
        let alike = self.look_alikes(&features).await?;
        let empty = || QueryError::Invalid("No item is encoded yet, so name the photo's category in `of`.".to_owned());
        let category = category.or_else(|| commonest_category(&alike)).ok_or_else(empty)?;
        // No item has this id, so it has no popularity either.
        let id = ItemId::new(uuid::Uuid::nil().to_string()).expect("a UUID is an id");
        let subject = Subject { id: &id, category: &category, features: &features, tuned: tuned.as_ref() };
        let embedding = asked.model.embed(&[subject]).map_err(Fault::from)?.remove(0);
        let point = Point { category: category.clone(), attributes: wearer(&alike), embedding };
        Ok(PhotoMatches { category, found: self.answer(asked, &[&point], Vec::new()).await? })
    }

    /// Also returns its turn, which keeps the next photo of its size waiting.
    async fn decode(&self, file: Bytes) -> Result<(Frame, Turn), QueryError> {
        let reading = self.uploads.headers.acquire().await;
        let (effort, file) = spawn_blocking(move || (Effort::of(&file), file)).await.map_err(Fault::from)?;
        drop(reading);
        let turn = self.uploads.decoders[effort as usize].enter().await?;
        let decode = move || (Frame::decode(&file), turn);
        let (frame, turn) = match effort {
            Effort::Large => self.scheduler.low_priority.run(decode).await?,
            _ => spawn_blocking(decode).await.map_err(Fault::from)?,
        };
        match frame {
            Ok(frame) => Ok((frame, turn)),
            Err(error) if error.cause == Cause::Unavailable => Err(Fault::outage(error).into()),
            Err(error) => Err(QueryError::Invalid(format!("The photo cannot be used: {error}."))),
        }
    }

    /// A few items, the most alike first.
    async fn look_alikes(&self, features: &Features) -> Result<Vec<EncodedItem>, Fault> {
        let (known, look) = (self.catalog.sample_of_items(COMPARED).await?, features.part(Part::Fc7));
        let nearest = move || {
            let mut all =
                Vec::from_iter(known.into_iter().map(|item| (cosine(&look, &item.features.part(Part::Fc7)), item)));
            all.sort_by(|a, b| b.0.total_cmp(&a.0));
            all.into_iter().take(VOTERS).map(|(_, item)| item).collect()
        };
        Ok(spawn_blocking(nearest).await?)
    }
}

fn commonest_category(alike: &[EncodedItem]) -> Option<Category> {
    let mut votes = BTreeMap::<&Category, f64>::new();
    for (rank, item) in (1..).zip(alike) {
        *votes.entry(&item.category).or_default() += 1.0 / f64::from(rank);
    }
    votes.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(category, _)| category.clone())
}

/// An adult, unless nothing that looks like it is for one.
fn wearer(alike: &[EncodedItem]) -> Attributes {
    let (adult, age_group) =
        (Traits::of(&Attributes::new()).age_group, |item: &EncodedItem| Traits::of(&item.attributes).age_group);
    let nearest = alike.first().filter(|_| alike.iter().all(|item| age_group(item) != adult));
    nearest.map(|item| ("age_group".to_owned(), age_group(item).into())).into_iter().collect()
}
