//! The generators' losses. `s` holds a style vector for each row of a batch.

use candle_core::{Result, Tensor};
use candle_nn::ops::softmax_last_dim;

use super::batch::{Anchor, SoftmaxGroup};
use crate::training::gradients::{scalar, with_gradient};

pub fn select(s: &Tensor, rows: &[u32]) -> Result<Tensor> {
    s.index_select(&Tensor::new(rows, s.device())?, 0)
}

/// The anchors' queries, their matches, and their weights as a column.
fn split(s: &Tensor, anchors: &[Anchor]) -> Result<(Tensor, Tensor, Tensor)> {
    let (queries, others, weights): (Vec<_>, Vec<_>, Vec<_>) = anchors.iter().copied().collect();
    Ok((select(s, &queries)?, select(s, &others)?, column(s, &weights)?))
}

fn column(like: &Tensor, values: &[f32]) -> Result<Tensor> {
    Tensor::from_slice(values, (values.len(), 1), like.device())?.to_dtype(like.dtype())
}

/// Eq. 9's Σ ‖sₓ − s_y‖².
pub fn anchor_distance(s: &Tensor, anchors: &[Anchor]) -> Result<Tensor> {
    let (x, y, weights) = split(s, anchors)?;
    ((x - y)?.sqr()?.sum_keepdim(1)? * weights)?.sum_all()
}

/// Eq. 9's λ ‖G Gᵀ − E‖_F, where `g` holds Gᵀ. Its gradient is 2λ Gᵀ (G Gᵀ − E) over the norm.
pub fn orthogonality(g: &Tensor, lambda: f64) -> Result<Tensor> {
    let fixed = g.detach();
    let excess = (fixed.t()?.matmul(&fixed)? - Tensor::eye(g.dim(1)?, g.dtype(), g.device())?)?;
    let norm = excess.sqr()?.sum_all()?.sqrt()?;
    let slope = 2.0 * lambda / (scalar(&norm)? + 1e-12);
    with_gradient(&(norm * lambda)?, g, fixed.matmul(&(excess * slope)?)?)
}

/// The mean cross-entropy of each match among the candidates of its category, by cosine ÷ temperature.
///
/// The gradient is written out, because tracing it would take a dozen passes over every logit.
pub fn contrastive(s: &Tensor, anchors: &[Anchor], choices: &[SoftmaxGroup], temperature: f64) -> Result<Tensor> {
    let fixed = s.detach();
    let (queries, matches, weights) = split(&fixed, anchors)?;
    let toward_matches = matches.broadcast_mul(&weights.neg()?)?;
    let toward_queries = queries.broadcast_mul(&weights.neg()?)?;
    let mut loss = ((&queries * &toward_matches)?.sum_all()? / temperature)?;
    let mut pulls = vec![
        (anchors.iter().map(|anchor| anchor.0).collect(), toward_matches),
        (anchors.iter().map(|anchor| anchor.1).collect(), toward_queries),
    ];
    for choice in choices {
        let queries = select(&fixed, &choice.queries)?;
        let candidates = select(&fixed, &choice.candidates)?;
        let weights = column(s, &choice.weights)?;
        let logits = (&queries / temperature)?.matmul(&candidates.t()?)?;
        let chances = softmax_last_dim(&logits)?;
        // log Σ exp, from any one logit and its chance.
        let log_total = (logits.narrow(1, 0, 1)? - (chances.narrow(1, 0, 1)? + 1e-37)?.log()?)?;
        loss = (loss + (log_total * &weights)?.sum_all()?)?;
        pulls.push((choice.queries.clone(), chances.matmul(&candidates)?.broadcast_mul(&weights)?));
        pulls.push((choice.candidates.clone(), chances.t()?.matmul(&queries.broadcast_mul(&weights)?)?));
    }
    let (rows, pulls): (Vec<Vec<u32>>, Vec<_>) = pulls.into_iter().unzip();
    let pulls = Tensor::cat(&pulls, 0)?;
    let gradient = if s.device().is_cpu() {
        fixed.zeros_like()?.index_add(&Tensor::new(rows.concat(), s.device())?, &pulls, 0)?
    } else {
        pairwise_index_add(pulls, &rows.concat(), s.dim(0)?)?
    };
    let total: f64 = anchors.iter().map(|anchor| f64::from(anchor.2)).sum();
    with_gradient(&(loss / total)?, s, (gradient / (total * temperature))?)
}

/// Adds each row of `values` to the one of `count` rows that `targets` names.
///
/// On a card, candle's `index_add` takes one row after another. This adds them two by two, in a few parallel rounds.
fn pairwise_index_add(mut values: Tensor, targets: &[u32], count: usize) -> Result<Tensor> {
    /// `index_select` gives zeros for it.
    const NO_ROW: u32 = u32::MAX;
    let mut terms = vec![vec![NO_ROW]; count];
    for (row, &target) in (0..).zip(targets) {
        terms[target as usize].push(row);
    }
    loop {
        let mut left = Vec::new();
        let mut right = Vec::new();
        for rows in &mut terms {
            let first_sum = left.len() as u32;
            for pair in rows.chunks(2) {
                left.push(pair[0]);
                right.push(pair.get(1).copied().unwrap_or(NO_ROW));
            }
            rows.clear();
            rows.extend(first_sum..left.len() as u32);
        }
        values = (select(&values, &left)? + select(&values, &right)?)?;
        if left.len() == count {
            return Ok(values);
        }
    }
}

/// The cost of moving the rows of `x` onto those of `y`, by Sinkhorn's iterations and with no critic.
pub fn transport_cost(x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let distances = distances(x, y)?;
    (transport_plan(&distances.detach())? * distances)?.sum_all()
}

fn distances(x: &Tensor, y: &Tensor) -> Result<Tensor> {
    (x.unsqueeze(1)?.broadcast_sub(&y.unsqueeze(0)?)?.sqr()?.sum(2)? + 1e-12)?.sqrt()
}

fn transport_plan(distances: &Tensor) -> Result<Tensor> {
    const BLUR: f64 = 0.05;
    const ROUNDS: usize = 50;
    let (rows, columns) = distances.dims2()?;
    let mut plan = (distances.broadcast_div(&distances.max_all()?)? / -BLUR)?.exp()?;
    for _ in 0..ROUNDS {
        plan = plan.broadcast_div(&(plan.sum_keepdim(1)? * rows as f64)?)?;
        plan = plan.broadcast_div(&(plan.sum_keepdim(0)? * columns as f64)?)?;
    }
    Ok(plan)
}

#[cfg(test)]
mod tests {
    use candle_core::{DType, Device, Var};

    use super::*;
    use crate::training::gradients::assert_gradients;
    use crate::training::random::Random;

    const ANCHORS: [Anchor; 3] = [(0, 3, 1.0), (0, 4, 0.5), (3, 1, 2.0)];

    fn variable(rows: usize, columns: usize) -> Var {
        let values = Random::new(rows as u64, "styles").uniform((rows, columns), 0.5, &Device::Cpu).unwrap();
        Var::from_tensor(&values.to_dtype(DType::F64).unwrap()).unwrap()
    }

    fn choices() -> [SoftmaxGroup; 2] {
        [
            SoftmaxGroup { queries: vec![0], weights: vec![1.5], candidates: vec![3, 4, 5] },
            SoftmaxGroup { queries: vec![3], weights: vec![2.0], candidates: vec![0, 1, 2] },
        ]
    }

    #[test]
    fn every_loss_has_the_gradient_that_finite_differences_give() {
        let s = variable(6, 4);
        let only_s = std::slice::from_ref(&s);
        assert_gradients(only_s, || anchor_distance(&s, &ANCHORS));
        assert_gradients(only_s, || orthogonality(&s, 0.5)? * 0.3);
        assert_gradients(only_s, || contrastive(&s, &ANCHORS, &choices(), 0.15));
    }

    #[test]
    fn the_contrastive_loss_is_a_weighted_cross_entropy() {
        let s = variable(6, 4);
        let rows = s.to_vec2::<f64>().unwrap();
        let odds = |a: u32, b: u32| {
            (rows[a as usize].iter().zip(&rows[b as usize]).map(|(x, y)| x * y).sum::<f64>() / 0.15).exp()
        };
        let surprise = |&(query, other, weight): &Anchor| {
            let total: f64 = (other / 3 * 3..other / 3 * 3 + 3).map(|rival| odds(query, rival)).sum();
            -f64::from(weight) * (odds(query, other) / total).ln()
        };
        let found = scalar(&contrastive(&s, &ANCHORS, &choices(), 0.15).unwrap()).unwrap();
        assert!((found - ANCHORS.iter().map(surprise).sum::<f64>() / 3.5).abs() < 1e-9);
    }

    #[test]
    fn adding_rows_pairwise_gives_the_sums_of_index_add() {
        let targets = [3_u32, 0, 3, 3, 1, 3, 0, 3];
        let values = Tensor::arange(1_f32, 17.0, &Device::Cpu).unwrap().reshape((8, 2)).unwrap();
        let zeros = Tensor::zeros((5, 2), DType::F32, &Device::Cpu).unwrap();
        let expected = zeros.index_add(&Tensor::new(&targets, &Device::Cpu).unwrap(), &values, 0).unwrap();
        let found = pairwise_index_add(values, &targets, 5).unwrap();
        assert_eq!(found.to_vec2::<f32>().unwrap(), expected.to_vec2::<f32>().unwrap());
    }

    #[test]
    fn the_transport_cost_of_a_shift_is_its_length_and_has_that_gradient() {
        let x = Tensor::new(&[[0.0, 0.0], [0.0, 10.0], [0.0, 20.0]], &Device::Cpu).unwrap();
        let y = Var::new(&[[1.0, 20.0], [1.0, 0.0], [1.0, 10.0]], &Device::Cpu).unwrap();
        assert!((scalar(&transport_cost(&x, &y).unwrap()).unwrap() - 1.0).abs() < 0.01);
        // The plan is held fixed in a step.
        let plan = transport_plan(&distances(&x, &y.detach()).unwrap()).unwrap();
        let expected = || (&plan * distances(&x, &y)?)?.sum_all();
        assert_gradients(std::slice::from_ref(&y), expected);
        let gradient = |loss: Tensor| loss.backward().unwrap().get(&y).unwrap().to_vec2::<f64>().unwrap();
        assert_eq!(gradient(transport_cost(&x, &y).unwrap()), gradient(expected().unwrap()));
    }
}
