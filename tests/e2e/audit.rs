//! `ibvigil audit`: SMs, links and credit loops.

use std::{fmt::Write, fs};

use crate::{
    fabric_view::{blamed, each, list, report, run},
    lab::{Fabric, OpenSm, PATIENCE, Signal, fat_tree, torus, wait_until},
};

#[test]
fn a_healthy_fat_tree_of_2048_hosts_has_no_finding() {
    let fabric = Fabric::start(fat_tree(32, 64, 32));
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let audit = report(&fabric, "node0100", &["audit"], 0);
    assert_eq!((list(&audit["findings"]), list(&audit["skipped"])), (&[][..], &[][..]));
    assert_eq!(audit["routes"]["working"], 2048 * 2047);
    assert_eq!((&audit["credit_loops"], &audit["sa_requests"]), (&"none".into(), &0.into()));
}

/// Up/down routing has no way from one spine to another, and minhop's ways make a cycle.
#[test]
fn the_aggregation_nodes_inside_switches_are_not_hosts() {
    let mut tree = fat_tree(3, 4, 4);
    let switches: Vec<_> = tree.switches().map(|it| (it.name.clone(), it.guid)).collect();
    for (switch, _) in &switches {
        let inside = tree.add_host();
        tree.node_mut(&inside).device_id = 0xcf09;
        tree.connect((switch, 8), (&inside, 1));
    }
    let roots: String = switches[..3].iter().map(|(_, guid)| format!("{guid:#018x}\n")).collect();
    for engine in [&["-R", "updn", "-a", "roots"][..], &["-R", "minhop"]] {
        let fabric = Fabric::start(tree.clone());
        let _opensm = OpenSm::on(&fabric, "node0000").file("roots", &roots).args(engine).start();
        let audit = report(&fabric, "node0003", &["audit"], 0);
        assert_eq!(audit["routes"]["working"], 16 * 15);
    }
}

#[test]
fn a_fabric_that_never_had_an_sm_says_what_was_skipped() {
    let text = run(&Fabric::default(), "node0003", &["audit"]);
    assert_eq!(text.code, 2);
    for line in [
        "CRITICAL IBSmDown",
        "... and 14 more IBLinkStuckInit",
        "SKIPPED routes",
        "SKIPPED credit loops",
        "SKIPPED counters",
    ] {
        assert!(text.stdout.contains(line), "{line} in {}", text.stdout);
    }
}

#[test]
fn a_saturated_counter_is_only_information() {
    let fabric = Fabric::default();
    let _master = OpenSm::on(&fabric, "node0000").priority(9).start();
    let _standby = OpenSm::on(&fabric, "node0015").start_standby();
    fabric.set_counter("leaf02", 5, "PortCounters.SymbolErrorCounter", 65535);
    let audit = report(&fabric, "node0003", &["audit"], 0);
    assert_eq!(blamed(&audit, "IBCounterSaturated"), ["leaf02[5]"]);
    assert_eq!(each(&audit["sms"], "state"), ["master", "standby"]);
}

#[test]
fn two_masters_are_a_split_brain() {
    let fabric = Fabric::start(fat_tree(1, 2, 2));
    fabric.unlink("spine00", 2);
    let deaf =
        |host| OpenSm::on(&fabric, host).config("sweep_interval 0\nsweep_on_trap FALSE").start();
    let _masters = ["node0000", "node0002"].map(deaf);
    fabric.relink("spine00", 2);
    let audit = report(&fabric, "node0001", &["audit"], 2);
    assert_eq!(blamed(&audit, "IBSmSplitBrain"), ["node0000 mlx5_0[1]", "node0002 mlx5_0[1]"]);
    let summaries = each(&audit["findings"], "summary");
    assert!(summaries.iter().any(|it| it.starts_with("2 ports share LID 1:")), "{summaries:?}");
}

#[test]
fn a_table_that_cannot_be_read_does_not_pass_for_healthy() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    fabric.refuse_forwarding_table("spine01");
    let audit = report(&fabric, "node0003", &["audit"], 1);
    assert_eq!(blamed(&audit, "IBMadTimeouts"), ["spine01"]);
    assert_eq!(each(&audit["skipped"], "check"), ["routes", "credit loops"]);
    assert_eq!((&audit["routes"]["broken"], &audit["routes"]["unknown"]), (&0.into(), &96.into()));
}

/// Gives `ibdmchk` OpenSM's dumps, and with `lanes` the SA's service levels and the lane maps.
fn ibdmchk_finds_a_loop(opensm: &OpenSm, lanes: bool) -> bool {
    let fabric = opensm.fabric();
    let file = |name| opensm.dir().join(name).to_str().unwrap().to_owned();
    let mut args = vec!["-s".into(), file("opensm-subnet.lst"), "-f".into(), file("opensm.fdbs")];
    args.extend(["-m".into(), file("opensm.mcfdbs")]);
    if lanes {
        fs::write(file("levels"), service_levels(fabric)).unwrap();
        let dump = fs::read_to_string(file("opensm-sl2vl.dump")).unwrap();
        fs::write(file("lanes"), lane_maps(&dump)).unwrap();
        args.extend(["-c".into(), file("levels"), "-d".into(), file("lanes")]);
    }
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    let text = fabric.try_run("node0001", "ibdmchk", &args).unwrap_or_else(|text| text);
    let found = text.contains("credit loops in routing");
    assert!(found != text.contains("no credit loops found"), "{text}");
    found
}

fn service_levels(fabric: &Fabric) -> String {
    let hosts: Vec<_> =
        fabric.topology().hosts().map(|it| (it.guid, fabric.lid_of(&it.name))).collect();
    let mut text = String::new();
    for (guid, from) in &hosts {
        for (_, to) in &hosts {
            let record =
                fabric.run("node0001", "saquery", &["--src-to-dst", &format!("{from}:{to}")]);
            let level = record.lines().find_map(|line| line.trim().strip_prefix("sl."));
            let level = u8::from_str_radix(level.unwrap().split_once("0x").unwrap().1, 16).unwrap();
            writeln!(text, "{guid:#018x} {to} {level}").unwrap();
        }
    }
    text
}

fn lane_maps(dump: &str) -> String {
    let (mut text, mut switch) = (String::new(), None);
    for line in dump.lines().filter(|line| !line.starts_with('#')) {
        let words: Vec<_> = line.split([' ', ',']).filter(|word| !word.is_empty()).collect();
        match (&words[..], switch) {
            (["Switch", guid, ..], _) => switch = Some(*guid),
            ([entry, exit, ":", lanes @ ..], Some(guid)) => {
                let lanes: Vec<u8> = lanes.iter().map(|lane| lane.parse().unwrap()).collect();
                let bytes = lanes.chunks(2).map(|two| format!(" 0x{:x}{:x}", two[0], two[1]));
                writeln!(text, "{guid} {entry} {exit}{}", bytes.collect::<String>()).unwrap();
            }
            _ => switch = None,
        }
    }
    text
}

fn torus_under(engine: &[&str]) -> OpenSm {
    let fabric = Fabric::start(torus(7, 3));
    let root = format!("{:#018x}\n", fabric.node("sw0-0").guid);
    let opensm = OpenSm::on(&fabric, "node0000")
        .file("roots", &root)
        .config("sweep_interval 0\nforce_log_flush TRUE");
    let opensm = opensm.args(["-D", "0x43"]).args(engine).start();
    wait_until("OpenSM's dumps", PATIENCE, || opensm.log().contains("SUBNET UP"));
    opensm
}

#[test]
fn a_torus_under_minhop_has_a_credit_loop() {
    let opensm = torus_under(&["-R", "minhop"]);
    assert!(ibdmchk_finds_a_loop(&opensm, false));
    let audit = report(opensm.fabric(), "node0005", &["audit"], 2);
    assert_eq!(each(&audit["findings"], "name"), ["IBCreditLoop"]);
    let summary = audit["findings"][0]["summary"].as_str().unwrap();
    let cycle: Vec<_> = summary.split_once(": ").unwrap().1.split(" -> ").collect();
    assert!(cycle.len() > 4 && cycle.first() == cycle.last(), "{summary}");
    for step in cycle.windows(2) {
        let (switch, port) = step[0].trim_end_matches(']').split_once('[').unwrap();
        let (next, _) = &opensm.fabric().node(switch).links[&port.parse().unwrap()];
        assert!(step[1].starts_with(next), "{summary}");
    }
}

#[test]
fn a_torus_under_updn_has_none_and_the_sa_is_not_asked() {
    let opensm = torus_under(&["-R", "updn", "-a", "roots"]);
    assert!(!ibdmchk_finds_a_loop(&opensm, false));
    let audit = report(opensm.fabric(), "node0005", &["audit"], 0);
    assert_eq!((&audit["credit_loops"], &audit["sa_requests"]), (&"none".into(), &0.into()));
}

#[test]
fn a_torus_under_torus_2qos_has_none_and_without_its_sm_cannot_be_judged() {
    let opensm = torus_under(&["-Q", "-R", "torus-2QoS"]);
    assert!(ibdmchk_finds_a_loop(&opensm, false) && !ibdmchk_finds_a_loop(&opensm, true));
    let audit = report(opensm.fabric(), "node0005", &["audit"], 0);
    assert_eq!(audit["credit_loops"], "none");
    assert!((1..=21 * 20).contains(&audit["sa_requests"].as_u64().unwrap()), "{audit}");

    opensm.signal(Signal::SIGSTOP);
    let audit = report(opensm.fabric(), "node0005", &["audit"], 2);
    assert_eq!(each(&audit["findings"], "name"), ["IBSmDown"]);
    assert_eq!(audit["credit_loops"], "cannot_tell");
}
