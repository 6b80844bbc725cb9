//! The settings of training. `docs/models.md` relates them to the papers.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use crate::Merge;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrainingSettings {
    pub automatic: bool,
    pub interval_hours: f64,
    pub min_change: f64,
    pub activation: Activation,
    pub keep_models: usize,
    pub method: Method,
    pub seed: u64,
    pub early_stop: bool,
    pub contrastive: ContrastiveSettings,
    pub sc_gan: ScGanSettings,
    pub metric: MetricSettings,
}

impl Default for TrainingSettings {
    fn default() -> Self {
        Self {
            automatic: true,
            interval_hours: 24.0,
            min_change: 0.02,
            activation: Activation::Automatic,
            keep_models: 5,
            method: Method::Contrastive,
            seed: 0,
            early_stop: true,
            contrastive: Default::default(),
            sc_gan: Default::default(),
            metric: Default::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Automatic,
    Manual,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Category generators with a contrastive item loss.
    Contrastive,
    /// The first paper's Algorithm 1.
    ScGan,
    /// The second paper's network alone gives the score. Contrastive generators only find its candidates.
    MetricNetwork,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContrastiveSettings {
    pub steps: usize,
    pub learning_rate: f64,
    pub temperature: f64,
    pub noise: f64,
    pub dropout: f64,
    pub borrowing: f64,
    pub popularity: f64,
    #[serde(deserialize_with = "goeswith_events::lenient::numbers")]
    pub critic_weights: Vec<f64>,
}

impl Default for ContrastiveSettings {
    fn default() -> Self {
        Self {
            steps: 120,
            learning_rate: 5e-3,
            temperature: 0.07,
            noise: 0.9,
            dropout: 0.5,
            borrowing: 0.8,
            popularity: 0.25,
            critic_weights: vec![0.0],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScGanSettings {
    pub steps: usize,
    pub learning_rate: f64,
    /// m
    pub batch_size: usize,
    pub n_critic: usize,
    /// l
    pub clip: f64,
    /// η
    pub anchor_weight: f64,
    /// λ
    pub orthogonality: f64,
    pub one_generator: bool,
    pub estimator: Estimator,
    pub whiten: bool,
}

impl Default for ScGanSettings {
    fn default() -> Self {
        Self {
            steps: 5000,
            learning_rate: 1e-3,
            batch_size: 30,
            n_critic: 5,
            clip: 1.0,
            anchor_weight: 0.1,
            orthogonality: 0.01,
            one_generator: false,
            estimator: Estimator::Critic,
            whiten: false,
        }
    }
}

/// How the Wasserstein distance is estimated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Estimator {
    Critic,
    Sinkhorn,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetricSettings {
    /// The weights in the score that validation chooses from.
    #[serde(deserialize_with = "goeswith_events::lenient::numbers")]
    pub weights: Vec<f64>,
    pub steps: usize,
    pub learning_rate: f64,
    pub batch_size: usize,
    pub negatives: usize,
    pub colour: Colour,
    pub merge: Merge,
    /// λ1
    pub covariance_prior: f64,
    /// λ2
    pub filter_sparsity: f64,
    /// λ3
    pub readout_sparsity: f64,
    pub fine_tune: bool,
    pub fine_tune_steps: usize,
}

impl Default for MetricSettings {
    fn default() -> Self {
        Self {
            weights: vec![0.0],
            steps: 1500,
            learning_rate: 1e-3,
            batch_size: 512,
            negatives: 6,
            colour: Colour::Garment,
            merge: Merge::Hadamard,
            covariance_prior: 1e-6,
            filter_sparsity: 1e-7,
            readout_sparsity: 1e-4,
            fine_tune: false,
            fine_tune_steps: 60,
        }
    }
}

/// Which pixels the metric network's colour histogram counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Colour {
    Garment,
    Frame,
    None,
}

impl TrainingSettings {
    pub fn check(&self) -> Result<(), String> {
        let Self { contrastive, sc_gan, metric, .. } = self;
        let above_zero = [
            ("interval_hours", self.interval_hours),
            ("keep_models", self.keep_models as f64),
            ("contrastive.steps", contrastive.steps as f64),
            ("contrastive.learning_rate", contrastive.learning_rate),
            ("contrastive.temperature", contrastive.temperature),
            ("sc_gan.steps", sc_gan.steps as f64),
            ("sc_gan.learning_rate", sc_gan.learning_rate),
            ("sc_gan.batch_size", sc_gan.batch_size as f64),
            ("sc_gan.n_critic", sc_gan.n_critic as f64),
            ("sc_gan.clip", sc_gan.clip),
            ("metric.steps", metric.steps as f64),
            ("metric.learning_rate", metric.learning_rate),
            ("metric.batch_size", metric.batch_size as f64),
            ("metric.negatives", metric.negatives as f64),
            ("metric.fine_tune_steps", metric.fine_tune_steps as f64),
        ];
        for (key, value) in above_zero {
            require(value > 0.0 && value.is_finite(), || {
                format!("training.{key}: got {value}, expected a number above 0")
            })?;
        }
        let from_zero = [
            ("contrastive.noise", contrastive.noise),
            ("contrastive.popularity", contrastive.popularity),
            ("sc_gan.anchor_weight", sc_gan.anchor_weight),
            ("sc_gan.orthogonality", sc_gan.orthogonality),
            ("metric.covariance_prior", metric.covariance_prior),
            ("metric.filter_sparsity", metric.filter_sparsity),
            ("metric.readout_sparsity", metric.readout_sparsity),
        ];
        let lists = [("contrastive.critic_weights", &contrastive.critic_weights), ("metric.weights", &metric.weights)];
        let listed = lists.iter().flat_map(|(key, list)| list.iter().map(|&value| (*key, value)));
        for (key, value) in from_zero.into_iter().chain(listed) {
            require(value >= 0.0 && value.is_finite(), || format!("training.{key}: got {value}, expected 0 or more"))?;
        }
        for (key, list) in lists {
            require(!list.is_empty(), || format!("training.{key} is empty: use [0] to turn it off"))?;
        }
        for (key, value) in [
            ("min_change", self.min_change),
            ("contrastive.dropout", contrastive.dropout),
            ("contrastive.borrowing", contrastive.borrowing),
        ] {
            require((0.0..1.0).contains(&value), || {
                format!("training.{key}: got {value}, expected a share from 0 to below 1")
            })?;
        }
        Ok(())
    }
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}
