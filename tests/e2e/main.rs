//! The end-to-end tests, in one binary so that the lab is built and linked once.

#[path = "../lab/mod.rs"]
mod lab;

mod audit;
mod discovery;
mod fabric_view;
mod lab_checks;
mod trace;
