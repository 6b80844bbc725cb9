//! What a query costs, and how a costly one is kept out of the way of the others.

use std::sync::Arc;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::QueryError;
use crate::fault::Result;
use crate::gate::{Gate, Turn};
use crate::index::Condition;
use crate::workers::{Workers, cores};

/// Costs are counted in plain searches of one category.
const ORDINARY_COST: usize = 40;
const MAX_COST: usize = 2500;
const PAIRS_FOR_A_SEARCH: usize = 200;
const ITEMS_FOR_A_SEARCH: usize = 20;
/// Each number in a list is tried against each point, whereas texts and ids are looked up.
const NUMBERS_FOR_A_SEARCH: usize = 10;
const TEXTS_FOR_A_SEARCH: usize = 200;

const SEARCHES_AT_ONCE: usize = 16;
const COSTLY_WAITING: usize = 32;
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
    costly: Gate,
}

/// One query's share of the processor.
#[derive(Clone)]
pub struct QueryPermit {
    pub workers: Arc<Workers>,
    searches: Arc<Semaphore>,
    /// Only a costly query has one.
    turn: Option<Arc<Turn>>,
}

impl Scheduler {
    pub fn new() -> Result<Self> {
        Ok(Self {
            ordinary: Workers::new("query", 0)?.into(),
            low_priority: Workers::new("costly query", COSTLY_NICENESS)?.into(),
            costly: Gate::new(cores().div_ceil(4), COSTLY_WAITING),
        })
    }

    /// A costly query waits for its turn, and then searches one category at a time.
    pub async fn admit(&self, cost: &Cost) -> Result<QueryPermit, QueryError> {
        cost.require_within_limit()?;
        let (workers, searches, turn) = if cost.total() <= ORDINARY_COST + cost.default_searches {
            (&self.ordinary, SEARCHES_AT_ONCE, None)
        } else {
            (&self.low_priority, 1, Some(Arc::new(self.costly.enter().await?)))
        };
        Ok(QueryPermit { workers: workers.clone(), searches: Arc::new(Semaphore::new(searches)), turn })
    }
}

impl QueryPermit {
    /// Waits until another category may be searched.
    pub async fn search_slot(&self) -> SemaphorePermit<'_> {
        self.searches.acquire().await.expect("it is never closed")
    }

    /// The engine cannot stop part-way, so if the caller leaves, a costly query keeps its turn until the search ends.
    pub async fn search<T: Send + 'static>(
        &self,
        search: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let Some(turn) = self.turn.clone() else { return search.await };
        let in_turn = async move {
            let _turn = turn;
            search.await
        };
        tokio::spawn(in_turn).await?
    }
}
