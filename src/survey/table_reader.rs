//! Forwarding, lane and partition tables, read by directed route.

use std::collections::{BTreeMap, BTreeSet};

use super::source::TableReadings;
use crate::{
    mad::{
        Query,
        tables::{self, KEYS_PER_BLOCK},
    },
    model::{
        DirectedRoute, End, LaneMap, Lid, NodeId, PartitionKey, Queried, Topology, Unanswered,
    },
    routing::{forwarding::Reach, routes::Turn},
    umad::{Error, SendPolicy, Umad, Ways},
};

pub struct TableReader<'a> {
    pub umad: &'a Umad,
    pub topology: &'a Topology,
    pub policy: SendPolicy,
}

impl TableReader<'_> {
    /// Reads what `into` lacks of the routes from `starts` to `lids`. `progress` hears the blocks
    /// read, and those wanted so far.
    pub fn forwarding(
        &self,
        into: &mut TableReadings,
        (starts, lids): (&[NodeId], &[Lid]),
        mut progress: impl FnMut(usize, usize),
    ) {
        let mut reach = Reach::new(self.topology, starts.iter().copied(), lids.iter().copied());
        let mut read = 0;
        while !reach.front.is_empty() {
            self.tops(into, reach.front.keys().copied());
            let progress = |done, total| progress(read + done, read + total);
            read += self.blocks(into, reach.front.clone(), progress);
            reach.advance(self.topology, &into.tables);
        }
    }

    /// Reads all that `into` lacks, also where no route leads.
    pub fn whole_tables(&self, into: &mut TableReadings, progress: impl FnMut(usize, usize)) {
        self.tops(into, self.topology.switches());
        let lacking = self.topology.switches().map(|it| (it, into.tables.lacking(it))).collect();
        self.blocks(into, lacking, progress);
    }

    fn tops(&self, into: &mut TableReadings, switches: impl Iterator<Item = NodeId>) {
        let new = switches.filter(|switch| !into.tables.has_top(*switch));
        self.in_rounds(
            new.map(|switch| (switch, vec![()])).collect(),
            (Queried::ForwardingTable, &mut into.unanswered),
            |route, ()| tables::forwarding_top(route),
            |switch, (), top| into.tables.set_top(switch, top),
            |_, _| (),
        );
    }

    fn blocks(
        &self,
        into: &mut TableReadings,
        mut wanted: BTreeMap<NodeId, Vec<u16>>,
        progress: impl FnMut(usize, usize),
    ) -> usize {
        for (switch, numbers) in &mut wanted {
            numbers.retain(|number| into.tables.lacks_block(*switch, *number));
        }
        self.in_rounds(
            wanted.into_iter().collect(),
            (Queried::ForwardingTable, &mut into.unanswered),
            tables::forwarding_block,
            |switch, number, block| into.tables.set_block(switch, number, block),
            progress,
        )
    }

    pub fn lane_maps(
        &self,
        turns: BTreeSet<Turn>,
        unanswered: &mut Vec<Unanswered>,
        progress: impl FnMut(usize, usize),
    ) -> BTreeMap<Turn, LaneMap> {
        let mut maps = BTreeMap::new();
        let mut wanted: BTreeMap<NodeId, Vec<Turn>> = BTreeMap::new();
        for turn in turns {
            // Such a port need not have the table at all.
            if self.topology[turn.exit].status.as_ref().is_some_and(|it| it.has_one_data_lane) {
                maps.insert(turn, LaneMap::default());
            } else {
                wanted.entry(turn.exit.node).or_default().push(turn);
            }
        }
        self.in_rounds(
            wanted.into_iter().collect(),
            (Queried::LaneMap, unanswered),
            |route, turn| tables::lane_map(route, turn.entry_port, turn.exit.port),
            |_, turn, map| maps.extend([(turn, map)]),
            progress,
        );
        maps
    }

    pub fn partition_keys(&self, end: End) -> Result<Vec<PartitionKey>, Error> {
        let blocks = self.topology[end.node].info.partition_capacity.div_ceil(KEYS_PER_BLOCK);
        let mut keys = Vec::new();
        for block in 0..blocks.max(1) {
            let query = PartitionKey::query(self.topology.route_to(end), block);
            keys.extend(self.umad.get(query, self.policy)?);
        }
        Ok(keys)
    }

    /// Sends each switch one query a round, and no more after its first failure. Returns how
    /// many were wanted.
    fn in_rounds<K: Copy, T>(
        &self,
        mut wanted: Vec<(NodeId, Vec<K>)>,
        (queried, unanswered): (Queried, &mut Vec<Unanswered>),
        query: impl Fn(DirectedRoute, K) -> Query<T>,
        mut keep: impl FnMut(NodeId, K, T),
        mut progress: impl FnMut(usize, usize),
    ) -> usize {
        let failures = unanswered.iter().filter(|it| it.queried == queried);
        let failed = BTreeSet::from_iter(failures.map(|it| it.at.node));
        wanted.retain(|(switch, _)| !failed.contains(switch));
        let left = |wanted: &[(NodeId, Vec<K>)]| wanted.iter().map(|it| it.1.len()).sum::<usize>();
        let (total, mut ways) = (left(&wanted), Ways::new(self.umad, self.policy));
        while left(&wanted) > 0 {
            let round = wanted.iter_mut().filter_map(|(switch, keys)| {
                let key = keys.pop()?;
                Some((query(self.topology[*switch].route.clone(), key), (*switch, key, keys)))
            });
            let (queries, asked): (Vec<_>, Vec<_>) = round.unzip();
            let answers = ways.get_all(&queries);
            for ((switch, key, rest), answer) in asked.into_iter().zip(answers) {
                match answer {
                    Ok(answer) => keep(switch, key, answer),
                    Err(error) => {
                        rest.clear();
                        let why = error.to_string();
                        unanswered.push(Unanswered { at: switch.port(0), queried, why });
                    }
                }
            }
            progress(total - left(&wanted), total);
        }
        total
    }
}
