//! The whole subnet: its topology and routes, and what is wrong with them. No I/O.

mod lookup;
mod topology;

pub use topology::{End, Node, NodeId, Port, Question, Silence, Topology};
