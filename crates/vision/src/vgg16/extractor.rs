//! VGG-16 as an extractor: the implementation that the settings choose, checked against the reference.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::anyhow;

use super::self_test::{self, Agreement};
use super::tiny::Tiny;
use super::{Activations, FastCpu, Network, Plain, Weights};
use crate::error::is_out_of_memory;
use crate::photo::FRAME_VERSION;
use crate::{Compute, Error, Extractor, Frame, NetworkChoice, Result, Settings};

pub struct Vgg16 {
    network: Box<dyn Network>,
    batch_size: AtomicUsize,
    /// A stand-in has none.
    weights: Option<Weights>,
}

impl Extractor for Vgg16 {
    fn fingerprint(&self) -> String {
        match &self.weights {
            Some(weights) => format!("sha256:{} {FRAME_VERSION}", weights.checksum()),
            None => "stand-in".to_owned(),
        }
    }

    fn extract(&self, frames: &[Frame]) -> Result<Vec<Vec<f32>>> {
        Ok(self.forward(frames)?.into_iter().map(|Activations { blocks, fc7 }| [fc7, blocks].concat()).collect())
    }

    fn batch_size(&self) -> usize {
        self.batch_size.load(Ordering::Relaxed)
    }

    fn lanes(&self) -> usize {
        self.network.lanes()
    }
}

impl Vgg16 {
    pub fn load(downloaded: Option<&Path>, settings: &Settings, compute: &Compute) -> Result<Self> {
        if settings.network == NetworkChoice::Tiny {
            return Ok(Self::stand_in(Tiny, settings.batch_size_on(compute)));
        }
        Self::new(&Weights::load(downloaded, settings)?, settings, compute)
    }

    pub fn new(weights: &Weights, settings: &Settings, compute: &Compute) -> Result<Self> {
        let (network, expected) = rayon::join(
            || network(weights, settings.network, compute),
            || Plain::reference(weights).forward(&[self_test::test_picture(0)]),
        );
        let batch_size = settings.batch_size_on(compute).into();
        let extractor = Self { network: network?, batch_size, weights: Some(weights.clone()) };
        // cuDNN chooses its kernels by the batch's size.
        let photos = if compute.device().is_cpu() { 2 } else { extractor.batch_size().max(2) };
        extractor.run_self_test(&expected?[0], photos, compute.name()).map(|()| extractor)
    }

    fn stand_in(network: impl Network + 'static, batch_size: usize) -> Self {
        Self { network: Box::new(network), batch_size: batch_size.into(), weights: None }
    }

    fn run_self_test(&self, expected: &Activations, photos: usize, device: &str) -> Result<()> {
        // Last in its batch, where a wrong stride between photos shows.
        let found =
            self.forward(&[vec![self_test::test_picture(1); photos - 1], vec![self_test::test_picture(0)]].concat())?;
        match self_test::compare(&found[photos - 1], expected)
            .into_iter()
            .find(|agreement| !agreement.is_within_tolerance())
        {
            None => Ok(()),
            Some(Agreement { feature, cosine, length_ratio }) => Err(Error::Invalid(anyhow!(
                "VGG-16 on {device} disagrees with the reference on a built-in picture, so nothing is encoded: \
                 {feature} has cosine {cosine:.5} and {length_ratio:.3} times the length. \
                 Set vision.network to \"plain\" or device to \"cpu\", and report it"
            ))),
        }
    }

    /// Any number of frames. The batch size is halved for good whenever the card's memory runs out.
    pub fn forward(&self, frames: &[Frame]) -> Result<Vec<Activations>> {
        let mut photos = Vec::with_capacity(frames.len());
        let mut limit = usize::MAX;
        while photos.len() < frames.len() {
            let batch_size = self.batch_size();
            let count = batch_size.min(limit).min(frames.len() - photos.len());
            match self.network.forward(&frames[photos.len()..][..count]) {
                Ok(batch) => photos.extend(batch),
                Err(error) if count > 1 && is_out_of_memory(&error) => {
                    limit = count / 2;
                    self.batch_size.fetch_min(batch_size / 2, Ordering::Relaxed);
                    tracing::warn!(batch_size = self.batch_size(), "the card's memory ran out, so batches are halved");
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(photos)
    }

    /// Runs `work` on each batch of `inputs`, so many at once that one is decoded while another is on the card.
    pub fn map_batches<I: Sync, O: Send>(
        &self,
        inputs: &[I],
        work: impl Fn(&[I]) -> anyhow::Result<O> + Sync,
    ) -> anyhow::Result<Vec<O>> {
        let batches = Vec::from_iter(inputs.chunks(self.batch_size()));
        let next = AtomicUsize::new(0);
        let lane = || {
            let mut outputs = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(batch) = batches.get(index) else { return anyhow::Ok(outputs) };
                // After a failure the other lanes take no further batch.
                let output = work(batch).inspect_err(|_| next.store(batches.len(), Ordering::Relaxed))?;
                outputs.push((index, output));
            }
        };
        let lanes = std::thread::scope(|scope| {
            let running = Vec::from_iter((0..self.lanes()).map(|_| scope.spawn(lane)));
            Vec::from_iter(running.into_iter().map(|lane| lane.join().map_err(|_| anyhow!("a batch panicked"))?))
        });
        let mut outputs = Vec::from_iter(lanes.into_iter().collect::<anyhow::Result<Vec<_>>>()?.into_iter().flatten());
        outputs.sort_by_key(|(at, _)| *at);
        Ok(outputs.into_iter().map(|(_, output)| output).collect())
    }
}

fn network(weights: &Weights, choice: NetworkChoice, compute: &Compute) -> candle_core::Result<Box<dyn Network>> {
    Ok(match (choice, compute.device().location()) {
        (NetworkChoice::Plain, _) => Box::new(Plain::new(weights, compute.device())?),
        #[cfg(feature = "cuda")]
        (NetworkChoice::Fast, candle_core::DeviceLocation::Cuda { gpu_id }) => {
            Box::new(super::cuda::FastCuda::new(weights, gpu_id)?)
        }
        (NetworkChoice::Fast | NetworkChoice::Tiny, _) => Box::new(FastCpu::new(weights)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vgg16::layers::{BLOCK_STATISTICS, FC7};

    /// A card with room for so many photos, whose features are a frame's first bytes times a scale.
    struct Card {
        room: usize,
        scale: f32,
    }

    impl Network for Card {
        fn forward(&self, frames: &[Frame]) -> candle_core::Result<Vec<Activations>> {
            if frames.len() > self.room {
                return Err(candle_core::Error::Cuda("CUDA_ERROR_OUT_OF_MEMORY".into()));
            }
            let first = |frame: &Frame, count| {
                Vec::from_iter(frame.pixels().as_flattened()[..count].iter().map(|&byte| self.scale * f32::from(byte)))
            };
            Ok(frames
                .iter()
                .map(|frame| Activations { blocks: first(frame, BLOCK_STATISTICS), fc7: first(frame, FC7) })
                .collect())
        }

        fn lanes(&self) -> usize {
            3
        }
    }

    fn on_card(room: usize, scale: f32) -> Vgg16 {
        Vgg16::stand_in(Card { room, scale }, 16)
    }

    #[test]
    fn a_full_card_halves_the_batch_and_loses_no_photo() {
        let frames = Vec::from_iter((0..40).map(self_test::test_picture));
        let small = on_card(5, 1.0);
        let batches = small.map_batches(&frames, |frames| Ok(small.forward(frames)?)).unwrap();
        assert!(batches.concat() == on_card(16, 1.0).forward(&frames).unwrap());
        assert_eq!(small.batch_size(), 4);
        let briefly_full = on_card(1, 1.0);
        briefly_full.forward(&frames[..2]).unwrap();
        assert_eq!(briefly_full.batch_size(), 8, "a small batch that fails halves it only once");
        assert!(on_card(0, 1.0).forward(&frames).unwrap_err().is_transient());
    }

    #[test]
    fn a_network_that_is_off_in_direction_scale_or_finiteness_is_refused() {
        let expected = |variant| on_card(1, 1.0).forward(&[self_test::test_picture(variant)]).unwrap().remove(0);
        on_card(2, 1.001).run_self_test(&expected(0), 2, "a card").unwrap();
        for (scale, variant) in [(1.0, 1), (1.1, 0), (f32::NAN, 0), (0.0, 0)] {
            let refusal = on_card(2, scale).run_self_test(&expected(variant), 2, "a card").unwrap_err();
            assert!(!refusal.is_transient() && refusal.to_string().contains("disagrees with the reference"));
        }
    }
}
