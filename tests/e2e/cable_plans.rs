//! `audit --against`, and the plan to which an agent holds its fabric.

use std::{collections::BTreeSet, fs};

use crate::{
    fabric_view::{each, list, report, run},
    lab::*,
    paging_site::HARDWARE,
    support::*,
};

/// From the lab's own description, so that the plan owes nothing to ibvigil.
fn cables(topology: &Topology) -> Vec<(String, u8, String, u8)> {
    let leaves = topology.switches().filter(|it| it.name.starts_with("leaf"));
    let of_a_leaf = |leaf: &Node| {
        let cable = |(port, (peer, far)): (&u8, &(String, u8))| {
            (leaf.name.clone(), *port, peer.clone(), *far)
        };
        Vec::from_iter(leaf.links.iter().map(cable))
    };
    leaves.flat_map(of_a_leaf).collect()
}

fn as_csv<'a>(cables: impl IntoIterator<Item = &'a (String, u8, String, u8)>) -> String {
    let rows = cables.into_iter().map(|(a, p, b, q)| format!("{a},{p},{b},{q}\n"));
    format!("from_device,from_port,to_device,to_port\n{}", String::from_iter(rows))
}

fn swap_the_uplinks_of_leaf02(fabric: &Fabric, ports: [u8; 2]) {
    fabric.unlink("leaf02", 5);
    fabric.unlink("leaf02", 6);
    fabric.link(("leaf02", ports[0]), ("spine00", 3));
    fabric.link(("leaf02", ports[1]), ("spine01", 3));
}

#[test]
fn every_kind_of_plan_tells_the_same_faults_and_a_partial_one_only_its_own() {
    let planned = cables(&Topology::default());
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let save = |name: &str, text: &str| write_file(fabric.dir(), name, text).display().to_string();
    let as_ndt = |(a, p, b, q): &(String, u8, String, u8)| {
        let far = if b.starts_with("node") { format!("{b} mlx5_0") } else { format!("Port {q}") };
        format!("{},Port {p},{},{far},Data\r\n", a.to_uppercase(), b.to_uppercase())
    };
    let ndt = String::from_iter(planned.iter().map(as_ndt));
    let plans = [
        save("plain.csv", &as_csv(&planned)),
        save("excel.csv", &format!("\u{feff}Hall 2\n\n{}", as_csv(&planned).replace(',', ";"))),
        save("ufm.ndt", &format!("#StartDevice,StartPort,EndDevice,EndPort,LinkType\r\n{ndt}")),
        save("stock.txt", &fabric.run("node0001", "ibnetdiscover", &[])),
        save("own.csv", &run(&fabric, "node0001", &["links", "--format", "csv"]).stdout),
    ];
    let against =
        |plan: &str, code| report(&fabric, "node0001", &["audit", "--against", plan], code);
    for plan in &plans {
        let plan = &against(plan, 0)["plan"];
        assert!(plan["planned"] == 24 && plan["as_planned"] == 24, "{plan}");
    }

    swap_the_uplinks_of_leaf02(&fabric, [6, 5]);
    fabric.unlink("leaf01", 2);
    fabric.link(("leaf01", 8), ("node0005", 1));
    fabric.unlink("leaf03", 6);
    fabric.link(("leaf00", 7), ("spine00", 8));
    wait_until("the SM to route the new cables", PATIENCE, || {
        let args = ["audit", "--against", &plans[0]];
        let said = run(&fabric, "node0001", &args).stdout;
        said.contains("20 of 24 as planned") && !said.contains("IBRoute") && !said.contains("Init")
    });
    for plan in &plans {
        let differences = &against(plan, 1)["plan"]["differences"];
        assert_eq!(each(differences, "kind"), ["swapped", "moved", "missing", "extra"], "{plan}");
        let cures = [
            "Swap the cables in leaf02[5] and leaf02[6].",
            "Move the cable in leaf01[8] to leaf01[2].",
        ];
        assert_eq!(each(differences, "cure")[..2], cures, "{plan}");
    }

    let rack = |leaf: &str| save("rack.csv", &as_csv(planned.iter().filter(|it| it.0 == leaf)));
    let part = &against(&rack("leaf02"), 1)["plan"];
    assert!(each(&part["differences"], "kind") == ["swapped"] && part["outside"] == 18, "{part}");
    let foreign = save("foreign.csv", "sw1,1,sw2,1\n");
    assert!(against(&foreign, 3)["skipped"].to_string().contains("none of its devices"));

    let remarks = report(&fabric, "node0001", &["audit"], 0)["remarks"].clone();
    let is_about_leaf03 = |it: &str| it.starts_with("leaf03") && it.contains("no cable to spine01");
    assert!(list(&remarks).iter().any(|it| is_about_leaf03(it.as_str().unwrap())), "{remarks}");
}

#[test]
fn an_agent_holds_the_fabric_to_its_plan_through_a_restart_and_a_slip_in_the_file() {
    let planned = as_csv(&cables(&Topology::default()));
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    // It is wrong from the start, so only the plan can tell.
    swap_the_uplinks_of_leaf02(&fabric, [6, 5]);
    let plan = write_file(fabric.dir(), "plan.csv", &planned);
    let key = format!("fabrics.default.plan = {plan:?}");
    let agent = Agent::on(&fabric, "node0001").arg("--fabric").config(&key);
    let mut agent = agent.config(HARDWARE).eager();
    let swap = |agent: &Agent| {
        let finding = wait_for("the swap", PATIENCE, || agent.finding("IBCablingChanged"));
        let cure = "Swap the cables in leaf02[5] and leaf02[6].";
        assert!(finding.to_string().contains(cure), "{finding}");
    };
    swap(&agent);
    agent.restart();
    agent.wait_until_ready();
    agent.wait_for_rounds("fabric", 2);
    swap(&agent);

    fs::write(&plan, "").unwrap();
    agent.wait_until_it_says("plan is not fully used");
    swap(&agent);
    fs::write(&plan, planned).unwrap();
    swap_the_uplinks_of_leaf02(&fabric, [5, 6]);
    let names = || BTreeSet::from_iter(agent.findings().iter().map(|it| it["name"].to_string()));
    wait_until("the finding to end", PATIENCE, || !names().contains("\"IBCablingChanged\""));
}
