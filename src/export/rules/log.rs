//! Alerts from what OpenSM logs.

use std::time::Duration;

use super::{
    annotations::Fallback,
    file::Group,
    promql::{Span, finding, held},
};
use crate::{
    checks::{Name, Thresholds},
    schema::{Count, Period},
};

const IN_A_ROW: &str = "opensm_heavy_sweep_failures_in_a_row";
const READER_START: &str = "instance:ibvigil_log_reader_start_time_seconds:now";

pub fn add(group: &mut Group, thresholds: &Thresholds) {
    group.comment(
        "Each :increase below is exact, where increase() would extrapolate. Log counters start at\n\
         zero, so all of one counts if it was started, reset or first seen within the window.",
    );
    group.record(READER_START, "ibvigil_log_reader_start_time_seconds");
    sweep_loop(group, thresholds);
    sweep_stalled(group, thresholds);
    sweep_storm(group, thresholds);
    bursts(group, thresholds);
}

fn counted_series(name: Name) -> (&'static str, String) {
    name.counted().expect("only a check that counts events has a rule on counters").series()
}

/// The series of the events that count toward a finding.
pub fn selector(name: Name) -> String {
    let (counter, matcher) = counted_series(name);
    counter.to_owned() + &matcher
}

/// Records by how much `counter` rose in each fabric's busiest log. Returns the series' name.
pub fn increase(group: &mut Group, what: &str, counter: &str, window: Duration) -> String {
    let (span, seconds) = (Span(window), window.as_secs_f64());
    let sum = "sum by (fabric, job, instance, log)";
    // The start is by the host's clock, which may be ahead.
    let is_new = group.record(
        &format!("instance:ibvigil_log_reader_is_new:{span}"),
        &format!(
            "time() - {READER_START} < {seconds}\n\
             unless {READER_START}\n  == {READER_START} offset {span}"
        ),
    );
    let expr = format!(
        "\
max by (fabric) (
  {sum} ({counter})
    - {sum} ({counter} offset {span}) >= 0
    unless on (job, instance) {is_new}
  or
  {sum} ({counter})
    and on (job, instance) ({is_new} or opensm_log_records_total offset {span})
)"
    );
    group.record(&format!("fabric:opensm_{what}:increase{span}"), &expr)
}

/// Failures must also recur, and in the same log: the good sweep that ends a loop may not be
/// flushed for hours, and the log of a master that was killed never shows one.
fn sweep_loop(group: &mut Group, thresholds: &Thresholds) {
    let limits = &thresholds.sweep_loop;
    let failed = increase(group, "failed_sweeps", &selector(Name::SweepLoop), *limits.quiet);
    group
        .alert(Name::SweepLoop)
        .when(format!(
            "max by (fabric) (\n  {IN_A_ROW} >= {}\n  \
             unless {IN_A_ROW} == {IN_A_ROW} offset {}\n)\nand {failed} > 0",
            limits.failures,
            Span(*limits.quiet),
        ))
        .when(finding(Name::SweepLoop));
}

fn sweep_stalled(group: &mut Group, thresholds: &Thresholds) {
    let duration = *thresholds.sweep_stalled.duration;
    // The last trap stays in its window for the longest gap that is allowed between two.
    let (gap, whole) = (duration / 2, duration + duration / 2);
    let traps = increase(group, "link_traps", &selector(Name::SweepStalled), gap);
    let ended = increase(group, "ended_sweeps", "opensm_heavy_sweeps_total", whole);
    // A log without its info level never shows a sweep's end.
    let shows_ends = "(opensm_routing_engine_info or opensm_heavy_sweeps_total > 0)";
    let arriving = held(&traps, "> 0", whole);
    group
        .alert(Name::SweepStalled)
        .when(format!("{arriving}\nand {ended} == 0\nand on (fabric) {shows_ends}"))
        .when(finding(Name::SweepStalled));
}

fn sweep_storm(group: &mut Group, thresholds: &Thresholds) {
    let limits = &thresholds.sweep_storm;
    let (counter, causes) = counted_series(Name::SweepStorm);
    let mut rise =
        |what, family: &str| increase(group, what, &format!("{family}{causes}"), *limits.window);
    let sweeps = rise("storm_sweeps", counter);
    let seconds = rise("storm_sweep_seconds", "opensm_heavy_sweep_duration_seconds_sum");
    let busy = limits.window.as_secs_f64() * limits.busy_percent.get() as f64 / 100.0;
    let condition = format!(
        "\
(
  {sweeps} >= {}
  or {sweeps} >= {} and {seconds} >= {busy}
)
unless on (fabric) max_over_time({IN_A_ROW}[{}]) >= {}",
        limits.sweeps,
        limits.slow_sweeps,
        Span(2 * *limits.window),
        thresholds.sweep_loop.failures,
    );
    group.alert(Name::SweepStorm).when(condition).when(finding(Name::SweepStorm));
}

/// An alert for so many of one kind of record within a window.
struct Burst<'a> {
    name: Name,
    recorded_as: &'a str,
    limit: (Count, Period),
    /// The counter's label that stands in for a culprit, and a template that prints it.
    detail: Option<(&'a str, &'static str)>,
}

fn bursts(group: &mut Group, thresholds: &Thresholds) {
    let Thresholds { send_failures, mad_timeouts, multicast_join_rejected, route_broken, .. } =
        thresholds;
    let attribute = Some(("attribute", "{{ .Labels.attribute }}"));
    let bursts = [
        Burst {
            name: Name::SaSendFailures,
            recorded_as: "sa_send_failures",
            limit: (send_failures.count, send_failures.window),
            detail: attribute,
        },
        Burst {
            name: Name::SendFailures,
            recorded_as: "other_send_failures",
            limit: (send_failures.count, send_failures.window),
            detail: Some(("class, attribute", "{{ .Labels.class }} {{ .Labels.attribute }}")),
        },
        Burst {
            name: Name::MadTimeouts,
            recorded_as: "mad_timeouts",
            limit: (mad_timeouts.count, mad_timeouts.window),
            detail: attribute,
        },
        Burst {
            name: Name::MulticastJoinRejected,
            recorded_as: "join_rejects",
            limit: (multicast_join_rejected.count, multicast_join_rejected.window),
            detail: None,
        },
        Burst {
            name: Name::RouteBroken,
            recorded_as: "dead_ends",
            limit: (route_broken.dead_ends, route_broken.window),
            detail: None,
        },
        Burst {
            name: Name::DuplicateGuid,
            recorded_as: "duplicate_guids",
            limit: (Count::MIN, thresholds.duplicate_guid.hold),
            detail: None,
        },
    ];
    for Burst { name, recorded_as, limit: (count, window), detail } in bursts {
        let counter = &selector(name);
        let mut risen = increase(group, recorded_as, counter, *window);
        if name == Name::MadTimeouts {
            let counter = "opensm_mad_timeouts_explained_total";
            let explained = increase(group, "explained_timeouts", counter, *window);
            risen = format!("({risen} - {explained}\n  or {risen})");
        }
        let alert = group.alert(name).when(format!("{risen} >= {count}")).when(finding(name));
        if let Some((labels, each)) = detail {
            let query = format!(
                "topk(1, sum by ({labels}) (rate({counter}[5m]) \
                 and on (fabric) opensm_log_records_total{{fabric=%[1]q}}))"
            );
            alert.blaming(Fallback::Query { query, each });
        }
    }
}
