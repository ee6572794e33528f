//! Links with both their ends, in natural order or the worst first.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    EndReadings, FabricState, FaultCounts, Recollection,
    outages::{Outages, moment},
    ranking::LinkAccount,
};
use crate::{
    checks::{Name, Thresholds, evidence::link::LinkKind, link_errors::PHYSICAL_ERRORS},
    model::{
        Cable, CableEnd, Counter, Culprit, End, Guid, PortKey, PortState, PortStatus, Subject,
        TargetError, Targets, hostlist::natural,
    },
    text::counted,
    time::Interval,
};

/// As much as three downs: the link carries nothing.
const OUT_OF_USE: f64 = 20.0;
/// The findings that tell of a bad cable and have no count of their own.
const STATES: [(Name, &str, f64); 4] = [
    (Name::LinkDegraded, "runs below its rate", 15.0),
    (Name::LinkBitErrors, "is over its limit for bit errors", 15.0),
    (Name::ModuleOutOfRange, "has a transceiver outside its limits", 15.0),
    (Name::LinkStuckInit, "is up but not active", 5.0),
];
const DISABLED: &str = "Disabled";

pub struct LinkSelection<'a> {
    /// None means every link.
    pub targets: &'a [String],
    /// Rank them, and keep so many.
    pub worst: Option<usize>,
    pub with_readings: bool,
    pub thresholds: &'a Thresholds,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LinkList {
    /// Of the counts. Without one they are all that the counters hold.
    pub period: Option<Interval>,
    /// A file that lists only nodes and links has none.
    pub has_counts: bool,
    /// How many links were looked at, and how many of them have something against them.
    pub total: usize,
    pub troubled: usize,
    pub links: Vec<ListedLink>,
    /// The parts of the period for which the agent has no record.
    pub unwatched: Vec<(Timestamp, Timestamp)>,
    /// What else could not be looked at.
    pub unknown: Vec<String>,
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedLink {
    pub fabric: String,
    /// As in `leaf02[5]`, with the GUID where a name does not tell nodes apart.
    pub names: Vec<String>,
    /// One, if nothing is known of the other end.
    pub ends: Vec<Culprit>,
    pub state: String,
    pub rate: Option<String>,
    /// Nothing if they were not read.
    pub counts: Option<FaultCounts>,
    pub score: u32,
    /// Each reads on from the link's name.
    pub why: Vec<String>,
    pub left_out: Vec<String>,
    pub findings: Vec<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub physical: Vec<EndReadings>,
}

impl ListedLink {
    pub fn label(&self) -> String {
        self.names.join(" - ")
    }
}

/// A link before it is put into words, which only the few that are listed need.
pub(super) struct WeighedLink<'a> {
    fabric: &'a FabricState<'a>,
    cable: Cable,
    state: String,
    counts: Option<FaultCounts>,
    findings: Vec<Name>,
    /// What is wrong with it now, each with its score.
    states: Vec<(&'static str, f64)>,
    left_out: Vec<String>,
}

/// The nodes that the targets name, each maybe with one port.
type Wanted = BTreeSet<(Guid, Option<u8>)>;

impl LinkList {
    /// By what the counters hold now.
    pub fn of_one_look(
        state: &FabricState<'_>,
        selection: &LinkSelection<'_>,
    ) -> Result<Self, TargetError> {
        let wanted = selection.wanted(&[state])?;
        let mut links = state.links(wanted.as_ref());
        let usual_downs = state.usual_downs_of_hosts();
        for link in &mut links {
            let ends = link.cable.ends().filter_map(|end| state.counters.get(&end.key));
            link.counts =
                ends.map(|it| FaultCounts::held_by(it)).reduce(FaultCounts::with_other_end);
            let kind = link.kind();
            if let Some(counts) = link.counts.as_mut().filter(|_| kind == LinkKind::ToHost) {
                let is_unwell = counts.retrains + counts.errors > 0;
                let more = counts
                    .downs
                    .saturating_sub(*usual_downs.get(&link.cable.link().0).unwrap_or(&0));
                let is_flapping =
                    is_unwell || more >= selection.thresholds.link_flapping.downs(kind);
                let downs = if is_flapping { more } else { 0 };
                let rebooted =
                    FaultCounts { downs: counts.downs - downs, ..FaultCounts::default() };
                link.left_out
                    .extend(rebooted.in_words().into_iter().map(|it| it + ", likely in reboots"));
                counts.downs = downs;
            }
            let is_present = |end: &CableEnd| state.baseline.missing_since(end.key.0).is_none();
            link.weigh(kind == LinkKind::BetweenSwitches && link.cable.ends().all(is_present));
        }
        Ok(selection.list(links, wanted.as_ref()))
    }

    /// By what the journal has of that time.
    pub fn of_a_time(
        fabrics: &[Recollection<'_>],
        selection: &LinkSelection<'_>,
        interval: Interval,
        now: Timestamp,
    ) -> Result<Self, TargetError> {
        let wanted = selection.wanted(&Vec::from_iter(fabrics.iter().map(|it| &it.state)))?;
        let (outages, mut all) = (Outages::new(fabrics), Vec::new());
        for (index, fabric) in fabrics.iter().enumerate() {
            let under_way = fabric.past.maintenance.iter().filter(|it| it.until > now);
            let planned = BTreeSet::from_iter(under_way.flat_map(|it| &it.links));
            for mut link in fabric.state.links(wanted.as_ref()) {
                let part = (index, link.cable.link());
                let account =
                    LinkAccount::new(part, fabric, &outages, (interval, selection.thresholds));
                (link.counts, link.left_out) = (Some(account.against_it), account.left_out);
                let is_to_blame =
                    outages.downtimes_of(part).find(|it| it.until.is_none()).is_some_and(|it| {
                        let with_its_host = outages.is_with_its_host(part, moment(it.since));
                        !outages.is_with_its_switch(part, moment(now))
                            && (link.kind() == LinkKind::BetweenSwitches
                                || with_its_host == Some(false))
                    });
                if !planned.contains(&part.1) {
                    link.weigh(is_to_blame);
                }
                all.push(link);
            }
        }
        let unwatched = Recollection::unwatched(fabrics, interval);
        Ok(Self { period: Some(interval), unwatched, ..selection.list(all, wanted.as_ref()) })
    }
}

impl LinkSelection<'_> {
    /// Both ends of each link that it names, as far as they were found.
    pub fn ends(&self, state: &FabricState<'_>) -> Result<Vec<End>, TargetError> {
        let links = state.links(self.wanted(&[state])?.as_ref());
        let found = |end: &CableEnd| state.cabling?.cable(end.key)?.end;
        Ok(links.iter().flat_map(|it| it.cable.ends()).filter_map(found).collect())
    }

    fn wanted(&self, fabrics: &[&FabricState<'_>]) -> Result<Option<Wanted>, TargetError> {
        if self.targets.is_empty() {
            return Ok(None);
        }
        let known =
            Targets::of_baselines(fabrics.iter().map(|it| (it.name, it.baseline)).collect());
        // Only a baseline knows what is dead, and a file comes without one.
        let found =
            fabrics.iter().find_map(|it| it.cabling).map(|it| Targets::of_topology(&it.topology));
        let mut wanted = Wanted::new();
        for target in self.targets {
            // Of an adapter, only the port that is named.
            let own =
                |key: PortKey, port: Option<u8>| (key.0, port.or((key.1 != 0).then_some(key.1)));
            match (known.resolve(target), &found) {
                (Ok(all), _) => wanted.extend(all.iter().map(|(it, port)| own(it.key, *port))),
                (Err(TargetError::Unknown(_)), Some(found)) => wanted
                    .extend(found.resolve(target)?.iter().map(|(it, port)| own(it.key, *port))),
                (Err(error), _) => return Err(error),
            }
        }
        Ok(Some(wanted))
    }

    fn list(&self, mut links: Vec<WeighedLink<'_>>, wanted: Option<&Wanted>) -> LinkList {
        let is_shown = |it: &WeighedLink<'_>| {
            // Without a baseline, an empty socket cannot be told from a link that is down.
            let is_empty = it.cable.far.is_none() && it.state == PortState::DOWN.to_string();
            !is_empty || it.fabric.baseline.nodes.is_empty() || wanted.is_some() || it.score() > 0
        };
        let sockets = links.len();
        links.retain(is_shown);
        let empty = (sockets - links.len()) as u64;
        let remarks = (empty > 0 && self.worst.is_none()).then(|| {
            format!("Not listed: {} that never had a link.", counted(empty, "switch port"))
        });
        let total = links.iter().filter(|it| it.cable.far.is_some()).count();
        let troubled = links.iter().filter(|it| it.score() > 0).count();
        let has_counts = links.iter().any(|it| it.counts.is_some());
        links.retain(|it| self.worst.is_none() || it.score() > 0);
        links.sort_by_cached_key(|it| {
            let first = it.ends(wanted)[0];
            (
                // Unrounded, or 59,000 errors would tie with 56,000. No weight is negative.
                Reverse(self.worst.map(|_| it.weight().to_bits())),
                it.fabric.name,
                natural(&first.name),
                first.key,
            )
        });
        links.truncate(self.worst.unwrap_or(usize::MAX));
        let links = links.iter().map(|it| it.listed(wanted, self.with_readings)).collect();
        LinkList {
            has_counts,
            total,
            troubled,
            links,
            remarks: Vec::from_iter(remarks),
            ..LinkList::default()
        }
    }
}

fn is_wanted(wanted: &Wanted, end: &CableEnd) -> bool {
    [None, Some(end.key.1)].into_iter().any(|port| wanted.contains(&(end.key.0, port)))
}

impl<'a> FabricState<'a> {
    /// Those that were found, those that should be there, and the switches' other ports.
    fn links(&'a self, wanted: Option<&Wanted>) -> Vec<WeighedLink<'a>> {
        let mut cables = BTreeMap::new();
        let found =
            self.cabling.iter().flat_map(|cabling| cabling.found().map(move |it| (cabling, it)));
        for (cabling, (end, cable)) in found {
            let topology = &cabling.topology;
            let nodes =
                [Some(end), topology[end].peer].into_iter().flatten().map(|it| &topology[it.node]);
            let is_inside_a_switch = nodes.clone().any(|it| it.info.is_part_of_a_switch());
            if !is_inside_a_switch && (cable.far.is_some() || topology[end.node].is_switch()) {
                cables.entry(cable.link()).or_insert_with(|| Cable::clone(cable));
            }
        }
        let is_found = |end: &PortKey| self.cabling.and_then(|it| it.cable(*end)?.end).is_some();
        for (near, port) in self.baseline.ports.iter().filter(|(near, port)| **near < port.peer) {
            if ![*near, port.peer].iter().any(is_found) {
                cables.extend(self.baseline.cable(*near).map(|cable| (cable.link(), cable)));
            }
        }
        let mut findings = BTreeMap::<_, Vec<_>>::new();
        for finding in &self.findings {
            if let Subject::Link { guid, port: Some(port) } = finding.subject {
                findings.entry((guid, port)).or_default().push(finding.name);
            }
        }
        cables
            .retain(|_, cable| wanted.is_none_or(|it| cable.ends().any(|end| is_wanted(it, end))));
        let link = |(key, cable): (PortKey, Cable)| WeighedLink {
            fabric: self,
            state: self.state_of(&cable),
            findings: findings.remove(&key).unwrap_or_default(),
            cable,
            counts: None,
            states: Vec::new(),
            left_out: Vec::new(),
        };
        cables.into_iter().map(link).collect()
    }

    fn state_of(&self, cable: &Cable) -> String {
        let Some(topology) = self.cabling.filter(|_| self.is_in_sight).map(|it| &it.topology)
        else {
            return "Unknown".into();
        };
        let status = self.changed.link_status(topology, cable);
        match cable.end.map(|end| (status, topology[end].peer)) {
            _ if status.is_some_and(PortStatus::is_disabled) => DISABLED.into(),
            Some((Some(status), _)) => status.state.to_string(),
            Some((None, Some(_))) => "Up".into(),
            Some((None, None)) if topology.unanswered.iter().any(|it| Some(it.at) == cable.end) => {
                "Unknown".into()
            }
            _ => PortState::DOWN.to_string(),
        }
    }

    /// For each switch, the median over its ports that lead to hosts, which is what their reboots
    /// come to.
    fn usual_downs_of_hosts(&self) -> BTreeMap<Guid, u64> {
        let mut by_switch = BTreeMap::<_, Vec<_>>::new();
        for Cable { near, far, .. } in
            self.cabling.iter().flat_map(|it| it.found()).map(|(_, it)| &**it)
        {
            if near.is_switch() && far.as_ref().is_some_and(|far| !far.is_switch()) {
                let downs = self.counters.get(&near.key).and_then(|it| it.get(Counter::LinkDowned));
                by_switch.entry(near.key.0).or_default().extend(downs.map(|it| it.raw));
            }
        }
        let median = |(switch, mut downs): (Guid, Vec<u64>)| {
            downs.sort_unstable();
            (downs.len() > 1).then(|| (switch, downs[(downs.len() - 1) / 2]))
        };
        by_switch.into_iter().filter_map(median).collect()
    }

    /// Whether a counter at one of these ports can no longer show a bad cable.
    pub(super) fn is_stuck(&self, mut ports: impl Iterator<Item = PortKey>) -> bool {
        let hides =
            |port: PortKey, counter| Some(self.counters.get(&port)?.get(counter)?.saturated);
        ports.any(|port| PHYSICAL_ERRORS.into_iter().any(|it| hides(port, it) == Some(true)))
    }
}

impl WeighedLink<'_> {
    fn kind(&self) -> LinkKind {
        LinkKind::of(self.cable.near.is_switch(), self.cable.far.as_ref().map(CableEnd::is_switch))
    }

    /// `is_to_blame` if, should it be down, neither a switch nor a host has taken it along.
    fn weigh(&mut self, is_to_blame: bool) {
        if self.state == DISABLED {
            // Some sites disable every port that is not in use.
            let has_had_a_link = self.cable.far.is_some() || self.score() > 0;
            self.states.push(("is disabled", if has_had_a_link { OUT_OF_USE } else { 1.0 }));
        } else if is_to_blame && self.state == PortState::DOWN.to_string() {
            self.states.push(("is down", OUT_OF_USE));
        }
        let holding = STATES.iter().filter(|(name, ..)| self.findings.contains(name));
        self.states.extend(holding.map(|(_, words, score)| (*words, *score)));
        if self.cable.far.is_some() && self.fabric.is_stuck(self.cable.ends().map(|end| end.key)) {
            self.states.push(("has an error counter that is stuck at its maximum", 10.0));
        }
    }

    fn weight(&self) -> f64 {
        let states: f64 = self.states.iter().map(|(_, score)| score).sum();
        states + self.counts.map_or(0.0, FaultCounts::score)
    }

    fn score(&self) -> u32 {
        self.weight().round() as u32
    }

    /// First the end that was asked for, or else a switch, by name.
    fn ends(&self, wanted: Option<&Wanted>) -> Vec<&CableEnd> {
        let mut ends = Vec::from_iter(self.cable.ends());
        let is_other = |end: &CableEnd| wanted.is_some_and(|it| !is_wanted(it, end));
        ends.sort_by_cached_key(|end| (is_other(end), !end.is_switch(), natural(&end.name)));
        ends
    }

    fn listed(&self, wanted: Option<&Wanted>, with_readings: bool) -> ListedLink {
        let (fabric, ends) = (self.fabric, self.ends(wanted));
        let topology = fabric.cabling.filter(|_| fabric.is_in_sight).map(|it| &it.topology);
        let status = topology.and_then(|it| fabric.changed.link_status(it, &self.cable));
        let physical = fabric.physical.filter(|_| with_readings);
        let read = ends.iter().filter_map(|end| physical?.ports.get(&end.key));
        let mut why = self.counts.map(FaultCounts::in_words).unwrap_or_default();
        why.extend(self.states.iter().map(|(words, _)| words.to_string()));
        ListedLink {
            fabric: fabric.name.into(),
            names: ends.iter().map(|end| end.culprit().brief()).collect(),
            ends: ends.iter().map(|end| fabric.labelled(end)).collect(),
            state: self.state.clone(),
            rate: self.cable.end.and(status).and_then(|it| it.rate).map(|rate| rate.to_string()),
            counts: self.counts,
            score: self.score(),
            why,
            left_out: self.left_out.clone(),
            findings: self.findings.clone(),
            physical: read.filter(|it| it.is_read == Some(true)).map(|it| (&**it).into()).collect(),
        }
    }
}
