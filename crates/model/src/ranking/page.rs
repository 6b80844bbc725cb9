//! Runs the stages for the default page, whose request names no category.

use std::collections::HashMap;

use futures::future::try_join_all;
use goeswith_events::{Hit, Kind, Source};

use super::Query;
use super::matches::{MAX_SEARCHES, SPARE_LINKED, add_new};
use super::retrieve::{self, Cursor, PointSource};
use super::score::Candidate;
use super::select::rounds;
use super::select::shares::{self, Offer};
use crate::shop::{Class, Section};

/// How many more of a section's nearest are scored than it could show, for the softmax and for items to give way to.
const SPARE_NEAREST: usize = 12;
/// For an item that a stylist paired with the basket although the table of kinds would not.
const EXCEPTION_LOG_CHANCE: f32 = -2.0;

/// The candidates for a page, and an offer for each.
#[derive(Default)]
pub(crate) struct Offers {
    pub candidates: Vec<Candidate>,
    pub offers: Vec<Offer>,
    may_have_more: bool,
}

impl Query {
    /// How many searches the default page begins with.
    pub fn default_searches(&self) -> usize {
        self.shop.profile.sections(&self.worn()).len().min(MAX_SEARCHES)
    }

    pub(super) async fn default_page<S: PointSource>(
        &self,
        source: &S,
        limit: usize,
    ) -> Result<Vec<Candidate>, S::Error> {
        let sections = self.shop.profile.sections(&self.worn());
        let mut page = Vec::new();
        let mut sections_of_page = Vec::new();
        for (first, sections) in (0..).step_by(MAX_SEARCHES).zip(sections.chunks(MAX_SEARCHES)) {
            // Groups and small sections can leave a page short.
            while page.len() < limit {
                let Offers { candidates, offers, may_have_more } = self.offers(source, sections, &page, limit).await?;
                let penalty = |at: usize| self.model.exposure.get(&candidates[at].hit.id).copied().unwrap_or(0.0);
                let chosen = shares::choose(&offers, limit - page.len(), penalty);
                page.extend(chosen.iter().map(|&at| candidates[at].clone()));
                sections_of_page.extend(chosen.iter().map(|&at| first + offers[at].section));
                if !may_have_more || chosen.is_empty() {
                    break;
                }
            }
        }
        Ok(interleave(page.into_iter().zip(sections_of_page).collect()))
    }

    /// The first offers of a default page.
    pub(crate) async fn first_offers<S: PointSource>(&self, source: &S, limit: usize) -> Result<Offers, S::Error> {
        let mut sections = self.shop.profile.sections(&self.worn());
        sections.truncate(MAX_SEARCHES);
        self.offers(source, &sections, &[], limit).await
    }

    /// The shop's own pairs are among them only while nothing is `chosen`.
    async fn offers<S: PointSource>(
        &self,
        source: &S,
        sections: &[Section],
        chosen: &[Candidate],
        limit: usize,
    ) -> Result<Offers, S::Error> {
        if sections.is_empty() {
            return Ok(Offers::default());
        }
        // A section cannot give a long page more than a few times its even share without others running short.
        let wanted = shares::section_cap(limit).min(4 * limit.div_ceil(sections.len())) + SPARE_NEAREST;
        let searches = try_join_all(sections.iter().map(|section| self.nearest_in(source, section, chosen, wanted)));
        let linked = async {
            if chosen.is_empty() { self.linked(source, None, limit + 2 * SPARE_LINKED).await } else { Ok(Vec::new()) }
        };
        let rest = self.without(chosen);
        let favoured = rest.favoured(source, Section::in_any(sections), 3 * limit);
        let (found, mut linked, favoured) = futures::try_join!(searches, linked, favoured)?;
        add_new(&mut linked, &favoured);

        let required = self.shop.profile.look_plans(&self.worn()).swap_remove(0).required;
        let sum_of_shares: f32 = sections.iter().map(|section| section.share).sum();
        let mut all = Offers::default();
        for (at, (section, (mut candidates, may_have_more))) in sections.iter().zip(found).enumerate() {
            let nearest = candidates.len();
            add_new(&mut candidates, linked.iter().filter(|own| section.has(&own.hit.point)));
            // So that ties fall alike on every index.
            rounds::sort(&mut candidates);
            candidates.reverse();
            let is_required = required.iter().any(|other| other.slot == section.slot);
            let share = section.share / sum_of_shares;
            let log_chances = shares::log_chances(section, &candidates, nearest, self.model.slope());
            for (candidate, log_chance) in candidates.into_iter().zip(log_chances) {
                let is_paired = candidate.source.is_some();
                all.offers.push(Offer {
                    log_chance,
                    is_paired,
                    section: at,
                    share,
                    is_required,
                    group: candidate.group.clone(),
                });
                all.candidates.push(candidate);
            }
            all.may_have_more |= may_have_more;
        }
        for own in linked {
            if !sections.iter().any(|section| section.has(&own.hit.point)) && self.is_styled_despite_clash(&own) {
                all.offers.push(Offer {
                    log_chance: EXCEPTION_LOG_CHANCE,
                    section: sections.len(),
                    share: 1.0,
                    is_required: false,
                    is_paired: true,
                    group: own.group.clone(),
                });
                all.candidates.push(own);
            }
        }
        Ok(all)
    }

    /// Whether a stylist paired it with each item of the basket that it clashes with. No outfit lifts a clash within
    /// one role, or with what is not apparel.
    fn is_styled_despite_clash(&self, candidate: &Candidate) -> bool {
        let Hit { id, point } = &candidate.hit;
        if candidate.source != Some(Source::Curated) || point.kind == Some(Kind::NOT_APPAREL) {
            return false;
        }
        let class = Class::of(point);
        self.basket.iter().zip(self.links.iter()).all(|(given, links)| {
            let given = Class::of(&given.point);
            let is_styled = links.to(id).source == Some(Source::Curated);
            given.slot() != class.slot() && (is_styled || self.shop.profile.go_together(&given, &class))
        })
    }

    /// Also says whether the section may have more.
    pub(super) async fn nearest_in<S: PointSource>(
        &self,
        source: &S,
        section: &Section,
        chosen: &[Candidate],
        wanted: usize,
    ) -> Result<(Vec<Candidate>, bool), S::Error> {
        let mut cursor = Cursor::new(retrieve::search_for(self, &section.conditions(), chosen, wanted), 0);
        let hits = cursor.next_batch(source).await?.unwrap_or_default();
        Ok((self.score(source, hits).await?, cursor.may_have_more()))
    }
}

/// Each section's best, best first; then each one's second best; and so on.
fn interleave(mut page: Vec<(Candidate, usize)>) -> Vec<Candidate> {
    page.sort_by(|a, b| b.0.score.total_cmp(&a.0.score).then_with(|| a.0.hit.id.cmp(&b.0.hit.id)));
    let mut taken = HashMap::<usize, usize>::new();
    let mut with_rounds = Vec::new();
    for (candidate, section) in page {
        let round = taken.entry(section).or_default();
        with_rounds.push((*round, candidate));
        *round += 1;
    }
    with_rounds.sort_by_key(|(round, _)| *round);
    with_rounds.into_iter().map(|(_, candidate)| candidate).collect()
}
