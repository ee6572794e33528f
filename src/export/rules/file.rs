//! Rules, and how they are written as YAML.

use std::time::Duration;

use super::{
    annotations::{self, Fallback},
    held_back,
    promql::{Span, indented},
};
use crate::{checks::Name, config::Config};

pub struct Group {
    name: &'static str,
    pub interval: Duration,
    /// Already as YAML. They come first, so that alerts read values of the same evaluation.
    records: String,
    alerts: Vec<Alert>,
}

pub struct Alert {
    pub name: Name,
    /// Any one of these is enough.
    conditions: Vec<String>,
    lasting: Duration,
    /// How old the recorded series in its conditions may be.
    pub lag: Duration,
    pub fallback: Fallback,
}

impl Group {
    pub fn new(name: &'static str, interval: Duration) -> Self {
        Self { name, interval, records: String::new(), alerts: Vec::new() }
    }

    /// Once, however many rules ask for it. Returns the series' name.
    pub fn record(&mut self, name: &str, expr: &str) -> String {
        let rule = format!("\n- record: {name}\n  expr: |\n{}\n", indented(expr, 4));
        if !self.records.contains(&rule) {
            self.records += &rule;
        }
        name.into()
    }

    pub fn record_labelled(&mut self, name: &str, (label, value): (&str, &str), expr: &str) {
        self.record(name, expr);
        self.records += &format!("  labels: {{{label}: {value}}}\n");
    }

    /// Explains the records that follow.
    pub fn comment(&mut self, text: &str) {
        self.records.extend(text.lines().map(|line| format!("\n# {line}")));
    }

    pub fn alert(&mut self, name: Name) -> &mut Alert {
        let alert = Alert {
            name,
            conditions: Vec::new(),
            lasting: Duration::ZERO,
            lag: Duration::ZERO,
            fallback: Fallback::Text("not known"),
        };
        // A cause is evaluated before what it holds back.
        let place = self.alerts.partition_point(|other| other.name < name);
        self.alerts.insert(place, alert);
        &mut self.alerts[place]
    }

    pub fn has_alert(&self, name: Name) -> bool {
        self.alerts.iter().any(|alert| alert.name == name)
    }

    pub fn yaml(&self, config: &Config) -> String {
        let alerts: String = self.alerts.iter().map(|alert| alert.yaml(config)).collect();
        let rules = indented(&(self.records.clone() + &alerts), 6);
        format!(
            "\n  - name: {}\n    interval: {}\n    rules:{rules}\n",
            self.name,
            Span(self.interval)
        )
    }
}

impl Alert {
    pub fn when(&mut self, condition: impl Into<String>) -> &mut Self {
        self.conditions.push(condition.into());
        self
    }

    pub fn lasting(&mut self, duration: Duration) -> &mut Self {
        self.lasting = duration;
        self
    }

    pub fn reading(&mut self, records: &Group) -> &mut Self {
        self.lag = records.interval;
        self
    }

    /// Who to name when no agent does.
    pub fn blaming(&mut self, fallback: Fallback) -> &mut Self {
        self.fallback = fallback;
        self
    }

    fn yaml(&self, config: &Config) -> String {
        let mut yaml = format!("\n- alert: {}\n", self.name);
        yaml += &format!("  expr: |\n{}\n", indented(&self.expr(config), 4));
        if !self.lasting.is_zero() {
            yaml += &format!("  for: {}\n", Span(self.lasting));
        }
        yaml += &format!("  keep_firing_for: {}\n", Span(*config.thresholds.clear_after));
        yaml += &format!("  labels: {{severity: {}}}\n  annotations:\n", self.name.severity());
        for (key, template) in annotations::templates(self, config) {
            yaml += &format!("    {key}: |-\n{}\n", indented(&template, 6));
        }
        yaml
    }

    fn expr(&self, config: &Config) -> String {
        let kept = self.name.lasts().then(|| held_back::kept_unseen(self.name));
        let any = [&self.conditions, kept.as_slice()].concat().join("\nor\n");
        held_back::applied_to(&any, self, &config.thresholds)
    }
}
