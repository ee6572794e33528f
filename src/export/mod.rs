//! What the agent tells the world: metrics, pages and alerts.

pub mod access;
pub mod alertmanager;
pub mod http;
pub mod metrics;
mod page;
mod passwords;
mod routes;
mod status_page;
pub mod systemd;
mod tls;
mod worst_links;
