//! What is wrong, who is at fault and what to do. No I/O: time is an argument.

mod finding;
mod name;

pub use finding::{Culprit, Finding, Incident, MOST_CULPRITS, Subject};
pub use name::{Name, Severity};
