//! Alerts about the SMs, by the vote of the ports that watch them. A tie does not page: of two
//! nodes, the one that hears nothing may be the one that is cut off.

use super::{
    annotations::{Fallback, NODE},
    file::Group,
    history,
    promql::{Span, finding, held, quoted},
};
use crate::{
    checks::{Name, Thresholds},
    config::Config,
};

pub const SA_UP: &str = "fabric:infiniband_sa_up:avg";
const SM_UP: &str = "fabric:infiniband_sm_up:avg";
const SM_UP_AT_WORST: &str = "fabric:infiniband_sm_up:min_of_subnets";
const SA_UP_AT_WORST: &str = "fabric:infiniband_sa_up:min_of_subnets";
const MASTER_SEEN: &str = "infiniband_sm_info{state=\"master\"}";
const MASTERS: &str = "fabric_guid:infiniband_sm_master:count";

/// Several subnets may share a name, and then each votes on its own master. An SM host, or most of
/// the nodes that see several subnets, must be among the voters: a few may have been cut off before
/// a failover.
fn worst_subnet(answers: &str) -> String {
    const WATCH: &str = "infiniband_sm_watch_info";
    format!(
        "\
min by (fabric) (
  avg by (fabric, master) (
    {answers} * on (fabric, job, instance, device, port) group_left (master) {WATCH}
  )
  and on (fabric, master) (
    {WATCH}{{sm_host=\"true\"}}
    or count by (fabric, master) ({WATCH}{{shared_name=\"true\"}}) > on (fabric) group_left ()
      count by (fabric) (count by (fabric, job, instance) ({WATCH}{{shared_name=\"true\"}})) / 2
  )
)"
    )
}

/// Each of these reads a series of every port, so what can wait a minute goes to `nodes`.
pub fn add(group: &mut Group, nodes: &mut Group, config: &Config) {
    let thresholds = &config.thresholds;
    group.comment("The share of a fabric's ports that get an answer.");
    group.record(SM_UP, "avg by (fabric) (infiniband_sm_up)");
    group.record(SA_UP, "avg by (fabric) (infiniband_sa_up)");
    nodes.record(MASTERS, &format!("count by (fabric, guid, lid, name) ({MASTER_SEEN})"));
    down(group, thresholds);
    split_brain(group, nodes, thresholds);
    nodes
        .alert(Name::SmMastersDiffer)
        .when(format!("count by (fabric) (count by (fabric, guid) ({MASTERS})) > 1"))
        .lasting(*thresholds.sm_masters_differ.duration)
        .blaming(masters());
    sa_unresponsive(group, nodes, thresholds);
    failover(group, nodes, thresholds);
    no_standby(group, config);
    unmonitored(group, thresholds);
    memory_growth(group, thresholds);
}

/// Both votes must be fresh: an old one would make a short outage look long enough.
fn down(group: &mut Group, thresholds: &Thresholds) {
    group.record(SM_UP_AT_WORST, &worst_subnet("infiniband_sm_up"));
    // An agent that has backed off asks again just as the duration ends. Wait for that answer.
    let confirmed = *thresholds.sm_down.duration + group.interval;
    group
        .alert(Name::SmDown)
        .when(format!("{SM_UP} < 0.5"))
        .when(format!("{SM_UP_AT_WORST} < 0.5"))
        .lasting(confirmed)
        .blaming(recent_master());
}

/// The finding is on time. The count takes an interval more, since its last sample may be that old.
fn split_brain(group: &mut Group, nodes: &mut Group, thresholds: &Thresholds) {
    let most = nodes.record(
        "fabric:infiniband_sm_masters_seen_by_a_port:max",
        &format!(
            "max by (fabric) (\n  count by (fabric, job, instance, device, port) ({MASTER_SEEN})\n)\n\
             or 0 * {SM_UP}"
        ),
    );
    let duration = *thresholds.sm_split_brain.duration + nodes.interval;
    group
        .alert(Name::SmSplitBrain)
        .when(format!("{most} > 1\nand {}", held(&most, "> 1", duration)))
        .when(finding(Name::SmSplitBrain))
        .blaming(masters());
}

fn masters() -> Fallback {
    Fallback::Query { query: format!("sort_desc({MASTERS}{{fabric=%[1]q}})"), each: NODE }
}

/// One that no port sees any more comes first, since another subnet's may be well.
fn recent_master() -> Fallback {
    let recent = format!("sum_over_time({MASTERS}{{fabric=%[1]q}}[10m])");
    let query = format!("topk(1, {recent} unless {MASTERS}) or on () topk(1, {recent})");
    Fallback::Query { query, each: NODE }
}

/// The vote lags: a node that has backed off keeps its 0 for two minutes after the SA is back. So
/// one agent must also have found the SA silent at both ends of the duration.
fn sa_unresponsive(group: &mut Group, nodes: &mut Group, thresholds: &Thresholds) {
    let limits = &thresholds.sa_unresponsive;
    nodes.record(SA_UP_AT_WORST, &worst_subnet("infiniband_sa_up"));
    let new = nodes.record(
        "fabric:infiniband_sm_master_is_new:avg",
        "avg by (fabric) (infiniband_sm_master_is_new)",
    );
    let (name, grace) = (Name::SaUnresponsive, Span(*limits.new_master));
    let condition = format!(
        "\
({}
or {})
and on (fabric) {}
unless {SM_UP} < 0.5
unless {SM_UP_AT_WORST} < 0.5
unless ({new} >= 0.5 unless {new} offset {grace} >= 0.5)",
        held(SA_UP, "< 0.5", *limits.duration),
        held(SA_UP_AT_WORST, "< 0.5", *limits.duration),
        finding(name),
    );
    group.alert(name).when(condition).blaming(masters());
}

/// Only an SM host is believed alone: any other node may just have been moved to another subnet.
fn failover(group: &mut Group, nodes: &mut Group, thresholds: &Thresholds) {
    let (name, hold) = (Name::SmFailover, Span(*thresholds.sm_failover.hold));
    let witnesses = nodes.record(
        "fabric:infiniband_sm_master_changed:avg",
        &format!("avg by (fabric) (increase(infiniband_sm_master_changes_total[{hold}]) > bool 0)"),
    );
    group
        .alert(name)
        .when(format!("{witnesses} >= 0.5"))
        .when(format!(
            "max by (fabric) (\n  ibvigil_finding{{name=\"{name}\"}} \
             and on (fabric, job, instance) opensm_log_records_total\n)"
        ))
        .blaming(recent_master());
}

fn no_standby(group: &mut Group, config: &Config) {
    let answering =
        history::record(group, history::SMS, "max by (fabric) (infiniband_sm_answering)");
    let highest = history::highest(group, history::SMS);
    let alert = group.alert(Name::SmNoStandby);
    let mut others = Vec::new();
    for (fabric, expected) in config.fabrics.iter().filter_map(|(name, it)| Some((name, it.sms?))) {
        alert.when(format!("{answering}{{fabric={}}} < {expected}", quoted(fabric)));
        others.push(format!("fabric!={}", quoted(fabric)));
    }
    let others =
        if others.is_empty() { String::new() } else { format!("{{{}}}", others.join(", ")) };
    let usual = config.expect.sms.map_or(highest, |expected| expected.to_string());
    alert
        .when(format!("{answering}{others} < {usual}"))
        .lasting(*config.thresholds.sm_no_standby.duration)
        .blaming(Fallback::Text("a standby; SMs that answer: {{ $value }}"));
}

/// A quiet log may not show OpenSM's state, so any log counts that is not known to be another's.
fn unmonitored(group: &mut Group, thresholds: &Thresholds) {
    let condition = format!(
        "\
{SM_UP} > 0.5
unless on (fabric) (
  opensm_log_records_total
  unless on (job, instance, log) (opensm_state{{state=\"master\"}} == 0 or opensm_up == 0)
)"
    );
    group
        .alert(Name::SmUnmonitored)
        .when(condition)
        .lasting(*thresholds.sm_unmonitored.duration)
        .blaming(masters());
}

fn memory_growth(group: &mut Group, thresholds: &Thresholds) {
    const MEMORY: &str = "opensm_process_resident_memory_bytes";
    let limits = &thresholds.sm_memory_growth;
    // Leaves out the growth after a start, and a single step such as a standby's on taking over.
    let (window, lately) = (Span(*limits.window), Span(*limits.window / 6));
    let growth = format!(
        "\
{MEMORY} - {MEMORY} offset {window} >= {} * 2^20
and {MEMORY} / {MEMORY} offset {window} >= {}
and {MEMORY} / {MEMORY} offset {lately} > 1.01
and time() - opensm_process_start_time_seconds > {}",
        limits.mebibytes,
        (100.0 + limits.percent.get() as f64) / 100.0,
        (window.0 + lately.0).as_secs_f64(),
    );
    let growing = group.record("instance:opensm_process_memory_growth:bytes", &growth);
    let query = format!("{growing}{{fabric=%[1]q}}");
    group
        .alert(Name::SmMemoryGrowth)
        .when(format!("max by (fabric) ({growing})"))
        .lasting(lately.0 + lately.0 / 4)
        .blaming(Fallback::Query { query, each: "OpenSM on {{ .Labels.instance }}" });
}
