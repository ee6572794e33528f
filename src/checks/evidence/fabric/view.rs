//! What is known of one fabric at one moment. It never changes, so reading it takes no lock.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    checks::{
        Finding, Name, Thresholds,
        evidence::link::{LinkCounts, LinkKind},
    },
    model::{
        Cable, CableEnd, Cabling, Counters, Culprit, End, LinkTotals, PortKey, PortState,
        PortStatus, Rate, Topology,
    },
};

/// Two switches have no reason to lose their link twice. A host that reboots may.
const DOWNS_BETWEEN_SWITCHES: u64 = 2;

#[derive(Debug)]
pub struct FabricPort {
    pub cable: Arc<Cable>,
    pub state: Option<PortState>,
    pub rate: Option<Rate>,
    pub counters: Counters,
    pub totals: LinkTotals,
    /// Sent and received, in bytes per second since the refresh before.
    pub traffic: Option<[f32; 2]>,
    /// The downs that its state has shown, for where LinkDowned is stuck or unreadable.
    pub seen_downs: u64,
}

/// A link with something to report, and the worse of its two ends in each respect.
#[derive(Clone, Debug)]
pub struct NotableLink {
    pub cable: Arc<Cable>,
    pub state: Option<PortState>,
    pub rate: Option<Rate>,
    pub counts: LinkCounts,
    pub findings: Vec<Name>,
}

impl NotableLink {
    /// Each with how often the link went down.
    pub fn ends(&self) -> impl Iterator<Item = Culprit> {
        self.cable.ends().map(|cable_end| cable_end.culprit().counted(self.counts.downs))
    }
}

/// The ports that have changed since the last discovery. In a storm the next is minutes away.
#[derive(Clone, Debug, Default)]
pub struct ChangedPorts(BTreeMap<End, PortStatus>);

impl ChangedPorts {
    pub const NONE: &Self = &Self(BTreeMap::new());

    pub(super) fn note(&mut self, topology: &Topology, end: End, status: &PortStatus) {
        let shown = |it: &PortStatus| (it.state, it.physical_state, it.rate);
        if topology[end].status.as_ref().map(shown) == Some(shown(status)) {
            self.0.remove(&end);
        } else {
            self.0.insert(end, status.clone());
        }
    }

    /// What a port of that discovery has last said of itself. Nothing if its peer has lost the link
    /// since, because an adapter then cannot be asked.
    pub fn status<'a>(&'a self, topology: &'a Topology, key: PortKey) -> Option<&'a PortStatus> {
        let end = topology.at(key)?;
        let changed_peer = topology[end].peer.and_then(|peer| self.0.get(&peer));
        let holds = changed_peer.is_none_or(PortStatus::is_up);
        self.0.get(&end).or(topology[end].status.as_ref().filter(|_| holds))
    }

    /// That of the end which is further from Active.
    pub fn link_status<'a>(
        &'a self,
        topology: &'a Topology,
        cable: &Cable,
    ) -> Option<&'a PortStatus> {
        let statuses = cable.ends().filter_map(|end| self.status(topology, end.key));
        statuses.min_by_key(|status| (status.state, !status.is_disabled(), status.rate.is_none()))
    }
}

#[derive(Debug)]
pub struct View {
    pub fabric: String,
    pub cabling: Arc<Cabling>,
    pub changed: ChangedPorts,
    /// The fabric is in sight and the agent is not cut off, so what has no finding here is well.
    pub is_whole: bool,
    /// Of the last refresh.
    pub ports: Arc<Vec<FabricPort>>,
    pub findings: Vec<Finding>,
    /// What will be a finding if it lasts.
    pub pending: Vec<Finding>,
    /// The worst first.
    pub links: Vec<NotableLink>,
    /// The ports that someone has switched off.
    pub disabled: Vec<Arc<Cable>>,
}

impl View {
    /// For when the fabric is out of sight: the names still hold, and the readings do not.
    pub fn names_only(fabric: &str, cabling: Arc<Cabling>) -> Self {
        Self {
            fabric: fabric.into(),
            cabling,
            changed: ChangedPorts::default(),
            is_whole: false,
            disabled: Vec::new(),
            ports: Arc::default(),
            findings: Vec::new(),
            pending: Vec::new(),
            links: Vec::new(),
        }
    }

    /// The links that keep going down, the most often first. If there are `suspects`, only theirs.
    pub fn flapping(&self, suspects: &[Culprit], thresholds: &Thresholds) -> Vec<&NotableLink> {
        let flaps = |link: &&NotableLink| {
            let (limits, Cable { near, far, .. }) = (&thresholds.link_flapping, &*link.cable);
            let least = match LinkKind::of(near.is_switch(), far.as_ref().map(CableEnd::is_switch))
            {
                kind @ LinkKind::BetweenSwitches => limits.downs(kind).min(DOWNS_BETWEEN_SWITCHES),
                kind => limits.downs(kind),
            };
            let is_suspect = |end: Culprit| suspects.iter().any(|it| it.guid == end.guid);
            link.counts.downs >= least
                && (suspects.is_empty() || link.cable.ends().any(|it| is_suspect(it.culprit())))
        };
        let mut flapping: Vec<_> = self.links.iter().filter(flaps).collect();
        flapping.sort_by_key(|link| std::cmp::Reverse(link.counts.downs));
        flapping
    }

    /// Gives a finding that the log or a local port has made about one end of a link the labels and
    /// the ends of the whole link, which makes it one incident with this view's own.
    pub fn adopt(&self, finding: Finding) -> Finding {
        let is_about_a_link = !finding.subject.has_no_labels() && finding.name != Name::PortDown;
        let end = finding.culprits.first().filter(|_| is_about_a_link);
        let Some(cable) = end.and_then(|end| self.cabling.cable_of(end)) else { return finding };
        finding.blaming_link(cable.ends().map(CableEnd::culprit)).about(cable.subject())
    }
}
