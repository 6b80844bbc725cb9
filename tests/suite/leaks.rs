//! What a purge leaves on disk, and what the read token can see.

use std::path::Path;

use serde_json::{Value, json};

use crate::api::Shop;
use crate::support::eventually;

const READ: &str = "read-0123456789abcdef";
const WRITE: &str = "write-0123456789abcdef";

/// The paths of the files in `folder` that contain `text`, one on each line.
fn files_containing(folder: &Path, text: &str) -> String {
    let grep = std::process::Command::new("grep").args(["-rlF", text]).arg(folder).output().unwrap();
    String::from_utf8(grep.stdout).unwrap()
}

#[tokio::test]
async fn no_file_holds_a_purged_item_for_long() {
    // The index compresses its payloads. Text with no repeats comes through unchanged, so it can be searched for.
    const SECRET: &str = "Zq7xK9wVj3";
    let shop = Shop::open().await;
    let daemon = &shop.daemon;
    let folder = &shop.setup.data_dir;
    let others = (0..20).map(|number| shop.item(&format!("other-{number}"), "shoes", 1, json!({"title": "Plain"})));
    let secret = |id| shop.item(id, SECRET, format!("2?{SECRET}"), json!({"title": SECRET}));
    daemon
        .apply(others.chain([shop.item("top", "tops", 1, json!({})), secret("live"), secret("deleted")]).collect())
        .await;
    daemon.apply(json!([{"type": "item.patch", "id": "live", "attributes": {"note": SECRET}}, {"type": "item.delete", "id": "deleted"}])).await;
    daemon.post("/v1/events", json!({"type": "item.patch", "id": "live", "title": SECRET})).await;
    let before = files_containing(folder, SECRET);
    assert!(before.contains("catalog.sqlite") && before.contains("index"), "{before}");

    daemon.apply(["live", "deleted"].map(|id| json!({"type": "item.delete", "id": id, "purge": true})).into()).await;
    eventually(async || {
        assert_eq!(daemon.match_ids(json!({"items": ["top"], "limit": 50})).await.len(), 20, "it serves throughout");
        let files = files_containing(folder, SECRET);
        if files.is_empty() { Ok(()) } else { Err(files) }
    })
    .await;
}

#[tokio::test]
async fn the_read_token_sees_no_inactive_item_signature_path_or_private_host() {
    let mut shop = Shop::open_with(|setup| setup.with("http.read_token", READ).with("http.write_token", WRITE)).await;
    let client = |token| {
        let headers = [(reqwest::header::AUTHORIZATION, format!("Bearer {token}").parse().unwrap())];
        goeswith::tls::http_client().no_proxy().default_headers(headers.into_iter().collect()).build().unwrap()
    };
    let bag = |id, image| json!({"type": "item.upsert", "id": id, "category": "bags", "image": image});
    let mut embargoed = shop.item("embargoed", "tops", 0, json!({"title": "secret", "brand": "secret"}));
    embargoed["active"] = json!(false);
    let signed = shop.item("signed", "shoes", "1?signature=secret", json!({}));
    shop.daemon.client = client(WRITE);
    let in_path = bag("in-path", format!("http://{}/s--secret--/1.jpg", shop.host));
    let file = bag("file", "/srv/secret/a.jpg".to_owned());
    // The test's own photo host, by a name that the settings do not allow.
    let private = bag("private", format!("http://{}/1", shop.host.replace("127.0.0.1", "localhost")));
    shop.daemon.apply(json!([embargoed, signed, file, private, in_path])).await;
    assert_eq!(shop.daemon.get("/v1/items/embargoed").await.0, 200);
    assert!(shop.daemon.get("/v1/items/signed").await.1["image"].as_str().unwrap().ends_with("signature=secret"));

    shop.daemon.client = client(READ);
    let daemon = &shop.daemon;
    let check = |(status, reply): (u16, Value), expected| {
        assert!(status == expected && !reply.to_string().contains("secret"), "{status} {reply}");
        reply
    };
    check(daemon.get("/v1/items/embargoed").await, 404);
    check(daemon.get("/v1/items/embargoed/photo").await, 404);
    check(daemon.post("/v1/looks", json!({"items": ["embargoed"]})).await, 404);
    check(daemon.get("/v1/items/embargoed/matches?same=brand").await, 404);
    check(daemon.get("/v1/items/embargoed/matches").await, 200);
    check(daemon.get("/v1/items/file").await, 200);
    check(daemon.get("/v1/items/in-path").await, 200);
    assert_eq!(check(daemon.get("/v1/items/signed").await, 200)["image"], format!("http://{}/1", shop.host));
    assert!(!check(daemon.get("/v1/items/private/matches").await, 409).to_string().contains("localhost"));
}
