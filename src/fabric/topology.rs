//! Nodes, ports and cables, as one discovery saw them.

use std::{fmt, ops::Index};

use foldhash::HashMap;

use crate::{
    findings::{Culprit, Subject},
    mad::{
        DirectedRoute, Guid, Lid,
        fdr10::Fdr10,
        link::{PortState, Rate, Speed},
        node::{NodeInfo, NodeKind},
        port_info::{Capabilities, PortInfo},
        sm::Sa,
    },
};

/// A node's place in one [`Topology`]. Between discoveries only GUIDs keep their meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn port(self, port: u8) -> End {
        End { node: self, port }
    }
}

/// One port of one node. A switch's port 0 is the switch itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct End {
    pub node: NodeId,
    pub port: u8,
}

#[derive(Clone, Debug, Default)]
pub struct Port {
    /// Of a switch's ports, only port 0 has one.
    pub guid: Option<Guid>,
    /// Absent if it did not answer, and on an adapter's ports that lead elsewhere or nowhere.
    pub info: Option<PortInfo>,
    pub fdr10: Fdr10,
    pub peer: Option<End>,
}

impl Port {
    pub fn state(&self) -> Option<PortState> {
        self.info.map(|info| info.state)
    }

    pub fn is_active(&self) -> bool {
        self.state() == Some(PortState::ACTIVE)
    }

    pub fn is_up(&self) -> bool {
        self.info.is_some_and(|info| info.is_up())
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub info: NodeInfo,
    /// From the name map, or else the node's description, or else its GUID.
    pub name: String,
    /// What the node calls itself.
    pub description: String,
    /// A shortest one, from the local port.
    pub route: DirectedRoute,
    /// By number. An adapter's entry 0 stays empty.
    pub ports: Vec<Port>,
}

impl Node {
    pub fn guid(&self) -> Guid {
        self.info.node_guid
    }

    pub fn is_switch(&self) -> bool {
        self.info.kind == NodeKind::Switch
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Who is at the other end of this port's link?
    Neighbour,
    Description,
    PortInfo,
    ForwardingTable,
    LaneMap,
    Counters,
    SmInfo,
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Neighbour => "NodeInfo of the neighbour",
            Self::Description => "NodeDescription",
            Self::PortInfo => "PortInfo",
            Self::ForwardingTable => "forwarding table",
            Self::LaneMap => "SL-to-VL table",
            Self::Counters => "port counters",
            Self::SmInfo => "SMInfo",
        })
    }
}

/// A question about a port that got no usable answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Silence {
    pub at: End,
    pub question: Question,
    pub why: String,
}

#[derive(Clone, Debug)]
pub struct Topology {
    nodes: Vec<Node>,
    /// Where discovery began.
    pub local: End,
    pub silences: Vec<Silence>,
    /// More than one entry under a key is a duplicate.
    pub(super) by_node_guid: HashMap<Guid, Vec<NodeId>>,
    pub(super) by_port_guid: HashMap<Guid, Vec<End>>,
    pub(super) by_lid: HashMap<Lid, Vec<End>>,
}

impl Index<NodeId> for Topology {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Index<End> for Topology {
    type Output = Port;

    fn index(&self, end: End) -> &Port {
        &self[end.node].ports[usize::from(end.port)]
    }
}

/// Building.
impl Topology {
    pub fn starting_at(local: NodeInfo) -> Self {
        let mut topology = Self {
            nodes: Vec::new(),
            local: NodeId(0).port(local.arrival_port),
            silences: Vec::new(),
            by_node_guid: HashMap::default(),
            by_port_guid: HashMap::default(),
            by_lid: HashMap::default(),
        };
        topology.add_node(local, DirectedRoute::LOCAL);
        topology
    }

    /// Returns the port by which it was reached.
    pub fn add_node(&mut self, info: NodeInfo, route: DirectedRoute) -> End {
        let id = NodeId(self.nodes.len() as u32);
        let ports = vec![Port::default(); usize::from(info.port_count.max(info.arrival_port)) + 1];
        let name = info.node_guid.to_string();
        self.nodes.push(Node { info, name, description: String::new(), route, ports });
        self.by_node_guid.entry(info.node_guid).or_default().push(id);
        let arrival = id.port(info.arrival_port);
        self.set_port_guid(self.addressed(arrival), info.port_guid);
        arrival
    }

    pub fn set_port_guid(&mut self, end: End, guid: Guid) {
        if self.port_mut(end).guid.replace(guid).is_none() {
            self.by_port_guid.entry(guid).or_default().push(end);
        }
    }

    pub fn set_names(&mut self, id: NodeId, description: String, mapped: Option<&str>) {
        let node = &mut self.nodes[id.index()];
        if let Some(name) = mapped.or(Some(&description)).filter(|name| !name.is_empty()) {
            node.name = name.into();
        }
        node.description = description;
    }

    pub fn set_port_info(&mut self, end: End, info: PortInfo) {
        let is_first = self.port_mut(end).info.replace(info).is_none();
        if is_first && end == self.addressed(end) {
            for lid in self.lids(end) {
                self.by_lid.entry(lid).or_default().push(end);
            }
        }
    }

    pub fn set_fdr10(&mut self, end: End, fdr10: Fdr10) {
        self.port_mut(end).fdr10 = fdr10;
    }

    pub fn connect(&mut self, one: End, other: End) {
        self.port_mut(one).peer = Some(other);
        self.port_mut(other).peer = Some(one);
    }

    fn port_mut(&mut self, end: End) -> &mut Port {
        &mut self.nodes[end.node.index()].ports[usize::from(end.port)]
    }
}

/// Reading.
impl Topology {
    /// Nearest first.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    pub fn switches(&self) -> impl Iterator<Item = NodeId> {
        self.nodes().filter(|id| self[*id].is_switch())
    }

    /// Nothing if the node has no port of that number.
    pub fn end(&self, node: NodeId, port: u8) -> Option<End> {
        (usize::from(port) < self[node].ports.len()).then_some(node.port(port))
    }

    /// The ports that can take a cable.
    pub fn ends_of(&self, node: NodeId) -> impl Iterator<Item = End> + use<> {
        (1..self[node].ports.len()).map(move |port| node.port(port as u8))
    }

    /// Every switch port, up or down, and the other nodes' ports that are on this subnet.
    pub fn ends(&self) -> impl Iterator<Item = End> {
        let all = self.nodes().flat_map(|node| self.ends_of(node));
        all.filter(|end| self[end.node].is_switch() || self[*end].guid.is_some())
    }

    /// The ports of adapters and routers, where traffic starts and ends.
    pub fn host_ports(&self) -> impl Iterator<Item = End> {
        self.ends().filter(|end| !self[end.node].is_switch())
    }

    /// The ports behind which there may be more than was found.
    pub fn blind_spots(&self) -> Vec<End> {
        let hiding = self.silences.iter().filter(|it| it.question != Question::Description);
        hiding.map(|silence| silence.at).collect()
    }

    /// Each link once.
    pub fn links(&self) -> impl Iterator<Item = [End; 2]> {
        let with_peers = self.ends().filter_map(|end| Some([end, self[end].peer?]));
        with_peers.filter(|[end, peer]| end <= peer).filter_map(|[end, _]| self.link_at(end))
    }

    /// A switch first, then by GUID: the same order from either end and in every discovery.
    pub fn link_at(&self, end: End) -> Option<[End; 2]> {
        let mut link = [end, self[end].peer?];
        link.sort_by_key(|end| (!self[end.node].is_switch(), self[end.node].guid(), end.port));
        Some(link)
    }

    /// The port that holds this one's LID, GUID and capabilities: port 0 on a switch.
    pub fn addressed(&self, end: End) -> End {
        if self[end.node].is_switch() { end.node.port(0) } else { end }
    }

    pub fn lid(&self, end: End) -> Option<Lid> {
        self[self.addressed(end)].info.map(|info| info.lid).filter(|lid| lid.is_unicast())
    }

    /// All that LMC gives the port.
    pub fn lids(&self, end: End) -> impl Iterator<Item = Lid> + use<> {
        let lmc = self[self.addressed(end)].info.map_or(0, |info| info.lmc);
        let range = self.lid(end).map_or(0..0, |Lid(base)| base..base + (1 << lmc));
        range.map(Lid).filter(|lid| lid.is_unicast())
    }

    pub fn answers_to(&self, end: End, lid: Lid) -> bool {
        let info = self[self.addressed(end)].info.filter(|info| info.lid.is_unicast());
        info.is_some_and(|info| lid.0.wrapping_sub(info.lid.0) < 1 << info.lmc)
    }

    /// The switch that the port belongs to or is cabled to.
    pub fn switch_of(&self, end: End) -> Option<NodeId> {
        let candidates = [Some(end), self[end].peer].into_iter().flatten();
        candidates.map(|end| end.node).find(|node| self[*node].is_switch())
    }

    /// That of the end which is further from Active.
    pub fn link_state(&self, end: End) -> Option<PortState> {
        let ends = [Some(end), self[end].peer].into_iter().flatten();
        ends.filter_map(|end| self[end].state()).min_by_key(|state| state.0)
    }

    /// Where the local port was last told that the master is.
    pub fn sa(&self) -> Option<Sa> {
        let info = self[self.addressed(self.local)].info.filter(|info| info.sm_lid.is_unicast())?;
        Some(Sa { lid: info.sm_lid, service_level: info.sm_service_level })
    }

    pub fn capabilities(&self, end: End) -> Capabilities {
        self[self.addressed(end)].info.map(|info| info.capabilities).unwrap_or_default()
    }

    /// Nothing while the link is down, or if the capabilities that decide it are unknown.
    pub fn rate(&self, end: End) -> Option<Rate> {
        self.rate_by(end, self[end].info?)
    }

    /// The same, by a later reading of the port.
    pub fn rate_by(&self, end: End, info: PortInfo) -> Option<Rate> {
        let capabilities = self[self.addressed(end)].info?.capabilities;
        let rate = info.rate(capabilities).filter(|_| info.is_up())?;
        let is_fdr10 = rate.speed == Speed::Qdr && self[end].fdr10.active;
        Some(if is_fdr10 { Rate { speed: Speed::Fdr10, ..rate } } else { rate })
    }

    /// An adapter answers for the port that a question comes in by, so each has its own route.
    pub fn route_to(&self, end: End) -> DirectedRoute {
        let own = &self[end.node];
        let peer = self[end].peer.filter(|_| !own.is_switch() && end != self.local);
        peer.and_then(|peer| self.route_through(peer)).unwrap_or_else(|| own.route.clone())
    }

    /// The route to whatever is plugged into `exit`.
    pub fn route_through(&self, exit: End) -> Option<DirectedRoute> {
        self[exit.node].route.then(exit.port)
    }

    /// A switch goes by its node GUID and any other port by its own, as in OpenSM's log.
    pub fn culprit(&self, end: End) -> Culprit {
        let node = &self[end.node];
        Culprit {
            guid: self[end].guid.filter(|_| !node.is_switch()).or(Some(node.guid())),
            lid: self.lid(end),
            port: Some(end.port).filter(|port| *port != 0),
            name: Some(node.name.clone()),
            route: Some(self.route_to(end)),
            count: None,
        }
    }

    pub fn culprit_with_lid(&self, lid: Lid) -> Culprit {
        match self.with_lid(lid) {
            [owner] => Culprit { lid: Some(lid), ..self.culprit(*owner) },
            _ => Culprit::with_lid(lid),
        }
    }

    /// The labels of a finding about this port: its node's GUID and its number.
    pub fn subject(&self, end: End) -> Subject {
        [("guid", self[end.node].guid().to_string()), ("port", end.port.to_string())].into()
    }

    /// `leaf02[5]`, or `leaf02` for the switch itself.
    pub fn label(&self, end: End) -> String {
        self.culprit(end).brief()
    }
}
