//! Numbered, immutable models, and which of them is live.

use goeswith_events::ModelNumber;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use sqlx::Row;
use utoipa::ToSchema;

use super::{Catalog, Lease, Write, now, timestamp};
use crate::fault::Result;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ModelState {
    Live,
    /// Its index is being built.
    Next,
    /// Can be activated.
    Available,
    /// Did not go live by itself. It can be activated if it has a file.
    Refused,
    Pruned,
}

/// The one row of `meta`: which models are in use, and the catalog's counters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CatalogMeta {
    pub live: ModelNumber,
    /// Whether the live model's index may answer queries.
    pub is_ready: bool,
    /// The live model's index holds every change up to this one.
    pub live_reached: i64,
    /// Its index is kept, for a quick rollback.
    pub previous: Option<ModelNumber>,
    /// Goes live once its index has caught up.
    pub next: Option<ModelNumber>,
    /// Has an index for queries that name it, until another model goes live.
    pub preview: Option<ModelNumber>,
    /// An experiment shows it. Meanwhile no new model goes live by itself.
    pub tested: Option<ModelNumber>,
    /// Whether an operator's choice of model keeps new ones from going live.
    pub is_held: bool,
    pub retrains_asked: i64,
    pub retrains_done: i64,
    /// The last change number given out.
    pub change: i64,
    /// Rises whenever there may be something new to learn from.
    pub training_data_version: i64,
    /// Rises whenever an outfit changes.
    pub outfits_version: i64,
    /// Rises whenever the curation or a placement changes, or what the names in them stand for.
    pub curation_version: i64,
    /// The change number of the latest purge.
    pub last_purge: i64,
}

impl CatalogMeta {
    /// The models whose indexes are kept current, the live one first.
    pub fn followed(&self) -> Vec<ModelNumber> {
        let mut followed = vec![self.live];
        for model in [self.next, self.tested, self.preview].into_iter().flatten() {
            if !followed.contains(&model) {
                followed.push(model);
            }
        }
        followed
    }

    pub fn state_of(&self, model: &ModelRecord) -> ModelState {
        match model {
            _ if model.number == self.live => ModelState::Live,
            _ if Some(model.number) == self.next => ModelState::Next,
            ModelRecord { refusal: Some(_), .. } => ModelState::Refused,
            ModelRecord { has_file: true, .. } => ModelState::Available,
            _ => ModelState::Pruned,
        }
    }

    /// The model that is about to go live, or else the live one.
    pub fn next_or_live(&self) -> ModelNumber {
        self.next.unwrap_or(self.live)
    }

    pub fn has_pending_retrain(&self) -> bool {
        self.retrains_asked > self.retrains_done
    }

    /// True from when a retrain is accepted until its model is live or refused.
    pub fn is_training(&self) -> bool {
        self.has_pending_retrain() || self.next.is_some()
    }
}

/// What a training run leaves.
pub struct NewModel {
    /// Absent if no model could be fitted.
    pub file: Option<Vec<u8>>,
    pub report: Value,
    /// Why it must not go live by itself.
    pub refusal: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ModelRecord {
    pub number: ModelNumber,
    pub created: Timestamp,
    pub refusal: Option<String>,
    pub report: Value,
    /// False if none was fitted, or it has been pruned.
    pub has_file: bool,
}

/// What came of an operator's choice of model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ActivationOutcome {
    /// It is live, or will be once its index has caught up. A rollback holds until it is released.
    Made { is_held: bool },
    /// No such model was fitted, or it has been pruned.
    Unavailable,
}

const META: &str = "
    SELECT live_model, previous_model, next_model, preview_model, tested_model, held, retrains_asked, retrains_done, change,
        training_data_version, outfits_version, curation_version, last_purge,
        (SELECT reached FROM indexes WHERE model = live_model AND reached >= ready_at) AS live_reached
    FROM meta";

impl Catalog {
    pub async fn meta(&self) -> Result<CatalogMeta> {
        let row = sqlx::query(META).fetch_one(&self.pool).await?;
        let model = |column| row.try_get::<Option<i64>, _>(column).map(|number| number.map(ModelNumber));
        let live_reached: Option<i64> = row.try_get("live_reached")?;
        Ok(CatalogMeta {
            live: model("live_model")?.unwrap_or(ModelNumber::UNTRAINED),
            is_ready: live_reached.is_some(),
            live_reached: live_reached.unwrap_or(0),
            previous: model("previous_model")?,
            next: model("next_model")?,
            preview: model("preview_model")?,
            tested: model("tested_model")?,
            is_held: row.try_get::<i64, _>("held")? != 0,
            retrains_asked: row.try_get("retrains_asked")?,
            retrains_done: row.try_get("retrains_done")?,
            change: row.try_get("change")?,
            training_data_version: row.try_get("training_data_version")?,
            outfits_version: row.try_get("outfits_version")?,
            curation_version: row.try_get("curation_version")?,
            last_purge: row.try_get("last_purge")?,
        })
    }

    /// Stores model 0 and makes it live, if the catalog is new.
    pub async fn start_with_model(&self, untrained: &NewModel) -> Result<()> {
        let mut write = self.write().await?;
        let claim = sqlx::query("UPDATE meta SET live_model = 0 WHERE live_model IS NULL");
        if claim.execute(&mut *write.db).await?.rows_affected() == 1 {
            write.insert_model(untrained).await?;
        }
        write.commit().await
    }

    /// Requests made before a run starts are all served by that run.
    pub async fn ask_for_retrain(&self) -> Result<()> {
        let mut write = self.write().await?;
        sqlx::query("UPDATE meta SET retrains_asked = retrains_asked + 1").execute(&mut *write.db).await?;
        write.commit().await
    }

    /// Stores a run that served the first `asked` requests. With `activate`, its model is next to go
    /// live, unless it was refused or an operator holds another.
    pub async fn add_model(&self, lease: &Lease, model: &NewModel, asked: i64, activate: bool) -> Result<ModelNumber> {
        let mut write = self.write_under(lease).await?;
        let number = write.insert_model(model).await?;
        sqlx::query("UPDATE meta SET retrains_done = $1").bind(asked).execute(&mut *write.db).await?;
        if activate && model.refusal.is_none() {
            sqlx::query("UPDATE meta SET next_model = $1 WHERE held = 0 AND tested_model IS NULL")
                .bind(number.0)
                .execute(&mut *write.db)
                .await?;
        }
        write.commit().await?;
        Ok(number)
    }

    /// Makes `model` live, if it is still next and its index is ready.
    pub async fn promote(&self, lease: &Lease, model: ModelNumber) -> Result<bool> {
        let mut write = self.write_under(lease).await?;
        let promote = "UPDATE meta SET previous_model = live_model, live_model = next_model, next_model = NULL,
                           preview_model = NULL
                       WHERE next_model = $1 AND EXISTS (SELECT 1 FROM indexes WHERE model = $1 AND reached >= ready_at)";
        let promoted = sqlx::query(promote).bind(model.0).execute(&mut *write.db).await?.rows_affected() == 1;
        write.commit().await?;
        Ok(promoted)
    }

    /// Chooses `model` by hand, whatever the gate said of it.
    pub async fn activate(&self, model: ModelNumber) -> Result<ActivationOutcome> {
        let mut write = self.write().await?;
        let choose = "
            UPDATE meta SET next_model = NULLIF($1, live_model),
                held = CASE WHEN $1 < live_model OR EXISTS (SELECT 1 FROM models WHERE number > $1 AND refusal IS NULL)
                    THEN CAST(1 AS BIGINT) ELSE 0 END
            WHERE EXISTS (SELECT 1 FROM model_files WHERE model = $1) RETURNING held";
        let held: Option<i64> = sqlx::query_scalar(choose).bind(model.0).fetch_optional(&mut *write.db).await?;
        write.mark_index_not_ready(model).await?;
        write.commit().await?;
        Ok(held.map_or(ActivationOutcome::Unavailable, |held| ActivationOutcome::Made { is_held: held != 0 }))
    }

    /// Asks the indexer to keep an index for `model`, in place of the last model that was previewed.
    pub async fn preview(&self, model: ModelNumber) -> Result<()> {
        if self.meta().await?.preview == Some(model) {
            return Ok(());
        }
        let mut write = self.write().await?;
        let choose = "UPDATE meta SET preview_model = $1 WHERE EXISTS (SELECT 1 FROM model_files WHERE model = $1)";
        sqlx::query(choose).bind(model.0).execute(&mut *write.db).await?;
        write.mark_index_not_ready(model).await?;
        write.commit().await
    }

    /// Lets models that are trained from now on go live again.
    pub async fn release_hold(&self) -> Result<()> {
        let mut write = self.write().await?;
        sqlx::query("UPDATE meta SET held = 0").execute(&mut *write.db).await?;
        write.commit().await
    }

    /// Drops the files of all but the newest `keep` models, model 0 and those in use. Reports stay.
    pub async fn prune_models(&self, keep: usize) -> Result<()> {
        let mut write = self.write().await?;
        let prune = "DELETE FROM model_files WHERE model <> 0
                     AND model NOT IN (SELECT model FROM model_files ORDER BY model DESC LIMIT $1)
                     AND NOT EXISTS (SELECT 1 FROM meta WHERE model IN (live_model, previous_model, next_model, preview_model, tested_model))";
        if sqlx::query(prune).bind(keep as i64).execute(&mut *write.db).await?.rows_affected() > 0 {
            write.collect_extractors().await?;
        }
        write.commit().await
    }

    /// Up to `limit` models, from number `newest` down.
    pub async fn models(&self, newest: ModelNumber, limit: usize) -> Result<Vec<ModelRecord>> {
        let select = "SELECT number, created, refusal, report, (SELECT COUNT(*) FROM model_files WHERE model = number)
                      FROM models WHERE number <= $1 ORDER BY number DESC LIMIT $2";
        let record = |(number, created, refusal, report, files): (i64, i64, Option<String>, String, i64)| {
            let report = serde_json::from_str(&report)?;
            Ok(ModelRecord {
                number: ModelNumber(number),
                created: timestamp(created)?,
                refusal,
                report,
                has_file: files > 0,
            })
        };
        sqlx::query_as(select)
            .bind(newest.0)
            .bind(limit as i64)
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(record)
            .collect()
    }

    pub async fn model(&self, number: ModelNumber) -> Result<Option<ModelRecord>> {
        Ok(self.models(number, 1).await?.pop().filter(|record| record.number == number))
    }

    pub async fn model_file(&self, model: ModelNumber) -> Result<Option<Vec<u8>>> {
        let select = sqlx::query_scalar("SELECT data FROM model_files WHERE model = $1");
        Ok(select.bind(model.0).fetch_optional(&self.pool).await?)
    }
}

impl Write<'_> {
    /// An index that was kept for a rollback has missed changes, so it may not serve until it has all so far.
    pub(super) async fn mark_index_not_ready(&mut self, model: ModelNumber) -> Result<()> {
        let update = "UPDATE indexes SET ready_at = $1 WHERE model = $2
                      AND NOT EXISTS (SELECT 1 FROM meta WHERE model IN (live_model, tested_model))";
        sqlx::query(update).bind(self.change).bind(model.0).execute(&mut *self.db).await?;
        Ok(())
    }

    async fn insert_model(&mut self, model: &NewModel) -> Result<ModelNumber> {
        let insert = "INSERT INTO models (number, created, refusal, report)
                      VALUES ((SELECT COALESCE(MAX(number) + 1, 0) FROM models), $1, $2, $3) RETURNING number";
        let insert = sqlx::query_scalar(insert).bind(now()).bind(&model.refusal).bind(model.report.to_string());
        let number: i64 = insert.fetch_one(&mut *self.db).await?;
        if let Some(file) = &model.file {
            let insert = sqlx::query("INSERT INTO model_files (model, data) VALUES ($1, $2)");
            insert.bind(number).bind(file).execute(&mut *self.db).await?;
        }
        Ok(ModelNumber(number))
    }
}
