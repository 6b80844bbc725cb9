//! Attention with twelve heads, in f32.

use std::cell::RefCell;
use std::f32::consts::LOG2_E;

use pulp::{Arch, Simd, WithSimd};

use super::elementwise::exp2;
use crate::cpu::Aligned;
use crate::cpu::arithmetic::Floats;
use crate::cpu::product::{PANEL, Rows, multiply};
use crate::siglip2::WIDTH;

/// So a head's values fill one panel.
const HEAD_WIDTH: usize = PANEL;

thread_local! {
    static SCRATCH: RefCell<[Aligned; 3]> = RefCell::default();
}

/// Writes a row for each query.
pub fn attend(queries: Rows, keys: Rows, values: Rows, out: &mut [f32]) {
    SCRATCH.with_borrow_mut(|scratch| Arch::new().dispatch(Attention { queries, keys, values, out, scratch }));
}

struct Attention<'a> {
    queries: Rows<'a>,
    keys: Rows<'a>,
    values: Rows<'a>,
    out: &'a mut [f32],
    scratch: &'a mut [Aligned; 3],
}

impl WithSimd for Attention<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { queries, keys, values, out, scratch: [panel, scores, sums] } = self;
        let panel = panel.at_least(HEAD_WIDTH * PANEL);
        // The scores come in blocks, each for all queries and one panel of keys.
        let block_len = queries.count * PANEL;
        let scores = scores.at_least(keys.count.div_ceil(PANEL) * block_len);
        let sums = sums.at_least(queries.count * HEAD_WIDTH);
        let mut totals = vec![0.0; queries.count];
        for head in (0..WIDTH).step_by(HEAD_WIDTH) {
            for (first, block) in (0..).step_by(PANEL).zip(scores.chunks_mut(block_len)) {
                let count = PANEL.min(keys.count - first);
                for key in 0..count {
                    let row = &keys.values[(first + key) * keys.stride + head..][..HEAD_WIDTH];
                    for (slots, &value) in panel.as_chunks_mut::<PANEL>().0.iter_mut().zip(row) {
                        slots[key] = value;
                    }
                }
                let queries = Rows { values: &queries.values[head..], ..queries };
                multiply::<_, false>(Floats(simd), queries, panel, block, &[]);
                for row in block.chunks_mut(PANEL) {
                    row[count..].fill(f32::MIN);
                }
            }
            for (query, total) in totals.iter_mut().enumerate() {
                *total = exponentiate(simd, &mut scores[query * PANEL..], block_len);
            }
            sums.fill(0.0);
            for (first, block) in (0..).step_by(PANEL).zip(scores.chunks(block_len)) {
                let count = PANEL.min(keys.count - first);
                for (key, slots) in panel.chunks_mut(PANEL).take(count).enumerate() {
                    slots.copy_from_slice(&values.values[(first + key) * values.stride + head..][..HEAD_WIDTH]);
                }
                let weights = Rows { values: block, count: queries.count, stride: PANEL };
                multiply::<_, true>(Floats(simd), weights, &panel[..count * PANEL], sums, &[]);
            }
            for ((out, sums), total) in out.chunks_mut(WIDTH).zip(sums.as_chunks::<HEAD_WIDTH>().0).zip(&totals) {
                let share = total.recip();
                for (out, sum) in out[head..][..HEAD_WIDTH].iter_mut().zip(sums) {
                    *out = sum * share;
                }
            }
        }
    }
}

/// Softmax without its division, on one query's scores, which lie in panels `gap` apart. Returns their sum.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, scores: &mut [f32], gap: usize) -> f32 {
    let scale = LOG2_E / (HEAD_WIDTH as f32).sqrt();
    let mut largest = simd.splat_f32s(f32::MIN);
    for block in scores.chunks(gap) {
        for &score in S::as_simd_f32s(&block[..PANEL]).0 {
            largest = simd.max_f32s(largest, score);
        }
    }
    let shift = simd.splat_f32s(-scale * simd.reduce_max_f32s(largest));
    let mut total = simd.splat_f32s(0.0);
    for block in scores.chunks_mut(gap) {
        for score in S::as_mut_simd_f32s(&mut block[..PANEL]).0 {
            *score = exp2(simd, simd.mul_add_e_f32s(*score, simd.splat_f32s(scale), shift));
            total = simd.add_f32s(total, *score);
        }
    }
    simd.reduce_sum_f32s(total)
}
