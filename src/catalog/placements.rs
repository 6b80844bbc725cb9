//! Placements, and the key that signs what they show.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Catalog, Write};
use crate::fault::Result;

impl Catalog {
    pub async fn placements<T: DeserializeOwned>(&self) -> Result<BTreeMap<String, T>> {
        let rows: Vec<(String, String)> =
            sqlx::query_as("SELECT name, settings FROM placements").fetch_all(&self.pool).await?;
        rows.into_iter().map(|(name, settings)| Ok((name, serde_json::from_str(&settings)?))).collect()
    }

    pub async fn save_placement(&self, name: &str, placement: &impl Serialize) -> Result<()> {
        let settings = serde_json::to_string(placement)?;
        let mut write = self.write().await?;
        let save = "INSERT INTO placements (name, settings) VALUES ($1, $2)
                    ON CONFLICT (name) DO UPDATE SET settings = excluded.settings";
        sqlx::query(save).bind(name).bind(settings).execute(&mut *write.db).await?;
        write.bump_curation_version().await?;
        write.commit().await
    }

    pub async fn delete_placement(&self, name: &str) -> Result<()> {
        let mut write = self.write().await?;
        sqlx::query("DELETE FROM placements WHERE name = $1").bind(name).execute(&mut *write.db).await?;
        write.bump_curation_version().await?;
        write.commit().await
    }

    pub async fn signing_key(&self) -> Result<[u8; 32]> {
        let select = sqlx::query_scalar::<_, String>("SELECT signing_key FROM meta WHERE signing_key IS NOT NULL");
        if let Some(secret) = select.fetch_optional(&self.pool).await? {
            return Ok(derive(&secret));
        }
        let mut write = self.write().await?;
        let key = write.signing_key().await?;
        write.commit().await.map(|()| key)
    }
}

impl Write<'_> {
    /// The first process to ask makes it, and all others get the same.
    pub(super) async fn signing_key(&mut self) -> Result<[u8; 32]> {
        let make = sqlx::query_scalar("UPDATE meta SET signing_key = COALESCE(signing_key, $1) RETURNING signing_key");
        let secret: String = make.bind(hex::encode(rand::random::<[u8; 32]>())).fetch_one(&mut *self.db).await?;
        Ok(derive(&secret))
    }
}

fn derive(secret: &str) -> [u8; 32] {
    blake3::derive_key("goeswith traces", secret.as_bytes())
}
