//! Reads the features that a model needs. Any that are not stored yet are made from the thumbnails.

use std::collections::{BTreeSet, HashMap};

use anyhow::anyhow;
use goeswith_events::{Attributes, Features, ItemId, ModelNumber, description};
use goeswith_model::{Item, Model, Part, TUNED_EXTRACTOR};
use goeswith_vision::Frame;
use tokio::task::spawn_blocking;

use super::{Extractors, Inference};
use crate::catalog::EncodedItem;
use crate::fault::{Fault, Result};
use crate::photo::PhotoHash;

/// What an item's features are made from.
pub type Content<'a> = (&'a PhotoHash, &'a Attributes);
type ByPhoto = HashMap<PhotoHash, Features>;

impl Inference {
    /// All that `model` reads of each item, given its photo and attributes. `None` if no item has that photo any more.
    pub async fn features(
        &self,
        number: ModelNumber,
        model: &Model,
        items: &[Content<'_>],
    ) -> Result<Vec<Option<Features>>> {
        self.features_of(&model.extractors(), Some((number, model)), items).await
    }

    /// The same, of the named `extractors`, which all models share.
    pub async fn shared_features(
        &self,
        extractors: &[&'static str],
        items: &[Content<'_>],
    ) -> Result<Vec<Option<Features>>> {
        self.features_of(extractors, None, items).await
    }

    async fn features_of(
        &self,
        extractors: &[&'static str],
        model: Option<(ModelNumber, &Model)>,
        items: &[Content<'_>],
    ) -> Result<Vec<Option<Features>>> {
        let (of_titles, of_photos): (Vec<_>, Vec<_>) =
            extractors.iter().partition(|&&name| name == Part::Title.extractor());
        let photos = Vec::from_iter(items.iter().map(|&(photo, _)| photo));
        let by_photo = self.load_or_extract_features(&of_photos, model, &photos).await?;
        let mut found = Vec::from_iter(photos.into_iter().map(|photo| by_photo.get(photo).cloned()));
        if !of_titles.is_empty() {
            let titles = Vec::from_iter(items.iter().map(|(_, attributes)| description::title(attributes)));
            let by_title = self.title_vectors(titles.iter().flatten().copied().collect()).await?;
            for (features, title) in found.iter_mut().zip(titles) {
                if let Some((features, title)) = features.as_mut().zip(title) {
                    features.insert(Part::Title.extractor(), by_title[title].as_slice());
                }
            }
        }
        Ok(found)
    }

    /// Those of the items that are encoded, deleted ones too, with all that `model` reads.
    pub async fn items(&self, number: ModelNumber, model: &Model, ids: &[&ItemId]) -> Result<Vec<Item>> {
        self.read_items(&model.extractors(), Some((number, model)), ids).await
    }

    /// The same, with the features of the named `extractors`, which all models share.
    pub async fn items_with_shared_features(&self, extractors: &[&'static str], ids: &[&ItemId]) -> Result<Vec<Item>> {
        self.read_items(extractors, None, ids).await
    }

    async fn read_items(
        &self,
        extractors: &[&'static str],
        model: Option<(ModelNumber, &Model)>,
        ids: &[&ItemId],
    ) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        let mut waiting = self.catalog.encoded_items(ids).await?;
        while !waiting.is_empty() {
            let contents = Vec::from_iter(waiting.iter().map(|item| (&item.photo, &item.attributes)));
            let found = self.features_of(extractors, model, &contents).await?;
            let mut replaced = HashMap::new();
            for (EncodedItem { id, category, kind, attributes, photo, .. }, features) in waiting.into_iter().zip(found)
            {
                match features {
                    Some(features) => items.push(Item { id, category, kind, attributes, features }),
                    None => {
                        replaced.insert(id, photo);
                    }
                }
            }
            if replaced.is_empty() {
                break;
            }
            // Their photos changed between the two reads.
            waiting = self.catalog.encoded_items(&Vec::from_iter(replaced.keys())).await?;
            waiting.retain(|item| replaced[&item.id] != item.photo);
        }
        Ok(items)
    }

    /// The decoded thumbnails of those `photos` that are still stored.
    pub async fn frames(&self, photos: &[&PhotoHash]) -> Result<Vec<(PhotoHash, Frame)>> {
        let thumbnails = self.catalog.thumbnails(photos).await?;
        let decode = |(photo, jpeg): (PhotoHash, Vec<u8>)| match Frame::decode(&jpeg) {
            Ok(frame) => Ok((photo, frame)),
            Err(error) => Err(Fault::Fatal(anyhow!("a thumbnail in the catalog is damaged: {error}"))),
        };
        spawn_blocking(move || thumbnails.into_iter().map(decode).collect()).await?
    }

    async fn load_or_extract_features(
        &self,
        extractors: &[&'static str],
        model: Option<(ModelNumber, &Model)>,
        photos: &[&PhotoHash],
    ) -> Result<ByPhoto> {
        let photos = Vec::from_iter(BTreeSet::from_iter(photos.iter().copied()));
        let number = model.map_or(ModelNumber::UNTRAINED, |(number, _)| number);
        let mut found = self.catalog.features(extractors, number, &photos).await?;
        let mut has_added = false;
        for &name in extractors {
            let lacks_it = |photo: &&PhotoHash| found.get(*photo).is_none_or(|features| features.get(name).is_none());
            let missing = Vec::from_iter(photos.iter().copied().filter(lacks_it));
            if missing.is_empty() {
                continue;
            }
            // A photo that has just been dropped is no reason to load a network.
            let missing = self.catalog.known_photos(&missing).await?;
            if missing.is_empty() {
                continue;
            }
            let (extractor, owner) = match model.and_then(|(_, model)| model.tuned_reranker()) {
                Some(metric) if name == TUNED_EXTRACTOR => (self.tuned_extractor(number, metric).await?, Some(number)),
                _ => (self.extractor_named(name).await?, None),
            };
            self.extract_and_store(&extractor, owner, &Vec::from_iter(&missing)).await?;
            has_added = true;
        }
        if has_added {
            found = self.catalog.features(extractors, number, &photos).await?;
        }
        found.retain(|_, features| extractors.iter().all(|name| features.get(name).is_some()));
        Ok(found)
    }

    async fn extract_and_store(
        &self,
        extractor: &Extractors,
        owner: Option<ModelNumber>,
        photos: &[&PhotoHash],
    ) -> Result<()> {
        let workers = self.background_workers().await?;
        for photos in photos.chunks(extractor.batch_size()) {
            let (photos, frames): (Vec<_>, Vec<_>) = self.frames(photos).await?.into_iter().unzip();
            let extractor = extractor.clone();
            let features = workers.run(move || extractor.extract(&frames)).await??;
            self.catalog.add_features(owner, &Vec::from_iter(photos.iter().zip(&features))).await?;
        }
        Ok(())
    }
}
