//! Tokens, and what is refused without them.

use reqwest::Method;
use serde_json::json;

use crate::support::daemon::Setup;

const READ: &str = "read-0123456789abcdef";
const WRITE: &str = "write-0123456789abcdef";

#[tokio::test]
async fn each_token_opens_only_its_own_routes() {
    let folder = tempfile::tempdir().unwrap();
    let setup = Setup::new(folder.path()).with("http.read_token", READ).with("http.write_token", format!("{WRITE}\n"));
    let daemon = setup.serve().await;
    let document = json!(goeswith::http::openapi());
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let route = path.trim_start_matches("/v1/");
            let is_query = ["matches", "similar", "scores", "looks", "photos/matches", "feedback"].contains(&route);
            let private =
                ["rejects", "photos", "export", "outfits", "curation", "placements", "reports", "experiments"];
            let is_private = private.iter().any(|word| path.contains(word)) || path == "/v1/items";
            // The refusal, if any, with no token, a wrong one, the read token and the write token.
            let expected = if path.starts_with("/health") {
                [None; 4]
            } else if is_query || (method == "get" && !is_private) {
                [Some(401), Some(401), None, None]
            } else {
                [Some(401), Some(401), Some(403), None]
            };
            let url = format!("{}{}", daemon.url, path.replace("{id}", "a").replace("{number}", "0"));
            for (token, expected) in [None, Some("wrong"), Some(READ), Some(WRITE)].into_iter().zip(expected) {
                let mut request =
                    daemon.client.request(Method::from_bytes(method.to_uppercase().as_bytes()).unwrap(), &url);
                if let Some(token) = token {
                    request = request.bearer_auth(token);
                }
                let (status, _) = daemon.send(request).await;
                assert_eq!(
                    Some(status).filter(|status| [401, 403].contains(status)),
                    expected,
                    "{method} {path} with {token:?}"
                );
            }
        }
    }
    let preview = daemon.client.get(format!("{}/v1/items/a/matches?model=0", daemon.url));
    assert_eq!(daemon.send(preview.bearer_auth(READ)).await.0, 403);
    assert!(!daemon.log().contains("0123456789abcdef"));
}

#[tokio::test]
async fn without_tokens_only_this_machine_is_served() {
    let folder = tempfile::tempdir().unwrap();
    for setup in [Setup::new(folder.path()), Setup::new(folder.path()).with("http.write_token", WRITE)] {
        let refusal = setup.run(&["serve", "--listen", "0.0.0.0:0"]).await.unwrap_err();
        assert!(refusal.contains("set http.read_token and http.write_token"), "{refusal}");
    }
    let daemon = Setup::new(folder.path()).serve().await;
    for (host, expected) in
        [("localhost:8080", 200), ("[::1]", 200), ("rebound.example", 403), ("localhost.example", 403)]
    {
        let request = daemon.client.get(format!("{}/v1/status", daemon.url)).header("host", host);
        assert_eq!(daemon.send(request).await.0, expected, "{host}");
    }
    let as_an_image = daemon.client.get(format!("{}/v1/items/a/matches?model=0", daemon.url));
    assert_eq!(daemon.send(as_an_image.header("sec-fetch-site", "cross-site")).await.0, 403);
}

#[tokio::test]
async fn a_mistake_in_the_settings_is_explained_and_shows_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("goeswith.toml");
    for (toml, expected) in [
        ("[qdrant]\napikey = \"9876543\"", "Did you mean `api_key`?"),
        ("roles = [\"encode\"]", "`encoder`"),
        ("[qdrant]\napi_key = \"9876543", "line 2"),
        ("[qdrant]\napi_key = 9876543", "expected text in quotes"),
        ("catalog = \"postgres://shop:9876543@127.0.0.1/shop\"", "catalog"),
        ("[catalog]\nurl = \"postgres://shop:9876543@127.0.0.1:port/shop\"", "FAILED  catalog"),
        ("[qdrant]\nurl = \"http://shop:9876543@127.0.0.1\"", "set qdrant.api_key"),
        ("[kafka]\nbrokers = \"\"\nproperties = { \"security.protocol\" = \"9876543\" }", "security.protocol"),
        ("roles = [\"api\"]", "give it both or set qdrant.url"),
    ] {
        std::fs::write(&file, toml).unwrap();
        let error = Setup::new(folder.path()).run(&["check", "--config", file.to_str().unwrap()]).await.unwrap_err();
        assert!(error.contains(expected) && !error.contains("9876543"), "{error}");
    }
}
