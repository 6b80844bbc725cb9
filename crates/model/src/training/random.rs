//! All of training's randomness, from one seed. candle's own generator cannot be seeded on the CPU.

use candle_core::{Device, Result, Shape, Tensor};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

/// For a card, a tensor is drawn in parts of this many values, each from a seed of its own.
const PART_LEN: usize = 1 << 15;

pub struct Random(pub Xoshiro256PlusPlus);

/// A hash that is the same in every run and release.
pub fn fixed_hash(text: &str) -> u64 {
    u64::from_le_bytes(*blake3::hash(text.as_bytes()).as_bytes().first_chunk().expect("a hash has 32 bytes"))
}

impl Random {
    /// Each `purpose` has its own stream, so that work can run in any order.
    pub fn new(seed: u64, purpose: &str) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed ^ fixed_hash(purpose)))
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.random_range(..end)
    }

    pub fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.below(from.len())]
    }

    /// Up to `most` distinct entries, in the order that they had.
    pub fn sample<T: Copy>(&mut self, from: &[T], most: usize) -> Vec<T> {
        if from.len() <= most {
            return from.to_vec();
        }
        let mut indices = rand::seq::index::sample(&mut self.0, from.len(), most).into_vec();
        indices.sort_unstable();
        indices.into_iter().map(|at| from[at]).collect()
    }

    fn tensor(
        &mut self,
        shape: impl Into<Shape>,
        device: &Device,
        from_unit: impl Fn(f32) -> f32 + Sync,
    ) -> Result<Tensor> {
        let shape = shape.into();
        let count = shape.elem_count();
        if device.is_cpu() {
            return Tensor::from_vec((0..count).map(|_| from_unit(self.0.random())).collect(), shape, device);
        }
        // A card would wait for one thread to draw each step's noise.
        let seeds: Vec<u64> = (0..count.div_ceil(PART_LEN)).map(|_| self.0.random()).collect();
        let mut values = vec![0.0; count];
        values.par_chunks_mut(PART_LEN).zip(seeds).for_each(|(part, seed)| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
            part.fill_with(|| from_unit(random.random()));
        });
        Tensor::from_vec(values, shape, device)
    }

    /// Uniform between ±`bound`.
    pub fn uniform(&mut self, shape: impl Into<Shape>, bound: f64, device: &Device) -> Result<Tensor> {
        self.tensor(shape, device, |unit| (2.0 * unit - 1.0) * bound as f32)
    }

    /// A layer's first weights, at PyTorch's scale.
    pub fn weights(&mut self, inputs: usize, outputs: usize, device: &Device) -> Result<Tensor> {
        self.uniform((inputs, outputs), (inputs as f64).sqrt().recip(), device)
    }

    pub fn add_noise(&mut self, x: &Tensor, deviation: f64) -> Result<Tensor> {
        x + self.uniform(x.shape(), deviation * 3.0_f64.sqrt(), x.device())?
    }

    pub fn dropout(&mut self, x: &Tensor, rate: f64) -> Result<Tensor> {
        let (rate, kept) = (rate as f32, (1.0 - rate as f32).recip());
        x * self.tensor(x.shape(), x.device(), |unit| f32::from(unit >= rate) * kept)?
    }
}
