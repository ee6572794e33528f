//! What the agent knows of its fabrics now, together with what its journal has of a time.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Learned, memory, watched};
use crate::{
    agent::{Agent, Readings},
    checks::{
        FindingRecord,
        evidence::{
            fabric::{ChangedPorts, View},
            physical::PhysicalView,
        },
    },
    hindsight::{FabricPast, FabricState},
    model::{PortCounts, PortKey},
    store::{Store, StoreError},
    time::Interval,
};

/// What went down just outside of a time may explain what went down within it.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);

/// How much of the journal a question needs.
#[derive(Clone, Copy)]
pub enum Needs<'a> {
    /// What a bad cable makes, and no findings.
    Cables,
    /// Congestion and findings too.
    Faults,
    /// All that these ports have counted, and findings.
    Ports(&'a [PortKey]),
}

/// Those that have a baseline, in sight or not.
pub fn fabrics(readings: &Readings) -> Vec<FabricState<'_>> {
    let learned = readings.last::<Learned>().map(|it| (&it.fabric, &it.baseline));
    let stored = memory(readings).into_iter().flat_map(|it| it.baselines.iter().flatten());
    let mut names = BTreeSet::new();
    let known = learned.chain(stored).filter(|(name, _)| names.insert(*name));
    let mut all = Vec::from_iter(known.map(|(name, baseline)| {
        let view = readings.last::<View>().find(|view| view.fabric == *name);
        let ports = view.iter().flat_map(|view| view.ports.iter());
        let incidents = readings.incidents().iter().filter(|it| it.fabric == *name);
        FabricState {
            cabling: view.map(|view| &*view.cabling),
            changed: view.map_or(ChangedPorts::NONE, |view| &view.changed),
            is_in_sight: view.is_some_and(|view| view.is_whole),
            counters: ports.map(|port| (port.cable.near.key, &port.counters)).collect(),
            physical: PhysicalView::among(readings.last(), name),
            findings: incidents.map(|it| &it.finding).collect(),
            ..FabricState::of_baseline(name, baseline)
        }
    }));
    all.sort_by_key(|it| it.name);
    all
}

/// It reads the file, and so may block.
pub fn past(
    agent: &Agent,
    readings: &Readings,
    fabric: &FabricState<'_>,
    interval: Interval,
    needs: Needs<'_>,
) -> Result<FabricPast, StoreError> {
    let (name, around) = (fabric.name, interval.widened(MARGIN));
    let (mut open, unwritten) = (Vec::new(), memory(readings).map(|it| &*it.unwritten));
    let read = |store: &Store| {
        let (counts, findings) = match needs {
            Needs::Cables => (store.faults(name, around, true)?, Vec::new()),
            Needs::Faults => {
                (store.faults(name, around, false)?, store.ended_findings(interval.since)?)
            }
            Needs::Ports(ports) => {
                let each = ports.iter().map(|port| store.counts_of(name, interval, *port));
                (
                    each.collect::<Result<Vec<_>, _>>()?.concat(),
                    store.ended_findings(interval.since)?,
                )
            }
        };
        open = store.open_findings()?;
        Ok(FabricPast {
            watched: store.watched(name, interval.since)?,
            downtimes: store.downtimes(name, around)?,
            maintenance: store.maintenance(interval.since)?,
            findings: findings.into_iter().map(|(record, end)| (record, Some(end))).collect(),
            counts,
        })
    };
    let stored = Store::open(&agent.config.path.state)
        .and_then(|it| it.map(|it| it.at_once(read)).transpose());
    // An agent that works from memory has all that it says it has watched.
    let is_in_memory = unwritten.is_some_and(|it| !it.watched.is_empty());
    let mut past = match stored {
        Err(error) if !is_in_memory => return Err(error),
        stored => stored.ok().flatten().unwrap_or_default(),
    };
    past.watched = watched(readings, name, past.watched);
    past.downtimes.extend(fabric.baseline.downtimes());
    if let Some(unwritten) = unwritten {
        let is_needed =
            |it: &PortCounts| !matches!(needs, Needs::Ports(ports) if !ports.contains(&it.port));
        let counts = unwritten.counts.iter().filter(|((_, its_fabric, _), _)| its_fabric == name);
        past.counts.extend(counts.map(|(_, counts)| *counts).filter(is_needed));
        past.downtimes.extend(unwritten.downtimes.iter().filter(|it| it.0 == name).map(|it| it.1));
        past.findings.extend(unwritten.ended_findings().map(|(record, end)| (record, Some(end))));
    }
    // One that has just ended is still open in the file.
    let active = Vec::from_iter(readings.incidents().iter().map(FindingRecord::from));
    let active_keys = BTreeSet::from_iter(active.iter().map(FindingRecord::key));
    open.retain(|it| !is_in_memory && !active_keys.contains(&it.key()));
    past.findings.extend(open.into_iter().map(|it| (it, Some(Timestamp::now()))));
    past.findings.extend(active.into_iter().map(|it| (it, None)));
    past.findings.retain(|(record, _)| record.fabric == name);
    Ok(past)
}
