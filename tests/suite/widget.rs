//! `<goes-with>` in a real browser, on a page of another origin.

use axum::response::Html;
use axum::routing::get;
use rustix::process::Signal;
use serde_json::json;

use crate::support::browser::{Browser, ENTER, TAB};
use crate::support::shop::{SHIRT, patch, stock};
use crate::support::{Site, serve};

const MARKUP: &str = "<img src=x onerror=document.title='run'><b>bold</b>";

/// Serves a product page with `body`, and gives its URL.
pub async fn product_page(storefront: &str, body: &str) -> String {
    let page = format!(
        r#"<!doctype html><html lang="de"><meta name="viewport" content="width=device-width"><title>Shop</title>
        <script async src="{storefront}/shop/widget.js"></script>
        <script>
          const inside = (id, selector) => [...document.getElementById(id).shadowRoot?.querySelectorAll(selector) ?? []];
          window.inside = inside;
          addEventListener("goes-with:add", ({{ detail }}) => (window.added = detail));
        </script>
        <main><h1>Shirt</h1>{body}</main>"#
    );
    format!("http://{}/", serve(axum::Router::new().fallback(get(async || Html(page)))).await)
}

#[tokio::test]
async fn a_shopper_sees_matches_and_adds_one_by_keyboard() {
    let Some(browser) = Browser::start().await else { return };
    let site = Site::new(None).await;
    let mut daemon = stock(&site).await.with("storefront.origins", "*").serve().await;
    let matches = daemon.match_ids(json!({"items": [SHIRT], "limit": 8})).await;
    let sizes = json!({"size": ["M", "L"], "variant_sizes": ["S", "M", "L"], "variants": ["11", "12", "13"]});
    let hostile = json!({"title": MARKUP, "url": "javascript:document.title='run'"});
    daemon.apply(json!([patch(&matches[0], sizes), patch(&matches[1], hostile)])).await;
    let body = format!(
        r#"<goes-with id="row" item="handle-{SHIRT}"></goes-with>
        <goes-with id="none" item="unknown" style="margin: 50px"></goes-with>
        <div style="height: 5000px"></div>
        <goes-with id="look" placement="looks" item="{SHIRT}" total-label="Summe"></goes-with>"#
    );
    let url = product_page(&daemon.storefront_url(), &body).await;

    for (width, height) in [(1280, 800), (360, 740)] {
        browser.set_screen_size(width, height).await;
        browser.open(&format!("{url}{width}")).await;
        browser.wait_for("inside('row', 'li').length == 8 && inside('row', 'img')[0].naturalWidth > 0").await;
        browser.wait_for("getComputedStyle(document.getElementById('none')).display == 'none'").await;
        let seen = "[inside('row', '.price')[0].textContent, inside('row', '.title')[1].textContent,
            inside('row', 'a').length, inside('row', 'b').length, inside('look', 'li').length,
            document.documentElement.scrollWidth <= innerWidth]";
        assert_eq!(browser.value_of(seen).await, json!(["1.200,50\u{a0}€", MARKUP, 7, 0, 0, true]));
        browser.check_accessibility().await;

        // To the link, to the size, and to the button.
        browser.type_keys(&format!("{TAB}{TAB}L{TAB}{ENTER}")).await;
        assert_eq!(browser.value_of("window.added").await, json!({"id": matches[0], "variant": "13"}));

        browser.value_of("scrollTo(0, 9000)").await;
        browser.wait_for("inside('look', '.total')[0]?.textContent == 'Summe: 3.601,50\u{a0}€'").await;
        browser.check_accessibility().await;
    }

    let set_item = async |item: &str| {
        browser.value_of(&format!("document.getElementById('look').setAttribute('item', '{item}')")).await;
    };
    set_item("c1-t0-v0").await;
    browser.wait_for("inside('look', '.title')[0]?.textContent == 'Item c1-t0-v0'").await;
    daemon.stop(Signal::TERM).await;
    set_item("c1-t0-v1").await;
    browser.wait_for("document.getElementById('look').offsetHeight == 0").await;
    browser.check_that_no_script_failed().await;
}
