//! What the tests share.

pub mod browser;
pub mod daemon;
pub mod shop;
pub mod topic;

use std::io::Write;
use std::time::{Duration, Instant};

use goeswith::catalog::Catalog;
use goeswith::config::Settings;
use goeswith_events::{Event, ItemId, Received};
use jiff::Timestamp;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

/// Says so in a line that goes past the harness's capture.
pub fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(format!("SKIPPED {test}: {reason}\n").as_bytes()).unwrap();
}

/// The address of a service. Without one, the test is to be skipped.
pub fn service(variable: &str) -> Option<String> {
    let address = std::env::var(variable).ok().filter(|address| !address.is_empty());
    if address.is_none() {
        skip(&format!("{variable} is not set"));
    }
    address
}

/// For a test that is marked `#[ignore]`, and so runs only when it is asked for.
pub fn qdrant_url() -> String {
    std::env::var("TEST_QDRANT_URL").expect("this test needs a Qdrant server in TEST_QDRANT_URL")
}

pub fn unique(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}

/// A new database on the server at `TEST_POSTGRES_URL`.
pub async fn postgres_url() -> Option<String> {
    let mut url = url::Url::parse(&service("TEST_POSTGRES_URL")?).unwrap();
    let name = unique("goeswith_test");
    let mut server = PgConnection::connect(url.as_str()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut server).await.unwrap();
    url.set_path(&name);
    Some(url.into())
}

/// A new catalog and the settings that name it.
pub struct Site {
    pub folder: TempDir,
    pub settings: Settings,
    pub catalog: Catalog,
}

impl Site {
    pub async fn new(catalog_url: Option<String>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut settings = Settings { data_dir: folder.path().join("my data #1?"), ..Settings::default() };
        settings.vision.network = goeswith_vision::NetworkChoice::Tiny;
        settings.catalog.url = catalog_url.map(Into::into);
        Self { catalog: goeswith::open::open_catalog(&settings).await.unwrap(), folder, settings }
    }
}

/// Runs each `async fn(Site)` once on SQLite and once on PostgreSQL.
macro_rules! on_both_catalogs {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::support::Site::new(None).await).await;
            })*
        }
        mod postgres {
            $(#[tokio::test]
            async fn $test() {
                let Some(url) = crate::support::postgres_url().await else { return };
                super::$test(crate::support::Site::new(Some(url)).await).await;
            })*
        }
    };
}
pub(crate) use on_both_catalogs;

pub fn id(text: &str) -> ItemId {
    ItemId::new(text).unwrap()
}

pub fn accepted(event: &Value) -> Received {
    Ok(Event::from_json(event.to_string().as_bytes()).unwrap().accept(Timestamp::now()).unwrap())
}

/// It only keeps a failure from hanging.
pub fn patience() -> Duration {
    Duration::from_secs(std::env::var("TEST_PATIENCE_SECONDS").map_or(240, |seconds| seconds.parse().unwrap()))
}

/// Polls until `attempt` succeeds.
pub async fn eventually<T, E: std::fmt::Debug>(mut attempt: impl AsyncFnMut() -> Result<T, E>) -> T {
    let deadline = Instant::now() + patience();
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(last) => assert!(Instant::now() < deadline, "gave up at {last:?}"),
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Serves `routes` on loopback, and returns the host and port.
pub async fn serve(routes: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}

/// A PNG of a block of `colour` on white. No two `variant`s have the same bytes.
pub fn photo(colour: [u8; 3], variant: u32) -> Vec<u8> {
    let inside = |x, y| (10..40 + variant % 20).contains(&x) && (10..40 + variant / 20).contains(&y);
    let picture = image::RgbImage::from_fn(80, 80, |x, y| image::Rgb(if inside(x, y) { colour } else { [255; 3] }));
    let mut png = std::io::Cursor::new(Vec::new());
    picture.write_to(&mut png, image::ImageFormat::Png).unwrap();
    png.into_inner()
}
