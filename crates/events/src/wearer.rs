//! Which items one person would wear together. Searches, looks and training all go by this.

use crate::attributes::Traits;
use crate::{Condition, Field};

/// `false` lifts a rule.
#[derive(Clone, Copy, Debug)]
pub struct WearerRules {
    /// The same gender, where both have one.
    pub gender: bool,
    /// The same age group.
    pub age_group: bool,
    /// Not two variants of one product.
    pub group: bool,
}

/// What an item must be like to join a basket. An empty list rules nothing out.
#[derive(Debug, Default)]
pub struct Companions<'a> {
    genders: Vec<&'a str>,
    age_groups: Vec<&'a str>,
    excluded_groups: Vec<&'a str>,
}

impl WearerRules {
    pub const ALL: Self = Self { gender: true, age_group: true, group: true };

    pub fn companions<'a>(self, basket: impl IntoIterator<Item = &'a Traits>) -> Companions<'a> {
        let mut companions = Companions::default();
        for traits in basket {
            if self.gender && traits.gender != Traits::UNISEX {
                companions.genders.extend([&traits.gender, Traits::UNISEX]);
            }
            if self.age_group {
                companions.age_groups.push(&traits.age_group);
            }
            if self.group {
                companions.excluded_groups.extend(traits.group.as_deref());
            }
        }
        companions
    }

    pub fn allow_pair(self, first: &Traits, second: &Traits) -> bool {
        self.companions([first]).include(second)
    }
}

impl Companions<'_> {
    pub fn include(&self, item: &Traits) -> bool {
        let is_among = |allowed: &[&str], value: &str| allowed.is_empty() || allowed.contains(&value);
        is_among(&self.genders, &item.gender)
            && is_among(&self.age_groups, &item.age_group)
            && item.group.as_deref().is_none_or(|group| !self.excluded_groups.contains(&group))
    }

    /// The same test, for an index to make.
    pub fn conditions(&self) -> Vec<Condition> {
        let any_of = |field, values: &[&str]| {
            let mut values = Vec::from_iter(values.iter().map(|&value| value.to_owned()));
            values.sort();
            values.dedup();
            (!values.is_empty()).then_some(Condition::Text(field, values))
        };
        let not_in_group = any_of(Field::Group, &self.excluded_groups).map(|in_group| !in_group);
        [any_of(Field::Gender, &self.genders), any_of(Field::AgeGroup, &self.age_groups), not_in_group]
            .into_iter()
            .flatten()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{Attributes, Category, Payload};

    #[test]
    fn a_pair_and_a_search_are_judged_alike() {
        let traits = |attributes: Value| Traits::of(attributes.as_object().unwrap());
        let blouse = traits(json!({"gender": "Women", "group": "blouse"}));
        let category = Category::new("any").unwrap();
        for (other, expected) in [
            (json!({}), true),
            (json!({"gender": "female", "group": "skirt"}), true),
            (json!({"gender": "male"}), false),
            (json!({"age_group": "kids"}), false),
            (json!({"group": "blouse"}), false),
        ] {
            let other = traits(other);
            for (query, candidate) in [(&blouse, &other), (&other, &blouse)] {
                let attributes = &Attributes::new();
                let payload = Payload {
                    point_id: uuid::Uuid::nil(),
                    category: &category,
                    kind: None,
                    traits: candidate,
                    attributes,
                };
                let conditions = WearerRules::ALL.companions([query]).conditions();
                assert_eq!(conditions.iter().all(|condition| condition.holds(&payload)), expected, "{other:?}");
                assert_eq!(WearerRules::ALL.allow_pair(query, candidate), expected, "{other:?}");
            }
        }
    }
}
