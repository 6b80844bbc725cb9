//! One caller or photo host cannot harm another. `benches/floods.py` has the timings.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::answers::many_names;
use crate::api::Shop;
use crate::support::daemon::Daemon;
use crate::support::{eventually, patience, photo, serve};

async fn connect(daemon: &Daemon, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(daemon.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(sent.as_bytes()).await.unwrap();
    stream
}

/// What the daemon sends before it closes the connection.
async fn read_until_closed(mut stream: TcpStream) -> String {
    let mut received = Vec::new();
    let _ = tokio::time::timeout(patience(), stream.read_to_end(&mut received)).await.expect("it stays open");
    String::from_utf8(received).unwrap()
}

/// The start of a request whose body never arrives.
fn stalled(path: &str, declared: usize) -> String {
    format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {declared}\r\n\r\n{{")
}

/// A daemon without an encoder, whose weights would hide small changes in memory use.
async fn api_only() -> Shop {
    Shop::open_with(|setup| setup.with("roles", "api,indexer")).await
}

#[tokio::test]
async fn idle_connections_take_little_memory() {
    let shop = api_only().await;
    let before = shop.daemon.megabytes();
    let mut idle = Vec::new();
    for _ in 0..600 {
        idle.push(connect(&shop.daemon, "GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n").await);
        idle.last_mut().unwrap().read_u8().await.unwrap();
    }
    let after = shop.daemon.megabytes();
    assert!(after < before + 50, "from {before} MB to {after}");
}

#[tokio::test]
async fn a_client_that_keeps_the_daemon_waiting_is_cut_off() {
    let shop = Shop::open_with(|setup| setup.with("roles", "api,indexer").with("http.idle_seconds", 1)).await;
    for (sent, reply) in [
        ("", ""),
        ("GET /health/live HTTP/1.1\r\nHost: loc", ""),
        ("GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n", "HTTP/1.1 200"),
        (&stalled("/v1/events", 2), "HTTP/1.1 408"),
    ] {
        assert!(read_until_closed(connect(&shop.daemon, sent).await).await.starts_with(reply), "{sent}");
    }
}

#[tokio::test]
async fn past_the_limit_the_longest_idle_connection_makes_room() {
    let settings = [("roles", "api,indexer"), ("http.max_connections", "8"), ("http.idle_seconds", "3600")];
    let shop =
        Shop::open_with(|setup| settings.into_iter().fold(setup, |setup, (key, value)| setup.with(key, value))).await;
    let mut idle = Vec::new();
    for _ in 0..20 {
        idle.push(connect(&shop.daemon, "").await);
    }
    assert_eq!(read_until_closed(idle.remove(0)).await, "");
    let request = "GET /v1/status HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    assert!(read_until_closed(connect(&shop.daemon, request).await).await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn stalled_requests_get_nobody_else_refused() {
    let shop = api_only().await;
    let daemon = &shop.daemon;
    let mut waiting = Vec::new();
    for number in 0..540 {
        let request = if number < 20 { stalled("/v1/events", 16 << 20) } else { stalled("/v1/matches", 2) };
        waiting.push(connect(daemon, &request).await);
    }
    let event = json!({"type": "item.patch", "id": "a", "attributes": {"text": "x".repeat(200_000)}});
    assert_eq!(daemon.post("/v1/events", event).await.1["accepted"], 1);
    assert_eq!(daemon.post("/v1/matches", json!({"items": ["unheard"]})).await.0, 404);
    assert_eq!((daemon.get("/v1/status").await.0, daemon.get("/metrics").await.0), (200, 200));
}

#[tokio::test]
async fn a_query_past_its_limits_is_refused_before_it_takes_memory() {
    let shop = api_only().await;
    let daemon = &shop.daemon;
    let before = daemon.megabytes();
    let numbers =
        |attributes| Map::from_iter((0..attributes).map(|name| (format!("a{name}"), (0..1000).collect::<Value>())));
    let categories = Vec::from_iter((0..100).map(|number| format!("c{number}")));
    let (status, problem) =
        daemon.post("/v1/matches", json!({"items": ["a"], "categories": categories, "filter": numbers(32)})).await;
    assert!(status == 400 && problem["detail"].as_str().unwrap().contains("would cost"), "{problem}");
    assert_eq!(daemon.post("/v1/matches", json!({"items": ["a"], "filter": numbers(1)})).await.0, 404);

    let huge = format!(r#"{{"items": ["a"], "filter": {{"a": [{}0]}}}}"#, r#"{"":0},"#.repeat(2_000_000));
    assert_eq!(daemon.send(daemon.client.post(format!("{}/v1/matches", daemon.url)).body(huge)).await.0, 413);
    assert!(daemon.megabytes() < before + 100);
}

/// Sends the requests of `flood`, and `ordinary` once the first of them is answered. Returns how many of them are
/// answered before `ordinary` is.
async fn answered_first<F: Future>(
    flood: impl Iterator<Item = F>,
    ordinary: impl Future<Output = (u16, Value)>,
) -> usize {
    let mut flood = FuturesUnordered::from_iter(flood);
    flood.next().await;
    let mut answered = 1;
    let counting = async {
        while flood.next().await.is_some() {
            answered += 1;
        }
        std::future::pending().await
    };
    let (status, reply) = tokio::select! { reply = ordinary => reply, never = counting => never };
    assert_eq!(status, 200, "{reply}");
    answered
}

#[tokio::test]
async fn costly_queries_queue_behind_each_other_and_not_before_an_ordinary_one() {
    let shop = Shop::open().await;
    let item = |number: usize| shop.item(&number.to_string(), &format!("c{}", number % 100), 0, json!({}));
    shop.daemon.apply((0..1000).map(item).collect()).await;
    let numbers = Vec::from_iter(0..1000);
    shop.daemon.apply(json!({"type": "item.patch", "id": 0, "attributes": {"n": numbers}})).await;
    for by_other_means in [json!({"items": [0], "same": ["n"]}), json!({"items": [0], "filter": {"n": numbers}})] {
        assert_eq!(shop.daemon.post("/v1/matches", by_other_means).await.0, 400);
    }
    let categories = Vec::from_iter((0..100).map(|number| format!("c{number}")));
    let costly = json!({"items": Vec::from_iter(0..100), "categories": categories, "limit": 500});
    let refused = AtomicUsize::new(0);
    let flood = (0..100).map(async |_| {
        let (status, _) = shop.daemon.post("/v1/matches", costly.clone()).await;
        if status == 429 {
            refused.fetch_add(1, Ordering::Relaxed);
            std::future::pending().await
        }
    });
    let ordinary = shop.daemon.post("/v1/matches", json!({"items": [0], "categories": ["c1"]}));
    let answered = answered_first(flood, ordinary).await;
    assert!(answered < 16 && refused.into_inner() > 0, "{answered}");
}

#[tokio::test]
async fn a_request_of_huge_patches_lets_other_writes_through() {
    let shop = api_only().await;
    let daemon = &shop.daemon;
    let huge = daemon.post("/v1/events", (0..100).map(|round| many_names(round, json!(1))).collect());
    // Its first rejects can be seen while the rest of it has yet to be stored.
    let meanwhile = async {
        let seen = daemon.status_when(|status| status["rejected"].as_u64() > Some(0)).await["rejected"].as_u64();
        daemon.post("/v1/events", json!({"type": "item.delete", "id": "b"})).await;
        seen.unwrap()
    };
    let ((_, receipt), seen) = tokio::join!(huge, meanwhile);
    assert!((seen as usize) < receipt["rejected"].as_array().unwrap().len(), "{seen}");
}

#[tokio::test]
async fn huge_photos_do_not_hold_up_an_ordinary_one() {
    let shop = Shop::open().await;
    let daemon = &shop.daemon;
    let upload =
        |file: Vec<u8>| daemon.send(daemon.client.post(format!("{}/v1/photos/matches?of=tops", daemon.url)).body(file));
    upload(photo([200, 0, 0], 0)).await;
    let flood = (0..8).map(|_| upload(include_bytes!("../photos/plain-7900.avif").into()));
    assert!(answered_first(flood, upload(photo([200, 0, 0], 0))).await < 8);
}

fn item_on_host(host: &str, id: usize) -> Value {
    json!({"type": "item.upsert", "id": id, "category": "tops", "image": format!("http://{host}/{}", id % 200)})
}

#[tokio::test]
async fn a_host_that_answers_429_is_left_alone_for_as_long_as_it_asks() {
    const PAUSE: Duration = Duration::from_secs(3);
    let asked = Arc::new(Mutex::new(Vec::<Instant>::new()));
    let log = asked.clone();
    let answer = async move || {
        let mut log = log.lock().unwrap();
        log.push(Instant::now());
        match log[0].elapsed() < PAUSE {
            true => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", PAUSE.as_secs())]).into_response(),
            false => photo([200, 0, 0], 0).into_response(),
        }
    };
    let host = serve(Router::new().fallback(answer)).await;
    let shop = Shop::open_with(|setup| setup.with("photos.hosts", &host)).await;
    assert_eq!(shop.daemon.apply((0..100).map(|id| item_on_host(&host, id)).collect()).await["items"]["indexed"], 100);
    let refused = asked.lock().unwrap().len() - 100;
    assert!((1..=4).contains(&refused), "{refused} were refused");
}

#[tokio::test]
async fn a_host_that_is_down_is_paused_before_it_is_asked_for_every_photo() {
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    let down = async move || (StatusCode::SERVICE_UNAVAILABLE, count.fetch_add(1, Ordering::Relaxed).to_string());
    let host = serve(Router::new().fallback(down)).await;
    let shop = Shop::open_with(|setup| setup.with("photos.hosts", &host)).await;
    shop.daemon.post("/v1/events", (0..200).map(|id| item_on_host(&host, id)).collect()).await;
    eventually(async || shop.daemon.log().contains("pausing a photo host").then_some(()).ok_or(())).await;
    assert!(asked.load(Ordering::Relaxed) < 100);
}

#[tokio::test]
async fn silent_hosts_hold_up_only_their_own_photos() {
    let settings =
        [("photos.hosts", "127.0.0.1"), ("photos.timeout_seconds", "3600"), ("photos.connections_per_host", "4")];
    let shop =
        Shop::open_with(|setup| settings.into_iter().fold(setup, |setup, (key, value)| setup.with(key, value))).await;
    let waiting = Arc::new(AtomicUsize::new(0));
    for number in 0..12 {
        let waiting = waiting.clone();
        let never = async move || {
            waiting.fetch_add(1, Ordering::Relaxed);
            std::future::pending::<()>().await
        };
        let silent = serve(Router::new().fallback(never)).await;
        shop.daemon.post("/v1/events", (0..50).map(|id| item_on_host(&silent, 50 * number + id)).collect()).await;
    }
    eventually(async || (waiting.load(Ordering::Relaxed) >= 32).then_some(()).ok_or(())).await;
    shop.daemon.post("/v1/events", item_on_host(&shop.host, 1000)).await;
    shop.daemon.status_when(|status| status["items"]["indexed"] == 1).await;
}
