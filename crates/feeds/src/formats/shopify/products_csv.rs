//! Shopify's product export: a row for each variant or extra photo, with the product's own fields on its first.

use super::{OptionPlaces, keep_ids, variant_link};
use crate::classify::{is_age_field, is_gender_field};
use crate::formats::{Contents, Format, TableFormat};
use crate::product::{Export, Offer, Photo, Product, Stock, Variant};
use crate::source::Source;
use crate::table::{Cells, Header, RowGroup, Table};
use crate::{Entries, Entry, KnownItems, Result};

pub const FORMAT: Format = Format {
    name: "a Shopify product export",
    contents: Contents::ShopifyProducts,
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
const TAXONOMY: [&str; 3] =
    ["product_category", "standardized_product_type", "google_shopping_/_google_product_category"];
pub(super) const OPTION_NAMES: [&str; 3] = ["option1_name", "option2_name", "option3_name"];
pub(super) const OPTION_VALUES: [&str; 3] = ["option1_value", "option2_value", "option3_value"];
const OPTION_LINKS: [&str; 3] = ["option1_linked_to", "option2_linked_to", "option3_linked_to"];

/// The columns that differ from one shop to the next.
struct Columns {
    has_trackers: bool,
    gender: Vec<String>,
    age_group: Vec<String>,
    complementary: Vec<String>,
}

impl Columns {
    fn new(header: &Header) -> Self {
        // A metafield's column is its label in the shop's language, then `(product.metafields.namespace.key)`.
        let with_key = |is_wanted: fn(&str) -> bool| {
            let is_it = |name: &&String| {
                let is_extra = name.contains(".metafields.") || name.starts_with("google_shopping");
                is_extra && name.rsplit(['.', '/']).next().is_some_and(is_wanted)
            };
            header.names.iter().filter(is_it).cloned().collect()
        };
        Self {
            has_trackers: header.column(TRACKER).is_some(),
            gender: with_key(is_gender_field),
            age_group: with_key(is_age_field),
            complementary: with_key(|key| key == "complementary_products)"),
        }
    }

    /// The export of a shop with several locations has no quantities.
    fn stock(&self, variant: &Cells) -> Result<Stock, String> {
        let is_untracked = self.has_trackers && variant.get(TRACKER).is_none();
        if is_untracked || variant.is(POLICY, &["continue", "true"]) {
            return Ok(Stock::Unlimited);
        }
        variant.signed_number(QUANTITY).map(Stock::of_quantity)
    }
}

fn read(table: Table, source: Source, known: &KnownItems) -> Result<Entries> {
    let columns = Columns::new(&table.header);
    let mut export = Export { partly_known: &["variant", "variants", "variant_sizes"], ..Export::default() };
    let mut gift_cards = 0;
    for RowGroup { key, first, rows } in table.groups(HANDLE, &source, &mut export.entries)? {
        match rows.iter().find(|row| row.get(&["title"]).is_some()) {
            None => {
                let reason = "no row of this handle that could be read has a title";
                export.entries.push(source.reject(reason.into(), &first));
            }
            Some(main) if main.is(&["gift_card"], &["true"]) => gift_cards += 1,
            Some(main) => export.products.push(Product { record: first, ..product(&key, main, &rows, &columns) }),
        }
    }
    export.entries.extend(Entry::left_out("gift cards", gift_cards));
    export.products.iter_mut().for_each(|product| keep_ids(product, known));
    Ok(export.into_entries(source, known))
}

/// `main` is the row with the product's own fields.
fn product(handle: &str, main: &Cells, rows: &[Cells], columns: &Columns) -> Product {
    let [names, links] = [OPTION_NAMES, OPTION_LINKS].map(|all| all.map(|it| main.get(&[it]).unwrap_or_default()));
    let places = OptionPlaces::find(&names, &links);
    let variant = |row: &Cells| Variant {
        // Only the export apps have this column.
        id: row.code(&["variant_id"]).map(str::to_owned),
        url: row.code(&["variant_id"]).map(|id| variant_link(handle, id)),
        sku: row.code(SKU).map(str::to_owned),
        colour: places.colour.and_then(|at| row.text(&[OPTION_VALUES[at]])),
        sizes: Vec::from_iter(places.size.and_then(|at| row.text(&[OPTION_VALUES[at]]))),
        photo: row.text(VARIANT_PHOTO),
        offer: Offer::new(row.amount(PRICE, true), columns.stock(row)),
    };
    let is_variant = |row: &&Cells| [&["option1_value"], PRICE, SKU].iter().any(|names| row.get(names).is_some());
    let mut variants = Vec::from_iter(rows.iter().filter(is_variant).map(variant));
    if variants.is_empty() {
        variants.push(variant(main));
    }
    let first_of = |names: &[String]| names.iter().find_map(|name| main.text(&[name]));
    Product {
        title: main.text(&["title"]).unwrap_or_default(),
        brand: main.text(&["vendor"]),
        product_type: main.text(&["type", "custom_product_type"]),
        taxonomy: TAXONOMY.iter().filter_map(|name| main.text(&[name])).collect(),
        tags: main.list(&["tags"], &[',']),
        gender: first_of(&columns.gender),
        age_group: first_of(&columns.age_group),
        is_active: !main.is(&["status"], &["draft", "archived", "unlisted"]) && !main.is(PUBLISHED, &["false"]),
        photos: photos(rows),
        variants,
        pairings: columns.complementary.first().map(|name| main.list(&[name], &[';', ',', '\n'])),
        ..places.product(handle)
    }
}

fn photos(rows: &[Cells]) -> Vec<Photo> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|row| !row.is(&["image_position"], &["1"]));
    let photo =
        |row: &Cells| Some(Photo { location: row.text(PRODUCT_PHOTO)?, alt_text: row.text(&["image_alt_text"]) });
    rows.into_iter().filter_map(photo).collect()
}
