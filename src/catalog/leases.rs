//! Leases, which let one process at a time do a job.

use std::time::Duration;

use anyhow::anyhow;
use tokio_util::task::AbortOnDropHandle;

use super::{Catalog, Write, after, now};
use crate::fault::{Fault, Result};
use crate::retry::retry_until_available;

/// How long a lease or a claim on a photo lasts unless it is renewed.
pub const LEASE_TIME: Duration = Duration::from_secs(30);

/// The right to do a job. Its epoch is checked in each transaction made under it.
#[derive(Clone, Debug)]
pub struct Lease {
    job: &'static str,
    epoch: i64,
}

const TAKE: &str = "
    INSERT INTO leases (name, holder, epoch, expires) VALUES ($1, $2, 1, $3)
    ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, epoch = leases.epoch + 1, expires = excluded.expires
        WHERE leases.expires <= $4 OR leases.holder = excluded.holder
    RETURNING epoch";

impl Catalog {
    /// Takes the lease on `job`, unless another holder has it.
    pub async fn try_lease(&self, job: &'static str, holder: &str) -> Result<Option<Lease>> {
        let mut write = self.write().await?;
        let take = sqlx::query_scalar(TAKE).bind(job).bind(holder).bind(after(LEASE_TIME)).bind(now());
        let Some(epoch) = take.fetch_optional(&mut *write.db).await? else { return Ok(None) };
        write.commit().await?;
        Ok(Some(Lease { job, epoch }))
    }

    /// Waits for the lease on `job`, and runs `work` for as long as it can be renewed.
    pub async fn with_lease<T, F>(&self, job: &'static str, holder: &str, work: impl FnOnce(Lease) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let lease = loop {
            match self.try_lease(job, holder).await? {
                Some(lease) => break lease,
                None => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        };
        let mut renewing = AbortOnDropHandle::new(tokio::spawn(self.clone().keep_renewing(lease.clone())));
        let outcome = tokio::select! {
            outcome = work(lease.clone()) => outcome?,
            lost = &mut renewing => return Err(lost?),
        };
        drop(renewing);
        self.set_expiry(&lease, 0).await?;
        Ok(outcome)
    }

    /// Returns what ended the lease.
    async fn keep_renewing(self, lease: Lease) -> Fault {
        loop {
            tokio::time::sleep(LEASE_TIME / 3).await;
            if let Err(fault) = retry_until_available(lease.job, || self.set_expiry(&lease, after(LEASE_TIME))).await {
                return fault;
            }
        }
    }

    async fn set_expiry(&self, lease: &Lease, expires: i64) -> Result<()> {
        let mut write = self.write_under(lease).await?;
        let extend = sqlx::query("UPDATE leases SET expires = $1 WHERE name = $2");
        extend.bind(expires).bind(lease.job).execute(&mut *write.db).await?;
        write.commit().await
    }

    /// Gives up every lease and photo that `holder` has, so that nobody waits for them to expire.
    pub async fn release(&self, holder: &str) -> Result<()> {
        let mut write = self.write().await?;
        for release in [
            "UPDATE leases SET expires = 0, epoch = epoch + 1 WHERE holder = $1",
            "UPDATE items SET photo_due = 0, photo_holder = NULL WHERE photo_holder = $1",
        ] {
            sqlx::query(release).bind(holder).execute(&mut *write.db).await?;
        }
        write.commit().await
    }

    pub(super) async fn write_under(&self, lease: &Lease) -> Result<Write<'_>> {
        let mut write = self.write().await?;
        let select = sqlx::query_scalar("SELECT epoch FROM leases WHERE name = $1").bind(lease.job);
        if select.fetch_optional(&mut *write.db).await? != Some(lease.epoch) {
            return Err(Fault::Superseded(anyhow!("another process has taken over as {}", lease.job)));
        }
        Ok(write)
    }
}
