//! The English words for garments.

use crate::Kind;

/// The runs of letters and digits in `text`, in lower case.
pub fn words(text: &str) -> Vec<String> {
    text.to_lowercase().split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}

/// The built-in category of the garment that a product's name describes.
pub fn garment(name: &str) -> Option<&'static str> {
    let by_keyword = |term: &str| Kind::all().find(|kind| kind.keywords().any(|keyword| spells(term, keyword)));
    head_of(name, by_keyword).map(|kind| kind.role().category())
}

/// The kind that a product's name describes. It knows more words than [`garment`] does.
pub fn kind(name: &str) -> Option<Kind> {
    head_of(name, kind_of_term)
}

/// Every kind that a name such as "Hats & scarves" mentions.
pub fn kinds_in(name: &str) -> Vec<Kind> {
    let words = words(name);
    let mut kinds = Vec::new();
    let mut rest = words.as_slice();
    while let Some((kind, start)) = last_term(rest, kind_of_term) {
        kinds.push(kind);
        rest = &rest[..start];
    }
    kinds
}

fn kind_of_term(term: &str) -> Option<Kind> {
    // In French these are dresses and jackets.
    if matches!(term, "robe" | "robes" | "vestes") {
        return None;
    }
    Kind::all().find(|kind| kind.keywords().chain(kind.examples()).any(|keyword| spells(term, keyword)))
}

/// The name is split into phrases at punctuation and at "with", "in" and "for". The first phrase that has a keyword
/// decides, and in it the last keyword. So "shirt dress" and "dress with belt" are both dresses.
fn head_of(name: &str, look_up: fn(&str) -> Option<Kind>) -> Option<Kind> {
    for part in name.split(" - ").flat_map(|part| part.split([',', '|', '–', '('])) {
        let words = words(part);
        let mut phrases = words.split(|word| matches!(word.as_str(), "with" | "in" | "for"));
        if let Some((kind, _)) = phrases.find_map(|phrase| last_term(phrase, look_up)) {
            return Some(kind);
        }
    }
    None
}

/// Also gives the place of the term's first word.
fn last_term(phrase: &[String], look_up: fn(&str) -> Option<Kind>) -> Option<(Kind, usize)> {
    for end in (1..=phrase.len()).rev() {
        // Two words before one, so that "bikini top" wins over "top".
        for start in end.saturating_sub(2)..end {
            if let Some(kind) = look_up(&phrase[start..end].join(" ")) {
                return Some((kind, start));
            }
        }
    }
    None
}

/// In the singular or the plural.
fn spells(term: &str, keyword: &str) -> bool {
    matches!(term.strip_prefix(keyword), Some("" | "s" | "es"))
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
        ] {
            assert_eq!(garment(name), expected, "{name}");
        }
    }
}
