//! Runs the stages for the items that could take the basket's place.

use std::collections::HashSet;
use std::sync::Arc;

use goeswith_events::{Category, Condition, Field, Hit, Kind};

use super::Query;
use super::matches::{add_new, in_any_of};
use super::present::{Match, Presenter};
use super::retrieve::{self, PointSource};
use super::score::Candidate;
use super::view::View;
use crate::vectors::{dot, normalised};

impl Query {
    /// Up to `limit` items of the `categories`. With none: of the basket's own kinds, and then of its roles.
    pub async fn similar<S: PointSource>(
        &self,
        source: &S,
        categories: &[Category],
        limit: usize,
        presenter: &Presenter,
    ) -> Result<Vec<Match>, S::Error> {
        let mut query = self.clone();
        for hit in Arc::make_mut(&mut query.basket) {
            self.model.popularity_in(&mut hit.point.embedding.style).fill(0.0);
        }
        let source = &View { source, query: self };
        let own = normalised(query.mean_style());
        let cosine = |candidate: &Candidate| {
            let mut style = candidate.hit.point.embedding.style.clone();
            self.model.popularity_in(&mut style).fill(0.0);
            dot(&own, &normalised(style))
        };
        let rank =
            |candidate: &Candidate| cosine(candidate) + self.shop.curation.boost(&self.preferences, &candidate.hit);

        let mut page = Vec::new();
        let mut groups = HashSet::new();
        for within in self.substitutes(categories) {
            while page.len() < limit {
                let wanted = 2 * (limit - page.len());
                let search = retrieve::search_for(&query, std::slice::from_ref(&within), &page, wanted);
                let hits = source.search(search).await?;
                let may_have_more = hits.len() >= wanted;
                let mut found = query.score(source, hits).await?;
                add_new(&mut found, &query.without(&page).favoured(source, within.clone(), wanted).await?);
                let mut ranked = Vec::from_iter(found.into_iter().map(|candidate| (rank(&candidate), candidate)));
                ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.hit.id.cmp(&b.1.hit.id)));
                ranked.retain(|(_, candidate)| candidate.group.clone().is_none_or(|group| groups.insert(group)));
                let is_exhausted = !may_have_more || ranked.is_empty();
                page.extend(ranked.into_iter().map(|(_, candidate)| candidate));
                if is_exhausted {
                    break;
                }
            }
        }
        let present = |candidate: &Candidate| Match {
            score: cosine(candidate).clamp(0.0, 1.0).into(),
            ..presenter.item(&self.model, &candidate.hit, 0.0, None)
        };
        Ok(page.iter().take(limit).map(present).collect())
    }

    /// What to search, one after another, until the page is full.
    fn substitutes(&self, categories: &[Category]) -> Vec<Condition> {
        if !categories.is_empty() {
            return vec![in_any_of(categories)];
        }
        let like = |hit: &Hit, kinds_of: fn(Kind) -> Vec<Kind>| match hit.point.kind {
            Some(kind) if kind != Kind::NOT_APPAREL => {
                Condition::Text(Field::Kind, kinds_of(kind).iter().map(|kind| kind.name().to_owned()).collect())
            }
            _ => in_any_of(std::slice::from_ref(&hit.point.category)),
        };
        let widths: [fn(Kind) -> Vec<Kind>; 2] = [|kind| vec![kind], |kind| kind.role().kinds().collect()];
        let mut all = Vec::from(
            widths.map(|kinds_of| Condition::Any(self.basket.iter().map(|hit| like(hit, kinds_of)).collect())),
        );
        all.dedup();
        all
    }
}
