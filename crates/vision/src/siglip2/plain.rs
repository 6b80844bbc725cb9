//! Both towers through `candle-transformers`, in f32. They run on a card, and are the reference for the CPU's kernels.

use std::collections::HashMap;

use candle_core::{DType, Device, Module, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::siglip::{Config, TextConfig, TextModel, VisionConfig, VisionModel};

use super::weights::{VOCABULARY, Weights};
use super::{DEPTHS, TEXT_TOKENS, Tokens, WIDTH};
use crate::{Frame, Result, SIDE};

/// The attention's scores take 2 MB for each photo, several times over.
const PHOTOS_AT_ONCE: usize = 32;

pub struct PlainPhotos {
    whole: VisionModel,
    /// The library does not show a middle layer's tokens, so each depth is a shorter tower over the same tensors.
    shortened: Vec<VisionModel>,
    device: Device,
}

impl PlainPhotos {
    pub fn new(weights: &Weights, device: &Device) -> Result<Self> {
        let tensors = VarBuilder::from_tensors(weights.tensors("vision_model.", device)?, DType::F32, device);
        let tensors = tensors.pp("vision_model");
        // Its towers have the shapes of the first SigLIP's.
        let config = Config::base_patch16_224().vision_config;
        let mut shortened = Vec::new();
        for num_hidden_layers in DEPTHS {
            let config = VisionConfig { num_hidden_layers, ..config.clone() };
            shortened.push(VisionModel::new(&config, false, tensors.clone())?);
        }
        let with_pooling_head = true;
        Ok(Self { whole: VisionModel::new(&config, with_pooling_head, tensors)?, shortened, device: device.clone() })
    }

    pub fn forward(&self, frames: &[Frame]) -> Result<Vec<Vec<f32>>> {
        let mut vectors = Vec::new();
        for frames in frames.chunks(PHOTOS_AT_ONCE) {
            let pixels = pixels(frames, &self.device)?;
            let mut parts = vec![self.whole.forward(&pixels)?];
            for tower in &self.shortened {
                parts.push(tower.forward(&pixels)?.mean(1)?);
            }
            vectors.extend(Tensor::cat(&parts, 1)?.to_vec2()?);
        }
        Ok(vectors)
    }
}

/// From −1 to 1.
pub fn normalise(channel: u8) -> f32 {
    f32::from(channel) / 127.5 - 1.0
}

/// Laid out photos × channels × rows × columns.
fn pixels(frames: &[Frame], device: &Device) -> candle_core::Result<Tensor> {
    let values = frames.iter().flat_map(|frame| frame.pixels().as_flattened()).copied().map(normalise).collect();
    Tensor::from_vec(values, (frames.len(), SIDE, SIDE, 3), device)?.permute((0, 3, 1, 2))?.contiguous()
}

pub struct PlainTexts {
    tensors: HashMap<String, Tensor>,
    device: Device,
}

impl PlainTexts {
    pub fn new(weights: &Weights, device: &Device) -> Result<Self> {
        Ok(Self { tensors: weights.tensors("text_model.", device)?, device: device.clone() })
    }

    /// The vocabulary would take 786 MB, so each call makes a tower whose vocabulary is just its own tokens.
    pub fn forward(&self, weights: &Weights, texts: &[Tokens]) -> Result<Vec<Vec<f32>>> {
        let tokens = texts.as_flattened();
        let mut tensors = self.tensors.clone();
        let rows = Tensor::from_vec(weights.token_rows(tokens), (tokens.len(), WIDTH), &self.device)?;
        tensors.insert(VOCABULARY.to_owned(), rows);
        let config = TextConfig { vocab_size: tokens.len(), ..Config::base_patch16_224().text_config };
        let tower =
            TextModel::new(&config, VarBuilder::from_tensors(tensors, DType::F32, &self.device).pp("text_model"))?;
        let positions = Tensor::arange(0, tokens.len() as u32, &self.device)?.reshape(((), TEXT_TOKENS))?;
        Ok(tower.forward(&positions)?.to_vec2()?)
    }
}
