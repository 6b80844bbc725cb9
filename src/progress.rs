//! Reports how far long work has come, without knowing who is watching.

use std::sync::Arc;

/// Shows progress, as a bar in a terminal for example.
pub trait ProgressSink: Send + Sync {
    /// A stage starts, with no steps so far.
    fn begin(&self, stage: &'static str);
    /// The stage has `count` more steps than was known.
    fn add_steps(&self, count: u64);
    /// So many steps are done.
    fn step(&self, count: u64);
}

#[derive(Clone)]
pub struct Progress(Option<Arc<dyn ProgressSink>>);

impl Progress {
    pub fn new(sink: impl ProgressSink + 'static) -> Self {
        Self(Some(Arc::new(sink)))
    }

    pub fn hidden() -> Self {
        Self(None)
    }

    pub fn begin(&self, stage: &'static str) {
        if let Some(sink) = &self.0 {
            sink.begin(stage);
        }
    }

    pub fn add_steps(&self, count: u64) {
        if let Some(sink) = &self.0 {
            sink.add_steps(count);
        }
    }

    pub fn step(&self, count: u64) {
        if let Some(sink) = &self.0 {
            sink.step(count);
        }
    }
}
