use crate::{
    checks::{
        Name, Thresholds,
        evidence::fabric::{Discovery, FabricWatch, MOST_FINDINGS, View},
    },
    model::{
        Baseline, Counter, CounterValue, Counters, Culprit, End, Moment, PhysicalState, PortState,
        PortStatus,
    },
    sample,
};

fn discover(
    earlier: Option<FabricWatch>,
    sample: sample::SampleFabric,
    second: i64,
) -> FabricWatch {
    expecting(None, earlier, sample, second)
}

fn expecting(
    expected_rate: Option<f64>,
    earlier: Option<FabricWatch>,
    sample: sample::SampleFabric,
    second: i64,
) -> FabricWatch {
    let (topology, now, time) = (sample.topology, Moment::from_seconds(second), Default::default());
    let discovery = Discovery {
        topology,
        baseline: &Baseline::default(),
        plan: None,
        now,
        time,
        expected_rate,
    };
    FabricWatch::new(discovery, earlier, &Thresholds::default())
}

fn refresh(
    watch: &mut FabricWatch,
    second: i64,
    counter: Counter,
    raw: impl Fn(End) -> u64,
) -> View {
    let read = |end| {
        let mut counters = Counters::default();
        counters.set(counter, Some(CounterValue { raw: raw(end), saturated: false }));
        Some(counters)
    };
    watch.observe_counters(read, Moment::from_seconds(second), &Thresholds::default());
    watch.view("")
}

fn names(view: &View) -> Vec<Name> {
    view.findings.iter().map(|finding| finding.name).collect()
}

fn tree_with(name: &str, port: u8, state: PortState) -> sample::SampleFabric {
    let mut tree = sample::fat_tree(1, 2, 2);
    tree.set_state(name, port, state);
    tree
}

#[test]
fn findings_are_bounded_and_worse_links_do_not_displace_those_raised() {
    let mut watch = discover(None, sample::fat_tree(1, 4, 10), 0);
    refresh(&mut watch, 0, Counter::SymbolError, |_| 0);
    let first = refresh(&mut watch, 30, Counter::SymbolError, |end| 200 - u64::from(end.port));
    let second = refresh(&mut watch, 60, Counter::SymbolError, |end| 900 * u64::from(end.port));
    assert_eq!(names(&first), [Name::LinkErrors; MOST_FINDINGS]);
    assert!(first.findings.iter().all(|a| second.findings.iter().any(|b| a.subject == b.subject)));
    let in_all = second.findings[0].evidence.last().unwrap();
    assert_eq!(in_all, "44 links have this finding; 20 are reported");
}

#[test]
fn a_state_lasts_only_as_long_as_it_has_been_seen() {
    let mut watch = discover(None, tree_with("leaf0", 1, PortState::INIT), 0);
    assert_eq!(names(&refresh(&mut watch, 300, Counter::SymbolError, |_| 0)), []);
    assert_eq!(watch.unsettled().count(), 1);
    let mut watch = discover(Some(watch), tree_with("leaf0", 1, PortState::INIT), 301);
    assert_eq!(
        names(&refresh(&mut watch, 301, Counter::SymbolError, |_| 0)),
        [Name::LinkStuckInit]
    );
}

#[test]
fn the_expected_rate_excuses_only_a_hosts_link_that_reaches_it() {
    let narrow = || {
        let mut tree = sample::fat_tree(1, 2, 1);
        for (node, port) in [("leaf0", 1), ("host0", 1), ("leaf1", 2), ("spine0", 2)] {
            tree.edit_port(node, port, sample::one_lane);
        }
        tree
    };
    let degraded = |expected_rate| {
        let mut watch = expecting(expected_rate, Some(discover(None, narrow(), 0)), narrow(), 300);
        let view = refresh(&mut watch, 300, Counter::SymbolError, |_| 0);
        let links = view.findings.iter().filter(|it| it.name == Name::LinkDegraded).count();
        (links, watch.unsettled().count())
    };
    assert_eq!([None, Some(10.0), Some(200.0)].map(degraded), [(2, 4), (1, 2), (2, 4)]);
}

#[test]
fn a_down_counts_once_even_if_the_counter_shows_it_before_the_state() {
    let mut watch = discover(None, sample::fat_tree(1, 2, 2), 0);
    for downs in 0..=2 {
        assert_eq!(names(&refresh(&mut watch, 0, Counter::LinkDowned, |_| downs)), []);
        if downs > 0 {
            watch = discover(Some(watch), tree_with("leaf0", 1, PortState::DOWN), 0);
            watch = discover(Some(watch), sample::fat_tree(1, 2, 2), 0);
        }
    }
    let view = refresh(&mut watch, 0, Counter::LinkDowned, |_| 2);
    assert_eq!(names(&view), []);
    // Twice is a reboot for a host, and a fault between switches.
    let tree = sample::fat_tree(1, 2, 2);
    let leaf = tree.topology.culprit(tree.end("leaf1", 0));
    let blamed = |suspects: &[Culprit]| -> Vec<_> {
        view.flapping(suspects, &Thresholds::default()).iter().map(|it| it.cable.label()).collect()
    };
    assert_eq!(blamed(&[]), ["spine0[1] - leaf0[3]", "spine0[2] - leaf1[3]"]);
    assert_eq!(blamed(&[leaf]), ["spine0[2] - leaf1[3]"]);
}

#[test]
fn a_state_is_pending_until_it_is_a_finding() {
    let pending = |view: View| Vec::from_iter(view.pending.iter().map(|it| it.name));
    let mut watch = discover(None, tree_with("leaf0", 1, PortState::INIT), 0);
    assert_eq!(pending(refresh(&mut watch, 0, Counter::SymbolError, |_| 0)), [Name::LinkStuckInit]);
    let mut watch = discover(Some(watch), tree_with("leaf0", 1, PortState::INIT), 301);
    assert_eq!(pending(refresh(&mut watch, 301, Counter::SymbolError, |_| 0)), []);
}

#[test]
fn traffic_is_known_from_the_second_refresh_and_not_across_a_reset() {
    let mut watch = discover(None, sample::fat_tree(1, 1, 1), 0);
    let mut traffic = |second, words: u64| {
        let value = |counter| {
            let raw = if counter == Counter::TransmitData { words } else { 2 * words };
            Some(CounterValue { raw, saturated: false })
        };
        let (read, now) = (|_| Some(Counters::from_fn(value)), Moment::from_seconds(second));
        watch.observe_counters(read, now, &Thresholds::default());
        watch.view("").ports[0].traffic
    };
    let seen = [traffic(0, 100), traffic(10, 600), traffic(20, 5)];
    assert_eq!(seen, [None, Some([200.0, 400.0]), None]);
}

#[test]
fn a_link_has_the_state_that_was_last_read_and_an_end_that_cannot_be_asked_has_none() {
    let tree = sample::fat_tree(1, 2, 2);
    let (near, host) = (tree.end("leaf0", 1), tree.topology.key(tree.end("host0", 1)));
    let active = tree.topology[near].status.clone().unwrap();
    let mut watch = discover(None, tree, 0);
    for state in [PortState::DOWN, PortState::INIT, PortState::ARMED, PortState::ACTIVE] {
        let is_down = state == PortState::DOWN;
        let physical_state = if is_down { PhysicalState(2) } else { PhysicalState::LINK_UP };
        let status = PortStatus { state, physical_state, ..active.clone() };
        watch.observe_port(near, &status, Moment::from_seconds(1), &Thresholds::default());
        let View { changed, cabling, .. } = watch.view("");
        let link = changed.link_status(&cabling.topology, cabling.cable(host).unwrap());
        assert_eq!(link.map(|it| it.state), Some(state));
        assert_eq!(changed.status(&cabling.topology, host).is_none(), is_down);
    }
}
