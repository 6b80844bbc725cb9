//! Decides when to retrain without being asked.

use std::collections::BTreeSet;
use std::time::Duration;

use super::random::fixed_hash;
use super::report::DataReport;
use super::settings::TrainingSettings;
use super::training_set::{Entry, TrainingSet};
use super::{MIN_ITEMS_FOR_PRIOR, MIN_PAIRS};
use goeswith_events::Source;

const SKETCH_SIZE: usize = 512;
/// The catalog has had a backfill if it has grown by this share.
const BACKFILL_GROWTH: f64 = 0.1;

pub fn summarise(set: &TrainingSet, during_backfill: bool, has_siglip2: bool) -> DataReport {
    // With the category, since a renamed one needs a generator anew.
    let hash = |item: &Entry| fixed_hash(&format!("{} {}", item.id, set.categories[item.category]));
    let hashes = Vec::from_iter(set.items.iter().map(hash));
    let mut sketch = BTreeSet::new();
    for pair in &set.pairs {
        sketch.insert((hashes[pair.items[0] as usize].wrapping_mul(hashes[pair.items[1] as usize]) >> 32) as u32);
        if sketch.len() > SKETCH_SIZE {
            sketch.pop_last();
        }
    }
    let curated_pairs = set.pairs.iter().filter(|pair| pair.source == Source::Curated).count();
    DataReport {
        encoded_items: set.encoded_items,
        categories: set.categories.len(),
        curated_pairs,
        order_pairs: set.pairs.len() - curated_pairs,
        during_backfill,
        has_siglip2,
        sketch: sketch.into_iter().collect(),
    }
}

/// The share of all pairs, then and now, that only one of the two has.
fn change(then: &DataReport, now: &DataReport) -> f64 {
    let [then, now] = [then, now].map(|data| data.sketch.iter().copied().collect::<BTreeSet<_>>());
    let sample = Vec::from_iter(then.union(&now).take(SKETCH_SIZE));
    sample.iter().filter(|hash| then.contains(hash) != now.contains(hash)).count() as f64 / sample.len().max(1) as f64
}

/// Why a run is due, given the data of the `last` one and its `age`.
pub fn reason(settings: &TrainingSettings, last: &DataReport, age: Duration, now: &DataReport) -> Option<&'static str> {
    let change = change(last, now);
    let had_backfill =
        last.during_backfill || now.encoded_items as f64 >= (1.0 + BACKFILL_GROWTH) * last.encoded_items as f64;
    let can_fit_prior = now.has_siglip2 && now.encoded_items >= MIN_ITEMS_FOR_PRIOR && !now.during_backfill;
    if can_fit_prior && !last.has_siglip2 {
        Some("the items have SigLIP 2's features")
    } else if last.has_siglip2 && !now.has_siglip2 {
        Some("SigLIP 2 has been turned off")
    } else if can_fit_prior && had_backfill {
        Some("a backfill has drained")
    } else if now.pairs() < MIN_PAIRS || change == 0.0 {
        None
    } else if now.pairs() >= 2 * last.pairs() || last.pairs() < MIN_PAIRS {
        Some("the usable pairs have doubled")
    } else if change < settings.min_change {
        None
    } else if had_backfill && !now.during_backfill {
        Some("a backfill has drained")
    } else {
        (age.as_secs_f64() >= settings.interval_hours * 3600.0)
            .then_some("the interval has passed and the pairs have changed")
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn data(pairs: Range<u32>, encoded_items: usize, during_backfill: bool) -> DataReport {
        DataReport {
            curated_pairs: pairs.len(),
            sketch: pairs.collect(),
            encoded_items,
            during_backfill,
            ..Default::default()
        }
    }

    #[test]
    fn with_siglip2_a_shop_without_outfits_is_fitted_as_it_grows() {
        let items = |count, during_backfill| DataReport { has_siglip2: true, ..data(0..0, count, during_backfill) };
        let is_due = |last, now| reason(&TrainingSettings::default(), &last, Duration::ZERO, &now).is_some();
        assert!(is_due(DataReport::default(), items(100, false)) && is_due(items(100, false), items(120, false)));
        assert!(!is_due(DataReport::default(), items(10, false)) && !is_due(DataReport::default(), items(100, true)));
        assert!(!is_due(items(100, false), items(105, false)));
        assert!(is_due(items(100, false), data(0..0, 100, false)), "its prior cannot serve without SigLIP 2");
    }

    #[test]
    fn each_trigger_fires_when_it_should_and_only_then() {
        let last = data(0..200, 1000, false);
        let due = |last: &DataReport, hours: u64, now| {
            reason(&TrainingSettings::default(), last, Duration::from_hours(hours), &now).unwrap_or("no")
        };
        assert_eq!(due(&DataReport::default(), 99, data(0..10, 1000, false)), "no");
        assert!(due(&DataReport::default(), 0, data(0..200, 1000, false)).contains("doubled"));
        assert!(due(&last, 0, data(0..400, 1000, true)).contains("doubled"));
        assert_eq!(due(&last, 23, data(0..300, 1000, false)), "no");
        assert!(due(&last, 24, data(0..300, 1000, false)).contains("interval"));
        assert!(due(&last, 24, data(50..250, 1000, false)).contains("interval"), "replaced pairs are a change");
        assert_eq!(due(&last, 99, data(0..201, 1000, false)), "no");
        assert_eq!(due(&last, 0, data(0..300, 1500, true)), "no");
        assert!(due(&last, 0, data(0..300, 1500, false)).contains("backfill"));
        assert!(due(&data(0..200, 1000, true), 0, data(0..220, 1010, false)).contains("backfill"));
    }
}
