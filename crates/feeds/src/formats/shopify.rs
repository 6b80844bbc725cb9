//! Shopify's product export: a row for each variant or extra photo, with the product's own fields on its first.

use std::collections::HashMap;

use goeswith_events::{Attributes, Event};
use serde_json::json;

use super::{Contents, Format, TableFormat};
use crate::classify::ItemText;
use crate::source::{Source, buffered, upsert};
use crate::table::{Cells, Record, Table};
use crate::{Entries, Entry, Products, Result};

pub const FORMAT: Format = Format {
    name: "a Shopify product export",
    contents: Contents::Items,
    table: Some(TableFormat {
        standard_header: None,
        headers: &[&["handle|url_handle", "title", "image_src|product_image_url"]],
        groups_rows: true,
        allows_repeated_columns: false,
        read,
    }),
    document: None,
};

// Each column has an older name and a current one.
const HANDLE: &[&str] = &["handle", "url_handle"];
const PUBLISHED: &[&str] = &["published", "published_on_online_store"];
const SKU: &[&str] = &["variant_sku", "sku"];
const PRICE: &[&str] = &["variant_price", "price"];
const TRACKER: &[&str] = &["variant_inventory_tracker", "inventory_tracker"];
const QUANTITY: &[&str] = &["variant_inventory_qty", "inventory_quantity"];
const POLICY: &[&str] = &["variant_inventory_policy", "continue_selling_when_out_of_stock"];
const PRODUCT_PHOTO: &[&str] = &["image_src", "product_image_url"];
const VARIANT_PHOTO: &[&str] = &["variant_image", "variant_image_url"];
const TYPES: [&str; 3] = ["type", "product_category", "google_shopping_/_google_product_category"];
const OPTIONS: [[&str; 2]; 3] =
    [["option1_name", "option1_value"], ["option2_name", "option2_value"], ["option3_name", "option3_value"]];
const COLOUR: &[&str] =
    &["color", "colour", "colors", "colours", "farbe", "couleur", "colore", "kleur", "cor", "farve", "färg"];
const SIZE: &[&str] = &["size", "größe", "taille", "taglia", "talla", "maat"];

/// One handle's rows.
struct Product {
    first: Record,
    rows: Vec<Cells>,
    /// Whether the export has the column that says which variants' stock is tracked.
    has_trackers: bool,
}

fn read(table: Table, source: Source, _: &Products) -> Result<Entries> {
    let has_trackers = table.header.names.iter().any(|name| TRACKER.contains(&name.as_str()));
    let mut products = Vec::new();
    let mut index_of_handle = HashMap::new();
    let mut entries = Vec::new();
    for record in table.records() {
        let mut record = record?;
        let (handle, mut cells) = match record.take_keyed_cells(HANDLE) {
            Ok(row) => row,
            Err(reason) => {
                entries.push(source.reject(reason, &record));
                continue;
            }
        };
        // Every row is held in memory, and these are large and unused.
        cells.by_name.retain(|name, _| !matches!(name.as_str(), "body_(html)" | "description"));
        let index = *index_of_handle.entry(handle).or_insert(products.len());
        if index == products.len() {
            products.push(Product { first: record, rows: Vec::new(), has_trackers });
        }
        products[index].rows.push(cells);
    }
    let all = products.len();
    products.retain(|product| !product.is_left_out());
    if products.len() < all {
        entries.push(Entry::Note(format!("{}: drafts and gift cards left out: {}", source.name, all - products.len())));
    }
    if products.iter().any(|product| product.variants().any(|variant| product.stock(variant) == Ok(None))) {
        entries.push(Entry::Note(format!(
            "{}: some variants have no quantity, so their stock is left as it was",
            source.name
        )));
    }
    for product in &products {
        if product.main_row().get(&["title"]).is_none() {
            let reason = "no row of this handle that could be read has a title";
            entries.push(source.reject(reason.into(), &product.first));
            continue;
        }
        for (colour, variants) in product.colourways() {
            let id = Vec::from_iter(product.main_row().get(HANDLE).into_iter().chain(colour)).join(":");
            entries.push(source.entry(product.item(&id, colour, &variants, &source), &product.first, Some(&id)));
        }
    }
    Ok(buffered(entries))
}

impl Product {
    /// The row with the product's own fields, which a spreadsheet's sorting may have moved down.
    fn main_row(&self) -> &Cells {
        self.rows.iter().find(|row| row.get(&["title"]).is_some()).unwrap_or(&self.rows[0])
    }

    fn is_left_out(&self) -> bool {
        let main = self.main_row();
        // Exports from before there was a status show a draft as not published.
        let is_draft =
            main.is(&["status"], &["draft"]) || (main.get(&["status"]).is_none() && main.is(PUBLISHED, &["false"]));
        is_draft || main.is(&["gift_card"], &["true"])
    }

    /// The column with the values of the option that has one of these `names`.
    fn option(&self, names: &[&str]) -> Option<&'static str> {
        let is_it =
            |column| self.main_row().get(&[column]).is_some_and(|name| names.contains(&name.to_lowercase().as_str()));
        OPTIONS.into_iter().find(|[name, _]| is_it(name)).map(|[_, values]| values)
    }

    fn variants(&self) -> impl Iterator<Item = &Cells> {
        self.rows.iter().filter(|row| [&["option1_value"], PRICE, SKU].iter().any(|names| row.get(names).is_some()))
    }

    /// Whether it can be bought. `None` without a quantity, as in the export of a shop with several locations.
    fn stock(&self, variant: &Cells) -> Result<Option<bool>, String> {
        let is_untracked = self.has_trackers && variant.get(TRACKER).is_none();
        if is_untracked || variant.is(POLICY, &["continue", "true"]) {
            return Ok(Some(true));
        }
        let Some(quantity) = variant.get(QUANTITY) else { return Ok(None) };
        let left = quantity.trim_start_matches('\'').replace(',', ".").parse::<f64>();
        left.map(|left| Some(left > 0.0)).map_err(|_| format!("quantity: got {quantity:?}, expected a number"))
    }

    /// The variants, grouped by colour. Each group becomes an item.
    fn colourways(&self) -> Vec<(Option<&str>, Vec<&Cells>)> {
        let column = self.option(COLOUR);
        let mut colourways = Vec::<(Option<&str>, Vec<_>)>::new();
        for variant in self.variants() {
            let colour = column.and_then(|column| variant.get(&[column]));
            match colourways.iter_mut().find(|(known, _)| *known == colour) {
                Some((_, variants)) => variants.push(variant),
                None => colourways.push((colour, vec![variant])),
            }
        }
        if colourways.is_empty() { vec![(None, vec![self.main_row()])] } else { colourways }
    }

    /// A variant's own photo, or one whose alt text names the colour, or else the product's first.
    ///
    /// A product that has no colours prefers its first photo to a variant's.
    fn photo<'a>(&'a self, colour: Option<&str>, variants: &[&'a Cells]) -> Option<&'a str> {
        let of_variant = variants.iter().find_map(|variant| variant.get(VARIANT_PHOTO));
        match colour {
            Some(colour) => of_variant.or_else(|| self.photo_described_as(colour)).or_else(|| self.first_photo()),
            None => self.first_photo().or(of_variant),
        }
    }

    fn photo_rows(&self) -> impl Iterator<Item = &Cells> {
        self.rows.iter().filter(|row| row.get(PRODUCT_PHOTO).is_some())
    }

    fn first_photo(&self) -> Option<&str> {
        self.photo_rows().min_by_key(|row| !row.is(&["image_position"], &["1"]))?.get(PRODUCT_PHOTO)
    }

    fn photo_described_as(&self, colour: &str) -> Option<&str> {
        let colour = colour.to_lowercase();
        let names_colour = |alt: &str| alt.to_lowercase().contains(&colour);
        self.photo_rows().find(|row| row.get(&["image_alt_text"]).is_some_and(names_colour))?.get(PRODUCT_PHOTO)
    }

    fn item(&self, id: &str, colour: Option<&str>, variants: &[&Cells], source: &Source) -> Result<Event, String> {
        let main = self.main_row();
        let mut in_stock = Vec::new();
        let mut has_known_stock = false;
        for &variant in variants {
            let stock = self.stock(variant)?;
            has_known_stock |= stock == Some(true);
            if stock != Some(false) {
                in_stock.push(variant);
            }
        }
        let is_stock_unknown = !in_stock.is_empty() && !has_known_stock;
        let priced = if in_stock.is_empty() { variants } else { &in_stock };
        let prices = priced
            .iter()
            .filter_map(|variant| variant.amount(PRICE, true).transpose())
            .collect::<Result<Vec<_>, _>>()?;
        let sizes = Vec::from_iter(in_stock.iter().filter_map(|variant| variant.get(&[self.option(SIZE)?])));
        // Shopify writes an apostrophe before a code, so that a spreadsheet keeps its zeros.
        let skus =
            Vec::from_iter(variants.iter().filter_map(|variant| Some(variant.get(SKU)?.trim_start_matches('\''))));
        let tags = main.get(&["tags"]).unwrap_or_default().split(',').map(str::trim).filter(|tag| !tag.is_empty());
        let text = ItemText {
            types: TYPES.iter().filter_map(|name| main.get(&[name])).collect(),
            title: main.get(&["title"]).unwrap_or(id),
            tags: tags.collect(),
        };
        let mut attributes = Attributes::from_iter(
            [
                ("title", json!(text.title)),
                ("brand", json!(main.get(&["vendor"]))),
                ("type", json!(main.get(&["type"]))),
                ("color", json!(colour)),
                ("group", json!(main.get(HANDLE))),
                ("gender", json!(main.get(&["google_shopping_/_gender"]))),
                ("age_group", json!(main.get(&["google_shopping_/_age_group"]))),
                ("price", json!(prices.into_iter().reduce(f64::min))),
                ("in_stock", json!((!is_stock_unknown).then_some(!in_stock.is_empty()))),
                ("size", json!(sizes)),
                ("sku", json!(skus)),
                ("tags", json!(text.tags)),
            ]
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name.to_owned(), value)),
        );
        text.infer_wearer(&mut attributes);
        let is_active = !main.is(&["status"], &["archived", "unlisted"]) && !main.is(PUBLISHED, &["false"]);
        let photo = self.photo(colour, variants).ok_or_else(|| format!("{:?} has no photo", text.title))?;
        let mut event = upsert(id, &text, &source.rules, photo, Some(is_active), attributes)?;
        // `size` lists the sizes in stock. Without quantities, the sizes that the catalog has are the better guess.
        if is_stock_unknown && let Event::ItemUpsert(upsert) = &mut event {
            upsert.keep.push("size".to_owned());
        }
        Ok(event)
    }
}
