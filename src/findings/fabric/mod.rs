//! The findings that a view of the whole subnet shows over time.

mod links;
mod nodes;
mod view;
mod watch;

#[cfg(test)]
mod tests;

pub use view::{LinkReport, PortReading, View};
pub use watch::FabricWatch;
