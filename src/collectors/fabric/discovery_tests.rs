//! Discovery of fabrics that are too large or too ill for the simulator.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use super::discovery::discover;
use crate::{
    agent::Trouble,
    checks::duplicate_guid::duplicates,
    model::{DirectedRoute, End, NameMap, Queried, Topology},
    sample,
    umad::{
        SendPolicy,
        scripted::{self, Sent},
    },
};

const GET: u8 = 0x01;
const NODE_INFO: u8 = 0x11;
const PORT_INFO: u8 = 0x15;
const POLICY: SendPolicy =
    SendPolicy { timeout: Duration::from_millis(1), retries: 0, ..SendPolicy::FIRMWARE };

/// The port of `real` at which an SMP arrives, and the reply, unless its route leads nowhere.
fn reply_of(real: &Topology, sent: &Sent) -> Option<(End, Vec<u8>)> {
    assert_eq!(sent.mad[3], GET);
    let route = DirectedRoute::new(&sent.mad[129..][..sent.mad[7].into()]).unwrap();
    let arrival = real.follow(real.local, &route).ok()?;
    let node = &real[arrival.node];
    let reply = sent.reply(|data| match sent.mad[17] {
        NODE_INFO => {
            (data[2], data[3]) = (1 + u8::from(node.is_switch()), node.info.port_count);
            data[12..20].copy_from_slice(&node.guid().0.to_be_bytes());
            data.copy_within(12..20, 20);
            data[36] = arrival.port;
        }
        PORT_INFO => data[32] = real[arrival.node.port(sent.mad[23])].state().unwrap().0,
        _ => data[..node.name.len()].copy_from_slice(node.name.as_bytes()),
    });
    Some((arrival, reply))
}

fn discovered_by(
    mut script: impl FnMut(&Sent) -> Option<Vec<u8>> + Send + 'static,
) -> Result<Topology, Trouble> {
    let umad =
        scripted::umad(move |sent| vec![script(sent).unwrap_or_else(|| sent.timeout_notice())]);
    discover(&umad, &NameMap::default(), POLICY, None, |_| ())
}

/// Discovers `real` from its local port. `answers` hears the port of arrival and the attribute.
fn discovered(
    real: &Topology,
    mut answers: impl FnMut(End, u8) -> bool + Send + 'static,
) -> Topology {
    let real = real.clone();
    discovered_by(move |sent| {
        let (arrival, reply) = reply_of(&real, sent).unwrap();
        answers(arrival, sent.mad[17]).then_some(reply)
    })
    .unwrap()
}

fn cables(topology: &Topology) -> Vec<[String; 2]> {
    let mut cables: Vec<_> =
        topology.links().map(|link| link.map(|end| topology.label(end))).collect();
    cables.sort();
    cables
}

#[test]
fn twenty_thousand_hosts_take_about_four_smps_each() {
    let real = sample::fat_tree(4, 100, 200).topology;
    let mut smps = 0..4 * 20_000 + 2_000;
    let found = discovered(&real, move |_, _| smps.next().is_some());
    assert_eq!(found.unanswered, []);
    assert_eq!(cables(&found), cables(&real));
}

#[test]
fn a_switch_that_hangs_after_its_first_answer_is_not_asked_for_each_port() {
    let tree = sample::fat_tree(2, 3, 30);
    let hung = tree.end("leaf1", 0).node;
    let found = discovered(&tree.topology, move |at, asked| at.node != hung || asked == NODE_INFO);
    let queries: Vec<_> = found.unanswered.iter().map(|silence| silence.queried).collect();
    assert_eq!(queries, [Queried::PortInfo, Queried::Description]);
    assert_eq!(found.host_ports().count(), 60);
}

#[test]
fn what_drops_out_at_any_point_of_a_walk_costs_a_few_timeouts_and_hides_nothing_else() {
    const MOST_TIMEOUTS: usize = 12;
    let tree = sample::fat_tree(2, 16, 2);
    let before = Arc::new(tree.discover("leaf0", &[], &[]));
    let guids = |topology: &Topology| {
        let ends = topology.links().flat_map(|[one, other]| [[one, other], [other, one]]);
        BTreeSet::from_iter(ends.map(|link| link.map(|end| topology.key(end))))
    };
    let faults: [(&[_], &[_]); 4] =
        [(&["spine0"], &[]), (&["leaf5"], &[]), (&[], &[("leaf0", 3)]), (&[], &[("leaf5", 3)])];
    for (dead, cut) in faults {
        let after = Arc::new(tree.discover("leaf0", dead, cut));
        for smps_before in (0..).step_by(3) {
            let [sent, lost] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
            let shared = (before.clone(), after.clone(), sent.clone(), lost.clone());
            let found = discovered_by(move |smp| {
                let (before, after, sent, lost) = &shared;
                let real = if sent.fetch_add(1, Relaxed) < smps_before { before } else { after };
                let reply = reply_of(real, smp).map(|(_, reply)| reply);
                lost.fetch_add(reply.is_none().into(), Relaxed);
                reply
            });
            let case = format!("{dead:?} {cut:?} after {smps_before} SMPs: {lost:?} timeouts");
            assert!(lost.load(Relaxed) <= MOST_TIMEOUTS, "{case}");
            let found = guids(&found.unwrap());
            assert!(
                found.is_superset(&guids(&after)) && found.is_subset(&guids(&before)),
                "{case}"
            );
            if sent.load(Relaxed) <= smps_before {
                break;
            }
        }
    }
}

#[test]
fn a_walk_during_which_the_local_link_drops_is_no_fabric_of_one_node() {
    let tree = sample::fat_tree(2, 4, 2);
    let [before, after] = [&[][..], &[("host0", 1)]].map(|cut| tree.discover("host0", &[], cut));
    let mut smps = 0..20;
    let found = discovered_by(move |smp| {
        Some(reply_of(if smps.next().is_some() { &before } else { &after }, smp)?.1)
    });
    assert!(found.err().unwrap().to_string().contains("link is down"));
}

#[test]
fn a_fabric_deeper_than_a_route_ends_at_63_hops() {
    let found = discovered(&sample::one_way_ring(200).topology, |_, _| true);
    assert_eq!(found.switches().count(), 1 + 2 * 63);
    assert!(found.unanswered.iter().all(|silence| silence.why == "more than 63 hops away"));
    assert_eq!(found.unanswered.len(), 4);
}

#[test]
fn lost_smps_never_invent_a_cable_or_a_duplicate() {
    let real = sample::fat_tree(3, 4, 1).topology;
    let guids = |topology: &Topology| -> Vec<_> {
        topology.links().map(|link| link.map(|end| (topology[end.node].guid(), end.port))).collect()
    };
    for seed in 0..30 {
        let (mut random, local) = (fastrand::Rng::with_seed(seed), real.local);
        let found = discovered(&real, move |at, _| at == local || random.u8(..5) != 0);
        assert_eq!(duplicates(&found, |_| true), [], "seed {seed}");
        assert!(guids(&found).iter().all(|link| guids(&real).contains(link)), "seed {seed}");
    }
}
