//! Scores for given pairs.

use std::collections::BTreeSet;

use super::cost::Cost;
use super::{QueryError, Recommender, Scores, ScoresRequest};
use crate::fault::Fault;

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
        let (number, model) = self.choose(&self.lineup().await?, model).await?;
        let (points, skipped) = self.look_up(number, &model, ids, &[], &permit.workers).await?;
        let score = move || {
            let embedded: Vec<_> = pairs
                .iter()
                .map(|(query, other)| Some((&points.get(query)?.embedding, &points.get(other)?.embedding)))
                .collect();
            let mut raw = model.score(&Vec::from_iter(embedded.iter().copied().flatten()))?.into_iter();
            Ok::<Vec<_>, Fault>(
                embedded.iter().map(|pair| pair.and_then(|_| raw.next()).map(|raw| model.calibrate(raw))).collect(),
            )
        };
        let scores = permit.workers.run(score).await??;
        if !skipped.is_empty() && scores.iter().all(Option::is_none) {
            return Err(QueryError::Unusable(skipped));
        }
        Ok(Scores { model: number, scores, skipped })
    }
}
