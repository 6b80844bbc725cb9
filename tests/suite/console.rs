//! The console, in a real browser and by keyboard alone.

use goeswith::synthetic::Shop;
use rustix::process::Signal;
use serde_json::json;

use crate::support::browser::{Browser, ENTER};
use crate::support::shop::{SHIRT, patch, stock};
use crate::support::{Site, accepted, id, photo};

const TOKEN: &str = "write-0123456789abcdef";
const MARKUP: &str = "<img src=x onerror=document.title='run'><b>bold</b>";
const PHONE: (u32, u32) = (360, 740);
const DESKTOP: (u32, u32) = (1280, 800);

pub struct Console(pub Browser);

impl Console {
    pub async fn start((width, height): (u32, u32)) -> Option<Self> {
        let browser = Browser::start().await?;
        browser.set_screen_size(width, height).await;
        Some(Self(browser))
    }

    /// Also checks that the page fits the screen, and that none of the shop's text has become markup.
    pub async fn sees(&self, text: &str) {
        self.0.wait_for_text(text).await;
        let page =
            "[document.documentElement.scrollWidth <= innerWidth, document.querySelectorAll('main :is(b, i)').length]";
        assert_eq!(self.0.value_of(page).await, json!([true, 0]), "at {text:?}");
    }

    /// The same, once all of the page has loaded, and with axe.
    pub async fn sees_page(&self, text: &str) {
        self.sees(text).await;
        self.0.wait_for("!document.querySelector('[aria-busy]')").await;
        self.0.check_accessibility().await;
    }

    pub async fn activate(&self, tag: &str, text: &str) {
        self.0.press(&format!("//{tag}[contains(., '{text}') or contains(@aria-label, '{text}')]"), ENTER).await;
    }

    pub async fn fill(&self, name: &str, keys: &str) {
        self.0.press(&format!("//*[@name='{name}']"), keys).await;
    }

    async fn wait_for_count(&self, selector: &str, count: usize) {
        self.0.wait_for(&format!("document.querySelectorAll('{selector}').length == {count}")).await;
    }
}

#[tokio::test]
async fn an_operator_browses_and_runs_it_at_phone_width_and_text_stays_text() {
    let Some(console) = Console::start(PHONE).await else { return };
    let browser = &console.0;
    let site = Site::new(None).await;
    let setup = stock(&site).await.with("training.metric.weights", 0).with("training.contrastive.steps", 30);
    let events = [
        patch(&Shop::id(0, 3, 0), json!({"title": MARKUP})),
        json!({"type": "item.upsert", "id": "a/b?c#<i>", "category": "c0", "image": "outside.jpg"}),
    ];
    site.catalog.apply(&events.each_ref().map(accepted)).await.unwrap();
    let daemon = setup.with("http.write_token", TOKEN).with("http.read_token", "read-0123456789abcdef").serve().await;
    daemon.send(daemon.client.post(format!("{}/v1/events", daemon.url)).bearer_auth(TOKEN).body(MARKUP)).await;

    browser.open(&daemon.url).await;
    browser.press("//dialog[@open]//input", &format!("wrong{ENTER}")).await;
    console.sees("That token is wrong.").await;
    browser.check_accessibility().await;
    browser.press("//dialog[@open]//input", &format!("{TOKEN}{ENTER}")).await;
    browser.wait_for("document.querySelector('.card img')?.naturalWidth > 0").await;
    console.sees_page("Show more").await;
    console.activate("button", "Show more").await;
    console.wait_for_count(".grid .card", 120).await;

    console.activate("a", "Item c1-t4-v0").await;
    console.sees("Goes with").await;
    browser.value_of("history.back()").await;
    console.wait_for_count(".grid:not(.small) .card", 120).await;
    let place =
        "[document.activeElement.hash, Math.abs(document.activeElement.getBoundingClientRect().top) < innerHeight]";
    assert_eq!(browser.value_of(place).await, json!(["#/item?id=c1-t4-v0", true]));

    console.fill("search", "BOLD").await;
    console.wait_for_count(".grid .card", 1).await;
    console.activate("a", "bold").await;
    console.fill("budget", &format!("1{ENTER}")).await;
    console.sees("No new look").await;

    console.activate("nav/a", "Health").await;
    console.sees(MARKUP).await;
    console.sees_page("photos.folders").await;
    console.activate("td/a", "a/b?c").await;
    console.sees("Mend the photo").await;

    console.activate("nav/a", "Photo").await;
    let file = site.folder.path().join("red.png");
    std::fs::write(&file, photo([200, 0, 0], 0)).unwrap();
    browser.press("//input[@type='file']", file.to_str().unwrap()).await;
    console.sees_page("The photo is taken for: c").await;

    console.activate("nav/a", "Models").await;
    console.activate("button", "Retrain now").await;
    console.sees_page("Style space: held-out AUC").await;
    console.activate("a", "Compare model 0").await;
    console.wait_for_count(".comparison .grid", 6).await;
    console.sees_page("Live: model 1").await;
    console.activate("button", "Roll back: model 0").await;
    console.sees("Switch to model 0?").await;
    assert_eq!(site.catalog.meta().await.unwrap().next_or_live().0, 1);
    console.activate("dialog/button", "Switch").await;
    console.activate("nav/a", "Models").await;
    console.sees("It needs no training").await;

    console.activate("button", "Sign out").await;
    browser.wait_for("document.querySelector('dialog').open && !sessionStorage.token").await;
    browser.check_that_no_script_failed().await;
}

async fn a_merchandiser_steers_the_pages(screen: (u32, u32)) {
    let Some(console) = Console::start(screen).await else { return };
    let browser = &console.0;
    let site = Site::new(None).await;
    let daemon = stock(&site).await.serve().await;
    let page = async || daemon.match_ids(json!({"items": [SHIRT], "limit": 8})).await;
    let before = page().await;
    browser.open(&format!("{}/#/item?id={SHIRT}", daemon.url)).await;
    console.sees_page("In your outfits").await;

    console.activate("button", &format!("Pin Item {}", before[5])).await;
    console.sees("Pinned. It comes first").await;
    console.activate("button", &format!("Block Item {}", before[0])).await;
    console.sees("Blocked.").await;
    let after = page().await;
    assert!(after[0] == before[5] && !after.contains(&before[0]));

    let shirt = id(SHIRT);
    let own_outfits = async || {
        let mut all = site.catalog.looks_with(&shirt, 99).await.unwrap();
        all.retain(|(outfit, _)| outfit.as_str().starts_with("console"));
        all
    };
    console.activate("button", "Save as outfit: look 1").await;
    console.sees("Outfit console-").await;
    let saved = own_outfits().await;
    console.activate("button", "of outfit console-").await;
    console.sees_page("Goes with the rest").await;
    console.activate("dialog//li/button", "Item").await;
    console.sees("The outfit is changed.").await;
    let swapped = own_outfits().await;
    assert!(swapped.len() == 1 && swapped != saved && swapped[0].1.len() == saved[0].1.len());
    console.activate("button", "Remove outfit console-").await;
    console.activate("dialog/button", "Remove").await;
    console.sees("The outfit is removed.").await;
    assert_eq!(own_outfits().await, []);

    console.activate("summary", "Correct the category").await;
    console.fill("category", &format!("-tops{ENTER}")).await;
    console.sees("Corrected.").await;
    assert_eq!(daemon.get(&format!("/v1/items/{SHIRT}")).await.1["category"], "c0-tops");

    console.activate("nav/a", "Curation").await;
    console.fill("scope", "category = c1").await;
    console.fill("target", &format!("c2-t0-v{ENTER}")).await;
    console.sees("The catalog has no item “c2-t0-v”").await;
    console.fill("target", &format!("0{ENTER}")).await;
    console.sees_page("Items whose category is c1").await;
    console.activate("button", "Remove rule").await;
    console.activate("dialog/button", "Remove").await;
    console.wait_for_count("article", 2).await;

    console.activate("nav/a", "Placements").await;
    console.sees_page(&format!("{}/shop/widget.js", daemon.storefront_url())).await;
    console.activate("nav/a", "New").await;
    console.fill("name", "cart").await;
    console.fill("limit", "3").await;
    console.wait_for_count(".grid .card", 3).await;
    console.fill("limit", ENTER).await;
    console.sees(r#"<goes-with placement="cart""#).await;
    assert_eq!(daemon.get("/v1/placements/cart").await.1, json!({"shows": "matches", "limit": 3}));
    browser.check_that_no_script_failed().await;
}

#[tokio::test]
async fn a_merchandiser_steers_the_pages_at_a_desk() {
    a_merchandiser_steers_the_pages(DESKTOP).await;
}

#[tokio::test]
async fn a_merchandiser_steers_the_pages_on_a_phone() {
    a_merchandiser_steers_the_pages(PHONE).await;
}

#[tokio::test]
async fn it_says_when_the_daemon_is_down_and_loads_the_rest_once_it_is_back() {
    let Some(console) = Console::start(DESKTOP).await else { return };
    let site = Site::new(None).await;
    let setup = stock(&site).await;
    let mut daemon = setup.serve().await;
    console.0.open(&format!("{}/#/health", daemon.url)).await;
    console.sees("Searchable").await;
    daemon.stop(Signal::TERM).await;
    console.sees_page("The daemon has not answered since").await;
    console.activate("nav/a", "Placements").await;
    console.sees("The daemon does not answer.").await;

    let _again = setup.command(&["serve", "--listen", daemon.url.trim_start_matches("http://")]).spawn().unwrap();
    console.wait_for_count(".grid .card", 8).await;
    console.wait_for_count(".offline, .problem:not(:empty)", 0).await;
}
