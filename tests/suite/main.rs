//! Tests through real parts. They are one binary, because linking takes longer than most of them do.

mod access;
mod amendments;
mod api;
mod backup;
mod catalog;
mod console;
mod feeds;
mod files;
mod fuzz;
mod index;
mod kafka;
mod lifecycle;
mod limits;
mod looks;
mod mappings;
mod operating;
mod photos;
mod published;
mod support;
mod training;
