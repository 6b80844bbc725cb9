//! A model as one safetensors file, with all that is not a tensor as JSON in its metadata.

use std::collections::HashMap;

use candle_core::Device;
use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};

use crate::{Error, Model, Params, Result};

/// Format 1 has no SigLIP 2, words, steering or exposure.
const FORMAT: u32 = 2;
const KEY: &str = "goeswith";
/// Starts the names of the validation model's tensors.
const VALIDATION_PREFIX: &str = "twin.";

#[derive(Serialize, Deserialize)]
struct ModelFile {
    format: u32,
    model: Model,
    /// Fitted without the held-out items, so that it can be measured on them in the model's place.
    #[serde(rename = "twin")]
    validation_model: Option<Model>,
}

impl ModelFile {
    fn parts(&mut self) -> Vec<(String, &mut Params)> {
        let mut parts = self.model.parts();
        for (name, params) in self.validation_model.iter_mut().flat_map(Model::parts) {
            parts.push((format!("{VALIDATION_PREFIX}{name}"), params));
        }
        parts
    }

    fn read(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(Error::file)?;
        let json = header.metadata().as_ref().and_then(|metadata| metadata.get(KEY));
        let json = json.ok_or_else(|| Error::file("it is not a goeswith model"))?;
        let Version { format } = serde_json::from_str(json).map_err(Error::file)?;
        if !(1..=FORMAT).contains(&format) {
            return Err(Error::File(format!("got format {format}, expected up to {FORMAT}: upgrade goeswith")));
        }
        let mut file: Self = serde_json::from_str(json).map_err(Error::file)?;
        let tensors = candle_core::safetensors::load_buffer(bytes, &Device::Cpu)?;
        for (part, params) in file.parts() {
            let prefix = format!("{part}.");
            for (name, tensor) in &tensors {
                if let Some(name) = name.strip_prefix(&prefix) {
                    params.insert(name, tensor.clone());
                }
            }
        }
        Ok(file)
    }
}

impl Model {
    pub fn to_bytes(&self, validation_model: Option<&Model>) -> Result<Vec<u8>> {
        let mut file = ModelFile { format: FORMAT, model: self.clone(), validation_model: validation_model.cloned() };
        let metadata = HashMap::from([(KEY.to_owned(), serde_json::to_string(&file).map_err(Error::file)?)]);
        let parts = file.parts();
        let tensors = parts
            .iter()
            .flat_map(|(part, params)| params.iter().map(move |(name, tensor)| (format!("{part}.{name}"), tensor)));
        safetensors::serialize(tensors, Some(metadata)).map_err(Error::file)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ModelFile::read(bytes).map(|file| file.model)
    }

    /// The file's validation model, or the model itself if it learned from no outfit.
    pub fn validation_model_from_bytes(bytes: &[u8]) -> Result<Self> {
        ModelFile::read(bytes).map(|file| file.validation_model.unwrap_or(file.model))
    }
}
