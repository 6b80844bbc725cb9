//! The text tower, for titles in any language and for words that steer a query.

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use rayon::prelude::*;
use tokenizers::{Tokenizer, TruncationParams};

use super::cpu::FastTexts;
use super::plain::PlainTexts;
use super::weights::Weights;
use super::{TEXT_TOKENS, TOKENIZER, Tokens};
use crate::{Compute, Error, Result, Settings};

/// More than 64 tokens can hold.
const MAX_CHARS: usize = 1024;
/// As many rows as one photo has, which is what fits the cache.
const TEXTS_ON_A_CORE: usize = 3;
const TEXTS_IN_PLAIN_BATCH: usize = 128;
const PADDING: u32 = 0;

pub struct TextTower {
    tokenizer: Tokenizer,
    weights: Weights,
    network: Network,
}

enum Network {
    Fast(Box<FastTexts>),
    Plain(PlainTexts),
}

impl TextTower {
    /// From the files that the settings name, or else from the published ones, which have been downloaded.
    pub fn load(
        weights: Option<&Path>,
        tokenizer: Option<&Path>,
        settings: &Settings,
        compute: &Compute,
    ) -> Result<Self> {
        let weights = Weights::load(weights, settings)?;
        let network = || -> Result<_> {
            if settings.uses_cpu_kernels(compute) {
                return Ok(Network::Fast(FastTexts::new(&weights)?.into()));
            }
            Ok(Network::Plain(PlainTexts::new(&weights, compute.device())?))
        };
        let (tokenizer, network) = rayon::join(|| load_tokenizer(tokenizer, settings), network);
        Ok(Self { tokenizer: tokenizer?, network: network?, weights })
    }

    /// Identifies its weights. Vectors from different fingerprints must not be mixed.
    pub fn fingerprint(&self) -> String {
        format!("sha256:{} tokens:{TEXT_TOKENS}", self.weights.checksum())
    }

    /// A vector for each text, of which only the first 63 tokens count.
    pub fn extract(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let texts = texts.iter().map(|text| self.tokens(text)).collect::<Result<Vec<_>>>()?;
        let batches: Vec<_> = match &self.network {
            Network::Fast(network) => {
                texts.par_chunks(TEXTS_ON_A_CORE).map(|texts| network.forward(&self.weights, texts)).collect()
            }
            Network::Plain(network) => {
                let batches = texts.chunks(TEXTS_IN_PLAIN_BATCH).map(|texts| network.forward(&self.weights, texts));
                batches.collect::<Result<_>>()?
            }
        };
        Ok(batches.concat())
    }

    fn tokens(&self, text: &str) -> Result<Tokens> {
        let text = String::from_iter(text.chars().take(MAX_CHARS)).to_lowercase();
        let with_end_token = true;
        let encoded =
            self.tokenizer.encode_fast(text, with_end_token).map_err(|error| Error::Invalid(anyhow!(error)))?;
        Ok(std::array::from_fn(|at| encoded.get_ids().get(at).copied().unwrap_or(PADDING)))
    }
}

pub(super) fn load_tokenizer(downloaded: Option<&Path>, settings: &Settings) -> Result<Tokenizer> {
    let load = || {
        let path = settings.siglip2_tokenizer.as_deref().or(downloaded).context("it has not been downloaded")?;
        let mut tokenizer =
            Tokenizer::from_file(path).map_err(|error| anyhow!("cannot read {}: {error}", path.display()))?;
        ensure!(Weights::has_rows_for(tokenizer.get_vocab_size(false)), "{} is another model's", path.display());
        let truncation = TruncationParams { max_length: TEXT_TOKENS, ..TruncationParams::default() };
        tokenizer.with_truncation(Some(truncation)).map_err(|error| anyhow!(error))?;
        // So that "<eos>" in a title is only text.
        tokenizer.set_encode_special_tokens(true);
        Ok(tokenizer)
    };
    load().context(TOKENIZER.setting).map_err(Error::Invalid)
}
