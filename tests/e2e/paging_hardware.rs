//! Dead switches and cables, from the fault to the webhook, by the rules and by the push.

use crate::{
    lab::*,
    paging_site::{HARDWARE, Site},
    support::*,
};

const LEAF_2: (&str, &str) = ("IBSwitchDown", "4 host ports cut off: node[0008-0011]");

#[test]
fn a_dead_or_hung_leaf_is_found_at_the_default_pace() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let agent = Agent::on(&fabric, "node0005").arg("--fabric").start();
    agent.wait_until_ready();
    let found = |text: &str| {
        let is_it = |it: &serde_json::Value| it["summary"].as_str().unwrap().contains(text);
        wait_until(text, PATIENCE, || agent.findings().iter().any(is_it));
    };
    fabric.unlink_all("leaf02");
    found("is down; 4 host ports cut off: node[0008-0011]");
    fabric.kill_switch("leaf03");
    found(
        "is hung: its links are up, but it does not answer; 4 host ports cut off: node[0012-0015]",
    );
    // Also without a sweep to tell of it.
    fabric.heal_switch("leaf03");
    let story =
        || outcome(ibvigil().args(["status", "--since", "1h", "--agent", &agent.address()])).0;
    wait_until("its return", PATIENCE, || story().contains("switch leaf03 is back"));
}

#[test]
fn a_dead_leaf_is_one_page_until_it_is_back_or_forgotten_and_a_second_is_another() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let agents = [
        Agent::on(&fabric, "node0005").arg("--fabric"),
        Agent::beside(&opensm),
        Agent::on(&fabric, "node0009"),
    ];
    let site = Site::start(HARDWARE, agents);
    let agent = &site.agents[0];
    fabric.unlink_all("leaf02");
    wait_for("the host's own finding", PATIENCE, || site.agents[2].finding("IBPortDown"));
    let [ruled, pushed] = site.expect_only(&[LEAF_2]).map(|mut all| all.remove(0));
    assert!(agent.finding("IBNodesLost").is_some());
    assert_eq!((&ruled.labels, &ruled.receiver[..]), (&pushed.labels, "pager"));
    for key in ["summary", "culprit", "description", "since", "runbook_url", "page_url"] {
        assert_eq!(ruled.annotations[key], pushed.annotations[key]);
    }
    let (_, runbook) = http_get(&ruled.annotations["runbook_url"]).unwrap();
    assert!(runbook.contains("<h2>What to do"), "{runbook}");
    let (_, page) = http_get(&ruled.annotations["page_url"]).unwrap();
    assert!(page.contains("<h1>Switch leaf02 "), "{page}");
    let (said, code) =
        outcome(fabric.ibvigil("node0005").args(["audit", "--path.state"]).arg(agent.state_dir()));
    assert!(said.contains(LEAF_2.1) && code == 2, "{said}");

    fabric.unlink_all("leaf03");
    site.expect_only(&[LEAF_2, ("IBSwitchDown", "node[0012-0015]")]);
    site.assert_nothing_resolved();

    fabric.relink_all("leaf02");
    assert!(stdout_of(&mut agent.command(&["forget", "LEAF03"])).contains("Each --fabric node"));
    for pager in [&site.by_rules, &site.by_push] {
        wait_until("both to resolve", PATIENCE, || {
            let resolved =
                pager.webhook.deliveries().into_iter().filter(|it| it.status == "resolved");
            resolved.map(|it| it.labels).collect::<std::collections::BTreeSet<_>>().len() == 2
        });
    }
}

#[test]
fn one_spine_among_many_is_one_ticket_and_a_dead_cable_another() {
    let fabric = Fabric::start(fat_tree(8, 12, 1));
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let site = Site::start(HARDWARE, [Agent::beside(&opensm).arg("--fabric")]);
    fabric.unlink_all("spine03");
    fabric.unlink("leaf07", 2);
    let spine = ("IBLinkDown", "no host is cut off");
    let [ruled, _] = site.expect_only(&[spine, ("IBLinkDown", "spine00[8] - leaf07[2] is down")]);
    assert!(ruled.iter().all(|it| it.receiver == "ticket"));
    let (metrics, leaf) =
        (site.agents[0].metrics(), format!("{:#018x}", fabric.node("leaf07").guid));
    let state =
        |port| metrics.value("infiniband_switch_port_state_id", &[("guid", &leaf), ("port", port)]);
    assert_eq!(["2", "3"].map(state), [Some(1.0), Some(4.0)]);
}

#[test]
fn faults_outlast_a_stopped_agent_and_those_of_meanwhile_are_found() {
    let fabric = Fabric::start(fat_tree(2, 6, 4).with_link_options("leaf04", 5, "w=3"));
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let config = HARDWARE.replace("agent_down.duration = '4s'", "");
    let mut site = Site::start(&config, [Agent::beside(&opensm).arg("--fabric")]);
    fabric.unlink_all("leaf02");
    fabric.unlink("leaf01", 5);
    let before = [LEAF_2, ("IBLinkDown", "leaf01[5]")];
    site.expect_only(&before);
    let starts = |site: &Site| {
        before.map(|(name, _)| site.agents[0].finding(name).map(|it| it["start"].clone()))
    };
    let first = starts(&site);

    site.agents[0].kill();
    fabric.unlink_all("leaf05");
    ["leaf03", "leaf04"].into_iter().for_each(|leaf| fabric.unlink(leaf, 6));
    fabric.link(("leaf03", 6), ("spine01", 5));
    fabric.link(("leaf04", 6), ("spine01", 4));
    fabric.narrow("leaf04", 5);
    // Longer than an ordinary pushed alert lives.
    site.prometheus.wait_for_evaluations(25);
    site.agents[0].restart();
    let meanwhile = [
        ("IBSwitchDown", "node[0020-0023]"),
        ("IBCablingChanged", "spine01[4] leads to leaf04[6], and should lead to leaf03[6]"),
        ("IBLinkDegraded", "leaf04[5] runs at 2.5 Gb/s (1X SDR), but it ran at 10 Gb/s"),
    ];
    site.expect_only(&[&before[..], &meanwhile].concat());
    assert_eq!(starts(&site), first);
    site.assert_nothing_resolved();

    site.agents[0].kill();
    fabric.relink("leaf01", 5);
    site.agents[0].restart();
    wait_until("the view", PATIENCE, || site.agents[0].finding("IBCablingChanged").is_some());
    assert_eq!(site.agents[0].finding("IBLinkDown"), None);
    site.expect_resolution("IBLinkDown");
}

#[test]
fn an_agent_that_loses_its_link_keeps_what_it_knew_and_blames_nobody_else() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let mut agent = Agent::on(&fabric, "node0005").arg("--fabric").config(HARDWARE).eager();
    fabric.unlink_all("leaf02");
    let dead = wait_for("the dead leaf", PATIENCE, || agent.finding("IBSwitchDown"));
    let names = |agent: &Agent| {
        Vec::from_iter(agent.findings().iter().map(|it| it["name"].to_string())).join(" ")
    };
    fabric.unlink("node0005", 1);
    wait_until("its own port", PATIENCE, || names(&agent) == r#""IBSwitchDown" "IBPortDown""#);
    agent.restart();
    let again = wait_for("the dead leaf", PATIENCE, || agent.finding("IBSwitchDown"));
    assert_eq!(again, dead);
}

#[test]
fn a_switch_that_reboots_is_only_its_own_page() {
    let fabric = Fabric::start(fat_tree(2, 12, 1));
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let config = HARDWARE.replace("link_down.duration = '4s'", "");
    let site = Site::start(&config, [Agent::beside(&opensm).arg("--fabric")]);
    fabric.unlink_all("spine01");
    site.by_rules.webhook.wait_for("IBSwitchDown", "firing", PATIENCE);
    for port in 1..=12 {
        let sweeps = || site.agents[0].metrics().sum("opensm_traps_total", &[]);
        let before = sweeps();
        fabric.relink("spine01", port);
        wait_until("the port's trap", PATIENCE, || sweeps() > before);
        site.agents[0].wait_for_rounds("port", 1);
    }
    site.expect_only(&[("IBSwitchDown", "spine01")]);
    site.expect_resolution("IBSwitchDown");
}

#[test]
fn a_master_that_loses_its_cable_is_its_own_port_and_a_failover() {
    let fabric = Fabric::default();
    let master = OpenSm::on(&fabric, "node0000").priority(2).start();
    let standby = OpenSm::on(&fabric, "node0015").priority(1).start_standby();
    let agents = [Agent::beside(&master).arg("--fabric"), Agent::beside(&standby).arg("--fabric")];
    let site = Site::start(HARDWARE, agents);
    site.wait_for_query("sum(infiniband_sm_up) == 2");
    fabric.unlink("node0000", 1);
    site.expect_only(&[("IBPortDown", "is down"), ("IBSmFailover", "node0015")]);
}
