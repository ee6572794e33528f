//! The topology and counters that `audit --links` lists, against the stock tools'.

use std::{collections::BTreeSet, sync::Once};

use serde_json::Value;

use crate::{
    fabric_view::{blamed, each, label, list, report, run},
    lab::{Fabric, OpenSm, Relay, Topology, back_to_back, fat_tree},
};

/// A split switch, a dual-port adapter, a router, parallel and looped-back cables, and six rates.
const ODD_FABRIC: &str = r#"
switchguid=0x10
devid=0xc738
Switch 128 "big"
[1] "dual"[1] # lid 0 4xEDR
[2] "old"[1] # lid 0 1xSDR
[70] "small"[1] # lid 0 4xFDR10
[127] "small"[2] # lid 0 2xHDR
[128] "far"[1] # lid 0 4xFDR

switchguid=0x20
devid=0xc738
Switch 8 "small"
[1] "big"[70] # lid 0 4xFDR10
[2] "big"[127] # lid 0 2xHDR
[3] "dual"[2] # lid 0 4xQDR
[4] "gateway"[1] # lid 0 4xQDR
[5] "small"[6] # lid 0 4xQDR
[6] "small"[5] # lid 0 4xQDR

caguid=0x100
Hca 2 "dual"
[1] "big"[1] # lid 0 4xEDR
[2] "small"[3] # lid 0 4xQDR

caguid=0x200
Hca 1 "old"
[1] "big"[2] # lid 0 1xSDR

caguid=0x300
Hca 2 "far"
[1] "big"[128] # lid 0 4xFDR

rtguid=0x400
Rt 1 "gateway"
[1] "small"[4] # lid 0 4xQDR
"#;

/// Each end of each link as `LID PORT GUID WIDTH SPEED - LID PORT GUID`.
fn links_in(report: &Value) -> BTreeSet<String> {
    let end = |port: &Value| {
        let (lid, guid) = (port["lid"].as_u64().unwrap_or(0), port["guid"].as_str().unwrap());
        format!("{lid} {} {guid}", port["port"])
    };
    let both_ways = |link: &Value| {
        let rate = link["rate"].as_str().unwrap().split(['(', ')']).nth(1).unwrap();
        let (from, to, rate) = (end(&link["from"]), end(&link["to"]), rate.replace("X ", "x "));
        [format!("{from} {rate} - {to}"), format!("{to} {rate} - {from}")]
    };
    list(&report["links"]).iter().flat_map(both_ways).collect()
}

fn links_by_ibnetdiscover(fabric: &Fabric, host: &str) -> BTreeSet<String> {
    let ports = fabric.run(host, "ibnetdiscover", &["--ports"]);
    let link = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        (words.get(6) == Some(&"-")).then(|| [&words[1..7], &words[8..11]].concat().join(" "))
    };
    ports.lines().filter_map(link).collect()
}

#[test]
fn the_topology_equals_ibnetdiscovers_with_and_without_an_sm() {
    for (topology, hosts, ends) in [
        (Topology::default(), ["node0000", "node0007", "spine01"], 48),
        (Topology::from_net_file(ODD_FABRIC), ["old", "dual", "small"], 16),
        (back_to_back(), ["node0000", "node0001", "node0000"], 2),
    ] {
        let fabric = Fabric::start(topology);
        let compare = |host, code| {
            let links = links_in(&report(&fabric, host, &["audit", "--links"], code));
            assert_eq!(links, links_by_ibnetdiscover(&fabric, host));
            assert_eq!(links.len(), ends);
        };
        compare(hosts[0], 2);
        let _opensm = OpenSm::on(&fabric, hosts[0]).start();
        hosts.into_iter().for_each(|host| compare(host, 0));
    }
}

#[test]
fn counters_equal_perfquerys() {
    const COUNTERS: [(&str, &str, &str, u64); 5] = [
        ("PortCounters", "SymbolErrorCounter", "symbol_error", 1),
        ("PortCounters", "LinkDownedCounter", "link_downed", 1),
        ("PortCounters", "PortRcvErrors", "receive_errors", 1),
        ("PortCounters", "PortXmitWait", "transmit_wait", 1),
        ("PortCountersExtended", "PortXmitData", "transmit_data_bytes", 4),
    ];
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let ports = [("leaf02", 2), ("leaf03", 4), ("node0005 mlx5_0", 1)];
    for (index, (node, port)) in (1..).zip(ports) {
        for (offset, (attribute, field, _, scale)) in (1..).zip(COUNTERS) {
            let value = (10 * index + offset) << if scale == 1 { 0 } else { 33 };
            fabric.set_counter(node, port, &format!("{attribute}.{field}"), value);
        }
    }
    let perfquery = |node, port: u8, (attribute, field, _, scale): (&str, &str, &str, u64)| {
        let (lid, port) = (fabric.lid_of(node).to_string(), port.to_string());
        let args = ["-x", &lid, &port];
        let text =
            fabric.run("node0001", "perfquery", &args[usize::from(attribute == "PortCounters")..]);
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("{field}:"))).unwrap();
        value.trim_start_matches('.').parse::<u64>().unwrap() * scale
    };
    let audit = report(&fabric, "node0001", &["audit", "--links"], 0);
    let ends: Vec<_> =
        list(&audit["links"]).iter().flat_map(|it| [&it["from"], &it["to"]]).collect();
    assert!(ends.iter().all(|end| end["counters"].is_object()));
    for (node, port) in ports {
        let end = ends.iter().find(|end| label(end) == format!("{node}[{port}]")).unwrap();
        for counter @ (_, _, stem, scale) in COUNTERS {
            let (ours, theirs) =
                (end["counters"][stem].as_u64().unwrap(), perfquery(node, port, counter));
            // The queries themselves are traffic.
            let slack = if scale == 1 { 0 } else { 10_000 };
            assert!(ours > 0 && (ours..=ours + slack).contains(&theirs), "{stem}: {ours} {theirs}");
        }
    }
}

#[test]
fn a_dead_switch_costs_only_itself() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").config("sweep_interval 0").start();
    fabric.kill_switch("leaf03");
    let audit = report(&fabric, "node0001", &["audit"], 1);
    assert_eq!(each(&audit["findings"], "name"), ["IBNodesLost"]);
    assert_eq!(blamed(&audit, "IBNodesLost"), ["spine00[4]", "spine01[4]"]);
    assert_eq!((&audit["switches"], &audit["routes"]["working"]), (&5.into(), &132.into()));
    assert_eq!(each(&audit["skipped"], "check"), ["discovery", "credit loops"]);
}

#[test]
fn a_cable_that_drops_during_the_walk_costs_a_few_smps_and_hides_nothing() {
    const PORT_INFO: u16 = 0x15;
    let fabric = Fabric::start(fat_tree(2, 4, 4).made_by_nvidia());
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let relay = Relay::on(&fabric, "node0001");
    // The first uplink of this host's leaf is the way to every other leaf and host.
    let is_beyond = |route: Option<&[u8]>| route.is_some_and(|it| it.starts_with(&[1, 5]));
    let (console, pulled) = (fabric.clone(), Once::new());
    let after_the_pull = relay
        .when(move |it| {
            let is_a_far_leaf = it.route().is_some_and(|route| route.len() == 3);
            if is_a_far_leaf && (it.attribute(), it.modifier() & 0xff) == (PORT_INFO, 1) {
                pulled.call_once(|| console.unlink("leaf00", 5));
            }
            pulled.is_completed() && is_beyond(it.route())
        })
        .rewrite_request(|_| ());
    let mut audit = relay.ibvigil();
    let audit = audit.args(["audit", "--links", "--format", "json"]).output().unwrap();
    let audit: Value = serde_json::from_slice(&audit.stdout).unwrap();
    assert_eq!(links_in(&audit), links_by_ibnetdiscover(&fabric, "node0001"));
    // Three leaves of 40 ports would take 360 tries.
    assert!((1..=12).contains(&after_the_pull.hits()), "{}", after_the_pull.hits());
}

#[test]
fn duplicate_guids_are_found_and_hide_nothing() {
    let fabric = Fabric::start(fat_tree(2, 4, 2));
    for (twin, original) in [("node0005", "node0002"), ("leaf03", "leaf01")] {
        fabric.console(&format!("Guid \"{twin}\" {:#x}", fabric.node(original).guid));
    }
    let audit = report(&fabric, "node0000", &["audit"], 2);
    let counts = ["switches", "host_ports", "link_count"].map(|key| audit[key].as_u64().unwrap());
    assert_eq!(counts, [6, 8, 16]);
    let duplicates = list(&audit["findings"]).iter().filter(|it| it["name"] == "IBDuplicateGuid");
    let twins: Vec<_> = duplicates.map(|it| each(&it["culprits"], "name")).collect();
    assert_eq!(twins, [["leaf01", "leaf03"], ["node0002 mlx5_0", "node0005 mlx5_0"]]);
}

#[test]
fn names_stay_text_and_the_name_map_applies() {
    let mut tree = fat_tree(1, 2, 1);
    tree.node_mut("node0001").description = "<b>\x1b[31mé\\ {x}".into();
    let fabric = Fabric::start(tree);
    let map = fabric.dir().join("names");
    std::fs::write(&map, format!("{:#018x} \"rack 7 top\"\n", fabric.node("leaf01").guid)).unwrap();
    let map = map.to_str().unwrap();
    let text = run(&fabric, "node0000", &["audit", "--links", "--node-name-map", map]).stdout;
    assert!(text.contains("link rack 7 top[1] - <b> [31mé\\ {x}[1] is up"), "{text}");
    assert!(!text.contains('\x1b') && !text.contains("leaf01"), "{text}");
}
