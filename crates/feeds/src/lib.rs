//! Turns a shop's files and records into events. It needs no database and no broker.
//!
//! - [`FeedFile`] reads a file, in any of the formats under `formats/`.
//! - [`Mapping`] reads a record of one of the shop's own Kafka topics.
//! - [`CategoryRules`] turns the shop's taxonomy into categories.
//!
//! A bad row or record becomes a reject, and reading goes on. Only a problem with a whole file is an [`Error`].

mod categories;
mod classify;
mod error;
mod file;
mod formats;
mod mapping;
mod products;
mod receive;
mod source;
mod table;
mod xml;

pub use categories::CategoryRules;
pub use error::{Error, Result};
pub use file::{Entries, Entry, FeedFile, Options};
pub use formats::Contents;
pub use mapping::{Mapping, Pointers, RecordError, RecordKind};
pub use products::Products;
pub use receive::{receive, without_bom};
pub use table::TruncationCheck;
