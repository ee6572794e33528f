//! `ibvigil trace`, and the broken routes that `audit` must find as well.

use serde_json::Value;

use crate::{
    fabric_view::{blamed, each, list, report, run},
    lab::{Fabric, OpenSm},
};

/// The exit port, next node and its entry port of each hop.
fn hops(direction: &Value) -> Vec<String> {
    let hop =
        |it: &Value| format!("{} {} {}", it["from"]["port"], it["to"]["name"], it["to"]["port"]);
    list(&direction["hops"]).iter().map(hop).collect()
}

fn hops_by_ibtracert(fabric: &Fabric, from: &str, to: &str) -> Vec<String> {
    let hop = |line: &str| {
        let ports: Vec<_> = line.strip_prefix('[')?.split(['[', ']']).collect();
        Some(format!("{} \"{}\" {}", ports[0], line.split('"').nth(1)?, ports[2]))
    };
    fabric.run("node0001", "ibtracert", &[from, to]).lines().filter_map(hop).collect()
}

#[test]
fn routes_equal_ibtracerts_for_each_lid_of_a_port() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").args(["--lmc", "1"]).start();
    for (from, to, offset) in [
        ("node0004", "node0013", 0),
        ("node0004", "node0013", 1),
        ("node0002", "node0003", 0),
        ("node0009", "spine01", 0),
    ] {
        let [from, to] = [fabric.lid_of(from), fabric.lid_of(to) + offset].map(|it| it.to_string());
        let trace = report(&fabric, "node0001", &["trace", &from, &to], 0);
        assert!(!hops(&trace["forward"]).is_empty());
        assert_eq!(hops(&trace["forward"]), hops_by_ibtracert(&fabric, &from, &to));
        assert_eq!(hops(&trace["reverse"]), hops_by_ibtracert(&fabric, &to, &from));
        assert_eq!(list(&trace["shared_partitions"]), ["0x7fff"]);
    }
    assert_eq!(report(&fabric, "node0001", &["audit"], 0)["routes"]["working"], 2 * 16 * 15);
}

#[test]
fn ends_are_names_or_guids_and_a_bad_one_is_explained() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").config("sweep_interval 0").start();
    fabric.set_counter("leaf02", 1, "PortCounters.SymbolErrorCounter", 42);
    let node = fabric.node("node0008");
    for to in [
        node.description.clone(),
        format!("{:#x}", node.guid),
        format!("{:#018x}", node.port_guid()),
    ] {
        let trace = run(&fabric, "node0001", &["trace", "node0004", &to, "--port", "ibsim0:1"]);
        assert_eq!(trace.code, 0, "{}{}", trace.stdout, trace.stderr);
        assert!(
            trace.stdout.contains("-> node0008 mlx5_0[1]  Active  10 Gb/s (4X SDR)"),
            "{}",
            trace.stdout
        );
        assert!(trace.stdout.contains("leaf02[1]: symbol_error 42"), "{}", trace.stdout);
    }
    for (args, complaint) in [
        (&["trace", "node0004", "nobody"][..], "\"nobody\""),
        (&["trace", "1", "2", "--port", "mlx9_9"], "no port mlx9_9"),
    ] {
        let refused = run(&fabric, "node0001", args);
        assert!(refused.code == 3 && refused.stderr.contains(complaint), "{}", refused.stderr);
    }
    let unowned = report(&fabric, "node0001", &["trace", "node0004", "999"], 2);
    assert_eq!(unowned["forward"]["detail"], "leaf01 has no entry for LID 999");
}

/// Leaves a fabric with no SM, on which `switch` sends packets for `host` out of `port`.
fn misrouted(switch: &str, host: &str, port: u8) -> Fabric {
    let fabric = Fabric::default();
    let first = OpenSm::on(&fabric, "node0000").args(["-D", "0x43"]).start();
    first.terminate();
    let dump = std::fs::read_to_string(first.dir().join("opensm-lfts.dump")).unwrap();
    let mut in_switch = false;
    let edited = dump.lines().map(|line| {
        if line.starts_with("Unicast") {
            in_switch = line.contains(switch);
        }
        match in_switch && line.contains(host) {
            true => format!("{} {port:03}{}\n", &line[..6], &line[10..]),
            false => format!("{line}\n"),
        }
    });
    let second = OpenSm::on(&fabric, "node0000").file("edited.dump", &edited.collect::<String>());
    second.args(["-R", "file", "-U", "edited.dump"]).start().kill();
    fabric
}

#[test]
fn a_wrong_entry_is_found_at_its_switch_from_anywhere_with_no_sm() {
    // To another host; and from the destination's own leaf back up, into a loop.
    for (switch, port, routes) in [("leaf01", 2, 4), ("leaf03", 5, 15)] {
        let fabric = misrouted(switch, "node0013", port);
        let culprit = format!("{switch}[{port}]");
        for host in ["node0008", "node0004", "node0013"] {
            let trace = report(&fabric, host, &["trace", "node0004", "node0013"], 2);
            assert_eq!(trace["forward"]["outcome"], "broken");
            assert_eq!(trace["reverse"]["outcome"], "arrives");
            assert_eq!(blamed(&trace, "IBRouteBroken")[0], culprit);
            let audit = report(&fabric, host, &["audit"], 2);
            assert_eq!(each(&audit["findings"], "name"), ["IBSmDown", "IBRouteBroken"]);
            assert_eq!(blamed(&audit, "IBRouteBroken"), [&culprit, "node0013 mlx5_0[1]"]);
            assert_eq!(audit["routes"]["broken"], routes);
        }
    }
}

#[test]
fn a_link_left_in_init_is_found_from_anywhere_with_no_sm() {
    let fabric = Fabric::default();
    OpenSm::on(&fabric, "node0000").start().kill();
    for (node, port) in [("leaf02", 5), ("leaf01", 1)] {
        fabric.unlink(node, port);
        fabric.relink(node, port);
    }
    let host_link = ["leaf01[1]", "node0004 mlx5_0[1]"];
    for host in ["node0012", "node0004", "node0008"] {
        let trace = report(&fabric, host, &["trace", "node0004", "node0005"], 2);
        assert_eq!(blamed(&trace, "IBLinkStuckInit"), host_link);
        let audit = report(&fabric, host, &["audit"], 2);
        let stuck = list(&audit["findings"]).iter().filter(|it| it["name"] == "IBLinkStuckInit");
        let mut stuck: Vec<_> = stuck.map(|it| each(&it["culprits"], "name")).collect();
        stuck.sort();
        assert_eq!(stuck, [["leaf01", "node0004 mlx5_0"], ["spine00", "leaf02"]]);
        assert_eq!(blamed(&audit, "IBRouteBroken"), ["spine00[3]", "leaf02[5]"]);
        assert_eq!(blamed(&audit, "IBSmDown"), ["node0000 mlx5_0[1]"]);
    }
}

#[test]
fn two_limited_members_share_no_partition() {
    let fabric = Fabric::default();
    let [one, other] = ["node0004", "node0008"].map(|host| fabric.node(host).port_guid());
    let partitions = format!(
        "Default=0x7fff : ALL=limited, SELF=full, ALL_SWITCHES=full ;\n\
         Job=0x12 : {one:#x}=full, {other:#x}=limited ;\n"
    );
    let _opensm = OpenSm::on(&fabric, "node0000").file("partitions.conf", &partitions).start();
    let shared = report(&fabric, "node0000", &["trace", "node0004", "node0008"], 0);
    assert_eq!(list(&shared["shared_partitions"]), ["0x0012"]);
    let apart = report(&fabric, "node0000", &["trace", "node0004", "node0009"], 2);
    assert_eq!(apart["forward"]["outcome"], "arrives");
    assert_eq!(blamed(&apart, "IBRouteBroken"), ["node0004 mlx5_0[1]", "node0009 mlx5_0[1]"]);
}
