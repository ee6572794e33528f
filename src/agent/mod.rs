//! The running agent: a thread per source, each publishing into one shared state. A source that
//! hangs or panics stalls only itself.

mod errand;
mod fabric;
mod health;
mod judge;
mod logs;
mod ports;
mod requests;
mod search;
mod shared;
mod sm;
mod state;

use std::sync::Arc;

pub use health::{Condition, Health, Source};
pub use judge::link_of;
pub use shared::Shared;
pub use state::{LogState, PortState, SaState, SmState, State};

pub const HOW_TO_COUNT: &str =
    "Give the agent tracefs, or set `console loopback` in opensm.conf and pass --opensm.console.";

pub fn start(shared: &Arc<Shared>) {
    shared.spawn(Source::Search, "", search::run);
    for (fabric, address) in shared.config.consoles() {
        let (fabric, address) = (fabric.map(String::from), address.clone());
        shared.spawn(Source::Console, &address.to_string(), move |task| {
            requests::visit_console(task, fabric.as_deref(), &address);
        });
    }
}
