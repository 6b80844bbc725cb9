//! VGG-16's weights, in the safetensors format.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use candle_core::{Device, Tensor};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use sha2::{Digest, Sha256};

use super::PUBLISHED;
use super::layers::{BLOCKS, DENSE, Layer};
use crate::mapped::MappedFile;
use crate::{Error, Result, Settings};

/// Values that replace some of a file's tensors, by name.
pub type Filters = std::collections::HashMap<String, Vec<f32>>;

enum Bytes {
    Mapped(MappedFile),
    Generated(Vec<u8>),
}

/// A file that has every tensor of the network, in the right shape.
#[derive(Clone)]
pub struct Weights {
    file: Arc<Bytes>,
    /// The SHA-256, where it has been verified already.
    checksum: Option<&'static str>,
    tuned: Filters,
}

fn layers() -> impl Iterator<Item = &'static Layer> {
    BLOCKS.into_iter().flatten().chain(&DENSE)
}

/// The name and shape of a layer's weights, and of its biases.
fn tensors(layer: &Layer) -> [(String, Vec<usize>); 2] {
    [(format!("{}.weight", layer.name), layer.shape().to_vec()), (format!("{}.bias", layer.name), vec![layer.outputs])]
}

impl Weights {
    /// The file that the settings name, or else the published one, which has been `downloaded` and verified.
    pub fn load(downloaded: Option<&Path>, settings: &Settings) -> Result<Self> {
        if let Some(path) = &settings.weights {
            return Self::open(path).context("vision.weights").map_err(Error::Invalid);
        }
        let weights = downloaded.context("the weights have not been downloaded").and_then(Self::open);
        Ok(Self { checksum: Some(PUBLISHED.sha256), ..weights.map_err(Error::Invalid)? })
    }

    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let map = MappedFile::open(path)?;
        let weights = Self { file: Arc::new(Bytes::Mapped(map)), checksum: None, tuned: Filters::new() };
        weights
            .check()
            .with_context(|| format!("{} is not the model.safetensors of timm/vgg16.tv_in1k", path.display()))?;
        Ok(weights)
    }

    /// Random weights that keep activations at a realistic scale, for benchmarks and tests.
    pub fn seeded(seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut drawn = Vec::new();
        for layer in layers() {
            let he_bound = (6.0 / layer.fan_in() as f32).sqrt();
            for ((name, shape), bound) in tensors(layer).into_iter().zip([he_bound, 0.1]) {
                let values = (0..shape.iter().product()).map(|_| (random.random::<f32>() * 2.0 - 1.0) * bound);
                drawn.push((name, shape, values.collect::<Vec<f32>>()));
            }
        }
        let views = drawn.iter().map(|(name, shape, values)| {
            (name, TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).expect("drawn to shape"))
        });
        Self {
            file: Arc::new(Bytes::Generated(safetensors::serialize(views, None).expect("the tensors are valid"))),
            checksum: None,
            tuned: Filters::new(),
        }
    }

    pub fn with_filters(self, tuned: Filters) -> Self {
        Self { tuned, ..self }
    }

    fn check(&self) -> anyhow::Result<()> {
        let file = SafeTensors::deserialize(self.bytes())?;
        for (name, shape) in layers().flat_map(tensors) {
            let tensor = file.tensor(&name)?;
            let dtype = tensor.dtype();
            let found = tensor.shape();
            ensure!(dtype == Dtype::F32 && found == shape, "{name}: got {dtype} {found:?}, expected F32 {shape:?}");
        }
        Ok(())
    }

    pub fn bytes(&self) -> &[u8] {
        match &*self.file {
            Bytes::Mapped(map) => map.bytes(),
            Bytes::Generated(bytes) => bytes,
        }
    }

    /// The file's SHA-256, which tells whether stored features came from these weights.
    pub fn checksum(&self) -> String {
        match (self.checksum, &*self.file) {
            (Some(verified), _) => verified.to_owned(),
            (None, Bytes::Mapped(map)) => map.checksum(),
            (None, Bytes::Generated(bytes)) => hex::encode(Sha256::digest(bytes)),
        }
    }

    /// A layer's weights and biases.
    pub fn values(&self, layer: &Layer) -> [Vec<f32>; 2] {
        self.values_of(layer, 0..layer.outputs)
    }

    /// The same, for some of its `outputs`. They are copied, since the published file does not align its floats.
    pub fn values_of(&self, layer: &Layer, outputs: Range<usize>) -> [Vec<f32>; 2] {
        let file = SafeTensors::deserialize(self.bytes()).expect("checked when opened");
        let values = tensors(layer).map(|(name, shape)| {
            let each: usize = shape[1..].iter().product();
            let all = self.tuned.get(&name).map(|tuned| bytemuck::cast_slice(tuned));
            let all = all.unwrap_or_else(|| file.tensor(&name).expect("checked when opened").data());
            bytemuck::pod_collect_to_vec(&all.as_chunks::<4>().0[outputs.start * each..outputs.end * each])
        });
        if let Bytes::Mapped(map) = &*self.file {
            map.release();
        }
        values
    }

    /// The weights and biases of some of a layer's `outputs`.
    pub fn tensors(
        &self,
        layer: &Layer,
        outputs: Range<usize>,
        device: &Device,
    ) -> candle_core::Result<(Tensor, Tensor)> {
        let part = Layer { outputs: outputs.len(), ..*layer };
        let [weights, biases] = self.values_of(layer, outputs);
        Ok((Tensor::from_vec(weights, &part.shape(), device)?, Tensor::new(biases, device)?))
    }
}
