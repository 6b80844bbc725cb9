//! Starts an experiment, tells how it stands, and ends it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Arm, ArmCounts, Ending, Experiment, Goal, MAX_VISITORS, Outcome, Variant};
use crate::catalog::feedback::FeedbackStore;
use crate::catalog::{ActivationOutcome, Catalog};
use crate::fault::Fault;
use crate::recommend::{Placement, QueryError, Recommender};

#[derive(Debug, thiserror::Error)]
pub enum ExperimentError {
    #[error("there is no such experiment")]
    Unknown,
    #[error("{0}")]
    Conflict(String),
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error(transparent)]
    Fault(#[from] Fault),
}

type Result<T> = std::result::Result<T, ExperimentError>;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// As it is, it is arm A.
    placement: String,
    b: Variant,
    /// By default `clicks`, and `orders` against no widget.
    goal: Option<Goal>,
}

#[derive(Serialize, ToSchema)]
pub struct Standing {
    name: String,
    #[serde(flatten)]
    experiment: Experiment,
    result: Outcome,
}

pub struct Experiments<'a> {
    pub catalog: &'a Catalog,
    pub store: &'a FeedbackStore,
}

fn invalid(reason: impl Into<String>) -> ExperimentError {
    QueryError::Invalid(reason.into()).into()
}

impl Experiments<'_> {
    /// The newest first.
    pub async fn all(&self) -> Result<Vec<Standing>> {
        let mut all = Vec::new();
        for (name, experiment) in self.catalog.experiments().await? {
            all.push(self.standing(name, experiment).await?);
        }
        all.sort_by_key(|standing| -standing.experiment.id);
        Ok(all)
    }

    pub async fn get(&self, name: &str) -> Result<Standing> {
        let experiment = self.catalog.experiments().await?.remove(name).ok_or(ExperimentError::Unknown)?;
        Ok(self.standing(name.to_owned(), experiment).await?)
    }

    async fn standing(&self, name: String, experiment: Experiment) -> crate::fault::Result<Standing> {
        let mut arms = [ArmCounts::default(); 2];
        for (arm, measure, visitors) in self.store.arm_totals(experiment.id).await? {
            let counts = &mut arms[usize::from(arm != 0)];
            match measure.as_str() {
                "clicked" => counts.clicked = visitors,
                "added" => counts.added = visitors,
                "ordered" => counts.ordered = visitors,
                _ => counts.visitors = visitors,
            }
        }
        let days = Timestamp::now().duration_since(experiment.started).as_secs_f64() / 86_400.0;
        let result = Outcome::new(arms, experiment.goal, experiment.is_running().then_some(days));
        Ok(Standing { name, experiment, result })
    }

    /// Sending the same plan again changes nothing.
    pub async fn start(&self, name: &str, plan: Plan, recommender: &Recommender) -> Result<Standing> {
        Placement::check_name(name).map_err(invalid)?;
        let Plan { placement, b, goal } = plan;
        let goal = goal.unwrap_or(if b == Variant::NoWidget { Goal::Orders } else { Goal::Clicks });
        let a = self.catalog.placements().await?.remove(&placement);
        let a = a.ok_or_else(|| invalid(format!("placement: there is no {placement:?}, see /v1/placements")))?;
        self.check_variant(&b, goal, recommender).await?;
        let model = if let Variant::Model(number) = b { Some(number) } else { None };
        let started = Timestamp::now();
        let new = Experiment { id: started.as_microsecond(), placement, a, b, goal, started, ended: None };
        let Some(rival) = self.catalog.start_experiment(name, &new.placement, model, &new).await? else {
            return Ok(self.standing(name.to_owned(), new).await?);
        };
        let standing = self.get(&rival).await?;
        let known = &standing.experiment;
        let obstacle = match (rival == name, known.placement == new.placement) {
            (true, true) if known.b == new.b && known.goal == goal => return Ok(standing),
            (true, _) => "exists, and its arms cannot change",
            (false, true) => "runs on that placement",
            (false, false) => "tests a model, and only one can be tested at a time",
        };
        Err(ExperimentError::Conflict(format!("The experiment {rival:?} {obstacle}: end or delete it first.")))
    }

    async fn check_variant(&self, variant: &Variant, goal: Goal, recommender: &Recommender) -> Result<()> {
        match variant {
            Variant::Settings(settings) => Ok(recommender.check_placement(settings).await?),
            Variant::NoWidget if goal != Goal::Orders => Err(invalid("goal: against no widget, it must be orders")),
            Variant::NoWidget => Ok(()),
            Variant::Model(number) if *number == self.catalog.meta().await?.next_or_live() => {
                Err(invalid(format!("b.model: {number} is the live model, which arm A has")))
            }
            Variant::Model(number) => match self.catalog.model(*number).await? {
                Some(record) if record.has_file => Ok(()),
                _ => Err(invalid(format!("b.model: {number} was never fitted or has been pruned, see /v1/models"))),
            },
        }
    }

    /// Ends those that have run too long or have too many visitors, with A kept.
    pub async fn end_overdue(&self) -> crate::fault::Result<()> {
        for (name, experiment) in self.catalog.experiments().await? {
            let Standing { name, mut experiment, result } = self.standing(name, experiment).await?;
            let is_overdue = !experiment.is_running() || result.a.visitors + result.b.visitors > MAX_VISITORS;
            if is_overdue && experiment.ended.is_none() {
                experiment.ended = Some(Ending { time: Timestamp::now(), kept: Arm::A });
                self.catalog.end_experiment(&name, &experiment).await?;
            }
        }
        Ok(())
    }

    /// Ends it, and gives everyone the `arm`, which by default is the winner.
    pub async fn keep(&self, name: &str, arm: Option<Arm>) -> Result<Standing> {
        let Standing { name, mut experiment, result } = self.get(name).await?;
        if experiment.ended.is_some() {
            return Err(ExperimentError::Conflict("The experiment has ended already.".to_owned()));
        }
        let no_winner =
            || ExperimentError::Conflict("There is no winner yet: name the arm to keep, a or b.".to_owned());
        let kept = arm.or(result.winner).ok_or_else(no_winner)?;
        match &experiment.b {
            _ if kept == Arm::A => {}
            Variant::Settings(settings) => self.catalog.save_placement(&experiment.placement, settings).await?,
            Variant::NoWidget => self.catalog.delete_placement(&experiment.placement).await?,
            Variant::Model(number) => {
                let was_held = self.catalog.meta().await?.is_held;
                if self.catalog.activate(*number).await? == ActivationOutcome::Unavailable {
                    return Err(ExperimentError::Conflict(format!("Model {number} has been pruned.")));
                }
                // This is no rollback, even if newer models were trained meanwhile.
                if !was_held {
                    self.catalog.release_hold().await?;
                }
            }
        }
        experiment.ended = Some(Ending { time: Timestamp::now(), kept });
        self.catalog.end_experiment(&name, &experiment).await?;
        Ok(self.standing(name, experiment).await?)
    }
}
