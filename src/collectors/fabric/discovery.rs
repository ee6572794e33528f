//! Walks the subnet by directed route, one distance at a time. It needs no SM and no LIDs.

use crate::{
    agent::Trouble,
    collectors::port::smp_trouble,
    mad::{Query, fdr10::Fdr10, node, port_info::PortInfo},
    model::{
        DirectedRoute, End, NameMap, NodeId, NodeInfo, PortState, PortStatus, Queried, Speed,
        Topology, Unanswered,
    },
    umad::{Error, SendPolicy, Umad, Ways},
};

/// As many as a subnet has LIDs. Only a device that invents GUIDs leads further.
const MOST_NODES: usize = 0xc000;

/// Fails only if the local port is down or cannot be asked. Any other silence is in the result.
/// `policy.window` bounds the SMPs in flight, and `progress` hears the number of nodes so far.
///
/// A link that drops during a walk hides what it led to, and a second walk goes round it. The signs
/// are a route that falls silent, and more gaps than in the `earlier` discovery.
pub fn discover(
    umad: &Umad,
    names: &NameMap,
    policy: SendPolicy,
    earlier: Option<&Topology>,
    mut progress: impl FnMut(usize),
) -> Result<Topology, Trouble> {
    let mut walk = || {
        let ways = Ways::new(umad, policy);
        let walk = Walk::through(ways, names, &mut progress).map_err(smp_trouble)?;
        // The link may have dropped since the port was chosen.
        if !walk.topology[walk.topology.local].is_up() {
            return Err(Trouble::new(
                "the local port's link is down",
                "See its state with ibstat.",
            ));
        }
        Ok(walk)
    };
    let damage = |walk: &Walk<'_>| (walk.ways.has_lost_one(), gaps(&walk.topology));
    let first = walk()?;
    if damage(&first) <= (false, earlier.map_or(0, gaps)) {
        return Ok(first.topology);
    }
    Ok(std::cmp::min_by_key(walk()?, first, damage).topology)
}

/// What the switches that were found have not told of themselves.
fn gaps(topology: &Topology) -> usize {
    let unanswered = topology.unanswered.iter().filter(|it| it.queried != Queried::Neighbour);
    unanswered.filter(|it| topology[it.at.node].is_switch()).count()
}

/// Decodes a port's PortInfo with what `topology` knows of its switch, and of FDR10.
pub fn status_of(topology: &Topology, end: End, info: &PortInfo) -> PortStatus {
    let has_its_own = topology.addressed(end) == end;
    let mut status =
        info.status(if has_its_own { Some(info.capabilities) } else { topology.capabilities(end) });
    let active = topology.rate(end).is_some_and(|rate| rate.speed == Speed::Fdr10);
    Fdr10 { enabled: active, active }.apply(&mut status);
    status
}

/// What one step outwards reached for the first time.
#[derive(Default)]
struct Frontier {
    nodes: Vec<NodeId>,
    /// Switches' ports 0, and other nodes' ports of arrival.
    ports: Vec<End>,
}

struct Walk<'a> {
    ways: Ways<'a>,
    topology: Topology,
}

impl<'a> Walk<'a> {
    fn through(
        mut ways: Ways<'a>,
        names: &NameMap,
        mut progress: impl FnMut(usize),
    ) -> Result<Self, Error> {
        let topology = Topology::starting_at(ways.get(NodeInfo::query(DirectedRoute::LOCAL))?);
        let local = topology.addressed(topology.local);
        let mut found = Frontier { nodes: vec![local.node], ports: vec![local] };
        let mut walk = Self { ways, topology };
        while !found.ports.is_empty() {
            let exits = walk.describe(&found, names)?;
            progress(walk.topology.nodes().len());
            found = walk.cross(exits)?;
        }
        // A link that was silent one way may have answered the other way.
        let topology = &mut walk.topology;
        let mut unanswered = std::mem::take(&mut topology.unanswered);
        unanswered.retain(|it| it.queried != Queried::Neighbour || topology[it.at].peer.is_none());
        topology.unanswered = unanswered;
        Ok(walk)
    }

    /// Reads names and ports, and returns the ports that lead on.
    fn describe(&mut self, found: &Frontier, names: &NameMap) -> Result<Vec<End>, Error> {
        let mut read = self.read_ports(&found.ports)?;
        for node in &found.nodes {
            self.topology.set_names(*node, String::new(), names.get(self.topology[*node].guid()));
        }
        let nodes: Vec<_> = found.nodes.iter().map(|node| node.port(0)).collect();
        let described = self.ask(&nodes, Queried::Description, |topology, end| {
            Some(node::description(topology.route_to(end)))
        })?;
        let mut switch_ports = Vec::new();
        let mut alive: Vec<_> = read.iter().map(|end| end.node).collect();
        for (End { node, .. }, description) in described {
            self.topology.set_names(node, description, names.get(self.topology[node].guid()));
            alive.push(node);
        }
        // A switch that answered neither query is spared a timeout for each of its ports.
        alive.sort();
        alive.dedup();
        for switch in alive.into_iter().filter(|node| self.topology[*node].is_switch()) {
            switch_ports.extend(self.topology.ends_of(switch));
        }
        read.extend(self.read_ports(&switch_ports)?);
        read.retain(|end| end.port != 0);
        self.read_fdr10(&read);
        let topology = &self.topology;
        read.retain(|end| topology[end.node].is_switch() || *end == topology.local);
        read.retain(|end| topology[*end].is_up() && topology[*end].peer.is_none());
        Ok(read)
    }

    /// Returns the ports that answered.
    fn read_ports(&mut self, ends: &[End]) -> Result<Vec<End>, Error> {
        let answers = self.ask(ends, Queried::PortInfo, |topology, end| {
            Some(PortInfo::query(topology.route_to(end), end.port))
        })?;
        for (end, info) in &answers {
            self.topology.set_status(*end, status_of(&self.topology, *end, info));
        }
        Ok(answers.into_iter().map(|(end, _)| end).collect())
    }

    /// A port that refuses the attribute does not have FDR10.
    fn read_fdr10(&mut self, ends: &[End]) {
        let topology = &self.topology;
        let may_be_fdr10 = |end: &End| {
            Fdr10::is_known_to(&topology[end.node].info)
                && topology.rate(*end).is_some_and(|rate| rate.speed == Speed::Qdr)
        };
        let ends: Vec<_> = ends.iter().copied().filter(may_be_fdr10).collect();
        let query = |end: &End| Fdr10::query(topology.route_to(*end), end.port);
        let answers = self.ways.get_all(&ends.iter().map(query).collect::<Vec<_>>());
        for (end, fdr10) in ends.into_iter().zip(answers) {
            if let (Ok(fdr10), Some(mut status)) = (fdr10, self.topology[end].status.clone()) {
                fdr10.apply(&mut status);
                self.topology.set_status(end, status);
            }
        }
    }

    /// Finds who is behind each of `exits`.
    fn cross(&mut self, exits: Vec<End>) -> Result<Frontier, Error> {
        let mut found = Frontier::default();
        let mut familiar = Vec::new();
        for (exit, info) in self.ask(&exits, Queried::Neighbour, neighbour_query)? {
            if self.topology.nodes_with_guid(info.node_guid).is_empty() {
                self.add(exit, info, &mut found);
            } else {
                familiar.push((exit, info));
            }
        }
        // A known GUID may be a duplicate, so a switch is asked for the same link from its side.
        let claims = familiar.iter().filter_map(|(exit, info)| {
            let claimed = self.candidates(info).pop();
            let claimed = claimed.filter(|end| self.topology[end.node].is_switch())?;
            Some(((*exit, claimed), neighbour_query(&self.topology, claimed)?))
        });
        let (claims, queries): (Vec<_>, Vec<_>) = claims.unzip();
        for ((exit, claimed), back) in claims.into_iter().zip(self.ways.get_all(&queries)) {
            let is_free = [exit, claimed].iter().all(|end| self.topology[*end].peer.is_none());
            if is_free && back.is_ok_and(|back| self.describes(&back, exit)) {
                self.topology.connect(exit, claimed);
            }
        }
        for (exit, info) in familiar {
            if self.topology[exit].peer.is_none() {
                self.place(exit, info, &mut found);
            }
        }
        Ok(found)
    }

    /// The port of arrival on each known node that could have sent this answer.
    fn candidates(&self, info: &NodeInfo) -> Vec<End> {
        let same_guid = self.topology.nodes_with_guid(info.node_guid).iter();
        let alike = same_guid.filter(|node| self.topology[**node].info.kind == info.kind);
        alike.filter_map(|node| self.topology.end(*node, info.arrival_port)).collect()
    }

    fn describes(&self, info: &NodeInfo, end: End) -> bool {
        (info.node_guid, info.arrival_port) == (self.topology[end.node].guid(), end.port)
    }

    /// Decides whether a known GUID behind `exit` is a known node or a duplicate.
    fn place(&mut self, exit: End, info: NodeInfo, found: &mut Frontier) {
        for candidate in self.candidates(&info) {
            let Some(peer) = self.topology[candidate].peer else {
                if !self.topology[candidate.node].is_switch() {
                    self.topology.set_port_guid(candidate, info.port_guid);
                    found.ports.push(candidate);
                } else if self.leads_elsewhere(candidate, exit) {
                    continue;
                }
                return self.topology.connect(exit, candidate);
            };
            // Both ends have twins. Following that could copy the whole fabric again and again.
            let guid = |end: End| self.topology[end.node].guid();
            if (guid(peer), peer.port) == (guid(exit), exit.port) {
                return self.note(exit, Queried::Neighbour, "both ends have duplicate GUIDs");
            }
        }
        self.add(exit, info, found);
    }

    /// Only a contradiction counts: a lost SMP or a flapping link must not make a duplicate.
    fn leads_elsewhere(&mut self, candidate: End, exit: End) -> bool {
        if let Some(back) = self.behind(candidate) {
            return !self.describes(&back, exit);
        }
        self.is_down(candidate) && self.behind(exit).is_some() && self.is_down(candidate)
    }

    fn behind(&mut self, exit: End) -> Option<NodeInfo> {
        self.ways.get(neighbour_query(&self.topology, exit)?).ok()
    }

    fn is_down(&mut self, end: End) -> bool {
        let info = self.ways.get(PortInfo::query(self.topology.route_to(end), end.port));
        info.is_ok_and(|info| info.state == PortState::DOWN)
    }

    fn add(&mut self, exit: End, info: NodeInfo, found: &mut Frontier) {
        let has_room = self.topology.nodes().len() < MOST_NODES;
        let Some(route) = self.topology.route_through(exit).filter(|_| has_room) else {
            return self.note(exit, Queried::Neighbour, "more nodes than a subnet can hold");
        };
        let arrival = self.topology.add_node(info, route);
        self.topology.connect(exit, arrival);
        found.nodes.push(arrival.node);
        found.ports.push(self.topology.addressed(arrival));
    }

    /// Returns the answers and records the rest. `query` gives nothing for a route too long.
    fn ask<T>(
        &mut self,
        ends: &[End],
        queried: Queried,
        query: impl Fn(&Topology, End) -> Option<Query<T>>,
    ) -> Result<Vec<(End, T)>, Error> {
        let (mut asked, mut queries) = (Vec::new(), Vec::new());
        for end in ends {
            match query(&self.topology, *end) {
                Some(query) => {
                    asked.push(*end);
                    queries.push(query);
                }
                None => self.note(*end, queried, "more than 63 hops away"),
            }
        }
        let mut answers = Vec::with_capacity(asked.len());
        for (end, result) in asked.into_iter().zip(self.ways.get_all(&queries)) {
            match result {
                Ok(answer) => answers.push((end, answer)),
                Err(error) if error.is_local() => return Err(error),
                Err(error) => self.note(end, queried, &error.to_string()),
            }
        }
        Ok(answers)
    }

    fn note(&mut self, at: End, queried: Queried, why: &str) {
        self.topology.unanswered.push(Unanswered { at, queried, why: why.into() });
    }
}

fn neighbour_query(topology: &Topology, exit: End) -> Option<Query<NodeInfo>> {
    topology.route_through(exit).map(NodeInfo::query)
}
