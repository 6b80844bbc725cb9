//! An item and a look, with only the fields that anyone may see.

use std::collections::BTreeSet;

use goeswith_events::attributes::Traits;
use goeswith_events::{Attributes, Category, ItemId, description, filter};
use goeswith_model::ranking::present::Presenter;
use serde::Serialize;
use serde_json::Value;

use super::images::Images;
use crate::catalog::ItemRecord;

#[derive(Clone, Serialize)]
pub struct ShownLook {
    items: Vec<ShownItem>,
    price: Option<f64>,
    currency: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct ShownItem {
    id: ItemId,
    category: Category,
    title: Option<String>,
    url: Option<String>,
    image: String,
    price: Option<f64>,
    currency: Option<String>,
    variant: Option<String>,
    /// Those in stock, if each has a variant.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sizes: Vec<Size>,
    /// Whether the shopper has to choose more than a size, which takes the item's own page.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_options: bool,
}

#[derive(Clone, Serialize)]
struct Size {
    size: String,
    variant: String,
}

impl ShownItem {
    /// An attribute that the `presenter` leaves out is not shown here either.
    pub fn new(item: &ItemRecord, category: &Category, presenter: &Presenter, images: &Images) -> Self {
        let public = presenter.public(&item.attributes);
        let is_for_sale = Traits::of(&item.attributes).in_stock;
        let sizes = if is_for_sale { sizes(&item.attributes) } else { Vec::new() };
        // `variant` may be of a size that has sold out since.
        let variant =
            sizes.first().map(|size| size.variant.clone()).or_else(|| item.attributes.get("variant").and_then(text));
        Self {
            id: item.id.clone(),
            category: category.clone(),
            title: description::title(&public).map(str::to_owned),
            url: public.get("url").and_then(text).filter(|url| is_web_link(url)),
            image: images.location(&item.id, &item.photo),
            price: public.get("price").and_then(Value::as_f64),
            currency: public.get("currency").and_then(text).map(|code| code.trim().to_uppercase()),
            variant: variant.filter(|_| is_for_sale),
            has_options: sizes.is_empty()
                && ["variants", "size"].into_iter().any(|name| list(&item.attributes, name).len() > 1),
            sizes,
        }
    }
}

impl ShownLook {
    pub fn new(items: Vec<ShownItem>) -> Self {
        let currency = items[0].currency.clone();
        let adds_up = items.iter().all(|item| item.currency == currency);
        let total = items.iter().map(|item| item.price).sum::<Option<f64>>().filter(|_| adds_up);
        Self { price: total.map(|total| (total * 1000.0).round() / 1000.0), currency: total.and(currency), items }
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// A path counts, since it leads to the page's own site.
fn is_web_link(link: &str) -> bool {
    let page = url::Url::parse("https://shop.example/").expect("it is a URL");
    page.join(link).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

fn list<'a>(attributes: &'a Attributes, name: &str) -> &'a [Value] {
    attributes.get(name).map(filter::listed).unwrap_or_default()
}

fn sizes(attributes: &Attributes) -> Vec<Size> {
    let list = |name| list(attributes, name);
    let mut seen = BTreeSet::new();
    let in_stock = list("variant_sizes").iter().zip(list("variants")).filter(|(size, _)| list("size").contains(size));
    let sizes = in_stock.filter_map(|(size, variant)| Some(Size { size: text(size)?, variant: text(variant)? }));
    sizes.filter(|size| seen.insert(size.size.clone())).collect()
}
