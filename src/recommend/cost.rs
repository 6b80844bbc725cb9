//! What a query costs, and how a costly one is kept out of the way of the others.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::QueryError;
use crate::fault::Result;
use crate::limit::{ConcurrencyLimit, Permit};
use crate::workers::{Workers, cores};
use goeswith_events::Condition;

/// Costs are counted in plain searches of one category.
const ORDINARY_COST: usize = 40;
const MAX_COST: usize = 2500;
const PAIRS_FOR_A_SEARCH: usize = 200;
const ITEMS_FOR_A_SEARCH: usize = 20;
/// Each number in a list is tried against each point, whereas texts and ids are looked up.
const NUMBERS_FOR_A_SEARCH: usize = 10;
const TEXTS_FOR_A_SEARCH: usize = 200;

const STEPS_AT_ONCE: usize = 16;
const COSTLY_WAITING: usize = 32;
const TEXTS_WAITING: usize = 256;
/// As low as the encoder.
const COSTLY_NICENESS: i32 = 10;

#[derive(Default)]
pub struct Cost {
    pub searches: usize,
    /// How many of the searches the caller did not ask for. A shop with many categories must not make every query costly.
    pub default_searches: usize,
    /// The numbers and texts that every search filters by.
    pub numbers: usize,
    pub texts: usize,
    pub items_embedded: usize,
    pub pairs_scored: usize,
}

impl Cost {
    pub fn add_conditions(&mut self, conditions: &[Condition]) {
        for condition in conditions {
            match condition {
                Condition::Text(_, texts) => self.texts += texts.len(),
                Condition::Points(ids) => self.texts += ids.len(),
                Condition::Number(..) | Condition::Flag(..) | Condition::Missing(_) => self.numbers += 1,
                Condition::Any(inner) => self.add_conditions(inner),
                Condition::Not(inner) => self.add_conditions(std::slice::from_ref(inner)),
            }
        }
    }

    pub fn require_within_limit(&self) -> Result<(), QueryError> {
        match self.total() {
            ..=MAX_COST => Ok(()),
            total => Err(QueryError::Invalid(format!(
                "The query would cost as much as {total} searches, and the limit is {MAX_COST}: \
                 name fewer categories, or filter by fewer values or by a range."
            ))),
        }
    }

    fn total(&self) -> usize {
        let search = 1 + self.numbers / NUMBERS_FOR_A_SEARCH + self.texts / TEXTS_FOR_A_SEARCH;
        self.searches * search + self.items_embedded / ITEMS_FOR_A_SEARCH + self.pairs_scored / PAIRS_FOR_A_SEARCH
    }
}

pub struct Scheduler {
    /// From any other thread, each product would wait its turn in a pool that VGG-16 may be using.
    pub ordinary: Arc<Workers>,
    pub low_priority: Arc<Workers>,
    /// For the words that steer queries.
    pub texts: ConcurrencyLimit,
    costly: ConcurrencyLimit,
}

/// One query's share of the processor.
pub struct QueryPermit {
    pub workers: Arc<Workers>,
    /// Limits the searches and computations that it has under way.
    steps: Semaphore,
    /// Only a costly query has one.
    costly: Option<Arc<Permit>>,
}

impl Scheduler {
    pub fn new() -> Result<Self> {
        Ok(Self {
            ordinary: Workers::new("query", 0)?.into(),
            low_priority: Workers::new("costly query", COSTLY_NICENESS)?.into(),
            texts: ConcurrencyLimit::new(cores(), TEXTS_WAITING),
            costly: ConcurrencyLimit::new(cores().div_ceil(4), COSTLY_WAITING),
        })
    }

    /// A costly query waits for its turn, and then searches one category at a time.
    pub async fn admit(&self, cost: &Cost) -> Result<QueryPermit, QueryError> {
        cost.require_within_limit()?;
        if cost.total() <= ORDINARY_COST + cost.default_searches {
            return Ok(QueryPermit {
                workers: self.ordinary.clone(),
                steps: Semaphore::new(STEPS_AT_ONCE),
                costly: None,
            });
        }
        let costly = Some(Arc::new(self.costly.acquire().await?));
        Ok(QueryPermit { workers: self.low_priority.clone(), steps: Semaphore::new(1), costly })
    }
}

impl QueryPermit {
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let _step = self.steps.acquire().await;
        self.workers.run(work).await
    }

    /// The engine cannot stop part-way, so if the caller leaves, a costly query keeps its permit until the search ends.
    pub async fn search<T: Send + 'static>(&self, search: impl Future<Output = T> + Send + 'static) -> Result<T> {
        let _step = self.steps.acquire().await;
        let Some(costly) = self.costly.clone() else { return Ok(search.await) };
        let with_permit = async move {
            let _costly = costly;
            search.await
        };
        Ok(tokio::spawn(with_permit).await?)
    }
}
