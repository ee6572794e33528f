//! Pushing findings to Alertmanager, for sites without Prometheus. Each member has a thread of its
//! own, so one that is slow holds up nothing else.

mod client;
mod outbox;

use std::{sync::Arc, time::Duration};

use client::Client;
use outbox::Outbox;

use crate::{
    agent::{Condition, Shared, Source},
    findings::Incident,
    sources::Trouble,
};

const RETRY: Duration = Duration::from_secs(5);

/// A certificate or credential that cannot be read stops the start.
pub fn start(shared: &Arc<Shared>) -> anyhow::Result<()> {
    for url in &shared.config.alertmanager.url {
        let client = Client::new(url, &shared.config.alertmanager)?;
        shared.spawn(Source::Alertmanager, &url.to_string(), move |task| {
            let shared = task.shared.clone();
            let (config, mut outbox) = (&shared.config, Outbox::default());
            task.mark_tried();
            loop {
                outbox.update(
                    shared.now(),
                    jiff::Timestamp::now(),
                    to_push(&shared),
                    &config.thresholds,
                );
                // An empty list goes out too, so that a wrong address shows before it matters.
                let (condition, wait) = match client.post(&outbox.alerts(
                    jiff::Timestamp::now(),
                    config,
                    &shared.host,
                )) {
                    Ok(()) => {
                        outbox.delivered();
                        (Condition::Active, *config.alertmanager.resend)
                    }
                    Err(error) => {
                        let trouble = Trouble::new(
                            format!("{error:#}"),
                            "Check the address and [alertmanager]. Alerts are kept and sent again.",
                        );
                        (Condition::Failed(trouble), RETRY.min(*config.alertmanager.resend))
                    }
                };
                task.report(condition, wait);
                if !task.sleep_until_news(wait) {
                    return;
                }
            }
        });
    }
    Ok(())
}

fn to_push(shared: &Shared) -> Vec<Incident> {
    let (state, config) = (shared.state(), &shared.config);
    let has_a_wide_view = config.fabric.enabled
        || config.opensm.sm_host.unwrap_or(state.is_sm_host() || !state.logs.is_empty());
    let about_the_sm = config.alertmanager.push_sm_findings.unwrap_or(has_a_wide_view);
    let active = state.tracker.active().into_iter();
    active.filter(|it| about_the_sm || !it.finding.name.needs_a_wide_view()).cloned().collect()
}
