//! Faults under real OpenSM, with its log unflushed as it ships, from the fault to the resolution.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use crate::{
    lab::*,
    paging_site::{BRIEF, Site},
    support::*,
};

const QUICK_RETRIES: &str = "sweep_interval 2";

#[test]
fn a_flapping_cable_pages_as_a_storm() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let site = Site::start(BRIEF, [Agent::beside(&opensm)]);
    let flapping = fabric.keep_flapping(&[("leaf02", 5)], Duration::from_millis(700));
    let ends = ["leaf02", "spine00"].map(|end| format!("{:#018x}", fabric.node(end).guid));
    site.expect_page("IBSweepStorm", &[&ends[0], &ends[1]]);
    drop(flapping);
    site.expect_to_end_alone("IBSweepStorm");
}

#[test]
fn a_switch_that_refuses_its_table_pages_as_a_loop_alone() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").config(QUICK_RETRIES).start();
    let site = Site::start(BRIEF, [Agent::beside(&opensm)]);
    fabric.refuse_forwarding_table("leaf01");
    fabric.unlink("leaf02", 5);
    site.expect_page("IBSweepLoop", &["leaf01"]);
    site.wait_for_query("sum(opensm_heavy_sweeps_total{cause='retry'}) > 10");
    fabric.heal_switch("leaf01");
    site.expect_to_end_alone("IBSweepLoop");
}

#[test]
fn a_routing_engine_that_keeps_failing_pages_as_a_loop_alone() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").config(QUICK_RETRIES);
    let opensm = opensm.config("routing_engine ftree,no_fallback").start();
    let site = Site::start(BRIEF, [Agent::beside(&opensm)]);
    fabric.unlink("leaf02", 5);
    site.expect_page("IBSweepLoop", &["ftree"]);
    fabric.relink("leaf02", 5);
    site.expect_to_end_alone("IBSweepLoop");
}

#[test]
fn links_that_change_faster_than_a_sweep_page_as_a_stall() {
    const LEAVES: u8 = 200;
    let fabric = Fabric::start(fat_tree(8, LEAVES, 4));
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let site = Site::start(BRIEF, [Agent::beside(&opensm)]);
    let paged = AtomicBool::new(false);
    thread::scope(|scope| {
        // In turn, because OpenSM stops sweeping for a switch whose traps come too close together.
        scope.spawn(|| {
            let started = Instant::now();
            for leaf in (1..LEAVES).cycle().map(|leaf| format!("leaf{leaf:02}")) {
                if paged.load(Ordering::Relaxed) || started.elapsed() > 2 * PATIENCE {
                    break;
                }
                fabric.flap(&leaf, 1, Duration::from_millis(15));
            }
        });
        site.expect_page("IBSweepStalled", &["LID"]);
        paged.store(true, Ordering::Relaxed);
    });
    site.expect_resolution("IBSweepStalled");
}

#[test]
fn a_path_record_flood_pages_and_names_the_host() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").per_module_logging("osm_sa_path_record.c 0x08");
    let opensm = opensm.start();
    let site = Site::start(BRIEF, [Agent::beside(&opensm)]);
    let bystander = fabric.sa_traffic("node0003", &["--rate", "20"]);
    let flood = fabric.sa_traffic("node0007", &["--rate", "600"]);
    site.expect_page("IBSaFlood", &["node0007"]);
    drop((flood, bystander));
    site.expect_to_end_alone("IBSaFlood");
}

#[test]
fn a_burst_of_failed_sa_replies_pages_and_outlives_a_restart_of_the_agent() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").env("TZ", "UTC").start();
    let config = BRIEF.replace("window = '20s'", "window = '30s'").replace("'3s'", "'10s'");
    let mut site = Site::start(&config, [Agent::beside(&opensm).env("TZ", "UTC")]);
    // OpenSM's last flush may have ended mid-line.
    append(opensm.log_path(), &format!("\n{}", record(1, SEND_FAILURE).repeat(10)));
    site.expect_page("IBSaSendFailures", &["PathRecord"]);
    site.agents[0].restart();
    site.wait_for_query("ibvigil_finding and on () sum(opensm_send_failures_total) == 0");
    site.expect_to_end_alone("IBSaSendFailures");
}

fn lose_the_sm(lose: impl Fn(&OpenSm), recover: impl Fn(&mut OpenSm)) {
    let fabric = Fabric::default();
    let mut opensm = OpenSm::on(&fabric, "node0000").start();
    let nodes = ["node0005", "node0010"].map(|node| Agent::on(&fabric, node));
    let config = format!("{BRIEF}sm_down.duration = '5s'");
    let site = Site::start(&config, nodes.into_iter().chain([Agent::beside(&opensm)]));
    site.wait_for_query(
        "sum(infiniband_sm_up) == 3 and on () fabric_guid:infiniband_sm_master:count",
    );
    lose(&opensm);
    site.expect_page("IBSmDown", &["node0000"]);
    recover(&mut opensm);
    site.expect_to_end_alone("IBSmDown");
}

#[test]
fn a_killed_opensm_is_one_page_from_three_nodes() {
    lose_the_sm(OpenSm::kill, OpenSm::restart);
}

#[test]
fn a_stopped_opensm_is_one_page_from_three_nodes() {
    lose_the_sm(|sm| sm.signal(Signal::SIGSTOP), |sm| sm.signal(Signal::SIGCONT));
}

#[test]
fn a_takeover_at_the_default_pace_is_only_a_failover() {
    let fabric = Fabric::default();
    let master = OpenSm::on(&fabric, "node0000").priority(2).start();
    let standby = OpenSm::on(&fabric, "node0015").priority(1).start_standby();
    let agents = [Agent::beside(&master), Agent::beside(&standby), Agent::on(&fabric, "node0005")];
    let site = Site::start(BRIEF, agents);
    site.wait_for_query("sum(infiniband_sm_up) == 3");
    master.kill();
    site.expect_page("IBSmFailover", &["node0000"]);
    site.expect_to_end_alone("IBSmFailover");
}
