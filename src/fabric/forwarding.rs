//! The switches' linear forwarding tables, and what they do with one packet.

use std::collections::{HashMap, VecDeque};

use super::{End, NodeId, Topology};
use crate::mad::{
    Lid,
    link::PortState,
    tables::{ForwardingBlock, LIDS_PER_BLOCK},
};

const NO_PORT: u8 = 0xff;

/// As much of each table as was read.
#[derive(Debug)]
pub struct Tables(Vec<Option<Table>>);

#[derive(Debug)]
struct Table {
    top: Lid,
    blocks: Vec<Option<ForwardingBlock>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    NoEntry,
    /// The entry names the switch itself, or a port that it does not have.
    BadPort(u8),
    WrongHost(End),
    Inactive(End),
    /// Leaving by this port, the packet comes back.
    Loop(End),
}

/// How a route ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Arrives,
    Broken(NodeId, Fault),
    /// This switch's table was not read.
    UnreadTable(NodeId),
    /// Discovery did not see across this port.
    UnseenLink(End),
}

/// One route: the port by which it leaves each node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path {
    pub exits: Vec<End>,
    pub outcome: Outcome,
}

impl Path {
    /// Moves the blame for a loop from where it closes to where it is caused. This searches the
    /// whole fabric, so [`Tables::path`] leaves it to those who need it.
    pub fn with_loop_blamed(mut self, topology: &Topology, lid: Lid) -> Self {
        if let Outcome::Broken(_, Fault::Loop(closing)) = self.outcome {
            let start = self.exits.iter().take_while(|exit| **exit != closing).count();
            self.outcome = Distances::default().blame(topology, &self.exits[start..], lid);
        }
        self
    }
}

impl Tables {
    pub fn unread(topology: &Topology) -> Self {
        Self(topology.nodes().map(|_| None).collect())
    }

    pub fn set_top(&mut self, switch: NodeId, top: Lid) {
        let blocks = vec![None; usize::from(top.0 / LIDS_PER_BLOCK) + 1];
        self.0[switch.index()] = Some(Table { top, blocks });
    }

    /// Follows [`Self::set_top`], and is ignored above the top.
    pub fn set_block(&mut self, switch: NodeId, number: u16, block: ForwardingBlock) {
        let table = self.0[switch.index()].as_mut();
        if let Some(slot) = table.and_then(|table| table.blocks.get_mut(usize::from(number))) {
            *slot = Some(block);
        }
    }

    fn entry(&self, switch: NodeId, lid: Lid) -> Option<u8> {
        let table = self.0[switch.index()].as_ref()?;
        if lid > table.top {
            return Some(NO_PORT);
        }
        let block = table.blocks[usize::from(lid.0 / LIDS_PER_BLOCK)].as_ref()?;
        Some(block[usize::from(lid.0 % LIDS_PER_BLOCK)])
    }

    /// The port by which `switch` sends on a packet for `lid`.
    pub fn exit(&self, topology: &Topology, switch: NodeId, lid: Lid) -> Result<End, Outcome> {
        let broken = |fault| Outcome::Broken(switch, fault);
        match self.entry(switch, lid).ok_or(Outcome::UnreadTable(switch))? {
            NO_PORT => Err(broken(Fault::NoEntry)),
            0 if topology.answers_to(switch.port(0), lid) => Err(Outcome::Arrives),
            0 => Err(broken(Fault::BadPort(0))),
            port => topology.end(switch, port).ok_or(broken(Fault::BadPort(port))),
        }
    }

    pub fn path(&self, topology: &Topology, from: End, lid: Lid) -> Path {
        let mut exits = Vec::new();
        let mut next = match topology[from.node].is_switch() {
            true => self.exit(topology, from.node, lid),
            false if topology.answers_to(from, lid) => Err(Outcome::Arrives),
            false => Ok(from),
        };
        let outcome = loop {
            let exit = match next {
                Ok(exit) => exit,
                Err(outcome) => break outcome,
            };
            if exits.contains(&exit) {
                break Outcome::Broken(exit.node, Fault::Loop(exit));
            }
            exits.push(exit);
            next =
                cross(topology, exit, lid).and_then(|entry| self.exit(topology, entry.node, lid));
        };
        Path { exits, outcome }
    }
}

/// The switch port that a packet for `lid` enters after it leaves by `exit`.
pub fn cross(topology: &Topology, exit: End, lid: Lid) -> Result<End, Outcome> {
    let broken = |fault| Outcome::Broken(exit.node, fault);
    let carries = |end: End| match topology[end].state() {
        Some(PortState::ACTIVE) => Ok(()),
        Some(_) => Err(broken(Fault::Inactive(exit))),
        None => Err(Outcome::UnseenLink(exit)),
    };
    carries(exit)?;
    let entry = topology[exit].peer.ok_or(Outcome::UnseenLink(exit))?;
    carries(entry)?;
    match topology[entry.node].is_switch() {
        true => Ok(entry),
        false if topology.answers_to(entry, lid) => Err(Outcome::Arrives),
        false => Err(broken(Fault::WrongHost(exit))),
    }
}

/// Hops to the switch of the destination last asked about.
#[derive(Default)]
pub struct Distances {
    target: Option<NodeId>,
    hops: HashMap<NodeId, u32>,
}

impl Distances {
    /// Of the switches in a forwarding loop, the one nearest the destination is the one that
    /// sends the packet away from it.
    pub fn blame(&mut self, topology: &Topology, cycle: &[End], lid: Lid) -> Outcome {
        let target = topology.with_lid(lid).first().and_then(|end| topology.switch_of(*end));
        if target != self.target {
            *self = Self::to(topology, target);
        }
        let rank = |exit: &&End| (self.hops.get(&exit.node).unwrap_or(&u32::MAX), **exit);
        let exit = *cycle.iter().min_by_key(rank).expect("a cycle has a hop");
        Outcome::Broken(exit.node, Fault::Loop(exit))
    }

    fn to(topology: &Topology, target: Option<NodeId>) -> Self {
        let mut hops: HashMap<_, _> = target.iter().map(|switch| (*switch, 0)).collect();
        let mut queue = VecDeque::from_iter(target);
        while let Some(switch) = queue.pop_front() {
            for peer in topology.ends_of(switch).filter_map(|end| topology[end].peer) {
                if topology[peer.node].is_switch() && !hops.contains_key(&peer.node) {
                    hops.insert(peer.node, hops[&switch] + 1);
                    queue.push_back(peer.node);
                }
            }
        }
        Self { target, hops }
    }
}
