use std::{fs, time::Duration};

use nix::sys::signal::Signal;

use crate::{lab::*, support::*};

#[test]
fn counts_equal_greps_through_faults_and_a_rotation() {
    let fabric = Fabric::default();
    let logs = temp_dir("logs");
    let (log, rotated) = (logs.path().join("opensm.log"), logs.path().join("opensm.log.1"));
    let agent = Agent::outside()
        .flag("--opensm.log", logs.path().join("opensm.log*"))
        .env("TZ", "Asia/Kathmandu")
        .eager();
    let opensm = OpenSm::on(&fabric, "node0000").log_to(&log).config("sweep_interval 1").start();
    wait_for_sum(&agent, "opensm_state", &[("state", "master")], 1.0);
    (0..3).for_each(|_| fabric.flap("leaf02", 5, Duration::from_millis(150)));
    fs::rename(&log, &rotated).unwrap();
    fabric.flap("leaf02", 5, Duration::from_millis(150));
    opensm.signal(Signal::SIGUSR1);
    wait_until("OpenSM to reopen its log", PATIENCE, || log.exists());
    fabric.refuse_forwarding_table("leaf01");
    // A link that has not been down yet, so that the tables change however the flaps were seen.
    fabric.unlink("leaf00", 6);
    wait_until("failed sweeps", PATIENCE, || grep_count("Errors during init", &log) >= 2.0);
    fabric.heal_switch("leaf01");
    fabric.kill_switch("leaf03");
    fabric.relink("leaf00", 6);
    wait_until("timeouts", PATIENCE, || grep_count("ERR 3120", &log) > 0.0);
    opensm.terminate();

    let grep = |pattern: &str| grep_count(pattern, &log) + grep_count(pattern, &rotated);
    wait_for_sum(&agent, "opensm_log_records_total", &[], grep(r"\] 0x.. -> "));
    for (name, labels, pattern) in [
        ("opensm_heavy_sweeps_total", &[("result", "ok")][..], "-> SUBNET UP"),
        ("opensm_heavy_sweeps_total", &[("result", "failed")], "-> Errors during init"),
        ("opensm_traps_total", &[("trap", "128")], "Received Generic Notice type:1 num:128"),
        ("opensm_mad_timeouts_total", &[], "ERR 3113"),
        ("opensm_mad_timeouts_total", &[("attribute", "NodeInfo")], r"ERR 3113.*\(NodeInfo\)"),
        ("opensm_errors_total", &[], "ERR [0-9A-Z]{4}"),
        ("opensm_errors_total", &[("code", "331D")], "ERR 331D"),
    ] {
        let expected = grep(&format!(" ?{pattern}"));
        assert!(expected > 0.0, "the log has no {pattern}");
        assert_eq!(agent.metrics().sum(name, labels), expected, "{name} {labels:?}");
    }
    assert_eq!(agent.metrics().value("opensm_log_unparsed_lines_total", &[]), Some(0.0));
    // The rules tell a restart of the log's counters by it.
    let start = |name| agent.metrics().value(name, &[]).expect(name);
    assert_eq!(start("ibvigil_log_reader_start_time_seconds"), start("process_start_time_seconds"));
    wait_for_sum(&agent, "opensm_up", &[], 0.0);
    assert_promtool_accepts(&agent);
}

#[test]
fn several_logs_survive_truncation_deletion_and_half_lines() {
    let logs = temp_dir("logs");
    let (log, other) = (logs.path().join("opensm.0x1.log"), logs.path().join("opensm.0x2.log"));
    let line = record(0x01, SEND_FAILURE);
    append(&log, &line.repeat(3));
    append(&other, "");
    let config = format!("fabrics.b.logs = [{other:?}]");
    let agent = Agent::outside()
        .flag("--opensm.log", logs.path().join("opensm.0x*.log"))
        .config(&config)
        .eager();
    let labels =
        [("fabric", "default"), ("class", "SA"), ("attribute", "PathRecord"), ("errno", "EINVAL")];
    let expect = |count| wait_for_sum(&agent, "opensm_send_failures_total", &labels, count);
    expect(0.0);
    append(&log, &format!("{line}{}", &line[..100]));
    expect(1.0);
    append(&log, &line[100..]);
    expect(2.0);
    // Regrown past the old offset before the agent can look.
    agent.signal(Signal::SIGSTOP);
    append(&log, &line);
    fs::copy(&log, logs.path().join("opensm.0x1.log.1")).unwrap();
    fs::write(&log, record(0x01, SEND_FAILURE).repeat(20)).unwrap();
    agent.signal(Signal::SIGCONT);
    expect(23.0);
    fs::remove_file(&log).unwrap();
    append(&log, &format!("{}stray\n", record(0x01, SEND_FAILURE)));
    expect(24.0);
    append(&other, &line);
    wait_for_sum(&agent, "opensm_send_failures_total", &[("fabric", "b")], 1.0);
    wait_for_sum(&agent, "opensm_log_unparsed_lines_total", &[], 1.0);
}

#[test]
fn a_restart_finds_a_running_incident_and_not_an_old_one_in_any_zone() {
    for (hours, age, raised) in
        [(0, 10, true), (9, 10, true), (-11, 10, true), (9, 200, false), (0, 200_000, false)]
    {
        let logs = temp_dir("logs");
        let log = write_file(
            logs.path(),
            "opensm.log",
            &record_in_zone(hours, age, 0x01, SEND_FAILURE).repeat(12),
        );
        let agent = Agent::outside().flag("--opensm.log", &log).env("TZ", "America/Lima").eager();
        assert_eq!(
            agent.finding("IBSaSendFailures").is_some(),
            raised,
            "{hours} h east, {age} s ago"
        );
        assert_eq!(agent.metrics().sum("opensm_send_failures_total", &[]), 0.0);
    }
}

#[test]
fn labels_stay_bounded_whatever_the_log_holds() {
    let logs = temp_dir("logs");
    let log = write_file(logs.path(), "opensm.log", "");
    let agent = Agent::outside().flag("--opensm.log", &log).eager();
    append(
        &log,
        &(0..5000).map(|code| record(0x01, &format!("f: ERR {code:04}: new"))).collect::<String>(),
    );
    wait_for_sum(&agent, "opensm_errors_total", &[], 5000.0);
    assert_eq!(agent.metrics().series("opensm_errors_total").len(), 257);
}
