//! Turns a shop's files and records into events. It needs no database and no broker.
//!
//! - [`FeedFile`] reads a file, in any of the formats under `formats/`.
//! - [`Mapping`] reads a record of one of the shop's own Kafka topics.
//! - [`Schema`] turns a record in Avro or Protobuf into JSON.
//! - [`CategoryRules`] turns the shop's taxonomy into categories.
//!
//! A bad row or record becomes a reject, and reading goes on. Only a problem with a whole file is an [`Error`].

mod categories;
mod classify;
mod error;
mod file;
mod formats;
mod known;
mod mapping;
mod product;
mod receive;
mod shop;
mod source;
mod table;
mod unpack;
mod wire;
mod workbook;
mod xml;

pub use categories::CategoryRules;
pub use error::{Error, Result};
pub use file::{Entries, Entry, FeedFile, Options};
pub use formats::Contents;
pub use known::KnownItems;
pub use mapping::{Mapping, Pointers, RecordError, RecordKind};
pub use product::PAIRING_PREFIX;
pub use receive::{receive, without_bom};
pub use shop::Shop;
pub use table::TruncationCheck;
pub use unpack::MAX_UNPACKED_BYTES;
pub use wire::{Framed, Schema, SchemaText};
