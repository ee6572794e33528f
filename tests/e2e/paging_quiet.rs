//! Everyday events, against the default thresholds: nothing may page.

use std::time::Duration;

use crate::{lab::*, paging_site::Site};

#[test]
fn a_cold_start_a_burst_a_rolling_reboot_and_restarts_page_nobody() {
    let fabric = Fabric::default();
    let log = fabric.dir().join("opensm.log");
    let on_sm_host = Agent::on(&fabric, "node0000").flag("--opensm.log", &log);
    let mut site = Site::start("", [on_sm_host, Agent::on(&fabric, "node0005")]);
    let opensm = OpenSm::on(&fabric, "node0000").per_module_logging("osm_sa_path_record.c 0x08");
    let mut opensm = opensm.log_to(&log).start();
    site.wait_for_query("sum(infiniband_sm_up) == 2");

    let burst = fabric.sa_traffic("node0007", &["--rate", "6000", "--count", "30000"]);
    site.wait_for_query("opensm_sa_top_requester_requests_per_second > 1000");
    burst.finish();

    for host in fabric.topology().hosts().skip(1) {
        fabric.flap(&host.name, 1, Duration::from_millis(700));
    }
    site.wait_for_query("sum(opensm_heavy_sweeps_total) > 16");

    opensm.terminate();
    site.wait_for_query("sum(infiniband_sm_up) == 0");
    opensm.restart();
    site.wait_for_query("sum(infiniband_sm_up) == 2");

    // It now reads all of the above again, from the log's tail.
    site.agents[0].restart();
    site.wait_for_query("sum(opensm_heavy_sweeps_total) == 0");
    // The rule has had its whole window to mistake the burst for a flood.
    site.wait_for_query("opensm_sa_top_requester_requests_per_second offset 45s > 1000");
    site.assert_nothing_fired();
}

#[test]
fn two_hosts_back_to_back_page_nobody() {
    let fabric = Fabric::start(back_to_back());
    let opensm = OpenSm::on(&fabric, "node0000").config("sweep_interval 1").start();
    let site = Site::start("", [Agent::beside(&opensm), Agent::on(&fabric, "node0001")]);
    site.wait_for_query("sum(opensm_heavy_sweeps_total) > 10");
    site.assert_nothing_fired();
}
