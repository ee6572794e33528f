//! Notifications to systemd. Without it, they do nothing.

use std::convert::Infallible;

use sd_notify::NotifyState;

use crate::agent::Shared;

/// Says that the agent is up, and feeds the watchdog. It runs on the listener's thread and takes
/// the state's lock, so silence means that a scrape would hang too.
pub async fn keep_informed(shared: &Shared) -> Infallible {
    notify(NotifyState::Ready);
    let Some(timeout) = sd_notify::watchdog_enabled() else { return std::future::pending().await };
    loop {
        tokio::time::sleep(timeout / 2).await;
        drop(shared.state());
        notify(NotifyState::Watchdog);
    }
}

fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}
