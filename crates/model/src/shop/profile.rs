//! What the shop sells, and which of it is worn with what: the table of kinds, overruled by the shop's outfits.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;

use goeswith_events::{Category, Condition, Field, Kind, Point, Role, Source, keywords};

/// The table's shares count as this many outfits.
const TABLE_OUTFITS: f32 = 10.0;
/// For one kind, its whole role's shares count as this many.
const ROLE_OUTFITS: f32 = 15.0;
/// For a category of which nothing is known.
const UNKNOWN_SHARE: f32 = 0.4;
const RARE_OCCASION: f32 = 0.003;
/// Outfits overrule a clash once they have it this often, and at this share of what chance would give.
const MIN_OUTFITS_TO_ALLOW: f32 = 4.0;
const SHARE_OF_CHANCE_TO_ALLOW: f32 = 0.5;
/// They make a clash of two categories if chance would give this many, and they have less than this share of that.
const MIN_EXPECTED_TO_FORBID: f32 = 5.0;
const SHARE_OF_CHANCE_TO_FORBID: f32 = 0.2;

/// What the rules go by: an item's kind, or else its category.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class {
    pub(super) slot: Slot,
    /// For an item with no kind, the one that its category's name suggests.
    kind: Option<Kind>,
}

impl Class {
    pub fn new(category: &Category, kind: Option<Kind>) -> Self {
        match kind {
            Some(kind) => Self::of_kind(kind),
            None => Self { slot: Slot::Unclassified(category.clone()), kind: keywords::kind(category.as_str()) },
        }
    }

    pub fn of(point: &Point) -> Self {
        Self::new(&point.category, point.kind)
    }

    fn of_kind(kind: Kind) -> Self {
        Self { slot: Slot::Role(kind.role()), kind: Some(kind) }
    }

    pub fn slot(&self) -> &Slot {
        &self.slot
    }
}

/// A place on a page or in a look.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Slot {
    Role(Role),
    /// The items of this category that have no kind.
    Unclassified(Category),
    /// All of a category, because a request names it.
    Named(Category),
}

/// The items of one slot that can be worn with a basket.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub slot: Slot,
    pub(super) classes: Vec<Class>,
    /// Of the outfits with the basket, the share that have this slot.
    pub share: f32,
    pub items: usize,
}

impl Section {
    pub fn named(category: Category) -> Self {
        Self { slot: Slot::Named(category), classes: Vec::new(), share: 1.0, items: 0 }
    }

    pub fn conditions(&self) -> Vec<Condition> {
        let in_category = |category: &Category| Condition::Text(Field::Category, vec![category.to_string()]);
        match &self.slot {
            Slot::Role(_) => {
                let kinds = self.classes.iter().filter_map(|class| class.kind).map(|kind| kind.name().to_owned());
                vec![Condition::Text(Field::Kind, kinds.collect())]
            }
            Slot::Unclassified(category) => vec![Condition::Missing(Field::Kind), in_category(category)],
            Slot::Named(category) => vec![in_category(category)],
        }
    }

    /// For the items of any of the `sections`, of which there is at least one.
    pub fn in_any<'a>(sections: impl IntoIterator<Item = &'a Self>) -> Condition {
        Condition::Any(sections.into_iter().map(|section| Condition::all(section.conditions())).collect())
    }

    /// The same test as [`Self::conditions`].
    pub fn has(&self, point: &Point) -> bool {
        match &self.slot {
            Slot::Role(_) => self.classes.iter().any(|class| class.kind == point.kind),
            Slot::Unclassified(category) => point.kind.is_none() && point.category == *category,
            Slot::Named(category) => point.category == *category,
        }
    }
}

/// How many outfits have each thing, and each two.
struct Cooccurrence<T> {
    outfits: f32,
    /// Under a thing twice, the outfits that have it at all.
    counts: HashMap<T, HashMap<T, f32>>,
}

impl<T> Default for Cooccurrence<T> {
    fn default() -> Self {
        Self { outfits: 0.0, counts: HashMap::new() }
    }
}

impl<T: Clone + Ord + Hash> Cooccurrence<T> {
    fn add(&mut self, things: impl Iterator<Item = T>) {
        let things = BTreeSet::from_iter(things);
        self.outfits += 1.0;
        for thing in &things {
            let partners = self.counts.entry(thing.clone()).or_default();
            things.iter().for_each(|other| *partners.entry(other.clone()).or_default() += 1.0);
        }
    }

    fn together(&self, a: &T, b: &T) -> f32 {
        self.counts.get(a).and_then(|partners| partners.get(b)).copied().unwrap_or(0.0)
    }

    fn by_chance(&self, a: &T, b: &T) -> f32 {
        self.together(a, a) * self.together(b, b) / self.outfits.max(1.0)
    }

    fn is_common(&self, a: &T, b: &T) -> bool {
        self.together(a, b) >= MIN_OUTFITS_TO_ALLOW.max(SHARE_OF_CHANCE_TO_ALLOW * self.by_chance(a, b))
    }

    fn is_avoided(&self, a: &T, b: &T) -> bool {
        let expected = self.by_chance(a, b);
        expected >= MIN_EXPECTED_TO_FORBID && self.together(a, b) < SHARE_OF_CHANCE_TO_FORBID * expected
    }
}

#[derive(Default)]
pub struct ShopProfile {
    /// How many items of each class are on offer.
    stock: BTreeMap<Class, usize>,
    slots: Cooccurrence<Slot>,
    /// Of each kind's outfits, how many have each slot.
    slots_of_kind: HashMap<Kind, HashMap<Slot, f32>>,
    /// One order may hold two outfits, so only these overrule the table.
    curated_kinds: Cooccurrence<Kind>,
    curated_roles: Cooccurrence<Role>,
}

impl ShopProfile {
    /// The most outfits of each source that a profile reads.
    pub const MAX_OUTFITS: usize = 3000;

    /// Those outfits that a profile is made from: the curated ones, with orders too while those are few.
    pub fn sample<'a, T>(outfits: impl Iterator<Item = (&'a [T], Source)>) -> Vec<(&'a [T], Source)> {
        const ENOUGH_CURATED: usize = 20;
        const MAX_MEMBERS: usize = 12;
        let wearable = outfits.filter(|(members, _)| members.len() <= MAX_MEMBERS);
        let (mut sample, orders): (Vec<_>, Vec<_>) = wearable.partition(|(_, source)| *source == Source::Curated);
        sample.truncate(Self::MAX_OUTFITS);
        if sample.len() < ENOUGH_CURATED {
            sample.extend(orders.into_iter().take(Self::MAX_OUTFITS));
        }
        sample
    }

    pub fn new(
        stock: impl IntoIterator<Item = (Class, usize)>,
        outfits: impl IntoIterator<Item = (Vec<Class>, Source)>,
    ) -> Self {
        let mut profile = Self::default();
        for (class, count) in stock {
            *profile.stock.entry(class).or_default() += count;
        }
        for (members, source) in outfits.into_iter().filter(|(members, _)| members.len() >= 2) {
            profile.slots.add(members.iter().map(|member| member.slot.clone()));
            let slots = BTreeSet::from_iter(members.iter().map(Class::slot));
            for kind in BTreeSet::from_iter(members.iter().filter_map(|member| member.kind)) {
                let counts = profile.slots_of_kind.entry(kind).or_default();
                slots.iter().for_each(|&slot| *counts.entry(slot.clone()).or_default() += 1.0);
            }
            if source == Source::Curated {
                profile.curated_kinds.add(members.iter().filter_map(|member| member.kind));
                profile.curated_roles.add(members.iter().filter_map(|member| member.kind).map(Kind::role));
            }
        }
        profile
    }

    pub fn go_together(&self, a: &Class, b: &Class) -> bool {
        let kinds = a.kind.zip(b.kind);
        if a.slot == b.slot || [a.kind, b.kind].contains(&Some(Kind::NOT_APPAREL)) {
            return false;
        }
        let has_two_roles = matches!((&a.slot, &b.slot), (Slot::Role(_), Slot::Role(_)));
        if !has_two_roles && self.slots.is_avoided(&a.slot, &b.slot) {
            return false;
        }
        let Some((a, b)) = kinds else { return true };
        let roles = [a.role(), b.role()];
        let roles_are_allowed = !roles[0].goes_with(roles[1]) && self.curated_roles.is_common(&roles[0], &roles[1]);
        a.goes_with(b) || (roles[0] != roles[1] && (roles_are_allowed || self.curated_kinds.is_common(&a, &b)))
    }

    /// Of the outfits with the slot `own`, the share that have `slot`.
    pub(super) fn share_for_slot(&self, own: &Slot, slot: &Slot) -> f32 {
        let outfits_with_both = self.slots.together(own, slot) + TABLE_OUTFITS * usual_share(own, slot);
        outfits_with_both / (self.slots.together(own, own) + TABLE_OUTFITS)
    }

    /// The same for one class, since jeans are worn with a belt more often than joggers are.
    pub(super) fn share_for(&self, own: &Class, slot: &Slot) -> f32 {
        let of_slot = self.share_for_slot(&own.slot, slot);
        let (Slot::Role(_), Some(kind)) = (&own.slot, own.kind) else { return of_slot };
        let outfits_with = |slot| self.slots_of_kind.get(&kind).and_then(|counts| counts.get(slot)).unwrap_or(&0.0);
        (outfits_with(slot) + ROLE_OUTFITS * of_slot) / (outfits_with(&own.slot) + ROLE_OUTFITS)
    }

    /// One for each slot that has something to wear with all that is `worn`, the largest share first.
    pub fn sections(&self, worn: &BTreeSet<Class>) -> Vec<Section> {
        let mut sections = Vec::<Section>::new();
        for (class, &items) in &self.stock {
            if worn.is_empty() || !worn.iter().all(|own| self.go_together(own, class)) {
                continue;
            }
            if sections.last().is_none_or(|last| last.slot != class.slot) {
                let share = worn.iter().map(|own| self.share_for(own, &class.slot)).sum::<f32>() / worn.len() as f32;
                sections.push(Section { slot: class.slot.clone(), classes: Vec::new(), share, items: 0 });
            }
            let section = sections.last_mut().expect("just pushed");
            section.classes.push(class.clone());
            section.items += items;
        }
        sections.sort_by(|a, b| b.share.total_cmp(&a.share));
        sections
    }
}

/// By the table alone, the share of the looks with `worn` that have `slot`.
fn usual_share(worn: &Slot, slot: &Slot) -> f32 {
    match (worn, slot) {
        // A bikini is often worn with sunglasses, but sunglasses seldom with a bikini.
        (Slot::Role(worn), Slot::Role(role)) if worn.is_everyday() && !role.is_everyday() => {
            RARE_OCCASION * role.usual_share()
        }
        (_, Slot::Role(role)) => role.usual_share(),
        _ => UNKNOWN_SHARE,
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// A kind's name, or else a category's.
    pub fn class(name: &str) -> Class {
        Class::new(&Category::new(name).unwrap(), Kind::named(name))
    }

    pub fn profile(stock: &[&str], outfits: &[&[&str]], source: Source) -> ShopProfile {
        let outfit = |names: &&[&str]| (names.iter().copied().map(class).collect(), source);
        ShopProfile::new(stock.iter().map(|name| (class(name), 10)), outfits.iter().cycle().take(60).map(outfit))
    }

    #[test]
    fn curated_outfits_overrule_the_table_and_orders_do_not() {
        let layered: &[&[&str]] = &[&["dress", "trousers"], &["shirt", "jeans"]];
        let allows = |profile: ShopProfile| profile.go_together(&class("dress"), &class("leggings"));
        assert!(allows(profile(&[], layered, Source::Curated)));
        assert!(!allows(profile(&[], layered, Source::Order)) && !allows(ShopProfile::default()));
    }

    #[test]
    fn a_kinds_own_outfits_decide_its_shares() {
        let profile = profile(&[], &[&["jeans", "belt"], &["joggers", "cap"]], Source::Curated);
        let [jeans, joggers, skirt] =
            ["jeans", "joggers", "skirt"].map(|name| profile.share_for(&class(name), class("belt").slot()));
        assert!(jeans > 0.75 && joggers < 0.2 && (0.4..0.5).contains(&skirt), "{jeans} {joggers} {skirt}");
    }

    #[test]
    fn categories_of_no_known_kind_clash_only_if_outfits_avoid_them() {
        let profile = profile(&[], &[&["a", "b", "c"], &["d", "c"]], Source::Curated);
        assert_eq!(
            ["b", "c", "d", "new"].map(|name| profile.go_together(&class("a"), &class(name))),
            [true, true, false, true]
        );
    }
}
