//! One contract for the embedded engine and for a Qdrant server.

use std::sync::Arc;

use goeswith::catalog::ModelNumber;
use goeswith::config::Settings;
use goeswith::event::Category;
use goeswith::index::{self, Bounds, Condition, Field, Index, Point, Search, Update, point_id};
use goeswith::model::{Distance, Embedding, Shape};
use qdrant_client::Qdrant;
use qdrant_client::qdrant::{PointId, Query, QueryPointsBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{id, service, unique};

pub const MODEL: ModelNumber = ModelNumber(1);
pub const SHAPE: Shape = Shape { style: 2, detail: 1, distance: Distance::Dot };

pub struct Backend {
    settings: Settings,
    _folder: TempDir,
}

impl Backend {
    pub fn new(url: Option<String>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut settings = Settings { data_dir: folder.path().to_owned(), ..Settings::default() };
        (settings.qdrant.url, settings.qdrant.alias) = (url, unique("goeswith_test"));
        Self { settings, _folder: folder }
    }

    pub async fn open(&self) -> Arc<dyn Index> {
        index::open(&self.settings, "catalog").await.unwrap()
    }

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
                super::Backend::new(None).run(super::$test).await;
            })*
        }
        mod server {
            $(#[tokio::test]
            async fn $test() {
                let Some(url) = super::service("TEST_QDRANT_URL") else { return };
                super::Backend::new(Some(url)).run(super::$test).await;
            })*
        }
    };
}

contract!(
    points_come_back_whole_and_nearest_first,
    each_kind_of_condition_selects_its_points,
    writes_replace_and_remove_and_outlast_the_process,
    models_have_separate_indexes_that_can_be_emptied_and_removed,
);

pub fn update(change: i64, item: &str, nearness: f32, attributes: Value) -> Update {
    let embedding = Embedding { style: vec![nearness, 1.0], detail: vec![change as f32] };
    let point = Point {
        category: Category::new("tops").unwrap(),
        attributes: attributes.as_object().unwrap().clone(),
        embedding,
    };
    Update { change, id: id(item), source: "photo".into(), point: Some(point) }
}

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
    assert_eq!(Vec::from_iter(hits.into_iter().map(|hit| Some(hit.point))), [best.point]);

    index.create(MODEL, Shape { distance: Distance::Euclid, ..SHAPE }).await.unwrap();
    index.write(MODEL, vec![update(1, "a", 5.0, json!({})), update(2, "b", 1.1, json!({}))]).await.unwrap();
    assert_eq!(found(&*index, MODEL, Vec::new()).await, "ba");
}

async fn each_kind_of_condition_selects_its_points(backend: &Backend) {
    let updates = vec![
        update(
            1,
            "a",
            0.3,
            json!({"color": "dark red", "size": "M", "price": 50, "my fit": {"cut": "slim"}, "gender": "Women"}),
        ),
        update(2, "b", 0.2, json!({"color": ["red", "blue"], "size": 38, "price": 100.5, "in_stock": false})),
        update(3, "c", 0.1, json!({"size": true})),
    ];
    let index = backend.with(updates).await;
    let field = |path: &[&str]| Field::attribute(path).unwrap();
    let text = |field, value: &str| Condition::Text(field, vec![value.to_owned()]);
    let exactly = |value| Bounds { gte: Some(value), lte: Some(value), ..Bounds::default() };
    for (condition, expected) in [
        (text(field(&["color"]), "red"), "b"),
        (text(field(&["color"]), "dark red"), "a"),
        (!text(field(&["color"]), "red"), "ac"),
        (text(field(&["my fit", "cut"]), "slim"), "a"),
        (text(field(&["unheard"]), "x"), ""),
        (text(Field::GENDER, "female"), "a"),
        (Condition::Flag(Field::IN_STOCK, true), "ac"),
        (Condition::Missing(field(&["price"])), "c"),
        (Condition::Number(field(&["price"]), Bounds { lt: Some(100.5), ..Bounds::default() }), "a"),
        (!Condition::Points(vec![point_id(&id("a"))]), "bc"),
        // An attribute's payload index has one type, and its values need not.
        (Condition::Number(field(&["size"]), exactly(38.0)), "b"),
        (Condition::Flag(field(&["size"]), true), "c"),
        (Condition::Any(vec![text(field(&["size"]), "M"), Condition::Number(field(&["size"]), exactly(38.0))]), "ab"),
    ] {
        assert_eq!(found(&*index, MODEL, vec![condition.clone()]).await, expected, "{condition:?}");
    }
}

async fn writes_replace_and_remove_and_outlast_the_process(backend: &Backend) {
    let index = backend
        .with(vec![
            update(1, "a", 0.1, json!({"old": "x"})),
            update(2, "b", 0.2, json!({})),
            update(3, "c", 0.3, json!({})),
        ])
        .await;
    let gone = |change, item| Update { change, id: id(item), source: "photo".into(), point: None };
    index.write(MODEL, vec![update(4, "a", 0.9, json!({})), gone(5, "never there"), gone(7, "b")]).await.unwrap();
    index.tidy(MODEL).await.unwrap();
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
    let (index, other) = (backend.with(vec![update(1, "a", 0.1, json!({}))]).await, ModelNumber(2));
    assert_eq!(index.newest_change(other).await.unwrap(), None);
    index.create(other, SHAPE).await.unwrap();
    index.write(other, vec![update(1, "b", 0.1, json!({}))]).await.unwrap();
    assert_eq!(
        (found(&*index, MODEL, Vec::new()).await, found(&*index, other, Vec::new()).await),
        ("a".into(), "b".into())
    );

    index.create(other, SHAPE).await.unwrap();
    index.retain(&[other]).await.unwrap();
    assert_eq!((index.newest_change(MODEL).await.unwrap(), index.newest_change(other).await.unwrap()), (None, Some(0)));
}

#[cfg(feature = "embedded")]
#[tokio::test]
async fn an_embedded_index_with_any_file_damaged_or_of_another_catalog_is_not_used() {
    let backend = Backend::new(None);
    backend.with(vec![update(1, "a", 0.1, json!({"price": 1}))]).await.close().await.unwrap();
    assert_eq!(index::open(&backend.settings, "another").await.unwrap().newest_change(MODEL).await.unwrap(), None);
    let files = crate::recovery::files_in(&backend.settings.index_dir());
    assert!(files.len() > 10);
    // Each kind of file, since every payload index has the same ones.
    let kinds = std::collections::BTreeMap::from_iter(files.iter().map(|file| (file.file_name(), file)));
    for file in kinds.into_values() {
        let aside = backend.settings.data_dir.join("aside");
        std::fs::rename(file, &aside).unwrap();
        std::fs::write(file, "damaged").unwrap();
        assert_eq!(backend.open().await.newest_change(MODEL).await.unwrap(), None, "{}", file.display());
        std::fs::rename(aside, file).unwrap();
    }
    assert_eq!(backend.open().await.newest_change(MODEL).await.unwrap(), Some(1));
}

#[tokio::test]
async fn a_server_holds_off_stale_writes_and_serves_outside_clients_through_the_alias() {
    let Some(url) = service("TEST_QDRANT_URL") else { return };
    let client = Qdrant::from_url(&url).skip_compatibility_check();
    let test = async |backend: &Backend| {
        let index = backend
            .with(vec![
                update(4, "a", 0.5, json!({})),
                update(5, "c", 0.4, json!({})),
                Update { change: 6, id: id("b"), source: "photo".into(), point: None },
            ])
            .await;
        index.write(MODEL, vec![update(1, "c", 0.9, json!({})), update(2, "b", 0.9, json!({}))]).await.unwrap();
        assert_eq!(found(&*index, MODEL, Vec::new()).await, "ac");

        index.publish(MODEL).await.unwrap();
        let by_id = Query::new_nearest(PointId::from(point_id(&id("a")).to_string()));
        let query =
            QueryPointsBuilder::new(&backend.settings.qdrant.alias).query(by_id).using("style").with_payload(true);
        let points = client.build().unwrap().query(query).await.unwrap().result;
        assert_eq!(Vec::from_iter(points.iter().map(|point| point.get("id").as_str().unwrap().as_str())), ["c"]);

        let refusal = index::open(&backend.settings, "another").await.err().unwrap();
        assert!(refusal.to_string().contains("does not belong to this catalog"), "{refusal}");
    };
    Backend::new(Some(url)).run(test).await;
}
