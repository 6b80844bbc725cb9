//! Which slots complete a look.

use std::collections::BTreeSet;

use goeswith_events::{Role, WHOLE_LOOKS};

use super::profile::{Class, Section, ShopProfile, Slot};

/// A slot is added to a whole look if this share of the outfits have it.
const MIN_SHARE_OF_EXTRA: f32 = 0.33;
const MAX_EXTRAS: usize = 3;
/// A plan is used only if it is at least this share as usual as the first.
const MIN_SHARE_OF_FIRST_PLAN: f32 = 0.25;

#[derive(Clone, Default)]
pub struct LookPlan {
    /// What makes the look whole.
    pub required: Vec<Section>,
    /// Each is left out if nothing fits it.
    pub extras: Vec<Section>,
}

/// One of the table's whole looks, as far as the shop can make it.
struct WholeLook {
    required: Vec<Section>,
    unsold_roles: usize,
    is_everyday: bool,
}

impl ShopProfile {
    /// The ways to make a whole look of what is `worn`, the most usual first. There is always one.
    pub fn look_plans(&self, worn: &BTreeSet<Class>) -> Vec<LookPlan> {
        let sections = self.sections(worn);
        // An item with no kind might be anything, so nothing is known to be missing.
        if worn.iter().any(|class| matches!(class.slot, Slot::Unclassified(_))) {
            return vec![self.with_extras(worn, Vec::new(), &sections)];
        }
        let is_worn = |role: &Role| worn.iter().any(|class| class.slot == Slot::Role(*role));
        let section_of = |role: &Role| sections.iter().find(|section| section.slot == Slot::Role(*role)).cloned();
        let main_garments = |roles: &[Role]| roles.iter().filter(|role| role.is_main() && is_worn(role)).count();
        let most_garments = WHOLE_LOOKS.into_iter().map(main_garments).max().unwrap_or(0);

        let mut options = Vec::new();
        for roles in WHOLE_LOOKS.into_iter().filter(|roles| main_garments(roles) == most_garments) {
            let missing = Vec::from_iter(roles.iter().filter(|role| !is_worn(role)));
            let required = Vec::from_iter(missing.iter().copied().filter_map(section_of));
            // Shoes go with all of the everyday looks, so they do not show that the shop can make this one.
            let adds_garment = required.iter().any(|section| section.slot != Slot::Role(Role::Shoes));
            if most_garments > 0 || adds_garment {
                options.push(WholeLook {
                    unsold_roles: missing.len() - required.len(),
                    is_everyday: roles[0].is_everyday(),
                    required,
                });
            }
        }
        // Earrings go with a bikini too, but that is not the look to show. Nor is a T-shirt for a dressing gown.
        let is_everyday = worn.iter().all(|class| matches!(class.slot, Slot::Role(role) if role.is_everyday()));
        if options.iter().any(|option| option.is_everyday == is_everyday) {
            options.retain(|option| option.is_everyday == is_everyday);
        }
        let fewest_unsold = options.iter().map(|option| option.unsold_roles).min();
        options.retain(|option| Some(option.unsold_roles) == fewest_unsold);
        let mut plans = Vec::from_iter(options.into_iter().map(|option| option.required));
        let how_usual = |required: &Vec<Section>| required.iter().map(|section| section.share).fold(1.0, f32::min);
        plans.sort_by(|a, b| how_usual(b).total_cmp(&how_usual(a)));
        if plans.is_empty() {
            plans.push(Vec::new());
        }
        let least_usual = MIN_SHARE_OF_FIRST_PLAN * how_usual(&plans[0]);
        plans.retain(|required| how_usual(required) >= least_usual);
        plans.into_iter().map(|required| self.with_extras(worn, required, &sections)).collect()
    }

    fn with_extras(&self, worn: &BTreeSet<Class>, required: Vec<Section>, sections: &[Section]) -> LookPlan {
        let mean_share = |slot: &Slot| {
            let for_worn: f32 = worn.iter().map(|own| self.share_for(own, slot)).sum();
            let for_required: f32 = required.iter().map(|section| self.share_for_slot(&section.slot, slot)).sum();
            (for_worn + for_required) / (worn.len() + required.len()) as f32
        };
        let mut extras = Vec::<Section>::new();
        for next in sections {
            let fits =
                |other: &Section| other.classes.iter().any(|a| next.classes.iter().any(|b| self.go_together(a, b)));
            if extras.len() < MAX_EXTRAS
                && mean_share(&next.slot) >= MIN_SHARE_OF_EXTRA
                && required.iter().chain(&extras).all(fits)
            {
                extras.push(next.clone());
            }
        }
        LookPlan { required, extras }
    }
}

#[cfg(test)]
mod tests {
    use goeswith_events::Source;

    use super::super::profile::tests::{class, profile};
    use super::*;

    fn plans(profile: &ShopProfile, worn: &str) -> Vec<String> {
        let names = |sections: &[Section]| {
            let name = |section: &Section| match &section.slot {
                Slot::Role(role) => format!("{role:?}"),
                Slot::Unclassified(category) | Slot::Named(category) => category.to_string(),
            };
            Vec::from_iter(sections.iter().map(name)).join(" ")
        };
        let plans = profile.look_plans(&[class(worn)].into());
        plans.iter().map(|plan| format!("{} + {}", names(&plan.required), names(&plan.extras))).collect()
    }

    #[test]
    fn the_table_makes_a_look_whole_without_any_outfit() {
        let stock = ["shirt", "jeans", "dress", "coat", "boots", "sandals", "clutch", "bikini top", "bikini bottoms"];
        let shop = profile(&stock, &[], Source::Curated);
        assert_eq!(plans(&shop, "shirt"), ["Bottom Shoes + Bag"]);
        assert_eq!(plans(&shop, "coat"), ["Top Bottom Shoes + Bag", "Dress Shoes + Bag"]);
        assert_eq!(plans(&shop, "bikini top"), ["SwimBottom + Shoes"]);
        assert_eq!(plans(&shop, "not apparel"), [" + "]);
        let shop = profile(&["t-shirt", "jeans", "nightdress"], &[], Source::Curated);
        assert_eq!(plans(&shop, "dressing gown"), ["NightSet + "]);
    }

    #[test]
    fn outfits_choose_the_extras_but_cannot_take_the_shoes_away() {
        let stock = ["shirt", "jeans", "jacket", "trainers", "backpack"];
        let shop = profile(&stock, &[&["shirt", "jeans", "jacket"]], Source::Curated);
        assert_eq!(plans(&shop, "shirt"), ["Bottom Shoes + Outer"]);
    }
}
