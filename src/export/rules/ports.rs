//! Alerts about ports and links. A node's own ports are judged from their metrics. A link between
//! switches takes the topology to make its two ends one alert, so that comes from the findings.

use super::{
    agents::AGENT,
    file::Group,
    history,
    promql::{PORT, Span, finding, port_finding},
};
use crate::{
    checks::{Name, Thresholds, evidence::link::LinkKind, link_errors::PHYSICAL_ERRORS},
    config::Config,
    model::Counter,
    schema::Period,
};

const STATE: &str = "infiniband_port_state_id";
/// Of the counters that the rules judge, the few at their maximum, so that the many are read once.
const SATURATED: &str = "port:infiniband_saturated:one";
const NOT_ETHERNET: &str =
    "unless on (instance, device, port) infiniband_port_info{link_layer=\"Ethernet\"}";

pub fn add(group: &mut Group, surveys: &mut Group, config: &Config) {
    let thresholds = &config.thresholds;
    let active_rate = format!(
        "max by ({PORT}) (\n  infiniband_port_rate_bytes_per_second and {STATE} == 4\n  {NOT_ETHERNET}\n)"
    );
    let rate = history::record(group, history::PORT_RATE, &active_rate);
    let best_rate = history::highest(surveys, history::PORT_RATE);
    down(group, surveys, config, &best_rate);
    let wanted = config.expect.rate.map_or(best_rate, |gigabits| format!("{gigabits} * 1e9 / 8"));
    let excused = match config.expect.rate {
        None => "\nunless on (instance, device, port) infiniband_phy_limited_by_cable",
        Some(_) => "",
    };
    group
        .alert(Name::LinkDegraded)
        .when(format!("{rate} < {wanted}{excused}"))
        .when(finding(Name::LinkDegraded))
        .lasting(*thresholds.link_degraded.duration);
    group
        .alert(Name::LinkStuckInit)
        .when(format!(
            "max by ({PORT}) (\n  {STATE} > 1 < 4 and infiniband_port_physical_state_id == 5\n)"
        ))
        .when(finding(Name::LinkStuckInit))
        .lasting(*thresholds.link_stuck_init.duration);
    counters(group, surveys, thresholds);
}

/// Going by the node's count too keeps a renamed device from being missed for two weeks.
fn down(group: &mut Group, surveys: &mut Group, config: &Config, best_rate: &str) {
    let count = format!(
        "count by (instance) (\n  {STATE} > 1\n  {NOT_ETHERNET}\n)\n\
         or 0 * count by (instance) (ibvigil_build_info)"
    );
    let up = history::record(group, history::PORTS_UP, &count);
    let most_up = history::highest(surveys, history::PORTS_UP);
    let wanted = config.expect.active_ports.map_or(most_up, |expected| expected.to_string());
    let short = format!("and on (instance) {up} < {wanted}");
    // Down or gone. A port is remembered under each name that its fabric has had.
    let lost = format!(
        "{best_rate} and on ({PORT}) {STATE} <= 1\n\
         or {best_rate} unless on (instance, device, port) {STATE}"
    );
    let lost = group.record("port:infiniband_lost_rate_bytes_per_second:highest", &lost);
    let name = Name::PortDown;
    let alert = group.alert(name).lasting(*config.thresholds.port_down.duration);
    alert.when(format!("{lost}\n{short}")).when(port_finding(name));
    // With no port to name, the alert is about the node.
    let mut node = format!("ibvigil_finding{{name=\"{name}\", port=\"\"}}");
    if config.expect.active_ports.is_some() {
        node += &format!("\n  or {AGENT} {short}");
    }
    alert
        .when(format!("max by (fabric, instance) (\n  {node}\n)\nunless on (instance) {lost}"))
        .when(format!(
            "max by (fabric, guid, port) (ibvigil_finding{{name=\"{name}\", guid!=\"\"}})"
        ));
}

/// Exact, and after a reset what has been counted since.
fn rise(stem: &str, window: Period) -> String {
    let counter = format!("infiniband_port_{stem}_total");
    format!("{counter}\n  - min_over_time({counter}[{}])", Span(*window))
}

/// A link that goes down or comes up makes errors and discards, and is not at fault for them.
/// A reboot shows only in the counters' reset, since the agent starts after the link.
fn undisturbed(window: Period) -> String {
    let span = Span(*window);
    format!(
        "unless on (instance, device, port) (\n  min_over_time({STATE}[{span}]) < 4\n  \
         or changes(infiniband_port_link_downed_total[{span}]) > 0\n  \
         or resets(infiniband_port_transmit_packets_total[{span}]) > 0\n)"
    )
}

/// A counter that rises to its maximum while the alert fires keeps it firing until it is reset. The
/// record remembers that, also through a restart of the agent. The port must have been
/// scraped before, or a counter that has long been stuck would look new.
fn stuck_while_firing(group: &mut Group, name: Name, counters: &[Counter]) -> String {
    let saturated = of_counters(SATURATED, counters);
    let record =
        &format!("port:infiniband_stuck_during_{}:bool", name.as_str()[2..].to_lowercase());
    let expr = format!(
        "\
{saturated}
and (
  last_over_time({record}[10m])
  or ({saturated} unless {saturated} offset 5m)
    and on ({PORT}) ALERTS{{alertname=\"{name}\"}}
    and on ({PORT}) {STATE} offset 8m
)"
    );
    group.record(record, &expr);
    format!("max by ({PORT}) ({record})")
}

fn counters(group: &mut Group, surveys: &mut Group, thresholds: &Thresholds) {
    let Thresholds { link_flapping, link_errors, congestion, .. } = thresholds;
    let errors = format!("port:infiniband_physical_errors:increase{}", Span(*link_errors.window));
    for stem in PHYSICAL_ERRORS.map(|counter| counter.spec().stem) {
        let expr = format!("{} > 0", rise(stem, link_errors.window));
        surveys.record_labelled(&errors, ("counter", stem), &expr);
    }
    let downs = rise("link_downed", link_flapping.window);
    let congested = format!(
        "max by ({PORT}) (\n  {} >= {}\n  or rate(infiniband_port_transmit_wait_total[{}]) >= {}\n)\n{}",
        rise("transmit_discards", congestion.window),
        congestion.discards,
        Span(*congestion.window),
        congestion.wait_ticks_per_second,
        undisturbed(congestion.window),
    );
    let own_limits = link_errors.by_counter().map(|(counter, limit)| {
        let stem = counter.spec().stem;
        format!("\n  or sum by ({PORT}) ({errors}{{counter=\"{stem}\"}}) >= {limit}")
    });
    let erring = format!(
        "(\n  sum by ({PORT}) ({errors}) >= {}{}\n)\n{}",
        link_errors.count,
        own_limits.concat(),
        undisturbed(link_errors.window)
    );
    let flapping =
        format!("max by ({PORT}) (\n  {downs}\n) >= {}", link_flapping.downs(LinkKind::Local));
    let alerts = [
        (Name::LinkFlapping, "flapping", flapping, &[Counter::LinkDowned][..]),
        (Name::LinkErrors, "erring", erring, &PHYSICAL_ERRORS),
        (Name::Congestion, "congested", congested, &[Counter::TransmitDiscards]),
    ];
    let judged = alerts.each_ref().map(|(.., counters)| *counters).concat();
    surveys.record(SATURATED, &(of_counters("infiniband_port_saturated", &judged) + " == 1"));
    for (name, what, condition, counters) in alerts {
        let over_the_limit = surveys.record(&format!("port:infiniband_{what}:count"), &condition);
        let stuck = stuck_while_firing(surveys, name, counters);
        group
            .alert(name)
            .reading(surveys)
            .when(over_the_limit)
            .when(stuck)
            .when(port_finding(name))
            .when(finding(name));
    }
    group
        .alert(Name::CounterSaturated)
        .when(format!("max by ({PORT}) ({SATURATED})"))
        .when(port_finding(Name::CounterSaturated))
        .when(finding(Name::CounterSaturated));
}

fn of_counters(series: &str, counters: &[Counter]) -> String {
    let stems: Vec<_> = counters.iter().map(|counter| counter.spec().stem).collect();
    format!("{series}{{counter=~\"{}\"}}", stems.join("|"))
}
