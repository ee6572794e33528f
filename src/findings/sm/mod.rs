//! The findings that asking the SM shows.

mod detectors;
mod history;

pub use detectors::findings;
pub use history::{KnownSm, Probe, SmHistory};
