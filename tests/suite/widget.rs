//! `<goes-with>` in a real browser, on a page of another origin.

use axum::response::Html;
use axum::routing::get;
use goeswith::experiment::Arm;
use rustix::process::Signal;
use serde_json::json;

use crate::console::Console;
use crate::experiments::{arms, visitors_in};
use crate::support::browser::{Browser, ENTER, TAB};
use crate::support::shop::{SHIRT, order, patch, report_row, stock};
use crate::support::{Site, serve};

const MARKUP: &str = "<img src=x onerror=document.title='run'><b>bold</b>";

/// Serves a product page with `body`, and gives its URL.
async fn product_page(storefront: &str, body: &str) -> String {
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
    let hostile = json!({"title": MARKUP, "url": "javascript:document.title='run'", "variants": ["21", "22"]});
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
            inside('row', 'a').length, inside('row', 'button').length, inside('row', 'b').length, inside('look', 'li').length,
            document.documentElement.scrollWidth <= innerWidth]";
        assert_eq!(browser.value_of(seen).await, json!(["1.200,50\u{a0}€", MARKUP, 7, 7, 0, 0, true]));
        browser.check_accessibility().await;

        // To the link, to the size, and to the button.
        browser.type_keys(&format!("{TAB}{TAB}L{TAB}{ENTER}")).await;
        assert_eq!(browser.value_of("[added.id, added.variant]").await, json!([matches[0], "13"]));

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

#[tokio::test]
async fn a_view_a_click_and_an_order_each_reach_the_report_once() {
    let Some(console) = Console::start((360, 740)).await else { return };
    let browser = &console.0;
    let site = Site::new(None).await;
    let daemon = stock(&site).await.with("storefront.origins", "*").serve().await;
    let first = daemon.match_ids(json!({"items": [SHIRT], "limit": 8})).await.remove(0);
    // The second is near enough to be loaded, and never comes into view.
    let body = format!(
        r#"<goes-with id="row" item="{SHIRT}"></goes-with><div style="height: 800px"></div>
        <goes-with id="below" placement="similar" item="{SHIRT}"></goes-with>"#
    );
    let url = product_page(&daemon.storefront_url(), &body).await;
    let report_when = async |counts, revenue| {
        daemon.reply_when("/v1/reports", "/placements", json!([report_row("matches", counts, revenue)])).await
    };

    browser.open(&url).await;
    browser.wait_for("inside('below', 'li').length > 0").await;
    report_when([1, 0, 0, 0], json!({})).await;
    let kept = "localStorage.length + sessionStorage.length + document.cookie.length";
    assert_eq!(browser.value_of(kept).await, 0);
    browser.value_of("document.getElementById('row').setAttribute('consent', '')").await;
    let visitor = browser.value_of("localStorage['goes-with-visitor']").await;

    for _ in 0..2 {
        browser.open(&url).await;
        browser.wait_for("inside('row', 'li').length > 0").await;
        browser.type_keys(&format!("{TAB}{TAB}{ENTER}")).await;
        assert_eq!(browser.value_of("added.visitor").await, visitor);
        browser.value_of("inside('row', 'a')[0].focus()").await;
        browser.type_keys(ENTER).await;
        browser.wait_for(&format!("location.pathname == '/products/{first}'")).await;
    }
    daemon.apply(json!([order("1", visitor.as_str().unwrap(), &first)])).await;
    report_when([1, 1, 1, 1], json!({"EUR": 50.0})).await;
    browser.value_of("document.getElementById('row').setAttribute('consent', 'false')").await;
    assert_eq!(browser.value_of(kept).await, 0);

    browser.open(&format!("{}/#/reports", daemon.url)).await;
    console.sees_page("50.00\u{a0}EUR").await;
    browser.check_that_no_script_failed().await;
}

#[tokio::test]
async fn the_widget_puts_a_visitor_in_the_arm_that_the_daemon_expects() {
    let Some(console) = Console::start((1280, 800)).await else { return };
    let browser = &console.0;
    let site = Site::new(None).await;
    let daemon = stock(&site).await.with("storefront.origins", "*").serve().await;
    browser.open(&format!("{}/#/experiments", daemon.url)).await;
    console.fill("name", &format!("worth{ENTER}")).await;
    console.sees_page("Too early").await;

    let arms = arms(&daemon).await;
    let visitors = [Arm::A, Arm::B].into_iter().flat_map(|arm| visitors_in(&arms, arm).take(4));
    let tag =
        |visitor| format!(r#"<goes-with item="{SHIRT}" visitor="{visitor}" style="position: absolute"></goes-with>"#);
    // One has no lasting id, and so is in neither arm.
    let body = String::from_iter(visitors.chain([String::new()]).map(tag));
    browser.open(&product_page(&daemon.storefront_url(), &body).await).await;
    let shown = "[...document.querySelectorAll('goes-with')].map((widget) => Number(widget.offsetHeight > 0)).join('')";
    browser.wait_for(&format!("{shown} == '111100001'")).await;
    daemon.reply_when("/v1/experiments/worth", "/result/b/visitors", json!(4)).await;
    daemon.reply_when("/v1/experiments/worth", "/result/a/visitors", json!(4)).await;

    browser.open(&format!("{}/#/experiments", daemon.url)).await;
    console.activate("button", "Keep A").await;
    console.activate("dialog/button", "Yes").await;
    console.sees("kept A").await;
    browser.check_that_no_script_failed().await;
}
