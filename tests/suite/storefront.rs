//! The public listener, as a stranger sees it.

use serde_json::{Value, json};

use crate::support::daemon::Daemon;
use crate::support::shop::{SHIRT, ids, patch, stock};
use crate::support::{Site, eventually, on_both_catalogs};

on_both_catalogs!(a_page_follows_stock_and_its_placement);

async fn page(daemon: &Daemon, path: &str) -> Value {
    let (status, page) = daemon.send(daemon.shop(path)).await;
    assert_eq!(status, 200, "{page}");
    page
}

async fn page_when(daemon: &Daemon, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
    eventually(async || match daemon.send(daemon.shop(path)).await {
        (200, page) if holds(&page) => Ok(page),
        other => Err(other),
    })
    .await
}

async fn a_page_follows_stock_and_its_placement(site: Site) {
    let daemon = stock(&site).await.serve().await;
    let path = format!("matches?item={SHIRT}");
    let shown = page(&daemon, &path).await;
    assert_eq!(ids(&shown["items"]), daemon.match_ids(json!({"items": [SHIRT], "limit": 8})).await);
    let first = ids(&shown["items"]).remove(0);
    let expected = json!({
        "id": first, "category": first[..2], "title": format!("Item {first}"), "url": format!("/products/{first}"),
        "image": format!("/shop/photos/{first}"), "price": 1200.5, "currency": "EUR", "variant": format!("variant-{first}"),
    });
    assert_eq!(shown["items"][0], expected);
    for same in ["handle-", "variant-"].map(|prefix| format!("matches?item={prefix}{SHIRT}&limit=1&filter.margin=9")) {
        assert_eq!(page(&daemon, &same).await, shown);
    }

    daemon.apply(json!([patch(&first, json!({"in_stock": false}))])).await;
    page_when(&daemon, &path, |page| !ids(&page["items"]).contains(&first)).await;
    daemon.put("/v1/placements/cart", json!({"shows": "matches", "limit": 3, "categories": ["c2"]})).await;
    let cart = page_when(&daemon, &format!("cart?item={SHIRT}&item=c1-t3-v2&item=gone"), |_| true).await;
    assert_eq!(Vec::from_iter(ids(&cart["items"]).iter().map(|id| &id[..2])), ["c2"; 3]);
    daemon.delete("/v1/placements/cart").await;
    let status = async || daemon.send(daemon.shop(&format!("cart?item={SHIRT}"))).await.0;
    eventually(async || Some(status().await).filter(|&status| status == 404).ok_or("it is still there")).await;

    let look = &page(&daemon, &format!("looks?item={SHIRT}")).await["looks"][0];
    assert_eq!(
        (&ids(&look["items"])[0][..], &look["price"], &look["currency"]),
        (SHIRT, &json!(3601.5), &json!("EUR"))
    );
    let similar = ids(&page(&daemon, &format!("similar?item={first}")).await["items"]);
    assert!(similar.len() == 8 && similar.iter().all(|id| id[..2] == first[..2] && *id != first), "{similar:?}");
}

#[tokio::test]
async fn an_embargoed_item_is_as_if_it_did_not_exist() {
    let site = Site::new(None).await;
    let daemon = stock(&site).await.serve().await;
    let hidden = daemon.match_ids(json!({"items": [SHIRT]})).await.remove(0);
    daemon.put("/v1/curation/launch", json!({"pin": [hidden]})).await;
    daemon.apply(json!([{"type": "item.patch", "id": hidden, "active": false}])).await;
    let reply = async |path: String| daemon.send(daemon.shop(&path)).await;
    for placement in ["matches", "looks", "similar"] {
        let unknown = reply(format!("{placement}?item=unknown")).await;
        assert_eq!(unknown.0, 200);
        for name in [hidden.clone(), format!("handle-{hidden}")] {
            assert_eq!(reply(format!("{placement}?item={name}")).await, unknown);
        }
        let in_cart = reply(format!("{placement}?item={SHIRT}&item={hidden}")).await;
        assert_eq!(in_cart, reply(format!("{placement}?item={SHIRT}&item=unknown")).await);
        assert!(!in_cart.1.to_string().contains(&hidden));
    }
    assert_eq!(reply(format!("photos/{hidden}")).await, reply("photos/unknown".into()).await);
    assert_eq!(reply(format!("photos/{SHIRT}")).await.0, 200);
    for private in ["", "v1/status", "v1/items", "metrics", "openapi.json", "console/main.js", "health/live"] {
        assert_eq!(daemon.send(daemon.client.get(format!("{}/{private}", daemon.storefront_url()))).await.0, 404);
    }
}

#[tokio::test]
async fn replies_can_be_cached_and_only_the_shops_pages_may_read_them() {
    let site = Site::new(None).await;
    let daemon = stock(&site).await.with("storefront.origins", "https://Shop.example/").serve().await;
    let path = format!("matches?item={SHIRT}");
    let own = daemon.shop(&path).header("origin", "https://shop.example").send().await.unwrap();
    let headers = own.headers();
    assert_eq!(headers["access-control-allow-origin"], "https://shop.example");
    assert_eq!([&headers["cache-control"], &headers["vary"]], ["public, max-age=30", "Origin, Accept-Encoding"]);
    let again = daemon.shop(&path).header("if-none-match", &headers["etag"]).header("origin", "https://other.example");
    let again = again.send().await.unwrap();
    assert!(again.status() == 304 && !again.headers().contains_key("access-control-allow-origin"));
    let refused = daemon.shop("matches").send().await.unwrap();
    assert!(refused.status() == 400 && refused.headers()["cache-control"] == "no-store");

    let widget = daemon.shop("widget.js").header("accept-encoding", "gzip").send().await.unwrap();
    assert_eq!(widget.headers()["content-encoding"], "gzip");
    assert!(widget.bytes().await.unwrap().len() < 10_000);
}

#[tokio::test]
async fn a_caller_behind_a_trusted_proxy_is_limited_alone() {
    let site = Site::new(None).await;
    let setup = stock(&site).await.with("storefront.requests_per_second", 1);
    let daemon = setup.with("storefront.trusted_proxies", "127.0.0.1").serve().await;
    let status = async |from: String| daemon.send(daemon.shop("widget.js").header("x-forwarded-for", from)).await.0;
    // What the caller writes ahead of its own address is not believed.
    let flood = (0..100).map(|number| status(format!("198.51.100.{number}, 192.0.2.1")));
    assert!(futures::future::join_all(flood).await.contains(&429));
    let others = futures::future::join_all((2..4).map(|number| status(format!("192.0.2.{number}")))).await;
    assert!(others.contains(&200));
}

#[tokio::test]
async fn a_market_has_its_own_stock_prices_and_links() {
    let site = Site::new(None).await;
    let daemon = stock(&site).await.serve().await;
    let home = daemon.match_ids(json!({"items": [SHIRT], "limit": 8})).await;
    let swiss =
        json!({"price": 30, "currency": "CHF", "title": "Hemd", "url": "javascript:alert(1)", "in_stock": true});
    let sold_out_there = patch(&home[0], json!({"markets": {"Ch": {"in_stock": false}}}));
    daemon.apply(json!([sold_out_there, patch(&home[1], json!({"in_stock": false, "markets": {"ch": swiss}}))])).await;

    let here = ids(&page(&daemon, &format!("matches?item={SHIRT}")).await["items"]);
    assert!(here.contains(&home[0]) && !here.contains(&home[1]));
    let there = page(&daemon, &format!("matches?item={SHIRT}&market=CH")).await["items"].take();
    assert!(!ids(&there).contains(&home[0]));
    let item = there.as_array().unwrap().iter().find(|item| item["id"] == home[1]).unwrap();
    assert_eq!(
        json!([item["title"], item["price"], item["currency"], item["url"]]),
        json!(["Hemd", 30.0, "CHF", null])
    );
    let cheap = json!({"items": [SHIRT], "market": "ch", "filter": {"price": {"lt": 50}}});
    assert_eq!(daemon.match_ids(cheap).await, [home[1].clone()]);
}
