//! The daemon and `publish` with Kafka.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use goeswith::catalog::Position;
use rdkafka::consumer::{BaseConsumer, Consumer, StreamConsumer};
use rdkafka::message::Headers;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use rdkafka::{ClientConfig, Message, TopicPartitionList};
use rustix::process::Signal;
use serde_json::json;
use sqlx::{Connection, SqliteConnection};

use crate::api::photo_host;
use crate::support::daemon::{Setup, program};
use crate::support::topic::Topic;
use crate::support::{Site, eventually, serve, service, skip};

#[tokio::test]
async fn every_compression_a_tombstone_and_a_bad_record_are_taken_in_once() {
    let topic = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let host = photo_host().await;
    let setup = topic.setup(folder.path()).with("photos.hosts", &host).with("kafka.properties.client.rack", "0123");
    let mut daemon = setup.serve().await;
    topic.send("none", "bad", Some("{oops")).await;
    for compression in ["none", "gzip", "snappy", "lz4", "zstd"] {
        // A producer sends a record uncompressed unless that makes it smaller.
        let attributes = json!({"padding": "x".repeat(2000)});
        let item = json!({"type": "item.upsert", "id": compression, "category": "tops", "image": format!("http://{host}/1"), "attributes": attributes});
        topic.send(compression, compression, Some(&item.to_string())).await;
    }
    daemon.status_when(|status| status["items"]["indexed"] == 5 && status["rejected"] == 1).await;
    assert!(daemon.get("/v1/rejects").await.1["rejects"][0]["origin"].as_str().unwrap().contains(&topic.name));
    assert!(daemon.stop(Signal::TERM).await.success());

    topic.send("none", "gzip", None).await;
    let daemon = setup.serve().await;
    daemon.status_when(|status| status["items"]["indexed"] == 4).await;
    assert_eq!(daemon.get("/v1/items/gzip").await.0, 404);
    assert_eq!(
        daemon.metric("goeswith_events_total{source=\"kafka\",outcome=\"accepted\"}").await,
        1.0,
        "the offsets were committed"
    );
}

#[tokio::test]
async fn published_files_survive_a_kill_with_few_photos_encoded_twice() {
    const ITEMS: u8 = 120;
    const ENCODED: &str = "goeswith_photos_total{outcome=\"encoded\"}";
    let topic = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let host = photo_host().await;
    let setup = topic.setup(&folder.path().join("data")).with("photos.hosts", &host).with("vision.batch_size", 4);
    let items = folder.path().join("items.csv");
    let outfits = folder.path().join("outfits.csv");
    let rows = String::from_iter((0..ITEMS).map(|id| format!("{id},c{},{id}\n", id % 2)));
    std::fs::write(&items, format!("id,category,image\n{rows}")).unwrap();
    std::fs::write(&outfits, "outfit,item\n1,0\n1,1\n").unwrap();
    let base = format!("http://{host}/");
    setup.run(&["publish", "--photo-base", &base, items.to_str().unwrap(), outfits.to_str().unwrap()]).await.unwrap();

    let mut daemon = setup.serve().await;
    daemon.status_when(|status| status["items"]["indexed"].as_i64() >= Some(10)).await;
    let before = daemon.metric(ENCODED).await;
    daemon.stop(Signal::KILL).await;
    let daemon = setup.serve().await;
    daemon.status_when(|status| status["items"]["indexed"] == ITEMS && status["outfits"] == 1).await;
    assert!(before + daemon.metric(ENCODED).await <= f64::from(ITEMS));
    assert_eq!(daemon.match_ids(json!({"items": ["0"], "limit": 500})).await.len(), usize::from(ITEMS / 2));
}

#[tokio::test]
async fn an_event_that_was_read_but_not_committed_is_read_again() {
    let topic = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let setup = topic.setup(folder.path()).with("kafka.properties.auto.commit.interval.ms", 100);
    let mut daemon = setup.serve().await;
    topic.send("none", "key", Some(&outfit("first"))).await;
    daemon.status_when(|status| status["outfits"] == 1).await;

    let mut blocker =
        SqliteConnection::connect(&format!("sqlite:{}/catalog.sqlite", folder.path().display())).await.unwrap();
    let mut block = async |sql| sqlx::raw_sql(sql).execute(&mut blocker).await.unwrap();
    // Long enough for the consumer to read the record, pause, and commit any offset that it had stored.
    let stall = async |id| {
        topic.send("none", "key", Some(&outfit(id))).await;
        tokio::time::sleep(Duration::from_secs(4)).await;
    };
    block("BEGIN IMMEDIATE").await;
    stall("second").await;
    block("ROLLBACK").await;
    topic.send("none", "key", Some(&outfit("after the pause"))).await;
    daemon.status_when(|status| status["outfits"] == 3).await;

    eventually(async || (committed(&topic) == 3).then_some(()).ok_or(())).await;
    block("BEGIN IMMEDIATE").await;
    stall("in flight").await;
    assert_eq!(committed(&topic), 3, "the offset must wait for the catalog");
    daemon.stop(Signal::KILL).await;
    block("ROLLBACK").await;
    setup.serve().await.status_when(|status| status["outfits"] == 4).await;
}

/// The records that the daemon's group has committed.
fn committed(topic: &Topic) -> i64 {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &topic.brokers).set("group.id", &topic.name);
    let observer: BaseConsumer = config.create().unwrap();
    let timeout = Duration::from_secs(30);
    let count = observer.fetch_metadata(Some(&topic.name), timeout).unwrap().topics()[0].partitions().len();
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(&topic.name, 0, count as i32 - 1);
    let offsets = observer.committed_offsets(partitions, timeout).unwrap().to_topic_map();
    offsets.values().filter_map(|offset| offset.to_raw()).filter(|&offset| offset > 0).sum()
}

fn outfit(id: &str) -> String {
    json!({"type": "outfit.upsert", "id": id, "items": ["a", "b"]}).to_string()
}

#[tokio::test]
async fn a_rejected_record_reaches_the_dead_letter_topic_as_it_came() {
    let topic = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let letters = format!("{}.rejects", topic.name);
    let daemon = topic.setup(folder.path()).with("kafka.dead_letter_topic", &letters).serve().await;
    topic.send("none", "the key", Some("{oops")).await;
    topic.send("none", "the key", Some(&outfit("after"))).await;
    daemon.status_when(|status| status["outfits"] == 1).await;

    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &topic.brokers).set("group.id", &letters).set("auto.offset.reset", "earliest");
    let reader: StreamConsumer = config.set("topic.metadata.refresh.interval.ms", "500").create().unwrap();
    reader.subscribe(&[&letters]).unwrap();
    let letter = eventually(async || {
        tokio::time::timeout(Duration::from_secs(1), reader.recv())
            .await
            .ok()
            .and_then(Result::ok)
            .map(|letter| letter.detach())
            .ok_or(())
    })
    .await;
    assert_eq!((letter.key(), letter.payload()), (Some(&b"the key"[..]), Some(&b"{oops"[..])));
    let headers = letter.headers().unwrap().iter();
    let headers = Vec::from_iter(
        headers.map(|header| format!("{}: {}", header.key, str::from_utf8(header.value.unwrap()).unwrap())),
    );
    assert!(headers[0].starts_with("goeswith.reason: the event is not JSON"), "{headers:?}");
    assert!(headers[1].starts_with("goeswith.origin: Kafka topic") && headers[1].ends_with("offset 0"), "{headers:?}");
    eventually(async || (daemon.metric("goeswith_kafka_connected").await == 1.0).then_some(()).ok_or(())).await;
}

#[tokio::test]
async fn a_catalog_that_is_behind_its_group_reads_again_what_it_lacks() {
    // The mock cluster takes offsets from a group's members only.
    let Some(_) = service("TEST_KAFKA_BROKERS") else { return };
    let topic = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let setup = topic.setup(&folder.path().join("first"));
    let backup = folder.path().join("backup");
    let mut daemon = setup.serve().await;
    topic.send("none", "key", Some(&outfit("before"))).await;
    daemon.status_when(|status| status["outfits"] == 1).await;
    setup.run(&["catalog", "backup", backup.to_str().unwrap()]).await.unwrap();
    for key in ["key", "b", "c", "d", "e"] {
        topic.send("none", key, Some(&outfit(key))).await;
    }
    daemon.status_when(|status| status["outfits"] == 6).await;
    daemon.stop(Signal::TERM).await;

    let restored = topic.setup(&folder.path().join("second"));
    restored.run(&["catalog", "restore", backup.to_str().unwrap()]).await.unwrap();
    let mut daemon = restored.serve().await;
    daemon.status_when(|status| status["outfits"] == 6).await;
    topic.send("none", "outfit:e", None).await;
    daemon.status_when(|status| status["outfits"] == 5).await;
    daemon.stop(Signal::TERM).await;

    // A new catalog, and one that has read further in an earlier topic of the same name.
    let site = Site::new(None).await;
    let far = (0..3).map(|partition| Position { topic: topic.name.clone(), partition, next: 1_000_000 });
    site.catalog.save_positions(&topic.name, &Vec::from_iter(far)).await.unwrap();
    for data_dir in [&folder.path().join("new"), &site.settings.data_dir] {
        let mut daemon = topic.setup(data_dir).serve().await;
        daemon.status_when(|status| status["outfits"] == 5).await;
        daemon.stop(Signal::TERM).await;
    }
}

#[tokio::test]
async fn tls_and_scram_work_and_a_wrong_password_is_explained_but_not_shown() {
    let Some((brokers, authority)) = service("TEST_KAFKA_SCRAM_BROKERS").zip(service("TEST_KAFKA_CA")) else { return };
    let topic = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let properties = [
        ("security.protocol", "SASL_SSL"),
        ("sasl.mechanism", "SCRAM-SHA-512"),
        ("sasl.username", "goeswith"),
        ("ssl.ca.location", &authority),
    ];
    let setup = topic.setup(folder.path()).with("kafka.brokers", brokers);
    let setup =
        properties.into_iter().fold(setup, |setup, (key, value)| setup.with(&format!("kafka.properties.{key}"), value));

    let refusal = setup.clone().with("kafka.properties.sasl.password", "hunter2").run(&["check"]).await.unwrap_err();
    assert!(
        refusal.contains("FAILED  Kafka") && refusal.contains("invalid credentials") && !refusal.contains("hunter2"),
        "{refusal}"
    );

    let setup = setup.with("kafka.properties.sasl.password", "testing");
    let file = folder.path().join("events.jsonl");
    std::fs::write(&file, outfit("secure")).unwrap();
    setup.run(&["publish", file.to_str().unwrap()]).await.unwrap();
    setup.serve().await.status_when(|status| status["outfits"] == 1).await;
}

/// Gives the client `goeswith` unsigned tokens that last four seconds, and counts them.
async fn token_server(issued: Arc<AtomicUsize>) -> String {
    let issue = async move |headers: HeaderMap, form: String| {
        let login = format!("Basic {}", BASE64_STANDARD.encode("goeswith:testing"));
        if headers["authorization"] != login || !form.contains("grant_type=client_credentials") {
            return Err(StatusCode::UNAUTHORIZED);
        }
        issued.fetch_add(1, Ordering::Relaxed);
        let now = jiff::Timestamp::now().as_second();
        let parts = [json!({"alg": "none"}), json!({"sub": "goeswith", "iat": now - 1, "exp": now + 4})];
        let [header, claims] = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        Ok(axum::Json(json!({"access_token": format!("{header}.{claims}."), "token_type": "Bearer"})))
    };
    format!("http://{}/token", serve(axum::Router::new().route("/token", axum::routing::post(issue))).await)
}

#[tokio::test]
async fn oauth_tokens_are_fetched_and_renewed_and_a_wrong_secret_is_explained_but_not_shown() {
    let Some((brokers, authority)) = service("TEST_KAFKA_SCRAM_BROKERS").zip(service("TEST_KAFKA_CA")) else { return };
    let topic = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let issued = Arc::new(AtomicUsize::new(0));
    let properties = [
        ("security.protocol", "SASL_SSL"),
        ("sasl.mechanism", "OAUTHBEARER"),
        ("sasl.oauthbearer.method", "oidc"),
        ("sasl.oauthbearer.client.id", "goeswith"),
        ("sasl.oauthbearer.token.endpoint.url", &token_server(issued.clone()).await),
        ("ssl.ca.location", &authority),
    ];
    let with = |setup: Setup, (key, value)| setup.with(&format!("kafka.properties.{key}"), value);
    let setup = properties.into_iter().fold(topic.setup(folder.path()).with("kafka.brokers", brokers), with);

    let secret = "kafka.properties.sasl.oauthbearer.client.secret";
    let refusal = setup.clone().with(secret, "hunter2").run(&["check"]).await.unwrap_err();
    assert!(
        refusal.contains("FAILED  Kafka") && refusal.contains("token") && !refusal.contains("hunter2"),
        "{refusal}"
    );

    let setup = setup.with(secret, "testing");
    let file = folder.path().join("events.jsonl");
    std::fs::write(&file, outfit("first")).unwrap();
    setup.run(&["publish", file.to_str().unwrap()]).await.unwrap();
    let daemon = setup.serve().await;
    daemon.status_when(|status| status["outfits"] == 1).await;
    let so_far = issued.load(Ordering::Relaxed);
    eventually(async || (issued.load(Ordering::Relaxed) >= so_far + 2).then_some(()).ok_or_else(|| daemon.log())).await;
    topic.send("none", "key", Some(&outfit("after the first token has expired"))).await;
    daemon.status_when(|status| status["outfits"] == 2).await;
}

#[tokio::test]
async fn a_full_publication_removes_what_the_feed_has_dropped_with_a_catalog_of_its_own() {
    let topic = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let daemon = topic.setup(&folder.path().join("daemon")).serve().await;
    let publisher = topic.setup(&folder.path().join("publisher"));
    let file = folder.path().join("feed.csv");
    let publish = async |ids, flags: &[&str]| {
        std::fs::write(&file, crate::imports::table(ids)).unwrap();
        publisher.run(&[&["publish", file.to_str().unwrap()], flags].concat()).await
    };
    publish("abcde", &[]).await.unwrap();
    assert!(publish("abcd", &["--full", "--dry-run"]).await.unwrap().contains("would be removed"));
    assert!(publish("abcd", &["--full"]).await.unwrap().contains("1 removed"));
    assert!(publish("ab", &["--full"]).await.unwrap_err().contains("2 of its 4 items"));
    assert!(publish("ab", &["--full", "--yes"]).await.unwrap().contains("2 removed"));
    let accepted = "goeswith_events_total{source=\"kafka\",outcome=\"accepted\"}";
    eventually(async || (daemon.metric(accepted).await == 16.0).then_some(()).ok_or_else(|| daemon.log())).await;
    let (_, listed) = daemon.get("/v1/items").await;
    assert_eq!(Vec::from_iter(listed["items"].as_array().unwrap().iter().map(|item| &item["id"])), ["a", "b"]);
}

#[tokio::test]
async fn a_broker_that_the_system_trusts_needs_no_setting() {
    let Some((brokers, authority)) = service("TEST_KAFKA_SCRAM_BROKERS").zip(service("TEST_KAFKA_CA")) else { return };
    let folder = tempfile::tempdir().unwrap();
    let properties = [
        ("security.protocol", "SASL_SSL"),
        ("sasl.mechanism", "SCRAM-SHA-512"),
        ("sasl.username", "goeswith"),
        ("sasl.password", "testing"),
    ];
    let with = |setup: Setup, (key, value)| setup.with(&format!("kafka.properties.{key}"), value);
    let setup = properties.into_iter().fold(Setup::new(folder.path()).with("kafka.brokers", brokers), with);
    // For this one process, the broker's certificate is the system's list of authorities.
    let script =
        r#"mount --bind "$1" /etc/ssl/certs/ca-certificates.crt && echo mounted && exec "$2" check --data-dir "$3""#;
    let mut check = tokio::process::Command::new("unshare");
    check.args(["--map-root-user", "--mount", "sh", "-c", script, "sh", &authority, &program()]).arg(&setup.data_dir);
    check.env_clear().env("PATH", std::env::var("PATH").unwrap()).envs(setup.variables);
    let said = check.output().await.map(|output| String::from_utf8(output.stdout).unwrap()).unwrap_or_default();
    if !said.starts_with("mounted") {
        return skip("it needs unshare, and Debian's place for the authorities");
    }
    assert!(said.contains("ok      Kafka"), "{said}");
}

#[tokio::test]
async fn intake_goes_on_after_a_fatal_error_of_the_dead_letter_producer() {
    let cluster = MockCluster::new(1).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let topic = Topic::on(&cluster, "events");
    cluster.create_topic("rejects", 1, 1).unwrap();
    topic.send("none", "key", Some("{oops")).await;
    cluster.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER]);
    let daemon = topic.setup(folder.path()).with("kafka.dead_letter_topic", "rejects").serve().await;
    eventually(async || daemon.log().contains("did not take a record").then_some(()).ok_or_else(|| daemon.log())).await;
    topic.send("none", "key", Some(&outfit("after"))).await;
    daemon.status_when(|status| status["outfits"] == 1).await;
}

#[tokio::test]
async fn the_lag_of_a_transactional_topic_reaches_zero() {
    // The mock cluster writes no markers.
    let Some(brokers) = service("TEST_KAFKA_BROKERS") else { return };
    let topic = Topic::new();
    let folder = tempfile::tempdir().unwrap();
    let timeout = Duration::from_secs(60);
    let producer: FutureProducer =
        ClientConfig::new().set("bootstrap.servers", brokers).set("transactional.id", &topic.name).create().unwrap();
    producer.init_transactions(timeout).unwrap();
    for (id, commits) in [("committed", true), ("aborted", false)] {
        producer.begin_transaction().unwrap();
        producer.send(FutureRecord::to(&topic.name).key("key").payload(&outfit(id)), timeout).await.unwrap();
        if commits { producer.commit_transaction(timeout) } else { producer.abort_transaction(timeout) }.unwrap();
    }
    let daemon = topic.setup(folder.path()).serve().await;
    daemon.status_when(|status| status["outfits"] == 1).await;
    // Two records and two markers.
    eventually(async || Some(committed(&topic)).filter(|&offset| offset == 4).ok_or("the group is behind")).await;
    eventually(async || Some(daemon.metric("goeswith_kafka_lag_records").await).filter(|&lag| lag == 0.0).ok_or(()))
        .await;
}
