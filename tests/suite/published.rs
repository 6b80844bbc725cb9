//! Keeps the files in `config/`, `schemas/` and `docker/` true.

use std::collections::BTreeSet;
use std::path::Path;

use figment::Figment;
use figment::providers::{Format, Toml};
use goeswith::config::Settings;
use goeswith_events::attributes::for_each_leaf;
use serde_json::{Value, json};

use crate::support::eventually;
use crate::support::topic::Topic;

const EXAMPLE: &str = include_str!("../../config/goeswith.toml");
const FREE_TABLES: [&str; 5] = ["feeds", "kafka.properties", "kafka.mappings", "photos.credentials", "categories"];

fn keys(settings: &Value) -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    for_each_leaf(settings.as_object().unwrap(), &mut |path, _| _ = keys.insert(path.join(".")));
    keys.retain(|key| !FREE_TABLES.iter().any(|table| key.starts_with(table)));
    keys
}

#[test]
fn the_example_config_shows_every_key_at_its_default() {
    assert_eq!(Figment::from(Toml::string(EXAMPLE)).extract::<Settings>().unwrap(), Settings::default());

    // A key with no default is shown as `#key = example`.
    let lines = EXAMPLE
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| rest.starts_with(|c| c != ' ')).unwrap_or(line));
    let everything = Figment::from(Toml::string(&Vec::from_iter(lines).join("\n")));
    assert_eq!(keys(&everything.extract().unwrap()), keys(&json!(Settings::default())));
    let properties = everything.extract::<Settings>().unwrap().kafka.properties;
    assert_eq!(properties["sasl.mechanism"].expose(), "SCRAM-SHA-512");
}

#[test]
fn the_schemas_are_those_of_the_types() {
    for (name, schema) in
        [("event.schema.json", goeswith_events::json_schema()), ("openapi.json", json!(goeswith::http::openapi()))]
    {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas").join(name);
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, format!("{schema:#}\n")).unwrap();
        }
        let stored: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        assert!(stored == schema, "schemas/{name} is out of date: run the tests with UPDATE_SCHEMAS=1");
    }
}

#[tokio::test]
async fn the_alerts_the_dashboard_and_the_manual_name_only_metrics_that_exist() {
    let topic = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let host = crate::api::photo_host().await;
    let setup = topic.setup(folder.path()).with("photos.hosts", &host);
    let daemon = setup.with("feeds.shop.url", format!("http://{host}/feed")).serve().await;
    let item = |image: &str| json!({"type": "item.upsert", "id": image, "category": "tops", "image": format!("http://{host}/{image}")});
    daemon.apply(json!([item("1"), item("page/html")])).await;

    let files = ["docker/alerts.yml", "docker/grafana/dashboard.json", "docs/operations.md"];
    let text = files.map(|file| std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap());
    let words = text.iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let named: BTreeSet<&str> = words.filter(|word| word.starts_with("goeswith_")).collect();
    assert!(named.len() > 15);
    eventually(async || {
        let (_, metrics) = daemon.get("/metrics").await;
        let served: BTreeSet<&str> = metrics.as_str().unwrap().split([' ', '{', '\n']).collect();
        if named.is_subset(&served) {
            Ok(())
        } else {
            Err(format!("{:?}", named.difference(&served).collect::<Vec<_>>()))
        }
    })
    .await;

    let alerts = text[0].lines().filter_map(|line| line.trim().strip_prefix("- alert: "));
    assert_eq!(
        Vec::from_iter(alerts.filter(|alert| !text[2].contains(alert))),
        [""; 0],
        "these have no remedy in the manual"
    );
}
