//! What a dry run has found, in figures that a merchandiser can hold against the shop.

use std::collections::BTreeMap;
use std::fmt;

use goeswith_events::attributes::Traits;
use goeswith_events::{Attributes, Event, ItemUpsert, Kind, Rejected, Source};
use goeswith_feeds::PAIRING_PREFIX;

pub const TO_BE_GUESSED: &str = "(to be guessed)";
const WEARERS: [&str; 4] = ["women", "men", "unisex", "children"];
const MAX_REASONS: usize = 20;

#[derive(Default)]
pub struct Summary {
    /// A count for each of [`WEARERS`].
    by_category: BTreeMap<String, [usize; 4]>,
    counts: BTreeMap<Count, usize>,
    left_out: BTreeMap<String, usize>,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Count {
    CategoryFromShop,
    CategoryFromTitle,
    CategoryFromPhoto,
    NotWorn,
    NoGender,
    Inactive,
    SoldOut,
    StockUnknown,
    NoPrice,
    NoCurrency,
    NoLink,
    RelativeLink,
    NoVariant,
    Changes,
    Pairings,
    Orders,
    Outfits,
    Curation,
    Deletions,
}

impl Count {
    fn label(self) -> &'static str {
        match self {
            Self::CategoryFromShop => "have the category that the shop's own data or a rule gives",
            Self::CategoryFromTitle => "have a category guessed from the title or a tag, which the photo may correct",
            Self::CategoryFromPhoto => "will have their category guessed from the photo and the title",
            Self::NotWorn => "are not worn, and are on no default page",
            Self::NoGender => "name no gender, and count as unisex",
            Self::Inactive => "are inactive, such as drafts: they teach, and are never shown",
            Self::SoldOut => "are sold out",
            Self::StockUnknown => "have no stock in their own rows",
            Self::NoPrice => "have no price",
            Self::NoCurrency => "have a price with no currency: add --currency",
            Self::NoLink => "have no link",
            Self::RelativeLink => "have a link that works only on the shop's own site: add --shop-url",
            Self::NoVariant => "have no variant id for a cart",
            Self::Changes => "changes to items, such as stock from an inventory",
            Self::Pairings => "outfits from the shop's pairings",
            Self::Orders => "outfits from orders",
            Self::Outfits => "other outfits",
            Self::Curation => "rules that pin, block or boost",
            Self::Deletions => "deletions",
        }
    }
}

impl Summary {
    fn count(&mut self, count: Count) {
        *self.counts.entry(count).or_default() += 1;
    }

    pub fn add(&mut self, event: &Event) {
        match event {
            Event::ItemUpsert(item) => self.add_item(item),
            Event::ItemPatch(_) => self.count(Count::Changes),
            Event::OutfitUpsert(outfit) if outfit.source == Source::Order => self.count(Count::Orders),
            Event::OutfitUpsert(outfit) if outfit.id.as_str().starts_with(PAIRING_PREFIX) => {
                self.count(Count::Pairings)
            }
            Event::OutfitUpsert(_) => self.count(Count::Outfits),
            Event::CurationUpsert(_) => self.count(Count::Curation),
            Event::ItemDelete(_) | Event::OutfitDelete(_) | Event::CurationDelete(_) => self.count(Count::Deletions),
        }
    }

    fn add_item(&mut self, item: &ItemUpsert) {
        let none = Attributes::new();
        let attributes = item.attributes.as_ref().unwrap_or(&none);
        let traits = Traits::of(attributes);
        let wearer = match traits.gender.as_str() {
            _ if traits.age_group != "adult" => 3,
            "female" => 0,
            "male" => 1,
            _ => 2,
        };
        let category = item.category.as_ref().map_or(TO_BE_GUESSED, |category| category.as_str());
        self.by_category.entry(category.to_owned()).or_default()[wearer] += 1;
        self.count(match item.category_source {
            _ if item.category.is_none() => Count::CategoryFromPhoto,
            Some(source) if source.is_guess() => Count::CategoryFromTitle,
            _ => Count::CategoryFromShop,
        });
        if item.active == Some(false) {
            return self.count(Count::Inactive);
        }
        let has = |name| attributes.contains_key(name);
        let facts = [
            (item.kind == Some(Kind::NOT_APPAREL), Count::NotWorn),
            (!has("gender"), Count::NoGender),
            (!traits.in_stock, Count::SoldOut),
            (!has("in_stock"), Count::StockUnknown),
            (!has("price"), Count::NoPrice),
            (has("price") && !has("currency"), Count::NoCurrency),
            (!has("url"), Count::NoLink),
            (
                attributes.get("url").and_then(|url| url.as_str()).is_some_and(|url| url.starts_with('/')),
                Count::RelativeLink,
            ),
            (!has("variant"), Count::NoVariant),
        ];
        facts.into_iter().filter(|(holds, _)| *holds).for_each(|(_, count)| self.count(count));
    }

    pub fn add_left_out(&mut self, what: &str, count: usize) {
        *self.left_out.entry(what.to_owned()).or_default() += count;
    }

    /// Reasons that differ only in the values that they quote are counted together.
    pub fn add_reject(&mut self, reject: &Rejected) {
        let kind = format!("rejected: {}", Vec::from_iter(reject.reason.split('"').step_by(2)).join("…"));
        let has_room = self.left_out.len() < MAX_REASONS || self.left_out.contains_key(&kind);
        self.add_left_out(if has_room { &kind } else { "rejected for other reasons" }, 1);
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.by_category.is_empty() {
            let [women, men, unisex, children] = WEARERS;
            writeln!(out, "\n{:>8}  {:24}{women:>9}{men:>9}{unisex:>9}{children:>9}", "items", "category")?;
            let total = [0, 1, 2, 3].map(|wearer| self.by_category.values().map(|counts| counts[wearer]).sum());
            let rows = self.by_category.iter().map(|(category, counts)| (category.as_str(), *counts));
            for (category, counts @ [women, men, unisex, children]) in rows.chain([("(all)", total)]) {
                let items: usize = counts.iter().sum();
                writeln!(out, "{items:8}  {category:24}{women:9}{men:9}{unisex:9}{children:9}")?;
            }
        }
        writeln!(out)?;
        for (count, number) in &self.counts {
            writeln!(out, "{number:8}  {}", count.label())?;
        }
        writeln!(out, "\n{}", if self.left_out.is_empty() { "Nothing is left out." } else { "Left out:" })?;
        self.left_out.iter().try_for_each(|(what, count)| writeln!(out, "{count:8}  {what}"))
    }
}
