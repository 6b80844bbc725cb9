//! One contract for the embedded engine and for a Qdrant server.

use std::path::PathBuf;
use std::sync::Arc;

use goeswith_events::attributes::Traits;
use goeswith_events::{
    Bounds, Category, Condition, Distance, Embedding, Field, Hit, ModelNumber, Payload, Point, Search, Shape, point_id,
};
use goeswith_index::{Content, Index, ServerSettings, Update, VectorSource};
use qdrant_client::Qdrant;
use qdrant_client::qdrant::{PointId, Query, QueryPointsBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{id, unique};

pub const MODEL: ModelNumber = ModelNumber(1);
pub const SHAPE: Shape = Shape { style: 2, detail: 1, distance: Distance::Dot };

pub struct Backend {
    settings: ServerSettings,
    folder: TempDir,
}

impl Backend {
    fn new(url: Option<String>) -> Self {
        let settings = ServerSettings { url, alias: unique("goeswith_test"), ..ServerSettings::default() };
        Self { settings, folder: tempfile::tempdir().unwrap() }
    }

    #[cfg(feature = "embedded")]
    pub fn embedded() -> Self {
        Self::new(None)
    }

    fn server() -> Self {
        let url = std::env::var("TEST_QDRANT_URL").unwrap_or_default();
        assert!(!url.is_empty(), "set TEST_QDRANT_URL to the gRPC address of a Qdrant server");
        goeswith::tls::install();
        Self::new(Some(url))
    }

    fn index_dir(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    async fn open_for(&self, catalog_id: &str) -> goeswith_index::Result<Arc<dyn Index>> {
        goeswith_index::open(&self.settings, &self.index_dir(), catalog_id).await
    }

    pub async fn open(&self) -> Arc<dyn Index> {
        self.open_for("catalog").await.unwrap()
    }

    /// Opens it, and gives `MODEL` an index with these `updates`.
    pub async fn with(&self, updates: Vec<Update>) -> Arc<dyn Index> {
        let index = self.open().await;
        index.create(MODEL, SHAPE).await.unwrap();
        index.write(MODEL, updates).await.unwrap();
        index
    }

    async fn run(self, test: impl AsyncFnOnce(&Self)) {
        test(&self).await;
        self.open().await.retain(&[]).await.unwrap();
    }
}

macro_rules! contract {
    ($($test:ident),* $(,)?) => {
        #[cfg(feature = "embedded")]
        mod embedded {
            $(#[tokio::test]
            async fn $test() {
                super::Backend::embedded().run(super::$test).await;
            })*
        }
        mod server {
            $(#[tokio::test]
            #[ignore = "needs a Qdrant server in TEST_QDRANT_URL"]
            async fn $test() {
                super::Backend::server().run(super::$test).await;
            })*
        }
    };
}

contract!(
    points_come_back_whole_and_nearest_first,
    a_lookup_finds_the_points_that_have_vectors,
    each_kind_of_condition_selects_the_same_points_as_in_memory,
    writes_replace_and_remove_and_survive_the_process,
    models_have_separate_indexes_that_can_be_emptied_and_removed,
);

/// An item whose place in the replies of [`found`] rises with its `nearness`.
pub fn update(change: i64, item: &str, nearness: f32, attributes: Value) -> Update {
    let category = Category::new("tops").unwrap();
    let content = Content {
        source: VectorSource::new(&category, "photo", ""),
        kind: None,
        category,
        attributes: attributes.as_object().unwrap().clone(),
        embedding: Some(Embedding { style: vec![nearness, 1.0], detail: vec![change as f32] }),
    };
    Update { change, id: id(item), content: Some(content) }
}

pub fn removal(change: i64, item: &str) -> Update {
    Update { change, id: id(item), content: None }
}

/// What an index should return for the item of `update`.
fn hit(update: Update) -> Hit {
    let Content { category, kind, attributes, embedding, .. } = update.content.unwrap();
    Hit { id: update.id, point: Point { category, kind, attributes, embedding: embedding.unwrap() } }
}

/// The ids of the items for which `condition` holds in memory, which is how validation filters, joined in order.
pub fn selected_in_memory<'a>(updates: impl IntoIterator<Item = &'a Update>, condition: &Condition) -> String {
    let mut selected = String::new();
    for update in updates {
        let Content { category, kind, attributes, .. } = update.content.as_ref().unwrap();
        let payload = Payload {
            point_id: point_id(&update.id),
            category,
            kind: *kind,
            traits: &Traits::of(attributes),
            attributes,
        };
        if condition.holds(&payload) {
            selected += update.id.as_str();
        }
    }
    selected
}

/// The ids that a search finds, joined in order.
pub async fn found(index: &dyn Index, model: ModelNumber, conditions: Vec<Condition>) -> String {
    let hits = index.search(model, Search { style: vec![1.0, 0.0], conditions, limit: 10 }).await.unwrap();
    hits.iter().map(|hit| hit.id.as_str()).collect()
}

async fn points_come_back_whole_and_nearest_first(backend: &Backend) {
    let attributes = json!({"price": 79.9, "size": {"eu": [38, 40]}, "a \"b\".c": "ü", "count": 3, "sale": true});
    let best = update(2, "b", 0.9, attributes);
    let index = backend.with(vec![update(1, "a", 0.1, json!({})), best.clone(), update(3, "c", 0.5, json!({}))]).await;
    assert_eq!(found(&*index, MODEL, Vec::new()).await, "bca");
    let hits = index.search(MODEL, Search { style: vec![1.0, 0.0], conditions: Vec::new(), limit: 1 }).await.unwrap();
    assert_eq!(hits, [hit(best)]);

    index.create(MODEL, Shape { distance: Distance::Euclid, ..SHAPE }).await.unwrap();
    index.write(MODEL, vec![update(1, "a", 5.0, json!({})), update(2, "b", 1.1, json!({}))]).await.unwrap();
    assert_eq!(found(&*index, MODEL, Vec::new()).await, "ba");
}

async fn a_lookup_finds_the_points_that_have_vectors(backend: &Backend) {
    let wanted = update(1, "a", 0.1, json!({"price": 5}));
    let updates = vec![wanted.clone(), update(2, "removed", 0.2, json!({})), update(3, "other", 0.3, json!({}))];
    let index = backend.with(updates).await;
    index.write(MODEL, vec![removal(4, "removed")]).await.unwrap();
    let ids = ["unknown", "removed", "a"].map(|item| point_id(&id(item)));
    assert_eq!(index.points(MODEL, &ids).await.unwrap(), [hit(wanted)]);
    assert!(index.points(MODEL, &[]).await.unwrap().is_empty());
}

async fn each_kind_of_condition_selects_the_same_points_as_in_memory(backend: &Backend) {
    let updates = vec![
        update(
            1,
            "a",
            0.3,
            json!({"color": "dark red", "size": "M", "price": 50, "my fit": {"cut": "slim"}, "gender": "Women"}),
        ),
        update(2, "b", 0.2, json!({"color": ["red", "blue"], "size": 38, "price": 100.5, "in_stock": false})),
        update(3, "c", 0.1, json!({"size": true, "color": [], "group": "g", "age_group": "Kids", "note": null})),
    ];
    let index = backend.with(updates.clone()).await;
    let field = |path: &[&str]| Field::attribute(path).unwrap();
    let text = |field, value: &str| Condition::Text(field, vec![value.to_owned()]);
    let exactly = |value| Bounds { gte: Some(value), lte: Some(value), ..Bounds::default() };
    for (condition, expected) in [
        (text(field(&["color"]), "red"), "b"),
        (text(field(&["color"]), "dark red"), "a"),
        (!text(field(&["color"]), "red"), "ac"),
        (text(field(&["my fit", "cut"]), "slim"), "a"),
        (text(field(&["unheard"]), "x"), ""),
        (text(Field::Gender, "female"), "a"),
        (Condition::Flag(Field::InStock, true), "ac"),
        (text(Field::Gender, "unisex"), "bc"),
        (text(Field::AgeGroup, "adult"), "ab"),
        (!text(Field::Group, "g"), "ab"),
        (text(Field::Category, "tops"), "abc"),
        (text(Field::Category, "shoes"), ""),
        (Condition::Text(field(&["color"]), vec!["blue".into(), "dark red".into()]), "ab"),
        (Condition::Missing(field(&["price"])), "c"),
        (Condition::Missing(field(&["color"])), "c"),
        (Condition::Missing(field(&["note"])), "abc"),
        (Condition::Missing(Field::Group), "ab"),
        (Condition::Number(field(&["price"]), Bounds { lt: Some(100.5), ..Bounds::default() }), "a"),
        (!Condition::Points(vec![point_id(&id("a"))]), "bc"),
        // An attribute's payload index has one type, and its values need not.
        (Condition::Number(field(&["size"]), exactly(38.0)), "b"),
        (Condition::Flag(field(&["size"]), true), "c"),
        (Condition::Any(vec![text(field(&["size"]), "M"), Condition::Number(field(&["size"]), exactly(38.0))]), "ab"),
    ] {
        assert_eq!(found(&*index, MODEL, vec![condition.clone()]).await, expected, "{condition:?}");
        assert_eq!(selected_in_memory(&updates, &condition), expected, "in memory: {condition:?}");
    }
}

async fn writes_replace_and_remove_and_survive_the_process(backend: &Backend) {
    let index = backend
        .with(vec![
            update(1, "a", 0.1, json!({"old": "x"})),
            update(2, "b", 0.2, json!({})),
            update(3, "c", 0.3, json!({})),
        ])
        .await;
    index.write(MODEL, vec![update(4, "a", 0.9, json!({})), removal(5, "never there"), removal(7, "b")]).await.unwrap();
    index.optimise(MODEL).await.unwrap();
    index.close().await.unwrap();

    let index = backend.open().await;
    assert_eq!(index.newest_change(MODEL).await.unwrap(), Some(7));
    assert_eq!(found(&*index, MODEL, Vec::new()).await, "ac");
    assert_eq!(
        found(&*index, MODEL, vec![Condition::Text(Field::attribute(&["old"]).unwrap(), vec!["x".into()])]).await,
        ""
    );
}

async fn models_have_separate_indexes_that_can_be_emptied_and_removed(backend: &Backend) {
    let index = backend.with(vec![update(1, "a", 0.1, json!({}))]).await;
    let other = ModelNumber(2);
    assert_eq!(index.newest_change(other).await.unwrap(), None);
    index.create(other, SHAPE).await.unwrap();
    index.write(other, vec![update(1, "b", 0.1, json!({}))]).await.unwrap();
    assert_eq!(found(&*index, MODEL, Vec::new()).await, "a");
    assert_eq!(found(&*index, other, Vec::new()).await, "b");

    index.create(other, SHAPE).await.unwrap();
    index.retain(&[other]).await.unwrap();
    assert_eq!(index.newest_change(MODEL).await.unwrap(), None);
    assert_eq!(index.newest_change(other).await.unwrap(), Some(0));
}

#[cfg(feature = "embedded")]
#[tokio::test]
async fn an_embedded_index_with_any_file_damaged_or_of_another_catalog_is_not_used() {
    let backend = Backend::embedded();
    backend.with(vec![update(1, "a", 0.1, json!({"price": 1}))]).await.close().await.unwrap();
    assert_eq!(backend.open_for("another").await.unwrap().newest_change(MODEL).await.unwrap(), None);
    let files = crate::recovery::files_in(&backend.index_dir());
    assert!(files.len() > 10);
    // Each kind of file, since every payload index has the same ones.
    let kinds = std::collections::BTreeMap::from_iter(files.iter().map(|file| (file.file_name(), file)));
    for file in kinds.into_values() {
        let aside = backend.folder.path().join("aside");
        std::fs::rename(file, &aside).unwrap();
        std::fs::write(file, "damaged").unwrap();
        assert_eq!(backend.open().await.newest_change(MODEL).await.unwrap(), None, "{}", file.display());
        std::fs::rename(aside, file).unwrap();
    }
    assert_eq!(backend.open().await.newest_change(MODEL).await.unwrap(), Some(1));
}

#[tokio::test]
#[ignore = "needs a Qdrant server in TEST_QDRANT_URL"]
async fn a_server_holds_off_stale_writes_and_serves_outside_clients_through_the_alias() {
    let test = async |backend: &Backend| {
        let updates = vec![update(4, "a", 0.5, json!({})), update(5, "c", 0.4, json!({})), removal(6, "b")];
        let index = backend.with(updates).await;
        index.write(MODEL, vec![update(1, "c", 0.9, json!({})), update(2, "b", 0.9, json!({}))]).await.unwrap();
        assert_eq!(found(&*index, MODEL, Vec::new()).await, "ac");

        index.publish(MODEL).await.unwrap();
        let by_id = Query::new_nearest(PointId::from(point_id(&id("a")).to_string()));
        let query = QueryPointsBuilder::new(&backend.settings.alias).query(by_id).using("style").with_payload(true);
        let client = Qdrant::from_url(backend.settings.url.as_ref().unwrap()).skip_compatibility_check();
        let points = client.build().unwrap().query(query).await.unwrap().result;
        assert_eq!(Vec::from_iter(points.iter().map(|point| point.get("id").as_str().unwrap().as_str())), ["c"]);

        let refusal = backend.open_for("another").await.err().unwrap();
        assert!(refusal.to_string().contains("does not belong to this catalog"), "{refusal}");
    };
    Backend::server().run(test).await;
}
