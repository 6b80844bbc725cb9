//! The operator's rules from the shop's taxonomy to its categories.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use goeswith_events::{Accepted, Category, CategorySource, Event, Received, lenient};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const MAX_LEVELS: usize = 16;

/// The `[categories]` settings: `shoes = ["Boots"]` gives the category `shoes` to whatever the shop calls `Boots`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CategoryRules(Arc<HashMap<Vec<String>, Category>>);

/// The levels of a name such as `Apparel > Shoes`, whatever their case and spacing.
fn levels(name: &str) -> Vec<String> {
    name.split('>').map(|level| Vec::from_iter(level.split_whitespace()).join(" ").to_lowercase()).collect()
}

impl CategoryRules {
    /// The category for a name or a path such as `Women > Boots > Ankle`.
    ///
    /// The rule for the deepest level wins. Among those, the one that gives most of the path wins.
    pub fn find(&self, name: &str) -> Option<&Category> {
        if self.0.is_empty() {
            return None;
        }
        let levels = levels(name);
        let deepest = levels.len().min(MAX_LEVELS);
        (1..=deepest).rev().find_map(|end| (0..end).find_map(|start| self.0.get(&levels[start..end])))
    }

    /// Replaces each category in the batch that a rule covers. Doing so twice changes nothing more.
    pub fn apply(&self, batch: &mut [Received]) {
        for Accepted { event, .. } in batch.iter_mut().flatten() {
            if let Some(category) = event.category_mut()
                && let Some(ruled) = self.find(category.as_str()).filter(|&ruled| ruled != category)
            {
                *category = ruled.clone();
                if let Event::ItemUpsert(upsert) = event {
                    upsert.category_source.get_or_insert(CategorySource::Rule);
                }
            }
        }
    }
}

#[derive(Deserialize)]
struct Names(#[serde(deserialize_with = "lenient::list")] Vec<String>);

impl<'de> Deserialize<'de> for CategoryRules {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let mut rules = HashMap::new();
        for (category, Names(names)) in BTreeMap::<String, Names>::deserialize(field)? {
            let ours = Category::new(&category).map_err(D::Error::custom)?;
            // A category's own name leads to it, so that applying the rules twice is harmless.
            for name in names.iter().chain([&category]) {
                if let Some(other) = rules.insert(levels(name), ours.clone()).filter(|other| *other != ours) {
                    return Err(D::Error::custom(format!("{name:?} leads to both {other} and {ours}: keep one")));
                }
            }
        }
        Ok(Self(rules.into()))
    }
}

impl Serialize for CategoryRules {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut names = BTreeMap::<_, BTreeSet<_>>::new();
        for (levels, category) in self.0.iter() {
            names.entry(category).or_default().insert(levels.join(" > "));
        }
        names.serialize(out)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_deepest_level_with_a_rule_decides() {
        let rules = json!({"shoes": ["Apparel & Accessories > Shoes", "Boots"], "slippers": ["Shoes > Indoor"]});
        let rules = CategoryRules::deserialize(rules).unwrap();
        for (name, expected) in [
            ("boots ", Some("shoes")),
            ("SHOES", Some("shoes")),
            ("Apparel &  Accessories>Shoes > Heels", Some("shoes")),
            ("Apparel & Accessories > Shoes > Indoor", Some("slippers")),
            ("Women > Boots > Ankle", Some("shoes")),
            ("Bootstraps", None),
        ] {
            assert_eq!(rules.find(name).map(Category::as_str), expected, "{name}");
        }
        assert!(CategoryRules::deserialize(json!({"shoes": ["Boots"], "winter": ["boots"]})).is_err());
    }
}
