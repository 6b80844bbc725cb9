//! All Qdrant: one index for each model, in this process or on a server.
//!
//! An index holds one point for each item that can be recommended: the item's vectors under that model, and a
//! payload with its category and attributes. It is derived from the catalog, whose changes are numbered in order.
//!
//! To add a back end, implement [`Index`] in a new module and give it an arm in [`open`].

#[cfg(feature = "embedded")]
mod embedded;
mod error;
mod payload;
mod server;
mod update;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use goeswith_events::{Hit, ModelNumber, Search, Shape};
use uuid::Uuid;

pub use error::{Error, Result};
pub use server::ServerSettings;
pub use update::{Content, Update, VectorSource};

/// The indexes of one catalog.
///
/// One task at a time calls the methods that write. Searches and lookups may run alongside them.
/// A back end needs only the methods that have no default.
#[async_trait]
pub trait Index: Send + Sync {
    /// Opens `model`'s index, and returns the newest change that it may hold. `None` if there is no usable index.
    async fn newest_change(&self, model: ModelNumber) -> Result<Option<i64>>;

    /// Gives `model` an empty index, in place of any that it has.
    async fn create(&self, model: ModelNumber, shape: Shape) -> Result<()>;

    /// Writes `updates`, which are durable when it returns.
    ///
    /// They must come from one read of the catalog, in order of change number, with at most one for each item.
    async fn write(&self, model: ModelNumber, updates: Vec<Update>) -> Result<()>;

    /// The nearest points that meet the conditions, nearest first.
    ///
    /// The search is exact. A query lies outside the category that it searches, where a graph misses many.
    async fn search(&self, model: ModelNumber, search: Search) -> Result<Vec<Hit>>;

    /// As [`Index::search`], but returns only the points' ids.
    async fn nearest(&self, model: ModelNumber, search: Search) -> Result<Vec<Uuid>>;

    /// Looks up points by id, and returns those that exist and have vectors, in any order.
    async fn points(&self, model: ModelNumber, ids: &[Uuid]) -> Result<Vec<Hit>>;

    /// Removes the index of every model that is not in `keep`.
    async fn retain(&self, keep: &[ModelNumber]) -> Result<()>;

    /// Whether [`Index::write`] accepts an update without an embedding, for a point that has its vectors already.
    fn can_keep_vectors(&self) -> bool {
        false
    }

    /// What the vectors of each of these points were made from. Points that do not exist are left out.
    ///
    /// The answer comes from the payload. A crash in the middle of a write can leave a payload that does not match its
    /// vectors, so repeat any such write, with embeddings, before relying on this.
    async fn vector_sources(&self, _: ModelNumber, _ids: &[Uuid]) -> Result<HashMap<Uuid, VectorSource>> {
        Ok(HashMap::new())
    }

    /// How many items were ever written to `model`'s index, removed ones included.
    ///
    /// It shows whether another client has deleted points. `None` if no other client can reach the index.
    async fn items_written(&self, _: ModelNumber) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Makes `model`'s index the one that a shop's own queries reach, if other clients can reach this back end.
    async fn publish(&self, _: ModelNumber) -> Result<()> {
        Ok(())
    }

    /// Compacts `model`'s index, unless the back end does that by itself. Later writes may have to wait for it.
    async fn optimise(&self, _: ModelNumber) -> Result<()> {
        Ok(())
    }

    /// Whether `model`'s index was left by a crash, so that damage to its files could not be ruled out.
    async fn is_unverified(&self, _: ModelNumber) -> Result<bool> {
        Ok(false)
    }

    /// Starts an empty index in new files, while `model`'s goes on serving. `None` if the files are a server's.
    async fn start_replacement(&self, _: ModelNumber, _: Shape) -> Result<Option<Box<dyn Replacement>>> {
        Ok(None)
    }

    /// Call it before the process ends. An embedded index that was not closed is rebuilt at the next start.
    async fn close(&self) -> Result<()> {
        Ok(())
    }
}

/// An index that is being built to take another's place.
#[async_trait]
pub trait Replacement: Send + Sync {
    /// As [`Index::write`].
    async fn write(&self, updates: Vec<Update>) -> Result<()>;

    /// Puts this index into service, and deletes the files of the one that it replaces.
    async fn finish(self: Box<Self>) -> Result<()>;
}

/// Connects to the server that `settings` name. If they name none, keeps the indexes in `index_dir`.
///
/// For a server that uses TLS, the process must have installed a rustls provider.
pub async fn open(settings: &ServerSettings, index_dir: &Path, catalog_id: &str) -> Result<Arc<dyn Index>> {
    match &settings.url {
        Some(url) => Ok(Arc::new(server::Server::connect(url, settings, catalog_id).await?)),
        None => open_embedded(index_dir, catalog_id),
    }
}

#[cfg_attr(not(feature = "embedded"), expect(unused_variables))]
fn open_embedded(index_dir: &Path, catalog_id: &str) -> Result<Arc<dyn Index>> {
    cfg_select! {
        feature = "embedded" => Ok(Arc::new(embedded::Embedded::new(index_dir, catalog_id))),
        _ => Err(Error::permanent("this build has no embedded index: set qdrant.url")),
    }
}

/// Looks for damage in the embedded index's files, and changes nothing. It blocks.
pub fn verify_embedded(index_dir: &Path) -> Result<()> {
    cfg_select! {
        feature = "embedded" => embedded::verify(index_dir),
        _ => Err(Error::permanent(format!(
            "this build cannot keep an index in {}: set qdrant.url",
            index_dir.display()
        ))),
    }
}
