//! Times training on made-up features, and prints a line of JSON for each figure.
//!
//!     cargo bench --bench training -- retrain 1     a default retrain at that multiple of 4,752 items
//!     cargo bench --bench training -- sc-gan        steps a second of the published SC-GAN

use anyhow::{Context, bail};
use goeswith::config::Settings;
use goeswith::inference::Inference;
use goeswith::open::open_catalog;
use goeswith::progress::Progress;
use goeswith::synthetic::Shop;
use goeswith::trainer::Trainer;
use goeswith_model::training::report::Report;
use goeswith_model::training::settings::Method;
use goeswith_vision::Compute;
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

async fn train(settings: &Settings) -> anyhow::Result<Report> {
    let catalog = open_catalog(settings).await?;
    let inference = Inference::new(&catalog, &settings.vision, &Compute::open(settings.device)?);
    let number = Trainer::new(settings, &catalog, &inference, "bench", Progress::hidden())?.train_now().await?;
    let model = catalog.model(number).await?.filter(|model| model.has_file).context("no model was fitted")?;
    Ok(serde_json::from_value(model.report)?)
}

/// Linux only.
fn peak_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}

fn main() -> anyhow::Result<()> {
    // SAFETY: this is the only thread so far.
    unsafe { goeswith::workers::set_candle_threads() };
    tokio::runtime::Runtime::new()?.block_on(run())
}

async fn run() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let mut settings = Settings { data_dir: folder.path().to_owned(), ..Settings::default() };
    // The features are made up, so no weights are needed.
    settings.vision.network = goeswith_vision::NetworkChoice::Tiny;
    let catalog = open_catalog(&settings).await?;
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["retrain", multiple] => {
            let multiple: usize = multiple.parse()?;
            let shop = Shop { categories: 12, variants: 66 * multiple, outfits: 6000 * multiple };
            shop.fill(&catalog).await?;
            let Report { seconds, data, .. } = train(&settings).await?;
            println!(
                "{}",
                json!({"items": shop.items(), "pairs": data.pairs(), "seconds": seconds, "peak_megabytes": peak_megabytes()})
            );
        }
        ["sc-gan"] => {
            const STEPS: [usize; 2] = [50, 2550];
            Shop { categories: 12, variants: 20, outfits: 6000 }.fill(&catalog).await?;
            let training = &mut settings.training;
            (training.method, training.early_stop, training.metric.weights) = (Method::ScGan, false, vec![0.0]);
            let mut seconds = Vec::new();
            for steps in STEPS {
                settings.training.sc_gan.steps = steps;
                seconds.push(train(&settings).await?.seconds);
            }
            // A run fits twice, and the difference between two leaves out loading and validation.
            println!("{}", json!({"steps_per_second": 2.0 * (STEPS[1] - STEPS[0]) as f64 / (seconds[1] - seconds[0])}));
        }
        _ => bail!("expected `retrain MULTIPLE` or `sc-gan`"),
    }
    Ok(())
}
