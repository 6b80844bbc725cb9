//! What an experiment's counts say, in figures and in a sentence.
//!
//! If the arms are equal, each visitor who meets the goal is of arm B by the toss of a fair coin, however late they
//! meet it. If B's rate is `r` times A's, the coin's odds are `r`.

use serde::Serialize;
use utoipa::ToSchema;

use super::sequential::interval;
use super::{Arm, Goal};

const ALPHA: f64 = 0.05;
const ALPHA_OF_SPLIT: f64 = 0.001;
/// With so many visitors who meet the goal, a gain of a tenth is found more than four times in five.
const ENOUGH: i64 = 7000;

/// Each is a number of visitors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct ArmCounts {
    pub visitors: i64,
    pub clicked: i64,
    pub added: i64,
    pub ordered: i64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Outcome {
    pub summary: String,
    pub winner: Option<Arm>,
    /// The lowest and highest gain of B over A that the counts allow, where 0.1 is a tenth. `null` is no bound.
    #[schema(value_type = Vec<Option<f64>>)]
    pub gain: [Option<f64>; 2],
    /// Whether the arms' sizes differ by more than chance allows. No winner is named then.
    pub lopsided: bool,
    pub a: ArmCounts,
    pub b: ArmCounts,
}

impl Outcome {
    /// `days` is for how long it has run, or `None` if it is over.
    pub fn new([a, b]: [ArmCounts; 2], goal: Goal, days: Option<f64>) -> Self {
        let (successes, verb) = match goal {
            Goal::Clicks => ([a.clicked, b.clicked], "click"),
            Goal::Adds => ([a.added, b.added], "add to their cart"),
            Goal::Orders => ([a.ordered, b.ordered], "order"),
        };
        let [low, high] = interval(successes[1], successes[0], ALPHA).map(|share| share / (1.0 - share));
        let [fewest, most] = interval(b.visitors, a.visitors, ALPHA_OF_SPLIT);
        let lopsided = !(fewest..=most).contains(&0.5);
        let winner = match (low > 1.0, high < 1.0) {
            _ if lopsided => None,
            (true, _) => Some(Arm::B),
            (_, true) => Some(Arm::A),
            _ => None,
        };
        let total = successes[0] + successes[1];
        let summary = match (winner, days) {
            _ if lopsided => format!(
                "The split is lopsided, with {} visitors in A and {} in B, so the result cannot be trusted.",
                a.visitors, b.visitors
            ),
            (Some(Arm::B), _) => format!("With B, {} more visitors {verb}.", percentages(low, high)),
            (Some(Arm::A), _) => format!("With A, {} more visitors {verb}.", percentages(1.0 / high, 1.0 / low)),
            (None, _) if total >= ENOUGH => format!(
                "No clear difference: with B, between {:.0}% fewer and {:.0}% more visitors {verb}.",
                (100.0 * (1.0 - low)).ceil(),
                (100.0 * (high - 1.0)).ceil()
            ),
            (None, Some(days)) => too_early(total, days),
            (None, None) => "It ended too early to tell.".to_owned(),
        };
        let gain = [low, high].map(|ratio| ratio.is_finite().then(|| (1e4 * (ratio - 1.0)).round() / 1e4));
        Self { summary, winner, gain, lopsided, a, b }
    }
}

/// Of two ratios above 1, rounded outwards.
fn percentages(low: f64, high: f64) -> String {
    let least = 100.0 * (low - 1.0);
    let least = if least < 1.0 { (10.0 * least).floor() / 10.0 } else { least.floor() };
    if high < 10.0 { format!("{least} to {}%", (100.0 * (high - 1.0)).ceil()) } else { format!("at least {least}%") }
}

fn too_early(successes: i64, days: f64) -> String {
    if successes < 10 || days < 1.0 {
        return "Too early to tell, or to say how long it will take.".to_owned();
    }
    let more = (days * (ENOUGH - successes) as f64 / successes as f64).ceil();
    if days + more > super::LONGEST.as_hours() as f64 / 24.0 {
        return "Too early to tell. At this rate, only a gain well above a tenth can show.".to_owned();
    }
    format!("Too early: about {more} more {}.", if more == 1.0 { "day" } else { "days" })
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The first winner that is named, with a look after each day, until so many `successes` have been seen.
    ///
    /// One simulated shopper in five is keen, and a shopper may click only on a return, up to a week later.
    fn simulate(random: &mut Xoshiro256PlusPlus, gain: f64, successes: i64) -> Option<Arm> {
        let mut counts = [ArmCounts::default(); 2];
        let mut due = [[0; 2]; 8];
        for day in 0.. {
            for _ in 0..1000 {
                let arm = usize::from(random.random::<bool>());
                let rate = if random.random_bool(0.2) { 0.6 } else { 0.1 };
                counts[arm].visitors += 1;
                if random.random_bool(rate * (1.0 + gain * arm as f64)) {
                    due[(day + random.random_range(..8_usize)) % 8][arm] += 1;
                }
            }
            for (counts, clicked) in counts.iter_mut().zip(std::mem::take(&mut due[day % 8])) {
                counts.clicked += clicked;
            }
            if counts[0].clicked + counts[1].clicked > successes {
                break;
            }
            if let Some(winner) = Outcome::new(counts, Goal::Clicks, Some(day as f64 + 1.0)).winner {
                return Some(winner);
            }
        }
        None
    }

    #[test]
    fn equal_arms_seldom_name_a_winner_and_a_gain_of_a_tenth_is_mostly_found() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let false_winners = (0..1000).filter(|_| simulate(&mut random, 0.0, 2 * ENOUGH).is_some()).count();
        let found = (0..1000).filter(|_| simulate(&mut random, 0.1, ENOUGH) == Some(Arm::B)).count();
        println!("of 1,000 experiments each, {false_winners} named a false winner and {found} found the gain");
        assert!(false_winners <= 50 && found >= 800, "{false_winners}, {found}");
    }

    #[test]
    fn the_result_is_a_sentence() {
        for (a, b, days, sentence) in [
            ((0, 0), (0, 0), Some(0.0), "Too early to tell, or to say how long it will take."),
            ((20_000, 1000), (20_000, 1000), Some(4.0), "Too early: about 10 more days."),
            ((20_000, 1000), (20_000, 1000), None, "It ended too early to tell."),
            ((200_000, 15_000), (200_000, 16_100), Some(9.0), "With B, 3 to 12% more visitors click."),
            ((200_000, 16_100), (200_000, 15_000), Some(9.0), "With A, 3 to 12% more visitors click."),
            ((1000, 0), (1000, 90), Some(1.0), "With B, at least"),
            (
                (200_000, 15_000),
                (200_000, 15_000),
                Some(9.0),
                "No clear difference: with B, between 4% fewer and 4% more",
            ),
            ((10_000, 100), (11_000, 900), Some(9.0), "The split is lopsided"),
        ] {
            let counts = [a, b].map(|(visitors, clicked)| ArmCounts { visitors, clicked, ..ArmCounts::default() });
            let summary = Outcome::new(counts, Goal::Clicks, days).summary;
            assert!(summary.starts_with(sentence), "{summary}");
        }
    }
}
