//! A confidence sequence for a coin's bias: intervals that all hold at once, however often they are looked at.
//!
//! It is the beta-binomial mixture of Robbins (1970), "Statistical methods related to the law of the iterated
//! logarithm". Lindon and Malek (2022) apply it to the counts of experiments.

/// Both parameters of the mixing beta distribution. This makes the intervals tightest near a gain of a tenth.
const PRIOR: f64 = 100.0;
const BISECTIONS: usize = 40;

fn ln_beta(a: f64, b: f64) -> f64 {
    libm::lgamma(a) + libm::lgamma(b) - libm::lgamma(a + b)
}

/// The biases towards heads under which the mixture's likelihood ratio is below `1 / alpha`.
pub fn interval(heads: i64, tails: i64, alpha: f64) -> [f64; 2] {
    let [heads, tails] = [heads as f64, tails as f64];
    if heads + tails == 0.0 {
        return [0.0, 1.0];
    }
    let threshold = ln_beta(PRIOR + heads, PRIOR + tails) - ln_beta(PRIOR, PRIOR) + alpha.ln();
    let is_plausible = |bias: f64| heads * bias.ln() + tails * (1.0 - bias).ln() > threshold;
    [0.0, 1.0].map(|mut outside: f64| {
        let mut inside = heads / (heads + tails);
        for _ in 0..BISECTIONS {
            let middle = inside.midpoint(outside);
            if is_plausible(middle) { inside = middle } else { outside = middle }
        }
        outside
    })
}
