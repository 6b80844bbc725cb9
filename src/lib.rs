//! goeswith tells a fashion shop what goes with each item. `docs/architecture.md` has the map.

pub mod catalog;
pub mod cli;
pub mod compute;
pub mod config;
pub mod daemon;
pub mod encoder;
pub mod event;
pub mod fault;
pub mod gate;
pub mod http;
pub mod index;
pub mod indexer;
pub mod intake;
pub mod model;
pub mod photo;
pub mod recommend;
pub mod scratch;
pub mod synthetic;
pub mod telemetry;
pub mod tls;
pub mod trainer;
pub mod vision;
pub mod workers;
