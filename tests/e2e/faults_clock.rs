//! Clocks that are set, or change for daylight saving.

use std::fs;

use crate::{lab::*, support::*};

const TRAP: &str = "log_trap_info: Received Generic Notice type:1 num:128 (Link state change) \
    Producer:2 (Switch) from LID:7 TID:0x0000000000000000";

#[test]
fn a_step_in_the_logs_stamps_loses_no_count_and_invents_no_finding() {
    let log = Log::empty();
    let config = "[thresholds]\nclear_after = '100ms'\nsend_failures.window = '3s'";
    let agent = Agent::outside().flag("--opensm.log", &log.path).config(config).eager();
    let write = |hours, level, message: &str, times| {
        append(&log.path, &record_in_zone(hours, 0, level, message).repeat(times));
    };
    // Summer time comes and goes, and then the clock is set far back.
    let zones = [0, 1, 0, -20];
    for (step, pair) in (1..).zip(zones.windows(2)) {
        write(pair[0], 0x01, TRAP, 1);
        write(pair[1], 0x02, "SUBNET UP", 1);
        write(pair[1], 0x01, SEND_FAILURE, 12);
        wait_for_send_failures(&agent, 12 * step);
        let ends = || agent.stderr().matches("IBSaSendFailures on fabric default is over").count();
        wait_until("the finding to come and go", PATIENCE, || ends() == step as usize);
    }
    let metrics = agent.metrics();
    assert_eq!(metrics.sum("opensm_heavy_sweeps_total", &[]), 3.0);
    assert!(metrics.sum("opensm_heavy_sweep_duration_seconds_sum", &[]) < 60.0, "{}", metrics.text);
    assert!(!agent.stderr().contains("IBSweep"), "{}", agent.stderr());
}

#[test]
fn a_step_of_the_agents_clock_ends_no_finding_and_silences_no_alert() {
    let (log, webhook) = (Log::empty(), Webhook::start());
    let alertmanager = Alertmanager::start(&webhook.alertmanager_config());
    let clock = write_file(log.dir.path(), "clock", "-2h\n");
    let agent = Agent::outside()
        .env("LD_PRELOAD", faketime())
        .env("FAKETIME_TIMESTAMP_FILE", &clock)
        .env("FAKETIME_NO_CACHE", "1")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .env("NO_FAKE_STAT", "1")
        .flag("--opensm.log", &log.path)
        .flag("--alertmanager.url", alertmanager.url())
        .config("alertmanager.resend = '500ms'\nthresholds.send_failures.window = '30m'")
        .eager();
    log.fail_to_send(12);
    let raised = wait_for("the finding", PATIENCE, || agent.finding("IBSaSendFailures"));

    for (step, hours) in (1..).zip([-2, 48, -48, 0]) {
        fs::rename(write_file(log.dir.path(), "next", &format!("{hours:+}h\n")), &clock).unwrap();
        wait_until("a push by the new clock", PATIENCE, || {
            let name = "ibvigil_source_last_success_timestamp_seconds";
            let pushed = agent.metrics().sum(name, &[("source", "alertmanager")]);
            (pushed - (jiff::Timestamp::now().as_second() + hours * 3600) as f64).abs() < 600.0
        });
        log.fail_to_send(1);
        wait_for_send_failures(&agent, 12 + step);
        assert_eq!(agent.finding("IBSaSendFailures").unwrap()["start"], raised["start"]);
        let alert = wait_for("the alert", PATIENCE, || alertmanager.alerts().pop());
        let ends: jiff::Timestamp = alert["endsAt"].as_str().unwrap().parse().unwrap();
        assert!(ends < jiff::Timestamp::now() + secs(60), "it would outlive the agent: {alert}");
    }
}
