use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clap::Args;
use image::codecs::jpeg::JpegEncoder;
use image::{Rgb, RgbImage};
use rayon::prelude::*;
use serde_json::{Map, Value, json};

use crate::config::{Settings, VisionSettings};
use crate::inference::Inference;
use crate::open::open_catalog;
use crate::progress::Progress;
use crate::synthetic::Shop;
use crate::trainer::Trainer;
use goeswith_model::training::report::Report;
use goeswith_vision::vgg16::self_test::{self, Agreement};
use goeswith_vision::vgg16::{Network, Plain, Vgg16, Weights};
use goeswith_vision::{Compute, Extractor, Frame, NetworkChoice, SIDE};

const COMPARED_PHOTOS: usize = 4;
const SHOP: Shop = Shop { categories: 4, variants: 25, outfits: 1000 };
/// The shop's rule is easy, and the CPU learns it to above this.
const MIN_AUC: f64 = 0.85;

/// Check and time the chosen device, with seeded weights and no network
///
/// It fails if the device disagrees with the plain pass on the CPU, or does not learn.
#[derive(Args)]
pub struct Bench {
    /// How long to take over each rate
    #[arg(long, default_value = "3")]
    seconds: NonZeroUsize,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// The photos to decode [default: drawn JPEGs of 768×1024]
    #[arg(value_name = "PHOTO")]
    photos: Vec<PathBuf>,
}

impl Bench {
    pub async fn run(self, settings: Settings) -> anyhow::Result<()> {
        let compute = Compute::open(settings.device)?;
        let weights = Weights::seeded(0);
        self.say(format_args!("Device: {}", compute.name()));
        let files = self.files()?;
        let frames = files.iter().cycle().take(VisionSettings::MAX_BATCH_SIZE).collect::<Vec<_>>();
        let frames = frames.into_par_iter().map(|file| Frame::decode(file)).collect::<Result<Vec<_>, _>>()?;
        let extractor = Vgg16::new(&weights, &settings.vision, &compute)?;

        let agreements = agreements(&extractor, &weights, &frames)?;
        for Agreement { feature, cosine, .. } in &agreements {
            self.say(format_args!("Lowest cosine with the reference, {feature}: {cosine:.6}"));
        }
        ensure!(
            agreements.iter().all(Agreement::is_within_tolerance),
            "{} disagrees with the reference: {agreements:?}",
            compute.name()
        );

        let from_bytes = self.rate(&extractor, &files, |files| {
            let frames = files.par_iter().map(|file| Frame::decode(file)).collect::<Result<Vec<_>, _>>()?;
            Ok(extractor.extract(&frames).map(drop)?)
        })?;
        drop(extractor);
        self.say(format_args!("From files' bytes to features: {from_bytes:.1} photos a second"));
        let mut by_batch_size = Map::new();
        for &size in if compute.device().is_cpu() { &[1, 8, 32][..] } else { &[1, 8, 32, 64, 128, 256] } {
            let sized = VisionSettings { batch_size: NonZeroUsize::new(size), ..settings.vision.clone() };
            let extractor = Vgg16::new(&weights, &sized, &compute)?;
            let rate = self.rate(&extractor, &frames, |frames| Ok(extractor.forward(frames).map(drop)?))?;
            self.say(format_args!(
                "The network alone, {:3} at once: {rate:.1} photos a second",
                extractor.batch_size()
            ));
            by_batch_size.insert(extractor.batch_size().to_string(), rate.into());
        }

        let training = self.train(&compute).await?;
        if self.json {
            let rates = json!({"network": by_batch_size, "from_bytes": from_bytes});
            println!(
                "{:#}",
                json!({"device": compute.name(), "threads": rayon::current_num_threads(), "agreement": agreements, "photos_per_second": rates, "training": training})
            );
        }
        Ok(())
    }

    fn say(&self, line: std::fmt::Arguments) {
        if !self.json {
            println!("{line}");
        }
    }

    fn files(&self) -> anyhow::Result<Vec<Vec<u8>>> {
        if self.photos.is_empty() {
            return (0..16).into_par_iter().map(drawn_jpeg).collect();
        }
        self.photos.iter().map(|path| std::fs::read(path).with_context(|| path.display().to_string())).collect()
    }

    /// Photos a second through `work`, over the last of ever longer rounds. The earlier ones warm it up.
    fn rate<T: Clone + Sync>(
        &self,
        extractor: &Vgg16,
        inputs: &[T],
        work: impl Fn(&[T]) -> anyhow::Result<()> + Sync,
    ) -> anyhow::Result<f64> {
        let batch = Vec::from_iter(inputs.iter().cycle().take(extractor.batch_size()).cloned());
        let mut count = batch.len() * extractor.lanes();
        let enough = Duration::from_secs(self.seconds.get() as u64) / 2;
        for round in 0.. {
            let started = Instant::now();
            extractor.map_batches(&vec![(); count], |places| work(&batch[..places.len()]))?;
            if round > 0 && started.elapsed() >= enough {
                return Ok(count as f64 / started.elapsed().as_secs_f64());
            }
            count *= if started.elapsed() < enough { 2 } else { 1 };
        }
        unreachable!("the rounds only end by returning")
    }

    /// A default run on a made-up shop, in a catalog of its own.
    async fn train(&self, compute: &Compute) -> anyhow::Result<Value> {
        let folder = tempfile::tempdir()?;
        let mut settings = Settings { data_dir: folder.path().to_owned(), ..Settings::default() };
        // Its features are made up, so no weights are needed.
        settings.vision.network = NetworkChoice::Tiny;
        let catalog = open_catalog(&settings).await?;
        SHOP.fill(&catalog).await?;
        let number = Trainer::new(
            &settings,
            &catalog,
            &Inference::new(&catalog, &settings.vision, compute),
            "bench",
            Progress::hidden(),
        )?
        .train_now()
        .await?;
        let model = catalog.model(number).await?.context("the model was not stored")?;
        catalog.close().await;
        let Report { seconds, data, validation, .. } = serde_json::from_value(model.report)?;
        let pairs = data.pairs();
        let auc = validation.map_or(0.0, |figures| figures.auc);
        ensure!(
            auc >= MIN_AUC,
            "training on {} reached AUC {auc:.3}, expected {MIN_AUC}. {}",
            compute.name(),
            model.refusal.unwrap_or_default()
        );
        self.say(format_args!("Training on {} items and {pairs} pairs: {seconds:.1} s, AUC {auc:.3}", SHOP.items()));
        Ok(json!({"items": SHOP.items(), "pairs": pairs, "seconds": seconds, "auc": auc}))
    }
}

/// The worst of each feature, over the last few photos of a full batch.
fn agreements(extractor: &Vgg16, weights: &Weights, frames: &[Frame]) -> anyhow::Result<Vec<Agreement>> {
    let batch = &frames[..extractor.batch_size().max(COMPARED_PHOTOS)];
    let found = extractor.forward(batch)?;
    let mut worst = Vec::<Agreement>::new();
    for (frame, found) in batch.iter().zip(&found).rev().take(COMPARED_PHOTOS) {
        let agreements = self_test::compare(found, &Plain::reference(weights).forward(std::slice::from_ref(frame))?[0]);
        worst.extend_from_slice(&agreements[worst.len()..]);
        for (worst, next) in worst.iter_mut().zip(agreements) {
            if !next.is_within_tolerance() || (worst.is_within_tolerance() && next.cosine < worst.cosine) {
                *worst = next;
            }
        }
    }
    Ok(worst)
}

/// A picture on a pale backdrop, which takes about as many bytes as a shop's photo.
fn drawn_jpeg(variant: usize) -> anyhow::Result<Vec<u8>> {
    let picture = self_test::test_picture(variant);
    let mut jpeg = Vec::new();
    let photo = RgbImage::from_fn(768, 1024, |x, y| {
        match [x.wrapping_sub(160) / 2, y.wrapping_sub(176) / 3].map(|at| at as usize) {
            [x, y] if x < SIDE && y < SIDE => Rgb(picture.pixels()[y * SIDE + x]),
            _ => Rgb([240; 3]),
        }
    });
    JpegEncoder::new_with_quality(&mut jpeg, 85).encode_image(&photo)?;
    Ok(jpeg)
}
