//! What every extractor of features provides.

use std::path::Path;
use std::sync::Arc;

use anyhow::anyhow;
use half::f16;
use half::vec::HalfFloatVecExt;

use crate::{Compute, Error, Frame, Result, Settings};

/// Turns frames into vectors. A frame's vector does not depend on the rest of its batch.
pub trait Extractor: Send + Sync {
    /// Identifies its weights and preprocessing. Vectors from different fingerprints must not be mixed.
    fn fingerprint(&self) -> String;

    /// A vector for each of any number of frames.
    fn extract(&self, frames: &[Frame]) -> Result<Vec<Vec<f32>>>;

    /// The most frames that it works on at once.
    fn batch_size(&self) -> usize {
        Settings::MAX_BATCH_SIZE
    }

    /// How many calls at once it takes to keep the device busy.
    fn lanes(&self) -> usize {
        1
    }

    /// The vectors in half precision, as they are stored.
    fn extract_for_storage(&self, frames: &[Frame]) -> Result<Vec<Vec<f16>>> {
        let vectors = Vec::from_iter(self.extract(frames)?.iter().map(|vector| Vec::<f16>::from_f32_slice(vector)));
        if !vectors.iter().flatten().all(|value| value.is_finite()) {
            return Err(Error::Invalid(anyhow!("the network gave features that are not finite: check vision.weights")));
        }
        Ok(vectors)
    }
}

/// It gets the path of the file that [`Registration::download`] named, if that named one.
type Load = fn(Option<&Path>, &Settings, &Compute) -> Result<Arc<dyn Extractor>>;

/// An entry in [`crate::EXTRACTORS`].
pub struct Registration {
    /// Its features are stored under this name.
    pub name: &'static str,
    pub is_on: fn(&Settings) -> bool,
    /// The file that must be downloaded before it can be loaded with these settings.
    pub download: fn(&Settings) -> Option<&'static Download>,
    pub load: Load,
}

/// A file of weights on Hugging Face.
pub struct Download {
    /// The network's name, for people.
    pub title: &'static str,
    /// Below the hub's root, at a fixed revision.
    pub url_path: &'static str,
    /// Its name in the cache folder.
    pub file_name: &'static str,
    /// The setting that names a local copy instead.
    pub setting: &'static str,
    pub bytes: u64,
    pub sha256: &'static str,
}
