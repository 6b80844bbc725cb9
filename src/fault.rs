//! Failures of the things goeswith depends on, sorted by whether waiting helps.

use std::sync::Arc;

/// Why an operation failed, when its input is not to blame.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// A service or the disk is out of order for now.
    #[error("{0:#}")]
    Outage(anyhow::Error),
    /// A lease was lost, so the job must start over by waiting for it.
    #[error("{0:#}")]
    Superseded(anyhow::Error),
    /// Trying again would fail again.
    #[error("{0:#}")]
    Fatal(anyhow::Error),
}

pub type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    pub fn outage(error: impl Into<anyhow::Error>) -> Self {
        Self::Outage(error.into())
    }

    pub fn fatal(error: impl Into<anyhow::Error>) -> Self {
        Self::Fatal(error.into())
    }

    fn classified(is_transient: bool, error: impl Into<anyhow::Error>) -> Self {
        if is_transient { Self::outage(error) } else { Self::fatal(error) }
    }
}

/// A cache hands the same failure to all who waited for the value.
impl From<Arc<Fault>> for Fault {
    fn from(shared: Arc<Fault>) -> Self {
        Self::classified(!matches!(*shared, Self::Fatal(_)), anyhow::anyhow!("{shared}"))
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Fatal(anyhow::Error::new(error).context("stored JSON is unreadable"))
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::outage(error)
    }
}

impl From<goeswith_index::Error> for Fault {
    fn from(error: goeswith_index::Error) -> Self {
        Self::classified(error.is_transient(), error)
    }
}

impl From<goeswith_vision::Error> for Fault {
    fn from(error: goeswith_vision::Error) -> Self {
        Self::classified(error.is_transient(), error)
    }
}

impl From<goeswith_model::Error> for Fault {
    fn from(error: goeswith_model::Error) -> Self {
        match error {
            // The crate that opens the device knows which of its errors are transient.
            goeswith_model::Error::Tensor(error) => goeswith_vision::Error::from(error).into(),
            other => Self::classified(other.is_transient(), other),
        }
    }
}

impl From<tokio::task::JoinError> for Fault {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::fatal(error)
    }
}
