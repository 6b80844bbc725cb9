//! What there is to learn from: weighted pairs of encoded items, from the outfits.

use std::collections::{BTreeMap, HashMap};

use super::random::{Random, fixed_hash};
use crate::shop::{Class, ShopProfile, orders_beyond_chance};
use goeswith_events::attributes::Traits;
use goeswith_events::{Category, ItemId, Kind, Source, WearerRules};
use goeswith_events::{ItemSummary, Outfit};

/// A larger outfit counts for no more than one of this size, and yields pairs in proportion to its size.
const FULL_OUTFIT: usize = 10;
/// Orders may outweigh the curated looks only while those have fewer pairs than this.
const ORDER_WEIGHT_FLOOR: f32 = 1000.0;
const MAX_ORDER_PAIRS: usize = 2_000_000;
/// Items in no outfit, for the critic and the input statistics.
const MAX_UNPAIRED: usize = 8192;

/// Where an item belongs, for ever, by a hash of its id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Split {
    Training,
    /// Held out to choose settings.
    Tuning,
    /// Held out to compare models.
    Gate,
}

impl Split {
    pub fn of(id: &ItemId) -> Self {
        match fixed_hash(id.as_str()) % 10 {
            0 => Self::Tuning,
            1 => Self::Gate,
            _ => Self::Training,
        }
    }
}

pub struct Entry {
    pub id: ItemId,
    /// An index in [`TrainingSet::categories`].
    pub category: usize,
    pub kind: Option<Kind>,
    pub split: Split,
    pub traits: Traits,
    pub is_offered: bool,
}

/// Two indices in [`TrainingSet::items`], the lower first, of different categories.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub items: [u32; 2],
    pub weight: f32,
    pub source: Source,
}

impl Pair {
    /// Whether a stylist put the two in an outfit of a size that a person could wear.
    pub fn is_styled(&self) -> bool {
        self.source == Source::Curated && self.weight >= 1.0
    }
}

pub struct TrainingSet {
    pub categories: Vec<Category>,
    /// Sorted by category. All that are in a pair, and a sample of the rest.
    pub items: Vec<Entry>,
    pub pairs: Vec<Pair>,
    /// The outfits of a size that a person could wear: the curated ones, if there are any.
    pub looks: Vec<Vec<u32>>,
    pub encoded_items: usize,
    /// Those that the shop's profile is made from.
    profiled_outfits: Vec<(Vec<u32>, Source)>,
}

impl TrainingSet {
    pub fn new(mut encoded: Vec<ItemSummary>, outfits: &[Outfit]) -> Self {
        encoded.sort_by(|a, b| (&a.category, &a.id).cmp(&(&b.category, &b.id)));
        let indices: HashMap<&ItemId, u32> = encoded.iter().map(|item| &item.id).zip(0..).collect();
        let members = |outfit: &Outfit| Vec::from_iter(outfit.items.iter().filter_map(|id| indices.get(id).copied()));
        let outfits = Vec::from_iter(outfits.iter().map(|outfit| (members(outfit), outfit.source)));
        let mut pairs = weigh_pairs(&encoded, &outfits);

        let mut is_kept = vec![false; encoded.len()];
        pairs.iter().flat_map(|pair| pair.items).for_each(|item| is_kept[item as usize] = true);
        let unpaired = Vec::from_iter((0..encoded.len()).filter(|&item| !is_kept[item]));
        Random::new(0, "unpaired").sample(&unpaired, MAX_UNPAIRED).into_iter().for_each(|item| is_kept[item] = true);

        let mut categories = Vec::<Category>::new();
        let mut items = Vec::new();
        let mut new_indices = Vec::new();
        let encoded_items = encoded.len();
        for (ItemSummary { id, category, kind, traits, is_offered }, is_kept) in encoded.into_iter().zip(is_kept) {
            new_indices.push(is_kept.then_some(items.len() as u32));
            if is_kept {
                if categories.last() != Some(&category) {
                    categories.push(category);
                }
                items.push(Entry {
                    split: Split::of(&id),
                    id,
                    category: categories.len() - 1,
                    kind,
                    traits,
                    is_offered,
                });
            }
        }
        pairs.iter_mut().for_each(|pair| pair.items = pair.items.map(|item| new_indices[item as usize].expect("kept")));
        let wearable = || outfits.iter().filter(|(members, _)| (3..=FULL_OUTFIT).contains(&members.len()));
        let best_source = wearable().map(|(_, source)| *source).min();
        let looks = wearable().filter(|(_, source)| Some(*source) == best_source);
        let looks =
            looks.filter_map(|(members, _)| members.iter().map(|&item| new_indices[item as usize]).collect()).collect();
        let kept = |members: &[u32]| members.iter().filter_map(|&item| new_indices[item as usize]).collect();
        let profiled = ShopProfile::sample(outfits.iter().map(|(members, source)| (members.as_slice(), *source)));
        let profiled_outfits = profiled.into_iter().map(|(members, source)| (kept(members), source)).collect();
        Self { categories, items, pairs, looks, encoded_items, profiled_outfits }
    }

    pub fn item(&self, index: u32) -> &Entry {
        &self.items[index as usize]
    }

    pub fn category_of(&self, index: u32) -> &Category {
        &self.categories[self.item(index).category]
    }

    /// For a shop that offers the items at these `indices`. Its outfits have only the items whose split is `included`.
    pub fn profile(&self, indices: &[u32], included: impl Fn(Split) -> bool) -> ShopProfile {
        let class = |&index: &u32| Class::new(self.category_of(index), self.item(index).kind);
        let classes =
            |members: &[u32]| members.iter().filter(|&&index| included(self.item(index).split)).map(class).collect();
        let outfits = self.profiled_outfits.iter().map(|(members, source)| (classes(members), *source));
        ShopProfile::new(indices.iter().map(|index| (class(index), 1)), outfits)
    }

    /// The pairs among the items whose split is `included`.
    pub fn graph(&self, included: impl Fn(Split) -> bool) -> Graph {
        let mut partners = vec![Vec::new(); self.items.len()];
        for &Pair { items: [a, b], weight, .. } in &self.pairs {
            if included(self.item(a).split) && included(self.item(b).split) {
                partners[a as usize].push((b, weight));
                partners[b as usize].push((a, weight));
            }
        }
        partners.iter_mut().for_each(|partners| partners.sort_unstable_by_key(|&(other, _)| other));
        let mut members = vec![Vec::new(); self.categories.len()];
        let mut paired = vec![Vec::new(); self.categories.len()];
        for (index, item) in (0..).zip(&self.items).filter(|(_, item)| included(item.split)) {
            members[item.category].push(index);
            if !partners[index as usize].is_empty() {
                paired[item.category].push(index);
            }
        }
        Graph { partners, members, paired }
    }
}

pub struct Graph {
    /// For each item, its matches in order, and their weights.
    pub partners: Vec<Vec<(u32, f32)>>,
    /// For each category, its items.
    pub members: Vec<Vec<u32>>,
    /// For each category, its items that have a match.
    pub paired: Vec<Vec<u32>>,
}

impl Graph {
    pub fn is_paired(&self, item: u32) -> bool {
        !self.partners[item as usize].is_empty()
    }

    /// One of `negative_pool` that is no match of `query`, unless nearly all of them are.
    pub fn negative(&self, query: u32, negative_pool: &[u32], random: &mut Random) -> u32 {
        let is_match = |other: &u32| self.partners[query as usize].binary_search_by_key(other, |found| found.0).is_ok();
        let drawn = (0..8).map(|_| random.pick(negative_pool)).find(|other| !is_match(other));
        drawn.unwrap_or_else(|| random.pick(negative_pool))
    }

    /// Every pair in both directions: query, match and weight.
    pub fn directed_pairs(&self) -> impl Iterator<Item = (u32, u32, f32)> {
        (0..)
            .zip(&self.partners)
            .flat_map(|(query, matches)| matches.iter().map(move |&(other, weight)| (query, other, weight)))
    }
}

fn weigh_pairs(items: &[ItemSummary], outfits: &[(Vec<u32>, Source)]) -> Vec<Pair> {
    let mut curated = BTreeMap::<[u32; 2], f32>::new();
    let mut bought = HashMap::<[u32; 2], f32>::new();
    for (members, source) in outfits {
        for (pair, weight) in pairs_in(items, members) {
            let [a, b] = pair.map(|item| &items[item as usize]);
            match source {
                _ if a.category == b.category => {}
                // A look counts once, however often a stylist repeats it.
                Source::Curated => {
                    let known = curated.entry(pair).or_default();
                    *known = known.max(weight);
                }
                // One order may dress a whole family.
                Source::Order if !WearerRules::ALL.allow_pair(&a.traits, &b.traits) => {}
                Source::Order => *bought.entry(pair).or_default() += weight,
            }
        }
    }
    let mut orders = 0.0;
    let mut orders_of_item = vec![0.0; items.len()];
    for (members, _) in outfits.iter().filter(|(_, source)| *source == Source::Order) {
        orders += 1.0;
        members.iter().for_each(|&item| orders_of_item[item as usize] += 1.0);
    }
    bought.retain(|pair, times| {
        orders_beyond_chance(*times, pair.map(|item| orders_of_item[item as usize]), orders) > 0.0
    });
    let bought = bought.into_iter().filter(|(pair, _)| !curated.contains_key(pair));
    let mut bought = Vec::from_iter(bought.map(|(pair, times)| (pair, (1.0 + times).log2())));
    bought.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    bought.truncate(MAX_ORDER_PAIRS);
    let order_weight: f64 = bought.iter().map(|(_, weight)| f64::from(*weight)).sum();
    let scale = (curated.values().sum::<f32>().max(ORDER_WEIGHT_FLOOR) / order_weight as f32).min(1.0);

    let curated = curated.into_iter().map(|(items, weight)| Pair { items, weight, source: Source::Curated });
    curated
        .chain(bought.into_iter().map(|(items, weight)| Pair { items, weight: weight * scale, source: Source::Order }))
        .collect()
}

/// Every pair of a small outfit. In a large one, each item is paired with a few others.
fn pairs_in(items: &[ItemSummary], members: &[u32]) -> Vec<([u32; 2], f32)> {
    let size = members.len();
    let mut members = members.to_vec();
    if size > FULL_OUTFIT {
        members.sort_by_cached_key(|&item| fixed_hash(items[item as usize].id.as_str()));
    }
    let near = |first: usize| (first + 1..size.min(first + FULL_OUTFIT)).map(move |second| (first, second));
    let indices = Vec::from_iter((0..size).flat_map(near));
    let weight = ((FULL_OUTFIT * (FULL_OUTFIT - 1) / 2) as f32 / indices.len() as f32).min(1.0);
    indices.into_iter().map(|(a, b)| ([members[a].min(members[b]), members[a].max(members[b])], weight)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn id(number: usize) -> ItemId {
        ItemId::new(number.to_string()).unwrap()
    }

    fn item(number: usize, attributes: Value) -> ItemSummary {
        let category = Category::new(format!("c{}", number % 4)).unwrap();
        ItemSummary {
            id: id(number),
            category,
            kind: None,
            traits: Traits::of(attributes.as_object().unwrap()),
            is_offered: true,
        }
    }

    fn outfit(source: Source, items: impl IntoIterator<Item = usize>) -> Outfit {
        Outfit { items: items.into_iter().map(id).collect(), source }
    }

    fn weight(outfits: &[Outfit], source: Source) -> f32 {
        let set = TrainingSet::new((0..1000).map(|number| item(number, json!({}))).collect(), outfits);
        set.pairs.iter().filter(|pair| pair.source == source).map(|pair| pair.weight).sum()
    }

    #[test]
    fn only_pairs_of_encoded_items_across_categories_count_and_only_once() {
        let look = outfit(Source::Curated, [0, 1, 4, 5000]);
        assert_eq!(weight(&[look.clone(), look], Source::Curated), 2.0);
    }

    #[test]
    fn a_huge_basket_counts_as_one_large_outfit() {
        assert!((20.0..=45.0).contains(&weight(&[outfit(Source::Curated, 0..200)], Source::Curated)));
    }

    #[test]
    fn a_bag_that_is_in_every_order_teaches_nothing() {
        let orders = Vec::from_iter((0..200).map(|order| outfit(Source::Order, [4 * order, 4 * order + 1, 999])));
        assert_eq!(weight(&orders, Source::Order), 200.0);
    }

    #[test]
    fn orders_never_outweigh_the_curated_looks() {
        let looks = (0..250).map(|look| outfit(Source::Curated, 4 * look..4 * look + 4));
        let orders = (0..50_000).map(|order| outfit(Source::Order, [order % 997, order % 991]));
        let outfits = Vec::from_iter(looks.chain(orders));
        assert_eq!(weight(&outfits, Source::Curated), 1500.0);
        assert!((weight(&outfits, Source::Order) - 1500.0).abs() < 2.0);
    }

    #[test]
    fn neither_orders_nor_a_huge_basket_say_what_is_worn_together() {
        let looks = (0..250).map(|look| outfit(Source::Curated, 4 * look..4 * look + 3));
        let orders = (0..250).map(|order| outfit(Source::Order, 4 * order..4 * order + 4));
        let outfits = Vec::from_iter(looks.chain(orders).chain([outfit(Source::Curated, 0..200)]));
        let set = TrainingSet::new((0..1000).map(|number| item(number, json!({}))).collect(), &outfits);
        assert_eq!((set.profiled_outfits.len(), set.looks.len()), (250, 250));
    }

    #[test]
    fn an_order_pairs_only_what_one_person_could_wear_of_different_products() {
        let items = vec![
            item(0, json!({"gender": "women", "group": "suit"})),
            item(1, json!({"gender": "Female", "group": "suit"})),
            item(2, json!({"gender": "male"})),
            item(3, json!({"age_group": "kids"})),
            item(6, json!({})),
        ];
        let set = TrainingSet::new(items, &[outfit(Source::Order, [0, 1, 2, 3, 6])]);
        let named = Vec::from_iter(set.pairs.iter().map(|pair| pair.items.map(|item| set.item(item).id.as_str())));
        assert_eq!(named, [["0", "6"], ["1", "6"]]);
    }
}
