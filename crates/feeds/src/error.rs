//! Why a file cannot be read any further.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A problem with a whole file. Print it with its chain of sources, which has the details.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The contents are wrong. The text says how to mend them.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file opened, but its first bytes could not be read, as with a folder.
    #[error("cannot read it")]
    Unreadable(#[source] io::Error),
    /// The file's modification time is out of range.
    #[error(transparent)]
    ModificationTime(#[from] jiff::Error),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error("expected well-formed XML in UTF-8")]
    Xml(#[from] quick_xml::Error),
    #[error(transparent)]
    XmlEntity(#[from] quick_xml::escape::EscapeError),
    #[error("it cannot be unpacked, so it is damaged or cut off")]
    Packing(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("the workbook cannot be read")]
    Workbook(#[from] calamine::XlsxError),
    #[error("{name}")]
    InPart { name: String, source: Box<Error> },
    #[error("line {line}")]
    AtLine { line: u64, source: Box<Error> },
}

impl Error {
    /// Whether reading the same file again may succeed.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Io(error) | Self::Unreadable(error) => is_transient(error),
            Self::Csv(error) => matches!(error.kind(), csv::ErrorKind::Io(error) if is_transient(error)),
            Self::Xml(error) => matches!(error, quick_xml::Error::Io(error) if is_transient(error)),
            Self::AtLine { source, .. } | Self::InPart { source, .. } => source.is_transient(),
            Self::Invalid(_) | Self::ModificationTime(_) | Self::XmlEntity(_) => false,
            Self::Packing(_) | Self::Workbook(_) => false,
        }
    }

    pub(crate) fn invalid(problem: impl Into<String>) -> Self {
        Self::Invalid(problem.into())
    }

    pub(crate) fn at_line(self, line: u64) -> Self {
        Self::AtLine { line, source: Box::new(self) }
    }
}

fn is_transient(error: &io::Error) -> bool {
    use io::ErrorKind::{Interrupted, ResourceBusy, StaleNetworkFileHandle, TimedOut, WouldBlock};
    matches!(error.kind(), Interrupted | ResourceBusy | StaleNetworkFileHandle | TimedOut | WouldBlock)
}
