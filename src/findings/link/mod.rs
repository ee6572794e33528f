//! The findings that a port's state and counters show.

mod detectors;
mod history;

pub use detectors::{Link, Symptom, findings, symptoms, too_few_active};
pub use history::{LinkHistory, LinkSample, PHYSICAL_ERRORS, Troubles};
