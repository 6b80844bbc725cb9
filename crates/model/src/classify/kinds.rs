//! Adds up, in log-odds, what the category, the type, the title and the photo say of each kind.

use goeswith_events::{Kind, Role, keywords};

use crate::vectors::{dot, normalised};

/// These turn a cosine with a kind's examples into log-odds.
const PHOTO_SCALE: f32 = 100.0;
const TITLE_SCALE: f32 = 40.0;
const CATEGORY_SCALE: f32 = 20.0;
/// No one vector can rule a kind out by more than this.
const MOST_AGAINST: f32 = 8.0;
/// For the kinds of a keyword's role, and again for its own kind.
const ROLE_KEYWORD: f32 = 3.0;
const KIND_KEYWORD: f32 = 2.0;
/// A category's name is as a rule broader than any kind.
const KIND_KEYWORD_IN_CATEGORY: f32 = 0.5;
/// A shirt and a pyjama shirt look alike, and most are shirts.
const AGAINST_RARE_KIND_IN_PHOTO: f32 = 2.0;
/// A category such as "shoes" may hold shoe polish, but that takes clear evidence.
const AGAINST_OTHER_GOODS_IN_GARMENT_CATEGORY: f32 = 7.0;

/// Words of a category's name that stand for more roles than any one kind does.
const BROAD_WORDS: [(&str, &[&str]); 8] = [
    ("accessories", &["accessories", "bags", "jewellery"]),
    ("suits", &["suits", "outerwear", "bottoms"]),
    ("swim", &["swimwear"]),
    ("intimate", INTIMATE),
    ("intimates", INTIMATE),
    ("lingerie", INTIMATE),
    ("underwear", INTIMATE),
    ("nightwear", INTIMATE),
];
const INTIMATE: &[&str] = &["underwear", "nightwear"];
const FILLER_WORDS: [&str; 8] = ["and", "women", "womens", "men", "mens", "kids", "s", "t"];

#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub text: &'a str,
    /// From SigLIP 2's text tower, if that is on.
    pub vector: Option<&'a [f32]>,
}

#[derive(Clone, Copy, Default)]
pub struct Evidence<'a> {
    /// Only if the shop gave it.
    pub category: Option<Text<'a>>,
    pub product_type: Option<Text<'a>>,
    pub title: Option<Text<'a>>,
    /// SigLIP 2's pooled vector.
    pub photo: Option<&'a [f32]>,
}

/// By default it goes by keywords alone.
#[derive(Default)]
pub struct KindClassifier {
    /// The unit vector of each example of each kind.
    examples: Vec<(Kind, Vec<f32>)>,
}

impl KindClassifier {
    /// The texts whose vectors [`Self::new`] takes.
    pub fn prompts() -> Vec<String> {
        Kind::all().flat_map(Kind::examples).map(|example| format!("a product photo of {example}.")).collect()
    }

    pub fn new(vectors: Vec<Vec<f32>>) -> Self {
        let kinds = Kind::all().flat_map(|kind| kind.examples().map(move |_| kind));
        Self { examples: kinds.zip(vectors.into_iter().map(normalised)).collect() }
    }

    pub fn reads_photos(&self) -> bool {
        !self.examples.is_empty()
    }

    /// `None` if nothing speaks for any kind.
    pub fn kind(&self, evidence: &Evidence) -> Option<Kind> {
        let mut odds = Odds(vec![0.0; Kind::all().count()]);
        if let Some(photo) = evidence.photo {
            self.add_vector(&mut odds, photo, PHOTO_SCALE);
            for kind in Kind::all().filter(|kind| !kind.role().is_everyday()) {
                odds.0[kind.index()] -= AGAINST_RARE_KIND_IN_PHOTO;
            }
        }
        for Text { text, vector } in [evidence.title, evidence.product_type].into_iter().flatten() {
            if let Some(vector) = vector {
                self.add_vector(&mut odds, vector, TITLE_SCALE);
            }
            odds.add_keywords(keywords::kind(text).as_slice(), KIND_KEYWORD);
        }
        let allowed = match evidence.category {
            Some(category) => self.add_category(&mut odds, category, evidence),
            None => Kind::all().collect(),
        };
        let of = |kind: &Kind| odds.0[kind.index()];
        let best = allowed.iter().rev().max_by(|a, b| of(a).total_cmp(&of(b)))?;
        (evidence.photo.is_some() || of(best) != 0.0).then_some(*best)
    }

    /// Returns the kinds that the category may hold.
    fn add_category(&self, odds: &mut Odds, Text { text, vector }: Text, evidence: &Evidence) -> Vec<Kind> {
        // In "Shoes > Socks", the last level counts.
        let name = text.rsplit('>').find(|level| !named_by(level).is_empty()).unwrap_or(text);
        let garments = keywords::kinds_in(name);
        odds.add_keywords(&garments, KIND_KEYWORD_IN_CATEGORY);
        let mut allowed = named_by(name);
        if allowed.is_empty() || !names_only_garments(name) {
            if let Some(vector) = vector {
                self.add_vector(odds, vector, CATEGORY_SCALE);
            }
            return Kind::all().collect();
        }
        if !garments.is_empty() {
            odds.0[Kind::NOT_APPAREL.index()] -= AGAINST_OTHER_GOODS_IN_GARMENT_CATEGORY;
        }
        // Shops file boxer shorts under "bottoms", and bikini tops under "Swimwear > Tops".
        let is_swim_or_intimate = |kind: &Kind| kind.role().is_main() && !kind.role().is_everyday();
        let paths = [Some(text), evidence.product_type.map(|path| path.text)];
        let parents = paths.into_iter().flatten().flat_map(|path| path.rsplit('>').skip(1));
        let by_parents = Vec::from_iter(parents.flat_map(named_by).filter(is_swim_or_intimate));
        let covers_the_same = |kind: &&Kind| garments.iter().any(|garment| garment.role().covers_as(kind.role()));
        odds.add_keywords(&Vec::from_iter(by_parents.iter().filter(covers_the_same).copied()), KIND_KEYWORD);
        allowed.extend(by_parents);
        allowed.extend(evidence.title.and_then(|title| keywords::kind(title.text)).filter(is_swim_or_intimate));
        allowed.push(Kind::NOT_APPAREL);
        allowed
    }

    fn add_vector(&self, odds: &mut Odds, vector: &[f32], scale: f32) {
        let vector = normalised(vector.to_vec());
        let mut cosines = vec![f32::MIN; odds.0.len()];
        for (kind, example) in &self.examples {
            cosines[kind.index()] = cosines[kind.index()].max(dot(&vector, example));
        }
        let best = cosines.iter().copied().fold(f32::MIN, f32::max);
        for (odds, cosine) in odds.0.iter_mut().zip(cosines) {
            *odds += (MOST_AGAINST + scale * (cosine - best)).max(0.0);
        }
    }
}

/// For each kind.
struct Odds(Vec<f32>);

impl Odds {
    fn add_keywords(&mut self, named: &[Kind], for_own_kind: f32) {
        for (kind, odds) in Kind::all().zip(&mut self.0) {
            let has_role = named.iter().any(|other| other.role() == kind.role());
            *odds += f32::from(has_role) * ROLE_KEYWORD + f32::from(named.contains(&kind)) * for_own_kind;
        }
    }
}

/// Only such a name limits the choice. "Top sellers", "Pulls & gilets" and "Knitwear" hold more than they seem to say.
fn names_only_garments(name: &str) -> bool {
    let is_garment = |word: &String| word != "knitwear" && !named_by(word).is_empty();
    keywords::words(name).iter().all(|word| is_garment(word) || FILLER_WORDS.contains(&word.as_str()))
}

/// The kinds of each built-in category that the name mentions.
fn named_by(name: &str) -> Vec<Kind> {
    let garments = keywords::kinds_in(name).into_iter().filter(|&kind| kind != Kind::NOT_APPAREL);
    let mut categories = Vec::from_iter(garments.map(|kind| kind.role().category()));
    for word in keywords::words(name) {
        categories.extend(BROAD_WORDS.iter().filter(|(broad, _)| *broad == word).flat_map(|(_, broad)| *broad));
    }
    let is_intimate = categories.iter().any(|category| INTIMATE.contains(category));
    let is_allowed = |role: Role| categories.contains(&role.category()) || (is_intimate && role == Role::Hosiery);
    Kind::all().filter(|kind| is_allowed(kind.role())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Option<Text<'_>> {
        (!text.is_empty()).then_some(Text { text, vector: None })
    }

    #[test]
    fn keywords_alone_tell_a_kind_within_what_the_category_allows() {
        for (category, title, expected) in [
            ("outerwear", "Wool blazer", Some("blazer")),
            ("Bottoms", "", Some("trousers")),
            ("dresses", "Midi skirt", Some("dress")),
            ("bottoms", "3-pack boxer shorts", Some("boxer shorts")),
            ("Swim & intimates", "Striped pyjama trousers", Some("pyjama bottoms")),
            ("Shoes > Socks", "", Some("socks")),
            ("shoes", "Candle", Some("shoes")),
            ("Home", "Scented candle", Some("not apparel")),
            ("Swimwear > Bottoms", "", Some("bikini bottoms")),
            ("Top sellers", "Straight jeans", Some("jeans")),
            ("Knitwear", "Knitted midi dress", Some("dress")),
            ("Apparel & Accessories > Clothing", "Wool coat", Some("coat")),
            ("accessories", "Feeding bottle", Some("not apparel")),
            ("Robes", "", None),
            ("accessories", "", None),
            ("c1", "The Amelia", None),
        ] {
            let evidence = Evidence { category: text(category), title: text(title), ..Evidence::default() };
            assert_eq!(KindClassifier::default().kind(&evidence).map(Kind::name), expected, "{category}: {title}");
        }
    }
}
