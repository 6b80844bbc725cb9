//! The console, in a real browser and by keyboard alone.

use goeswith::synthetic::Shop;
use serde_json::json;

use crate::support::browser::{Browser, ENTER};
use crate::support::daemon::Setup;
use crate::support::{Site, accepted, photo};

const TOKEN: &str = "write-0123456789abcdef";
const MARKUP: &str = "<img src=x onerror=document.title='run'><b>bold</b>";

#[tokio::test]
async fn a_merchandiser_can_do_everything_at_phone_width_and_text_stays_text() {
    let Some(browser) = Browser::start().await else { return };
    let site = Site::new(None).await;
    Shop::SMALL.fill(&site.catalog).await.unwrap();
    let events = [
        json!({"type": "item.patch", "id": Shop::id(0, 3, 0), "attributes": {"title": MARKUP}}),
        json!({"type": "item.upsert", "id": "a/b?c#<i>", "category": "c0", "image": "outside.jpg"}),
    ];
    site.catalog.apply(&events.each_ref().map(accepted)).await.unwrap();
    let setup =
        Setup::new(&site.settings.data_dir).with("training.automatic", false).with("training.metric.weights", 0);
    let setup = setup.with("training.contrastive.steps", 30).with("http.write_token", TOKEN);
    let daemon = setup.with("http.read_token", "read-0123456789abcdef").serve().await;
    daemon.send(daemon.client.post(format!("{}/v1/events", daemon.url)).bearer_auth(TOKEN).body(MARKUP)).await;

    browser.set_screen_size(360, 740).await;
    let sees = async |text: &str| {
        browser.wait_for_text(text).await;
        let page =
            "[document.documentElement.scrollWidth <= innerWidth, document.querySelectorAll('main :is(b, i)').length]";
        assert_eq!(browser.value_of(page).await, json!([true, 0]), "at {text:?}");
    };
    let activate = async |tag: &str, text: &str| browser.press(&format!("//{tag}[contains(., '{text}')]"), ENTER).await;
    let cards = |count: usize| format!("document.querySelectorAll('.grid .card').length == {count}");

    browser.open(&daemon.url).await;
    browser.press("//dialog[@open]//input", &format!("{TOKEN}{ENTER}")).await;
    browser.wait_for(&format!("{} && document.querySelector('.card img')?.naturalWidth > 0", cards(60))).await;
    activate("button", "Show more").await;
    browser.wait_for(&cards(120)).await;
    browser.press("//input[@type='search']", "BOLD").await;
    browser.wait_for(&cards(1)).await;
    sees(MARKUP).await;

    activate("a", "bold").await;
    sees("Goes with").await;
    browser.open(&format!("{}/#/item?id={}", daemon.url, Shop::id(0, 3, 1))).await;
    sees(&Shop::id(0, 3, 1)).await;
    sees("From your outfits").await;
    browser.press("//input[@name='budget']", &format!("1{ENTER}")).await;
    sees("No whole look").await;

    activate("nav/a", "Health").await;
    sees(MARKUP).await;
    sees("photos.folders").await;
    activate("td/a", "a/b?c").await;
    sees("Mend the photo").await;

    activate("nav/a", "Photo").await;
    let file = site.folder.path().join("red.png");
    std::fs::write(&file, photo([200, 0, 0], 0)).unwrap();
    browser.press("//input[@type='file']", file.to_str().unwrap()).await;
    sees("The photo is taken for: c").await;

    activate("nav/a", "Models").await;
    activate("button", "Retrain now").await;
    sees("Style space: held-out AUC").await;
    activate("button", "Roll back").await;
    sees("It needs no training").await;

    // In no outfit, so all of its looks are new ones.
    let newcomer = json!({"type": "item.upsert", "id": "new", "category": "c0", "image": file});
    let newcomer = accepted(&newcomer).map(|accepted| goeswith_events::Accepted { imported: true, ..accepted });
    site.catalog.apply(&[newcomer]).await.unwrap();
    sees(&format!("{} items", Shop::SMALL.items() + 1)).await;
    browser.open(&format!("{}/#/item?id=new", daemon.url)).await;
    activate("button", "Save as outfit").await;
    sees("the next model will learn from it").await;
    assert_eq!(site.catalog.looks_with(&crate::support::id("new"), 9).await.unwrap()[0].1.len(), 3);

    // The API's refusals are logged as network errors. Any other error is a script's, or a request that the content
    // security policy blocked.
    let mut errors = browser.logged_errors().await;
    errors.retain(|entry| entry.source.as_deref() != Some("network"));
    assert!(errors.is_empty(), "{errors:?}");
}
