//! Both towers on the CPU's vector units. One core takes a photo, or a few texts, through every layer.

mod attention;
mod elementwise;
mod encoder;
mod linear;

use self::attention::attend;
use self::encoder::{Encoder, Loader, Mlp, Norm};
use self::linear::{Linear, Output, Precision};
use super::plain::normalise;
use super::weights::Weights;
use super::{DEPTHS, LAYERS, TEXT_TOKENS, Tokens, WIDTH};
use crate::cpu::Aligned;
use crate::cpu::arithmetic::Processor;
use crate::cpu::product::Rows;
use crate::{Frame, Result, SIDE};

const PATCH_SIDE: usize = 16;
const PATCHES_ACROSS: usize = SIDE / PATCH_SIDE;
const PATCHES: usize = PATCHES_ACROSS * PATCHES_ACROSS;
const PATCH_VALUES: usize = 3 * PATCH_SIDE * PATCH_SIDE;

pub struct FastPhotos {
    patch_embedding: Linear,
    positions: Vec<f32>,
    encoder: Encoder,
    norm: Norm,
    head: PoolingHead,
}

impl FastPhotos {
    pub fn new(weights: &Weights) -> Result<Self> {
        // The few products outside the encoder take little time, so they keep more bits.
        let loader = Loader { weights, precision: Precision::Words(Processor::available()[0]) };
        Ok(Self {
            patch_embedding: loader.linear(&["vision_model.embeddings.patch_embedding"], PATCH_VALUES, WIDTH)?,
            positions: weights.values("vision_model.embeddings.position_embedding.weight", PATCHES * WIDTH)?,
            encoder: Encoder::new(loader, "vision_model.encoder")?,
            norm: loader.norm("vision_model.post_layernorm")?,
            head: PoolingHead::new(loader)?,
        })
    }

    pub fn forward(&self, frame: &Frame) -> Vec<f32> {
        let mut tokens = self.positions.clone();
        self.patch_embedding.forward(&patches(frame), &mut tokens, Output::Add);
        let mut normalised = vec![0.0; tokens.len()];
        let mut means = Vec::new();
        let mut done = 0;
        for depth in DEPTHS {
            self.encoder.forward(done..depth, &mut tokens, PATCHES);
            done = depth;
            self.norm.forward(&tokens, &mut normalised);
            means.extend(mean_token(&normalised));
        }
        self.encoder.forward(done..LAYERS, &mut tokens, PATCHES);
        self.norm.forward(&tokens, &mut normalised);
        [self.head.forward(&normalised), means].concat()
    }
}

/// A row for each patch, laid out channels × rows × columns as the filters are.
fn patches(frame: &Frame) -> Vec<f32> {
    let mut rows = vec![0.0; PATCHES * PATCH_VALUES];
    for (at, pixel) in frame.pixels().iter().enumerate() {
        let (y, x) = (at / SIDE, at % SIDE);
        let patch = y / PATCH_SIDE * PATCHES_ACROSS + x / PATCH_SIDE;
        let within = y % PATCH_SIDE * PATCH_SIDE + x % PATCH_SIDE;
        for (channel, &value) in pixel.iter().enumerate() {
            rows[patch * PATCH_VALUES + channel * PATCH_SIDE * PATCH_SIDE + within] = normalise(value);
        }
    }
    rows
}

fn mean_token(tokens: &[f32]) -> [f32; WIDTH] {
    let mut sums = [0.0; WIDTH];
    for token in tokens.as_chunks::<WIDTH>().0 {
        sums.iter_mut().zip(token).for_each(|(sum, value)| *sum += value);
    }
    sums.map(|sum| sum / PATCHES as f32)
}

/// One learned query attends to all of a photo's tokens.
struct PoolingHead {
    query: Vec<f32>,
    keys_and_values: Linear,
    projection: Linear,
    norm: Norm,
    mlp: Mlp,
}

impl PoolingHead {
    fn new(loader: Loader) -> Result<Self> {
        let values = |name: &str, len| loader.weights.values(&format!("vision_model.head.{name}"), len);
        let weights = values("attention.in_proj_weight", 3 * WIDTH * WIDTH)?;
        let biases = values("attention.in_proj_bias", 3 * WIDTH)?;
        let mut query = vec![0.0; WIDTH];
        let query_projection = Linear::new(loader.precision, &weights[..WIDTH * WIDTH], &biases[..WIDTH]);
        query_projection.forward(&values("probe", WIDTH)?, &mut query, Output::Store);
        Ok(Self {
            query,
            keys_and_values: Linear::new(loader.precision, &weights[WIDTH * WIDTH..], &biases[WIDTH..]),
            projection: loader.linear(&["vision_model.head.attention.out_proj"], WIDTH, WIDTH)?,
            norm: loader.norm("vision_model.head.layernorm")?,
            mlp: loader.mlp("vision_model.head.mlp")?,
        })
    }

    fn forward(&self, tokens: &[f32]) -> Vec<f32> {
        let mut projected = vec![0.0; 2 * tokens.len()];
        self.keys_and_values.forward(tokens, &mut projected, Output::Store);
        let rows = |first: usize| Rows { values: &projected[first..], count: PATCHES, stride: 2 * WIDTH };
        let mut row = vec![0.0; WIDTH];
        attend(Rows { values: &self.query, count: 1, stride: WIDTH }, rows(0), rows(WIDTH), &mut row);
        let mut pooled = vec![0.0; WIDTH];
        self.projection.forward(&row, &mut pooled, Output::Store);
        self.norm.forward(&pooled, &mut row);
        self.mlp.add(&row, &mut pooled, &mut Aligned::default());
        pooled
    }
}

pub struct FastTexts {
    positions: Vec<f32>,
    encoder: Encoder,
    norm: Norm,
    head: Linear,
}

impl FastTexts {
    pub fn new(weights: &Weights) -> Result<Self> {
        let loader = Loader { weights, precision: Precision::Words(Processor::available()[0]) };
        Ok(Self {
            positions: weights.values("text_model.embeddings.position_embedding.weight", TEXT_TOKENS * WIDTH)?,
            encoder: Encoder::new(loader, "text_model.encoder")?,
            norm: loader.norm("text_model.final_layer_norm")?,
            head: loader.linear(&["text_model.head"], WIDTH, WIDTH)?,
        })
    }

    pub fn forward(&self, weights: &Weights, texts: &[Tokens]) -> Vec<Vec<f32>> {
        let mut tokens = weights.token_rows(texts.as_flattened());
        tokens.iter_mut().zip(self.positions.iter().cycle()).for_each(|(value, position)| *value += position);
        self.encoder.forward(0..LAYERS, &mut tokens, TEXT_TOKENS);
        let from_last_token = |text: &[f32]| {
            let mut normalised = vec![0.0; WIDTH];
            self.norm.forward(&text[text.len() - WIDTH..], &mut normalised);
            let mut vector = vec![0.0; WIDTH];
            self.head.forward(&normalised, &mut vector, Output::Store);
            vector
        };
        tokens.chunks(TEXT_TOKENS * WIDTH).map(from_last_token).collect()
    }
}
