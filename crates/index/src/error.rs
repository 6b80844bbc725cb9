//! Failures of an index, sorted by whether waiting helps.

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on an index failed. The message never holds the API key.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    is_transient: bool,
}

impl Error {
    /// The server or the disk is out of order for now.
    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_transient: true }
    }

    /// Trying again would fail again.
    pub(crate) fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_transient: false }
    }

    /// Whether the same operation may succeed later.
    pub fn is_transient(&self) -> bool {
        self.is_transient
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::transient(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::permanent(format!("stored JSON is unreadable: {error}"))
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::permanent(error.to_string())
    }
}
