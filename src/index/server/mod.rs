//! A Qdrant server, with a collection for each model and an alias for outside clients.

mod convert;

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::anyhow;
use async_trait::async_trait;
use qdrant_client::qdrant::vectors_config::Config;
use qdrant_client::qdrant::{
    CollectionInfo, Condition, CountPointsBuilder, CreateAliasBuilder, CreateFieldIndexCollectionBuilder,
    DeletePointVectorsBuilder, Direction, FieldType, Filter, OrderByBuilder, PointsOperationResponse, Range,
    ScrollPointsBuilder, StrictModeConfig, UpdateCollectionBuilder, UpdateStatus, UpsertPointsBuilder, VectorsSelector,
    WriteOrdering, WriteOrderingType,
};
use qdrant_client::{Qdrant, QdrantError};
use tokio::sync::Mutex;
use uuid::Uuid;

use super::point::{STYLE, missing_indexes};
use super::{Field, Hit, Index, Search, Update, point_id};
use crate::catalog::ModelNumber;
use crate::config::QdrantSettings;
use crate::fault::{Fault, Result};
use crate::model::Shape;

/// The key in a collection's metadata that names its catalog.
const OWNER: &str = "goeswith_catalog";
/// Keeps a request well under the server's size limit, even with the largest attributes.
const POINTS_AT_ONCE: usize = 100;
const ORDERING: WriteOrdering = WriteOrdering { r#type: WriteOrderingType::Medium as i32 };

pub struct Server {
    client: Qdrant,
    alias: String,
    shards: Option<NonZeroU32>,
    replicas: Option<NonZeroU32>,
    catalog_id: String,
    indexed_fields: Mutex<HashMap<ModelNumber, HashSet<String>>>,
}

impl From<QdrantError> for Fault {
    fn from(error: QdrantError) -> Self {
        // gRPC's codes for permission denied and unauthenticated.
        const REFUSED: [i32; 2] = [7, 16];
        match error {
            QdrantError::ResponseError { status } if REFUSED.contains(&status.code().into()) => {
                Self::Fatal(anyhow!("Qdrant refuses access, so check qdrant.api_key: {}", status.message()))
            }
            QdrantError::ResponseError { status } => Self::Outage(anyhow!(
                "Qdrant failed (qdrant.url must name its gRPC port, usually 6334): {}",
                status.message()
            )),
            QdrantError::InvalidUri(error) => Self::Fatal(anyhow!("qdrant.url: {error}")),
            other => Self::Outage(anyhow!("Qdrant failed: {other}")),
        }
    }
}

impl Server {
    pub async fn connect(url: &str, settings: &QdrantSettings, catalog_id: &str) -> Result<Self> {
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err(Fault::Fatal(anyhow!("qdrant.url: expected a URL such as http://localhost:6334")));
        }
        if url.contains('@') {
            return Err(Fault::Fatal(anyhow!("qdrant.url: leave out the credentials, and set qdrant.api_key")));
        }
        crate::tls::install();
        let api_key = settings.api_key.as_ref().map(|key| key.expose().trim().to_owned());
        // The client's own error would quote it.
        if api_key.as_ref().is_some_and(|key| !key.bytes().all(|byte| matches!(byte, b' '..=b'~'))) {
            return Err(Fault::Fatal(anyhow!("qdrant.api_key: expected printable ASCII")));
        }
        let client = Qdrant::from_url(url).api_key(api_key).timeout(Duration::from_secs(60)).skip_compatibility_check();
        let (alias, catalog_id) = (settings.alias.clone(), catalog_id.to_owned());
        let server = Self {
            client: client.build()?,
            alias,
            shards: settings.shards,
            replicas: settings.replicas,
            catalog_id,
            indexed_fields: Default::default(),
        };
        server.published().await.map(|_| server)
    }

    fn collection(&self, model: ModelNumber) -> String {
        format!("{}-model-{model}", self.alias)
    }

    /// Describes `collection` if it exists, and refuses one that is not this catalog's.
    async fn owned(&self, collection: &str) -> Result<Option<CollectionInfo>> {
        if !self.client.collection_exists(collection).await? {
            return Ok(None);
        }
        let info = self.client.collection_info(collection).await?.result.unwrap_or_default();
        let owner = info.config.as_ref().and_then(|config| config.metadata.get(OWNER)?.as_str());
        if owner != Some(&self.catalog_id) {
            return Err(Fault::Fatal(anyhow!(
                "the Qdrant collection {collection:?} does not belong to this catalog: \
                 choose another qdrant.alias, or delete the collection if nothing uses it"
            )));
        }
        Ok(Some(info))
    }

    /// The collection of this catalog that the alias leads to.
    async fn published(&self) -> Result<Option<String>> {
        let aliases = self.client.list_aliases().await?.aliases;
        let target =
            aliases.into_iter().find(|alias| alias.alias_name == self.alias).map(|alias| alias.collection_name);
        // Without the alias, a collection may have its name.
        self.owned(target.as_ref().unwrap_or(&self.alias)).await.map(|_| target)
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
        completed(self.client.delete_vectors(removal).await?)
    }

    async fn index_field(&self, model: ModelNumber, field: &Field, kind: FieldType) -> Result<()> {
        let index = CreateFieldIndexCollectionBuilder::new(self.collection(model), &*field.0, kind).wait(true);
        completed(self.client.create_field_index(index).await?)
    }
}

/// Strict mode refuses a filter that has no payload index of its own type. An attribute's values may be of any type,
/// and the daemon bounds its queries itself.
fn not_strict() -> StrictModeConfig {
    StrictModeConfig { enabled: Some(false), ..StrictModeConfig::default() }
}

/// A write that timed out on the server still returns `Ok`.
fn completed(response: PointsOperationResponse) -> Result<()> {
    match response.result.map(|result| result.status()) {
        Some(UpdateStatus::Completed) => Ok(()),
        status => Err(Fault::Outage(anyhow!("Qdrant did not complete a write: {status:?}"))),
    }
}

#[async_trait]
impl Index for Server {
    /// Every change leaves a point, if only one without a vector.
    async fn newest_change(&self, model: ModelNumber) -> Result<Option<i64>> {
        let info = self.owned(&self.collection(model)).await?;
        let Some(info) = info.filter(|info| info.payload_schema.contains_key(&*Field::CHANGE.0)) else {
            return Ok(None);
        };
        if info.config.as_ref().and_then(|config| config.strict_mode_config.as_ref()?.enabled) == Some(true) {
            let update = UpdateCollectionBuilder::new(self.collection(model)).strict_mode_config(not_strict());
            self.client.update_collection(update).await?;
        }
        if !self.indexed_fields.lock().await.contains_key(&model) {
            // Release 0.1 left such points.
            let removed = [Condition::is_empty(Field::ID.0), Condition::has_vector(STYLE)];
            self.remove_vectors(model, Filter::must(removed)).await?;
        }
        self.indexed_fields.lock().await.insert(model, info.payload_schema.into_keys().collect());
        let newest_first = OrderByBuilder::new(Field::CHANGE.0).direction(Direction::Desc.into());
        let newest =
            ScrollPointsBuilder::new(self.collection(model)).order_by(newest_first).limit(1).with_payload(true);
        let points = self.client.scroll(newest).await?.result;
        Ok(Some(points.first().and_then(|point| point.payload.get(&*Field::CHANGE.0)?.as_integer()).unwrap_or(0)))
    }

    async fn known_items(&self, model: ModelNumber) -> Result<Option<u64>> {
        let counted = self.client.count(CountPointsBuilder::new(self.collection(model)).exact(true)).await?;
        Ok(counted.result.map(|result| result.count))
    }

    async fn create(&self, model: ModelNumber, shape: Shape) -> Result<()> {
        let collection = self.collection(model);
        if self.owned(&collection).await?.is_some() {
            self.client.delete_collection(&collection).await?;
        }
        self.indexed_fields.lock().await.remove(&model);
        let owner = HashMap::from([(OWNER.to_owned(), serde_json::Value::from(self.catalog_id.as_str()))]);
        let mut create =
            convert::collection(collection, shape).metadata(owner).strict_mode_config(not_strict()).build();
        (create.shard_number, create.replication_factor) = (self.shards.map(u32::from), self.replicas.map(u32::from));
        // The cursor moves on once a write is acknowledged, so one node's disk must not be the only one with it.
        create.write_consistency_factor = create.replication_factor.map(|replicas| replicas / 2 + 1);
        self.client.create_collection(create).await?;
        self.index_field(model, &Field::CHANGE, FieldType::Integer).await
    }

    async fn write(&self, model: ModelNumber, updates: Vec<Update>) -> Result<()> {
        let Some(last) = updates.last() else { return Ok(()) };
        // A lease cannot stop a paused holder from writing, but this can. The updates were read at
        // one moment, so a point is newer than its update only if it is newer than all of them.
        let up_to_last = Range { lte: Some(last.change as f64), ..Range::default() };
        let not_newer = Condition::range(Field::CHANGE.0, up_to_last);
        let removed = updates.iter().filter(|update| update.point.is_none());
        let removed = Vec::from_iter(removed.map(|update| point_id(&update.id).to_string()));
        if !removed.is_empty() {
            self.remove_vectors(model, Filter::must([Condition::has_id(removed), not_newer.clone()])).await?;
        }

        let mut indexed_fields = self.indexed_fields.lock().await;
        let indexed = indexed_fields.entry(model).or_default();
        for (field, kind) in missing_indexes(indexed, updates.iter().filter_map(Update::attributes)) {
            self.index_field(model, &field, convert::field_type(kind)).await?;
            indexed.insert(field.0.into_owned());
        }
        let mut points = updates.into_iter().map(convert::point).peekable();
        while points.peek().is_some() {
            let upsert =
                UpsertPointsBuilder::new(self.collection(model), Vec::from_iter(points.by_ref().take(POINTS_AT_ONCE)))
                    .update_filter(Filter::must([not_newer.clone()]))
                    .ordering(ORDERING)
                    .wait(true);
            completed(self.client.upsert_points(upsert).await?)?;
        }
        Ok(())
    }

    /// The server optimises by itself.
    async fn tidy(&self, _: ModelNumber) -> Result<()> {
        Ok(())
    }

    async fn nearest(&self, model: ModelNumber, search: Search) -> Result<Vec<Uuid>> {
        let found = self.client.query(convert::query(self.collection(model), search)).await?;
        Ok(found.result.into_iter().filter_map(|point| convert::uuid(point.id?)).collect())
    }

    async fn search(&self, model: ModelNumber, search: Search) -> Result<Vec<Hit>> {
        let whole = convert::query(self.collection(model), search).with_payload(true).with_vectors(true);
        self.client.query(whole).await?.result.into_iter().map(convert::hit).collect()
    }

    async fn publish(&self, model: ModelNumber) -> Result<()> {
        let collection = self.collection(model);
        if self.published().await?.as_ref() != Some(&collection) {
            // Creating an alias that exists moves it, with no gap.
            self.client.create_alias(CreateAliasBuilder::new(collection, &self.alias)).await?;
        }
        Ok(())
    }

    async fn retain(&self, keep: &[ModelNumber]) -> Result<()> {
        let prefix = format!("{}-model-", self.alias);
        for collection in self.client.list_collections().await?.collections {
            let model = collection.name.strip_prefix(&prefix).and_then(|number| number.parse().ok()).map(ModelNumber);
            if model.is_some_and(|model| !keep.contains(&model))
                && matches!(self.owned(&collection.name).await, Ok(Some(_)))
            {
                self.client.delete_collection(collection.name).await?;
            }
        }
        Ok(())
    }
}
