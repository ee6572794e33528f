//! Nodes as people have them, with no configuration.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use nix::errno::Errno;
use notify::{EventKind, Watcher, event::AccessKind};

use crate::{lab::*, paging_site::Site, support::*};

const QUICK: &str = "thresholds.sm_down.duration = '3s'";

fn check(relay: &Relay, flags: &[&str]) -> (String, i32) {
    outcome(relay.ibvigil().arg("check").args(flags))
}

#[track_caller]
fn assert_says((said, code): (String, i32), expected: i32, words: &[&str]) {
    assert!(code == expected && words.iter().all(|it| said.contains(it)), "{code} {said}");
}

fn device_directory(relay: &Relay, device: &str) -> PathBuf {
    relay.sysfs().join("class/infiniband").join(device)
}

fn put_in_slot(relay: &Relay, device: &str, function: &str) {
    let function = relay.sysfs().join("devices").join(function);
    fs::create_dir_all(&function).unwrap();
    symlink(function, device_directory(relay, device).join("device")).unwrap();
}

#[test]
fn the_nvswitch_ports_of_a_b200_are_no_part_of_the_fabric() {
    let (fabric, nvlink) = (Fabric::default(), Fabric::start(fat_tree(1, 2, 4)));
    let (opensm, _nvlsm) =
        (OpenSm::on(&fabric, "node0001").start(), OpenSm::on(&nvlink, "node0000").start());
    let bridge = ["mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3"];
    let places = ["node0000", "node0001", "node0002", "node0003"];
    let mut adapters = Vec::from_iter(bridge.iter().zip(places).map(|it| (*it.0, &nvlink, it.1)));
    adapters.push(("mlx5_4", &fabric, "node0005"));
    let relay = Relay::with_adapters(&adapters);
    for (number, device) in bridge.iter().enumerate() {
        put_in_slot(&relay, device, &format!("0000:05:00.{number}"));
        write_file(&device_directory(&relay, device), "sys_image_guid", "7425:5403:0035:3de9\n");
    }
    let agent = Agent::behind(&relay).arg("--fabric").config(QUICK).eager();
    wait_for_sum(&agent, "infiniband_sm_info", &[("name", "node0001 mlx5_0")], 1.0);
    assert_eq!(agent.metrics().series("infiniband_port_info").len(), 1);
    assert_eq!(agent.get("/").1.matches("NVSwitches and not to a fabric").count(), 4);
    assert_says(check(&relay, &["--expect.ports", "1"]), 0, &["1 active port", "node0001"]);
    assert_says(outcome(relay.ibvigil().arg("audit")), 0, &["Switches      6"]);
    assert_eq!(agent.findings(), [] as [serde_json::Value; 0]);

    opensm.kill();
    wait_for("IBSmDown", PATIENCE, || agent.finding("IBSmDown"));
    assert_says(check(&relay, &[]), 2, &["IBSmDown"]);
    fabric.unlink("node0005", 1);
    assert_says(check(&relay, &["--expect.ports", "1"]), 1, &["0 of 1"]);
    assert!(relay.sent().iter().all(|mad| mad.device == "mlx5_4"));
}

#[test]
fn each_of_two_subnets_under_one_name_is_watched_and_has_its_own_vote() {
    let mut other = fat_tree(1, 2, 4);
    other.nodes.iter_mut().for_each(|node| node.guid += 1 << 24);
    other.node_mut("node0000").description = "store01".into();
    let (compute, storage) = (Fabric::default(), Fabric::start(other));
    let (_sm, storage_sm) =
        (OpenSm::on(&compute, "node0000").start(), OpenSm::on(&storage, "node0000").start());
    assert_eq!(compute.lid_of("node0000"), storage.lid_of("node0000"));
    let relay = Relay::with_adapters(&[
        ("mlx5_0", &compute, "node0005"),
        ("mlx5_1", &storage, "node0005"),
        ("mlx5_2", &compute, "node0006"),
    ]);
    let agents = [
        Agent::behind(&relay).config("alertmanager.push_sm_findings = true"),
        Agent::on(&compute, "node0008"),
        Agent::on(&compute, "node0009"),
    ];
    let site = Site::start(QUICK, agents);
    let agent = &site.agents[0];
    let remedy = r#"fabrics.subnet1.ports = ["mlx5_0:1", "mlx5_2:1"] and fabrics.subnet2.ports = ["mlx5_1:1"]"#;
    agent.wait_until_it_says(remedy);
    wait_for_sum(agent, "infiniband_sm_up", &[], 2.0);
    assert_says(check(&relay, &[]), 0, &["2 subnets share the name default", remedy]);
    let named = write_file(agent.dir(), "named.toml", &remedy.replace(" and ", "\n"));
    let (said, code) = check(&relay, &["--config.file", named.to_str().unwrap()]);
    assert!(code == 0 && said.matches("master ").count() == 2 && !said.contains("share"), "{said}");

    storage_sm.kill();
    assert_says(check(&relay, &[]), 2, &["IBSmDown", "store01"]);
    site.expect_page("IBSmDown", &["store01"]);
}

#[test]
fn an_sm_hosts_finding_is_not_outvoted_from_another_subnet() {
    let (own, other) = (Fabric::default(), Fabric::default());
    let (opensm, _other_sm) =
        (OpenSm::on(&own, "node0000").start(), OpenSm::on(&other, "node0001").start());
    let agents =
        [Agent::beside(&opensm), Agent::on(&other, "node0008"), Agent::on(&other, "node0009")];
    let site = Site::start(QUICK, agents);
    site.wait_for_query("count(infiniband_sm_up == 1) == 3");
    opensm.kill();
    site.expect_page("IBSmDown", &["node0000"]);
}

#[test]
fn a_port_that_refuses_smps_backs_off_and_keeps_the_sa_probe() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let relay = Relay::on(&fabric, "node0005");
    let rules: [&dyn Fn() -> Rule; 3] =
        [&|| relay.refuse_smps(), &|| relay.protect_with_m_key(7), &|| relay.require_grh()];
    for rule in rules {
        let (_rule, before) = (rule(), relay.sent().len());
        let agent = Agent::behind(&relay).eager();
        wait_for_sum(&agent, "infiniband_sa_up", &[], 1.0);
        agent.wait_for_rounds("port", 12);
        let to_itself = |mad: &&Mad| mad.route().is_some_and(<[u8]>::is_empty);
        assert_eq!(relay.sent()[before..].iter().filter(to_itself).count(), 3);
        assert!(agent.findings().is_empty() && !agent.stderr().contains("dmesg"));
        assert_says(check(&relay, &[]), 0, &["OK: 1 active port"]);
    }
    let sa = "fe80::200:0:0:2".parse::<std::net::Ipv6Addr>().unwrap();
    let routed = Vec::from_iter(relay.sent().into_iter().filter_map(|mad| mad.grh));
    assert!(!routed.is_empty() && routed.iter().all(|grh| grh.gid == sa));

    let _rule = relay.refuse_smps();
    opensm.kill();
    assert_says(check(&relay, &[]), 3, &["UNKNOWN"]);
}

#[test]
fn an_xdr_port_has_its_own_rate_and_reaches_the_sms_by_directed_route() {
    let fabric = Fabric::default();
    let master = OpenSm::on(&fabric, "node0012").priority(9).start();
    let standby = OpenSm::on(&fabric, "node0001").start_standby();
    let relay =
        Relay::with_adapters(&[("mlx5_0", &fabric, "node0005"), ("smi0", &fabric, "node0005")]);
    let (port, smi) = (device_directory(&relay, "mlx5_0"), device_directory(&relay, "smi0"));
    ["mlx5_0", "smi0"].iter().for_each(|it| put_in_slot(&relay, it, "0000:18:00.0"));
    write_file(&port, "ports/1/cap_mask", "0xa751ec48\n");
    write_file(&port, "ports/1/rate", "800 Gb/sec (4X XDR)\n");
    fs::rename(&smi, relay.sysfs().join("later")).unwrap();
    let _rules = [
        relay.when(|mad| mad.class() == Mad::SMP_BY_LID).drop(),
        relay.when(|mad| mad.is_smp() && mad.device == "mlx5_0").fail(Errno::EINVAL),
    ];
    let agent =
        Agent::behind(&relay).arg("--fabric").config(QUICK).flag("--poll.interval", "200ms");
    let agent = agent.start();
    wait_for_sum(&agent, "infiniband_sa_up", &[], 1.0);
    agent.wait_for_rounds("port", 20);

    fs::rename(relay.sysfs().join("later"), &smi).unwrap();
    for (state, name) in [("master", "node0012 mlx5_0"), ("standby", "node0001 mlx5_0")] {
        wait_for_sum(&agent, "infiniband_sm_info", &[("state", state), ("name", name)], 1.0);
    }
    wait_for_sum(&agent, "infiniband_port_rate_bytes_per_second", &[], 1e11);
    wait_for_source(&agent, "discovery", true);
    assert_says(check(&relay, &["--expect.rate", "800"]), 0, &["1 active port (mlx5_0:1 800"]);
    let silent_sa = relay.when(|mad| mad.class() == Mad::SA).drop();
    assert_says(check(&relay, &[]), 3, &["answers but its SA does not"]);
    drop(silent_sa);
    standby.kill();
    master.kill();
    wait_for("IBSmDown", PATIENCE, || agent.finding("IBSmDown"));
}

#[test]
fn a_file_that_keeps_failing_is_left_alone_and_an_unreadable_sm_lid_is_unknown() {
    let sysfs = temp_dir("sysfs");
    fake_port(sysfs.path(), "mlx5_0", &[("sm_lid/x", ""), ("counters/link_downed/x", "")]);
    let (sender, events) = std::sync::mpsc::channel();
    let mut watcher = notify::recommended_watcher(sender).unwrap();
    let failing = sysfs.path().join("class/infiniband/mlx5_0/ports/1/counters/link_downed");
    watcher.watch(&failing, notify::RecursiveMode::NonRecursive).unwrap();
    let agent = Agent::outside().flag("--path.sysfs", sysfs.path()).flag("--poll.interval", "20ms");
    let agent = agent.start();
    agent.wait_for_rounds("port", 100);
    let is_a_read = |it: &notify::Event| matches!(it.kind, EventKind::Access(AccessKind::Open(_)));
    let reads = events.try_iter().flatten().filter(is_a_read).count();
    assert!((3..20).contains(&reads), "{reads}");
    let said = outcome(ibvigil().args(["check", "--path.sysfs"]).arg(sysfs.path()));
    assert_says(said, 3, &["UNKNOWN", "SM LID cannot be read"]);
}

#[test]
fn a_local_check_fails_only_for_what_draining_would_cure() {
    let fabric = Fabric::default();
    let relay = Relay::on(&fabric, "node0005");
    let local = |flags: &[&str]| check(&relay, &[&["--local"], flags].concat());
    assert_says(local(&["--expect.ports", "1"]), 0, &["0 active ports", "Init"]);
    assert_says(local(&["--expect.rate", "200", "--node-name-map", "/absent"]), 0, &["Init"]);
    let opensm = OpenSm::on(&fabric, "node0000").start();
    assert_says(local(&["--expect.rate", "10"]), 0, &["OK: 1 active port"]);
    assert_says(local(&["--expect.rate", "200"]), 1, &["IBLinkDegraded"]);
    assert_says(local(&["--expect.ports", "2"]), 1, &["IBPortDown 1 of 2"]);
    opensm.kill();
    assert_says(local(&[]), 0, &["OK: 1 active port"]);
    let own = fabric.lid_of("node0005");
    assert!(relay.sent().iter().all(|it| it.route().map_or(it.lid == own, <[u8]>::is_empty)));
    fabric.unlink("node0005", 1);
    assert_says(local(&[]), 1, &["IBPortDown 0 of 1"]);
    let nothing = outcome(ibvigil().args(["check", "--local", "--path.sysfs", "/nonexistent"]));
    assert_says(nothing, 0, &["UNKNOWN: no InfiniBand port"]);
}

#[test]
fn a_local_check_spares_unnamed_and_waiting_ports_and_needs_a_rate_to_say_ok() {
    let sysfs = temp_dir("sysfs");
    fake_port(sysfs.path(), "fast", &[("rate", "200 Gb/sec (4X HDR)")]);
    fake_port(sysfs.path(), "slow", &[("rate", "100 Gb/sec (4X EDR)")]);
    fake_port(sysfs.path(), "virtual", &[("state", "1: DOWN"), ("phys_state", "5: LinkUp")]);
    let local = |port: &str| {
        let flags = ["check", "--local", "--expect.rate", "200", "--expect.ports", port];
        outcome(ibvigil().args(flags).arg("--path.sysfs").arg(sysfs.path()))
    };
    assert_says(local("fast"), 0, &["OK", "slow"]);
    assert_says(local("slow"), 1, &["IBLinkDegraded"]);
    assert_says(local("virtual"), 0, &["virtual:1 is down, though its link is up"]);
    write_file(&sysfs.path().join("class/infiniband/fast/ports/1"), "rate", "");
    assert_says(local("fast"), 0, &["UNKNOWN", "the rate of fast:1 cannot be read"]);
}

#[test]
fn an_nvswitch_bridge_whose_functions_appear_one_by_one_is_left_out_whole() {
    let sysfs = temp_dir("sysfs");
    let add = |number: u8| {
        let (device, function) = (format!("mlx5_{number}"), format!("0000:05:00.{number}"));
        fake_port(sysfs.path(), &device, &[("../../sys_image_guid", "7425:5403:0035:3de9")]);
        fs::create_dir(sysfs.path().join(&function)).unwrap();
        let link = sysfs.path().join("class/infiniband").join(device).join("device");
        symlink(sysfs.path().join(function), link).unwrap();
    };
    (0..2).for_each(add);
    let agent = Agent::outside().flag("--path.sysfs", sysfs.path()).eager();
    wait_for_sum(&agent, "infiniband_port_info", &[], 2.0);
    (2..4).for_each(add);
    wait_until("no port", PATIENCE, || agent.metrics().series("infiniband_port_info").is_empty());
}
