//! The whole fabric, beside infiniband-diags.

use std::time::Duration;

use crate::{lab::*, measure::*};

pub const HOST: &str = "node0001";
pub const LONG_WAIT: Duration = Duration::from_mins(10);

/// The times of the next `count` rounds of one of the agent's sources.
pub fn rounds(agent: &Agent, source: &str, count: usize) -> Vec<f64> {
    let mut seen = None;
    let mut next = || {
        wait_for(source, LONG_WAIT, || {
            // Seldom, since a scrape of the whole fabric takes the core that the agent needs.
            std::thread::sleep(secs(3));
            let metrics = own_series(agent);
            let value = |name| metrics.value(name, &[("source", source)]);
            let at = Some(value("ibvigil_source_last_success_timestamp_seconds")?);
            (std::mem::replace(&mut seen, at) != at)
                .then(|| value("ibvigil_source_duration_seconds"))?
        })
    };
    (0..count).map(|_| next()).collect()
}

/// Returns once OpenSM has configured it.
pub fn brought_up(topology: Topology) -> (Fabric, OpenSm) {
    let fabric = Fabric::start(topology);
    let opensm = OpenSm::on(&fabric, "node0000").config("sweep_interval 0").spawn();
    let ready = || fabric.try_run(HOST, "saquery", &["-c"]).is_ok();
    wait_until("the subnet", LONG_WAIT, ready);
    (fabric, opensm)
}

pub fn wait_until_ready(agent: &Agent) {
    wait_until("the agent", LONG_WAIT, || agent.get("/readyz").0 == 200);
}

/// The agent's own series, without the cost of parsing the fabric's.
pub fn own_series(agent: &Agent) -> Metrics {
    let body = agent.get("/metrics").1;
    let own = Vec::from_iter(body.lines().filter(|line| line.starts_with("ibvigil_")));
    Metrics::parse(&own.join("\n"))
}

/// What infiniband_exporter runs at each scrape. `tool` runs one program and returns its time.
pub fn peers_refresh(fabric: &Fabric, tool: impl Fn(&str, &[&str]) -> f64) -> f64 {
    let perfquery = |switch: &Node| {
        let ports: Vec<_> = switch.links.keys().map(u8::to_string).collect();
        tool("perfquery", &["-l", "-x", "-G", &format!("{:#x}", switch.guid), &ports.join(",")])
    };
    tool("ibnetdiscover", &[]) + fabric.topology().switches().map(perfquery).sum::<f64>()
}

pub const PEER: &str = "`ibnetdiscover`, and `perfquery` per switch";

pub fn usual_tree() -> Topology {
    fat_tree(32, 64, 32)
}

/// Ten times the hosts and the links.
pub fn large_tree() -> Topology {
    fat_tree(126, 160, 128)
}

fn measure(topology: Topology, repeats: usize) {
    let (fabric, opensm) = brought_up(topology);
    let switches: Vec<_> = fabric.topology().switches().collect();
    let size =
        format!("{} switches and {} hosts", switches.len(), fabric.topology().hosts().count());
    let tool = |name: &str, args: &[&str]| {
        run(fabric.command(HOST, name).current_dir(fabric.dir()).args(args), 0)
    };

    let agent = || {
        Agent::on(&fabric, HOST).arg("--fabric").config("fabric.counter_interval = '4s'").start()
    };
    let [discovery, ibnetdiscover] = in_turns(
        repeats,
        || rounds(&agent(), "discovery", 1)[0],
        || tool("ibnetdiscover", &["-o", "2"]),
    );
    compare(&format!("Discovery of {size}"), "s", discovery, "`ibnetdiscover -o 2`", ibnetdiscover);

    let agent = agent();
    let refresh = median(rounds(&agent, "fabric", repeats + 1).split_off(1));
    let memory = mebibytes(agent.pid(), "VmHWM:").expect("it runs");
    let cpu = || [agent.pid(), fabric.pid()].map(cpu_seconds);
    let before = cpu();
    std::thread::sleep(secs(20));
    let [ours, simulator] = [0, 1].map(|index| cpu()[index] - before[index]);
    drop(agent);
    let peer = median((0..repeats).map(|_| peers_refresh(&fabric, tool)));
    compare("One refresh of all its counters", "s", refresh, PEER, peer);
    compare("CPU time in 20 s of refreshes", "s", ours, "ibsim, answering them", simulator);
    state("That agent's peak memory, scrapes included", "MiB", memory);

    let guids: Vec<_> = switches.iter().map(|switch| format!("{:#x}", switch.guid)).collect();
    let [audit, ibroute] = in_turns(
        repeats,
        || run(fabric.ibvigil(HOST).current_dir(fabric.dir()).arg("audit"), 0),
        || guids.iter().map(|guid| tool("ibroute", &["-n", "-G", guid])).sum(),
    );
    compare("`audit` of it", "s", audit, "`ibroute -n` per switch", ibroute);
    drop(opensm);
}

pub fn usual() {
    measure(usual_tree(), 9);
}

pub fn large() {
    measure(large_tree(), 1);
}
