//! The encoder's queue of photos, and the features that it produces.

use std::collections::HashSet;
use std::time::Duration;

use sqlx::{AnyConnection, Row};

use super::item_row::{ItemRow, PhotoAttempt};
use super::rejects::storable;
use super::{Catalog, LEASE_TIME, after, damaged, now};
use crate::fault::Result;
use crate::photo::{Cause, PhotoError, PhotoHash};
use goeswith_events::{Features, ItemId, PhotoRef};

const MAX_RETRY_DELAY: Duration = Duration::from_secs(600);
/// A host that is down may well answer 404 or show a web page, so a photo that has failed is tried
/// again this often, over two and a half days.
const RETRIES_AFTER_FAILURE: i64 = 8;

/// One item's photo, which no other encoder takes while its holder renews its claims.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub item: ItemId,
    pub photo: PhotoRef,
}

pub struct Encoded {
    pub hash: PhotoHash,
    pub features: Features,
    pub thumbnail: Vec<u8>,
}

pub type PhotoOutcome = (Claim, Result<PhotoHash, PhotoError>);

/// Skips from host to host along the index, so that the size of the backlog does not matter.
const DUE_HOSTS: &str = "
    WITH RECURSIVE hosts (host) AS (
        SELECT (SELECT photo_host FROM items WHERE photo_due IS NOT NULL ORDER BY photo_host LIMIT 1)
        UNION ALL
        SELECT (SELECT photo_host FROM items WHERE photo_due IS NOT NULL AND photo_host > host ORDER BY photo_host LIMIT 1)
        FROM hosts WHERE host IS NOT NULL
    )
    SELECT host FROM hosts WHERE EXISTS (SELECT 1 FROM items WHERE photo_host = host AND photo_due <= $1)
        AND NOT EXISTS (SELECT 1 FROM paused_hosts WHERE name = host AND paused_until > $1)";

const CLAIM: &str = "
    UPDATE items SET photo_due = $1, photo_holder = $2
    WHERE id IN (SELECT id FROM items WHERE photo_host = $3 AND photo_due <= $4 ORDER BY photo_due LIMIT $5)
    RETURNING id, photo";

impl Catalog {
    /// The hosts that have a photo due. Files count as one host, with an empty name.
    pub async fn hosts_with_due_photos(&self) -> Result<Vec<String>> {
        Ok(sqlx::query_scalar(DUE_HOSTS).bind(now()).fetch_all(&self.pool).await?)
    }

    /// Keeps every encoder from `host` for at least so long.
    pub async fn pause_host(&self, host: &str, pause: Duration) -> Result<()> {
        let mut write = self.write().await?;
        sqlx::query("DELETE FROM paused_hosts WHERE paused_until <= $1").bind(now()).execute(&mut *write.db).await?;
        let save = "INSERT INTO paused_hosts (name, paused_until) VALUES ($1, $2)
                    ON CONFLICT (name) DO UPDATE SET paused_until = excluded.paused_until
                        WHERE excluded.paused_until > paused_hosts.paused_until";
        sqlx::query(save).bind(host).bind(after(pause)).execute(&mut *write.db).await?;
        write.commit().await
    }

    /// Claims up to `limit` of the photos that have waited longest at `host`.
    pub async fn claim_photos(&self, holder: &str, host: &str, limit: usize) -> Result<Vec<Claim>> {
        let mut write = self.write().await?;
        let claim =
            sqlx::query_as(CLAIM).bind(after(LEASE_TIME)).bind(holder).bind(host).bind(now()).bind(limit as i64);
        let rows: Vec<(String, String)> = claim.fetch_all(&mut *write.db).await?;
        write.commit().await?;
        let claim = |(id, photo): (String, String)| {
            Ok(Claim { item: ItemId::new(id).map_err(damaged)?, photo: serde_json::from_str(&photo)? })
        };
        rows.into_iter().map(claim).collect()
    }

    /// Extends the claims on `items`. Any other that `holder` has is left to expire.
    pub async fn renew_claims(&self, holder: &str, items: &[ItemId]) -> Result<()> {
        let mut write = self.write().await?;
        for item in items {
            let renew = sqlx::query("UPDATE items SET photo_due = $1 WHERE id = $2 AND photo_holder = $3");
            renew.bind(after(LEASE_TIME)).bind(item.as_str()).bind(holder).execute(&mut *write.db).await?;
        }
        write.commit().await
    }

    /// Those of `hashes` that are encoded already.
    pub async fn known_photos(&self, hashes: &[&PhotoHash]) -> Result<HashSet<PhotoHash>> {
        self.known_among(&mut *self.pool.acquire().await?, hashes).await
    }

    pub(super) async fn known_among(
        &self,
        db: &mut AnyConnection,
        hashes: &[&PhotoHash],
    ) -> Result<HashSet<PhotoHash>> {
        let hashes: Vec<&str> = hashes.iter().map(|hash| hash.0.as_str()).collect();
        let rows = self.dialect.for_keys(db, "SELECT hash FROM photos WHERE hash IN ({})", &hashes).await?;
        rows.iter().map(|row| Ok(PhotoHash(row.try_get(0)?))).collect()
    }

    /// Ends claims. An outcome counts only if its item still waits for that very photo.
    pub async fn finish_photos(&self, outcomes: &[PhotoOutcome], encoded: &[Encoded]) -> Result<()> {
        let mut write = self.write().await?;
        let mut rows = write.item_rows(&Vec::from_iter(outcomes.iter().map(|(claim, _)| claim.item.as_str()))).await?;
        let hashes: Vec<_> = outcomes.iter().filter_map(|(_, outcome)| outcome.as_ref().ok()).collect();
        let mut stored = self.known_among(&mut write.db, &hashes).await?;
        let mut edits = Vec::new();
        let mut wanted = Vec::new();
        for (claim, outcome) in outcomes {
            let photo = Some(serde_json::to_string(&claim.photo)?);
            if !rows.get(claim.item.as_str()).is_some_and(|row| row.photo == photo && row.attempt.due.is_some()) {
                continue;
            }
            let before = rows.remove(claim.item.as_str()).expect("just seen");
            let mut row = before.clone();
            match outcome {
                Ok(hash) => {
                    let new = encoded.iter().find(|encoded| encoded.hash == *hash);
                    if let Some(new) = new
                        && stored.insert(new.hash.clone())
                    {
                        wanted.push(new);
                    }
                    row.attempt = PhotoAttempt::default();
                    if stored.contains(hash) {
                        row.photo_hash = Some(hash.0.clone());
                    } else {
                        // Another item had this photo, but its features were deleted meanwhile, so it is fetched again.
                        row.attempt.due = Some(now());
                    }
                }
                Err(error) => row.attempt = failed_attempt(&row, error),
            }
            edits.push((before, row));
        }
        let insert = "INSERT INTO photos (hash, thumbnail) VALUES {}";
        self.dialect
            .for_rows(&mut write.db, insert, (&wanted, 2), |query, new| query.bind(&new.hash.0).bind(&new.thumbnail))
            .await?;
        let features = Vec::from_iter(wanted.iter().map(|new| (&new.hash, &new.features)));
        write.insert_features(None, &features).await?;
        write.save_items(edits).await?;
        write.commit().await
    }
}

fn failed_attempt(row: &ItemRow, error: &PhotoError) -> PhotoAttempt {
    let is_same_kind = row.attempt.has_failed() == (error.cause != Cause::Unavailable);
    let earlier = if is_same_kind { row.attempt.count } else { 0 };
    let delay = match error.cause {
        Cause::Unavailable if row.present => Some(Duration::from_secs(1 << earlier.min(20)).min(MAX_RETRY_DELAY)),
        Cause::Refused => None,
        _ => (earlier < RETRIES_AFTER_FAILURE).then(|| Duration::from_secs(10 << (2 * earlier))),
    };
    PhotoAttempt {
        due: delay.map(after),
        holder: None,
        count: earlier + 1,
        cause: Some(error.cause.name().to_owned()),
        reason: Some(storable(&error.reason)),
    }
}
