//! The whole subnet: its topology and routes, and what is wrong with them. No I/O.

pub mod credit_loops;
pub mod forwarding;
pub mod link_checks;
mod lookup;
pub mod managers;
pub mod node_checks;
pub mod route_faults;
pub mod routes;
mod topology;

pub use topology::{End, Node, NodeId, Port, Question, Silence, Topology};

#[cfg(test)]
pub(crate) mod sample;
