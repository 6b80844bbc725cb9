//! Fetching, against servers and folders that the tests set up.

use axum::Router;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::get;
use goeswith::config::PhotoSettings;
use goeswith::photo::{Cause, Fetcher};
use goeswith_events::PhotoRef;

use crate::support::serve;

async fn fetch(settings: &PhotoSettings, location: impl ToString) -> Result<Vec<u8>, Cause> {
    let photo = PhotoRef { location: location.to_string(), version: None, imported: false };
    Fetcher::new(settings).unwrap().fetch(&photo).await.map_err(|error| error.cause)
}

fn allowing(host: &str) -> PhotoSettings {
    PhotoSettings { hosts: vec![host.to_owned()], ..PhotoSettings::default() }
}

#[tokio::test]
async fn a_private_host_is_refused_by_address_by_name_and_after_a_redirect() {
    let private = serve(Router::new().fallback(async || "bytes")).await;
    let target = format!("http://{private}/a.jpg");
    let redirecting = serve(Router::new().fallback(async move || Redirect::temporary(&target))).await;
    let by_name = private.replace("127.0.0.1", "localhost");

    for host in [&private, &by_name, &private.replace("127.0.0.1", "2130706433")] {
        assert_eq!(
            fetch(&PhotoSettings::default(), format!("http://{host}/a.jpg")).await,
            Err(Cause::Refused),
            "{host}"
        );
    }
    assert_eq!(fetch(&allowing(&redirecting), format!("http://{redirecting}/")).await, Err(Cause::Refused));
    assert_eq!(fetch(&allowing("127.0.0.1"), format!("http://{redirecting}/")).await.unwrap(), b"bytes");
    assert_eq!(fetch(&allowing("localhost"), format!("http://{by_name}/")).await.unwrap(), b"bytes");
}

#[tokio::test]
async fn only_a_missing_or_bad_photo_fails_for_good() {
    let endless = || futures::stream::repeat(Ok::<_, std::convert::Infallible>(bytes::Bytes::from(vec![0; 1 << 20])));
    let routes = Router::new()
        .route("/busy", get(async || StatusCode::SERVICE_UNAVAILABLE))
        .route("/forbidden", get(async || StatusCode::FORBIDDEN))
        .route("/silent", get(std::future::pending::<()>))
        .route("/circle", get(async || Redirect::temporary("/circle")))
        .route("/endless", get(async move || Body::from_stream(endless())));
    let host = serve(routes).await;
    for (path, cause) in [
        ("busy", Cause::Unavailable),
        ("forbidden", Cause::Unavailable),
        ("absent", Cause::Missing),
        ("circle", Cause::Invalid),
        ("endless", Cause::Invalid),
    ] {
        assert_eq!(fetch(&allowing(&host), format!("http://{host}/{path}")).await, Err(cause), "{path}");
    }
    let impatient = PhotoSettings { timeout_seconds: 1.try_into().unwrap(), ..allowing(&host) };
    assert_eq!(fetch(&impatient, format!("http://{host}/silent")).await, Err(Cause::Unavailable));
}

#[tokio::test]
async fn a_path_cannot_leave_the_allowed_folders() {
    let root = tempfile::tempdir().unwrap();
    let allowed = root.path().join("photos");
    let outside = root.path().join("photos-private.jpg");
    std::fs::create_dir(&allowed).unwrap();
    std::fs::write(allowed.join("a.jpg"), "inside").unwrap();
    std::fs::write(&outside, "outside").unwrap();
    std::os::unix::fs::symlink(&outside, allowed.join("link.jpg")).unwrap();
    let settings = PhotoSettings { folders: vec![allowed.clone()], ..PhotoSettings::default() };

    assert_eq!(fetch(&settings, "a.jpg").await.unwrap(), b"inside");
    assert_eq!(fetch(&settings, allowed.join("a.jpg").display()).await.unwrap(), b"inside");
    assert_eq!(fetch(&settings, "b.jpg").await, Err(Cause::Missing));
    for path in ["../photos-private.jpg", "../absent.jpg", "link.jpg", outside.to_str().unwrap()] {
        assert_eq!(fetch(&settings, path).await, Err(Cause::Refused), "{path}");
    }
    assert_eq!(fetch(&PhotoSettings::default(), allowed.join("a.jpg").display()).await, Err(Cause::Refused));
}

#[tokio::test]
async fn credentials_go_to_their_own_host_and_follow_no_redirect_to_another() {
    let echo = async |headers: axum::http::HeaderMap| format!("{:?}", headers.get("x-api-key"));
    let other = serve(Router::new().fallback(echo)).await;
    let elsewhere = format!("http://{other}/");
    let routes = Router::new().route("/away", get(async move || Redirect::temporary(&elsewhere)));
    let own = serve(routes.route("/near", get(async || Redirect::temporary("/"))).fallback(echo)).await;
    let headers = [("x_api_key".to_owned(), "open".to_owned().into())].into();
    let credentials =
        [("cdn".to_owned(), goeswith::config::Credentials { origin: format!("http://{own}"), headers })].into();
    let settings = PhotoSettings { hosts: vec![own.clone(), other], credentials, ..PhotoSettings::default() };
    assert_eq!(fetch(&settings, format!("http://{own}/near")).await.unwrap(), b"Some(\"open\")");
    assert_eq!(fetch(&settings, format!("http://{own}/away")).await.unwrap(), b"None");
}

/// Each shows red above, blue at the bottom left and nothing at the bottom right, once it is upright.
const AVIFS: [&[u8]; 4] = [
    include_bytes!("../photos/orientation-1.avif"),
    include_bytes!("../photos/orientation-2.avif"),
    include_bytes!("../photos/orientation-6.avif"),
    include_bytes!("../photos/orientation-7.avif"),
];

#[test]
fn an_avif_comes_upright_and_on_white() {
    use goeswith_vision::{Frame, SIDE};
    for (at, file) in AVIFS.into_iter().enumerate() {
        let frame = Frame::decode(file).unwrap();
        for (x, y, expected) in [(20, 20, [250, 0, 0]), (20, 200, [0, 0, 250]), (200, 200, [255_u8; 3])] {
            let pixel = frame.pixels()[y * SIDE + x];
            assert!(pixel.iter().zip(expected).all(|(a, b)| a.abs_diff(b) < 6), "file {at} has {pixel:?} at {x},{y}");
        }
    }
}

#[tokio::test]
async fn no_damaged_avif_ends_the_daemon() {
    let folder = tempfile::tempdir().unwrap();
    let daemon = crate::support::daemon::Setup::new(folder.path()).serve().await;
    let upload =
        |file: Vec<u8>| daemon.send(daemon.client.post(format!("{}/v1/photos/matches?of=tops", daemon.url)).body(file));
    assert_eq!(upload(AVIFS[0].into()).await.0, 200);
    let (status, refusal) = upload(AVIFS[0][..AVIFS[0].len() - 20].into()).await;
    assert!(status == 400 && refusal["detail"].as_str().unwrap().contains("truncated"), "{refusal}");
    for at in (AVIFS[0].len() - 120..AVIFS[0].len()).step_by(3) {
        let mut damaged = AVIFS[0].to_vec();
        damaged[at] ^= 0x5A;
        assert!([200, 400].contains(&upload(damaged).await.0), "byte {at}");
    }
}
