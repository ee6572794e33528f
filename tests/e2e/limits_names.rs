//! A node's owner chooses its name, and every output must treat it as text.

use crate::{lab::*, support::*};

/// The simulator's net file has no way to hold a quote or a newline, so those come by sysfs and log.
const ON_THE_WIRE: &str = "<i>\x1b[2J\r\u{9b}\u{202e}'\\end";
const IN_A_FILE: &str = "<i>\x1b[2J\r\u{9b}\u{202e}\"} 1\\end";

#[track_caller]
fn assert_shown_as_text(output: &str) {
    let steers = |it: char| it.is_control() && it != '\n' || it == '\u{202e}';
    assert!(output.contains("[2J") && !output.contains(steers), "{output:?}");
    assert!(!output.contains("\\u001b"), "JSON keeps the escape: {output}");
}

#[track_caller]
fn assert_served_as_text(agent: &Agent) {
    let page = agent.get("/").1;
    assert!(page.contains("&lt;i&gt;") && !page.contains("<i>"), "{page}");
    for output in [page, agent.metrics().text, agent.get("/api/v1/findings").1, agent.stderr()] {
        assert_shown_as_text(&output);
    }
    assert_promtool_accepts(agent);
}

#[test]
fn a_name_on_the_fabric_stays_text_in_check_audit_trace_and_the_agent() {
    let mut tree = fat_tree(1, 2, 1);
    tree.node_mut("node0000").description = ON_THE_WIRE.into();
    let fabric = Fabric::start(tree);
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let [from, to] = ["node0000", "node0001"].map(|node| fabric.lid_of(node).to_string());
    for command in [&["check"][..], &["audit", "--links"], &["trace", &from, &to]] {
        for format in ["text", "json"] {
            let mut ibvigil = fabric.ibvigil("node0001");
            assert_shown_as_text(&outcome(ibvigil.args(command).args(["--format", format])).0);
        }
    }
    let config = "thresholds.sm_down.duration = '1s'";
    let agent = Agent::on(&fabric, "node0001").arg("--fabric").config(config).eager();
    opensm.kill();
    wait_for("IBSmDown", PATIENCE, || agent.finding("IBSmDown"));
    assert_served_as_text(&agent);
}

#[test]
fn a_name_in_the_log_or_sysfs_stays_text_in_the_agent_its_alerts_and_analyze() {
    let (log, sysfs, webhook) = (Log::empty(), temp_dir("sysfs"), Webhook::start());
    let alertmanager = Alertmanager::start(&webhook.alertmanager_config());
    let forged = format!("{IN_A_FILE}\nforged_metric 1");
    fake_port(sysfs.path(), "mlx5_0", &[("../../node_desc", &forged), ("../../board_id", &forged)]);
    let agent = Agent::outside()
        .flag("--path.sysfs", sysfs.path())
        .flag("--opensm.log", &log.path)
        .flag("--alertmanager.url", alertmanager.url())
        .eager();
    let records = stranger_records("Mar 01 12:00:00 000000", 1).replace("host1", IN_A_FILE);
    append(&log.path, &records.repeat(12));

    let alert = wait_for("the alert", PATIENCE, || alertmanager.alerts().pop());
    assert_shown_as_text(&alert.to_string());
    assert!(alert["annotations"]["culprit"].as_str().unwrap().contains("\"} 1\\end"), "{alert}");
    assert_served_as_text(&agent);
    assert!(agent.metrics().series("forged_metric").is_empty());
    for format in ["text", "json", "html"] {
        let (report, _) = outcome(ibvigil().args(["analyze", "--format", format]).arg(&log.path));
        assert_shown_as_text(&report);
        assert!(format != "html" || !report.contains("<i>"));
    }
}
