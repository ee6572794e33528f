//! One fabric, indexed for the pages: what is plugged in where, and which findings and readings
//! belong to each part. It finds nothing itself.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use maud::{Markup, html};

use super::{
    address::PageAddress,
    grade::{Grade, Standing},
};
use crate::{
    checks::{
        Finding,
        evidence::{
            fabric::{FabricPort, NotableLink, View},
            physical::{PhysicalView, PortPhysical},
        },
    },
    export::status::AgentStatus,
    model::{
        Baseline, Cable, CableEnd, Culprit, Guid, Maintenance, Node, NodeKind, PanelPort, PortKey,
        PortState, PortStatus, Rate, Subject, hostlist,
    },
};

/// A node by its own GUID, or a link by [`Cable::link`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spot {
    Node(Guid),
    Link(PortKey),
}

pub struct Atlas<'a> {
    pub view: &'a View,
    pub baseline: &'a Baseline,
    pub physical: Option<&'a PhysicalView>,
    /// The readings are of the present, and of all of the fabric.
    pub is_in_sight: bool,
    ports: HashMap<PortKey, &'a FabricPort>,
    notable: HashMap<PortKey, &'a NotableLink>,
    /// The worst that the checks say of each part.
    blamed: HashMap<Spot, Standing>,
    in_maintenance: HashSet<Spot>,
}

impl<'a> Atlas<'a> {
    pub fn new(
        (view, is_current): (&'a View, bool),
        baseline: &'a Baseline,
        physical: Option<&'a PhysicalView>,
    ) -> Self {
        // A source that hangs has no values, not old ones.
        let ports = view.ports.iter().filter(|_| is_current);
        Self {
            view,
            baseline,
            physical,
            is_in_sight: is_current && view.is_whole,
            ports: ports.map(|port| (port.cable.near.key, port)).collect(),
            notable: view.links.iter().map(|link| (link.cable.link(), link)).collect(),
            blamed: HashMap::default(),
            in_maintenance: HashSet::default(),
        }
    }

    pub fn marked(mut self, status: &AgentStatus, maintenance: &[Maintenance]) -> Self {
        let fabric = &self.view.fabric;
        for work in maintenance.iter().filter(|work| work.fabric == *fabric) {
            self.in_maintenance.extend(work.nodes().map(Spot::Node));
            self.in_maintenance.extend(work.links.iter().copied().map(Spot::Link));
        }
        let mut marks = Vec::new();
        let mut mark = |finding: &Finding, grade: Grade| {
            let standing = Standing { grade, ..Standing::of_finding(finding.name) };
            marks.extend(self.spots(finding).into_iter().map(|spot| (spot, standing)));
        };
        for cause in status.findings.iter().filter(|it| it.record.fabric == *fabric) {
            for record in [&cause.record].into_iter().chain(&cause.consequences) {
                let grade =
                    if cause.in_maintenance { Grade::Planned } else { record.severity.into() };
                mark(&record.finding(), grade);
            }
        }
        for record in status.pending.iter().filter(|it| it.fabric == *fabric) {
            mark(&record.finding(), Grade::Pending);
        }
        // Only so many links get a finding of each name. The others have the same symptoms.
        let counted = self.view.links.iter();
        let counted = counted.flat_map(|it| it.findings.iter().map(|name| (&it.cable, *name)));
        let measured = self.physical.iter().flat_map(|it| it.ports.values());
        let measured = measured
            .flat_map(|it| it.symptoms.iter().map(|symptom| (&it.site.cable, symptom.name)));
        for (cable, name) in counted.chain(measured) {
            let (spot, mut standing) = (Spot::Link(cable.link()), Standing::of_finding(name));
            if self.in_maintenance.contains(&spot) {
                standing.grade = Grade::Planned;
            }
            marks.push((spot, standing));
        }
        for (spot, standing) in marks {
            let worst = self.blamed.entry(spot).or_insert(standing);
            if standing.grade > worst.grade {
                *worst = standing;
            }
        }
        self
    }

    /// The parts that a finding blames.
    pub fn spots(&self, finding: &Finding) -> Vec<Spot> {
        let is_about_a_link = finding.blames_a_link
            || matches!(finding.subject, Subject::Link { .. } | Subject::LocalPort(_));
        let spots = finding.culprits.iter().filter_map(|it| self.spot_of(it, is_about_a_link));
        let mut spots = Vec::from_iter(spots);
        spots.dedup();
        spots
    }

    /// An adapter's port stands for the adapter, unless its link is meant.
    pub fn spot_of(&self, culprit: &Culprit, means_the_link: bool) -> Option<Spot> {
        let cabling = &self.view.cabling;
        let culprit = cabling.complete(Culprit { route: None, ..culprit.clone() });
        match cabling.cable_of(&culprit) {
            Some(cable) if means_the_link || cable.near.is_switch() => {
                Some(Spot::Link(cable.link()))
            }
            Some(cable) => Some(Spot::Node(cable.near.key.0)),
            None => culprit.guid.filter(|guid| self.kind(*guid).is_some()).map(Spot::Node),
        }
    }

    /// As the latest discovery found it.
    pub fn node(&self, guid: Guid) -> Option<&'a Node> {
        let topology = &self.view.cabling.topology;
        Some(&topology[*topology.nodes_with_guid(guid).first()?])
    }

    pub fn kind(&self, guid: Guid) -> Option<NodeKind> {
        self.node(guid)
            .map(|node| node.info.kind)
            .or_else(|| Some(self.baseline.nodes.get(&guid)?.kind))
    }

    pub fn name(&self, guid: Guid) -> String {
        let known = self.baseline.nodes.get(&guid).map(|node| node.name.to_string());
        known.or_else(|| Some(self.node(guid)?.name.clone())).unwrap_or_else(|| guid.to_string())
    }

    /// As short as still tells it from the others.
    pub fn short_name(&self, guid: Guid) -> String {
        if self.baseline.nodes.get(&guid).is_some_and(|node| node.name_repeats) {
            return guid.to_string();
        }
        let name = self.name(guid);
        // A managed switch is `MF0;NAME:MODEL/U1`, and a director's chip `MF0;NAME:MODEL/L16/U2`.
        let managed = name.split_once(';').and_then(|(_, rest)| rest.split_once(':'));
        match managed.map(|(short, model)| (short, model.split_once('/').map(|it| it.1.trim()))) {
            Some(("", _)) | None => name,
            Some((short, None | Some("U1"))) => short.into(),
            Some((short, Some(chip))) => format!("{short}/{chip}"),
        }
    }

    /// Those that are there and those that should be, in natural order.
    pub fn switches(&self) -> Vec<Guid> {
        let topology = &self.view.cabling.topology;
        let known = self.baseline.nodes.keys().copied().filter(|it| self.baseline.is_switch(*it));
        let all =
            BTreeSet::from_iter(known.chain(topology.switches().map(|it| topology[it].guid())));
        let mut all = Vec::from_iter(all);
        all.sort_by_cached_key(|guid| hostlist::natural(&self.short_name(*guid)));
        all
    }

    /// What is plugged into a port, or was last. Nothing if there is no such port.
    pub fn cable(&self, key: PortKey) -> Option<Cable> {
        let known =
            || self.baseline.cable(Some(key).filter(|key| self.baseline.ports.contains_key(key))?);
        self.view.cabling.cable(key).map(|cable| Cable::clone(cable)).or_else(known)
    }

    /// With the culprit as its near end.
    pub fn cable_at(&self, end: &Culprit) -> Option<Cable> {
        self.view.cabling.cable_of(end).map(|cable| Cable::clone(cable))
    }

    /// Every link that a check blames, by its counters, its registers or the log.
    pub fn blamed_links(&self) -> BTreeSet<PortKey> {
        let link = |(spot, standing): (&Spot, &Standing)| match spot {
            Spot::Link(key) if standing.grade.is_a_fault() => Some(*key),
            _ => None,
        };
        self.blamed.iter().filter_map(link).collect()
    }

    pub fn cables_of(&self, guid: Guid) -> impl Iterator<Item = Cable> {
        let last_known = self.baseline.ports_of(guid).last().map(|(key, _)| key.1);
        let count = self.node(guid).map(|node| node.info.port_count).max(last_known);
        (1..=count.unwrap_or(0)).filter_map(move |port| self.cable((guid, port)))
    }

    pub fn reading(&self, key: PortKey) -> Option<&'a FabricPort> {
        self.ports.get(&key).copied()
    }

    pub fn notable(&self, cable: &Cable) -> Option<&'a NotableLink> {
        self.notable.get(&cable.link()).copied()
    }

    pub fn registers(&self, key: PortKey) -> Option<&'a PortPhysical> {
        self.physical?.ports.get(&key).map(|port| &**port)
    }

    pub fn status(&self, key: PortKey) -> Option<&'a PortStatus> {
        self.view.changed.status(&self.view.cabling.topology, key).filter(|_| self.is_in_sight)
    }

    fn link_status(&self, cable: &Cable) -> Option<&'a PortStatus> {
        let is_read = cable.ends().any(|end| self.reading(end.key).is_some());
        self.view.changed.link_status(&self.view.cabling.topology, cable).filter(|_| is_read)
    }

    pub fn state(&self, cable: &Cable) -> Option<PortState> {
        Some(self.link_status(cable)?.state)
    }

    pub fn rate(&self, cable: &Cable) -> Option<Rate> {
        self.link_status(cable)?.rate
    }

    /// Sent and received at the near end, by whichever end has counted it.
    pub fn traffic(&self, cable: &Cable) -> Option<[f32; 2]> {
        let at = |end: &CableEnd| self.reading(end.key)?.traffic;
        at(&cable.near).or_else(|| at(cable.far.as_ref()?).map(|[sent, received]| [received, sent]))
    }

    pub fn panel(&self, (guid, port): PortKey) -> Option<PanelPort> {
        PanelPort::of(&self.node(guid)?.info, port)
    }

    /// Of the module that is in a port, or was last.
    pub fn serial(&self, key: PortKey) -> Option<&'a str> {
        let known = || Some(&*self.baseline.ports.get(&key)?.module.as_ref()?.serial);
        self.registers(key).and_then(|port| port.serial.as_deref()).or_else(known)
    }

    pub fn is_gone(&self, switch: Guid) -> bool {
        self.baseline.missing_since(switch).is_some()
    }

    pub fn is_disabled(&self, cable: &Cable) -> bool {
        cable.ends().any(|end| self.status(end.key).is_some_and(PortStatus::is_disabled))
    }

    pub fn link_standing(&self, cable: &Cable) -> Standing {
        let spot = Spot::Link(cable.link());
        let leads_nowhere = cable.ends().any(|end| self.is_gone(end.key.0));
        let read = match self.state(cable) {
            _ if leads_nowhere => Standing::new(Grade::Lost, "Its switch is gone"),
            _ if !self.is_in_sight => Standing::OUT_OF_SIGHT,
            None => Standing::new(Grade::Unknown, "Not read"),
            Some(PortState::DOWN) if self.is_disabled(cable) => {
                Standing::new(Grade::Off, "Disabled")
            }
            Some(PortState::DOWN) if cable.far.is_none() => Standing::new(Grade::Empty, "No link"),
            Some(PortState::DOWN) => Standing::new(Grade::Off, "Down"),
            _ if cable.far.is_none() => {
                Standing::new(Grade::Unknown, "Up, but the far end is silent")
            }
            Some(PortState::ACTIVE) if self.has_counters(cable) => {
                Standing::new(Grade::Well, "Active")
            }
            Some(PortState::ACTIVE) => {
                Standing::new(Grade::Unknown, "Active, but its counters are not read")
            }
            Some(_) => Standing::new(Grade::Unknown, "Up, but not active"),
        };
        let read = self.heeding_maintenance(spot, read);
        let blamed = self.blamed.get(&spot).copied().filter(|_| !leads_nowhere);
        blamed.map_or(read, |blamed| blamed.max(read))
    }

    /// Adapters are asked only if that is configured.
    fn has_counters(&self, cable: &Cable) -> bool {
        let is_read =
            |end: &CableEnd| self.reading(end.key).is_some_and(|it| !it.counters.is_empty());
        cable.ends().any(is_read) && cable.ends().filter(|end| end.is_switch()).all(is_read)
    }

    fn heeding_maintenance(&self, spot: Spot, standing: Standing) -> Standing {
        let is_planned = self.in_maintenance.contains(&spot);
        Standing { grade: if is_planned { Grade::Planned } else { standing.grade }, ..standing }
    }

    /// What the checks say of the node itself, apart from its links.
    pub fn own_standing(&self, guid: Guid) -> Option<Standing> {
        self.blamed.get(&Spot::Node(guid)).copied()
    }

    /// The worst of its own and of its links. A neighbour's death is not held against it.
    pub fn switch_standing(&self, guid: Guid) -> Standing {
        let own = self.own_standing(guid);
        if self.is_gone(guid) {
            let gone =
                Standing::new(own.map_or(Grade::Pending, |it| it.grade), "It does not answer");
            return self.heeding_maintenance(Spot::Node(guid), gone);
        }
        let read = match self.node(guid).filter(|_| self.is_in_sight) {
            Some(_) => Standing::new(Grade::Well, "No finding"),
            None => Standing::OUT_OF_SIGHT,
        };
        let of_links = self.cables_of(guid).map(|cable| self.link_standing(&cable));
        let of_links = of_links.filter_map(|link| match link.grade {
            Grade::Unknown if read.grade == Grade::Well => {
                Some(Standing::new(Grade::Unknown, "Not every port is read"))
            }
            grade => grade.is_a_fault().then_some(link),
        });
        of_links.chain(own).fold(self.heeding_maintenance(Spot::Node(guid), read), Ord::max)
    }

    /// Nothing for what is part of a switch, such as its SHARP engine.
    pub fn address_of(&self, guid: Guid) -> Option<PageAddress> {
        match self.kind(guid)? {
            NodeKind::Switch => Some(PageAddress::Switch(guid)),
            _ if !self.baseline.nodes.contains_key(&guid) => None,
            _ => Some(PageAddress::host(self.baseline.host_of(guid), guid)),
        }
    }

    pub fn node_anchor(&self, guid: Guid) -> Markup {
        anchor(self.address_of(guid), &self.short_name(guid))
    }

    /// `leaf02[5]`, which leads to `leaf02`.
    pub fn end_anchor(&self, (guid, port): PortKey) -> Markup {
        anchor(self.address_of(guid), &format!("{}[{port}]", self.short_name(guid)))
    }

    pub fn link_name(&self, cable: &Cable) -> String {
        let end = |end: &CableEnd| format!("{}[{}]", self.short_name(end.key.0), end.key.1);
        Vec::from_iter(cable.ends().map(end)).join(" - ")
    }

    pub fn link_anchor(&self, cable: &Cable) -> Markup {
        anchor(Some(PageAddress::link(cable.link())), &self.link_name(cable))
    }

    pub fn anchor_to(&self, spot: Spot) -> Markup {
        match spot {
            Spot::Node(guid) => self.node_anchor(guid),
            Spot::Link(key) => {
                html! { @if let Some(cable) = self.cable(key) { (self.link_anchor(&cable)) } }
            }
        }
    }
}

fn anchor(address: Option<PageAddress>, text: &str) -> Markup {
    html! { @if let Some(address) = address { a href=(address) { (text) } } @else { (text) } }
}
