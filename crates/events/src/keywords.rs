//! The English words for garments.

use std::collections::HashMap;
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;

use crate::Kind;
use crate::colours::name_a_colour;

/// Goods that are not worn, though their names end in a word for a garment.
const NOT_WORN: &str = "teething ring,key ring,napkin ring,swim ring,stacking ring,table top,spinning top,sleeping bag,\
    tea bag,bin bag,bean bag,bottle cap,fish tank,water tank,milk pump,air pump,water slide,shoe tree,shoe horn,shoe lace";
/// After a word for a garment, as in "shoe care", these name something else.
const FOR_A_GARMENT: [&str; 7] = ["accessories", "care", "cleaner", "wax", "polish", "rack", "box"];
/// Brands, colours and fabrics that have a word for a garment in them.
const NOT_GARMENTS: &str = "pepe jean,tommy jean,klearmani jean,versace jean,guess jean,jean paul,\
    polo ralph,polo assn,o polo,en jean,de jean,di jean,in jean,bleu jean,blu jean,azul jean,jeans blau";
/// What follows these is not the product, as in "wax for boots".
const ENDS_OF_THE_HEAD: [&str; 8] = ["with", "for", "mit", "für", "avec", "pour", "con", "para"];

/// What one or two words stand for. `None` is for those that only seem to name a garment.
type Terms = HashMap<String, Option<Kind>>;

static KEYWORDS: LazyLock<Terms> = LazyLock::new(|| terms(false));
static KEYWORDS_AND_EXAMPLES: LazyLock<Terms> = LazyLock::new(|| terms(true));

fn terms(with_examples: bool) -> Terms {
    let mut terms = Terms::new();
    let mut add = |singular: &str, kind| {
        for ending in ["", "s", "es"] {
            terms.entry(format!("{singular}{ending}")).or_insert(kind);
        }
    };
    NOT_GARMENTS.split(',').for_each(|term| add(term, None));
    NOT_WORN.split(',').for_each(|term| add(term, Some(Kind::NOT_APPAREL)));
    for kind in Kind::all() {
        kind.keywords().for_each(|term| add(term, Some(kind)));
        if with_examples || kind == Kind::NOT_APPAREL {
            kind.examples().for_each(|term| add(term, Some(kind)));
        }
    }
    // In French these are dresses and jackets.
    terms.retain(|term, _| !matches!(term.as_str(), "robe" | "robes" | "vestes"));
    terms
}

/// The runs of letters and digits in `text`, in lower case.
pub fn words(text: &str) -> Vec<String> {
    text.to_lowercase().split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}

/// As [`words`], with each letter in its usual form, and with `&`, `/` and `>` as "and".
pub fn normalised_words(text: &str) -> Vec<String> {
    let text = text.replace(['&', '>', '/'], " and ");
    if text.is_ascii() { words(&text) } else { words(&String::from_iter(text.nfkc())) }
}

/// The built-in category of the garment that a product's name describes.
pub fn garment(name: &str) -> Option<&'static str> {
    head_of(name, &KEYWORDS).filter(|&kind| kind != Kind::NOT_APPAREL).map(|kind| kind.role().category())
}

/// The kind that a product's name describes. It knows more words than [`garment`] does.
pub fn kind(name: &str) -> Option<Kind> {
    head_of(name, &KEYWORDS_AND_EXAMPLES)
}

/// Every kind that a name such as "Hats & scarves" mentions.
pub fn kinds_in(name: &str) -> Vec<Kind> {
    let words = normalised_words(name);
    let mut kinds = Vec::new();
    let mut rest = words.as_slice();
    while let Some((kind, start)) = last_term(rest, &KEYWORDS_AND_EXAMPLES) {
        kinds.push(kind);
        rest = &rest[..start];
    }
    kinds
}

/// The `title` without the `others`, such as the item's brand and colour, whose words say nothing of what it is.
pub fn title_without<'a>(title: &str, others: impl IntoIterator<Item = &'a str>) -> String {
    let mut title = title.to_lowercase();
    for other in others.into_iter().filter(|other| !kinds_in(other).is_empty()) {
        title = title.replacen(&other.to_lowercase(), " ", 1);
    }
    title
}

/// The name is split into phrases at punctuation and at "in". The first phrase that has a keyword decides, and in it
/// the last keyword. So "shirt dress" and "dress with belt" are both dresses.
fn head_of(name: &str, terms: &Terms) -> Option<Kind> {
    let parts = name.split(" - ").flat_map(|part| part.split([',', '|', '–', '(']));
    let parts = Vec::from_iter(parts.map(normalised_words));
    if is_brand_model_and_colour(&parts) {
        return None;
    }
    for words in &parts {
        let head = words.split(|word| ENDS_OF_THE_HEAD.contains(&word.as_str())).next().unwrap_or_default();
        if let Some((kind, _)) = head.split(|word| word == "in").find_map(|phrase| last_term(phrase, terms)) {
            return Some(kind);
        }
    }
    None
}

/// As in "Top Step - K2210 - Jeans blue".
fn is_brand_model_and_colour(parts: &[Vec<String>]) -> bool {
    let is_code = |words: &[String]| words.len() <= 2 && words.iter().any(|word| word.contains(char::is_numeric));
    matches!(parts, [_, model, colour] if is_code(model) && name_a_colour(colour))
}

/// Also gives the place of the term's first word.
fn last_term(phrase: &[String], terms: &Terms) -> Option<(Kind, usize)> {
    let mut end = phrase.len();
    while end > 0 {
        let last = phrase[end - 1].as_str();
        // Two words before one, so that "bikini top" wins over "top".
        if let [.., before, _] = &phrase[..end] {
            match terms.get(&format!("{before} {last}")) {
                Some(Some(kind)) => return Some((*kind, end - 2)),
                None if FOR_A_GARMENT.contains(&last) && terms.contains_key(before) => {
                    return Some((Kind::NOT_APPAREL, end - 2));
                }
                None => {}
                Some(None) => {
                    end -= 2;
                    continue;
                }
            }
        }
        if let Some(Some(kind)) = terms.get(last) {
            return Some((*kind, end - 1));
        }
        end -= 1;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_head_of_a_name_says_what_it_is() {
        for (name, expected) in [
            ("Belted Shirt Dress", Some("dresses")),
            ("Dress shirt", Some("tops")),
            ("Midi dress with belt", Some("dresses")),
            ("Canvas High Tops", Some("shoes")),
            ("Short-sleeved T-Shirt - Boot print", Some("tops")),
            ("Ribbed bikini top", Some("swimwear")),
            ("Bootcut jeans", Some("bottoms")),
            ("Made in Italy loafers", Some("shoes")),
            ("Scented candle", None),
            ("Ｌｏａｆｅｒｓ", Some("shoes")),
            ("Wax for boots and shoes", None),
            ("Electric breast pumps", None),
            ("Shoe care", None),
            ("Shoes & accessories", Some("shoes")),
            ("Top Step - K2210 - Jeans blue", None),
            ("Norda - Bleu jeans", None),
            ("Shirt Pepe Jeans", Some("tops")),
            ("Veste en jean", None),
            ("Robe longue", None),
        ] {
            assert_eq!(garment(name), expected, "{name}");
        }
    }
}
