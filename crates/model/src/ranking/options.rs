//! What a request for matches and a request for looks have in common.

use goeswith_events::{Attributes, ItemId, ModelNumber, WearerRules};
use serde::Deserialize;
use utoipa::ToSchema;

#[derive(Clone, Debug, Default)]
pub struct QueryOptions {
    pub filter: Attributes,
    pub exclude: Vec<ItemId>,
    /// Attributes, by dotted path, that a candidate must share with the basket.
    pub same: Vec<String>,
    pub rules: Rules,
    /// Words that steer the reply.
    pub text: Option<String>,
    /// Whose stock, prices, links and titles count.
    pub market: Option<String>,
    /// In place of the live model.
    pub model: Option<ModelNumber>,
}

/// The default rules. `false` lifts one.
#[derive(Clone, Copy, Debug, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub in_stock: bool,
    pub gender: bool,
    pub age_group: bool,
    /// One match from each `group`, and none from the query's own.
    pub group: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self { in_stock: true, gender: true, age_group: true, group: true }
    }
}

impl QueryOptions {
    /// A filter on an attribute takes the place of that attribute's rule, which could only contradict it.
    pub(super) fn rules_in_force(&self) -> Rules {
        let is_unfiltered = |attribute| !self.filter.contains_key(attribute);
        Rules {
            in_stock: self.rules.in_stock && is_unfiltered("in_stock"),
            gender: self.rules.gender && is_unfiltered("gender"),
            age_group: self.rules.age_group && is_unfiltered("age_group"),
            group: self.rules.group && is_unfiltered("group"),
        }
    }

    pub(super) fn wearer_rules(&self) -> WearerRules {
        let Rules { gender, age_group, group, .. } = self.rules_in_force();
        WearerRules { gender, age_group, group }
    }

    /// Says so if the options can find nothing.
    pub fn warning(&self) -> Option<String> {
        let contradicts = self.same.iter().any(|same| same == "group") && self.rules_in_force().group;
        contradicts.then(|| "The group rule leaves out the query's own group: set rules.group to false.".to_owned())
    }
}
