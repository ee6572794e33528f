//! What the agent tells the world: metrics, pages and alerts.

pub mod alertmanager;
pub mod http;
pub mod metrics;
mod page;
mod routes;
mod status_page;
