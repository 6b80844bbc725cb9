//! Fits the prior, which needs no outfits: two items go together if they are alike in how they stand out from their
//! categories. Each way of being alike is a tower, and counts by its z-score.

use candle_core::Tensor;
use goeswith_events::{Category, Distance};

use super::Context;
use super::components::{Components, Preparation, column_means};
use crate::vectors::{dot, normalised};
use crate::{
    Calibration, Generators, InputMap, Item, Model, Params, Part, Projection, Result, Steering, Tower, Vocabulary,
};

/// Each part, its number of components, and its weight.
const APPEARANCE: (usize, f32) = (96, 0.8);
const OTHER_PARTS: [(Part, usize, f32); 3] =
    [(Part::GarmentColour, 24, 0.5), (Part::Title, 32, 0.4), (Part::Words, 32, 0.7)];
const AXES_WEIGHT: f32 = 0.8;
const HALF_WHITENED: f64 = 0.25;
/// The opposite ends of each style axis.
const AXES: [[&str; 2]; 8] = [
    ["formal, tailored", "casual, relaxed"],
    ["summer", "winter"],
    ["sporty, athletic", "elegant, dressy"],
    ["evening party", "everyday basic"],
    ["bohemian, romantic", "minimalist"],
    ["streetwear", "classic"],
    ["beach holiday", "office"],
    ["loungewear", "outdoor"],
];
/// With fewer items, a category's mean would be too much each item's own.
const MIN_ITEMS_FOR_CENTRE: usize = 5;
const SAMPLED_PAIRS: usize = 20_000;
/// What a z-score of 1 is worth without outfits, in log-odds.
const LOG_ODDS_OF_DEVIATION: f64 = 0.7;

pub struct Prior {
    /// Their similarities add up to a z-score. The first is the items' appearance.
    towers: Vec<Tower>,
    mean: f32,
    steering: Option<Steering>,
    vocabulary: Vocabulary,
}

impl Prior {
    /// The `sample` comes sorted by category, and has its words.
    pub fn fit(context: Context, sample: &[Item], vocabulary: &Vocabulary) -> Result<Self> {
        let has_siglip2 = context.data.has_siglip2();
        let appearance = (if has_siglip2 { Part::Pooled } else { Part::Conv5 }, APPEARANCE.0, APPEARANCE.1);
        let mut towers = Vec::new();
        for (part, most, weight) in std::iter::once(appearance).chain(OTHER_PARTS) {
            if let Some(components) =
                Components::fit(sample, part, most, Preparation::CentreByCategory, context.device)?
            {
                let mut input = InputMap::default();
                let whitening = if matches!(part, Part::Pooled | Part::Words) { 0.0 } else { HALF_WHITENED };
                components.push(&mut input, whitening, 1.0)?;
                towers.push(centred_tower(input, sample, weight, part != Part::Words)?);
            }
        }
        let can_read_text = towers.first().is_some_and(|tower| tower.input.projections[0].part == Part::Pooled);
        if can_read_text {
            towers.push(centred_tower(style_axes(context, sample)?, sample, AXES_WEIGHT, true)?);
        }

        let features = Vec::from_iter(sample.iter().map(|item| &item.features));
        let categories = Vec::from_iter(sample.iter().map(|item| &item.category));
        let pairs = pairs_across(context, &categories);
        let mut sums = vec![0.0; pairs.len()];
        let mut steering = None;
        for (at, tower) in towers.iter_mut().enumerate() {
            let styles = Tower { weight: 1.0, ..tower.clone() }.styles(&features, &categories)?;
            if at == 0 && can_read_text {
                let neutral = normalised(context.data.text_vectors(&[Steering::NEUTRAL_PROMPT.to_owned()])?.remove(0));
                steering = Some(Steering { tower: 0, neutral, variances: column_means(&styles.sqr()?)?.to_vec1()? });
            }
            let styles = styles.to_vec2::<f32>()?;
            let similarities = Vec::from_iter(pairs.iter().map(|&[a, b]| dot(&styles[a], &styles[b])));
            // Words that no two categories share give no spread, and must not be blown up to one.
            tower.weight /= moments(&similarities).1.max(0.05);
            sums.iter_mut().zip(similarities).for_each(|(sum, similarity)| *sum += tower.weight * similarity);
        }
        let (mean, deviation) = moments(&sums);
        let deviation = deviation.max(1e-3);
        towers.iter_mut().for_each(|tower| tower.weight /= deviation);
        Ok(Self { towers, mean: mean / deviation, steering, vocabulary: vocabulary.clone() })
    }

    /// Adds its z-score, times `weight`, to the `model`'s similarity.
    pub fn add_to(&self, model: &mut Model, weight: f32) {
        model.steering = self.steering.clone().map(|steering| Steering { tower: model.towers.len(), ..steering });
        model.towers.extend(self.towers.iter().map(|tower| Tower { weight: weight * tower.weight, ..tower.clone() }));
    }

    /// A model that scores by it alone. `None` if the items are all alike.
    pub fn alone(&self) -> Option<Model> {
        let Tower { input, generators, .. } = self.towers.first()?.clone();
        let slope = LOG_ODDS_OF_DEVIATION;
        Some(Model {
            towers: self.towers.clone(),
            calibration: Calibration { slope, offset: -slope * f64::from(self.mean) },
            vocabulary: self.vocabulary.clone(),
            steering: self.steering.clone(),
            is_prior: true,
            ..Model::new(input, generators, Distance::Dot)
        })
    }
}

/// Its style is the `input` less the mean of the item's category.
fn centred_tower(input: InputMap, sample: &[Item], weight: f32, unit_length: bool) -> Result<Tower> {
    let mut categories = Vec::new();
    let mut centres = Vec::new();
    for members in
        sample.chunk_by(|a, b| a.category == b.category).filter(|members| members.len() >= MIN_ITEMS_FOR_CENTRE)
    {
        categories.push(members[0].category.clone());
        centres.push(column_means(&input.apply(&Vec::from_iter(members.iter().map(|item| &item.features)))?)?);
    }
    let mut params = Params::default();
    if !centres.is_empty() {
        params.insert("centres", Tensor::stack(&centres, 0)?);
    }
    Ok(Tower { generators: Generators { categories, width: input.width(), unit_length, params }, input, weight })
}

/// Where a photo lies along each axis, in standard deviations.
fn style_axes(context: Context, sample: &[Item]) -> Result<InputMap> {
    let prompts = Vec::from_iter(AXES.as_flattened().iter().map(|end| format!("a product photo of {end} clothing.")));
    let ends = Vec::from_iter(context.data.text_vectors(&prompts)?.into_iter().flat_map(normalised));
    let ends = Tensor::from_vec(ends, (AXES.len(), 2, ()), context.device)?;
    let axes = (ends.narrow(1, 0, 1)? - ends.narrow(1, 1, 1)?)?.squeeze(1)?.t()?.contiguous()?;
    let projection = Projection { part: Part::Pooled, square_root: false, width: AXES.len() };
    let photos = projection.read(&Vec::from_iter(sample.iter().map(|item| &item.features)), context.device)?;
    let mean = column_means(&photos)?;
    let deviations = column_means(&photos.broadcast_sub(&mean)?.matmul(&axes)?.sqr()?)?.sqrt()?;
    let mut input = InputMap::default();
    input.push(projection, mean, axes.broadcast_div(&(deviations + 1e-6)?)?);
    Ok(input)
}

/// Random pairs of places, of different categories unless the shop has only one.
fn pairs_across(context: Context, categories: &[&Category]) -> Vec<[usize; 2]> {
    let mut random = context.random("prior");
    let has_one = categories.first() == categories.last();
    let pairs = (0..SAMPLED_PAIRS).map(|_| [random.below(categories.len()), random.below(categories.len())]);
    pairs.filter(|&[a, b]| categories[a] != categories[b] || (has_one && a != b)).collect()
}

/// The mean and the standard deviation.
fn moments(values: &[f32]) -> (f32, f32) {
    let count = values.len().max(1) as f32;
    let mean = values.iter().sum::<f32>() / count;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / count).sqrt())
}
