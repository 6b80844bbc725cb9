//! Fine-tunes VGG-16's last three convolutions along with the metric network, from the thumbnails.

use std::collections::BTreeSet;

use candle_core::Tensor;

use super::objective::{Priors, log_loss, penalties};
use super::{Examples, Fitted, MetricFit, Positives, Until, held_out_loss, is_learned, train_with_prior_updates};
use crate::training::gradients::{Adam, Optimiser, scalar};
use crate::training::style::select;
use crate::training::{Backbone, Context};
use crate::{Item, MetricNet, Params, Part, Projection, Result, TUNED_EXTRACTOR};

/// Shares of the learning rate. The layers are trained already, and the filters much more so.
const LAYER_RATE: f64 = 0.1;
const FILTER_RATE: f64 = 0.02;
const CHECKS: usize = 3;
/// Each photo costs a pass through VGG-16, so a step has few matches, which share their negatives.
const POSITIVES_IN_STEP: usize = 12;
const VALIDATION_POSITIVES: usize = 64;
const PHOTOS_AT_ONCE: usize = 32;

impl MetricFit<'_> {
    /// Goes on from `net`, which was fitted above the frozen filters.
    pub fn fine_tune(self, net: &MetricNet, until: Until) -> Result<Fitted> {
        let settings = &self.context.settings.metric;
        let backbone = &*self.context.data.backbone()?;
        let mut random = self.context.random("fine-tune");
        let mut net = MetricNet { params: net.params.snapshot()?, extractor: backbone.last_block()?, ..net.clone() };
        let mut optimisers = [
            Adam::new(net.params.train(is_learned)?, LAYER_RATE * settings.learning_rate, 0.0)?,
            Adam::new(net.extractor.train(|_| true)?, FILTER_RATE * settings.learning_rate, 0.0)?,
        ];
        let positives = Positives::new(self.graph.directed_pairs())?;

        let learn = |net: &mut MetricNet, priors: &Priors| {
            let category = self.set.item(positives.draw(&mut random).1).category;
            let matches = std::iter::repeat_with(|| positives.draw(&mut random));
            let matches = Vec::from_iter(
                matches.filter(|&(_, other)| self.set.item(other).category == category).take(POSITIVES_IN_STEP),
            );
            let negative_pool = random.sample(&self.graph.paired[category], POSITIVES_IN_STEP);
            let mut examples = Examples::default();
            for (query, other) in matches {
                examples.push(
                    query,
                    other,
                    (0..settings.negatives).map(|_| self.graph.negative(query, &negative_pool, &mut random)),
                );
            }
            let (queries, others) = self.siamese(backbone, net, &examples, |details| details)?;
            // A batch of one category would mislead batch norm, so its moments stay as they are.
            let logits = net.logits(&queries, &others, |layer, _| net.stored_moments(layer))?;
            let loss = (log_loss(&logits, settings.negatives)? + penalties(net, priors, settings)?)?;
            let gradients = loss.backward()?;
            optimisers.iter_mut().try_for_each(|optimiser| optimiser.step(&gradients, 1.0))?;
            Ok(scalar(&loss)?)
        };
        let validate = |net: &MetricNet, all: &Examples| {
            let count = all.queries.len().min(VALIDATION_POSITIVES * (settings.negatives + 1));
            let examples = Examples { queries: all.queries[..count].to_vec(), others: all.others[..count].to_vec() };
            held_out_loss(net, self.siamese(backbone, net, &examples, |details| details.detach())?, settings)
        };
        train_with_prior_updates(self.context, net, settings.fine_tune_steps, CHECKS, until, learn, validate)
    }

    /// The details of the examples' queries and candidates, each photo passing once through the shared branch.
    fn siamese(
        self,
        backbone: &dyn Backbone,
        net: &MetricNet,
        examples: &Examples,
        keep: fn(Tensor) -> Tensor,
    ) -> Result<(Tensor, Tensor)> {
        let indices = Vec::from_iter(examples.queries.iter().chain(&examples.others).copied().collect::<BTreeSet<_>>());
        let device = self.details.device();
        let mut details = Vec::new();
        for indices in indices.chunks(PHOTOS_AT_ONCE) {
            let items = self.context.items(self.set, indices)?;
            let Some(items) = items.iter().map(Option::as_ref).collect::<Option<Vec<_>>>() else {
                // One was purged meanwhile, so these take no part in tuning the filters.
                details.push(select(self.details, indices)?);
                continue;
            };
            let conv5 = last_block(&net.extractor, backbone.last_block_inputs(&items)?)?;
            let stored = Vec::from_iter(items.iter().map(|item| &item.features));
            let raw = |projection: &Projection| {
                if projection.part == Part::Conv5 { Ok(conv5.clone()) } else { projection.read(&stored, device) }
            };
            details.push(keep(net.input.apply_to(raw)?));
        }
        let details = Tensor::cat(&details, 0)?;
        let rows = |of: &[u32]| {
            select(
                &details,
                &Vec::from_iter(of.iter().map(|index| indices.partition_point(|other| other < index) as u32)),
            )
        };
        Ok((rows(&examples.queries)?, rows(&examples.others)?))
    }
}

/// Each channel's mean after the block's pool. `x` is photos × rows × columns × channels.
///
/// It is written in products and `max`, because candle's own pooling has a wrong gradient.
fn last_block(filters: &Params, mut x: Tensor) -> candle_core::Result<Tensor> {
    let (photos, side, ..) = x.dims4()?;
    let layers = filters.iter().filter_map(|(name, weights)| Some((name.strip_suffix(".weight")?, weights)));
    for (at, (layer, weights)) in layers.enumerate() {
        let (outputs, inputs, ..) = weights.dims4()?;
        let padded = if at == 0 { x } else { x.relu()? }.pad_with_zeros(1, 1, 1)?.pad_with_zeros(2, 1, 1)?;
        let taps = (0..9).map(|tap| padded.narrow(1, tap / 3, side)?.narrow(2, tap % 3, side)?.contiguous());
        let patches = Tensor::cat(&taps.collect::<Result<Vec<_>, _>>()?, 3)?.reshape(((), 9 * inputs))?;
        let sums = patches.matmul(&weights.permute((2, 3, 1, 0))?.reshape(((), outputs))?)?;
        x = sums.broadcast_add(filters.get(&format!("{layer}.bias"))?)?.reshape((photos, side, side, ()))?;
    }
    x.reshape(&[photos, side / 2, 2, side / 2, 2, x.dim(3)?])?.max(4)?.max(2)?.relu()?.mean((1, 2))
}

/// The `items` with the features of `net`'s own extractor too.
pub fn with_tuned_features(context: Context, net: &MetricNet, items: &[Item]) -> Result<Vec<Item>> {
    let backbone = context.data.backbone()?;
    let extract = backbone.with_filters(net.filters()?)?;
    let mut items = items.to_vec();
    for (step, batch) in context.steps(items.len().div_ceil(PHOTOS_AT_ONCE)).zip(items.chunks_mut(PHOTOS_AT_ONCE)) {
        step?;
        let vectors = extract(batch)?;
        for (item, vector) in batch.iter_mut().zip(vectors) {
            item.features.insert(TUNED_EXTRACTOR, vector);
        }
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use candle_core::{DType, Device};

    use super::*;
    use crate::training::gradients::assert_gradients;
    use crate::training::random::Random;

    #[test]
    fn the_last_block_is_a_convolution_with_the_gradient_that_finite_differences_give() {
        let mut random = Random::new(1, "block");
        let mut precise =
            |shape: &[usize]| random.uniform(shape, 1.0, &Device::Cpu).unwrap().to_dtype(DType::F64).unwrap();
        let x = precise(&[2, 4, 4, 3]);
        let mut filters = Params::default();
        let mut expected = x.permute((0, 3, 1, 2)).unwrap().contiguous().unwrap();
        for layer in ["a", "b"] {
            let weights = precise(&[3, 3, 3, 3]);
            let biases = precise(&[3]);
            let sums = expected.conv2d(&weights, 1, 1, 1, 1).unwrap();
            expected = sums.broadcast_add(&biases.reshape((3, 1, 1)).unwrap()).unwrap().relu().unwrap();
            filters.insert(format!("{layer}.weight"), weights);
            filters.insert(format!("{layer}.bias"), biases);
        }
        let expected = expected.max_pool2d(2).unwrap().mean((2, 3)).unwrap();
        let error = (last_block(&filters, x.clone()).unwrap() - expected).unwrap().abs().unwrap().max_all().unwrap();
        assert!(scalar(&error).unwrap() < 1e-9);
        assert_gradients(&filters.train(|_| true).unwrap(), || last_block(&filters, x.clone())?.sqr()?.sum_all());
    }
}
