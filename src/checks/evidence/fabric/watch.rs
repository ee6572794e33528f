//! Everything that is known of one fabric, kept from one discovery to the next.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;

use super::{
    ChangedPorts, Comparison, Expectations, FabricPort, PlanCheck, View,
    links::{self, Notable, WatchedPort},
};
use crate::{
    checks::{
        Finding, FindingRecord, Name, Thresholds, counter_saturated,
        evidence::physical::PhysicalView,
    },
    model::{
        Baseline, Cable, Cabling, Counters, End, Moment, PortKey, PortStatus, Subject, Topology,
    },
};

pub struct Discovery<'a> {
    pub topology: Topology,
    /// It has learned from this discovery.
    pub baseline: &'a Baseline,
    pub plan: Option<&'a PlanCheck>,
    pub now: Moment,
    pub time: jiff::Timestamp,
    /// Of hosts' links, in Gb/s.
    pub expected_rate: Option<f64>,
}

pub struct FabricWatch {
    pub cabling: Arc<Cabling>,
    /// The last discovery showed something that only another can confirm.
    pub has_doubts: bool,
    is_cut_off: bool,
    changed: ChangedPorts,

    /// In the order of [`Cabling::found`], which is the order of every pass over them. Each is
    /// large, and is boxed so that a discovery need not copy it.
    ports: Vec<(End, Box<WatchedPort>)>,
    readings: Arc<Vec<FabricPort>>,
    /// Of the last discovery.
    node_findings: Vec<Finding>,
    duplicates: BTreeSet<Subject>,
    raised: BTreeSet<(Name, PortKey)>,
    /// As of the last refresh, and of the looks since.
    pending: Vec<Finding>,
}

impl FabricWatch {
    /// Takes a discovery, and carries over what is known of the same ports.
    pub fn new(discovery: Discovery<'_>, earlier: Option<Self>, thresholds: &Thresholds) -> Self {
        let Discovery { topology, baseline, plan, now, time, expected_rate } = discovery;
        let cabling = Cabling::after(earlier.as_ref().map(|it| &it.cabling), topology, baseline);
        let expectations = Expectations::new(&cabling.topology, baseline, expected_rate);
        let (known, readings, raised, mut duplicates) =
            earlier.map(|it| (it.ports, it.readings, it.raised, it.duplicates)).unwrap_or_default();
        let mut ports = Vec::with_capacity(known.len());
        let mut known: HashMap<_, _> =
            known.into_iter().map(|(_, port)| (port.cable.near.key, port)).collect();
        for (end, cable) in cabling.found() {
            // Another cable has another history. One whose far end was unknown is the same.
            let far = cable.far.as_ref().map(|cable_end| cable_end.key);
            let mut port = known
                .remove(&cable.near.key)
                .filter(|old| {
                    old.cable.far.as_ref().is_none_or(|cable_end| Some(cable_end.key) == far)
                })
                .unwrap_or_else(|| Box::new(WatchedPort::new(cable.clone())));
            port.cable = cable.clone();
            if let Some(status) = &cabling.topology[end].status {
                port.history.observe_state(now, &status.into(), thresholds);
            }
            expectations.apply(end, &mut port.history);
            ports.push((end, port));
        }
        let mut comparison = Comparison::new(baseline, &cabling.topology, time, thresholds);
        comparison.plan = plan;
        let has_doubts = comparison.leave_out_the_unconfirmed(&mut duplicates);
        let (node_findings, is_cut_off) =
            (comparison.findings(), baseline.viewpoint.cut_off_since.is_some());
        Self {
            cabling,
            has_doubts,
            is_cut_off,
            changed: ChangedPorts::default(),
            ports,
            readings,
            node_findings,
            duplicates,
            raised,
            pending: Vec::new(),
        }
    }

    /// Carries on with a link's finding of before a restart, if the link is still in that state.
    pub fn resume(&mut self, record: &FindingRecord) {
        let Subject::Link { guid, port: Some(port) } = record.key().subject else { return };
        let Some(cable) = self.cabling.cable((guid, port)).cloned() else { return };
        for end in cable.ends().filter_map(|end| self.cabling.topology.at(end.key)) {
            if let Some(index) = self.index_of(end) {
                self.ports[index].1.history.resume(record.name);
            }
        }
        self.raised.insert((record.name, (guid, port)));
    }

    /// Takes one port's state between discoveries. Returns whether it has changed.
    pub fn observe_port(
        &mut self,
        end: End,
        status: &PortStatus,
        now: Moment,
        thresholds: &Thresholds,
    ) -> bool {
        let Some(index) = self.index_of(end) else { return false };
        let port = &mut self.ports[index].1;
        let has_changed = port.history.observe_state(now, &status.into(), thresholds);
        port.assess(thresholds);
        self.changed.note(&self.cabling.topology, end, status);
        if has_changed {
            self.look_ahead(thresholds);
        }
        has_changed
    }

    fn look_ahead(&mut self, thresholds: &Thresholds) {
        self.pending = links::pending(self.ports.iter().map(|(_, port)| &**port), thresholds);
    }

    pub fn observe_cables(&mut self, physical: &PhysicalView) {
        for (_, port) in &mut self.ports {
            port.history.fit(physical.cable_at(port.cable.near.key));
        }
    }

    /// Takes a refresh, and assesses every port. Returns those whose LinkDowned has moved.
    pub fn observe_counters(
        &mut self,
        mut read: impl FnMut(End) -> Option<Counters>,
        now: Moment,
        thresholds: &Thresholds,
    ) -> Vec<End> {
        let (mut readings, mut downed) = (Vec::with_capacity(self.ports.len()), Vec::new());
        for (end, port) in &mut self.ports {
            let counters = read(*end).unwrap_or_default();
            let traffic = port.history.traffic(now, &counters);
            if port.history.observe_counters(now, &counters, thresholds) {
                downed.push(*end);
            }
            port.assess(thresholds);
            readings.push(FabricPort {
                cable: port.cable.clone(),
                state: port.history.state(),
                rate: port.history.rate(),
                counters,
                totals: port.history.totals,
                traffic,
                seen_downs: port.history.total_seen_downs,
            });
        }
        self.look_ahead(thresholds);
        self.readings = readings.into();
        downed
    }

    /// The ports worth asking for their counters. An adapter whose link the far end says is down
    /// would only time out.
    pub fn reachable(&self, adapters: bool) -> impl Iterator<Item = End> {
        let is_cut_off = |cable: &Cable| {
            let far = || self.index_of(self.cabling.cable(cable.far.as_ref()?.key)?.end?);
            far().is_some_and(|index| self.ports[index].1.history.is_down())
        };
        let is_wanted =
            move |cable: &Cable| cable.near.is_switch() || adapters && !is_cut_off(cable);
        self.ports.iter().filter(move |(_, port)| is_wanted(&port.cable)).map(|(end, _)| *end)
    }

    fn index_of(&self, end: End) -> Option<usize> {
        self.ports.binary_search_by_key(&end, |(end, _)| *end).ok()
    }

    /// The ports in a state that is a finding if it lasts, which only a new reading can show.
    pub fn unsettled(&self) -> impl Iterator<Item = End> {
        self.ports.iter().filter(|(_, port)| port.history.is_unsettled()).map(|(end, _)| *end)
    }

    pub fn view(&mut self, fabric: &str) -> View {
        let notable = Notable::among(self.ports.iter().map(|(_, port)| &**port));
        let mut findings = notable.findings(&mut self.raised);
        // No SM has been here yet. The local port says so, once.
        if !self.ports.iter().any(|(_, port)| port.history.was_active()) {
            findings.retain(|finding| finding.name != Name::LinkStuckInit);
        }
        let up = self.ports.iter().map(|(_, port)| &**port).filter(|port| port.history.is_up());
        let counters = up.map(|port| (port.history.counters(), || port.cable.near.culprit()));
        findings.extend(counter_saturated::of_waits(counters));
        findings.extend(self.node_findings.iter().cloned());
        let disabled = self.ports.iter().filter(|(_, port)| port.history.is_disabled());
        View {
            fabric: fabric.into(),
            cabling: self.cabling.clone(),
            changed: self.changed.clone(),
            is_whole: !self.is_cut_off,
            ports: self.readings.clone(),
            findings,
            pending: self.pending.clone(),
            links: notable.reports(),
            disabled: disabled.map(|(_, port)| port.cable.clone()).collect(),
        }
    }
}
