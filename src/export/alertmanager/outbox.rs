//! What one Alertmanager is to be told. No I/O.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    config::{Config, Thresholds},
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
    /// One incident is one page: what begins while its cause is active is not sent. What came
    /// first is left to Alertmanager's inhibition, and ends with the cause as that does.
    pub fn update(
        &mut self,
        now: Moment,
        wall_clock: Timestamp,
        active: Vec<Incident>,
        thresholds: &Thresholds,
    ) {
        let mut active: BTreeMap<_, _> =
            active.into_iter().map(|it| (Key::of(&it.fabric, &it.finding), it)).collect();
        let causes: Vec<_> =
            active.keys().filter(|key| !key.name.holds_back().is_empty()).collect();
        for key in active.keys() {
            if causes.iter().any(|cause| {
                cause.fabric == key.fabric && cause.name.holds_back().contains(&key.name)
            }) {
                self.held_back.insert(key.clone(), now);
            }
        }
        self.held_back.retain(|key, caused| {
            active.contains_key(key) && now - *caused <= key.name.outlasts_its_cause_by(thresholds)
        });
        active.retain(|key, _| {
            self.held_back
                .get(key)
                .is_none_or(|caused| *caused == now && self.firing.contains_key(key))
        });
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
        let lifetime = *config.alertmanager.resend * RESENDS_TO_EXPIRY;
        let expiry = now.checked_add(lifetime).unwrap_or(Timestamp::MAX);
        let firing = self.firing.values().map(|incident| (incident, expiry));
        let resolved = self.resolved.values().map(|it| (&it.incident, it.at.1));
        firing
            .chain(resolved)
            .map(|(incident, ends)| alert(incident, now, ends, config, host))
            .collect()
    }
}

fn alert(
    incident: &Incident,
    now: Timestamp,
    ends: Timestamp,
    config: &Config,
    host: &str,
) -> Value {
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
    let starts = incident.start.parse().unwrap_or(now).min(now).min(ends);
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

    /// Each alert that goes out, with the minute and second of its end.
    fn sent(outbox: &mut Outbox, second: i64, names: &[Name]) -> Vec<String> {
        let incident = |name: &Name| Incident {
            finding: Finding::new(*name, ""),
            fabric: "a".into(),
            start: "1970-01-01T00:00:00Z".into(),
            end: None,
        };
        let (clock, config) = (Timestamp::from_second(second).unwrap(), Config::default());
        let active = names.iter().map(incident).collect();
        outbox.update(Moment::from_seconds(second), clock, active, &config.thresholds);
        let alerts = outbox.alerts(clock, &config, "host");
        outbox.delivered();
        let brief = |it: &Value| {
            let (name, ends) = (&it["labels"]["alertname"], &it["endsAt"]);
            format!("{} {}", name.as_str().unwrap(), &ends.as_str().unwrap()[14..19])
        };
        alerts.as_array().unwrap().iter().map(brief).collect()
    }

    const BOTH: &[Name] = &[Name::SweepLoop, Name::MadTimeouts];
    const TIMEOUTS: &[Name] = &[Name::MadTimeouts];

    #[test]
    fn a_consequence_waits_out_its_window_and_a_resolution_repeats() {
        let outbox = &mut Outbox::default();
        assert_eq!(sent(outbox, 0, BOTH), ["IBSweepLoop 02:00"]);
        for second in [10, 20, 30] {
            assert_eq!(sent(outbox, second, TIMEOUTS), ["IBSweepLoop 00:10"]);
        }
        assert_eq!(sent(outbox, 360, TIMEOUTS), [""; 0]);
        assert_eq!(sent(outbox, 390, TIMEOUTS), ["IBMadTimeouts 08:30"]);
    }

    #[test]
    fn a_consequence_that_came_first_ends_with_its_cause() {
        let outbox = &mut Outbox::default();
        assert_eq!(sent(outbox, 0, TIMEOUTS), ["IBMadTimeouts 02:00"]);
        assert_eq!(sent(outbox, 10, BOTH), ["IBSweepLoop 02:10", "IBMadTimeouts 02:10"]);
        assert_eq!(sent(outbox, 20, TIMEOUTS), ["IBSweepLoop 00:20", "IBMadTimeouts 00:20"]);
    }
}
