//! Tells which of a product's options are its colour and its size, by their names in the main European languages.

use goeswith_events::keywords::normalised_words;

use super::Product;
use crate::classify::{is_age_field, is_gender_field};

const COLOUR: &str = "color colour colors colours colorway colourway shade farbe farben couleur couleurs coloris colore \
    colori colores kleur kleuren cor cores farve färg farge väri kolor barva farba szín culoare boja spalva renk χρώμα цвет";
const SIZE: &str = "size sizes größe größen grösse groesse grosse taille tailles pointure grandeur taglia taglie misura \
    talla tallas talle tamaño tamanho número numero maat maten rozmiar storlek størrelse koko velikost veľkosť méret \
    mărime marime beden μέγεθος размер age âge edad età alter leeftijd";

/// `compounds` are the endings of words such as "Schuhgröße".
fn has_word(name: &str, list: &str, compounds: &[&str]) -> bool {
    let is_it = |word: &String| {
        list.split(' ').any(|known| known == word) || compounds.iter().any(|ending| word.ends_with(ending))
    };
    normalised_words(name).iter().any(is_it)
}

pub fn is_colour_option(name: &str) -> bool {
    has_word(name, COLOUR, &["farbe", "kleur"])
}

pub fn is_size_option(name: &str) -> bool {
    has_word(name, SIZE, &["größe", "grösse", "maat", "storlek"]) && !is_age_field(name)
}

/// Of several that fit, the shortest name counts: "Size" before "Model wears size".
pub fn place_of<'a>(names: impl Iterator<Item = &'a str>, is_wanted: fn(&str) -> bool) -> Option<usize> {
    names.enumerate().filter(|(_, name)| is_wanted(name)).min_by_key(|(_, name)| name.len()).map(|(at, _)| at)
}

/// Options or attributes, each with its name and its values.
#[derive(Default)]
pub struct Options<'a>(pub Vec<(&'a str, Vec<String>)>);

impl Options<'_> {
    fn values(&self, is_wanted: fn(&str) -> bool) -> &[String] {
        place_of(self.0.iter().map(|(name, _)| *name), is_wanted).map_or(&[], |at| &self.0[at].1)
    }

    /// `None` also for several, since they then have no photos or stock of their own.
    pub fn colour(&self) -> Option<String> {
        match self.values(is_colour_option) {
            [colour] => Some(colour.clone()),
            _ => None,
        }
    }

    pub fn sizes(&self) -> Vec<String> {
        self.values(is_size_option).to_vec()
    }

    /// Gives the `product` the wearer and the brand that are among them.
    pub fn describe(&self, product: &mut Product) {
        let joined = |values: &[String]| (!values.is_empty()).then(|| values.join(", "));
        product.gender = joined(self.values(is_gender_field));
        product.age_group = joined(self.values(is_age_field));
        let is_brand = |name: &str| has_word(name, "brand manufacturer marke marque marca merk", &[]);
        product.brand = product.brand.take().or_else(|| joined(self.values(is_brand)));
    }
}
