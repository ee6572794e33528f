//! What `/metrics` holds: each collector's series, the findings, and the agent about itself.

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use crate::{
    agent::{Agent, Condition, Health, Readings, Source},
    collectors::{log::LogReading, process::Processes},
    messages,
    series::{Families, SampleValue},
    umad,
};

static PROCESSES: LazyLock<Processes> = LazyLock::new(|| Processes::new(Path::new("/proc")));

pub fn collect(out: &mut Families, agent: &Agent, readings: &Readings) {
    agent.series(out, readings);
    super::finding_series::collect(out, agent, readings);
    sources(out, &agent.health(readings));
    own(out, readings);
}

fn own(out: &mut Families, readings: &Readings) {
    let help = "The agent's own messages that standard error did not take, or not in time.";
    out.declare("ibvigil_messages_dropped_total", "", help).put(&[], messages::dropped());
    out.declare("ibvigil_mads_sent_total", "", "MADs that the agent has sent, retries included.")
        .put(&[], umad::mads_sent());
    let help =
        "Connections dropped for being too many, too slow or malformed, and requests denied.";
    out.declare("ibvigil_http_refused_total", "", help).put(&[], super::access::refused());
    out.declare("ibvigil_build_info", "version", "The agent's version.")
        .put(&[&env!("CARGO_PKG_VERSION")], true);
    let usage = PROCESSES.own_usage();
    let usage = usage.as_ref();
    let mut own =
        |name, help, value: Option<SampleValue>| out.declare(name, "", help).put_known(&[], value);
    own(
        "process_cpu_seconds_total",
        "The agent's user and system time.",
        usage.map(|it| it.cpu_seconds.into()),
    );
    own(
        "process_resident_memory_bytes",
        "The agent's resident memory.",
        usage.map(|it| it.resident_bytes.into()),
    );
    own(
        "process_virtual_memory_bytes",
        "The agent's virtual memory.",
        usage.map(|it| it.virtual_bytes.into()),
    );
    own(
        "process_open_fds",
        "The agent's open descriptors.",
        usage.and_then(|it| it.open_fds).map(SampleValue::from),
    );
    let start = || usage.and_then(|it| it.start_time).map(SampleValue::from);
    own("process_start_time_seconds", "When the agent started, in Unix time.", start());
    // Spares the rules from finding the few SM hosts among every process that Prometheus knows.
    own(
        "ibvigil_log_reader_start_time_seconds",
        "When an agent that follows a log started, and with it the log's counters.",
        readings.last::<LogReading>().next().and(start()),
    );
}

fn sources(out: &mut Families, all: &BTreeMap<Source, Health>) {
    let mut each = |name, help, value: fn(&Health) -> Option<SampleValue>| {
        let family = out.declare(name, "source target", help);
        for (source, health) in all {
            if !matches!(health.condition, Condition::Absent(_)) {
                family.put_known(&[&source.kind, &source.target], value(health));
            }
        }
    };
    each(
        "ibvigil_source_up",
        "Whether a source's last round worked. One with nothing to read is absent.",
        |it| Some(it.condition.works().into()),
    );
    each(
        "ibvigil_source_stalled",
        "1 while a source's thread hangs, has panicked or cannot be started. Absent otherwise.",
        |it| it.is_stalled.then(|| true.into()),
    );
    each("ibvigil_source_duration_seconds", "How long a source's last round took.", |it| {
        Some(it.duration.as_secs_f64().into())
    });
    each(
        "ibvigil_source_last_success_timestamp_seconds",
        "When a source last worked. Absent if it never has.",
        |it| Some(it.last_success?.as_duration().as_secs_f64().into()),
    );
}
