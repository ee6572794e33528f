//! What the rules cost a Prometheus that has 10,000 nodes, beside the first release's rules.

use std::{collections::BTreeMap, process::Command};

use crate::{lab::*, measure::*, node::COMPUTE_NODE, remote_write::*};

const FIRST_RELEASE: &str = "625844e";
const NODES: usize = 10_000;
const MINUTE: i64 = 60_000;
/// The longest interval of a group but the hour.
const ROUND_MINUTES: u64 = 3;
/// A garbage collection comes about once a minute and takes a third of the time, so in one round a
/// collection more or less would decide the result.
const TURN_MINUTES: u64 = 2 * ROUND_MINUTES;
/// The series of the longest window, an hour, and the labels that each keeps.
const REMEMBERED: [(&str, &str); 4] = [
    ("port:infiniband_active_rate_bytes_per_second", "fabric instance device port"),
    ("instance:infiniband_ports_up", "instance"),
    ("instance:ibvigil_seen_timestamp_seconds", "fabric job instance"),
    ("port:infiniband_guid_seen_timestamp_seconds", "instance device port guid"),
];

/// A real scrape of the SM's host, and one of a compute node.
fn scrapes() -> [Vec<Series>; 2] {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let compute_node = Agent::on(&fabric, "node0005").config(COMPUTE_NODE);
    let [sm_host, mut node] = [Agent::beside(&opensm), compute_node].map(|agent| {
        let agent = agent.flag("--poll.interval", "200ms").start();
        agent.wait_until_ready();
        let mut all = wait_for("an answer from the SA", PATIENCE, || {
            let metrics = agent.metrics();
            (metrics.sum("infiniband_sa_up", &[]) == 1.0).then_some(metrics.all)
        });
        all.push(Series { name: "up".into(), labels: BTreeMap::new(), value: 1.0 });
        all
    });
    // In the lab, every node sees OpenSM's process, since all of them share one machine.
    node.retain(|it| !it.name.starts_with("opensm_process_"));
    [sm_host, node]
}

/// Writes one series of each of these nodes.
fn write_nodes(
    writer: &mut RemoteWriter<'_>,
    nodes: std::ops::Range<usize>,
    template: &BTreeMap<&str, &str>,
    samples: &Samples,
) {
    for node in nodes {
        let (instance, guid) = (format!("node{node:04}:9315"), format!("{node:#018x}"));
        let (url, mut labels) = (format!("http://{instance}"), template.clone());
        let is_of_the_sm = template["__name__"].starts_with("infiniband_sm_");
        for (name, own) in [("instance", &instance), ("url", &url), ("guid", &guid)] {
            if labels.contains_key(name) && !(is_of_the_sm && name == "guid") {
                labels.insert(name, own);
            }
        }
        writer.write(&labels, samples);
    }
}

/// Gives every series that a rule reads a sample every 30 s, from half an hour ago until the end of
/// the measurement. Half an hour is the mean age of the chunk that Prometheus has to decode.
fn fill(prometheus: &Prometheus, rules: &str) {
    let ([sm_host, node], mut writer) = (scrapes(), RemoteWriter::to(prometheus));
    let now = jiff::Timestamp::now().as_millisecond();
    let value_of = |name| node.iter().find(|it| it.name == name).expect("a node's series");
    let port = value_of("infiniband_port_rate_bytes_per_second");
    for (index, (name, kept)) in REMEMBERED.into_iter().enumerate() {
        let value = |time: i64| [port.value, 1.0].get(index).copied().unwrap_or(time as f64 / 1e3);
        let at = |ago: i64| (now - ago * MINUTE, value(now - ago * MINUTE));
        let known = |label| match label {
            "job" => "ibvigil",
            label => port.label(label),
        };
        let labels = BTreeMap::from_iter(kept.split(' ').map(|label| (label, known(label))));
        for (suffix, span, samples) in [
            ("now", None, Samples::new((1..60).rev().map(at))),
            ("max2w", Some(("span", "2w")), Samples::new([58, 57, 56].map(at))),
        ] {
            let (name, mut labels) = (format!("{name}:{suffix}"), labels.clone());
            labels.extend([("__name__", &*name)].into_iter().chain(span));
            write_nodes(&mut writer, 0..NODES, &labels, &samples);
        }
    }
    writer.flush();
    for (nodes, scrape) in [(0..1, &sm_host), (1..NODES, &node)] {
        for series in scrape.iter().filter(|it| rules.contains(&it.name)) {
            let rises = ["_bytes_total", "_packets_total", "_wait_total"];
            let is_traffic = rises.iter().any(|it| series.name.ends_with(it));
            let mut value = series.value;
            let samples = Samples::new((-60..36).map(|scrape| {
                value += if is_traffic { f64::from(fastrand::u32(..1 << 28)) } else { 0.0 };
                (now + scrape * MINUTE / 2, value)
            }));
            let own = series.labels.iter().map(|(name, value)| (&**name, &**value));
            let target = [("__name__", &*series.name), ("job", "ibvigil"), ("instance", "")];
            write_nodes(&mut writer, nodes.clone(), &own.chain(target).collect(), &samples);
        }
    }
    writer.flush();
}

/// The CPU seconds that a minute takes, once these rules have replaced the others.
fn cost_of(prometheus: &Prometheus, rules: &str, minutes: u64) -> f64 {
    prometheus.replace_rules(rules);
    std::thread::sleep(secs(5));
    let before = cpu_seconds(prometheus.pid());
    std::thread::sleep(secs(60 * minutes));
    let cost = (cpu_seconds(prometheus.pid()) - before) / minutes as f64;
    let own = Metrics::parse(&http_get(&prometheus.url("/metrics")).expect("its metrics").1);
    assert_eq!(own.sum("prometheus_rule_evaluation_failures_total", &[]), 0.0);
    assert_eq!(own.sum("prometheus_rule_group_iterations_missed_total", &[]), 0.0);
    assert_eq!(prometheus.query("fabric:ibvigil_agents:count")[0].value, NODES as f64);
    assert_eq!(prometheus.alerts(), [] as [serde_json::Value; 0]);
    cost
}

pub fn cost() {
    let file = format!("{FIRST_RELEASE}:alerts/ibvigil.rules.yml");
    let old = stdout_of(Command::new("git").current_dir(checkout()).args(["show", &file]));
    let new = rules_for("");
    let prometheus = Prometheus::builder().rules("groups: []").flag(RECEIVER).start();
    fill(&prometheus, &(old.clone() + &new));
    // The first round makes the series.
    cost_of(&prometheus, &new, ROUND_MINUTES);
    let [ours, theirs] = [&new, &old].map(|rules| cost_of(&prometheus, rules, TURN_MINUTES));
    let work = "Prometheus's CPU time for a minute of the rules, with 10,000 nodes";
    compare_for(work, "s", ours, (&format!("the rules of {FIRST_RELEASE}"), theirs), 2.0);
}
