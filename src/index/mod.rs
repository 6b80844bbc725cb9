//! All Qdrant: one index for each model, in this process or on a server.

#[cfg(feature = "embedded")]
mod embedded;
mod filter;
mod point;
mod server;

use std::sync::Arc;

use async_trait::async_trait;
use uuid::Uuid;

pub use filter::{Bounds, Condition, Field};
pub use point::{Amendment, Hit, Point, Update, point_id, source_of};

use crate::catalog::ModelNumber;
use crate::config::Settings;
use crate::fault::Result;
use crate::model::Shape;

pub struct Search {
    pub style: Vec<f32>,
    /// All must hold.
    pub conditions: Vec<Condition>,
    pub limit: usize,
}

/// The indexes of one catalog.
///
/// One task at a time calls the methods that write. Those that read may run alongside them.
#[async_trait]
pub trait Index: Send + Sync {
    /// The newest change that `model`'s index may hold, or `None` if there is no usable index.
    async fn newest_change(&self, model: ModelNumber) -> Result<Option<i64>>;

    /// How many items `model`'s index has heard of, removed ones too, where others can delete its points.
    async fn known_items(&self, model: ModelNumber) -> Result<Option<u64>>;

    /// Gives `model` an empty index, in place of any that it has.
    async fn create(&self, model: ModelNumber, shape: Shape) -> Result<()>;

    /// Writes updates that come in order of change number, one for each item at most. They are
    /// durable when it returns.
    async fn write(&self, model: ModelNumber, updates: Vec<Update>) -> Result<()>;

    /// Whether [`Index::amend`] saves any work.
    fn amends(&self) -> bool {
        false
    }

    /// Like [`Index::write`], for those points that have the right vectors already. Returns the rest.
    ///
    /// It trusts what the points hold, so any write that may have been cut short must first be made again.
    async fn amend(&self, _: ModelNumber, amendments: Vec<Amendment>) -> Result<Vec<Amendment>> {
        Ok(amendments)
    }

    /// Does housekeeping, for which later writes may have to wait.
    async fn tidy(&self, model: ModelNumber) -> Result<()>;

    /// Whether `model`'s index was left by a crash, so that damage to its files could not be ruled out.
    async fn is_unverified(&self, _: ModelNumber) -> Result<bool> {
        Ok(false)
    }

    /// Starts an index in new files, while `model`'s goes on serving. `None` where the files are a server's.
    async fn start_replacement(&self, _: ModelNumber, _: Shape) -> Result<Option<Box<dyn Replacement>>> {
        Ok(None)
    }

    /// For the end of the process. An embedded index that is not closed is rebuilt at the next start.
    async fn close(&self) -> Result<()> {
        Ok(())
    }

    /// The nearest points that meet the conditions, nearest first.
    ///
    /// The search is exact. A query lies outside the category that it searches, where a graph misses many.
    async fn search(&self, model: ModelNumber, search: Search) -> Result<Vec<Hit>>;

    /// The same, but only their ids.
    async fn nearest(&self, model: ModelNumber, search: Search) -> Result<Vec<Uuid>>;

    /// Points outside clients to `model`'s index.
    async fn publish(&self, model: ModelNumber) -> Result<()>;

    /// Removes the index of every model that is not in `keep`.
    async fn retain(&self, keep: &[ModelNumber]) -> Result<()>;
}

/// An index that is being built to take another's place.
#[async_trait]
pub trait Replacement: Send + Sync {
    /// As [`Index::write`].
    async fn write(&self, updates: Vec<Update>) -> Result<()>;

    /// Puts it into service, and deletes the other's files.
    async fn finish(self: Box<Self>) -> Result<()>;
}

/// Looks for damage in the embedded index's files, and changes nothing. It blocks.
pub fn verify_embedded(settings: &Settings) -> anyhow::Result<()> {
    cfg_select! {
        feature = "embedded" => embedded::verify(&settings.index_dir()),
        _ => anyhow::bail!("this build cannot keep an index in {}: set qdrant.url", settings.index_dir().display()),
    }
}

/// The server at `qdrant.url`, or else the engine in this process.
pub async fn open(settings: &Settings, catalog_id: &str) -> Result<Arc<dyn Index>> {
    match &settings.qdrant.url {
        Some(url) => Ok(Arc::new(server::Server::connect(url, &settings.qdrant, catalog_id).await?)),
        #[cfg(feature = "embedded")]
        None => Ok(Arc::new(embedded::Embedded::new(settings.index_dir(), catalog_id))),
        #[cfg(not(feature = "embedded"))]
        None => Err(crate::fault::Fault::Fatal(anyhow::anyhow!("this build has no embedded index: set qdrant.url"))),
    }
}
