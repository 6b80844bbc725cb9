//! The buffers that the kernels work on.

use std::cell::RefCell;

use super::transforms::SPAN;
use crate::cpu::Aligned;

/// Square feature maps, laid out photos × rows × columns × channels.
pub struct Maps {
    pub photos: usize,
    pub side: usize,
    pub channels: usize,
    buffer: Aligned,
}

const MAX_POOLED_BUFFERS: usize = 4;

thread_local! {
    /// Buffers to use again. Clearing a new one for each layer would take a tenth of the time.
    static BUFFER_POOL: RefCell<Vec<Aligned>> = RefCell::default();
}

impl Drop for Maps {
    fn drop(&mut self) {
        BUFFER_POOL.with_borrow_mut(|pool| {
            if pool.len() < MAX_POOLED_BUFFERS {
                pool.push(std::mem::take(&mut self.buffer));
            }
        });
    }
}

/// What a convolution reads.
pub trait Source: Sync {
    fn photos_and_side(&self) -> [usize; 2];

    /// The input rows for the band of tiles at `top`. A row beyond the edge of the map is empty.
    ///
    /// A source that computes its rows puts them in `scratch`. If `follows` is true, `scratch` still holds the rows of
    /// the band above.
    fn rows<'a>(&'a self, photo: usize, top: usize, follows: bool, scratch: &'a mut Aligned) -> [&'a [f32]; SPAN];
}

impl Source for Maps {
    fn photos_and_side(&self) -> [usize; 2] {
        [self.photos, self.side]
    }

    fn rows<'a>(&'a self, photo: usize, top: usize, _: bool, _: &'a mut Aligned) -> [&'a [f32]; SPAN] {
        let row = |y: usize| self.photo(photo).chunks_exact(self.side * self.channels).nth(y.checked_sub(1)?);
        std::array::from_fn(|y| row(top + y).unwrap_or_default())
    }
}

impl Maps {
    /// Takes a buffer from the pool without clearing it, so the caller must write every value.
    pub fn uncleared(photos: usize, side: usize, channels: usize) -> Self {
        let len = photos * side * side * channels;
        let best_fit = |pool: &mut Vec<Aligned>| {
            let at = (0..pool.len()).min_by_key(|&at| (pool[at].len() < len, pool[at].len().abs_diff(len)))?;
            Some(pool.swap_remove(at))
        };
        Self { photos, side, channels, buffer: BUFFER_POOL.with_borrow_mut(best_fit).unwrap_or_default() }
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        self.buffer.at_least(self.photos * self.photo_len())
    }

    pub fn photo_len(&self) -> usize {
        self.side * self.side * self.channels
    }

    pub fn photo(&self, at: usize) -> &[f32] {
        &self.buffer[at * self.photo_len()..][..self.photo_len()]
    }

    /// Each channel's mean, then each channel's maximum. The values come from a ReLU, so none is negative.
    pub fn statistics(&self, photo: usize) -> Vec<f32> {
        let mut statistics = vec![0.0; 2 * self.channels];
        let (sums, maxima) = statistics.split_at_mut(self.channels);
        for pixel in self.photo(photo).chunks_exact(self.channels) {
            for ((sum, maximum), &value) in sums.iter_mut().zip(maxima.iter_mut()).zip(pixel) {
                *sum += value;
                *maximum = if value > *maximum { value } else { *maximum };
            }
        }
        sums.iter_mut().for_each(|sum| *sum /= (self.side * self.side) as f32);
        statistics
    }

    /// One row for each photo, in the order that fc6's weights expect.
    pub fn channels_first(&self) -> Vec<f32> {
        let by_channel = |photo| {
            (0..self.channels).flat_map(move |channel| self.photo(photo)[channel..].iter().step_by(self.channels))
        };
        (0..self.photos).flat_map(by_channel).copied().collect()
    }
}
