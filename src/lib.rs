//! The library behind the `ibvigil` binary. It is not a public API.

pub mod agent;
pub mod analysis;
pub mod capped;
pub mod cli;
pub mod config;
pub mod explain;
pub mod export;
pub mod fabric;
pub mod findings;
pub mod mad;
pub mod moment;
pub mod name_map;
pub mod opensm;
pub mod port_id;
pub mod sources;
pub mod text;
pub mod umad;
