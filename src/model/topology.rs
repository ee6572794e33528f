//! Nodes, ports and cables, as one discovery saw them.

use std::ops::Index;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{
    Capabilities, Culprit, DirectedRoute, Guid, Lid, NodeInfo, NodeKind, PortState, PortStatus,
    Rate, Sa, Subject,
};

/// A node's place in one [`Topology`]. Between discoveries only GUIDs keep their meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct End {
    pub node: NodeId,
    pub port: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Port {
    /// Of a switch's ports, only port 0 has one.
    pub guid: Option<Guid>,
    /// Absent if it did not answer, and on an adapter's ports that lead elsewhere or nowhere.
    pub status: Option<PortStatus>,
    pub peer: Option<End>,
}

impl Port {
    pub fn state(&self) -> Option<PortState> {
        Some(self.status.as_ref()?.state)
    }

    pub fn is_active(&self) -> bool {
        self.state() == Some(PortState::ACTIVE)
    }

    pub fn is_up(&self) -> bool {
        self.status.as_ref().is_some_and(PortStatus::is_up)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Queried {
    /// Who is at the other end of this port's link?
    #[strum(to_string = "NodeInfo of the neighbour")]
    Neighbour,
    #[strum(to_string = "NodeDescription")]
    Description,
    PortInfo,
    #[strum(to_string = "forwarding table")]
    ForwardingTable,
    #[strum(to_string = "SL-to-VL table")]
    LaneMap,
    #[strum(to_string = "port counters")]
    Counters,
    #[strum(to_string = "SMInfo")]
    SmInfo,
}

/// A query about a port that got no usable answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unanswered {
    pub at: End,
    pub queried: Queried,
    pub why: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "super::stored::StoredTopology")]
pub struct Topology {
    nodes: Vec<Node>,
    /// Where discovery began.
    pub local: End,
    pub unanswered: Vec<Unanswered>,
    /// More than one entry under a key is a duplicate.
    #[serde(skip)]
    pub by_node_guid: HashMap<Guid, Vec<NodeId>>,
    #[serde(skip)]
    pub by_port_guid: HashMap<Guid, Vec<End>>,
    #[serde(skip)]
    pub by_lid: HashMap<Lid, Vec<End>>,
    /// How many nodes have each name that has been set.
    #[serde(skip)]
    name_counts: HashMap<String, u32>,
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
            unanswered: Vec::new(),
            by_node_guid: HashMap::default(),
            by_port_guid: HashMap::default(),
            by_lid: HashMap::default(),
            name_counts: HashMap::default(),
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
            let old = std::mem::replace(&mut node.name, name.into());
            if let Some(count) = self.name_counts.remove(&old).filter(|count| *count > 1) {
                self.name_counts.insert(old, count - 1);
            }
            *self.name_counts.entry(name.into()).or_default() += 1;
        }
        node.description = description;
    }

    pub fn set_status(&mut self, end: End, status: PortStatus) {
        let is_first = self.port_mut(end).status.replace(status).is_none();
        if is_first && end == self.addressed(end) {
            for lid in self.lids(end) {
                self.by_lid.entry(lid).or_default().push(end);
            }
        }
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

    /// The ports of adapters and routers, where traffic starts and ends. Planes count as one.
    pub fn host_ports(&self) -> impl Iterator<Item = End> {
        let is_host = |node: &Node| !node.is_switch() && !node.info.is_part_of_a_switch();
        self.ends().filter(move |end| is_host(&self[end.node]) && self.is_first_plane(*end))
    }

    /// The ports behind which there may be more than was found.
    pub fn blind_spots(&self) -> Vec<End> {
        let hiding = self.unanswered.iter().filter(|it| it.queried != Queried::Description);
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

    fn address(&self, end: End) -> Option<&PortStatus> {
        self[self.addressed(end)].status.as_ref()
    }

    pub fn lid(&self, end: End) -> Option<Lid> {
        Some(self.address(end)?.lid).filter(|lid| lid.is_unicast())
    }

    /// All that LMC gives the port.
    pub fn lids(&self, end: End) -> impl Iterator<Item = Lid> + use<> {
        let lmc = self.address(end).map_or(0, |info| info.lmc);
        let range = self.lid(end).map_or(0..0, |Lid(base)| base..base + (1 << lmc));
        range.map(Lid).filter(|lid| lid.is_unicast())
    }

    pub fn answers_to(&self, end: End, lid: Lid) -> bool {
        let info = self.address(end).filter(|info| info.lid.is_unicast());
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
        ends.filter_map(|end| self[end].state()).min()
    }

    /// Where the local port was last told that the master is.
    pub fn sa(&self) -> Option<Sa> {
        let info = self.address(self.local).filter(|info| info.sm_lid.is_unicast())?;
        Some(Sa { lid: info.sm_lid, service_level: info.sm_service_level })
    }

    pub fn capabilities(&self, end: End) -> Option<Capabilities> {
        Some(self.address(end)?.capabilities)
    }

    pub fn runs_an_sm(&self, end: End) -> bool {
        self.capabilities(end).is_some_and(|it| it.is_sm)
    }

    pub fn rate(&self, end: End) -> Option<Rate> {
        self[end].status.as_ref()?.rate
    }

    /// The best width and speed that both ends have enabled.
    pub fn enabled_rate(&self, end: End) -> Option<Rate> {
        self[end].status.as_ref()?.best_rate_with(self[self[end].peer?].status.as_ref()?)
    }

    /// An adapter answers for the port that a query comes in by, so each has its own route.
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
            name_repeats: self.name_repeats(end.node),
            ..Culprit::default()
        }
    }

    pub fn name_repeats(&self, node: NodeId) -> bool {
        self.name_counts.get(&self[node].name).is_some_and(|count| *count > 1)
    }

    pub fn culprit_with_lid(&self, lid: Lid) -> Culprit {
        match self.owner_of(lid) {
            Some(owner) => Culprit { lid: Some(lid), ..self.culprit(owner) },
            None => Culprit::with_lid(lid),
        }
    }

    pub fn subject(&self, end: End) -> Subject {
        Subject::Link { guid: self[end.node].guid(), port: Some(end.port) }
    }

    /// `leaf02[5]`, or `leaf02` for the switch itself.
    pub fn label(&self, end: End) -> String {
        self.culprit(end).brief()
    }
}
