use crate::{lab::*, support::*};

/// The GUID, LID and priority of the master, by `sminfo`.
fn sminfo(fabric: &Fabric) -> [String; 3] {
    let line = fabric.run("node0009", "sminfo", &[]);
    assert!(line.contains("SMINFO_MASTER"), "{line}");
    let after =
        |label| line.split_once(label).unwrap().1.split([' ', ',']).next().unwrap().to_owned();
    [format!("0x{:0>16}", after("guid 0x")), after("sm lid "), after("priority ")]
}

fn assert_master_is_sminfos(agent: &Agent, fabric: &Fabric) {
    let [guid, lid, priority] = sminfo(fabric);
    let labels = [("state", "master"), ("guid", &guid), ("lid", &lid), ("priority", &priority)];
    wait_for_sum(agent, "infiniband_sm_info", &labels, 1.0);
    wait_for_sum(agent, "infiniband_sa_up", &[], 1.0);
    assert_eq!(agent.metrics().sum("infiniband_sm_info", &[("state", "master")]), 1.0);
}

#[test]
fn the_master_equals_sminfos_before_and_after_a_failover() {
    let fabric = Fabric::default();
    let first = OpenSm::on(&fabric, "node0000").priority(9).start();
    let second = OpenSm::on(&fabric, "node0015")
        .priority(3)
        .config("sminfo_polling_timeout 300")
        .start_standby();
    let compute = Agent::on(&fabric, "node0005").eager();
    let on_standby =
        Agent::beside(&second).config("thresholds.sm_no_standby.duration = '1s'").eager();
    for agent in [&compute, &on_standby] {
        assert_master_is_sminfos(agent, &fabric);
    }
    let standby = [("state", "standby"), ("priority", "3"), ("name", "node0015 mlx5_0")];
    wait_for_sum(&on_standby, "infiniband_sm_info", &standby, 1.0);
    assert_eq!(compute.metrics().series("infiniband_sm_info").len(), 1);
    assert_eq!(on_standby.metrics().value("opensm_state", &[("state", "standby")]), Some(1.0));

    first.kill();
    second.wait_until_up();
    for agent in [&compute, &on_standby] {
        assert_master_is_sminfos(agent, &fabric);
        assert_eq!(agent.metrics().value("infiniband_sm_master_changes_total", &[]), Some(1.0));
        let failover = wait_for("IBSmFailover", PATIENCE, || agent.finding("IBSmFailover"));
        assert_eq!(failover["culprits"][0]["name"], "node0000 mlx5_0");
    }
    let lost = wait_for("IBSmNoStandby", PATIENCE, || on_standby.finding("IBSmNoStandby"));
    assert_eq!(lost["culprits"][0]["name"], "node0000 mlx5_0");
    assert_promtool_accepts(&on_standby);
}

#[test]
fn an_sm_host_lists_a_standby_that_starts_later() {
    let fabric = Fabric::default();
    let master = OpenSm::on(&fabric, "node0000").priority(9).start();
    let agent = Agent::beside(&master).eager();
    let _standby = OpenSm::on(&fabric, "node0015").start_standby();
    let standby = [("state", "standby"), ("name", "node0015 mlx5_0")];
    wait_until("the standby to be listed", PATIENCE, || {
        // A master that asks a starting standby too early learns of it only at its next sweep.
        master.signal(Signal::SIGHUP);
        agent.wait_for_rounds("sm", 5);
        agent.metrics().sum("infiniband_sm_info", &standby) == 1.0
    });
}

#[test]
fn two_fabrics_stay_apart_and_an_sm_in_a_switch_needs_no_log() {
    let (compute, storage) = (Fabric::default(), Fabric::default());
    let _in_switch = OpenSm::on(&compute, "spine01").start();
    let mut on_host = OpenSm::on(&storage, "node0000").start();
    let watch = |fabric, name| {
        let config = format!(
            "fabrics.{name}.ports = ['ibsim0']\n[thresholds]\nsm_down.duration = '1s'\nclear_after = '1s'"
        );
        Agent::on(fabric, "node0005").config(&config).eager()
    };
    let (of_compute, of_storage) = (watch(&compute, "compute"), watch(&storage, "storage"));
    assert_master_is_sminfos(&of_compute, &compute);
    on_host.kill();
    let down = wait_for("IBSmDown", PATIENCE, || of_storage.finding("IBSmDown"));
    assert_eq!(
        (&down["fabric"], &down["culprits"][0]["name"]),
        (&"storage".into(), &"node0000 mlx5_0".into())
    );
    assert_eq!(of_storage.metrics().value("infiniband_sm_up", &[("fabric", "storage")]), Some(0.0));
    assert_eq!(of_compute.metrics().value("infiniband_sm_up", &[("fabric", "compute")]), Some(1.0));
    on_host.restart();
    wait_until("the finding to end", PATIENCE, || of_storage.findings().is_empty());
}

#[test]
fn an_sm_that_has_never_answered_is_unknown_until_it_does() {
    let fabric = Fabric::default();
    let mut opensm = OpenSm::on(&fabric, "node0000").start();
    opensm.kill();
    let agent = Agent::on(&fabric, "node0005").config("thresholds.sm_down.duration = '1s'").eager();
    agent.wait_until_it_says("M_Key");
    // Four times the threshold. A silent SM is seldom asked, so the port's rounds tell the time.
    agent.wait_for_rounds("port", 20);
    assert_eq!(agent.metrics().value("infiniband_sm_up", &[]), None);
    assert_eq!(agent.metrics().value("ibvigil_source_up", &[("source", "sm")]), Some(0.0));
    assert!(agent.findings().is_empty());
    // On the master's own host no M_Key can explain the silence.
    let beside = Agent::beside(&opensm).config("thresholds.sm_down.duration = '1s'").eager();
    let down = wait_for("IBSmDown", PATIENCE, || beside.finding("IBSmDown"));
    assert_eq!(down["culprits"][0]["lid"], fabric.lid_of("node0000"));
    opensm.restart();
    wait_for_sum(&agent, "infiniband_sm_up", &[], 1.0);
}

#[test]
fn at_the_default_pace_scrapes_cost_the_sm_nothing() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").console().start();
    let before = opensm.status_number("SA MADs rcvd");
    let agent = Agent::on(&fabric, "node0005").start();
    agent.wait_until_ready();
    for _ in 0..50 {
        assert_eq!(agent.metrics().value("infiniband_sm_up", &[]), Some(1.0));
    }
    assert_eq!(opensm.status_number("SA MADs rcvd") - before, 1);
    fabric.stop();
    assert_eq!(agent.get("/healthz").0, 200);
}

#[test]
fn a_rejected_partitions_file_is_a_finding_in_the_agent_and_the_report_until_it_is_mended() {
    let fabric = Fabric::default();
    let rule = "Default=0x7fff, ipoib : ALL=full;\n";
    let opensm = OpenSm::on(&fabric, "node0000").config("force_log_flush TRUE");
    let opensm = opensm.file("partitions.conf", &format!("{rule}Tenant=0x12 : nobody;\n")).start();
    let agent = Agent::beside(&opensm).config("thresholds.clear_after = '1s'").eager();
    let finding = wait_for("the finding", PATIENCE, || agent.finding("IBSmConfigRejected"));
    assert!(finding["culprits"][0]["name"].as_str().unwrap().contains("line 2"), "{finding}");
    let (said, code) = outcome(ibvigil().arg("analyze").arg(opensm.log_path()));
    assert!(code == 1 && said.contains("full member"), "{said}");

    write_file(opensm.dir(), "partitions.conf", rule);
    opensm.signal(Signal::SIGHUP);
    wait_until("it to end", PATIENCE, || agent.findings().is_empty());
}
