//! Reads the features that a model needs. Any that are not stored yet are made from the thumbnails.

use std::collections::{BTreeSet, HashMap};

use anyhow::anyhow;
use goeswith_events::{Features, ItemId, ModelNumber};
use goeswith_model::{Item, Model, TUNED_EXTRACTOR};
use goeswith_vision::Frame;
use tokio::task::spawn_blocking;

use super::{Extractors, Inference};
use crate::catalog::EncodedItem;
use crate::fault::{Fault, Result};
use crate::photo::PhotoHash;
use crate::workers::Workers;

/// Below serving, above training.
const NICENESS: i32 = 10;

type ByPhoto = HashMap<PhotoHash, Features>;

impl Inference {
    /// All that `model` reads of each photo. A photo that no item has any more is left out.
    pub async fn features(&self, number: ModelNumber, model: &Model, photos: &[&PhotoHash]) -> Result<ByPhoto> {
        self.load_or_extract_features(&model.extractors(), Some((number, model)), photos).await
    }

    /// The same, of the named `extractors`, which all models share.
    pub async fn shared_features(&self, extractors: &[&'static str], photos: &[&PhotoHash]) -> Result<ByPhoto> {
        self.load_or_extract_features(extractors, None, photos).await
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
            let photos = Vec::from_iter(waiting.iter().map(|item| &item.photo));
            let found = self.load_or_extract_features(extractors, model, &photos).await?;
            let mut replaced = HashMap::new();
            for EncodedItem { id, category, attributes, photo, .. } in waiting {
                match found.get(&photo) {
                    Some(features) => items.push(Item { id, category, attributes, features: features.clone() }),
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
        let workers = self.workers.get_or_try_init(async || Workers::new("thumbnails", NICENESS)).await?;
        for photos in photos.chunks(extractor.batch_size()) {
            let (photos, frames): (Vec<_>, Vec<_>) = self.frames(photos).await?.into_iter().unzip();
            let extractor = extractor.clone();
            let features = workers.run(move || extractor.extract(&frames)).await??;
            self.catalog.add_features(owner, &Vec::from_iter(photos.iter().zip(&features))).await?;
        }
        Ok(())
    }
}
