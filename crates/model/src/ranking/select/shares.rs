//! Fills a default page with the likeliest matches, so that each section gets the share that suits the query.
//!
//! The chance of a match is its section's share times its softmax within the section.

use std::collections::HashSet;

use crate::ranking::score::Candidate;
use crate::shop::Section;

/// No section takes more of a page than this, unless the others cannot fill it.
const MAX_SHARE_OF_PAGE: f32 = 0.4;
/// Nor more than this many times its share. Otherwise a shop's few belts, each likelier than any one of its many
/// trousers, would take as many places.
const MAX_TIMES_ITS_SHARE: f32 = 1.5;
/// Below this share a section is the last resort, as pyjama bottoms are for a T-shirt.
const RARE_SHARE: f32 = 0.01;
/// Shares are raised to this power. Favouring the large ones puts more true matches on a page.
const SHARE_POWER: f32 = 1.5;
/// The nearest n of a section's N items hold about (n ÷ N) to this power of its matches.
const CONCENTRATION: f32 = 0.5;

/// A candidate, as far as the choice goes.
#[derive(Clone)]
pub struct Offer {
    pub log_chance: f32,
    pub section: usize,
    /// Its section's part of the sum of all sections' shares.
    pub share: f32,
    /// Whether its section is part of a whole look, so that its best is on the page whatever its chance.
    pub is_required: bool,
    /// Whether the shop has paired it with the basket.
    pub is_paired: bool,
    /// Its group, if a page may have only one of each.
    pub group: Option<String>,
}

/// Which offers one pass over them may take.
enum Pass {
    /// The best of each section that a whole look needs.
    BestOfRequired,
    /// Up to what the section's share of the outfits allows.
    WithinShare,
    /// Up to the cap that all sections have.
    WithinCap,
    Any,
}

pub fn section_cap(limit: usize) -> usize {
    (limit as f32 * MAX_SHARE_OF_PAGE).ceil() as usize
}

/// The log of each candidate's chance. `slope` turns a raw score into log-odds.
///
/// The shop's own pairs count outside the softmax, so that a belt which a stylist chose can outdo any trousers.
pub(in crate::ranking) fn log_chances(
    section: &Section,
    candidates: &[Candidate],
    nearest: usize,
    slope: f32,
) -> Vec<f32> {
    let logits = Vec::from_iter(candidates.iter().map(|candidate| slope * candidate.by_model()));
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    let log_total = largest + logits.iter().map(|logit| (logit - largest).exp()).sum::<f32>().ln();
    let log_held = CONCENTRATION * (nearest as f32 / section.items as f32).min(1.0).ln();
    let log_share = SHARE_POWER * section.share.ln();
    candidates.iter().map(|candidate| log_share + log_held + slope * candidate.score - log_total).collect()
}

/// The places of up to `limit` of the `offers`. `penalty` gives the log-odds to take from the offer at a place.
pub fn choose(offers: &[Offer], limit: usize, penalty: impl Fn(usize) -> f32) -> Vec<usize> {
    let mut ranked = Vec::from_iter(offers.iter().enumerate().map(|(at, offer)| (offer.log_chance - penalty(at), at)));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut is_chosen = vec![false; offers.len()];
    let mut chosen = Vec::new();
    let mut taken = vec![0; offers.iter().map(|offer| offer.section + 1).max().unwrap_or(0)];
    let mut groups = HashSet::new();
    for pass in [Pass::BestOfRequired, Pass::WithinShare, Pass::WithinCap, Pass::Any] {
        for &(_, at) in &ranked {
            let Offer { section, share, is_required, is_paired, group, .. } = &offers[at];
            let most = match pass {
                Pass::BestOfRequired => usize::from(*is_required),
                Pass::WithinShare | Pass::WithinCap if *share < RARE_SHARE && !is_paired => 0,
                Pass::WithinShare => {
                    section_cap(limit).min((MAX_TIMES_ITS_SHARE * share * limit as f32).ceil() as usize)
                }
                Pass::WithinCap => section_cap(limit),
                Pass::Any => limit,
            };
            let has_room = chosen.len() < limit && taken[*section] < most;
            if has_room && !is_chosen[at] && group.as_ref().is_none_or(|group| groups.insert(group)) {
                is_chosen[at] = true;
                taken[*section] += 1;
                chosen.push(at);
            }
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_section_floods_a_page_unless_the_others_run_out() {
        let offer = |section: usize| Offer {
            log_chance: -(section as f32),
            section,
            share: [0.5, 0.1, 0.3, 0.1][section],
            is_required: section == 3,
            is_paired: false,
            group: None,
        };
        let sections = |sizes: [usize; 4]| {
            let offers = Vec::from_iter((0..4).flat_map(|section| vec![offer(section); sizes[section]]));
            let chosen = choose(&offers, 10, |_| 0.0);
            std::array::from_fn(|section| chosen.iter().filter(|&&at| offers[at].section == section).count())
        };
        assert_eq!(sections([20; 4]), [4, 2, 3, 1]);
        assert_eq!(sections([20, 1, 0, 2]), [7, 1, 0, 2]);
        let rare = Offer { share: 0.003, ..offer(1) };
        assert!(choose(&[vec![offer(0); 10], vec![rare; 10]].concat(), 10, |_| 0.0).iter().all(|&at| at < 10));
    }
}
