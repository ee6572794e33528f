//! What one Alertmanager is to be told. No I/O.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    config::Config,
    findings::{Incident, Key},
    moment::Moment,
};

/// An alert outlives this many missed resends, which covers a restart of the agent.
const RESENDS_TO_EXPIRY: u32 = 4;
/// A member that has just taken one resolution may restart before it acts on it.
const RESOLUTION_REPEATS: u32 = 3;
/// By then an alert has expired by itself.
const RESOLUTION_LIFETIME: Duration = Duration::from_mins(15);

#[derive(Default)]
pub struct Outbox {
    firing: BTreeMap<Key, Incident>,
    /// With the last moment at which a cause of each was active.
    held_back: BTreeMap<Key, Moment>,
    resolved: BTreeMap<Key, Resolution>,
}

struct Resolution {
    incident: Incident,
    at: (Moment, Timestamp),
    deliveries: u32,
}

impl Outbox {
    /// A consequence lingers in its detector's window after its cause has ended.
    const LINGER: Duration = Duration::from_mins(10);

    /// One incident is one page: what begins while its cause is active is not sent.
    pub fn update(&mut self, now: Moment, wall_clock: Timestamp, active: Vec<Incident>) {
        let mut active: BTreeMap<_, _> =
            active.into_iter().map(|it| (Key::of(&it.fabric, &it.finding), it)).collect();
        let causes: Vec<_> =
            active.keys().filter(|key| !key.name.holds_back().is_empty()).collect();
        for key in active.keys().filter(|key| !self.firing.contains_key(key)) {
            if causes.iter().any(|cause| {
                cause.fabric == key.fabric && cause.name.holds_back().contains(&key.name)
            }) {
                self.held_back.insert(key.clone(), now);
            }
        }
        self.held_back
            .retain(|key, caused| active.contains_key(key) && now - *caused <= Self::LINGER);
        active.retain(|key, _| !self.held_back.contains_key(key));
        for (key, incident) in std::mem::replace(&mut self.firing, active) {
            self.resolved
                .insert(key, Resolution { incident, at: (now, wall_clock), deliveries: 0 });
        }
        self.resolved.retain(|key, it| {
            !self.firing.contains_key(key) && now - it.at.0 < RESOLUTION_LIFETIME
        });
    }

    pub fn delivered(&mut self) {
        self.resolved.retain(|_, resolution| {
            resolution.deliveries += 1;
            resolution.deliveries < RESOLUTION_REPEATS
        });
    }

    /// The body for `/api/v2/alerts`.
    pub fn alerts(&self, now: Timestamp, config: &Config, host: &str) -> Value {
        let expiry = now + *config.alertmanager.resend * RESENDS_TO_EXPIRY;
        let firing = self.firing.values().map(|incident| (incident, expiry));
        let resolved = self.resolved.values().map(|it| (&it.incident, it.at.1));
        firing.chain(resolved).map(|(incident, ends)| alert(incident, ends, config, host)).collect()
    }
}

fn alert(incident: &Incident, ends: Timestamp, config: &Config, host: &str) -> Value {
    let finding = &incident.finding;
    let mut labels = config.alertmanager.labels.clone();
    if finding.is_about_this_host() {
        labels.entry("instance".into()).or_insert_with(|| host.into());
    }
    let own = [
        ("alertname", finding.name.as_str()),
        ("severity", finding.severity.as_str()),
        ("fabric", &incident.fabric),
    ];
    let subject = finding.labels.iter().map(|(name, value)| (*name, value.as_str()));
    labels.extend(own.into_iter().chain(subject).map(|(name, value)| (name.into(), value.into())));
    // Alertmanager refuses an alert that ends before it starts, as after a step of the clock.
    let starts = incident.start.parse().unwrap_or(ends).min(ends);
    json!({
        "labels": labels,
        "annotations": {
            "summary": finding.summary,
            "culprit": finding.prime_culprit().unwrap_or_else(|| "not known".into()),
            "description": finding.advice,
            "evidence": finding.evidence.join("\n"),
            "reported_by": host,
            "runbook_url": config.runbook(finding.name),
        },
        "startsAt": starts,
        "endsAt": ends,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::{Finding, Name};

    #[test]
    fn a_consequence_waits_and_a_resolution_repeats() {
        let mut outbox = Outbox::default();
        let mut sent = |second: i64, names: &[Name]| {
            let incident = |name: &Name| Incident {
                finding: Finding::new(*name, ""),
                fabric: "a".into(),
                start: "1970-01-01T00:00:00Z".into(),
                end: None,
            };
            let clock = Timestamp::from_second(second).unwrap();
            outbox.update(
                Moment::from_seconds(second),
                clock,
                names.iter().map(incident).collect(),
            );
            let alerts = outbox.alerts(clock, &Config::default(), "host");
            outbox.delivered();
            let brief = |it: &Value| {
                format!(
                    "{} {}",
                    it["labels"]["alertname"].as_str().unwrap(),
                    &it["endsAt"].as_str().unwrap()[14..19]
                )
            };
            alerts.as_array().unwrap().iter().map(brief).collect::<Vec<_>>()
        };
        assert_eq!(sent(0, &[Name::SweepLoop, Name::MadTimeouts]), ["IBSweepLoop 02:00"]);
        for second in [10, 20, 30] {
            assert_eq!(sent(second, &[Name::MadTimeouts]), ["IBSweepLoop 00:10"]);
        }
        assert_eq!(sent(600, &[Name::MadTimeouts]), [""; 0]);
        assert_eq!(sent(660, &[Name::MadTimeouts]), ["IBMadTimeouts 13:00"]);
    }
}
