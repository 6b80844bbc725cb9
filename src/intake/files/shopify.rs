//! Shopify's product export: a row for each variant or extra photo, with the product's own fields on its first.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::table::{Cells, Record};
use super::{Entry, Source, upsert};
use crate::event::{Attributes, Event};
use crate::intake::clues::Clues;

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

pub(super) fn read(
    records: impl Iterator<Item = anyhow::Result<Record>>,
    columns: &[String],
    source: &Source,
) -> anyhow::Result<Vec<Entry>> {
    let has_trackers = columns.iter().any(|name| TRACKER.contains(&name.as_str()));
    let (mut products, mut places, mut entries) = (Vec::<Product>::new(), HashMap::new(), Vec::new());
    for record in records {
        let mut record = record?;
        let cells = std::mem::replace(&mut record.cells, Ok(Cells::default()));
        match cells.and_then(|cells| Ok((cells.require(HANDLE)?.to_owned(), cells))) {
            Ok((handle, mut cells)) => {
                cells.by_name.retain(|name, _| !matches!(name.as_str(), "body_(html)" | "description"));
                let place = *places.entry(handle).or_insert(products.len());
                products.extend((place == products.len()).then(|| Product {
                    first: record,
                    rows: Vec::new(),
                    has_trackers,
                }));
                products[place].rows.push(cells);
            }
            Err(reason) => entries.push(source.entry(Err(reason), &record, None)),
        }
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
        if product.own().get(&["title"]).is_none() {
            entries.push(source.entry(
                Err("no row of this handle that could be read has a title".into()),
                &product.first,
                None,
            ));
            continue;
        }
        for (colour, variants) in product.colourways() {
            let id = Vec::from_iter(product.own().get(HANDLE).into_iter().chain(colour)).join(":");
            entries.push(source.entry(product.item(&id, colour, &variants, source), &product.first, Some(&id)));
        }
    }
    Ok(entries)
}

impl Product {
    /// The row with the product's own fields, which a spreadsheet's sorting may have moved down.
    fn own(&self) -> &Cells {
        self.rows.iter().find(|row| row.get(&["title"]).is_some()).unwrap_or(&self.rows[0])
    }

    fn is_left_out(&self) -> bool {
        let own = self.own();
        // Exports from before there was a status show a draft as not published.
        let is_draft =
            own.is(&["status"], &["draft"]) || (own.get(&["status"]).is_none() && own.is(PUBLISHED, &["false"]));
        is_draft || own.is(&["gift_card"], &["true"])
    }

    /// The column with the values of the option that has one of these `names`.
    fn option(&self, names: &[&str]) -> Option<&'static str> {
        let is_it =
            |column| self.own().get(&[column]).is_some_and(|name| names.contains(&name.to_lowercase().as_str()));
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

    fn colourways(&self) -> Vec<(Option<&str>, Vec<&Cells>)> {
        let (mut colourways, column) = (Vec::<(Option<&str>, Vec<_>)>::new(), self.option(COLOUR));
        for variant in self.variants() {
            let colour = column.and_then(|column| variant.get(&[column]));
            match colourways.iter_mut().find(|(known, _)| *known == colour) {
                Some((_, variants)) => variants.push(variant),
                None => colourways.push((colour, vec![variant])),
            }
        }
        if colourways.is_empty() { vec![(None, vec![self.own()])] } else { colourways }
    }

    /// A colourway's own, or one that is described as of its colour, or else the product's first.
    fn photo<'a>(&'a self, colour: Option<&str>, variants: &[&'a Cells]) -> Option<&'a str> {
        let of_variants = || variants.iter().find_map(|variant| variant.get(VARIANT_PHOTO));
        let of_product = || self.rows.iter().filter(|row| row.get(PRODUCT_PHOTO).is_some());
        let first = || of_product().min_by_key(|row| !row.is(&["image_position"], &["1"]))?.get(PRODUCT_PHOTO);
        let Some(colour) = colour.map(str::to_lowercase) else { return first().or_else(of_variants) };
        let shows_it =
            |row: &&Cells| row.get(&["image_alt_text"]).is_some_and(|alt| alt.to_lowercase().contains(&colour));
        of_variants().or_else(|| of_product().find(shows_it)?.get(PRODUCT_PHOTO)).or_else(first)
    }

    fn item(&self, id: &str, colour: Option<&str>, variants: &[&Cells], source: &Source) -> Result<Event, String> {
        let own = self.own();
        let mut in_stock = Vec::new();
        let mut has_some = false;
        for &variant in variants {
            let stock = self.stock(variant)?;
            has_some |= stock == Some(true);
            if stock != Some(false) {
                in_stock.push(variant);
            }
        }
        let is_unknown = !in_stock.is_empty() && !has_some;
        let priced = if in_stock.is_empty() { variants } else { &in_stock };
        let prices = priced
            .iter()
            .filter_map(|variant| variant.amount(PRICE, true).transpose())
            .collect::<Result<Vec<_>, _>>()?;
        let sizes = Vec::from_iter(in_stock.iter().filter_map(|variant| variant.get(&[self.option(SIZE)?])));
        // Shopify writes an apostrophe before a code, so that a spreadsheet keeps its zeros.
        let skus =
            Vec::from_iter(variants.iter().filter_map(|variant| Some(variant.get(SKU)?.trim_start_matches('\''))));
        let tags = own.get(&["tags"]).unwrap_or_default().split(',').map(str::trim).filter(|tag| !tag.is_empty());
        let clues = Clues {
            types: TYPES.iter().filter_map(|name| own.get(&[name])).collect(),
            title: own.get(&["title"]).unwrap_or(id),
            tags: tags.collect(),
        };
        let mut attributes = Attributes::from_iter(
            [
                ("title", json!(clues.title)),
                ("brand", json!(own.get(&["vendor"]))),
                ("type", json!(own.get(&["type"]))),
                ("color", json!(colour)),
                ("group", json!(own.get(HANDLE))),
                ("gender", json!(own.get(&["google_shopping_/_gender"]))),
                ("age_group", json!(own.get(&["google_shopping_/_age_group"]))),
                ("price", json!(prices.into_iter().reduce(f64::min))),
                ("in_stock", json!((!is_unknown).then_some(!in_stock.is_empty()))),
                ("size", json!(sizes)),
                ("sku", json!(skus)),
                ("tags", json!(clues.tags)),
            ]
            .into_iter()
            .filter(|(_, value)| *value != Value::Null)
            .map(|(name, value)| (name.to_owned(), value)),
        );
        clues.add_wearer(&mut attributes);
        let is_active = !own.is(&["status"], &["archived", "unlisted"]) && !own.is(PUBLISHED, &["false"]);
        let photo = self.photo(colour, variants).ok_or_else(|| format!("{:?} has no photo", clues.title))?;
        let mut event = upsert(id, &clues.category(&source.rules)?, photo, Some(is_active), attributes)?;
        // Its sizes are those in stock, so these count only if none were known.
        if is_unknown && let Event::ItemUpsert(upsert) = &mut event {
            upsert.keep.push("size".to_owned());
        }
        Ok(event)
    }
}
