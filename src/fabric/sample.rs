//! Small routed fabrics for unit tests.

use std::collections::HashMap;

use super::{End, NodeId, Topology, forwarding::Tables};
use crate::mad::{
    DirectedRoute, Guid, Lid,
    link::PortState,
    node::{NodeInfo, NodeKind},
    port_info::PortInfo,
};

const FIRST_HOST_LID: u16 = 1000;

pub struct Sample {
    pub topology: Topology,
    nodes: HashMap<String, NodeId>,
    exits: HashMap<NodeId, Vec<u8>>,
}

fn node_info(number: usize, kind: NodeKind, port_count: u8) -> NodeInfo {
    let blank = NodeInfo::query(Lid(1)).answered(|_| ());
    let (guid, arrival_port) = (Guid(number as u64 + 1), u8::from(kind != NodeKind::Switch));
    NodeInfo { node_guid: guid, port_guid: guid, kind, port_count, arrival_port, ..blank }
}

/// Active at 4X QDR with everything up to that enabled, until `edit` says otherwise.
fn port_info(lid: u16, edit: impl FnOnce(&mut [u8])) -> PortInfo {
    PortInfo::query(Lid(1), 1).answered(|data| {
        data[16..18].copy_from_slice(&lid.to_be_bytes());
        (data[29], data[31], data[32], data[33], data[35]) = (3, 2, 4, 0x50, 0x47);
        edit(data);
    })
}

impl Sample {
    pub fn with_switch(name: &str, ports: u8) -> Self {
        let topology = Topology::starting_at(node_info(0, NodeKind::Switch, ports));
        let mut sample = Self { topology, nodes: HashMap::new(), exits: HashMap::new() };
        sample.name(sample.topology.local, name, port_info(1, |_| ()));
        sample
    }

    fn name(&mut self, end: End, name: &str, info: PortInfo) {
        self.topology.set_names(end.node, name.into(), None);
        self.topology.set_port_info(end, info);
        self.nodes.insert(name.into(), end.node);
    }

    fn add(&mut self, name: &str, kind: NodeKind, ports: u8, info: PortInfo) {
        let node = node_info(self.nodes.len(), kind, ports);
        let end = self.topology.add_node(node, DirectedRoute::LOCAL);
        self.name(end, name, info);
    }

    fn add_switch(&mut self, name: &str, ports: u8) {
        self.add(name, NodeKind::Switch, ports, port_info(self.nodes.len() as u16 + 1, |_| ()));
    }

    pub fn add_host(&mut self, name: &str, at: (&str, u8), lid: u16, lmc: u8) {
        self.add(name, NodeKind::Adapter, 1, port_info(lid, |data| data[34] = lmc));
        self.connect(at, (name, 1));
    }

    fn connect(&mut self, one: (&str, u8), other: (&str, u8)) {
        let ends = [one, other].map(|(name, port)| self.end(name, port));
        self.topology.connect(ends[0], ends[1]);
        for end in ends {
            self.topology
                .set_port_info(end, self.topology[end].info.unwrap_or(port_info(0, |_| ())));
        }
    }

    pub fn end(&self, name: &str, port: u8) -> End {
        self.nodes[name].port(port)
    }

    pub fn lid(&self, name: &str) -> Lid {
        self.topology.lid(self.end(name, 1)).unwrap()
    }

    pub fn edit_port(&mut self, name: &str, port: u8, edit: impl FnOnce(&mut [u8])) {
        self.topology.set_port_info(self.end(name, port), port_info(self.lid(name).0, edit));
    }

    pub fn set_state(&mut self, name: &str, port: u8, state: PortState) {
        self.edit_port(name, port, |data| data[32] = state.0);
    }

    pub fn route(&mut self, switch: &str, lid: Lid, port: u8) {
        self.set_exit(self.nodes[switch], lid.0, port);
    }

    fn set_exit(&mut self, switch: NodeId, lid: u16, port: u8) {
        let exits = self.exits.entry(switch).or_default();
        exits.resize(exits.len().max((usize::from(lid) + 1).next_multiple_of(64)), 0xff);
        exits[usize::from(lid)] = port;
    }

    pub fn tables(&self) -> Tables {
        let mut tables = Tables::unread(&self.topology);
        for (switch, exits) in &self.exits {
            tables.set_top(*switch, Lid(exits.len() as u16 - 1));
            for (number, block) in exits.chunks(64).enumerate() {
                tables.set_block(*switch, number as u16, block.try_into().unwrap());
            }
        }
        tables
    }
}

/// Hosts take a leaf's first ports and its uplinks follow. Spine port N leads to leaf N-1.
pub fn fat_tree(spines: u8, leaves: u8, hosts_per_leaf: u8) -> Sample {
    let mut tree = Sample::with_switch("spine0", leaves);
    (1..spines).for_each(|spine| tree.add_switch(&format!("spine{spine}"), leaves));
    for leaf in 0..leaves {
        let name = format!("leaf{leaf}");
        tree.add_switch(&name, hosts_per_leaf + spines);
        for spine in 0..spines {
            tree.connect((&name, hosts_per_leaf + 1 + spine), (&format!("spine{spine}"), leaf + 1));
        }
    }
    let switches: Vec<_> = tree.topology.switches().collect();
    for host in 0..u16::from(leaves) * u16::from(hosts_per_leaf) {
        let leaf = (host / u16::from(hosts_per_leaf)) as u8;
        let port = (host % u16::from(hosts_per_leaf)) as u8 + 1;
        let lid = FIRST_HOST_LID + host;
        tree.add_host(&format!("host{host}"), (&format!("leaf{leaf}"), port), lid, 0);
        for (index, switch) in switches.iter().enumerate() {
            let exit = match (index as u8).checked_sub(spines) {
                None => leaf + 1,
                Some(own) if own == leaf => port,
                Some(_) => hosts_per_leaf + 1 + port % spines,
            };
            tree.set_exit(*switch, lid, exit);
        }
    }
    tree
}

/// Each switch has a host on port 1, and sends everything else out of port 2 to the next.
pub fn one_way_ring(size: u16) -> Sample {
    let name = |index: u16| format!("sw{}", index % size);
    let mut ring = Sample::with_switch("sw0", 3);
    (1..size).for_each(|index| ring.add_switch(&name(index), 3));
    for index in 0..size {
        let lid = FIRST_HOST_LID + index;
        ring.connect((&name(index), 2), (&name(index + 1), 3));
        ring.add_host(&format!("host{index}"), (&name(index), 1), lid, 0);
        (0..size).for_each(|at| ring.route(&name(at), Lid(lid), if at == index { 1 } else { 2 }));
    }
    ring
}
