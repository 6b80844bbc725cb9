//! Wix Stores' product export: a product's row, and rows for its variants and photos, told apart by `fieldType`.
//!
//! Catalog V1 and V3 name some columns differently. In V1 a variant has a surcharge, and in V3 a price.

use super::{Contents, Format, TableFormat};
use crate::product::{Export, Offer, Options, Photo, Product, Stock, Variant};
use crate::source::Source;
use crate::table::{Cells, RowGroup, Table};
use crate::{Entries, KnownItems, Result};

pub const FORMAT: Format = Format {
    name: "a Wix export",
    contents: Contents::Items,
    table: Some(TableFormat {
        standard_header: None,
        headers: &[&["handleid|handle", "fieldtype", "name"]],
        groups_rows: true,
        allows_repeated_columns: true,
        read,
    }),
    document: None,
};

const MEDIA_STORE: &str = "https://static.wixstatic.com/media/";
const PHOTOS: &[&str] = &["productimageurl", "media"];
/// Each option's name, and its values in V1 and in V3.
const OPTIONS: [[&str; 3]; 6] = [
    ["productoptionname1", "productoptiondescription1", "productoptionchoices1"],
    ["productoptionname2", "productoptiondescription2", "productoptionchoices2"],
    ["productoptionname3", "productoptiondescription3", "productoptionchoices3"],
    ["productoptionname4", "productoptiondescription4", "productoptionchoices4"],
    ["productoptionname5", "productoptiondescription5", "productoptionchoices5"],
    ["productoptionname6", "productoptiondescription6", "productoptionchoices6"],
];

fn read(table: Table, source: Source, known: &KnownItems) -> Result<Entries> {
    let mut export = Export::default();
    for RowGroup { key, first, rows } in table.groups(&["handleid", "handle"], &source, &mut export.entries)? {
        match product(key, &rows) {
            Ok(product) => export.products.push(Product { record: first, ..product }),
            Err(reason) => export.entries.push(source.reject(reason, &first)),
        }
    }
    Ok(export.into_entries(source, known))
}

fn product(key: String, rows: &[Cells]) -> Result<Product, String> {
    let of_type = |wanted| rows.iter().filter(move |row| row.is(&["fieldtype"], &[wanted]));
    let main = of_type("product").next().ok_or("no row of this handle that could be read is a Product")?;
    let mut variants = Vec::from_iter(of_type("variant").map(|row| variant(row, main)));
    let has_variants = !variants.is_empty();
    if !has_variants {
        variants.push(variant(main, main));
    }
    let slugs = main.list(&["categoryslugs"], &[';']).into_iter().map(|slug| slug.replace('-', " "));
    Ok(Product {
        key,
        first_id_is_key: !has_variants,
        title: main.require(&["name"])?.to_owned(),
        brand: main.text(&["brand"]),
        collections: main.list(&["collection"], &[';']).into_iter().chain(slugs).collect(),
        is_active: !main.is(&["visible"], &["false"]),
        photos: [main].into_iter().chain(of_type("media")).flat_map(photos).collect(),
        variants,
        ..Product::default()
    })
}

fn photos(row: &Cells) -> impl Iterator<Item = Photo> {
    let mut names = row.list(PHOTOS, &[';']);
    // A video's name has no extension, or that of its own format.
    names.retain(|name| name.contains('.') && !name.ends_with(".mp4"));
    names.into_iter().map(|name| {
        let location = match name.strip_prefix("wix:image://v1/") {
            Some(path) => format!("{MEDIA_STORE}{}", path.split('/').next().unwrap_or(path)),
            None if name.contains("://") => name,
            None => format!("{MEDIA_STORE}{name}"),
        };
        Photo { location, alt_text: row.text(&["mediaalttext"]) }
    })
}

fn variant(row: &Cells, main: &Cells) -> Variant {
    let mut options = Options::default();
    for [name, values @ ..] in OPTIONS {
        let Some(name) = main.get(&[name]) else { continue };
        let values = row.list(&values, &[';']);
        // A swatch is written `#ff0000:Red`, whatever its option is called.
        let swatch = |value: &String| Some(value.strip_prefix('#')?.split_once(':')?.1.trim().to_owned());
        let swatches = Vec::from_iter(values.iter().filter_map(swatch));
        options.0.push(if swatches.is_empty() { (name, values) } else { ("colour", swatches) });
    }
    Variant {
        sku: row.code(&["sku"]).map(str::to_owned),
        colour: options.colour(),
        sizes: options.sizes(),
        offer: Offer::new(price(row, main), stock(row, main)),
        ..Variant::default()
    }
}

fn price(row: &Cells, main: &Cells) -> Result<Option<f64>, String> {
    let full = match (row.amount(&["price"], true)?, main.amount(&["price"], true)?) {
        (Some(own), _) => own,
        (None, Some(base)) => base + row.signed_number(&["surcharge"])?.unwrap_or(0.0),
        (None, None) => return Ok(None),
    };
    let discount = main.signed_number(&["discountvalue"])?.unwrap_or(0.0);
    let price =
        if main.is(&["discountmode"], &["percent"]) { full * (1.0 - discount / 100.0) } else { full - discount };
    Ok(Some((price * 100.0).round() / 100.0))
}

fn stock(row: &Cells, main: &Cells) -> Result<Stock, String> {
    let is_hidden_variant = row.is(&["visible"], &["false"]) && !main.is(&["visible"], &["false"]);
    if is_hidden_variant {
        return Ok(Stock::SoldOut);
    }
    let counted = if row.get(&["inventory"]).is_some() { row } else { main };
    if counted.is(&["inventory"], &["instock", "in_stock"]) || counted.is(&["preorderenabled"], &["true"]) {
        return Ok(Stock::Available);
    }
    if counted.is(&["inventory"], &["outofstock", "out_of_stock"]) {
        return Ok(Stock::SoldOut);
    }
    counted.signed_number(&["inventory"]).map(Stock::of_quantity)
}
