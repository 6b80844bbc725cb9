//! A model: from features to embeddings, and from two embeddings to a score.

use std::collections::{BTreeMap, BTreeSet};

use candle_core::{Device, Tensor};
use goeswith_events::{Attributes, Category, Distance, Embedding, Hit, ItemId, Kind, Point, Shape, description};
use half::f16;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;
use serde::{Deserialize, Serialize};

use crate::vectors::{dot, squared_distance};
use crate::{Features, Generators, InputMap, MetricNet, Params, Part, Result, Steering, Vocabulary};

/// Items embedded at once, which bounds the memory that takes.
const EMBEDDED_AT_ONCE: usize = 512;

/// What a model needs to know of an item.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub id: &'a ItemId,
    pub category: &'a Category,
    pub attributes: &'a Attributes,
    pub features: &'a Features,
}

/// An item with its features.
#[derive(Clone, Debug)]
pub struct Item {
    pub id: ItemId,
    pub category: Category,
    pub kind: Option<Kind>,
    pub attributes: Attributes,
    pub features: Features,
}

impl Item {
    pub(crate) fn to_hit(&self, embedding: Embedding) -> Hit {
        let point =
            Point { category: self.category.clone(), kind: self.kind, attributes: self.attributes.clone(), embedding };
        Hit { id: self.id.clone(), point }
    }
}

impl<'a> From<&'a Item> for Subject<'a> {
    fn from(item: &'a Item) -> Self {
        Self { id: &item.id, category: &item.category, attributes: &item.attributes, features: &item.features }
    }
}

/// Makes one section of the style vector.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tower {
    pub input: InputMap,
    pub generators: Generators,
    /// What its similarity is multiplied by.
    pub weight: f32,
}

/// The score is σ(slope × raw + offset).
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Calibration {
    pub slope: f64,
    pub offset: f64,
}

/// The raw score of a pair is `style_weight` × similarity + `metric_weight` × the metric network's logit.
#[derive(Clone, Serialize, Deserialize)]
pub struct Model {
    pub towers: Vec<Tower>,
    pub distance: Distance,
    /// If not empty, the style vector ends in 1 + the item's entry, or in 1 for an item with none.
    /// The dot product then carries the prior, so that Qdrant ranks by it too.
    pub popularity: BTreeMap<ItemId, f32>,
    pub metric: Option<MetricNet>,
    pub style_weight: f32,
    pub metric_weight: f32,
    pub calibration: Calibration,
    #[serde(default)]
    pub vocabulary: Vocabulary,
    /// Without it, words cannot steer a query.
    #[serde(default)]
    pub steering: Option<Steering>,
    /// In log-odds, how far a default page holds back each item that would be on too many.
    #[serde(default)]
    pub exposure: BTreeMap<ItemId, f32>,
    /// Whether it has learned from no outfit.
    #[serde(default)]
    pub is_prior: bool,
}

impl Model {
    /// A model that scores by one tower alone.
    pub fn new(input: InputMap, generators: Generators, distance: Distance) -> Self {
        Self {
            towers: vec![Tower { input, generators, weight: 1.0 }],
            distance,
            popularity: BTreeMap::new(),
            metric: None,
            style_weight: 1.0,
            metric_weight: 0.0,
            calibration: Calibration { slope: 4.0, offset: -2.0 },
            vocabulary: Vocabulary::default(),
            steering: None,
            exposure: BTreeMap::new(),
            is_prior: false,
        }
    }

    /// The metric network, if it is a part of the score.
    pub fn reranker(&self) -> Option<&MetricNet> {
        if self.metric_weight > 0.0 { self.metric.as_ref() } else { None }
    }

    /// The same, if it reads features from an extractor of its own.
    pub fn tuned_reranker(&self) -> Option<&MetricNet> {
        self.reranker().filter(|metric| !metric.extractor.is_empty())
    }

    /// The names of the extractors whose features it reads.
    pub fn extractors(&self) -> Vec<&'static str> {
        let projections = self.towers.iter().flat_map(|tower| &tower.input.projections);
        let mut names = BTreeSet::from_iter(projections.map(|projection| projection.part.extractor()));
        if let Some(metric) = self.reranker() {
            names.extend(metric.input.projections.iter().map(|projection| metric.extractor_of(projection)));
        }
        names.remove(Part::Words.extractor());
        names.into_iter().collect()
    }

    /// All that it reads of an item's `attributes`. The item's vectors do not change unless this does, or the photo
    /// or the category.
    pub fn words_read(&self, attributes: &Attributes) -> String {
        let mut projections = self.towers.iter().flat_map(|tower| &tower.input.projections);
        let mut words = String::from_iter(self.vocabulary.indices(attributes).iter().map(|index| format!("\n{index}")));
        if projections.any(|projection| projection.part == Part::Title)
            && let Some(title) = description::title(attributes)
        {
            words += &format!("\n\n{title}");
        }
        words
    }

    /// What one unit of raw score is in log-odds.
    pub(crate) fn slope(&self) -> f32 {
        self.calibration.slope as f32
    }

    pub fn shape(&self) -> Shape {
        let towers: usize = self.towers.iter().map(|tower| tower.generators.width).sum();
        let detail = self.reranker().map_or(0, |metric| metric.input.width());
        Shape { style: towers + usize::from(!self.popularity.is_empty()), detail, distance: self.distance }
    }

    /// The part of a `style` vector that carries the item's popularity, which may be empty.
    pub(crate) fn popularity_in<'a>(&self, style: &'a mut [f32]) -> &'a mut [f32] {
        let start = style.len() - usize::from(!self.popularity.is_empty());
        &mut style[start..]
    }

    /// How many of the nearest items to score in order to find the best `wanted`.
    pub fn candidates_for(&self, wanted: usize) -> usize {
        match self.reranker() {
            None => wanted,
            Some(_) if self.style_weight == 0.0 => wanted + 200,
            Some(_) => 2 * wanted + 12,
        }
    }

    pub fn embed(&self, subjects: &[Subject]) -> Result<Vec<Embedding>> {
        // Each category's rows go through its generator together.
        let mut order = Vec::from_iter(0..subjects.len());
        order.sort_by_key(|&at| subjects[at].category);
        let mut embeddings = vec![Embedding::default(); subjects.len()];
        for indices in order.chunks(EMBEDDED_AT_ONCE) {
            let sorted = Vec::from_iter(indices.iter().map(|&at| subjects[at]));
            let with_words = |subject: &Subject| self.vocabulary.add_to(subject.features.clone(), subject.attributes);
            let features = Vec::from_iter(sorted.iter().map(with_words));
            let photos = Vec::from_iter(&features);
            let categories = Vec::from_iter(sorted.iter().map(|subject| subject.category));
            let styles =
                self.towers.iter().map(|tower| tower.styles(&photos, &categories)).collect::<Result<Vec<_>>>()?;
            for ((&at, subject), mut style) in
                indices.iter().zip(&sorted).zip(Tensor::cat(&styles, 1)?.to_vec2::<f32>()?)
            {
                if !self.popularity.is_empty() {
                    style.push(1.0 + self.popularity.get(subject.id).unwrap_or(&0.0));
                }
                embeddings[at].style = style;
            }
            if let Some(metric) = self.reranker() {
                // The index keeps details in half precision, and a score is the same from either place.
                for (&at, detail) in indices.iter().zip(metric.details(&photos)?.to_vec2::<f32>()?) {
                    embeddings[at].detail = Vec::<f16>::from_f32_slice(&detail).to_f32_vec();
                }
            }
        }
        // Qdrant would accept a NaN, and rank it first.
        if !embeddings
            .iter()
            .all(|embedding| embedding.style.iter().chain(&embedding.detail).all(|value| value.is_finite()))
        {
            return Err(candle_core::Error::msg("the model gives a vector that is not finite").into());
        }
        Ok(embeddings)
    }

    /// The first stage of the score, which the index ranks by.
    pub fn similarity(&self, query: &Embedding, other: &Embedding) -> f32 {
        match self.distance {
            Distance::Dot => dot(&query.style, &other.style),
            Distance::Euclid => -squared_distance(&query.style, &other.style),
        }
    }

    /// The raw score of each query with its candidate.
    pub(crate) fn score(&self, pairs: &[(&Embedding, &Embedding)]) -> Result<Vec<f32>> {
        let mut scores =
            Vec::from_iter(pairs.iter().map(|(query, other)| self.style_weight * self.similarity(query, other)));
        if let Some(metric) = self.reranker() {
            let logits =
                metric.score(&Vec::from_iter(pairs.iter().map(|(query, other)| (&*query.detail, &*other.detail))))?;
            scores.iter_mut().zip(logits).for_each(|(score, logit)| *score += self.metric_weight * logit);
        }
        Ok(scores)
    }

    /// A raw score as a number from 0 to 1, in the same order.
    pub fn calibrate(&self, raw: f32) -> f64 {
        1.0 / (1.0 + (-self.calibration.slope * f64::from(raw) - self.calibration.offset).exp())
    }

    pub fn require_finite(&self) -> Result<()> {
        for (part, params) in self.clone().parts() {
            for (name, tensor) in params.iter() {
                if !tensor.abs()?.sum_all()?.to_scalar::<f32>()?.is_finite() {
                    return Err(candle_core::Error::msg(format!("{part}.{name} is not finite")).into());
                }
            }
        }
        Ok(())
    }

    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let mut moved = self.clone();
        for (_, params) in moved.parts() {
            *params = params.map(|tensor| tensor.to_device(device))?;
        }
        Ok(moved)
    }

    /// Every set of tensors, under the name that it has in the model's file.
    pub(crate) fn parts(&mut self) -> Vec<(String, &mut Params)> {
        let mut parts = Vec::new();
        for (at, Tower { input, generators, .. }) in self.towers.iter_mut().enumerate() {
            parts.extend([
                (format!("tower{at}.input"), &mut input.params),
                (format!("tower{at}.generators"), &mut generators.params),
            ]);
        }
        if let Some(MetricNet { input, params, extractor, .. }) = &mut self.metric {
            let metric =
                [("metric.input", &mut input.params), ("metric.layers", params), ("metric.extractor", extractor)];
            parts.extend(metric.map(|(name, params)| (name.to_owned(), params)));
        }
        parts
    }
}

impl Tower {
    /// The rows come sorted by category.
    pub(crate) fn styles(&self, photos: &[&Features], categories: &[&Category]) -> Result<Tensor> {
        let styles = self.generators.forward(&self.input.apply(photos)?, categories, &mut Ok)?;
        Ok((styles * f64::from(self.weight.sqrt()))?)
    }
}
