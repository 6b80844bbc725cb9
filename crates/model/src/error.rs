//! Why a model could not be read, run or trained.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// From candle or the device. Only whoever opened the device can tell whether that is transient.
    #[error(transparent)]
    Tensor(#[from] candle_core::Error),
    /// A model's file cannot be written or read.
    #[error("{0}")]
    File(String),
    /// The data or the settings allow no model. The text is stored in the model's place.
    #[error("{0}")]
    Refused(String),
    #[error("training was stopped")]
    Stopped,
    /// The caller could not supply data.
    #[error("{reason}")]
    Source { reason: String, is_transient: bool },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Whether the same call is known to be worth making again.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Source { is_transient, .. } => *is_transient,
            Self::Stopped => true,
            Self::Tensor(_) | Self::File(_) | Self::Refused(_) => false,
        }
    }

    pub(crate) fn file(problem: impl std::fmt::Display) -> Self {
        Self::File(problem.to_string())
    }
}
