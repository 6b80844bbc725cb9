//! Features by photo and extractor, and the thumbnails that missing ones are made from.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::anyhow;
use goeswith_events::{Features, ModelNumber};
use half::f16;
use sqlx::{AssertSqlSafe, Row};

use super::{Catalog, Write, damaged};
use crate::fault::{Fault, Result};
use crate::photo::PhotoHash;

/// The `model` of an extractor that all models share.
const SHARED: i64 = 0;

/// What a title's features are stored under, as a photo's are under its hash.
pub fn title_hash(title: &str) -> PhotoHash {
    PhotoHash::of(format!("title: {title}").as_bytes())
}

impl Catalog {
    /// Records a shared extractor's fingerprint, and refuses any other from then on.
    pub async fn require_fingerprint(&self, extractor: &str, fingerprint: &str) -> Result<()> {
        let mut write = self.write().await?;
        let id = write.extractor_id(extractor, None).await?;
        let record =
            "UPDATE extractors SET fingerprint = COALESCE(fingerprint, $1) WHERE id = $2 RETURNING fingerprint";
        let known: String = sqlx::query_scalar(record).bind(fingerprint).bind(id).fetch_one(&mut *write.db).await?;
        if known != fingerprint {
            return Err(Fault::Fatal(anyhow!(
                "{extractor} has the fingerprint {fingerprint:?}, but this catalog was encoded with {known:?}: \
                 name that file under [vision], or start a new catalog"
            )));
        }
        write.commit().await
    }

    /// What is stored for the `photos` of the named `extractors`, which are shared or belong to `model`.
    pub async fn features(
        &self,
        extractors: &[&'static str],
        model: ModelNumber,
        photos: &[&PhotoHash],
    ) -> Result<HashMap<PhotoHash, Features>> {
        let names = extractors.join("', '");
        let select = format!(
            "SELECT hash, name, data FROM features JOIN extractors ON id = extractor
             WHERE hash IN ({{}}) AND name IN ('{names}') AND model IN ({SHARED}, {model})"
        );
        let mut found = HashMap::<_, Features>::new();
        for row in self.for_photos(&select, photos).await? {
            let (pairs, []) = row.try_get::<&[u8], _>("data")?.as_chunks() else {
                return Err(damaged("features have the wrong size"));
            };
            let values = Vec::from_iter(pairs.iter().copied().map(f16::from_le_bytes));
            found.entry(PhotoHash(row.try_get("hash")?)).or_default().insert(row.try_get("name")?, values);
        }
        Ok(found)
    }

    /// Adds to what is stored for some photos. The extractors belong to the `owner`, or else are shared.
    pub async fn add_features(&self, owner: Option<ModelNumber>, new: &[(&PhotoHash, &Features)]) -> Result<()> {
        let mut write = self.write().await?;
        // A photo that has been dropped meanwhile must not leave features behind.
        let stored = self.known_among(&mut write.db, &Vec::from_iter(new.iter().map(|&(photo, _)| photo))).await?;
        let new = Vec::from_iter(new.iter().copied().filter(|(photo, _)| stored.contains(photo)));
        write.insert_features(owner, &new).await?;
        write.commit().await
    }

    /// The same for titles, by their [`title_hash`].
    pub async fn add_title_features(&self, new: &[(&PhotoHash, &Features)]) -> Result<()> {
        let mut write = self.write().await?;
        let hashes = Vec::from_iter(new.iter().map(|(hash, _)| hash.0.as_str()));
        let in_use = "SELECT DISTINCT title_hash FROM items WHERE title_hash IN ({})";
        let in_use = self.dialect.for_keys(&mut write.db, in_use, &hashes).await?;
        let in_use = in_use.iter().map(|row| row.try_get(0)).collect::<Result<HashSet<String>, _>>()?;
        write
            .insert_features(None, &Vec::from_iter(new.iter().copied().filter(|(hash, _)| in_use.contains(&hash.0))))
            .await?;
        write.commit().await
    }

    /// Up to `limit` photos that lack a shared extractor's features, in order of hash.
    pub async fn photos_without(
        &self,
        extractor: &str,
        after: Option<&PhotoHash>,
        limit: usize,
    ) -> Result<Vec<PhotoHash>> {
        let collation = self.dialect.default_collation();
        let select = format!(
            "SELECT hash FROM photos WHERE hash > $1 AND NOT EXISTS (
                SELECT 1 FROM features WHERE features.hash = photos.hash {collation}
                    AND extractor = (SELECT id FROM extractors WHERE name = $2 AND model = $3))
            ORDER BY hash LIMIT $4"
        );
        let select = sqlx::query_scalar(AssertSqlSafe(select)).bind(after.map_or("", |photo| &photo.0)).bind(extractor);
        let hashes = select.bind(SHARED).bind(limit as i64).fetch_all(&self.pool).await?;
        Ok(hashes.into_iter().map(PhotoHash).collect())
    }

    /// The thumbnails of those `photos` that are still stored.
    pub async fn thumbnails(&self, photos: &[&PhotoHash]) -> Result<Vec<(PhotoHash, Vec<u8>)>> {
        let rows = self.for_photos("SELECT hash, thumbnail FROM photos WHERE hash IN ({})", photos).await?;
        rows.iter().map(|row| Ok((PhotoHash(row.try_get(0)?), row.try_get(1)?))).collect()
    }

    async fn for_photos(&self, select: &str, photos: &[&PhotoHash]) -> Result<Vec<sqlx::any::AnyRow>> {
        let hashes = Vec::from_iter(photos.iter().map(|photo| photo.0.as_str()));
        self.dialect.for_keys(&mut *self.pool.acquire().await?, select, &hashes).await
    }
}

impl Write<'_> {
    /// Lists the extractor if it is new.
    async fn extractor_id(&mut self, name: &str, owner: Option<ModelNumber>) -> Result<i64> {
        let model = owner.map_or(SHARED, |model| model.0);
        let select = sqlx::query_scalar("SELECT id FROM extractors WHERE name = $1 AND model = $2");
        if let Some(id) = select.bind(name).bind(model).fetch_optional(&mut *self.db).await? {
            return Ok(id);
        }
        let insert = "INSERT INTO extractors (id, name, model)
                      VALUES ((SELECT COALESCE(MAX(id) + 1, 0) FROM extractors), $1, $2) RETURNING id";
        Ok(sqlx::query_scalar(insert).bind(name).bind(model).fetch_one(&mut *self.db).await?)
    }

    pub(super) async fn insert_features(
        &mut self,
        owner: Option<ModelNumber>,
        new: &[(&PhotoHash, &Features)],
    ) -> Result<()> {
        let mut ids = BTreeMap::new();
        let mut rows = Vec::new();
        for (photo, features) in new {
            for (extractor, values) in features.iter() {
                if !ids.contains_key(extractor) {
                    ids.insert(extractor, self.extractor_id(extractor, owner).await?);
                }
                let bytes = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
                rows.push((photo.0.as_str(), ids[extractor], bytes));
            }
        }
        let insert = "INSERT INTO features (hash, extractor, data) VALUES {} ON CONFLICT DO NOTHING";
        let dialect = self.catalog.dialect;
        dialect
            .for_rows(&mut self.db, insert, (&rows, 3), |query, (hash, id, bytes)| {
                query.bind(*hash).bind(*id).bind(bytes)
            })
            .await
    }

    /// Deletes the extractors of models that have been pruned, and their features.
    pub(super) async fn collect_extractors(&mut self) -> Result<()> {
        let unused =
            "DELETE FROM extractors WHERE model <> $1 AND model NOT IN (SELECT model FROM model_files) RETURNING id";
        let ids: Vec<i64> = sqlx::query_scalar(unused).bind(SHARED).fetch_all(&mut *self.db).await?;
        for id in ids {
            sqlx::query("DELETE FROM features WHERE extractor = $1").bind(id).execute(&mut *self.db).await?;
        }
        Ok(())
    }
}
