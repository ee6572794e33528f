//! What one port has been through lately.

use crate::{
    config::Thresholds,
    findings::window::Window,
    mad::{
        counters::{Counter, Counters},
        link::{PhysicalState, PortState, Rate},
    },
    moment::Moment,
};

/// The counters that a bad cable moves.
const PHYSICAL_ERRORS: [Counter; 5] = [
    Counter::SymbolError,
    Counter::LinkErrorRecovery,
    Counter::ReceiveErrors,
    Counter::LocalLinkIntegrityErrors,
    Counter::BufferOverrunErrors,
];

#[derive(Clone, Debug, Default)]
pub struct LinkSample {
    pub state: Option<PortState>,
    pub physical_state: Option<PhysicalState>,
    pub rate: Option<Rate>,
    pub counters: Counters,
}

#[derive(Debug, Default)]
pub struct LinkHistory {
    pub(super) latest: LinkSample,
    pub(super) sampled: Moment,
    /// Each counter's last value, which outlives a sample that lacks it.
    baseline: Counters,
    pub(super) was_active: bool,
    /// Since when the port has been down, or initialising, or active at its present rate.
    pub(super) since: Moment,
    pub(super) best_rate: Option<Rate>,
    pub(super) downs: Window,
    /// Downs seen in the port's state that its LinkDowned counter has yet to show.
    downs_awaited: u64,
    /// A link that goes down or comes up makes errors and discards, and is not at fault for them.
    disturbed: bool,
    pub(super) errors: Window<Counter>,
    pub(super) discards: Window,
    pub(super) wait: Window,
}

impl LinkSample {
    pub(super) fn is_active(&self) -> bool {
        self.state == Some(PortState::ACTIVE)
    }

    pub(super) fn is_down(&self) -> bool {
        self.state == Some(PortState::DOWN)
    }

    fn condition(&self) -> (bool, bool, Option<Rate>) {
        (self.is_down(), self.is_active(), self.rate.filter(|_| self.is_active()))
    }
}

impl LinkHistory {
    pub fn was_active(&self) -> bool {
        self.was_active
    }

    pub fn observe(&mut self, now: Moment, sample: LinkSample, thresholds: &Thresholds) {
        if self.latest.state.is_none() || self.latest.condition() != sample.condition() {
            self.since = now;
        }
        let left_active = self.latest.is_active() && sample.state.is_some() && !sample.is_active();
        self.downs_awaited += u64::from(left_active);
        let counted = self.growth(&sample, Counter::LinkDowned);
        let unseen = counted.saturating_sub(self.downs_awaited);
        if counted > 0 || sample.is_active() {
            self.downs_awaited = 0;
        }
        let downs = u64::from(left_active) + unseen;
        if downs > 0 {
            self.downs.add(now, *thresholds.link_flapping.window, None, downs);
        }
        let disturbed = std::mem::replace(&mut self.disturbed, !sample.is_active());
        if !disturbed && !self.disturbed && counted == 0 {
            self.count_trouble(now, &sample, thresholds);
        }
        for counter in Counter::ALL {
            self.baseline
                .set(*counter, sample.counters.get(*counter).or(self.baseline.get(*counter)));
        }
        if sample.is_active() {
            self.was_active = true;
            let faster =
                |a: &Rate, b: &Rate| a.gigabits_per_second().total_cmp(&b.gigabits_per_second());
            self.best_rate = sample.rate.into_iter().chain(self.best_rate).max_by(faster);
        }
        (self.latest, self.sampled) = (sample, now);
    }

    fn count_trouble(&mut self, now: Moment, sample: &LinkSample, thresholds: &Thresholds) {
        for counter in PHYSICAL_ERRORS {
            if let grown @ 1.. = self.growth(sample, counter) {
                self.errors.add(now, *thresholds.link_errors.window, Some(counter), grown);
            }
        }
        if let grown @ 1.. = self.growth(sample, Counter::TransmitDiscards) {
            self.discards.add(now, *thresholds.congestion.window, None, grown);
        }
        if let grown @ 1.. = self.growth(sample, Counter::TransmitWait) {
            self.wait.add(now, *thresholds.congestion.window, None, grown);
        }
    }

    /// A counter that fell was reset by someone, and has counted its value since.
    fn growth(&self, sample: &LinkSample, counter: Counter) -> u64 {
        match (self.baseline.get(counter), sample.counters.get(counter)) {
            (Some(old), Some(new)) => new.raw.checked_sub(old.raw).unwrap_or(new.raw),
            _ => 0,
        }
    }
}
