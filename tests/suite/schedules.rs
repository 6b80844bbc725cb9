//! Feeds that the daemon fetches.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use rustix::process::Signal;
use serde_json::json;

use crate::imports::table;
use crate::support::daemon::{Daemon, Setup};
use crate::support::{eventually, postgres_url, serve};

#[derive(Default)]
struct Host {
    feed: Mutex<String>,
    sent: AtomicUsize,
    not_modified: AtomicUsize,
}

async fn feed(State(host): State<Arc<Host>>, headers: HeaderMap) -> Response {
    let feed = host.feed.lock().unwrap().clone();
    let etag = format!("\"{}\"", blake3::hash(feed.as_bytes()));
    if headers.get("if-none-match").is_some_and(|known| *known == etag) {
        host.not_modified.fetch_add(1, Ordering::Relaxed);
        return StatusCode::NOT_MODIFIED.into_response();
    }
    host.sent.fetch_add(1, Ordering::Relaxed);
    ([("etag", etag)], feed).into_response()
}

impl Host {
    async fn start(ids: &str) -> (Arc<Self>, String) {
        let host = Arc::new(Self { feed: table(ids).into(), ..Self::default() });
        (host.clone(), serve(Router::new().route("/feed.csv", get(feed)).with_state(host)).await)
    }
}

fn setup(folder: &std::path::Path, host: &str, path: &str) -> Setup {
    let setup = Setup::new(folder).with("feeds.shop.url", format!("http://{host}{path}"));
    setup.with("feeds.shop.interval_minutes", 0.002).with("photos.hosts", host)
}

async fn wait_for_items(daemon: &Daemon, expected: &str) {
    eventually(async || {
        let (_, reply) = daemon.get("/v1/items").await;
        let ids = String::from_iter(reply["items"].as_array().unwrap().iter().filter_map(|item| item["id"].as_str()));
        (ids == expected).then_some(()).ok_or_else(|| format!("{ids}\n{}", daemon.log()))
    })
    .await;
}

async fn wait_for_problem(setup: &Setup, problem: &str) {
    eventually(async || {
        setup.run(&["feeds"]).await.and_then(|said| if said.contains(problem) { Ok(()) } else { Err(said) })
    })
    .await;
}

const FAILING: &str = "goeswith_feed_failing{feed=\"shop\"}";

#[tokio::test]
async fn the_catalog_follows_a_feed_but_not_one_that_is_empty_cut_off_or_much_smaller() {
    let folder = tempfile::tempdir().unwrap();
    let (host, address) = Host::start("abcdef").await;
    let setup = setup(folder.path(), &address, "/feed.csv?key=hunter2");
    let daemon = setup.serve().await;
    wait_for_items(&daemon, "abcdef").await;
    eventually(async || (host.not_modified.load(Ordering::Relaxed) > 1).then_some(()).ok_or("no conditional request"))
        .await;
    assert_eq!(host.sent.load(Ordering::Relaxed), 1);
    let refused =
        eventually(async || Some(daemon.get("/v1/items/a").await.1).filter(|it| it["state"] == "failed").ok_or(()))
            .await;
    assert!(refused.to_string().contains("photos.folders"), "a feed cannot name a local file: {refused}");

    let once = folder.path().join("once.csv");
    std::fs::write(&once, table("a")).unwrap();
    setup.run(&["import", "--as-of", "2020-01-01T00:00:00Z", once.to_str().unwrap()]).await.unwrap();
    let whole = table("bcdef");
    *host.feed.lock().unwrap() = whole.clone();
    wait_for_items(&daemon, "bcdef").await;
    for (feed, problem) in [
        (String::new(), "the file is empty"),
        (table(""), "list no item"),
        (whole[..whole.len() - 4].to_owned(), "cut off"),
        ("<html><body>Back soon</body></html>".to_owned(), "expected a Google or Meta feed"),
        (table("bc"), "3 of its 5 items"),
    ] {
        *host.feed.lock().unwrap() = feed;
        wait_for_problem(&setup, problem).await;
        assert_eq!(daemon.metric(FAILING).await, 1.0);
        wait_for_items(&daemon, "bcdef").await;
    }
    assert!(setup.run(&["feeds", "fetch", "shop", "--yes"]).await.unwrap().contains("3 removed"));
    eventually(async || (daemon.metric(FAILING).await == 0.0).then_some(()).ok_or_else(|| daemon.log())).await;
    wait_for_items(&daemon, "bc").await;
    assert!(!daemon.log().contains("hunter2"));
}

#[tokio::test]
async fn products_json_is_read_page_by_page_at_the_hosts_pace_and_only_from_allowed_hosts() {
    let requests = Arc::new(AtomicUsize::new(0));
    let page = async move |Query(query): Query<HashMap<String, usize>>| {
        let request = requests.fetch_add(1, Ordering::Relaxed);
        // "x" is taken down after the first page, so that "a" moves up past the reader.
        let handles: &[&str] = if request == 0 { &["x", "a", "b", "c"] } else { &["a", "b", "c"] };
        if request == 1 {
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")]).into_response();
        }
        let product = |handle| json!({"handle": handle, "title": "Shirt", "images": [{"src": "a.jpg"}]});
        Json(json!({"products": Vec::from_iter(handles.get(query["page"] - 1).map(product))})).into_response()
    };
    let address = serve(Router::new().route("/products.json", get(page))).await;
    let folder = tempfile::tempdir().unwrap();
    let setup = setup(folder.path(), &address, "/products.json");
    let elsewhere = Setup { data_dir: folder.path().join("other"), ..setup.clone() };
    let said = elsewhere.with("photos.hosts", "").run(&["feeds", "fetch", "shop"]).await.unwrap_err();
    assert!(said.contains("is a private address"), "{said}");

    let daemon = setup.with("feeds.shop.interval_minutes", 60).serve().await;
    wait_for_items(&daemon, "abc").await;
    assert_eq!(daemon.get("/v1/items/b").await.1["attributes"]["url"], format!("http://{address}/products/b"));
    assert!(!daemon.log().contains("429"), "{}", daemon.log());
}

#[tokio::test]
async fn one_replica_fetches_a_feed_and_another_takes_over() {
    let Some(url) = postgres_url().await else { return };
    let (host, address) = Host::start("ab").await;
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [first, second] = folders
        .each_ref()
        .map(|folder| setup(folder.path(), &address, "/feed.csv").with("catalog.url", &url).with("roles", "intake"));
    let has_imported =
        |daemon: &Daemon| daemon.log().contains("imported a feed").then_some(()).ok_or_else(|| daemon.log());
    let mut first = first.serve().await;
    eventually(async || has_imported(&first)).await;
    let second = second.serve().await;
    *host.feed.lock().unwrap() = table("abc");
    eventually(async || first.log().contains("events=3").then_some(()).ok_or_else(|| first.log())).await;
    assert!(has_imported(&second).is_err());

    first.stop(Signal::TERM).await;
    *host.feed.lock().unwrap() = table("abcd");
    eventually(async || has_imported(&second)).await;
}
