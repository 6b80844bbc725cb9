//! Reads the curation that is in force, with its handles, SKUs and variant ids turned into ids, and its categories spelt as the catalog
//! spells them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::anyhow;
use goeswith_events::{ItemId, filter};
use goeswith_model::shop::Curation;
use jiff::Timestamp;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::categories::folded;
use crate::catalog::Catalog;
use crate::fault::{Fault, Result};

pub struct CurationInForce {
    pub curation: Arc<Curation>,
    pub market_fields: Arc<BTreeSet<String>>,
    pub rules: usize,
    /// When a rule next begins or ends.
    pub valid_until: Timestamp,
    pub is_known_to_have_expired: AtomicBool,
}

pub async fn read(catalog: &Catalog) -> Result<CurationInForce> {
    let now = Timestamp::now();
    let mut rules = catalog.curation("", i64::MAX).await?;
    let dates = rules.iter().flat_map(|rule| [rule.from, rule.until]).flatten();
    let valid_until = dates.filter(|&date| date > now).min().unwrap_or(Timestamp::MAX);
    rules.retain(|rule| rule.from.is_none_or(|from| from <= now) && rule.until.is_none_or(|until| now < until));
    let names = Vec::from_iter(BTreeSet::from_iter(rules.iter().flat_map(|rule| rule.names())));
    let items = catalog.items_named(&names, false).await?;
    let mut spellings = HashMap::<String, Vec<Value>>::new();
    for category in catalog.categories().await? {
        spellings.entry(folded(category.as_str())).or_default().push(category.as_str().into());
    }
    let count = rules.len();
    let arrange = move || {
        // A name that nothing has yet may be the id of an item that is to come.
        let ids = |name: ItemId| match items.get(&name) {
            Some(items) => items.iter().map(|item| item.id.clone()).collect(),
            None => vec![name],
        };
        for rule in &mut rules {
            for names in rule.items.iter_mut().chain([&mut rule.pin, &mut rule.block]) {
                *names = names.drain(..).flat_map(ids).collect();
            }
            let filters = rule.when.iter_mut().chain(rule.boost.iter_mut().map(|boost| &mut boost.filter));
            for wanted in filters.filter_map(|filter| filter.get_mut("category")) {
                let as_written = filter::listed(wanted);
                let known = as_written.iter().filter_map(|name| spellings.get(&folded(name.as_str()?))).flatten();
                *wanted = as_written.iter().chain(known.filter(|name| !as_written.contains(name))).cloned().collect();
            }
        }
        Curation::new(rules).map_err(|problem| Fault::Fatal(anyhow!("a stored rule is unreadable: {problem}")))
    };
    Ok(CurationInForce {
        curation: spawn_blocking(arrange).await??.into(),
        market_fields: catalog.market_fields().await?.into(),
        rules: count,
        valid_until,
        is_known_to_have_expired: false.into(),
    })
}
