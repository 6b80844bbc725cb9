//! Gathers the evidence of what an item or a photo is, and has it classified.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use goeswith_events::{Attributes, Category, CategorySource, Features, Kind, description};
use goeswith_model::Part;
use goeswith_model::classify::{self, Classification, Evidence, Example, Examples, KindClassifier, Text};
use jiff::Timestamp;
use tokio::task::spawn_blocking;

use super::Inference;
use crate::catalog::{Classified, Unclassified};
use crate::fault::{Fault, Result};

/// The items that a photo is compared with to tell what the shop would call it.
const EXAMPLES: i64 = 2000;

/// All that classifying a batch takes.
struct Classifier {
    kinds: Arc<KindClassifier>,
    examples: Arc<Examples>,
    /// Of the batch's categories and types. Empty without SigLIP 2.
    name_vectors: HashMap<String, Vec<f32>>,
}

impl Classifier {
    fn classify(
        &self,
        category: Option<&Category>,
        kind: Option<Kind>,
        attributes: &Attributes,
        features: &Features,
    ) -> Result<Classification> {
        let [photo, title] = [Part::Pooled, Part::Title].map(|part| part.values(features).ok());
        let name = |text| Text { text, vector: self.name_vectors.get(text).map(Vec::as_slice) };
        let title_text = description::title_for_keywords(attributes);
        let evidence = Evidence {
            category: category.map(Category::as_str).map(name),
            product_type: description::product_type(attributes).map(name),
            title: title_text.as_deref().map(|text| Text { text, vector: title.as_deref() }),
            photo: photo.as_deref().filter(|_| self.kinds.reads_photos()),
        };
        Ok(classify::classify(&self.kinds, &self.examples, &evidence, kind, features)?)
    }
}

impl Inference {
    /// It changes when the kinds that it would tell do.
    pub fn classifier_name(&self) -> &'static str {
        if self.has_siglip2() { "siglip2:1" } else { "keywords:1" }
    }

    /// Whether the encoder has work that a model should wait for. Items wait to be classified for as long as a new
    /// network's features are being added.
    pub async fn is_backfilling(&self) -> Result<bool> {
        if self.has_siglip2() && !self.catalog.is_classified_by(self.classifier_name()).await? {
            return Ok(true);
        }
        self.catalog.has_photo_backlog().await
    }

    pub async fn kind_classifier(&self) -> Result<Arc<KindClassifier>> {
        let load = async || {
            let vectors =
                if self.has_siglip2() { self.text_vectors(&KindClassifier::prompts()).await? } else { Vec::new() };
            Ok::<_, Fault>(Arc::new(KindClassifier::new(vectors)))
        };
        self.kind_classifier.get_or_try_init(load).await.cloned()
    }

    async fn examples(&self) -> Result<Arc<Examples>> {
        let meta = self.catalog.meta().await?;
        // Every batch of a large load changes the version, and a sample that is a minute old does as well there.
        let version =
            if meta.change > EXAMPLES { -Timestamp::now().as_second() / 60 } else { meta.training_data_version };
        let load = async {
            // Without SigLIP 2, a title's keyword may be all that shows what any item is.
            let sample = self.catalog.sample_of_items(EXAMPLES, !self.has_siglip2()).await?;
            let guessed: HashSet<_> =
                sample.iter().filter(|item| item.category_source.is_guess()).map(|item| &item.id).collect();
            let ids = Vec::from_iter(sample.iter().map(|item| &item.id));
            let mut examples = Examples::default();
            for item in self.items_with_shared_features(&[Example::PART.extractor()], &ids).await? {
                let is_labelled = !guessed.contains(&item.id);
                examples.0.push(Example::new(item, is_labelled)?);
            }
            Ok::<_, Fault>(Arc::new(examples))
        };
        Ok(self.examples.try_get_with(version, load).await?)
    }

    async fn classifier(&self, names: Vec<String>, needs_examples: bool) -> Result<Classifier> {
        let mut name_vectors = HashMap::new();
        if self.has_siglip2() {
            let vectors = self.text_vectors(&names).await?;
            name_vectors.extend(names.into_iter().zip(vectors));
        }
        let examples = if needs_examples { self.examples().await? } else { Arc::default() };
        Ok(Classifier { kinds: self.kind_classifier().await?, examples, name_vectors })
    }

    /// Drops the sample of labelled items, so that the next guess reads a new one.
    pub fn forget_examples(&self) {
        self.examples.invalidate_all();
    }

    /// An item whose photo has been replaced meanwhile is left out.
    pub async fn classify(&self, items: Vec<Unclassified>) -> Result<Vec<Classified>> {
        let mut names = Vec::new();
        for item in &items {
            names.extend(item.category.as_ref().map(Category::to_string));
            names.extend(description::product_type(&item.attributes).map(str::to_owned));
        }
        let classifier = self.classifier(names, items.iter().any(|item| item.category.is_none())).await?;
        let mut extractors = vec![Example::PART.extractor()];
        if self.has_siglip2() {
            extractors.extend([Part::Pooled.extractor(), Part::Title.extractor()]);
        }
        let contents = Vec::from_iter(items.iter().map(|item| (&item.photo, &item.attributes)));
        let features = self.shared_features(&extractors, &contents).await?;
        let classify_all = move || {
            let mut results = Vec::new();
            for (item, features) in items.into_iter().zip(features) {
                let Some(features) = features else { continue };
                // By keywords alone, nothing could improve on a feed's guess.
                let standing_guess =
                    item.first_guess.clone().filter(|_| !classifier.kinds.reads_photos() && item.kind.is_none());
                let category = item.category.as_ref().or(standing_guess.as_ref());
                let Classification { kind, guess } =
                    classifier.classify(category, item.kind, &item.attributes, &features)?;
                let guess = guess.or(standing_guess.map(|category| (category, CategorySource::Title)));
                results.push(Classified { item, kind, guess });
            }
            Ok(results)
        };
        self.background_workers().await?.run(classify_all).await?
    }

    /// A title's vector is stored only once an item's row names it, which an earlier release's does when it is classified.
    pub async fn store_titles(&self, items: &[Classified]) -> Result<()> {
        if self.has_siglip2() {
            self.title_vectors(items.iter().filter_map(|found| description::title(&found.item.attributes)).collect())
                .await?;
        }
        Ok(())
    }

    /// For a photo that is not in the catalog: its kind, its category unless that is given, and who wears it.
    pub async fn classify_photo(
        &self,
        category: Option<Category>,
        features: Features,
    ) -> Result<(Classification, Attributes)> {
        let classifier = self.classifier(Vec::from_iter(category.as_ref().map(Category::to_string)), true).await?;
        let classify = move || {
            let found = classifier.classify(category.as_ref(), None, &Attributes::new(), &features)?;
            Ok((found, classifier.examples.wearer_of_similar(&features)?))
        };
        spawn_blocking(classify).await?
    }
}
