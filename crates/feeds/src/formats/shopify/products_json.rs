//! What a Shopify shop serves as `/products.json`: one page, or several one after another.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use goeswith_events::{lenient, number};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{OptionPlaces, keep_ids, variant_link};
use crate::file::Text;
use crate::formats::{Contents, DocumentFormat, Format};
use crate::product::{Export, Offer, Photo, Product, Variant};
use crate::source::Source;
use crate::table::Record;
use crate::{Entries, Entry, Error, KnownItems, Result, without_bom};

pub const FORMAT: Format = Format {
    name: "Shopify's products.json",
    contents: Contents::ShopifyProducts,
    table: None,
    document: Some(DocumentFormat { detect, read }),
};

/// A page's size by default, and at most.
const FULL_PAGES: [usize; 2] = [30, 250];

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    products: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct JsonProduct {
    handle: String,
    title: String,
    vendor: Option<String>,
    product_type: Option<String>,
    /// Only the Admin API gives it, and has the tags as one text.
    status: Option<String>,
    #[serde(default, deserialize_with = "lenient::list")]
    tags: Vec<String>,
    #[serde(default)]
    options: Vec<JsonOption>,
    #[serde(default)]
    variants: Vec<JsonVariant>,
    #[serde(default)]
    images: Vec<JsonImage>,
}

#[derive(Deserialize)]
struct JsonOption {
    name: String,
}

#[derive(Deserialize)]
struct JsonVariant {
    id: u64,
    sku: Option<String>,
    option1: Option<String>,
    option2: Option<String>,
    option3: Option<String>,
    available: Option<bool>,
    #[serde(default)]
    price: Value,
    featured_image: Option<JsonImage>,
}

#[derive(Deserialize)]
struct JsonImage {
    src: String,
    alt: Option<String>,
    #[serde(default)]
    variant_ids: Vec<u64>,
}

fn detect(_: &Path, start: &[u8]) -> Result<bool> {
    Ok(start.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"products\"")))
}

fn read(mut text: Text, source: Source, known: &KnownItems) -> Result<Entries> {
    let source = Source { record_name: "product", ..source };
    let mut json = Vec::new();
    text.read_to_end(&mut json)?;
    let mut export = Export { only_guessed: &["gender", "age_group"], ..Export::default() };
    let mut line = 0;
    let mut gift_cards = 0;
    let mut last_page_size = 0;
    for page in serde_json::Deserializer::from_slice(without_bom(&json)).into_iter::<Page>() {
        let page = page.map_err(|error| match error.is_eof() {
            true => Error::invalid("the file is cut off"),
            false => Error::Invalid(format!("expected a list of products, as JSON in UTF-8: {error}")),
        })?;
        last_page_size = page.products.len();
        for raw in page.products {
            line += 1;
            match serde_json::from_str::<JsonProduct>(raw.get()) {
                Ok(found) if found.is_gift_card() => gift_cards += 1,
                Ok(found) => export.products.push(found.into_product(line)),
                Err(error) => {
                    let record = Record { line, payload: raw.get().into(), ..Record::default() };
                    export.entries.push(source.reject(error.to_string(), &record));
                }
            }
        }
    }
    if FULL_PAGES.contains(&last_page_size) {
        let advice = "Give the shop's address under [feeds] in the settings, and every page is fetched";
        export
            .entries
            .push(Entry::Note(format!("{}: the last page is full, so more may follow. {advice}", source.name)));
    }
    export.entries.extend(Entry::left_out("gift cards", gift_cards));
    export.products.iter_mut().for_each(|product| keep_ids(product, known));
    Ok(export.into_entries(source, known))
}

fn non_empty(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

impl JsonProduct {
    fn is_gift_card(&self) -> bool {
        self.product_type.as_ref().is_some_and(|name| name.to_lowercase().starts_with("gift card"))
    }

    fn into_product(self, line: u64) -> Product {
        let names = Vec::from_iter(self.options.iter().take(3).map(|option| option.name.trim()));
        let places = OptionPlaces::find(&names, &[]);
        let mut photo_of_variant = HashMap::new();
        for image in self.images.iter().rev() {
            photo_of_variant.extend(image.variant_ids.iter().map(|id| (id, image)));
        }
        let variant = |variant: JsonVariant| {
            let id = variant.id.to_string();
            let options = [variant.option1, variant.option2, variant.option3].map(non_empty);
            let price = match variant.price {
                Value::String(text) => number::amount(&text, true).map(Some).map_err(|why| format!("price: {why}")),
                other => Ok(other.as_f64()),
            };
            Variant {
                url: Some(variant_link(&self.handle, &id)),
                id: Some(id),
                sku: non_empty(variant.sku),
                colour: places.colour.and_then(|at| options[at].clone()),
                sizes: Vec::from_iter(places.size.and_then(|at| options[at].clone())),
                photo: variant
                    .featured_image
                    .as_ref()
                    .or(photo_of_variant.get(&variant.id).copied())
                    .map(JsonImage::url),
                offer: Offer::new(price, Ok(variant.available.into())),
            }
        };
        Product {
            record: Record { line, payload: self.handle.clone().into(), ..Record::default() },
            variants: self.variants.into_iter().map(variant).collect(),
            title: self.title.trim().to_owned(),
            brand: non_empty(self.vendor),
            product_type: non_empty(self.product_type),
            tags: self.tags,
            is_active: self.status.is_none_or(|status| status == "active"),
            photos: self
                .images
                .iter()
                .map(|image| Photo { location: image.url(), alt_text: image.alt.clone() })
                .collect(),
            ..places.product(&self.handle)
        }
    }
}

impl JsonImage {
    fn url(&self) -> String {
        if self.src.starts_with("//") { format!("https:{}", self.src) } else { self.src.clone() }
    }
}
