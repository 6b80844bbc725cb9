//! Tests through real parts. They are one binary, because linking takes longer than most of them do.

mod access;
mod amendments;
mod answers;
mod api;
mod backup;
mod catalog;
mod console;
mod feeds;
mod files;
mod floods;
mod fuzz;
mod imports;
mod index;
mod kafka;
mod leaks;
mod lifecycle;
mod limits;
mod looks;
mod mappings;
mod operating;
mod photos;
mod published;
mod recovery;
mod support;
mod training;
mod upgrade;
