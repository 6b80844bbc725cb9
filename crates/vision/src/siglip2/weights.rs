//! SigLIP 2's weights. The file is mapped, and only the tensors and rows that are asked for are read.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, ensure};
use candle_core::{Device, Tensor};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};

use super::{WEIGHTS, WIDTH};
use crate::mapped::MappedFile;
use crate::{Error, Result, Settings};

pub const VOCABULARY: &str = "text_model.embeddings.token_embedding.weight";
const VOCABULARY_SIZE: usize = 256_000;
/// The file starts with its header's length.
const LENGTH_BYTES: usize = 8;

pub struct Weights {
    file: MappedFile,
    data_start: usize,
    header: Metadata,
    is_published: bool,
}

impl Weights {
    /// The file that the settings name, or else the published one, which has been `downloaded` and verified.
    pub fn load(downloaded: Option<&Path>, settings: &Settings) -> Result<Self> {
        let path = settings.siglip2_weights.as_deref().or(downloaded).context("the weights have not been downloaded");
        let weights = path.and_then(|path| Self::open(path, settings.siglip2_weights.is_none()));
        weights.context(WEIGHTS.setting).map_err(Error::Invalid)
    }

    fn open(path: &Path, is_published: bool) -> anyhow::Result<Self> {
        let file = MappedFile::open(path)?;
        let wrong_file =
            || format!("{} is not the model.safetensors of google/siglip2-base-patch16-224", path.display());
        let (header_bytes, header) = SafeTensors::read_metadata(file.bytes()).with_context(wrong_file)?;
        let weights = Self { file, data_start: LENGTH_BYTES + header_bytes, header, is_published };
        weights.info(VOCABULARY, VOCABULARY_SIZE * WIDTH).with_context(wrong_file)?;
        Ok(weights)
    }

    /// The file's SHA-256.
    pub fn checksum(&self) -> String {
        if self.is_published { WEIGHTS.sha256.to_owned() } else { self.file.checksum() }
    }

    fn info(&self, name: &str, len: usize) -> anyhow::Result<&TensorInfo> {
        let info = self.header.info(name).with_context(|| format!("it has no tensor {name}"))?;
        let TensorInfo { dtype, shape, .. } = info;
        let is_right = *dtype == Dtype::F32 && shape.iter().product::<usize>() == len;
        ensure!(is_right, "{name}: got {dtype} {shape:?}, expected {len} values of F32");
        Ok(info)
    }

    fn read(&self, info: &TensorInfo, values: Range<usize>) -> Vec<f32> {
        let floats = self.file.bytes()[self.data_start + info.data_offsets.0..].as_chunks::<4>().0;
        bytemuck::pod_collect_to_vec(&floats[values])
    }

    /// A whole tensor, which must have `len` values.
    pub fn values(&self, name: &str, len: usize) -> Result<Vec<f32>> {
        let values = self.read(self.info(name, len).context(WEIGHTS.setting).map_err(Error::Invalid)?, 0..len);
        self.file.release();
        Ok(values)
    }

    /// The vocabulary's row for each token.
    pub fn token_rows(&self, tokens: &[u32]) -> Vec<f32> {
        let info = self.header.info(VOCABULARY).expect("checked when opened");
        let row = |&token: &u32| self.read(info, token as usize * WIDTH..(token as usize + 1) * WIDTH);
        let rows = tokens.iter().flat_map(row).collect();
        self.file.release();
        rows
    }

    /// Every tensor whose name starts with `prefix`, but the vocabulary.
    pub fn tensors(&self, prefix: &str, device: &Device) -> Result<HashMap<String, Tensor>> {
        let mut tensors = HashMap::new();
        for (name, TensorInfo { shape, .. }) in self.header.tensors() {
            if name.starts_with(prefix) && name != VOCABULARY {
                let values = self.values(&name, shape.iter().product())?;
                tensors.insert(name, Tensor::from_vec(values, shape.as_slice(), device)?);
            }
        }
        Ok(tensors)
    }

    /// Whether every token of a tokenizer with so many has a row.
    pub fn has_rows_for(tokens: usize) -> bool {
        tokens <= VOCABULARY_SIZE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_another_network_is_refused_by_name() {
        let not_weights = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml");
        let settings = Settings { siglip2_weights: Some(not_weights), ..Settings::default() };
        let error = Weights::load(None, &settings).err().unwrap().to_string();
        assert!(
            error.starts_with("vision.siglip2_weights: ") && error.contains("is not the model.safetensors"),
            "{error}"
        );
    }
}
