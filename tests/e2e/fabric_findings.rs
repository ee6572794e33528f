//! What `--fabric` finds. Most agents here keep the default intervals, so that a fault must be
//! noticed by its signs and not by a timer.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::{
    fabric_view::{label, list},
    lab::*,
    support::*,
};

const PAUSE: Duration = Duration::from_millis(500);

fn ready(agent: AgentBuilder) -> Agent {
    let agent = agent.arg("--fabric").start();
    agent.wait_until_ready();
    agent
}

fn culprits(finding: &Value) -> Vec<String> {
    list(&finding["culprits"]).iter().map(label).collect()
}

fn summary(finding: &Value) -> &str {
    finding["summary"].as_str().unwrap()
}

/// Each as `NAME: CULPRIT, ...`, sorted.
fn blames(agent: &Agent) -> Vec<String> {
    let line =
        |it: &Value| format!("{}: {}", it["name"].as_str().unwrap(), culprits(it).join(", "));
    let mut lines: Vec<_> = agent.findings().iter().map(line).collect();
    lines.sort();
    lines
}

#[track_caller]
fn wait_for_blames(agent: &Agent, expected: &[&str]) {
    let deadline = Instant::now() + PATIENCE;
    while blames(agent) != expected && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(blames(agent), expected);
}

fn reboot_hosts(fabric: &Fabric, leaves: &[&str]) {
    for (leaf, port) in leaves.iter().flat_map(|leaf| (1..=4).map(move |port| (leaf, port))) {
        fabric.flap(leaf, port, PAUSE);
    }
}

#[test]
fn a_storm_names_both_ends_while_hosts_reboot_and_so_does_a_node_without_the_log() {
    let fabric = Fabric::default();
    // After ten traps from a switch, OpenSM sweeps for it only by its timer.
    let opensm = OpenSm::on(&fabric, "node0000").config("sweep_interval 1").start();
    let (agent, afar) = (ready(Agent::beside(&opensm)), ready(Agent::on(&fabric, "node0001")));
    let _flapping = fabric.keep_flapping(&[("leaf02", 5)], PAUSE);
    let storm = std::thread::scope(|scope| {
        scope.spawn(|| reboot_hosts(&fabric, &["leaf02", "leaf03"]));
        let names_a_link = |storm: &Value| summary(storm).contains(": link ");
        wait_for("the link", PATIENCE, || agent.finding("IBSweepStorm").filter(names_a_link))
    });
    assert!(summary(&storm).ends_with(": link spine00[3] - leaf02[5] is flapping"), "{storm}");
    assert_eq!(culprits(&storm), ["spine00[3]", "leaf02[5]"]);
    let spine = format!("{:#018x}", fabric.node("spine00").guid);
    assert_eq!(storm["culprits"][0]["guid"], spine);
    for agent in [agent, afar] {
        let flapping = wait_for("flapping", PATIENCE, || agent.finding("IBLinkFlapping"));
        assert_eq!(culprits(&flapping), ["spine00[3]", "leaf02[5]"]);
        let metrics = agent.metrics();
        let series = metrics.matching("ibvigil_finding", &[("name", "IBLinkFlapping")]);
        let is_the_link = series.len() == 1 && series[0].has(&[("guid", &spine), ("port", "3")]);
        assert!(is_the_link, "{:?}", blames(&agent));
    }
}

#[test]
fn a_cold_start_and_a_rolling_reboot_raise_nothing_and_a_link_that_is_down_keeps_its_ends() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").spawn();
    let agent = Agent::beside(&opensm).arg("--fabric").eager();
    opensm.wait_until_up();
    let adapters = || agent.metrics().series("infiniband_hca_port_link_downed_total").len();
    wait_until("every adapter", PATIENCE, || adapters() == 16);
    reboot_hosts(&fabric, &["leaf01", "leaf02"]);
    fabric.unlink("leaf03", 1);
    wait_until("one adapter fewer", PATIENCE, || {
        agent.metrics().matching("infiniband_hca_info", &[("hca", "node0012 mlx5_0")]).is_empty()
    });
    let (metrics, leaf) = (agent.metrics(), format!("{:#018x}", fabric.node("leaf03").guid));
    let port = [("guid", &*leaf), ("port", "1")];
    let uplink = metrics.matching("infiniband_switch_uplink_info", &port);
    assert_eq!(uplink[0].label("uplink"), "node0012 mlx5_0");
    assert_eq!(metrics.value("infiniband_switch_port_rate_bytes_per_second", &port), None);
    assert!(!agent.stderr().contains(" on fabric default"), "{}", agent.stderr());
}

#[test]
fn a_host_link_that_the_log_and_the_view_both_see_flap_is_one_finding() {
    let fabric = Fabric::default();
    // After ten traps in quick succession, OpenSM sweeps only by its timer.
    let opensm = OpenSm::on(&fabric, "node0000").config("sweep_interval 3").start();
    let agent = ready(Agent::beside(&opensm));
    let _flapping = fabric.keep_flapping(&[("leaf01", 2)], PAUSE);
    wait_until("the log to show it", PATIENCE, || {
        grep_count("Removed port", opensm.log_path()) > 3.0
    });
    wait_for_blames(
        &agent,
        &[
            "IBLinkFlapping: leaf01[2], node0005 mlx5_0[1]",
            "IBSweepStorm: leaf01[2], node0005 mlx5_0[1]",
        ],
    );
}

#[test]
fn counters_make_one_finding_per_link_the_local_one_included() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    fabric.set_counter("node0001", 1, "PortCounters.PortRcvErrors", 65535);
    let agent = Agent::on(&fabric, "node0001").arg("--fabric").eager();
    for (node, port, counter, value) in [
        ("leaf02", 5, "SymbolErrorCounter", 500),
        ("spine00", 3, "SymbolErrorCounter", 900),
        ("node0001", 1, "SymbolErrorCounter", 500),
        ("leaf03", 6, "LinkDownedCounter", 4),
        ("leaf01", 1, "PortXmitDiscards", 700),
    ] {
        fabric.set_counter(node, port, &format!("PortCounters.{counter}"), value);
    }
    wait_for_blames(
        &agent,
        &[
            "IBCongestion: leaf01[1], node0004 mlx5_0[1]",
            "IBCounterSaturated: leaf00[2], node0001 mlx5_0[1]",
            "IBLinkErrors: leaf00[2], node0001 mlx5_0[1]",
            "IBLinkErrors: spine00[3], leaf02[5]",
            "IBLinkFlapping: spine01[4], leaf03[6]",
        ],
    );
    let page = agent.get("/").1;
    let worst = page.split_once("Worst links").unwrap().1;
    let place = |link| worst.find(link).unwrap();
    assert!(place("spine01[4] - leaf03[6]") < place("spine00[3] - leaf02[5]"));
}

#[test]
fn with_the_sm_gone_a_link_in_init_is_found_and_the_loss_is_pushed() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let webhook = Webhook::start();
    let alertmanager = Alertmanager::start(&webhook.alertmanager_config());
    let config = "fabric.counter_interval = \"500ms\"\npoll.sm_host = \"500ms\"\n[thresholds]\n\
                  link_stuck_init.duration = \"1s\"\nsm_down.duration = \"2s\"";
    let agent = Agent::on(&fabric, "node0001").config(config);
    let agent = ready(agent.flag("--alertmanager.url", alertmanager.url()));
    opensm.kill();
    fabric.flap("leaf02", 2, PAUSE);
    let stuck = wait_for("the link", PATIENCE, || agent.finding("IBLinkStuckInit"));
    assert_eq!(culprits(&stuck), ["leaf02[2]", "node0009 mlx5_0[1]"]);
    webhook.wait_for("IBSmDown", "firing", PATIENCE);
}

#[test]
fn a_link_that_trains_low_is_degraded() {
    let fabric = Fabric::start(Topology::default().with_link_options("leaf02", 6, "w=3"));
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let config = "thresholds.link_degraded.duration = \"1s\"";
    let agent = Agent::on(&fabric, "node0001").config(config).arg("--fabric").eager();
    fabric.narrow("leaf02", 6);
    wait_for_blames(&agent, &["IBLinkDegraded: spine01[3], leaf02[6]"]);
}

#[test]
fn a_dead_switch_is_named_and_so_are_the_routes_that_time_out() {
    let fabric = Fabric::default();
    let opensm =
        OpenSm::on(&fabric, "node0000").config("sweep_interval 1\nforce_log_flush TRUE").start();
    let config = "fabric.discovery_gap = \"1s\"\n[thresholds]\nmad_timeouts.count = 2\n\
                  clear_after = \"1s\"";
    let agent = ready(Agent::beside(&opensm).config(config));
    // Its routes to the switch differ from the SM's, which are those in the log.
    let afar = Agent::on(&fabric, "node0005").flag("--opensm.log", opensm.log_path());
    let afar = ready(afar.config(config));
    fabric.kill_switch("leaf03");
    for agent in [&agent, &afar] {
        let by_the_view = |lost: &Value| summary(lost).contains("vanished");
        let lost = wait_for("it", PATIENCE, || agent.finding("IBNodesLost").filter(by_the_view));
        assert_eq!(culprits(&lost), ["leaf03"]);
        assert!(summary(&lost).ends_with("cutting off 4 host ports"), "{lost}");
        assert_eq!(lost["evidence"][0], "link spine00[4] - leaf03[5] is up, but silent");
        let timeouts = wait_for("timeouts", PATIENCE, || agent.finding("IBMadTimeouts"));
        assert!(summary(&timeouts).contains(" to leaf03["), "{timeouts}");
        assert!(culprits(&timeouts).contains(&"leaf03[5]".into()), "{timeouts}");
        let metrics = agent.metrics();
        assert_eq!(metrics.series("infiniband_switch_port_symbol_error_total").len(), 5 * 8);
    }
    fabric.heal_switch("leaf03");
    wait_until("its return", PATIENCE, || agent.finding("IBNodesLost").is_none());
}

#[test]
fn a_node_with_the_view_lists_standbys_and_sees_a_new_host_without_a_log() {
    let fabric = Fabric::default();
    fabric.unlink("leaf03", 4);
    let _master = OpenSm::on(&fabric, "node0000").priority(9).start();
    let _standby = OpenSm::on(&fabric, "node0004").start_standby();
    let config = "poll.sm_host = \"500ms\"\n[fabric]\ndiscovery_gap = \"1s\"\n\
                  counter_interval = \"1h\"";
    let relay = Relay::on(&fabric, "node0001");
    let agent = ready(Agent::behind(&relay).config(config));
    wait_for_sum(&agent, "infiniband_sm_info", &[("state", "standby")], 1.0);
    // Until the first round of the ports is over, that and not the sweep could show the host.
    let reads_a_port = |mad: &&Mad| {
        mad.attribute() == Mad::PORT_INFO && mad.route().is_some_and(|hops| !hops.is_empty())
    };
    let ports_read = || relay.sent().iter().filter(reads_a_port).count();
    wait_until("the round's end", PATIENCE, || {
        let before = ports_read();
        agent.wait_for_rounds("sm", 3);
        ports_read() == before
    });
    fabric.relink("leaf03", 4);
    wait_for_sum(&agent, "infiniband_hca_info", &[], 16.0);
}
