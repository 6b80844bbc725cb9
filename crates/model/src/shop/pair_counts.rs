//! How often the shop's outfits and orders have each pair of items, kept up to date one outfit at a time.

use std::collections::HashMap;
use std::sync::Arc;

use goeswith_events::{ItemId, Outfit, OutfitId, Source, point_id};
use uuid::Uuid;

use super::pair_graph::{Edge, PairGraph};

/// In a larger outfit, each item is paired with only this many others on each side.
const MAX_PARTNERS: usize = 9;
/// Orders count only for what they have beyond this many times what chance would give.
const MIN_LIFT: f32 = 2.0;
/// Keeps the rate of chance low while there are few orders to go by.
const IMAGINED_ORDERS: f32 = 10.0;
/// One order against one curated outfit.
const ORDER_WEIGHT: f32 = 0.5;

#[derive(Default)]
pub struct PairCounts {
    indices: Arc<HashMap<ItemId, u32>>,
    point_ids: Arc<Vec<Uuid>>,
    outfits: HashMap<OutfitId, (Vec<u32>, Source)>,
    /// By two indices, the lower first.
    pairs: HashMap<[u32; 2], Count>,
    orders_of_item: Vec<i32>,
    orders: i32,
}

#[derive(Default, PartialEq)]
struct Count {
    curated: i32,
    orders: i32,
}

impl PairCounts {
    /// Replaces the outfit, or with `None` removes it.
    pub fn set(&mut self, id: OutfitId, outfit: Option<Outfit>) {
        if let Some((members, source)) = self.outfits.remove(&id) {
            self.count(&members, source, -1);
        }
        if let Some(Outfit { items, source }) = outfit {
            let mut members = Vec::from_iter(items.into_iter().map(|item| self.index_of(item)));
            // A point id is a hash, so the partners in a large outfit fall by chance, and alike on every replica.
            members.sort_by_key(|&member| self.point_ids[member as usize]);
            self.count(&members, source, 1);
            self.outfits.insert(id, (members, source));
        }
    }

    pub fn outfits(&self) -> usize {
        self.outfits.len()
    }

    fn index_of(&mut self, item: ItemId) -> u32 {
        if let Some(&index) = self.indices.get(&item) {
            return index;
        }
        let index = self.point_ids.len() as u32;
        Arc::make_mut(&mut self.point_ids).push(point_id(&item));
        Arc::make_mut(&mut self.indices).insert(item, index);
        self.orders_of_item.push(0);
        index
    }

    fn count(&mut self, members: &[u32], source: Source, change: i32) {
        if source == Source::Order {
            self.orders += change;
            members.iter().for_each(|&member| self.orders_of_item[member as usize] += change);
        }
        for (at, &first) in members.iter().enumerate() {
            for &second in members[at + 1..].iter().take(MAX_PARTNERS) {
                let pair = [first.min(second), first.max(second)];
                let count = self.pairs.entry(pair).or_default();
                match source {
                    Source::Curated => count.curated += change,
                    Source::Order => count.orders += change,
                }
                if *count == Count::default() {
                    self.pairs.remove(&pair);
                }
            }
        }
    }

    pub fn graph(&self) -> PairGraph {
        let mut rows = vec![Vec::new(); self.point_ids.len()];
        for (&[a, b], count) in &self.pairs {
            let each = [a, b].map(|item| self.orders_of_item[item as usize] as f32);
            let orders = orders_beyond_chance(count.orders as f32, each, self.orders as f32);
            let weight = count.curated as f32 + ORDER_WEIGHT * orders.ln_1p();
            if weight > 0.0 {
                let source = if count.curated > 0 { Source::Curated } else { Source::Order };
                rows[a as usize].push(Edge { item: b, weight, source });
                rows[b as usize].push(Edge { item: a, weight, source });
            }
        }
        PairGraph::new(self.indices.clone(), self.point_ids.clone(), rows)
    }
}

/// Of all the `orders`, `together` have both items, and each is in `each`.
///
/// A bag that is in every basket is in an item's baskets no more often than in the others, so it gets 0.
pub(crate) fn orders_beyond_chance(together: f32, each: [f32; 2], orders: f32) -> f32 {
    let by_chance = |own: f32, other: f32| {
        let rate_elsewhere = (other - together) / (orders - own + IMAGINED_ORDERS);
        own * rate_elsewhere
    };
    (together - MIN_LIFT * by_chance(each[0], each[1]).max(by_chance(each[1], each[0]))).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(counts: &mut PairCounts, id: &str, source: Source, items: &[&str]) {
        let items = Vec::from_iter(items.iter().map(|&item| ItemId::new(item).unwrap()));
        counts.set(OutfitId::new(id).unwrap(), (!items.is_empty()).then_some(Outfit { items, source }));
    }

    fn link(counts: &PairCounts, from: &str, to: &str) -> (Option<Source>, f32) {
        let link = Arc::new(counts.graph()).links_of(&ItemId::new(from).unwrap()).to(&ItemId::new(to).unwrap());
        (link.source, link.log_odds)
    }

    #[test]
    fn a_pair_counts_until_its_outfit_is_deleted_and_reaches_its_partners_partners() {
        let mut counts = PairCounts::default();
        set(&mut counts, "1", Source::Curated, &["shirt", "jeans"]);
        set(&mut counts, "2", Source::Curated, &["jeans", "boots"]);
        let (source, direct) = link(&counts, "shirt", "jeans");
        let (no_source, indirect) = link(&counts, "shirt", "boots");
        assert_eq!((source, no_source), (Some(Source::Curated), None));
        assert!(direct > indirect && indirect > 0.0);
        set(&mut counts, "1", Source::Curated, &[]);
        assert_eq!([link(&counts, "shirt", "jeans"), link(&counts, "shirt", "boots")], [(None, 0.0); 2]);
    }

    #[test]
    fn a_bag_that_is_in_every_basket_matches_nothing() {
        let mut counts = PairCounts::default();
        for order in 0..60 {
            let [top, skirt] = ["top", "skirt"].map(|name| format!("{name} {}", order % 20));
            set(&mut counts, &order.to_string(), Source::Order, &[&top, &skirt, "bag"]);
        }
        assert_eq!(link(&counts, "top 3", "skirt 3").0, Some(Source::Order));
        assert_eq!([link(&counts, "top 3", "bag"), link(&counts, "top 3", "skirt 4")], [(None, 0.0); 2]);
    }
}
