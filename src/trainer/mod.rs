//! The trainer loop: from features and outfits to a numbered, immutable model.

mod gradients;
mod inputs;
mod lessons;
mod metric;
mod random;
pub mod report;
mod run;
mod schedule;
mod style;
mod validation;
mod workshop;

use std::time::{Duration, Instant};

use anyhow::anyhow;
use indicatif::ProgressBar;
use jiff::Timestamp;
use tracing::info;

use self::lessons::{Lessons, Split};
use self::report::{DataReport, Figures, Report};
use self::workshop::Workshop;
use crate::catalog::{Catalog, Lease, ModelNumber, NewModel};
use crate::compute::{self, Compute};
use crate::config::{Activation, Settings};
use crate::fault::{Fault, Result, outlast, restart};
use crate::model::Model;
use crate::telemetry;
use crate::workers::Workers;

/// Fewer pairs than this teach nothing that could be validated.
const MIN_PAIRS: usize = 50;
const NICENESS: i32 = 15;
/// The schedule is consulted once the catalog has been quiet for this long,
const QUIET: Duration = Duration::from_secs(2);
/// and this often whatever happens.
const LOOK_INTERVAL: Duration = Duration::from_secs(600);

/// Why a run gave no model.
#[derive(Debug)]
enum Setback {
    /// The data or the settings allow none. This is stored in the model's place.
    Unsound(String),
    Fault(Fault),
}

impl Setback {
    fn unless_finite(loss: f64) -> Result<f64, Self> {
        let diverged = || Self::Unsound(format!("training diverged to a loss of {loss}: lower the learning rate"));
        Some(loss).filter(|loss| loss.is_finite()).ok_or_else(diverged)
    }
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Outage(error) if error.downcast_ref().is_some_and(compute::is_out_of_memory) => {
                Self::Unsound(format!("training failed: {error}"))
            }
            other => Self::Fault(other),
        }
    }
}

impl From<candle_core::Error> for Setback {
    fn from(error: candle_core::Error) -> Self {
        // A run that does not fit on the card would not fit the next time either.
        if compute::may_pass(&error) && !compute::is_out_of_memory(&error) {
            return Self::Fault(error.into());
        }
        Self::Unsound(format!("training failed: {}", error.to_string().lines().next().unwrap_or_default()))
    }
}

/// Opens the catalog, and gives a new one its model 0.
pub async fn open_catalog(settings: &Settings) -> Result<Catalog> {
    let catalog = Catalog::open(settings).await?;
    if catalog.model(ModelNumber::UNTRAINED).await?.is_none() {
        let file = Model::untrained()?.to_bytes(None).map_err(Fault::Fatal)?;
        catalog
            .start_with_model(&NewModel {
                file: Some(file),
                report: serde_json::to_value(Report::default())?,
                refusal: None,
            })
            .await?;
    }
    Ok(catalog)
}

pub struct Trainer {
    settings: Settings,
    compute: Compute,
    catalog: Catalog,
    holder: String,
    workers: Workers,
    progress: ProgressBar,
}

impl Trainer {
    pub fn new(
        settings: &Settings,
        compute: &Compute,
        catalog: &Catalog,
        holder: &str,
        progress: ProgressBar,
    ) -> Result<Self> {
        let workers = Workers::new("trainer", NICENESS)?;
        Ok(Self {
            settings: settings.clone(),
            compute: compute.clone(),
            catalog: catalog.clone(),
            holder: holder.to_owned(),
            workers,
            progress,
        })
    }

    /// Runs until a fatal fault.
    pub async fn run(self) -> Result<()> {
        restart("trainer", || self.follow_schedule()).await
    }

    async fn follow_schedule(&self) -> Result<()> {
        let mut watcher = self.catalog.watch();
        let (mut latest, mut considered, mut next_look) = (None, None, Instant::now() + LOOK_INTERVAL);
        let mut quiet_from = Instant::now();
        loop {
            let lineup = self.catalog.lineup().await?;
            if latest.replace(lineup.lessons) != Some(lineup.lessons) {
                quiet_from = quiet_from.max(Instant::now() + QUIET);
            }
            // A candidate is compared with the live model, so the last one must have got there first.
            if lineup.retrains_asked > lineup.retrains_done && lineup.next.is_none() {
                self.catalog.with_lease("trainer", &self.holder, |lease| self.train_if_asked(lease)).await?;
                considered = None;
            } else if self.settings.training.automatic && !lineup.is_training() {
                let started = Instant::now();
                let has_settled =
                    considered != latest && started >= quiet_from && !self.catalog.has_photo_backlog().await?;
                if has_settled || started >= next_look {
                    if let Some(reason) = self.reason_to_train().await? {
                        info!("retraining because {reason}");
                        self.catalog.ask_for_retrain().await?;
                    }
                    // Reading every outfit is slow in a large catalog, so it gets a small share of the time.
                    (considered, quiet_from) = (latest, Instant::now() + 20 * started.elapsed());
                    next_look = quiet_from
                        + LOOK_INTERVAL
                            .min(Duration::from_secs_f64(self.settings.training.interval_hours.min(1.0) * 3600.0));
                }
            }
            watcher.changed().await;
        }
    }

    /// Why a run is due, if one is.
    pub async fn reason_to_train(&self) -> Result<Option<&'static str>> {
        let Some(last) = self.catalog.models(ModelNumber::MAX, 1).await?.pop() else { return Ok(None) };
        let age = Timestamp::now().duration_since(last.created).try_into().unwrap_or_default();
        let (_, data) = self.read_lessons().await?;
        Ok(schedule::reason(&self.settings.training, &serde_json::from_value::<Report>(last.report)?.data, age, &data))
    }

    async fn read_lessons(&self) -> Result<(Lessons, DataReport)> {
        let during_backfill = self.catalog.has_photo_backlog().await?;
        let (items, outfits) = tokio::try_join!(self.catalog.encoded_summaries(), self.catalog.outfits())?;
        let read = move || {
            let lessons = Lessons::new(items, &outfits);
            let data = schedule::summarise(&lessons, during_backfill);
            (lessons, data)
        };
        self.workers.run(read).await
    }

    /// Trains once in this process, after any run that another has under way.
    pub async fn train_now(&self) -> Result<ModelNumber> {
        self.progress.set_message("waiting for the turn to train");
        self.catalog.with_lease("trainer", &self.holder, async |lease| self.train(&lease).await).await
    }

    async fn train_if_asked(&self, lease: Lease) -> Result<()> {
        let lineup = self.catalog.lineup().await?;
        if lineup.retrains_asked > lineup.retrains_done {
            self.train(&lease).await?;
        }
        Ok(())
    }

    async fn train(&self, lease: &Lease) -> Result<ModelNumber> {
        let (started, lineup, settings) = (Instant::now(), self.catalog.lineup().await?, &self.settings.training);
        let (lessons, data) = self.read_lessons().await?;
        info!(items = data.encoded_items, pairs = data.pairs(), device = self.compute.name(), "training");
        let mut report = Report { method: Some(settings.method), data, ..Report::default() };
        let mut working = report.clone();
        let live = lineup.next.unwrap_or(lineup.live);
        let outcome = self.in_workshop(move |shop| {
            let trained = run::train(shop, &lessons, live, &mut working);
            (
                trained.and_then(|trained| {
                    Ok((trained.model.to_bytes(Some(&trained.twin)).map_err(Fault::Fatal)?, trained.objection))
                }),
                working,
            )
        });
        // Serving is worth more than one model, and a run that panics would do so at every start.
        let (file, refusal) = match outcome.await.map(|(trained, filled)| (trained, report = filled).0) {
            Ok(Ok((file, objection))) => (Some(file), objection),
            Ok(Err(Setback::Unsound(reason))) => (None, Some(reason)),
            Ok(Err(Setback::Fault(fault))) => return Err(fault),
            Err(panic) => (None, Some(panic.to_string())),
        };
        report.seconds = started.elapsed().as_secs_f64();
        let model = NewModel { file, report: serde_json::to_value(report)?, refusal };
        let activate = settings.activation == Activation::Automatic;
        let number =
            outlast("trainer", || self.catalog.add_model(lease, &model, lineup.retrains_asked, activate)).await?;
        telemetry::training_done(number.0, model.refusal.as_deref());
        telemetry::stage_done("training", started);
        self.catalog.prune_models(settings.keep_models).await.map(|()| number)
    }

    /// The figures of `model`'s twin on the gate part, and then those of the baselines.
    pub async fn evaluate(&self, model: ModelNumber) -> Result<Vec<(String, Figures)>> {
        let (lessons, _) = self.read_lessons().await?;
        let evaluate = move |shop: &Workshop| {
            shop.begin("evaluating");
            let mut steps = shop.steps(3);
            let holdout = run::load_holdout(shop, &lessons, &lessons.graph(|_| true))?;
            steps.next().transpose()?;
            let mut rows = vec![(
                format!("model {model}"),
                holdout.measure_model(shop, &holdout.gate, &shop.twin(model)?)?.figures,
            )];
            steps.next().transpose()?;
            let baselines = validation::baselines::measure(&holdout, &lessons.graph(|split| split == Split::Training))?;
            rows.extend(baselines.into_iter().map(|(name, figures)| (name.to_owned(), figures)));
            Ok(rows)
        };
        self.in_workshop(evaluate).await?.map_err(|setback| match setback {
            Setback::Unsound(reason) => Fault::Fatal(anyhow!(reason)),
            Setback::Fault(fault) => fault,
        })
    }

    /// Runs `work` on the trainer's threads, and stops it if this future is dropped.
    async fn in_workshop<T: Send + 'static>(&self, work: impl FnOnce(&Workshop) -> T + Send + 'static) -> Result<T> {
        let shop = Workshop::new(&self.settings, &self.compute, &self.catalog, self.progress.clone());
        let _stop_when_dropped = shop.stop.clone().drop_guard();
        self.workers.run(move || work(&shop)).await
    }
}
