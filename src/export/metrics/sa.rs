//! SA requests, and what the console and the process table tell of OpenSM.

use super::{Known, Snapshot, Value};
use crate::{
    agent::{Shared, State},
    opensm::settings::Settings,
    sources::process::OpenSmProcess,
};

pub fn collect(out: &mut Snapshot, state: &State, shared: &Shared) {
    requests(out, state, shared);
    console(out, state);
    processes(out, state);
}

fn requests(out: &mut Snapshot, state: &State, shared: &Shared) {
    let counted = || {
        state
            .sas
            .iter()
            .filter_map(|(fabric, sa)| Some((fabric, sa, state.request_totals(fabric)?.0)))
    };
    let help = "Requests to this host's SA, from the best source. Absent when none can count.";
    let family = out.declare("opensm_sa_requests_total", "fabric attribute", help);
    for (fabric, sa, _) in counted() {
        let mut unknown = sa.requests.others;
        for (attribute, count) in sa.requests.iter() {
            match attribute {
                Some(attribute) => family.put(&[fabric, attribute], count),
                None => unknown += count,
            }
        }
        // Always there, so that a rule's sum starts at zero.
        family.put(&[fabric, &""], unknown);
    }
    let family = out.declare(
        "opensm_sa_source_info",
        "fabric source",
        "What counts the requests: kernel, console or log.",
    );
    for (fabric, _, source) in counted() {
        family.put(&[fabric, &source.as_str()], true);
    }
    let help = "The ten busiest requesters, over the last 15 s.";
    let family =
        out.declare("opensm_sa_top_requester_requests_per_second", "fabric lid guid name", help);
    for fabric in state.sas.keys() {
        for (who, rate) in state.top_requesters(fabric, &shared.names) {
            family.put(&[fabric, &Known(who.lid), &Known(who.guid), &Known(who.name)], rate);
        }
    }
}

fn console(out: &mut Snapshot, state: &State) {
    let help = "SA requests being worked on (sa) and SMPs unanswered (smp). From the console.";
    let family = out.declare("opensm_outstanding_mads", "fabric queue", help);
    for (fabric, status) in &state.consoles {
        family.put_known(&[fabric, &"sa"], status.sa_outstanding.map(u64::from));
        family.put_known(&[fabric, &"smp"], status.smps_outstanding.map(u64::from));
    }
    let family = out.declare(
        "opensm_console_state_info",
        "fabric state",
        "OpenSM's state. From the console.",
    );
    for (fabric, status) in &state.consoles {
        family.put_known(&[fabric, &Known(status.state)], status.state.map(|_| true));
    }
    let help = "The SMs that OpenSM knew at its last heavy sweep. From the console.";
    let family = out.declare("opensm_known_sm_info", "fabric guid state priority", help);
    for (fabric, status) in &state.consoles {
        for (guid, state, priority) in &status.known_sms {
            family.put(&[fabric, guid, state, priority], true);
        }
    }
}

fn processes(out: &mut Snapshot, state: &State) {
    let mut each = |name, help, value: &dyn Fn(&OpenSmProcess) -> Option<Value>| {
        let family = out.declare(name, "fabric log", help);
        for (log, (fabric, process)) in &state.processes {
            family.put_known(&[fabric, log], value(process));
        }
    };
    each("opensm_process_resident_memory_bytes", "OpenSM's resident memory.", &|it| {
        Some(it.usage.resident_bytes.into())
    });
    each("opensm_process_cpu_seconds_total", "OpenSM's user and system time.", &|it| {
        Some(it.usage.cpu_seconds.into())
    });
    each("opensm_process_open_fds", "OpenSM's open descriptors.", &|it| {
        it.usage.open_fds.map(Value::from)
    });
    each("opensm_process_start_time_seconds", "When OpenSM started, in Unix time.", &|it| {
        it.usage.start_time.map(Value::from)
    });
    let mut setting = |name, help, value: fn(&Settings) -> u64| {
        each(name, help, &|process| Some(value(process.settings.as_ref()?).into()));
    };
    setting(
        "opensm_setting_force_log_flush",
        "0 means that a good sweep may reach the log late.",
        |it| it.force_log_flush.into(),
    );
    setting(
        "opensm_setting_log_flags",
        "OpenSM's log levels. Sweeps need 2, sweep starts 4, requesters 8.",
        |it| it.log_flags.into(),
    );
    setting("opensm_setting_console", "Whether OpenSM's console listens on a socket.", |it| {
        it.console.into()
    });
    setting(
        "opensm_setting_sweep_interval_seconds",
        "The time between light sweeps, and between retries.",
        |it| it.sweep_interval.into(),
    );
}
