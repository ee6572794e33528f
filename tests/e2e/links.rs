//! `ibvigil links`: where things are plugged in, and which cables are the worst.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use crate::{fabric_view::list, lab::*, paging_site::HARDWARE, support::*};

#[test]
fn every_link_is_listed_in_natural_order_live_or_from_a_file() {
    let mut topology = fat_tree(2, 11, 1);
    topology.node_mut("leaf02").description = "leaf2".into();
    let fabric = Fabric::start(topology);
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let links = |args: &[&str]| outcome(fabric.ibvigil("node0001").arg("links").args(args));
    fabric.unlink("leaf05", 2);
    fabric.set_counter("node0009", 1, "PortCounters.SymbolErrorCounter", 1800);

    let all: Value = serde_json::from_str(&links(&["--format", "json"]).0).unwrap();
    let end = |it: &Value| format!("{} {}", it["name"].as_str().unwrap(), it["port"]);
    let cables =
        list(&all["links"]).iter().map(|it| BTreeSet::from_iter(list(&it["ends"]).iter().map(end)));
    let line = Regex::new(
        r#"(?m)^0x\w+ "([^"]+)" +\d+ +(\d+)\[.*Active.*==> +0x\w+ +\d+ +(\d+)\[[^"]*"([^"]+)""#,
    )
    .unwrap();
    let stock = fabric.run("node0001", "iblinkinfo", &["--line"]);
    let stock = line.captures_iter(&stock).map(|it| {
        [&it[1], &it[4]]
            .into_iter()
            .zip([&it[2], &it[3]])
            .map(|(name, port)| format!("{} {port}", name.trim()))
            .collect::<BTreeSet<_>>()
    });
    let stock = BTreeSet::from_iter(stock);
    assert!(
        stock.len() == 32 && stock == cables.filter(|it| it.len() == 2).collect(),
        "{stock:?} {all}"
    );

    let (said, code) = links(&[]);
    let order = r"(?s)\nleaf01\[3\].*\nleaf2\[1\].*\nleaf03\[1\].*\nleaf05\[2\] +\? +Down.*\nleaf10\[1\].*32 links";
    assert!(code == 0 && Regex::new(order).unwrap().is_match(&said), "{said}");
    let plugged_in = Regex::new(
        r"\nnode0009 mlx5_0\[1\] +leaf09\[1\] +Active .* had 1800 errors\n\n1 link\. 1 had trouble",
    )
    .unwrap();
    assert!(plugged_in.is_match(&links(&["NODE0009"]).0));
    assert!(links(&["--worst", "1"]).0.contains("node0009 mlx5_0[1]"));
    assert_eq!(links(&["node0099"]).1, 3);

    let saved =
        write_file(fabric.dir(), "fabric.txt", &fabric.run("node0001", "ibnetdiscover", &[]));
    let from_the_file =
        |more: &[&str]| outcome(ibvigil().args(["links", "--input"]).arg(&saved).args(more));
    assert!(from_the_file(&["node0009"]).0.contains("leaf09[1]  Up"));
    let (said, code) = from_the_file(&["--worst", "3"]);
    assert!(code == 3 && said.contains("has no counters"), "{said}");
    let plan = write_file(
        fabric.dir(),
        "plan.csv",
        &stdout_of(fabric.ibvigil("node0001").args(["links", "--format", "csv"])),
    );
    assert!(read_text(&plan).contains("\nleaf09,1,node0009 mlx5_0,1,"));
}

#[test]
fn an_agent_lists_a_link_as_it_is_now_while_its_next_discovery_is_far_off() {
    let fabric = Fabric::start(fat_tree(2, 3, 2));
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let slow_discoveries = "[fabric]\ndiscovery_gap = '10m'\ncounter_interval = '1s'";
    let agent = Agent::beside(&opensm).arg("--fabric").config(slow_discoveries).start();
    agent.wait_until_ready();
    let shows = |link: &str, state: &str| {
        let row = Regex::new(&format!(r"(?m)\] +{state}$")).unwrap();
        wait_until(state, PATIENCE, || {
            let mut links = ibvigil();
            row.is_match(
                &outcome(
                    links.args(["links", link, "--agent", &agent.address()]).arg("--since=1h"),
                )
                .0,
            )
        });
    };
    for (switch, port) in [("leaf01", 4), ("leaf02", 1)] {
        let link = format!("{switch}[{port}]");
        shows(&link, r"Active +\d+ Gb/s.*");
        fabric.unlink(switch, port);
        shows(&link, "Down");
        fabric.relink(switch, port);
        shows(&link, r"Active +\d+ Gb/s.*");
    }
}

#[test]
fn the_worst_cables_of_a_week_leave_out_reboots_and_maintenance() {
    let fabric = Fabric::start(fat_tree(2, 3, 2).made_by_nvidia());
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let relay = Relay::on(&fabric, "node0001");
    let nvidia = relay.play_nvidia();
    nvidia.both_ends("leaf01", 3, |port| port.module.serial = "MT2300FT00013".into());
    let agent = Agent::behind(&relay).arg("--fabric").config("physical.enabled = true");
    let mut agent = agent.config(HARDWARE).eager();
    let ask = |agent: &Agent, args: &[&str]| {
        outcome(ibvigil().args(["links", "--since", "7d", "--agent", &agent.address()]).args(args))
            .0
    };
    let set = |agent: &Agent, (node, port): (&str, u8), state: &str| {
        if state == "Down" {
            fabric.unlink(node, port)
        } else {
            fabric.relink(node, port)
        }
        wait_until(state, PATIENCE, || ask(agent, &[&format!("{node}[{port}]")]).contains(state));
        agent.wait_for_rounds("discovery", 2);
        agent.wait_for_rounds("fabric", 1);
    };
    let flap = |link| ["Down", "Active"].into_iter().for_each(|state| set(&agent, link, state));
    wait_until("the registers", PATIENCE, || {
        ask(&agent, &["leaf01[3]", "--physical"]).matches("raw BER").count() == 2
    });

    [("leaf01", 3), ("leaf01", 3), ("leaf02", 1)].into_iter().for_each(flap);
    stdout_of(&mut agent.command(&["maintenance", "leaf02[3]", "--for", "1h"]));
    flap(("leaf02", 3));
    stdout_of(&mut agent.command(&["maintenance", "--end"]));
    fabric.set_counter("leaf01", 1, "PortCounters.LinkErrorRecoveryCounter", 2);
    let decayed = BitErrors { raw: 4e-6, effective: 3e-8, symbol: 0.0 };
    nvidia.port("leaf02", 4, |port| port.has_always_had(decayed));
    // Two threads read these, in either order, and what is unread at the restart is not counted.
    wait_until("the bit errors and the retrainings", PATIENCE, || {
        let worst = ask(&agent, &["--worst", "9"]);
        Regex::new(r"had \d+ bit errors").unwrap().is_match(&worst) && worst.contains("retrained")
    });

    agent.restart();
    let worst = wait_for("the ranking", PATIENCE, || {
        Some(ask(&agent, &["--worst", "9"])).filter(|it| it.contains("panel"))
    });
    let ranking = concat!(
        r"\n1\. .*leaf02\[4\].*bit errors.*",
        r"\n2\. +16 +leaf01\[3\] \(panel 1/2/1\) +spine00\[2\] \(panel 1/1/2\) +Active +MT2300FT00013 +went down 2 times",
        r"\n3\. .*node0002.*retrained 2 times\n\n12 links\. 3 had trouble from .*\nUNKNOWN the agent has no record of",
    );
    assert!(Regex::new(ranking).unwrap().is_match(&worst), "{worst}");
    let said = ask(&agent, &["leaf02"]);
    assert!(said.contains("once in reboots") && said.contains("once during maintenance"), "{said}");

    let course: Value =
        serde_json::from_str(&agent.get("/api/v1/link?target=spine00%5B2%5D&since=30d").1).unwrap();
    assert_eq!(
        list(&course["steps"]).iter().map(|it| it["downs"].as_u64().unwrap()).sum::<u64>(),
        2,
        "{course}"
    );
    for (query, words) in [
        ("link?target=leaf01", "Name one"),
        ("links?worst=ten", "such as 10"),
        ("job?hosts=leaf01", "is a switch"),
        ("job", "Give `hosts`"),
    ] {
        let (status, said) = agent.get(&format!("/api/v1/{query}"));
        assert!(status == 400 && said.contains(words), "{query}: {said}");
    }
}
