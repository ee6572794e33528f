//! What the answers are made from.

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    checks::{
        Finding, FindingRecord,
        evidence::{fabric::ChangedPorts, physical::PhysicalView},
    },
    model::{
        Baseline, CableEnd, Cabling, Counters, Culprit, Downtime, Maintenance, PanelPort,
        PortCounts, PortKey,
    },
    time::Interval,
};

/// One fabric as it is now.
pub struct FabricState<'a> {
    pub name: &'a str,
    pub baseline: &'a Baseline,
    pub cabling: Option<&'a Cabling>,
    pub changed: &'a ChangedPorts,
    /// Otherwise only the names in `cabling` hold.
    pub is_in_sight: bool,
    pub counters: HashMap<PortKey, &'a Counters>,
    pub physical: Option<&'a PhysicalView>,
    pub findings: Vec<&'a Finding>,
}

/// What the journal has of one fabric, around the time that is asked about.
#[derive(Default)]
pub struct FabricPast {
    /// In order.
    pub watched: Vec<(Timestamp, Timestamp)>,
    pub counts: Vec<PortCounts>,
    pub downtimes: Vec<Downtime>,
    pub maintenance: Vec<Maintenance>,
    /// Each with its end, if it is over.
    pub findings: Vec<(FindingRecord, Option<Timestamp>)>,
}

pub struct Recollection<'a> {
    pub state: FabricState<'a>,
    pub past: FabricPast,
}

/// Something that happened to a link, a switch or the SM.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Occurrence {
    pub since: Timestamp,
    /// Nothing if it is not over.
    pub until: Option<Timestamp>,
    pub what: String,
}

impl<'a> FabricState<'a> {
    /// For a fabric that is known by its baseline alone.
    pub fn of_baseline(name: &'a str, baseline: &'a Baseline) -> Self {
        let (counters, findings) = Default::default();
        Self {
            name,
            baseline,
            cabling: None,
            changed: ChangedPorts::NONE,
            is_in_sight: false,
            counters,
            physical: None,
            findings,
        }
    }

    /// An adapter's port goes by its own GUID in a culprit.
    pub fn link_of(&self, end: &Culprit) -> Option<PortKey> {
        let (guid, port) = end.guid.zip(end.port)?;
        let mut ports = self.baseline.ports.iter();
        let known = ports.find(|(key, it)| key.1 == port && it.port_guid == guid);
        Some(self.baseline.link_at(known.map_or((guid, port), |(key, _)| *key)))
    }

    /// With all that a technician needs to find it.
    pub fn labelled(&self, end: &CableEnd) -> Culprit {
        let topology = self.cabling.map(|it| &it.topology);
        let node = topology.and_then(|it| Some(&it[it.at(end.key)?.node].info));
        let read = self.physical.and_then(|view| view.ports.get(&end.key)?.serial.as_ref());
        let known = || Some(&self.baseline.ports.get(&end.key)?.module.as_ref()?.serial);
        Culprit {
            panel: node.and_then(|it| PanelPort::of(it, end.key.1)).map(|it| it.to_string()),
            serial: read.or_else(known).map(|it| it.to_string()),
            ..end.culprit()
        }
    }
}

impl Recollection<'_> {
    /// The parts of `interval` for which any of them was not watched, in order.
    pub fn unwatched<'a>(
        all: impl IntoIterator<Item = &'a Self>,
        interval: Interval,
    ) -> Vec<(Timestamp, Timestamp)>
    where
        Self: 'a,
    {
        let mut gaps =
            Vec::from_iter(all.into_iter().flat_map(|it| interval.gaps(&it.past.watched)));
        gaps.sort();
        gaps.dedup_by(|later, kept| {
            let is_joined = later.0 <= kept.1;
            kept.1 = if is_joined { kept.1.max(later.1) } else { kept.1 };
            is_joined
        });
        gaps
    }
}
