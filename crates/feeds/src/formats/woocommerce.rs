//! WooCommerce's product export: a row for each product, and one for each variation, which names its parent.
//!
//! The header is in the language of the shop's admin, and the cells are the same in all.

use std::collections::{BTreeMap, HashMap};

use super::{Contents, Format, TableFormat};
use crate::product::{Export, Offer, Options, Product, Stock, Variant};
use crate::source::Source;
use crate::table::{Cells, Header, Record, Table, split_escaped};
use crate::{Entries, Entry, KnownItems, Result};

pub const FORMAT: Format = Format {
    name: "a WooCommerce export",
    contents: Contents::Items,
    table: Some(TableFormat {
        standard_header: None,
        headers: &[&[
            "type|typ|tipo",
            "name|nom|nombre|nome|naam",
            "published|veröffentlicht|publié|publicado|pubblicato|gepubliceerd",
            "images|bilder|imágenes|immagini|immagine|afbeeldingen|imagens",
        ]],
        groups_rows: true,
        allows_repeated_columns: true,
        read,
    }),
    document: None,
};

const TYPE: &[&str] = &["type", "typ", "tipo"];
const SKU: &[&str] = &["sku", "artikelnummer", "ugs", "cod", "ref"];
const NAME: &[&str] = &["name", "nom", "nombre", "nome", "naam"];
const PUBLISHED: &[&str] = &["published", "veröffentlicht", "publié", "publicado", "pubblicato", "gepubliceerd"];
const IMAGES: &[&str] = &["images", "bilder", "imágenes", "immagini", "immagine", "afbeeldingen", "imagens"];
const CATEGORIES: &[&str] =
    &["categories", "kategorien", "catégories", "categorías", "categorie", "categorieën", "categorias"];
const TAGS: &[&str] = &["tags", "schlagwörter", "étiquettes", "etiquetas", "tag"];
const BRANDS: &[&str] = &["brands", "marken", "marques", "marcas", "marchi", "merken"];
const PARENT: &[&str] = &["parent", "übergeordnetes_produkt", "superior", "genitore", "hoofd", "ascendente", "pai"];
const CROSS_SELLS: &[&str] = &[
    "cross-sells",
    "cross_sells",
    "cross-sells_(querverkäufe)",
    "ventes_croisées",
    "ventas_cruzadas",
    "cross-sell",
    "venda_cruzada",
];
#[rustfmt::skip]
const VISIBILITY: &[&str] = &["visibility_in_catalog", "visibility_in_catalogue", "sichtbarkeit_im_katalog",
    "visibilité_dans_le_catalogue", "visibilidad_en_el_catálogo", "visibilità_nel_catalogo", "zichtbaarheid_in_catalogus",
    "visibilidade_no_catálogo"];
#[rustfmt::skip]
const IN_STOCK: &[&str] = &["in_stock?", "vorrätig?", "en_stock_?", "en_stock?", "¿en_inventario?", "¿existencias?",
    "op_voorraad?", "em_estoque?", "em_stock?"];
#[rustfmt::skip]
const PRICE: &[&str] = &["regular_price", "regulärer_preis", "tarif_régulier", "precio_normal", "prezzo_di_listino",
    "reguliere_prijs", "preço", "preço_normal"];
#[rustfmt::skip]
const SALE_PRICE: &[&str] = &["sale_price", "angebotspreis", "tarif_promo", "precio_rebajado", "prezzo_in_offerta",
    "actieprijs", "preço_promocional"];
#[rustfmt::skip]
const SALE_START: &[&str] = &["date_sale_price_starts", "datum,_an_dem_angebotspreis_beginnt", "date_de_début_de_promo",
    "día_en_que_empieza_el_precio_rebajado", "data_di_partenza_del_prezzo_in_saldo", "startdatum_actieprijs"];
#[rustfmt::skip]
const SALE_END: &[&str] = &["date_sale_price_ends", "datum,_an_dem_angebotspreis_endet", "date_de_fin_de_promo",
    "día_en_que_termina_el_precio_rebajado", "data_in_cui_termina_l'offerta", "einddatum_actieprijs"];

struct Row {
    record: Record,
    cells: Cells,
}

impl Row {
    fn is(&self, wanted: &str) -> bool {
        self.cells.get(TYPE).unwrap_or_default().split(',').any(|name| name.trim().eq_ignore_ascii_case(wanted))
    }

    /// As the `Parent` and `Cross-sells` cells of other rows give them.
    fn names(&self) -> Vec<String> {
        let by_id = self.cells.get(&["id"]).map(|id| format!("id:{id}"));
        self.cells.code(SKU).map(str::to_owned).into_iter().chain(by_id).collect()
    }
}

struct Reader<'a> {
    source: &'a Source,
    /// The name's column and the values' column of each attribute.
    attributes: Vec<[String; 2]>,
    has_cross_sells: bool,
}

fn read(table: Table, source: Source, known: &KnownItems) -> Result<Entries> {
    let reader = Reader {
        source: &source,
        attributes: attribute_columns(&table.header),
        has_cross_sells: table.header.column(CROSS_SELLS).is_some(),
    };
    let mut export = Export::default();
    let mut parents = Vec::new();
    let mut variations = HashMap::<String, Vec<Row>>::new();
    for record in table.records() {
        let mut record = record?;
        let mut row = match record.take_cells() {
            Ok(cells) => Row { record, cells },
            Err(reason) => {
                export.entries.push(source.reject(reason, &record));
                continue;
            }
        };
        row.cells.drop_descriptions();
        match row.is("variation") {
            true => variations.entry(row.cells.code(PARENT).unwrap_or_default().to_owned()).or_default().push(row),
            false => parents.push(row),
        }
    }
    let mut not_goods = 0;
    for parent in parents {
        let mut own = Vec::from_iter(parent.names().iter().filter_map(|name| variations.remove(name)).flatten());
        own.sort_by_key(|row| row.record.line);
        if parent.is("grouped") || parent.is("virtual") {
            not_goods += 1;
            continue;
        }
        match reader.product(&parent, &own) {
            Ok(product) => export.products.push(Product { record: parent.record, ..product }),
            Err(reason) => export.entries.push(source.reject(reason, &parent.record)),
        }
    }
    // WooCommerce itself leaves these behind when a product is deleted.
    let orphans = variations.values().map(Vec::len).sum();
    export.entries.extend(Entry::left_out("variations whose parent is not in the file", orphans));
    export.entries.extend(Entry::left_out("grouped and virtual products", not_goods));
    Ok(export.into_entries(source, known))
}

/// Finds such columns as `Attribute 1 name` and `Valeur(s) de l’attribut 1`.
fn attribute_columns(header: &Header) -> Vec<[String; 2]> {
    let mut by_number = BTreeMap::<u32, [String; 2]>::new();
    for name in header.names.iter().filter(|name| !name.starts_with("meta")) {
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let part = [has(&["nam", "nom", "naam"]), has(&["val", "wert", "waarde"])].iter().position(|&is_it| is_it);
        if has(&["attribu", "atribu", "eigenschaft"])
            && let Some(part) = part
            && let Ok(number) = name.replace(|c: char| !c.is_ascii_digit(), "").parse()
        {
            by_number.entry(number).or_default()[part].clone_from(name);
        }
    }
    by_number.into_values().collect()
}

/// A cell that is 1 for yes. A spreadsheet may have made it `1.0` or `TRUE`.
fn flag(cells: &Cells, names: &[&str]) -> Result<Option<f64>, String> {
    match cells.get(names).map(str::to_lowercase).as_deref() {
        Some("true" | "backorder") => Ok(Some(1.0)),
        Some("false") => Ok(Some(0.0)),
        _ => cells.signed_number(names),
    }
}

fn list(cells: &Cells, names: &[&str]) -> Vec<String> {
    split_escaped(&cells.code(names).unwrap_or_default().replace("&amp;", "&"), ',')
}

impl Reader<'_> {
    fn product(&self, parent: &Row, variations: &[Row]) -> Result<Product, String> {
        let cells = &parent.cells;
        let options = self.options(cells);
        let mut variants = Vec::from_iter(variations.iter().map(|row| self.variation(&row.cells, &options)));
        if variants.is_empty() {
            variants.push(self.variant(cells, &options));
        }
        let mut product = Product {
            key: cells.code(&["id"]).or(cells.code(SKU)).ok_or("the row has neither an ID nor a SKU")?.to_owned(),
            first_id_is_key: variations.is_empty(),
            names: parent.names(),
            title: cells.require(NAME)?.replace("&amp;", "&"),
            brand: list(cells, BRANDS).into_iter().next(),
            collections: list(cells, CATEGORIES),
            tags: list(cells, TAGS),
            // WordPress redirects this to the product's own address, which the export does not have.
            url: cells.get(&["id"]).map(|id| format!("/?post_type=product&p={id}")),
            is_active: flag(cells, PUBLISHED)?.ok_or("the published cell is empty")? == 1.0
                && !cells.is(VISIBILITY, &["hidden"]),
            photos: list(cells, IMAGES).into_iter().map(Into::into).collect(),
            variants,
            pairings: self.has_cross_sells.then(|| list(cells, CROSS_SELLS)),
            ..Product::default()
        };
        options.describe(&mut product);
        Ok(product)
    }

    fn options<'a>(&self, cells: &'a Cells) -> Options<'a> {
        let option = |[name, values]: &[String; 2]| Some((cells.get(&[name])?, list(cells, &[values])));
        Options(self.attributes.iter().filter_map(option).collect())
    }

    /// An attribute with no value stands for any of the parent's.
    fn variation(&self, cells: &Cells, of_parent: &Options) -> Variant {
        let mut variant = self.variant(cells, &self.options(cells));
        variant.colour = variant.colour.or_else(|| of_parent.colour());
        if variant.sizes.is_empty() {
            variant.sizes = of_parent.sizes();
        }
        variant.photo = list(cells, IMAGES).into_iter().next();
        // A variation that is not enabled is private. That of a draft has -1.
        if flag(cells, PUBLISHED) == Ok(Some(0.0)) {
            variant.offer = Offer::new(self.price(cells), Ok(Stock::SoldOut));
        }
        variant
    }

    fn variant(&self, cells: &Cells, options: &Options) -> Variant {
        let stock = flag(cells, IN_STOCK).map(Stock::of_quantity);
        Variant {
            id: cells.text(&["id"]),
            sku: cells.code(SKU).map(str::to_owned),
            colour: options.colour(),
            sizes: options.sizes(),
            offer: Offer::new(self.price(cells), stock),
            ..Variant::default()
        }
    }

    fn price(&self, cells: &Cells) -> Result<Option<f64>, String> {
        let is_on_sale =
            cells.get(SALE_PRICE).is_some() && self.source.sale_lasts(cells.get(SALE_START), cells.get(SALE_END));
        cells.amount(if is_on_sale { SALE_PRICE } else { PRICE }, false)
    }
}
