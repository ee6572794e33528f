//! OpenSM, the simulator and other tools misbehave under a running agent.

use crate::{lab::*, support::*};

const QUICK_FINDINGS: &str = "[thresholds]\nclear_after = '1s'\nsm_down.duration = '1s'";

#[test]
fn a_stopped_opensm_is_down_until_it_continues_and_no_request_goes_uncounted() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").console().start();
    // Slowly enough that the packets which wait for OpenSM never freeze the simulator.
    let agent = Agent::beside(&opensm)
        .flag("--opensm.console", opensm.console_address())
        .flag("--poll.interval", "1s")
        .config(QUICK_FINDINGS)
        .start();
    wait_for_sum(&agent, "infiniband_sm_up", &[], 1.0);
    wait_for_source(&agent, "console", true);
    let requests = || agent.metrics().sum("opensm_sa_requests_total", &[]);
    let before = requests();
    let sent = fabric.sa_traffic("node0005", &["--count", "500"]).finish();
    opensm.signal(Signal::SIGSTOP);
    wait_for("IBSmDown", PATIENCE, || agent.finding("IBSmDown"));
    assert_eq!(agent.metrics().value("infiniband_port_state_id", &[]), Some(4.0));

    opensm.signal(Signal::SIGCONT);
    wait_for_sum(&agent, "infiniband_sa_up", &[], 1.0);
    wait_until("the findings to end", PATIENCE, || agent.findings().is_empty());
    wait_until("the requests", PATIENCE, || requests() >= before + sent as f64);
    assert!(requests() <= opensm.status_number("SA MADs rcvd") as f64);
    assert_eq!(agent.metrics().sum("infiniband_sm_master_changes_total", &[]), 0.0);
}

/// The preload joins a simulator only once. The way back is tested through the relay, below.
#[test]
fn without_the_simulator_counters_are_left_out_and_the_log_is_still_read() {
    let (fabric, log) = (Fabric::default(), Log::empty());
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let agent =
        Agent::on(&fabric, "node0005").arg("--fabric").flag("--opensm.log", &log.path).eager();
    let counters =
        ["infiniband_port_symbol_error_total", "infiniband_switch_port_symbol_error_total"];
    let shown = || counters.map(|name| !agent.metrics().series(name).is_empty());
    wait_until("counters", PATIENCE, || shown() == [true; 2]);
    fabric.stop();
    wait_until("no counters", PATIENCE, || shown() == [false; 2]);
    agent.wait_until_it_says("the umad device failed");
    for source in ["port", "sm", "discovery", "fabric"] {
        wait_for_source(&agent, source, false);
    }
    wait_until("no word of the SM", PATIENCE, || {
        agent.metrics().series("infiniband_sm_up").is_empty()
    });
    log.fail_to_send(3);
    wait_for_send_failures(&agent, 3);
    assert_eq!(agent.get("/").0, 200);
}

#[test]
fn a_reset_by_perfquery_is_no_error_and_counting_goes_on_from_zero() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let ports = [
        ("node0005", 1, "infiniband_port_symbol_error_total"),
        ("leaf02", 5, "infiniband_switch_port_symbol_error_total"),
    ];
    let set = |value| {
        for (node, port, _) in ports {
            fabric.set_counter(node, port, "PortCounters.SymbolErrorCounter", value);
        }
    };
    set(65535);
    let agent = Agent::on(&fabric, "node0005").arg("--fabric").config(QUICK_FINDINGS).eager();
    let expect = |value| ports.iter().for_each(|port| wait_for_sum(&agent, port.2, &[], value));
    expect(65535.0);
    wait_for_sum(&agent, "infiniband_port_saturated", &[], 1.0);

    for (node, port, _) in ports {
        let lid = fabric.lid_of(node).to_string();
        fabric.run("node0009", "perfquery", &["-R", &lid, &port.to_string()]);
    }
    expect(0.0);
    wait_for_sum(&agent, "infiniband_port_saturated", &[], 0.0);
    set(2);
    expect(2.0);
    wait_until("no finding", PATIENCE, || agent.findings().is_empty());
    assert!(!agent.stderr().contains("IBLinkErrors"));
    set(500);
    wait_for("IBLinkErrors", PATIENCE, || agent.finding("IBLinkErrors"));
}

#[test]
fn while_every_send_fails_the_sm_is_unknown_and_its_death_meanwhile_is_found_afterwards() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let relay = Relay::on(&fabric, "node0005");
    let agent = Agent::behind(&relay).arg("--fabric").config(QUICK_FINDINGS).eager();
    let expect = |works| {
        ["port", "sm", "discovery", "fabric"].map(|source| wait_for_source(&agent, source, works))
    };
    expect(true);
    let failing = relay.when(|_| true).fail(nix::Error::EIO);
    expect(false);
    let is_unknown = |name| agent.metrics().series(name).is_empty();
    wait_until("no word of the SM", PATIENCE, || {
        is_unknown("infiniband_sm_up") && is_unknown("infiniband_sa_up")
    });
    assert_eq!(outcome(relay.ibvigil().arg("check")).1, 3);
    assert!(agent.findings().is_empty());

    opensm.kill();
    drop(failing);
    expect(true);
    wait_for("IBSmDown", PATIENCE, || agent.finding("IBSmDown"));
}

#[test]
fn audit_skips_the_sms_that_it_cannot_ask() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let relay = Relay::on(&fabric, "node0005");
    let asks_an_sm =
        |mad: &Mad| mad.class() == Mad::SA || mad.is_smp() && mad.attribute() == Mad::SM_INFO;
    let _failing = relay.when(asks_an_sm).fail(nix::Error::EIO);
    let (said, code) = outcome(relay.ibvigil().arg("audit"));
    assert!(code == 3 && said.contains("SMInfo could not be sent"), "{said}");
    assert!(!said.contains("IBSmDown") && !said.contains("silent"), "{said}");
}

#[test]
fn an_sa_that_answers_means_up_to_the_agent_check_and_audit_alike() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let relay = Relay::on(&fabric, "node0005");
    let agent = Agent::behind(&relay).config(QUICK_FINDINGS).eager();
    wait_for_sum(&agent, "infiniband_sm_up", &[], 1.0);
    let silence = relay.when(|mad| mad.is_smp() && mad.attribute() == Mad::SM_INFO).drop();
    let verdicts = || {
        ["check", "audit"].map(|command| {
            let (said, code) = outcome(relay.ibvigil().arg(command));
            (said.contains("IBSmDown"), code)
        })
    };
    assert_eq!(verdicts(), [(false, 0); 2]);
    let before = silence.hits();
    wait_until("two more probes", PATIENCE, || silence.hits() >= before + 4);
    assert_eq!((agent.metrics().sum("infiniband_sm_up", &[]), agent.findings().len()), (1.0, 0));

    let _sa_too = relay.when(|mad| mad.class() == Mad::SA).drop();
    assert_eq!(verdicts(), [(true, 2); 2]);
    wait_for("IBSmDown", PATIENCE, || agent.finding("IBSmDown"));
}

#[test]
fn the_fabric_source_fails_when_no_switch_gives_counters_and_when_the_view_is_lost() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let relay = Relay::on(&fabric, "node0005");
    let mut agent =
        Agent::behind(&relay).arg("--fabric").config("fabric.discovery_gap = '1s'").eager();
    let unread = |agent: &Agent, kind, nodes| {
        wait_for_sum(agent, "ibvigil_fabric_unread_nodes", &[("kind", kind)], nodes)
    };
    let mute = |name: &str| {
        let lid = fabric.lid_of(name);
        relay.when(move |mad| mad.class() == Mad::PMA && mad.lid == lid).drop()
    };
    unread(&agent, "switch", 0.0);
    let _one = mute("leaf02");
    unread(&agent, "switch", 1.0);
    wait_for_source(&agent, "fabric", true);
    let all: Vec<_> = fabric.topology().switches().map(|switch| mute(&switch.name)).collect();
    unread(&agent, "switch", 6.0);
    unread(&agent, "hca", 0.0);
    wait_for_source(&agent, "fabric", false);
    drop(all);
    wait_for_source(&agent, "fabric", true);

    fabric.unlink("node0005", 1);
    for source in ["discovery", "fabric"] {
        wait_for_source(&agent, source, false);
    }
    agent.restart();
    wait_for_source(&agent, "discovery", false);
    fabric.relink("node0005", 1);
    for source in ["discovery", "fabric"] {
        wait_for_source(&agent, source, true);
    }
}
