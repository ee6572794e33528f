use std::fs;

use crate::{lab::*, support::*};

/// Our stem and perfquery's name.
const COUNTERS: [(&str, &str); 13] = [
    ("symbol_error", "SymbolErrorCounter"),
    ("link_error_recovery", "LinkErrorRecoveryCounter"),
    ("link_downed", "LinkDownedCounter"),
    ("receive_errors", "PortRcvErrors"),
    ("receive_remote_physical_errors", "PortRcvRemotePhysicalErrors"),
    ("receive_switch_relay_errors", "PortRcvSwitchRelayErrors"),
    ("transmit_discards", "PortXmitDiscards"),
    ("transmit_constraint_errors", "PortXmitConstraintErrors"),
    ("receive_constraint_errors", "PortRcvConstraintErrors"),
    ("vl15_dropped", "VL15Dropped"),
    ("transmit_wait", "PortXmitWait"),
    ("local_link_integrity_errors", "LocalLinkIntegrityErrors"),
    ("excessive_buffer_overrun_errors", "ExcessiveBufferOverrunErrors"),
];

fn field(output: &str, name: &str) -> f64 {
    let line = output.lines().find_map(|line| line.strip_prefix(&format!("{name}:")));
    line.unwrap_or_else(|| panic!("no {name} in {output}")).trim_start_matches('.').parse().unwrap()
}

#[test]
fn counters_equal_perfquerys() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    for (index, (_, name)) in COUNTERS.iter().enumerate() {
        fabric.set_counter("node0005", 1, &format!("PortCounters.{name}"), 14 - index as u64);
    }
    fabric.set_counter("node0005", 1, "PortCounters.SymbolErrorCounter", 65535);
    let wide = [
        ("transmit_data_bytes", "PortXmitData", 4.0),
        ("receive_data_bytes", "PortRcvData", 4.0),
        ("transmit_packets", "PortXmitPkts", 1.0),
        ("receive_packets", "PortRcvPkts", 1.0),
        ("unicast_transmit_packets", "PortUnicastXmitPkts", 1.0),
        ("unicast_receive_packets", "PortUnicastRcvPkts", 1.0),
        ("multicast_transmit_packets", "PortMulticastXmitPkts", 1.0),
    ];
    for (index, (_, name, _)) in wide.iter().enumerate() {
        let name = name.replace("Multicast", "MultiCast");
        fabric.set_counter(
            "node0005",
            1,
            &format!("PortCountersExtended.{name}"),
            (index as u64 + 1) << 33,
        );
    }
    let lid = fabric.lid_of("node0005").to_string();
    let perfquery =
        |flags: &[&str]| fabric.run("node0009", "perfquery", &[flags, &[&lid, "1"]].concat());
    let before = perfquery(&["-x"]);
    let agent = Agent::on(&fabric, "node0005").eager();
    let metrics = agent.metrics();
    let (narrow, after) = (perfquery(&[]), perfquery(&["-x"]));
    let ours = |stem| {
        metrics.value(&format!("infiniband_port_{stem}_total"), &[("fabric", "default")]).unwrap()
    };
    for (stem, name) in COUNTERS {
        assert!(ours(stem) > 0.0 && ours(stem) == field(&narrow, name), "{stem}");
    }
    // Asking moves the traffic counters, so ours lie between two of perfquery's.
    for (stem, name, scale) in wide {
        let range = field(&before, name) * scale..=field(&after, name) * scale;
        assert!(ours(stem) >= 2_f64.powi(33) && range.contains(&ours(stem)), "{stem}: {range:?}");
    }
    assert_eq!(
        metrics.value("infiniband_port_saturated", &[("counter", "symbol_error")]),
        Some(1.0)
    );
    assert_eq!(metrics.sum("infiniband_port_saturated", &[]), 1.0);
    assert!(fabric.run("node0005", "ibstat", &[]).contains("Rate: 10\n"));
    assert_eq!(metrics.value("infiniband_port_rate_bytes_per_second", &[]), Some(10e9 / 8.0));
    assert_eq!(metrics.value("infiniband_port_info", &[("lid", &lid), ("width", "4X")]), Some(1.0));
    assert_promtool_accepts(&agent);
}

#[test]
fn a_port_that_goes_down_is_a_finding_and_says_nothing_of_the_sm() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let config =
        "[thresholds]\nclear_after = '1s'\nport_down.duration = '1s'\nsm_down.duration = '1s'";
    let agent = Agent::on(&fabric, "node0005").config(config).eager();
    fabric.unlink("node0005", 1);
    let finding = wait_for("IBPortDown", PATIENCE, || agent.finding("IBPortDown"));
    assert_eq!(finding["labels"], serde_json::json!({"device": "ibsim0", "port": "1"}));
    assert_eq!(agent.metrics().value("infiniband_port_state_id", &[]), Some(1.0));
    wait_until("the SM to be unknown", PATIENCE, || {
        agent.metrics().series("infiniband_sm_up").is_empty()
    });
    assert_eq!(agent.findings().len(), 1);
    fabric.relink("node0005", 1);
    wait_for_sum(&agent, "infiniband_sm_up", &[], 1.0);
    wait_until("the finding to end", PATIENCE, || agent.findings().is_empty());
}

#[test]
fn sysfs_stands_in_and_one_bad_file_or_device_costs_only_itself() {
    let sysfs = temp_dir("sysfs");
    let root = sysfs.path();
    fake_port(
        root,
        "mlx5_0",
        &[("hw_counters/out_of_buffer", "7"), ("hw_counters/lifespan", "10")],
    );
    fake_port(root, "mlx5_1", &[("counters/port_xmit_data", "N/A (no PMA)"), ("rate", "?")]);
    fake_port(root, "mlx5_2", &[("link_layer", "Ethernet"), ("rate", "800 Gb/sec (4X XDR)")]);
    // Reading a pipe hangs: for ever in the excluded device if it is read at all, and in the other.
    for device in ["restricted", "hung"] {
        fake_port(root, device, &[("cap_mask", "0x0")]);
        let file = root.join(format!("class/infiniband/{device}/ports/1/cap_mask"));
        fs::remove_file(&file).unwrap();
        nix::unistd::mkfifo(&file, nix::sys::stat::Mode::S_IRWXU).unwrap();
    }
    let agent = Agent::outside()
        .flag("--path.sysfs", root)
        .flag("--poll.interval", "100ms")
        .config(
            "[ports]\nexclude = ['restr*']\nhw_counters = true\n[fabrics.b]\nports = ['mlx5_1']",
        )
        .start();
    wait_for_sum(&agent, "infiniband_port_info", &[("firmware_version", "20.31.1014")], 3.0);
    let metrics = agent.metrics();
    let of = |name, device| metrics.value(name, &[("device", device)]);
    assert_eq!(of("infiniband_port_transmit_data_bytes_total", "mlx5_0"), Some(4000.0));
    assert_eq!(of("infiniband_port_transmit_data_bytes_total", "mlx5_1"), None);
    assert_eq!(of("infiniband_port_rate_bytes_per_second", "mlx5_1"), None);
    assert_eq!(of("infiniband_port_rate_bytes_per_second", "mlx5_2"), Some(1e11));
    assert_eq!(metrics.value("infiniband_port_symbol_error_total", &[("fabric", "b")]), Some(0.0));
    assert_eq!(metrics.value("infiniband_port_hw_events_total", &[]), Some(7.0));
    let threads = fs::read_dir(format!("/proc/{}/task", agent.pid())).unwrap().flatten();
    let names = threads.map(|thread| read_text(&thread.path().join("comm")));
    assert_eq!(
        names.filter(|name| name == "port\n").count(),
        4,
        "the excluded device has a reader"
    );

    fs::remove_dir_all(root.join("class/infiniband/mlx5_0")).unwrap();
    wait_for_sum(&agent, "infiniband_port_info", &[], 2.0);
    agent.wait_until_it_says("modprobe ib_umad");
    assert_eq!(agent.stderr().matches("mlx5_1:1: reading sysfs instead of umad").count(), 1);
    fake_port(root, "mlx5_0", &[]);
    wait_for_sum(&agent, "infiniband_port_info", &[], 3.0);
    assert!(agent.terminate().success());
}
