//! The step that all shop systems' exports share: from products and their variants to colourways and pairings.

mod colourway;
mod groups;
mod options;
mod pairings;

pub use self::options::{Options, is_colour_option, is_size_option, place_of};
pub use self::pairings::PAIRING_PREFIX;
use crate::classify::{ItemText, Wearer};
use crate::source::Source;
use crate::table::Record;
use crate::{Entries, Entry, KnownItems};

/// A product as its shop system has it. Each of its colourways becomes an item.
#[derive(Default)]
pub struct Product {
    /// Where it is in the file.
    pub record: Record,
    /// An item's id is this, then `:` and the colour.
    pub key: String,
    /// Whether the first colourway's id is the key alone.
    pub first_id_is_key: bool,
    /// Its name in the shop's links.
    pub handle: Option<String>,
    pub title: String,
    pub brand: Option<String>,
    pub product_type: Option<String>,
    pub taxonomy: Vec<String>,
    pub collections: Vec<String>,
    pub tags: Vec<String>,
    pub gender: Option<String>,
    pub age_group: Option<String>,
    pub url: Option<String>,
    pub is_active: bool,
    /// The main one first.
    pub photos: Vec<Photo>,
    pub variants: Vec<Variant>,
    /// The names of the products that the shop offers with it. `None` if the file has no such column.
    pub pairings: Option<Vec<String>>,
    /// The names by which pairings refer to it, beside its variants' SKUs.
    pub names: Vec<String>,
}

pub struct Photo {
    pub location: String,
    pub alt_text: Option<String>,
}

impl From<String> for Photo {
    fn from(location: String) -> Self {
        Self { location, alt_text: None }
    }
}

#[derive(Default)]
pub struct Variant {
    /// What the shop's cart takes.
    pub id: Option<String>,
    pub sku: Option<String>,
    pub colour: Option<String>,
    /// Several if the shop does not track them one by one.
    pub sizes: Vec<String>,
    pub photo: Option<String>,
    /// A link that opens the product's page with this variant chosen.
    pub url: Option<String>,
    pub offer: Offer,
}

/// A variant's price and stock, or why they cannot be read.
pub struct Offer(Result<(Option<f64>, Stock), String>);

impl Offer {
    pub fn new(price: Result<Option<f64>, String>, stock: Result<Stock, String>) -> Self {
        Self(price.and_then(|price| Ok((price, stock?))))
    }
}

impl Default for Offer {
    fn default() -> Self {
        Self(Ok((None, Stock::Unknown)))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stock {
    Unknown,
    SoldOut,
    Available,
    /// It is not tracked, or may be oversold, so that no quantity changes it.
    Unlimited,
}

impl From<Option<bool>> for Stock {
    fn from(is_in_stock: Option<bool>) -> Self {
        match is_in_stock {
            None => Self::Unknown,
            Some(false) => Self::SoldOut,
            Some(true) => Self::Available,
        }
    }
}

impl Stock {
    pub fn of_quantity(quantity: Option<f64>) -> Self {
        quantity.map(|left| left > 0.0).into()
    }
}

impl Product {
    fn text(&self) -> ItemText<'_> {
        fn borrowed(texts: &[String]) -> Vec<&str> {
            texts.iter().map(String::as_str).collect()
        }
        ItemText {
            title: &self.title,
            brand: self.brand.as_deref(),
            colours: Vec::from_iter(self.variants.first().and_then(|variant| variant.colour.as_deref())),
            product_type: self.product_type.as_deref(),
            taxonomy: borrowed(&self.taxonomy),
            collections: borrowed(&self.collections),
            tags: borrowed(&self.tags),
            sizes: self.variants.iter().flat_map(|variant| &variant.sizes).map(String::as_str).collect(),
            gender: self.gender.as_deref(),
            age_group: self.age_group.as_deref(),
        }
    }

    fn has_photo(&self) -> bool {
        !self.photos.is_empty() || self.variants.iter().any(|variant| variant.photo.is_some())
    }
}

/// All that a format has read from one file.
#[derive(Default)]
pub struct Export {
    pub products: Vec<Product>,
    /// Rejects and notes.
    pub entries: Vec<Entry>,
    /// The attributes that the shop's other files may give and this one may lack. Where it does, they are kept.
    pub partly_known: &'static [&'static str],
    /// Those that the other files may state and this one can only hint at. They are always kept.
    pub only_guessed: &'static [&'static str],
}

impl Export {
    pub fn into_entries(self, source: Source, known: &KnownItems) -> Entries {
        let Self { mut products, mut entries, partly_known, only_guessed } = self;
        let unseen = products.extract_if(.., |product| !product.is_active && !product.has_photo()).count();
        entries.extend(Entry::left_out("drafts and archived products with no photo", unseen));
        for product in products.iter_mut().filter(|product| product.variants.is_empty()) {
            product.variants.push(Variant::default());
        }
        let mut variants = products.iter().flat_map(|product| &product.variants);
        if variants.any(|variant| matches!(variant.offer.0, Ok((_, Stock::Unknown)))) {
            let note = "some variants have no quantity, so their stock is left as it was";
            entries.push(Entry::Note(format!("{}: {note}", source.name)));
        }
        let wearers: Vec<Wearer> = products.iter().map(|product| product.text().wearer()).collect();
        let groups = groups::of(&products, &wearers);
        let pairings = pairings::entries(&products, &source, known);
        let items = products.into_iter().zip(wearers).zip(groups).flat_map(move |((product, wearer), group)| {
            let category = product.text().category(&source.rules);
            let shared = colourway::Shared { category, wearer, group, partly_known, only_guessed, source: &source };
            Vec::from_iter(product.colourways().iter().map(|colourway| colourway.entry(&shared)))
        });
        Box::new(entries.into_iter().chain(items).chain(pairings).map(Ok))
    }
}
