//! Which error rates make a finding.

use super::*;

/// Spreads the rates over a fabric as a public table of 30,458 ports has them. Its tail is kept
/// whole: 12 ports over 1e-11, 5 more over 5e-12, and one with symbol errors. Returns the findings
/// that are due.
fn spread_rates(bench: &Bench) -> Vec<String> {
    let over =
        [1.2, 1.3, 1.5, 2.0, 2.0, 3.0, 4.0, 6.0, 10.0, 20.0, 70.0, 300.0].map(|it| it * 1e-11);
    let under = [9e-12, 8e-12, 7e-12, 6e-12, 6e-12, 2e-12, 1e-12, 3e-13, 1e-13, 2e-14];
    let rates = |raw, effective, symbol| BitErrors { raw, effective, symbol };
    let mut tail = (over.map(|effective| (rates(2e-6, effective, 0.0), true)).into_iter())
        .chain([(rates(1e-7, 1e-12, 1e-13), true)])
        .chain(under.map(|effective| (rates(1e-6, effective, 0.0), false)))
        .chain([1e-5, 4e-5, 1e-4].map(|raw| (rates(raw, 0.0, 0.0), false)));

    let topology = bench.fabric.topology();
    let leaves = topology.switches().filter(|it| it.name.starts_with("leaf"));
    let links = leaves.flat_map(|leaf| {
        leaf.links.iter().map(move |(port, peer)| [(leaf, *port), (topology.node(&peer.0), peer.1)])
    });
    let mut due = Vec::new();
    for (number, ends) in links.enumerate() {
        let set = |(node, port): (&Node, u8), rates| {
            bench.nvidia.port(&node.name, port, |port| port.has_always_had(rates));
        };
        let raw = [1e-10, 2e-9, 3e-8][number % 3];
        set(ends[0], rates(raw, 0.0, 0.0));
        set(ends[1], rates(raw, 2e-15, 0.0));
        let Some((rates, is_bad)) = tail.next() else { continue };
        set(ends[number / 2 % 2], rates);
        if is_bad {
            let mut names = ends.map(|(node, port)| format!("{}[{port}]", node.description));
            names.sort();
            due.push(format!("IBLinkBitErrors: {}", names.join(", ")));
        }
    }
    assert!(tail.next().is_none() && due.len() == 13);
    due.sort();
    due
}

#[test]
fn of_a_real_spread_only_the_tail_is_found_through_a_clear_and_a_restart() {
    let bench = Bench::start(fat_tree(2, 6, 4).made_by_nvidia());
    let due = spread_rates(&bench);
    assert_eq!(blames(list(&bench.audit(ON, 1)["findings"])), due);

    let agent = Agent::behind(&bench.relay).arg("--fabric").config(ON);
    let mut agent = agent.config("physical.interval = '1s'").start();
    let assert_due = |agent: &Agent| {
        wait_for_blames(agent, &due);
        // Longer than a finding takes to end, and every port is read meanwhile.
        bench.wait_for_visits(("leaf00", 1), 3);
        assert_eq!(blames(&agent.findings()), due);
    };
    assert_due(&agent);
    let every_port = |edit: fn(&mut PhyPort)| {
        for node in &bench.fabric.topology().nodes {
            node.links.keys().for_each(|port| bench.nvidia.port(&node.name, *port, edit));
        }
    };
    every_port(PhyPort::clear);
    assert_due(&agent);
    agent.terminate();
    every_port(|port| port.run_for(secs(30 * 60)));
    agent.restart();
    assert_due(&agent);
    assert_eq!(agent.metrics().sum("infiniband_switch_port_symbol_error_total", &[]), 0.0);
}

#[test]
fn a_compute_node_reads_only_its_own_port_and_its_decay_reaches_the_pager() {
    let bench = Bench::small();
    let agent = Agent::behind(&bench.relay).config(ON).eager();
    let pager = Pager::start();
    let _prometheus = pager.watch(&format!("{ON}\npoll.interval = '1s'"), [&agent]);
    let info = bench.series(&agent, "infiniband_phy_info", (HOST, 1));
    assert_eq!(info[0].label("device"), "mlx5_0");
    assert_eq!(blames(&agent.findings()), [""; 0]);

    let serial = bench.nvidia.port(HOST, 1, |port| {
        port.error_rates = DECAYED;
        port.run_for(secs(15 * 60));
        port.module.serial.clone()
    });
    let page = pager.webhook.wait_for("IBLinkBitErrors", "firing", PATIENCE);
    assert!(page.annotations["summary"].contains("mlx5_0"), "{page:#?}");
    assert_eq!(agent.get("/runbooks/IBLinkBitErrors").0, 200);
    let finding = agent.finding("IBLinkBitErrors").unwrap();
    assert_eq!(finding["culprits"][0]["serial"], serial);
    assert_eq!(agent.metrics().series("infiniband_phy_info").len(), 1);
    let own = bench.nvidia.lid_of(HOST);
    assert!(bench.relay.sent().iter().all(|mad| mad.class() != Mad::NVIDIA || mad.lid == own));
}

#[test]
fn three_symbol_errors_on_hdr_are_found_without_the_registers_unless_a_limit_is_set() {
    let bench = Bench::small();
    let start =
        |config| Agent::on(&bench.fabric, "node0002").arg("--fabric").config(config).eager();
    let (agent, lenient) = (start(""), start("thresholds.link_errors.count = 50"));
    let count = |node, port, errors| {
        bench.fabric.set_counter(node, port, "PortCounters.SymbolErrorCounter", errors);
    };
    [&agent, &lenient].iter().for_each(|it| it.wait_for_rounds("fabric", 2));
    count("leaf00", 3, 2);
    count("leaf01", 3, 3);
    count("leaf01", 4, 60);
    let [few, many] =
        ["IBLinkErrors: leaf01[3], spine00[2]", "IBLinkErrors: leaf01[4], spine01[2]"];
    wait_for_blames(&agent, &[few, many]);
    wait_for_blames(&lenient, &[many]);
}
