//! The trainer loop: decides when to train, and stores each run as a numbered, immutable model.

mod monitor;
mod source;
mod summary;

use std::time::{Duration, Instant};

use goeswith_events::ModelNumber;
use goeswith_model::training::report::{DataReport, Figures, Report};
use goeswith_model::training::{self, Context, TrainingSet, schedule};
use goeswith_vision::Compute;
use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tracing::info;

use self::monitor::RunMonitor;
use self::source::CatalogSource;
pub use self::summary::ModelSummary;
use crate::catalog::{Catalog, Lease, NewModel};
use crate::config::{Activation, Settings};
use crate::fault::Result;
use crate::inference::Inference;
use crate::progress::Progress;
use crate::retry::{restart_on_fault, retry_until_available};
use crate::telemetry::{self, heartbeat};
use crate::workers::Workers;

const NICENESS: i32 = 15;
/// The schedule is checked once the training data has not changed for this long.
const QUIET: Duration = Duration::from_secs(2);
/// It is checked this often whatever happens.
const CHECK_INTERVAL: Duration = Duration::from_secs(600);

pub struct Trainer {
    settings: Settings,
    catalog: Catalog,
    inference: Inference,
    holder: String,
    workers: Workers,
    progress: Progress,
}

impl Trainer {
    pub fn new(
        settings: &Settings,
        catalog: &Catalog,
        inference: &Inference,
        holder: &str,
        progress: Progress,
    ) -> Result<Self> {
        Ok(Self {
            settings: settings.clone(),
            catalog: catalog.clone(),
            inference: inference.clone(),
            holder: holder.to_owned(),
            workers: Workers::new("trainer", NICENESS)?,
            progress,
        })
    }

    /// For a command that trains or evaluates in a process of its own.
    pub fn standalone(settings: &Settings, catalog: &Catalog, progress: Progress) -> anyhow::Result<Self> {
        let inference = Inference::new(catalog, &settings.vision, &Compute::open(settings.device)?);
        Ok(Self::new(settings, catalog, &inference, &uuid::Uuid::new_v4().to_string(), progress)?)
    }

    /// Trains once, unless `stop` comes first. Either way it gives up the trainer's lease.
    pub async fn train_until(&self, stop: &CancellationToken) -> Result<Option<ModelNumber>> {
        let trained = stop.run_until_cancelled(self.train_now()).await;
        self.catalog.release(&self.holder).await?;
        trained.transpose()
    }

    /// Runs until a fatal fault.
    pub async fn run(self) -> Result<()> {
        restart_on_fault("trainer", || self.follow_schedule()).await
    }

    async fn follow_schedule(&self) -> Result<()> {
        let mut watcher = self.catalog.watch();
        let interval = Duration::from_secs_f64(self.settings.training.interval_hours.min(1.0) * 3600.0);
        let mut latest_version = None;
        let mut checked_version = None;
        let mut quiet_from = Instant::now();
        let mut next_check = Instant::now() + CHECK_INTERVAL;
        loop {
            let meta = self.catalog.meta().await?;
            if latest_version != Some(meta.training_data_version) {
                latest_version = Some(meta.training_data_version);
                quiet_from = quiet_from.max(Instant::now() + QUIET);
            }
            // A candidate is compared with the live model, so the last one must have got there first.
            if meta.has_pending_retrain() && meta.next.is_none() {
                self.catalog.with_lease("trainer", &self.holder, |lease| self.train_if_asked(lease)).await?;
                checked_version = None;
            } else if self.settings.training.automatic && !meta.is_training() {
                let started = Instant::now();
                let has_settled = checked_version != latest_version
                    && started >= quiet_from
                    && !self.inference.is_backfilling().await?;
                if has_settled || started >= next_check {
                    if let Some(reason) = self.reason_to_train().await? {
                        info!("retraining because {reason}");
                        self.catalog.ask_for_retrain().await?;
                    }
                    checked_version = latest_version;
                    // Reading every outfit is slow in a large catalog, so it gets a small share of the time.
                    quiet_from = Instant::now() + 20 * started.elapsed();
                    next_check = quiet_from + CHECK_INTERVAL.min(interval);
                }
            }
            watcher.changed().await;
        }
    }

    /// Why a run is due, if one is.
    pub async fn reason_to_train(&self) -> Result<Option<&'static str>> {
        let Some(last) = self.catalog.models(ModelNumber::MAX, 1).await?.pop() else { return Ok(None) };
        let age = Timestamp::now().duration_since(last.created).try_into().unwrap_or_default();
        let last_report: Report = serde_json::from_value(last.report)?;
        let (_, data) = self.read_training_set().await?;
        Ok(schedule::reason(&self.settings.training, &last_report.data, age, &data))
    }

    async fn read_training_set(&self) -> Result<(TrainingSet, DataReport)> {
        let during_backfill = self.inference.is_backfilling().await?;
        let has_siglip2 = self.inference.has_siglip2();
        let (items, outfits) = tokio::try_join!(self.catalog.encoded_summaries(), self.catalog.outfits())?;
        let read = move || {
            let set = TrainingSet::new(items, &outfits);
            let data = schedule::summarise(&set, during_backfill, has_siglip2);
            (set, data)
        };
        self.workers.run(read).await
    }

    /// Trains once in this process, after any run that another has under way.
    pub async fn train_now(&self) -> Result<ModelNumber> {
        self.progress.begin("waiting for the turn to train");
        self.catalog.with_lease("trainer", &self.holder, async |lease| self.train(&lease).await).await
    }

    async fn train_if_asked(&self, lease: Lease) -> Result<()> {
        let meta = self.catalog.meta().await?;
        if meta.has_pending_retrain() {
            self.train(&lease).await?;
        }
        Ok(())
    }

    async fn train(&self, lease: &Lease) -> Result<ModelNumber> {
        let started = Instant::now();
        let settings = &self.settings.training;
        let meta = self.catalog.meta().await?;
        let (set, data) = self.read_training_set().await?;
        info!(items = data.encoded_items, pairs = data.pairs(), device = self.inference.compute().name(), "training");
        let blank_report = Report { method: Some(settings.method), data, ..Report::default() };
        let mut report = blank_report.clone();
        let live = meta.next_or_live();
        let run = self.in_context(move |context| {
            let outcome = training::train(context, &set, live, &mut report)
                .and_then(|trained| Ok((trained.model.to_bytes(trained.validation_model.as_ref())?, trained.refusal)));
            (outcome, report)
        });
        let (file, refusal, mut report) = match run.await {
            Ok((Ok((file, refusal)), report)) => (Some(file), refusal, report),
            Ok((Err(error), report)) => (None, Some(refusal_for(error)?), report),
            // Serving is worth more than one model, and a run that panics would do so at every start.
            Err(panic) => (None, Some(panic.to_string()), blank_report),
        };
        report.seconds = started.elapsed().as_secs_f64();
        let model = NewModel { file, report: serde_json::to_value(report)?, refusal };
        let activate = settings.activation == Activation::Automatic;
        let store = || self.catalog.add_model(lease, &model, meta.retrains_asked, activate);
        let number = retry_until_available("trainer", store).await?;
        telemetry::training_done(number.0, model.refusal.as_deref());
        telemetry::stage_done("training", started);
        self.catalog.prune_models(settings.keep_models).await?;
        Ok(number)
    }

    /// The figures of `model`'s validation model on the gate part, and then those of the baselines.
    pub async fn evaluate(&self, model: ModelNumber) -> Result<Vec<(String, Figures)>> {
        let (set, _) = self.read_training_set().await?;
        Ok(self.in_context(move |context| training::evaluate(context, &set, model)).await??)
    }

    /// Runs `work` on the trainer's threads, and stops it if this future is dropped.
    async fn in_context<T: Send + 'static>(&self, work: impl FnOnce(Context) -> T + Send + 'static) -> Result<T> {
        let settings = self.settings.training.clone();
        let data = CatalogSource {
            catalog: self.catalog.clone(),
            inference: self.inference.clone(),
            vision: self.settings.vision.clone(),
            runtime: Handle::current(),
        };
        let stop = CancellationToken::new();
        let _stop_when_dropped = stop.clone().drop_guard();
        let monitor = RunMonitor { progress: self.progress.clone(), stop, busy: heartbeat::busy("trainer") };
        let run = move || {
            let device = data.inference.compute().device();
            work(Context { settings: &settings, device, data: &data, monitor: &monitor })
        };
        self.workers.run(run).await
    }
}

/// The reason that is stored in a model's place, or the fault if the run is to be made again.
fn refusal_for(error: goeswith_model::Error) -> Result<String> {
    match error {
        goeswith_model::Error::Refused(reason) => Ok(reason),
        goeswith_model::Error::Tensor(error) => {
            let error = goeswith_vision::Error::from(error);
            // A run that does not fit on the card would not fit the next time either.
            if error.is_transient() && !error.is_out_of_memory() {
                return Err(error.into());
            }
            Ok(format!("training failed: {}", error.to_string().lines().next().unwrap_or_default()))
        }
        other => Err(other.into()),
    }
}
