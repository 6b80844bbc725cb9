//! Retrieves what the merchandiser prefers, however far it is from the basket: pinned and boosted items.

use std::collections::HashSet;

use futures::future::try_join_all;
use goeswith_events::{Condition, point_id};

use super::Query;
use super::retrieve::{self, PointSource};
use super::score::Candidate;

impl Query {
    /// The pins that pass the rules and meet `within`, in their order, with one of each group.
    pub(super) async fn pinned<S: PointSource>(
        &self,
        source: &S,
        within: Option<Condition>,
    ) -> Result<Vec<Candidate>, S::Error> {
        let pins = &self.preferences.pins;
        let hits = retrieve::among(source, self, within, pins.iter().map(point_id).collect()).await?;
        let mut pinned = self.score(source, hits).await?;
        pinned.sort_by_key(|candidate| pins.iter().position(|pin| *pin == candidate.hit.id));
        let mut groups = HashSet::new();
        pinned.retain(|candidate| candidate.group.clone().is_none_or(|group| groups.insert(group)));
        Ok(pinned)
    }

    /// The nearest that meet `within` and that the boosts favour.
    pub(super) async fn favoured<S: PointSource>(
        &self,
        source: &S,
        within: Condition,
        wanted: usize,
    ) -> Result<Vec<Candidate>, S::Error> {
        let search =
            |favoured: &Condition| retrieve::search_for(self, &[within.clone(), favoured.clone()], &[], wanted);
        let found = try_join_all(self.preferences.favoured.iter().map(|it| source.search(search(it)))).await?;
        let mut hits = Vec::from_iter(found.into_iter().flatten());
        let mut seen = HashSet::new();
        hits.retain(|hit| seen.insert(hit.id.clone()));
        self.score(source, hits).await
    }
}
