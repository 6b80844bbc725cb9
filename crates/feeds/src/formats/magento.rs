//! Magento's and Adobe Commerce's product export: a row for each SKU, and one more for each store view that changes it.
//!
//! A configurable product lists the simple ones that are its variants.

use std::collections::{HashMap, HashSet};

use super::{Contents, Format, TableFormat};
use crate::product::{Export, Offer, Options, Product, Stock, Variant};
use crate::source::Source;
use crate::table::{Cells, RowGroup, Table, split_escaped};
use crate::{Entries, Entry, KnownItems, Result};

pub const FORMAT: Format = Format {
    name: "a Magento export",
    contents: Contents::Items,
    table: Some(TableFormat {
        standard_header: None,
        headers: &[&[
            "sku",
            "product_type",
            "base_image|small_image",
            "store_view_code|attribute_set_code|product_online",
        ]],
        groups_rows: true,
        allows_repeated_columns: true,
        read,
    }),
    document: None,
};

const CROSS_SELLS: &[&str] = &["crosssell_skus"];

struct Reader<'a> {
    source: &'a Source,
    by_sku: HashMap<&'a str, &'a Cells>,
    has_cross_sells: bool,
}

fn read(table: Table, mut source: Source, known: &KnownItems) -> Result<Entries> {
    let mut export = Export::default();
    if source.shop.photo_base.is_none() {
        let media = |shop| format!("{}/media/catalog/product", str::trim_end_matches(shop, '/')).parse().ok();
        source.shop.photo_base = source.shop.url.as_ref().and_then(|shop| media(shop.as_str()));
    }
    if source.shop.photo_base.is_none() {
        let advice = "To fetch them from the shop, add --shop-url or --photo-base";
        export.entries.push(Entry::Note(format!("{}: its photos are looked for beside it. {advice}", source.name)));
    }
    let has_cross_sells = table.header.column(CROSS_SELLS).is_some();
    let groups = table.groups(&["sku"], &source, &mut export.entries)?;
    let by_sku = groups.iter().map(|group| (group.key.as_str(), default_row(group))).collect();
    let reader = Reader { source: &source, by_sku, has_cross_sells };
    let variations = Vec::from_iter(groups.iter().map(|group| variations(default_row(group))));
    let children: HashSet<_> = variations.iter().flatten().filter_map(sku_of).collect();

    let mut not_goods = 0;
    let mut products = Vec::new();
    for (group, variations) in groups.iter().zip(&variations) {
        let cells = default_row(group);
        let is_goods =
            cells.is(&["product_type"], &["simple", "configurable"]) || cells.get(&["product_type"]).is_none();
        let is_child = children.contains(group.key.as_str());
        not_goods += usize::from(!is_goods && !is_child);
        products.push((is_goods && !is_child).then(|| reader.product(&group.key, cells, variations)));
    }
    drop(variations);
    for (group, product) in groups.into_iter().zip(products) {
        match product {
            Some(Ok(product)) => export.products.push(Product { record: group.first, ..product }),
            Some(Err(reason)) => export.entries.push(source.reject(reason, &group.first)),
            None => {}
        }
    }
    export.entries.extend(Entry::left_out("bundles, gift cards, and grouped and virtual products", not_goods));
    Ok(export.into_entries(source, known))
}

fn default_row(group: &RowGroup) -> &Cells {
    group.rows.iter().find(|row| row.get(&["store_view_code"]).is_none()).unwrap_or(&group.rows[0])
}

/// Reads `size=S,material=Wool|Cotton`. A value may be in quotes, and may hold commas.
fn attributes(text: &str) -> Options<'_> {
    let mut attributes = Vec::<(&str, String)>::new();
    for part in text.split(',') {
        let is_code = |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        match (part.split_once('='), attributes.last_mut()) {
            (Some((name, value)), _) if is_code(name.trim()) => attributes.push((name.trim(), value.to_owned())),
            (_, Some((_, value))) => value.extend([",", part]),
            (_, None) => {}
        }
    }
    let values = |text: &str| text.split('|').map(|value| value.trim().trim_matches('"').to_owned()).collect();
    Options(
        attributes.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| (name, values(&text))).collect(),
    )
}

fn variations(cells: &Cells) -> Vec<Options<'_>> {
    cells.get(&["configurable_variations"]).map(|all| all.split('|').map(attributes).collect()).unwrap_or_default()
}

fn sku_of<'a>(variation: &'a Options) -> Option<&'a str> {
    variation.0.iter().find(|(name, _)| *name == "sku")?.1.first().map(String::as_str)
}

/// Those in `additional_attributes`, and those that an import file has as columns.
fn own_attributes(cells: &Cells) -> Options<'_> {
    let mut all = attributes(cells.get(&["additional_attributes"]).unwrap_or_default());
    for name in ["color", "size", "gender", "manufacturer"] {
        all.0.extend(cells.get(&[name]).map(|_| (name, cells.list(&[name], &['|']))));
    }
    all
}

fn photo(cells: &Cells) -> Option<String> {
    let mut photos = ["base_image", "small_image", "thumbnail_image"].into_iter().filter_map(|name| cells.get(&[name]));
    photos.find(|path| *path != "no_selection").map(|path| path.trim_start_matches('/').to_owned())
}

fn is_enabled(cells: &Cells) -> bool {
    !cells.is(&["product_online"], &["0", "2"])
}

impl Reader<'_> {
    fn product(&self, sku: &str, cells: &Cells, variations: &[Options]) -> Result<Product, String> {
        let attributes = own_attributes(cells);
        let mut variants = Vec::new();
        for variation in variations {
            let child_sku = sku_of(variation).ok_or("configurable_variations: one of them has no sku")?;
            variants.push(self.variant(child_sku, variation, cells));
        }
        if variants.is_empty() {
            variants.push(self.variant(sku, &attributes, cells));
        }
        let paths = split_escaped(&cells.get(&["categories"]).unwrap_or_default().replace('|', ","), ',');
        let mut product = Product {
            key: sku.to_owned(),
            first_id_is_key: variations.is_empty(),
            names: vec![sku.to_owned()],
            handle: cells.text(&["url_key"]),
            title: cells.require(&["name"])?.replace("&amp;", "&").replace("&trade;", "™").replace("&reg;", "®"),
            collections: paths.iter().map(|path| split_escaped(path, '/').join(" > ")).collect(),
            url: cells.get(&["url_key"]).map(|key| format!("/{key}.html")),
            is_active: is_enabled(cells) && !cells.is(&["visibility"], &["not visible individually"]),
            photos: Vec::from_iter(photo(cells).map(Into::into)),
            variants,
            pairings: self.has_cross_sells.then(|| cells.list(CROSS_SELLS, &[',', '|'])),
            ..Product::default()
        };
        attributes.describe(&mut product);
        Ok(product)
    }

    fn variant(&self, sku: &str, options: &Options, parent: &Cells) -> Variant {
        let own = self.by_sku.get(sku).copied();
        let stock = match own {
            _ if parent.is(&["is_in_stock"], &["0"]) => Ok(Stock::SoldOut),
            None => Ok(Stock::Unknown),
            Some(own) if !is_enabled(own) && is_enabled(parent) => Ok(Stock::SoldOut),
            Some(own) => own.signed_number(&["is_in_stock", "qty"]).map(Stock::of_quantity),
        };
        Variant {
            id: Some(sku.to_owned()),
            sku: Some(sku.to_owned()),
            colour: options.colour(),
            sizes: options.sizes(),
            photo: own.and_then(photo),
            url: None,
            offer: Offer::new(self.price(own.unwrap_or(parent)), stock),
        }
    }

    fn price(&self, cells: &Cells) -> Result<Option<f64>, String> {
        let start = cells.get(&["special_price_from_date"]);
        let is_on_sale = self.source.sale_lasts(start, cells.get(&["special_price_to_date"]));
        cells.amount(if is_on_sale { &["special_price", "price"] } else { &["price"] }, true)
    }
}
