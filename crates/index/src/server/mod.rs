//! A Qdrant server, with a collection for each model and an alias for outside clients.
//!
//! A lease cannot stop a paused process from writing to the server later. So each point carries its change number,
//! writes are conditional on it, and a removed item leaves a tombstone: a point with that number and no vectors.

mod convert;
mod settings;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use async_trait::async_trait;
use goeswith_events::{Hit, ModelNumber, Search, Shape, point_id};
use qdrant_client::qdrant::vectors_config::Config;
use qdrant_client::qdrant::{
    CollectionInfo, Condition, CountPointsBuilder, CreateAliasBuilder, CreateFieldIndexCollectionBuilder,
    DeletePointVectorsBuilder, Direction, FieldType, Filter, GetPointsBuilder, OrderByBuilder, PointId,
    PointsOperationResponse, Range, ScrollPointsBuilder, StrictModeConfig, UpdateCollectionBuilder, UpdateStatus,
    UpsertPointsBuilder, VectorsSelector, WriteOrdering, WriteOrderingType,
};
use qdrant_client::{Qdrant, QdrantError};
use tokio::sync::Mutex;
use uuid::Uuid;

pub use self::settings::ServerSettings;
use crate::payload::{CHANGE, ID, STYLE, missing_indexes};
use crate::{Error, Index, Result, Update};

/// The key in a collection's metadata that names its catalog.
const OWNER: &str = "goeswith_catalog";
/// Keeps a request well under the server's size limit, even with the largest attributes.
const POINTS_AT_ONCE: usize = 100;
const ORDERING: WriteOrdering = WriteOrdering { r#type: WriteOrderingType::Medium as i32 };

pub struct Server {
    client: Qdrant,
    settings: ServerSettings,
    catalog_id: String,
    /// For each model whose collection has been used, the payload paths that have an index.
    indexed_fields: Mutex<HashMap<ModelNumber, HashSet<String>>>,
}

impl From<QdrantError> for Error {
    fn from(error: QdrantError) -> Self {
        // gRPC's codes for permission denied and unauthenticated.
        const REFUSED: [i32; 2] = [7, 16];
        match error {
            QdrantError::ResponseError { status } if REFUSED.contains(&status.code().into()) => {
                Self::permanent(format!("Qdrant refuses access, so check qdrant.api_key: {}", status.message()))
            }
            QdrantError::ResponseError { status } => Self::transient(format!(
                "Qdrant failed (qdrant.url must name its gRPC port, usually 6334): {}",
                status.message()
            )),
            QdrantError::InvalidUri(error) => Self::permanent(format!("qdrant.url: {error}")),
            other => Self::transient(format!("Qdrant failed: {other}")),
        }
    }
}

impl Server {
    /// Fails if the server cannot be reached, or if the alias leads to another catalog's collection.
    pub async fn connect(url: &str, settings: &ServerSettings, catalog_id: &str) -> Result<Self> {
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err(Error::permanent("qdrant.url: expected a URL such as http://localhost:6334"));
        }
        if url.contains('@') {
            return Err(Error::permanent("qdrant.url: leave out the credentials, and set qdrant.api_key"));
        }
        let api_key = settings.api_key.as_ref().map(|key| key.expose().trim().to_owned());
        // The client's own error would quote the key.
        if api_key.as_ref().is_some_and(|key| !key.bytes().all(|byte| matches!(byte, b' '..=b'~'))) {
            return Err(Error::permanent("qdrant.api_key: expected printable ASCII"));
        }
        let client = Qdrant::from_url(url).api_key(api_key).timeout(Duration::from_secs(60)).skip_compatibility_check();
        let server = Self {
            client: client.build()?,
            settings: settings.clone(),
            catalog_id: catalog_id.to_owned(),
            indexed_fields: Default::default(),
        };
        server.alias_target().await?;
        Ok(server)
    }

    fn collection(&self, model: ModelNumber) -> String {
        format!("{}-model-{model}", self.settings.alias)
    }

    /// Describes `collection` if it exists, and refuses one that is not this catalog's.
    async fn own_collection(&self, collection: &str) -> Result<Option<CollectionInfo>> {
        if !self.client.collection_exists(collection).await? {
            return Ok(None);
        }
        let info = self.client.collection_info(collection).await?.result.unwrap_or_default();
        let owner = info.config.as_ref().and_then(|config| config.metadata.get(OWNER)?.as_str());
        if owner != Some(&self.catalog_id) {
            return Err(Error::permanent(format!(
                "the Qdrant collection {collection:?} does not belong to this catalog: \
                 choose another qdrant.alias, or delete the collection if nothing uses it"
            )));
        }
        Ok(Some(info))
    }

    /// The collection of this catalog that the alias leads to.
    async fn alias_target(&self) -> Result<Option<String>> {
        let aliases = self.client.list_aliases().await?.aliases;
        let target = aliases
            .into_iter()
            .find(|alias| alias.alias_name == self.settings.alias)
            .map(|alias| alias.collection_name);
        // Without the alias, a collection may have its name.
        self.own_collection(target.as_ref().unwrap_or(&self.settings.alias)).await?;
        Ok(target)
    }

    /// Qdrant 1.18 keeps the vectors of a point in an optimised segment when an upsert replaces it with none.
    async fn remove_vectors(&self, model: ModelNumber, points: Filter) -> Result<()> {
        let info = self.client.collection_info(self.collection(model)).await?.result;
        let vectors = info.and_then(|info| info.config?.params?.vectors_config?.config);
        let Some(Config::ParamsMap(vectors)) = vectors else { return Ok(()) };
        let removal = DeletePointVectorsBuilder::new(self.collection(model))
            .points_selector(points)
            .vectors(VectorsSelector { names: vectors.map.into_keys().collect() })
            .ordering(ORDERING)
            .wait(true);
        require_completed(self.client.delete_vectors(removal).await?)
    }

    async fn index_field(&self, model: ModelNumber, path: &str, kind: FieldType) -> Result<()> {
        let index = CreateFieldIndexCollectionBuilder::new(self.collection(model), path, kind).wait(true);
        require_completed(self.client.create_field_index(index).await?)
    }
}

/// Strict mode refuses a filter that has no payload index of its own type. An attribute's values may be of any type,
/// and the daemon bounds its queries itself.
fn not_strict() -> StrictModeConfig {
    StrictModeConfig { enabled: Some(false), ..StrictModeConfig::default() }
}

/// A write that timed out on the server still returns `Ok`.
fn require_completed(response: PointsOperationResponse) -> Result<()> {
    match response.result.map(|result| result.status()) {
        Some(UpdateStatus::Completed) => Ok(()),
        status => Err(Error::transient(format!("Qdrant did not complete a write: {status:?}"))),
    }
}

#[async_trait]
impl Index for Server {
    /// Every change leaves a point, if only a tombstone.
    async fn newest_change(&self, model: ModelNumber) -> Result<Option<i64>> {
        let Some(info) = self.own_collection(&self.collection(model)).await? else { return Ok(None) };
        if !info.payload_schema.contains_key(CHANGE) {
            // Its creation was cut short.
            return Ok(None);
        }
        if info.config.as_ref().and_then(|config| config.strict_mode_config.as_ref()?.enabled) == Some(true) {
            let update = UpdateCollectionBuilder::new(self.collection(model)).strict_mode_config(not_strict());
            self.client.update_collection(update).await?;
        }
        if !self.indexed_fields.lock().await.contains_key(&model) {
            // Release 0.1 left tombstones that still had their vectors.
            let tombstones_with_vectors = Filter::must([Condition::is_empty(ID), Condition::has_vector(STYLE)]);
            self.remove_vectors(model, tombstones_with_vectors).await?;
        }
        self.indexed_fields.lock().await.insert(model, info.payload_schema.into_keys().collect());
        let newest_first = OrderByBuilder::new(CHANGE).direction(Direction::Desc.into());
        let newest =
            ScrollPointsBuilder::new(self.collection(model)).order_by(newest_first).limit(1).with_payload(true);
        let points = self.client.scroll(newest).await?.result;
        Ok(Some(points.first().and_then(|point| point.payload.get(CHANGE)?.as_integer()).unwrap_or(0)))
    }

    async fn items_written(&self, model: ModelNumber) -> Result<Option<u64>> {
        let counted = self.client.count(CountPointsBuilder::new(self.collection(model)).exact(true)).await?;
        Ok(counted.result.map(|result| result.count))
    }

    async fn create(&self, model: ModelNumber, shape: Shape) -> Result<()> {
        let collection = self.collection(model);
        if self.own_collection(&collection).await?.is_some() {
            self.client.delete_collection(&collection).await?;
        }
        self.indexed_fields.lock().await.remove(&model);
        let owner = HashMap::from([(OWNER.to_owned(), serde_json::Value::from(self.catalog_id.as_str()))]);
        let mut create =
            convert::collection(collection, shape).metadata(owner).strict_mode_config(not_strict()).build();
        create.shard_number = self.settings.shards.map(u32::from);
        create.replication_factor = self.settings.replicas.map(u32::from);
        // The cursor moves on once a write is acknowledged, so one node's disk must not be the only one with it.
        create.write_consistency_factor = create.replication_factor.map(|replicas| replicas / 2 + 1);
        self.client.create_collection(create).await?;
        self.index_field(model, CHANGE, FieldType::Integer).await
    }

    async fn write(&self, model: ModelNumber, updates: Vec<Update>) -> Result<()> {
        let Some(last) = updates.last() else { return Ok(()) };
        if let Some(update) = updates.iter().find(|update| update.keeps_vectors()) {
            return Err(Error::permanent(format!("a server needs the vectors of {} to write its point", update.id)));
        }
        // A request takes one condition for all its points. That is enough, because the updates were read at one
        // moment: a point that is newer than its own update is newer than all of them.
        let up_to_last = Range { lte: Some(last.change as f64), ..Range::default() };
        let not_newer = Condition::range(CHANGE, up_to_last);
        let removed = updates.iter().filter(|update| update.is_removal());
        let removed = Vec::from_iter(removed.map(|update| point_id(&update.id).to_string()));
        if !removed.is_empty() {
            self.remove_vectors(model, Filter::must([Condition::has_id(removed), not_newer.clone()])).await?;
        }

        let mut indexed_fields = self.indexed_fields.lock().await;
        let indexed = indexed_fields.entry(model).or_default();
        for (path, kind) in missing_indexes(indexed, &updates) {
            self.index_field(model, &path, convert::field_type(kind)).await?;
            indexed.insert(path);
        }
        let mut points = updates.into_iter().map(convert::point).peekable();
        while points.peek().is_some() {
            let chunk = Vec::from_iter(points.by_ref().take(POINTS_AT_ONCE));
            let upsert = UpsertPointsBuilder::new(self.collection(model), chunk)
                .update_filter(Filter::must([not_newer.clone()]))
                .ordering(ORDERING)
                .wait(true);
            require_completed(self.client.upsert_points(upsert).await?)?;
        }
        Ok(())
    }

    async fn nearest(&self, model: ModelNumber, search: Search) -> Result<Vec<Uuid>> {
        let found = self.client.query(convert::query(self.collection(model), search)).await?;
        Ok(found.result.into_iter().filter_map(|point| convert::uuid(point.id?)).collect())
    }

    async fn search(&self, model: ModelNumber, search: Search) -> Result<Vec<Hit>> {
        let query = convert::query(self.collection(model), search).with_payload(true).with_vectors(true);
        let found = self.client.query(query).await?.result;
        found.into_iter().map(|point| convert::hit(point.payload, point.vectors)).collect()
    }

    async fn points(&self, model: ModelNumber, ids: &[Uuid]) -> Result<Vec<Hit>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let ids = Vec::from_iter(ids.iter().map(|id| PointId::from(id.to_string())));
        let lookup = GetPointsBuilder::new(self.collection(model), ids).with_payload(true).with_vectors(true);
        let mut hits = Vec::new();
        for point in self.client.get_points(lookup).await?.result {
            let is_tombstone = !point.payload.contains_key(ID);
            if !is_tombstone {
                hits.push(convert::hit(point.payload, point.vectors)?);
            }
        }
        // A point that is being removed loses its vectors before its payload.
        hits.retain(|hit| !hit.point.embedding.style.is_empty());
        Ok(hits)
    }

    async fn publish(&self, model: ModelNumber) -> Result<()> {
        let collection = self.collection(model);
        if self.alias_target().await?.as_ref() != Some(&collection) {
            // Creating an alias that exists moves it, with no gap.
            self.client.create_alias(CreateAliasBuilder::new(collection, &self.settings.alias)).await?;
        }
        Ok(())
    }

    async fn retain(&self, keep: &[ModelNumber]) -> Result<()> {
        let prefix = format!("{}-model-", self.settings.alias);
        for collection in self.client.list_collections().await?.collections {
            let model = collection.name.strip_prefix(&prefix).and_then(|number| number.parse().ok()).map(ModelNumber);
            if model.is_some_and(|model| !keep.contains(&model))
                && matches!(self.own_collection(&collection.name).await, Ok(Some(_)))
            {
                self.client.delete_collection(collection.name).await?;
            }
        }
        Ok(())
    }
}
