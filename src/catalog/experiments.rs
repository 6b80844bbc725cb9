//! Experiments, and the model that one of them keeps in use.

use std::collections::BTreeMap;

use goeswith_events::ModelNumber;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Catalog, Write};
use crate::fault::Result;

impl Catalog {
    pub async fn experiments<T: DeserializeOwned>(&self) -> Result<BTreeMap<String, T>> {
        let rows: Vec<(String, String)> =
            sqlx::query_as("SELECT name, record FROM experiments").fetch_all(&self.pool).await?;
        rows.into_iter().map(|(name, record)| Ok((name, serde_json::from_str(&record)?))).collect()
    }

    /// The name of the experiment that is running on it.
    pub async fn experiment_on(&self, placement: &str) -> Result<Option<String>> {
        let select = sqlx::query_scalar("SELECT name FROM experiments WHERE placement = $1");
        Ok(select.bind(placement).fetch_optional(&self.pool).await?)
    }

    /// Unless it returns the name of an experiment that has this name, runs on this placement, or also tests a model.
    pub async fn start_experiment(
        &self,
        name: &str,
        placement: &str,
        model: Option<ModelNumber>,
        record: &impl Serialize,
    ) -> Result<Option<String>> {
        let record = serde_json::to_string(record)?;
        let number = model.map(|model| model.0);
        let mut write = self.write().await?;
        let rival = sqlx::query_scalar(
            "SELECT name FROM experiments WHERE name = $1 OR placement = $2 OR (model IS NOT NULL AND $3 = 1)",
        );
        if let Some(rival) =
            rival.bind(name).bind(placement).bind(i64::from(model.is_some())).fetch_optional(&mut *write.db).await?
        {
            return Ok(Some(rival));
        }
        let insert = sqlx::query("INSERT INTO experiments (name, placement, model, record) VALUES ($1, $2, $3, $4)");
        insert.bind(name).bind(placement).bind(number).bind(record).execute(&mut *write.db).await?;
        if let Some(model) = model {
            write.mark_index_not_ready(model).await?;
        }
        write.commit_experiments().await.map(|()| None)
    }

    pub async fn end_experiment(&self, name: &str, record: &impl Serialize) -> Result<()> {
        let record = serde_json::to_string(record)?;
        let mut write = self.write().await?;
        let end = sqlx::query("UPDATE experiments SET placement = NULL, model = NULL, record = $1 WHERE name = $2");
        end.bind(record).bind(name).execute(&mut *write.db).await?;
        write.commit_experiments().await
    }

    pub async fn delete_experiment(&self, name: &str) -> Result<()> {
        let mut write = self.write().await?;
        sqlx::query("DELETE FROM experiments WHERE name = $1").bind(name).execute(&mut *write.db).await?;
        write.commit_experiments().await
    }
}

impl Write<'_> {
    async fn commit_experiments(mut self) -> Result<()> {
        sqlx::query("UPDATE meta SET tested_model = (SELECT MAX(model) FROM experiments)")
            .execute(&mut *self.db)
            .await?;
        self.bump_curation_version().await?;
        self.commit().await
    }
}
