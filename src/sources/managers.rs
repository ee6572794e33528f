//! Every subnet manager in a topology, asked for its state by directed route.

use std::time::Duration;

use crate::{
    fabric::{Question, Silence, Topology, managers::Manager},
    mad::sm::SmInfo,
    umad::{Pace, Umad},
};

/// Software answers this question, and may be busy.
const PACE: Pace = Pace::even(2, Duration::from_secs(1), 2);

pub fn read(umad: &Umad, topology: &Topology) -> (Vec<Manager>, Vec<Silence>) {
    let addresses = topology.nodes().flat_map(|node| topology.addresses(node));
    let ends: Vec<_> = addresses.filter(|end| topology.capabilities(*end).is_sm()).collect();
    let queries: Vec<_> = ends.iter().map(|end| SmInfo::query(topology.route_to(*end))).collect();
    let (mut managers, mut silences) = (Vec::new(), Vec::new());
    for (at, answer) in ends.into_iter().zip(umad.get_all(&queries, PACE)) {
        managers.push(Manager::new(topology.culprit(at), answer.ok()));
        let silence = |why| Silence { at, question: Question::SmInfo, why };
        silences.extend(answer.err().map(|error| silence(error.to_string())));
    }
    // A switch that answers nothing may still forward, and the master may be behind it.
    if let Some(sa) = topology.sa().filter(|sa| topology.with_lid(sa.lid).is_empty())
        && !topology.blind_spots().is_empty()
        && let Ok(info) = umad.get(SmInfo::query(sa.lid), PACE)
    {
        let mut port = topology.culprit_with_lid(sa.lid);
        port.guid = Some(info.guid);
        managers.push(Manager::new(port, Some(info)));
    }
    (managers, silences)
}
