//! From what each port shows to one finding per link, and not too many of them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::NotableLink;
use crate::{
    checks::{
        Finding, Name, Thresholds,
        evidence::link::{LinkHistory, LinkKind, Symptom, link_finding},
    },
    model::{Cable, CableEnd, PortKey, PortState},
};

/// Of each name. More links than this have one cause, and would bury every other page.
pub const MOST_FINDINGS: usize = 20;
const MOST_PENDING: usize = 200;

#[derive(Debug)]
pub struct WatchedPort {
    pub cable: Arc<Cable>,
    pub history: LinkHistory,
    symptoms: Vec<Symptom>,
}

impl WatchedPort {
    pub fn new(cable: Arc<Cable>) -> Self {
        Self { cable, history: LinkHistory::default(), symptoms: Vec::new() }
    }

    pub fn assess(&mut self, thresholds: &Thresholds) {
        self.symptoms = self.history.symptoms(thresholds);
    }

    fn is_notable(&self) -> bool {
        !self.symptoms.is_empty()
            || self.history.counts() != Default::default()
            || self.history.kind == LinkKind::BetweenSwitches && self.history.is_down()
    }
}

/// The links that have something to report, each with those of its ends that do.
pub struct Notable<'a>(BTreeMap<PortKey, Vec<&'a WatchedPort>>);

impl<'a> Notable<'a> {
    pub fn among(ports: impl Iterator<Item = &'a WatchedPort>) -> Self {
        let mut links: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for port in ports.filter(|port| port.is_notable()) {
            let ends = links.entry(port.cable.link()).or_default();
            ends.push(port);
            ends.sort_by_key(|end| end.cable.near.key != end.cable.link());
        }
        Self(links)
    }

    pub fn findings(&self, raised: &mut BTreeSet<(Name, PortKey)>) -> Vec<Finding> {
        let ends = self.0.values().flatten();
        let symptoms = ends.flat_map(|port| port.symptoms.iter().map(|it| (&*port.cable, it)));
        one_for_each_link(symptoms, raised, MOST_FINDINGS)
    }

    pub fn reports(&self) -> Vec<NotableLink> {
        let report = |ends: &Vec<&WatchedPort>| {
            let histories = || ends.iter().map(|end| &end.history);
            let names = ends.iter().flat_map(|end| &end.symptoms).map(|symptom| symptom.name);
            NotableLink {
                cable: ends[0].cable.clone(),
                state: histories().filter_map(LinkHistory::state).min(),
                rate: histories().find_map(LinkHistory::rate),
                counts: histories().fold(Default::default(), |it, end| end.counts().worse(it)),
                findings: names.collect::<BTreeSet<_>>().into_iter().collect(),
            }
        };
        let mut reports: Vec<_> = self.0.values().map(report).collect();
        reports.sort_by_key(|it| {
            let severity = it.findings.iter().map(|name| name.severity()).max();
            Reverse((severity, it.counts, it.state != Some(PortState::ACTIVE)))
        });
        reports
    }
}

/// What the links will show if they stay as they are.
pub fn pending<'a>(
    ports: impl Iterator<Item = &'a WatchedPort>,
    thresholds: &Thresholds,
) -> Vec<Finding> {
    let to_come = |port: &'a WatchedPort| {
        let mut symptoms = port.history.as_if_it_had_lasted().symptoms(thresholds);
        symptoms.retain(|new| port.symptoms.iter().all(|it| it.name != new.name));
        symptoms.into_iter().map(|symptom| (&*port.cable, symptom))
    };
    let unsettled = ports.filter(|port| port.history.is_unsettled());
    let symptoms = Vec::from_iter(unsettled.flat_map(to_come).take(2 * MOST_PENDING));
    let symptoms = symptoms.iter().map(|(cable, symptom)| (*cable, symptom));
    one_for_each_link(symptoms, &mut BTreeSet::new(), usize::MAX)
}

/// At most `most` of each name. Those in `raised` keep their places, so that a new ranking does not
/// page again.
pub fn one_for_each_link<'a>(
    symptoms: impl Iterator<Item = (&'a Cable, &'a Symptom)>,
    raised: &mut BTreeSet<(Name, PortKey)>,
    most: usize,
) -> Vec<Finding> {
    let mut by_name: BTreeMap<Name, BTreeMap<PortKey, Vec<_>>> = BTreeMap::new();
    for (cable, symptom) in symptoms {
        let links = by_name.entry(symptom.name).or_default();
        links.entry(cable.link()).or_default().push((cable, symptom));
    }
    let before = std::mem::take(raised);
    let mut findings = Vec::new();
    for (name, links) in by_name {
        let mut links: Vec<_> = links.into_iter().collect();
        for (_, ends) in &mut links {
            ends.sort_by_key(|(_, symptom)| Reverse(symptom.weight));
        }
        links.sort_by_key(|(link, ends)| {
            (!before.contains(&(name, *link)), Reverse(ends[0].1.weight))
        });
        let in_all = (links.len() > most)
            .then(|| format!("{} links have this finding; {most} are reported", links.len()));
        for (link, ends) in links.iter().take(most) {
            raised.insert((name, *link));
            findings.push(describe(ends).citing(in_all.clone()));
        }
    }
    findings
}

/// `ends` holds the symptom as each end shows it, the worse first.
fn describe(ends: &[(&Cable, &Symptom)]) -> Finding {
    let cable = ends[0].0;
    let shown: Vec<_> = ends.iter().map(|(cable, it)| (cable.near.culprit(), *it)).collect();
    let finding =
        link_finding(cable.ends().map(CableEnd::culprit).collect(), cable.subject(), &shown);
    Finding { weight: ends[0].1.weight, ..finding }
}
