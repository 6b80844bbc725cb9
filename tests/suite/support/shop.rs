//! A small shop whose items have all that a product page shows.

use goeswith::synthetic::{Shop, TASTES};
use serde_json::{Value, json};

use super::daemon::Setup;
use super::{Site, accepted};

/// The item whose page the tests look at.
pub const SHIRT: &str = "c0-t3-v1";

/// Fills the catalog, and gives the setup of a daemon with a storefront.
pub async fn stock(site: &Site) -> Setup {
    Shop::SMALL.fill(&site.catalog).await.unwrap();
    let mut events = Vec::new();
    for number in 0..Shop::SMALL.items() {
        let id = Shop::id(number % 3, number / 3 % TASTES, number / 3 / TASTES);
        let attributes = json!({
            "title": format!("Item {id}"), "url": format!("/products/{id}"), "price": 1200.5, "currency": "EUR",
            "variant": format!("variant-{id}"), "handle": format!("handle-{id}"), "margin": 0.4,
            "brand": if number / 3 % TASTES == 5 { "Own" } else { "Other" },
        });
        events.push(accepted(&patch(&id, attributes)));
    }
    site.catalog.apply(&events).await.unwrap();
    let setup = Setup::new(&site.settings.data_dir).with("training.automatic", false);
    let setup = setup.with("storefront.listen", "127.0.0.1:0").with("storefront.requests_per_second", 0);
    setup.with("catalog.url", site.settings.catalog.url.as_ref().map_or("", |url| url.expose()))
}

pub fn patch(id: &str, attributes: Value) -> Value {
    json!({"type": "item.patch", "id": id, "attributes": attributes})
}

/// Of a list of items.
pub fn ids(items: &Value) -> Vec<String> {
    let items = items.as_array().unwrap_or_else(|| panic!("{items} is no list"));
    items.iter().map(|item| item["id"].as_str().unwrap().to_owned()).collect()
}

/// An order of one item, for 50 euros.
pub fn order(id: &str, visitor: &str, item: &str) -> Value {
    json!({
        "type": "outfit.upsert", "id": id, "source": "order", "visitor": visitor, "items": [item],
        "amounts": {item: 50}, "currency": "eur",
    })
}

/// A row of a report: shown, clicked, added and bought.
pub fn report_row(placement: &str, [shown, clicked, added, bought]: [i64; 4], revenue: Value) -> Value {
    json!({
        "placement": placement, "shown": shown, "empty": 0, "clicked": clicked, "added": added, "bought": bought,
        "revenue": revenue,
    })
}
