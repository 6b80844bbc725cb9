//! Runs the stages for whole looks: the shop's own, and then composed ones.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::try_join_all;
use goeswith_events::{Bounds, Category, Condition, Field, Hit, ItemId, OutfitId, point_id};

use super::Query;
use super::present::{Look, Presenter};
use super::price::{self, HALF_A_CENT, price, share_a_currency, with_price_or_currency};
use super::retrieve::{self, PointSource};
use super::select::CategorySets;
use super::select::looks::{Composer, LookCandidates};
use super::select::slots::{GUESSED_SLOTS, guess_slots};

/// The most items that a look is given, and the most that it adds.
pub const MAX_PIECES: usize = 10;
pub const CANDIDATES_IN_SLOT: usize = 16;

pub struct LookOptions {
    /// The category of each piece to add. If it is empty, the shop's outfits decide.
    pub slots: Vec<Category>,
    pub limit: usize,
    /// For the pieces that are added, from [`Query::restrict_to_total`].
    pub budget: Option<f64>,
}

/// What the catalog knows of how the shop dresses people.
#[derive(Default)]
pub struct ShopOutfits {
    /// The curated outfits that have the basket's first item.
    pub with_basket: Vec<(OutfitId, Vec<ItemId>)>,
    /// Needed only if no slots are named.
    pub category_sets: Arc<CategorySets>,
    /// Needed only if [`Query::must_guess_slots`].
    pub categories: Vec<Category>,
}

impl Query {
    /// Keeps candidates to the basket's currency, and returns what is left of `max_price` for them.
    pub fn restrict_to_total(&mut self, max_price: f64) -> Result<f64, String> {
        if !share_a_currency(with_price_or_currency(&self.basket)) {
            return Err("max_price: the items do not all have the same currency".to_owned());
        }
        self.conditions.extend(with_price_or_currency(&self.basket).next().and_then(price::in_currency_of));
        Ok(max_price - self.basket.iter().filter_map(price).sum::<f64>())
    }

    pub async fn looks<S: PointSource>(
        &self,
        source: &S,
        options: LookOptions,
        shop: ShopOutfits,
        presenter: &Presenter,
    ) -> Result<Vec<Look>, S::Error> {
        let LookOptions { slots, limit, budget } = options;
        let slot_lists = if slots.is_empty() { self.default_slots(source, &shop).await? } else { vec![slots.clone()] };
        let candidates = LookCandidates {
            outfits: self.own_looks(source, shop.with_basket, &slots).await?,
            pieces: self.pieces_for(source, &slot_lists, budget).await?,
            slot_lists,
            needs_every_slot: !slots.is_empty(),
        };
        let composer = Composer::new(self, budget);
        // If the request is cancelled, this future and the `Arc` are dropped, and the composer stops.
        let caller_alive = Arc::new(());
        let caller = Arc::downgrade(&caller_alive);
        let is_cancelled = move || caller.strong_count() == 0;
        let chosen = source.compute(move || composer.choose(candidates, limit, is_cancelled)).await?;
        drop(caller_alive);
        Ok(chosen.into_iter().map(|look| presenter.look(&self.model, look)).collect())
    }

    /// Whether none of the shop's outfits completes this basket.
    pub fn must_guess_slots(&self, category_sets: &CategorySets) -> bool {
        category_sets.usual_slots(&self.worn_categories(), &self.model.complements).is_empty()
    }

    fn worn_categories(&self) -> BTreeSet<Category> {
        self.basket.iter().map(|hit| hit.point.category.clone()).collect()
    }

    async fn default_slots<S: PointSource>(
        &self,
        source: &S,
        shop: &ShopOutfits,
    ) -> Result<Vec<Vec<Category>>, S::Error> {
        let worn = self.worn_categories();
        let usual = shop.category_sets.usual_slots(&worn, &self.model.complements);
        if !usual.is_empty() {
            return Ok(usual);
        }
        let others = self.complements(shop.categories.clone());
        let best = self.page(source, &others, others.len().min(4 * GUESSED_SLOTS), 0).await?;
        let ranked = best.into_iter().map(|found| found.hit.point.category).collect();
        Ok(vec![guess_slots(&worn, ranked, &self.model.complements)])
    }

    /// The other pieces of each outfit that has the whole basket and fills the `slots`, if all may be shown.
    async fn own_looks<S: PointSource>(
        &self,
        source: &S,
        mut outfits: Vec<(OutfitId, Vec<ItemId>)>,
        slots: &[Category],
    ) -> Result<Vec<(OutfitId, Vec<Hit>)>, S::Error> {
        outfits.retain_mut(|(_, items)| {
            let size = items.len();
            items.retain(|item| self.basket.iter().all(|given| given.id != *item));
            size == items.len() + self.basket.len() && (1..=MAX_PIECES).contains(&items.len())
        });
        let ids = outfits.iter().flat_map(|(_, items)| items).map(point_id).collect();
        let allowed = retrieve::among(source, self, ids).await?;
        let allowed: HashMap<_, _> = allowed.iter().map(|hit| (&hit.id, hit)).collect();
        let mut looks = Vec::new();
        for (outfit, items) in outfits {
            let pieces = items.iter().map(|id| allowed.get(id).map(|&hit| hit.clone())).collect::<Option<Vec<_>>>();
            if let Some(pieces) = pieces
                && (slots.is_empty() || fills(&pieces, slots))
            {
                looks.push((outfit, pieces));
            }
        }
        Ok(looks)
    }

    /// The best of each slot. With a budget there are cheaper ones too, since the best may not fit in it together.
    async fn pieces_for<S: PointSource>(
        &self,
        source: &S,
        slot_lists: &[Vec<Category>],
        budget: Option<f64>,
    ) -> Result<Vec<Hit>, S::Error> {
        let slots: BTreeSet<&Category> = slot_lists.iter().flatten().collect();
        let Some(budget) = budget else {
            return self.best_up_to(source, slots.into_iter().map(|slot| (slot, None)).collect()).await;
        };
        let most_slots = slot_lists.iter().map(Vec::len).max().unwrap_or(1) as f64;
        let mut shares = Vec::new();
        for slot in slots {
            shares.extend([1.0, most_slots, 2.0 * most_slots].map(|parts| (slot, Some(budget / parts))));
        }
        let mut found = self.best_up_to(source, shares).await?;
        // Then those that leave just enough for the cheapest that the other slots have shown.
        let lowest_price = |slot: &Category| {
            found.iter().filter(|hit| hit.point.category == *slot).filter_map(price).reduce(f64::min).unwrap_or(0.0)
        };
        let mut ceilings = Vec::new();
        for slots in slot_lists {
            let spare = budget - slots.iter().map(lowest_price).sum::<f64>();
            ceilings.extend(slots.iter().map(|slot| (slot, Some(lowest_price(slot) + spare + HALF_A_CENT))));
        }
        found.extend(self.best_up_to(source, ceilings).await?);
        Ok(found)
    }

    /// The best of each category, at up to its price.
    async fn best_up_to<S: PointSource>(
        &self,
        source: &S,
        ceilings: Vec<(&Category, Option<f64>)>,
    ) -> Result<Vec<Hit>, S::Error> {
        let mut searches = Vec::new();
        for (slot, ceiling) in ceilings {
            let mut query = self.clone();
            if ceiling.is_some() {
                let price = Field::attribute(&["price"]).expect("a plain name");
                query.conditions.push(Condition::Number(price, Bounds { lte: ceiling, ..Bounds::default() }));
            }
            searches.push(async move { query.page(source, std::slice::from_ref(slot), CANDIDATES_IN_SLOT, 0).await });
        }
        Ok(try_join_all(searches).await?.into_iter().flatten().map(|found| found.hit).collect())
    }
}

fn fills(pieces: &[Hit], slots: &[Category]) -> bool {
    let mut has = Vec::from_iter(pieces.iter().map(|hit| &hit.point.category));
    let mut wanted = Vec::from_iter(slots);
    has.sort();
    wanted.sort();
    has == wanted
}
