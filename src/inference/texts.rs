//! SigLIP 2's vectors of titles, which are stored, and of other texts, which are only cached.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use goeswith_events::{Features, ModelNumber};
use goeswith_model::Part;
use goeswith_vision::siglip2::{self, TextTower};
use half::f16;
use half::vec::HalfFloatVecExt;
use tokio::task::spawn_blocking;

use super::{Inference, weights};
use crate::catalog::title_hash;
use crate::fault::{Fault, Result};
use crate::workers::Workers;

/// So that what is done is stored soon.
const TITLES_AT_ONCE: usize = 192;

impl Inference {
    async fn text_tower(&self) -> Result<Arc<TextTower>> {
        let load = async || {
            let file = weights::fetch(siglip2::download(&self.settings)).await?;
            let tokenizer = weights::fetch(siglip2::tokenizer_download(&self.settings)).await?;
            let settings = self.settings.clone();
            let compute = self.compute.clone();
            let loaded = spawn_blocking(move || {
                let tower = TextTower::load(file.as_deref(), tokenizer.as_deref(), &settings, &compute)?;
                Ok::<_, Fault>((tower.fingerprint(), tower))
            });
            let (fingerprint, tower) = loaded.await??;
            self.catalog.require_fingerprint(Part::Title.extractor(), &fingerprint).await?;
            Ok::<_, Fault>(Arc::new(tower))
        };
        self.text_tower.get_or_try_init(load).await.cloned()
    }

    async fn run_text_tower(&self, texts: Vec<String>, workers: &Workers) -> Result<Vec<Vec<f32>>> {
        let tower = self.text_tower().await?;
        Ok(workers.run(move || tower.extract(&texts)).await??)
    }

    /// For a query, on its own `workers`.
    pub async fn text_vector(&self, text: String, workers: &Workers) -> Result<Vec<f32>> {
        let extract = async { Ok::<_, Fault>(self.run_text_tower(vec![text.clone()], workers).await?.remove(0)) };
        Ok(self.text_vectors.try_get_with_by_ref(&text, extract).await?)
    }

    /// One for each text, at the encoder's priority.
    pub async fn text_vectors(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let mut vectors = HashMap::new();
        let mut missing = Vec::new();
        for text in BTreeSet::from_iter(texts) {
            match self.text_vectors.get(text).await {
                Some(vector) => drop(vectors.insert(text.clone(), vector)),
                None => missing.push(text.clone()),
            }
        }
        if !missing.is_empty() {
            let extracted = self.run_text_tower(missing.clone(), self.background_workers().await?).await?;
            for (text, vector) in missing.into_iter().zip(extracted) {
                self.text_vectors.insert(text.clone(), vector.clone()).await;
                vectors.insert(text, vector);
            }
        }
        Ok(texts.iter().map(|text| vectors[text].clone()).collect())
    }

    /// Any that are not stored yet are made and stored.
    pub(super) async fn title_vectors<'a>(&self, titles: BTreeSet<&'a str>) -> Result<HashMap<&'a str, Vec<f16>>> {
        let name = Part::Title.extractor();
        let hashes = Vec::from_iter(titles.iter().map(|title| title_hash(title)));
        let stored = self.catalog.features(&[name], ModelNumber::UNTRAINED, &Vec::from_iter(&hashes)).await?;
        let mut vectors = HashMap::new();
        let mut missing = Vec::new();
        for (title, hash) in titles.into_iter().zip(&hashes) {
            match stored.get(hash).and_then(|features| features.get(name)) {
                Some(vector) => drop(vectors.insert(title, vector.to_vec())),
                None => missing.push((title, hash)),
            }
        }
        for batch in missing.chunks(TITLES_AT_ONCE) {
            let texts = Vec::from_iter(batch.iter().map(|(title, _)| (*title).to_owned()));
            let mut new = Vec::new();
            for (&(title, hash), vector) in batch.iter().zip(self.text_vectors(&texts).await?) {
                let vector = Vec::<f16>::from_f32_slice(&vector);
                let mut features = Features::default();
                features.insert(name, vector.as_slice());
                new.push((hash, features));
                vectors.insert(title, vector);
            }
            self.catalog
                .add_title_features(&Vec::from_iter(new.iter().map(|(hash, features)| (*hash, features))))
                .await?;
        }
        Ok(vectors)
    }
}
