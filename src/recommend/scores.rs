//! Scores for given pairs.

use std::collections::{BTreeSet, HashMap};

use super::cost::Cost;
use super::{QueryError, Recommender, Scores, ScoresRequest};
use crate::fault::Fault;
use goeswith_events::ItemId;
use goeswith_model::ranking::score;

const MAX_PAIRS: usize = 1000;

impl Recommender {
    pub async fn scores(&self, ScoresRequest { pairs, model }: ScoresRequest) -> Result<Scores, QueryError> {
        if pairs.len() > MAX_PAIRS {
            return Err(QueryError::Invalid(format!("pairs: got {}, and the limit is {MAX_PAIRS}", pairs.len())));
        }
        let ids = BTreeSet::from_iter(pairs.iter().flat_map(|(query, other)| [query, other]));
        let permit = self
            .scheduler
            .admit(&Cost { items_embedded: ids.len(), pairs_scored: pairs.len(), ..Cost::default() })
            .await?;
        let mut chosen = self.choose_model(model).await?;
        // Every item is embedded, so that scores do not depend on the index being up.
        chosen.reached = None;
        let (hits, skipped) = self.resolve(&chosen, ids, false, &permit.workers).await?;
        let graph = self.shop.pairs(&self.catalog, &chosen.meta).await?;
        let model = chosen.model;
        let score_all = move || {
            let mut links = HashMap::new();
            let to_score = |(query, other): &(ItemId, ItemId)| {
                let [query, other] = [hits.get(query)?, hits.get(other)?];
                let link = links.entry(query.id.clone()).or_insert_with(|| graph.links_of(&query.id)).to(&other.id);
                Some((&query.point.embedding, &other.point.embedding, link))
            };
            let pairs = Vec::from_iter(pairs.iter().map(to_score));
            let mut raw = score::pairs(&model, &Vec::from_iter(pairs.iter().copied().flatten()))?.into_iter();
            let mut scores = Vec::new();
            for pair in pairs {
                scores.push(if pair.is_some() { raw.next().map(|raw| model.calibrate(raw)) } else { None });
            }
            Ok::<_, Fault>(scores)
        };
        let scores = permit.compute(score_all).await??;
        if !skipped.is_empty() && scores.iter().all(Option::is_none) {
            return Err(QueryError::Unusable(skipped));
        }
        Ok(Scores { model: chosen.number, scores, skipped })
    }
}
