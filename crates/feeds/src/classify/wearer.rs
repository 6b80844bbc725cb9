//! Tells who wears an item, from words in the main European languages.

use std::collections::HashMap;
use std::ops::BitOr;
use std::sync::LazyLock;

use goeswith_events::Attributes;
use goeswith_events::attributes::Traits;
use goeswith_events::colours::is_colour;
use goeswith_events::keywords::{garment, normalised_words};

use super::{ItemText, google_numbers, taxonomy};

/// What words have said of the wearer.
#[derive(Clone, Copy, Default, PartialEq)]
struct Clues(u8);

const WOMEN: Clues = Clues(1);
const MEN: Clues = Clues(2);
const CHILDREN: Clues = Clues(4);
const ADULTS: Clues = Clues(8);
const UNISEX: Clues = Clues(WOMEN.0 | MEN.0);
const GIRLS: Clues = Clues(WOMEN.0 | CHILDREN.0);
const BOYS: Clues = Clues(MEN.0 | CHILDREN.0);

/// For each, the words that always count, and the ambiguous ones: "man-made", "baby blue", "the Nina dress".
#[rustfmt::skip]
const WORDS: [(Clues, &str, &str); 7] = [
    (WOMEN, "women womens woman womenswear ladies female damen frauen weiblich femme femmes féminin feminin mujer mujeres \
             femenino señora donna donne femminile mulher feminino feminina senhora dames vrouwen vrouwelijk damski damska \
             damskie kobieta kobiety damer kvinder kvinna naiset naisten dámské", "dame dam frau dama vrouw her"),
    (MEN, "men mens menswear male herren männer männlich mannlich maennlich homme hommes masculin hombre hombres masculino \
           masculina caballero uomo uomini maschile homem heren mannen mannelijk męski męska męskie mężczyzna herre mænd \
           miehet miesten pánské", "man mann herr manner him"),
    (UNISEX, "unisex unisexe unissexo unissex uniseks", "mixte"),
    (CHILDREN, "kids children childrens kidswear toddler toddlers infant infants newborn kinder neugeborene enfant \
                enfants bébé bébés bebé bebés niños infantil bambini neonato neonati criança crianças kinderen dzieci \
                dziecięce dziecięcy dziecięca børn lapset lasten \
                babygrow sleepsuit pelele ranita strampler babystrampler babybody grenouillère",
               "baby babies babys child kid kind bebe bebes barn youth"),
    (GIRLS, "mädchen maedchen fille filles fillette niña niñas bambina bambine neonata menina meninas meisjes dziewczęce \
             dziewczęca dziewczęcy piger", "girl girls madchen nina ninas meisje"),
    (BOYS, "jungen garçon niño menino meninos jongens chłopięce chłopięca chłopięcy drenge",
           "boy boys garçons garcon garcons nino ninos bambino jongen junge"),
    (ADULTS, "", "adult adults erwachsene adulte adultes adulto adultos adulti volwassenen dorośli teen teens"),
];
/// These begin compounds, as in "Damenjacke".
const PREFIXES: [(Clues, &[&str]); 5] = [
    (WOMEN, &["damen", "dames"]),
    (MEN, &["herren", "heren"]),
    (CHILDREN, &["kinder", "kleinkind", "babybekleid", "babykleid", "babykled"]),
    (GIRLS, &["mädchen", "meisjes"]),
    (BOYS, &["jungen", "jongens"]),
];
/// An ambiguous word counts after one of these, and in a tag such as `DEPT_BEBE`.
const INTRODUCTIONS: [&str; 10] = ["for", "für", "pour", "para", "per", "da", "voor", "dept", "department", "gender"];
/// A tag with one of these says who gets the item, or who buys it.
const GIFTS: [&str; 7] = ["gift", "geschenk", "cadeau", "regal", "kado", "prezent", "present"];
const GENDER_FIELDS: [&str; 11] = [
    "gender",
    "geschlecht",
    "zielgeschlecht",
    "genre",
    "sexe",
    "género",
    "genero",
    "sexo",
    "genere",
    "geslacht",
    "płeć",
];
const MONTHS: [&str; 11] =
    ["month", "months", "mths", "mo", "monate", "mois", "meses", "mes", "mesi", "maanden", "mnd"];
const YEARS: [&str; 14] =
    ["y", "yr", "yrs", "year", "years", "jahre", "an", "ans", "años", "anos", "anni", "jaar", "lat", "år"];

#[derive(Clone, Copy)]
struct Meaning {
    clues: Clues,
    is_ambiguous: bool,
}

static MEANINGS: LazyLock<HashMap<&str, Meaning>> = LazyLock::new(|| {
    let mut meanings = HashMap::new();
    for (clues, plain, ambiguous) in WORDS {
        meanings.extend(plain.split_whitespace().map(|word| (word, Meaning { clues, is_ambiguous: false })));
        meanings.extend(ambiguous.split_whitespace().map(|word| (word, Meaning { clues, is_ambiguous: true })));
    }
    meanings
});

impl BitOr for Clues {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Clues {
    fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    fn gender(self) -> Option<&'static str> {
        match (self.has(WOMEN), self.has(MEN)) {
            (false, false) => None,
            (true, false) => Some("female"),
            (false, true) => Some("male"),
            (true, true) => Some(Traits::UNISEX),
        }
    }

    fn in_all<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        texts.into_iter().flat_map(|text| text.split('>')).map(Self::in_name).fold(Self::default(), BitOr::bitor)
    }

    /// In a title, a tag or one level of a path.
    fn in_name(name: &str) -> Self {
        let words = normalised_words(name);
        let mut clues = Self::default();
        for (at, word) in words.iter().enumerate() {
            let Some(Meaning { clues: meant, is_ambiguous }) = meaning(word) else { continue };
            // "Azul bebé" is a colour.
            let is_a_shade = word.starts_with('b') && at > 0 && meant == CHILDREN && is_colour(&words[at - 1]);
            if !is_a_shade && (!is_ambiguous || is_meant(name, &words, at)) {
                clues = clues | meant;
            }
        }
        clues
    }

    /// In a field that is there to name the wearer, so that no word is ambiguous.
    fn in_field(value: &str) -> Self {
        let words = normalised_words(value);
        words.iter().filter_map(|word| meaning(word)).fold(Self::default(), |all, meaning| all | meaning.clues)
    }
}

fn meaning(word: &str) -> Option<Meaning> {
    if let Some(meaning) = MEANINGS.get(word) {
        return Some(*meaning);
    }
    let (clues, _) = PREFIXES.iter().find(|(_, prefixes)| prefixes.iter().any(|prefix| word.starts_with(prefix)))?;
    Some(Meaning { clues: *clues, is_ambiguous: false })
}

/// "Kinderjacke" says more.
pub fn names_only_a_wearer(word: &str) -> bool {
    MEANINGS.contains_key(word)
}

/// Whether the ambiguous word at `at` is about the wearer.
fn is_meant(name: &str, words: &[String], at: usize) -> bool {
    let word = words[at].as_str();
    let next = words.get(at + 1).map_or("", String::as_str);
    if words.iter().all(|other| other == "and" || other == "s" || MEANINGS.contains_key(other.as_str())) {
        return true;
    }
    if at > 0 && INTRODUCTIONS.contains(&words[at - 1].as_str()) {
        return !matches!(word, "her" | "him");
    }
    // At the start, it is the brand.
    if at > 0 && matches!(word, "bebe" | "bebes") {
        return true;
    }
    if at == 0 && matches!(word, "girl" | "girls" | "boy" | "boys") {
        let is_possessive = name.trim_start().get(word.len()..).is_some_and(|rest| rest.starts_with(['\'', '’']));
        return is_possessive || (word.ends_with('s') && words.len() == 2 && garment(next).is_some());
    }
    let is_baby_and_gender =
        |first: &str, second: &str| first == "baby" && matches!(second, "girl" | "girls" | "boy" | "boys");
    // A "baby tee" is a woman's.
    let is_for_a_baby = word == "baby" && (next == "clothing" || (garment(next).is_some() && !next.starts_with('t')));
    is_for_a_baby || is_baby_and_gender(word, next) || (at > 0 && is_baby_and_gender(&words[at - 1], word))
}

/// Whether most are by age or by height. A `6M` counts only beside a plainer one, since it is also a width of shoe.
fn are_childrens_sizes(sizes: &[&str]) -> bool {
    let is_plain = |size: &str| is_size_by_age(size) || is_size_by_height(size);
    let may_be_months = |size: &str| ["6m", "9m", "12m"].iter().any(|months| size.eq_ignore_ascii_case(months));
    let fitting = sizes.iter().filter(|size| is_plain(size) || may_be_months(size)).count();
    2 * fitting > sizes.len() && sizes.iter().any(|size| is_plain(size))
}

/// Such as `62/68`, in centimetres.
fn is_size_by_height(size: &str) -> bool {
    let heights = size.split_once(['/', '-']).and_then(|(low, high)| low.parse::<u32>().ok().zip(high.parse().ok()));
    heights.is_some_and(|(low, high): (u32, u32)| (56..=158).contains(&low) && low % 6 == 2 && high == low + 6)
}

/// Such as `3-6 meses`, `18M`, `2-3y` or `4T`.
fn is_size_by_age(size: &str) -> bool {
    let size = size.trim().to_lowercase();
    let Some(start_of_unit) = size.find(char::is_alphabetic) else { return false };
    let (figures, unit) = size.split_at(start_of_unit);
    let numbers = Vec::from_iter(figures.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse::<u32>().ok()));
    let Some(&first) = numbers.first() else { return false };
    let unit = unit.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    match unit {
        "m" if numbers.len() == 1 => matches!(first, 0 | 1 | 3 | 18 | 24),
        "m" => numbers.len() == 2 && first % 3 == 0 && first <= 24 && !figures.contains('.'),
        "t" => (2..=5).contains(&first),
        _ => MONTHS.contains(&unit) || (YEARS.contains(&unit) && first <= 16),
    }
}

/// Whether a metafield or an attribute with this `name` holds the gender.
pub fn is_gender_field(name: &str) -> bool {
    normalised_words(name).iter().any(|word| GENDER_FIELDS.contains(&word.as_str()))
}

pub fn is_age_field(name: &str) -> bool {
    matches!(normalised_words(name).concat().as_str(), "agegroup" | "altersgruppe" | "grupodeedad" | "leeftijdsgroep")
}

/// An item's `gender` and `age_group`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Wearer {
    gender: Option<String>,
    age_group: Option<String>,
}

impl Wearer {
    pub fn add_to(&self, attributes: &mut Attributes) {
        for (name, value) in [("gender", &self.gender), ("age_group", &self.age_group)] {
            attributes.extend(value.as_deref().map(|value| (name.to_owned(), value.into())));
        }
    }
}

impl ItemText<'_> {
    pub fn wearer(&self) -> Wearer {
        // A brand such as "Boy London" says nothing of the wearer.
        let is_misleading = |brand: &&str| Clues::in_field(brand) != Clues::in_name(brand);
        let title = self.brand.filter(is_misleading).map(|brand| self.title.replacen(brand, " ", 1));
        let paths = self.product_type.iter().chain(&self.taxonomy).chain(&self.collections).copied();
        let is_about_gifts =
            |text: &str| normalised_words(text).iter().any(|word| GIFTS.iter().any(|gift| word.starts_with(gift)));
        let by_tags = Clues::in_all(self.own_tags().filter(|tag| !is_about_gifts(tag)));
        let by_paths = Clues::in_all(paths.filter(|path| !is_about_gifts(path)));
        let title = title.as_deref().unwrap_or(self.title);
        let filed_under = by_tags | by_paths;
        // Under "Femme", a "chemise coupe garçon" is a woman's. A title of one word is a name, such as "Nina".
        let is_filed_for_adults = filed_under.gender().is_some() && !filed_under.has(CHILDREN);
        let is_a_name = MEANINGS.get(title.to_lowercase().as_str()).is_some_and(|meaning| meaning.is_ambiguous);
        let by_title = if is_filed_for_adults || is_a_name { Clues::default() } else { Clues::in_name(title) };
        let sources = [by_tags, by_paths, by_title];
        let stated = Clues::in_field(self.gender.unwrap_or_default());
        let gender = match self.gender {
            Some(gender) if Traits::is_known_gender(gender) => Some(gender),
            _ => [stated].iter().chain(&sources).find_map(|clues| clues.gender()),
        };
        let clues = sources.into_iter().fold(stated, BitOr::bitor);
        Wearer { gender: gender.map(str::to_owned), age_group: self.age_group(clues).map(str::to_owned) }
    }

    fn age_group(&self, clues: Clues) -> Option<&str> {
        if let Some(stated) = self.age_group {
            if ["newborn", "infant", "toddler", "kids", "adult"].iter().any(|known| stated.eq_ignore_ascii_case(known))
            {
                return Some(stated);
            }
            let meant = Clues::in_field(stated);
            if meant.has(ADULTS) {
                return Some("adult");
            }
            if meant.has(CHILDREN) || is_size_by_age(stated) {
                return Some("kids");
            }
        }
        let is_by_number =
            self.taxonomy.iter().filter_map(|text| taxonomy::number(text)).any(google_numbers::is_for_babies);
        (clues.has(CHILDREN) || is_by_number || are_childrens_sizes(&self.sizes)).then_some("kids")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wearer(text: ItemText) -> String {
        let Wearer { gender, age_group } = text.wearer();
        Vec::from_iter(gender.into_iter().chain(age_group)).join(" ")
    }

    #[test]
    fn a_wearer_is_told_from_titles_and_tags() {
        for (title, tags, expected) in [
            ("Shirt", vec!["Women"], "female"),
            ("Men's shirt", vec!["garments"], "male"),
            ("Shirt", vec!["men", "women"], "unisex"),
            ("Snow Man shirt", vec!["man-made", "gifts for him"], ""),
            ("Kid mohair cardigan", vec!["girls night out", "baby blue"], ""),
            ("Girls' party dress", vec![], "female kids"),
            ("Shirt", vec!["Boys"], "male kids"),
            ("Herrenhemd", vec![], "male"),
            ("Sweter damski", vec![], "female"),
            ("K2210", vec!["DEPT_GARCON"], "male kids"),
            ("Nina dress", vec![], ""),
            ("Vestido de nin\u{303}a", vec![], "female kids"),
            ("Body para bebe", vec![], "kids"),
            ("Blusa azul bebé", vec!["Mujer"], "female"),
            ("Baby tee", vec![], ""),
            ("Baby girl romper", vec![], "female kids"),
            ("Comme des Garçons shirt", vec![], ""),
            ("Barn jacket", vec![], ""),
            ("Pelele de algodón", vec![], "kids"),
            ("Chaqueta bebe", vec![], "kids"),
            ("Chemise coupe garçon", vec!["Femme"], "female"),
            ("Herrenhemd", vec!["Geschenke für Frauen", "Gifts for kids"], "male"),
            ("Nina", vec![], ""),
        ] {
            assert_eq!(wearer(ItemText { title, tags, ..ItemText::default() }), expected, "{title}");
        }
    }

    #[test]
    fn a_field_of_its_own_overrules_the_title() {
        for (gender, age_group, expected) in [
            ("weiblich", "erwachsene", "female adult"),
            ("female; male", "0-6-months", "unisex kids"),
            ("Female", "toddler", "Female toddler"),
            ("other", "all ages", "male kids"),
        ] {
            let text =
                ItemText { title: "Boys' top", gender: Some(gender), age_group: Some(age_group), ..Default::default() };
            assert_eq!(wearer(text), expected);
        }
    }

    #[test]
    fn sizes_by_age_are_a_childs() {
        for sizes in ["3-6 meses", "0/3M", "2-3y", "4 ans", "18 Monate", "3T", "6M,12M,18M", "62/68"] {
            assert!(are_childrens_sizes(&Vec::from_iter(sizes.split(','))), "{sizes}");
        }
        for sizes in ["M", "6M,9M", "6.5 M", "8-9 M", "38", "32T", "2XL", "36/38", "S,M,4 ans"] {
            assert!(!are_childrens_sizes(&Vec::from_iter(sizes.split(','))), "{sizes}");
        }
    }
}
