//! The whole subnet: its topology and routes, and what is wrong with them. No I/O.

mod chart;
pub mod credit_loops;
pub mod forwarding;
pub mod link_checks;
mod lookup;
pub mod managers;
pub mod node_checks;
mod patrol;
mod rediscovery;
pub mod route_faults;
pub mod routes;
mod topology;

pub use chart::{Cable, Chart, PortKey};
pub use patrol::Patrol;
pub use rediscovery::Rediscovery;
pub use topology::{End, Node, NodeId, Port, Question, Silence, Topology};

#[cfg(test)]
pub(crate) mod sample;
