//! The `[vision]` settings.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Compute;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub backbones: Backbones,
    pub weights: Option<PathBuf>,
    pub siglip2_weights: Option<PathBuf>,
    pub siglip2_tokenizer: Option<PathBuf>,
    pub batch_size: Option<NonZeroUsize>,
    pub network: NetworkChoice,
}

impl Settings {
    /// cuDNN takes tensors of up to 2³¹ values, which the first layer's output for 668 photos is.
    pub const MAX_BATCH_SIZE: usize = 512;

    /// The stand-in network replaces both.
    pub fn has_siglip2(&self) -> bool {
        self.backbones.0.contains(&Backbone::Siglip2) && self.network != NetworkChoice::Tiny
    }

    pub(crate) fn uses_cpu_kernels(&self, compute: &Compute) -> bool {
        compute.device().is_cpu() && self.network != NetworkChoice::Plain
    }

    pub fn batch_size_on(&self, compute: &Compute) -> usize {
        self.batch_size.map_or(if compute.device().is_cpu() { 32 } else { 128 }, usize::from)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NetworkChoice {
    #[default]
    Fast,
    /// candle's own operations in f32.
    Plain,
    /// A stand-in that needs no weights, for tests of all that surrounds the network.
    Tiny,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Backbone {
    Vgg16,
    Siglip2,
}

/// The networks that every photo goes through. VGG-16 is always one, since model 0 reads it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Names")]
pub struct Backbones(Vec<Backbone>);

impl Default for Backbones {
    fn default() -> Self {
        Self(vec![Backbone::Vgg16, Backbone::Siglip2])
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a list such as [\"vgg16\", \"siglip2\"]")]
enum Names {
    List(Vec<String>),
    /// An environment variable is always text.
    Text(String),
}

impl TryFrom<Names> for Backbones {
    type Error = String;

    fn try_from(names: Names) -> Result<Self, String> {
        let text = match names {
            Names::List(names) => names.join(","),
            Names::Text(text) => text,
        };
        let mut backbones = Vec::new();
        for name in text.split([',', ' ', '[', ']', '"', '\'']).filter(|name| !name.is_empty()) {
            backbones.push(match name {
                "vgg16" => Backbone::Vgg16,
                "siglip2" => Backbone::Siglip2,
                _ => return Err(format!("got {name:?}, expected vgg16 or siglip2")),
            });
        }
        if !backbones.contains(&Backbone::Vgg16) {
            return Err("vgg16 is missing, and model 0 reads it".to_owned());
        }
        Ok(Self(backbones))
    }
}
