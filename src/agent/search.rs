//! Looks for what there is to read, and starts a thread for each new thing.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use super::{Condition, Health, Shared, Source, fabric, logs, ports, requests, shared::Task, sm};
use crate::{
    port_id::PortId,
    sources::{
        Trouble, log_files, port::no_ports, process::Processes, sysfs::Sysfs, tail::file_id,
    },
};

const FIRST_READS: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Search {
    /// Dead once the port's thread has ended.
    ports: BTreeMap<PortId, Weak<()>>,
    logs: BTreeSet<PathBuf>,
    fabrics: BTreeSet<String>,
    has_run: bool,
    has_seen_opensm: bool,
    counts_requests: bool,
}

pub fn run(task: &mut Task) {
    let shared = task.shared.clone();
    let interval = shared.config.poll.every(shared.config.poll.search);
    let (sysfs, processes) =
        (Sysfs::new(&shared.config.path.sysfs), Processes::new(&shared.config.path.procfs));
    let mut search = Search::default();
    loop {
        search.find_logs(&shared);
        search.find_ports(&shared, &sysfs);
        // Reading every process is too dear for a compute node to repeat.
        if !search.has_run || search.opensm_lives_here(&shared) {
            search.find_processes(&shared, &processes);
        }
        search.count_requests(&shared);
        let usage = processes.own_usage();
        shared.state().own_usage = usage;
        search.has_run = true;
        task.report(Condition::Active, interval);
        if !task.sleep(interval) {
            return;
        }
    }
}

/// Says what was looked for when nothing was found.
fn note_absence(shared: &Shared, source: Source, absence: Option<Trouble>) {
    match absence {
        Some(trouble) => {
            shared.report(source, "", Health::after(Instant::now(), Condition::Absent(trouble)))
        }
        None => drop(shared.state().health.remove(&(source, String::new()))),
    }
}

impl Search {
    fn find_ports(&mut self, shared: &Arc<Shared>, sysfs: &Sysfs) {
        self.ports.retain(|_, thread| thread.strong_count() > 0);
        let found = sysfs.ports(&shared.config.ports);
        note_absence(shared, Source::Port, found.is_empty().then(|| no_ports(sysfs)));
        let new: Vec<_> = found.into_iter().filter(|id| !self.ports.contains_key(id)).collect();
        for id in &new {
            let (alive, port) = (Arc::new(()), id.clone());
            self.ports.insert(id.clone(), Arc::downgrade(&alive));
            shared.spawn(Source::Port, &id.to_string(), move |task| {
                let _alive = &alive;
                ports::run(task, &port);
            });
        }
        // So that the port by which the SM is asked does not depend on which read came first.
        let deadline = Instant::now() + FIRST_READS;
        while Instant::now() < deadline
            && !new.iter().all(|id| shared.state().ports.contains_key(id))
        {
            std::thread::sleep(Duration::from_millis(5));
        }
        for fabric in new.iter().map(|id| shared.config.fabric_of_port(id).to_owned()) {
            if self.fabrics.insert(fabric.clone()) {
                if shared.config.fabric.enabled {
                    let name = fabric.clone();
                    shared.spawn(Source::Discovery, &fabric, move |task| fabric::run(task, &name));
                }
                shared.spawn(Source::Sm, &fabric.clone(), move |task| sm::run(task, &fabric));
            }
        }
    }

    fn find_logs(&mut self, shared: &Arc<Shared>) {
        let mut followed: Vec<_> =
            shared.state().logs.values().flat_map(|log| log.files.clone()).collect();
        for path in log_files::find(&shared.config) {
            let id = path.metadata().ok().map(|metadata| file_id(&metadata));
            // A link or a new name for a file that is being read already.
            if self.logs.contains(&path) || id.is_some_and(|id| followed.contains(&id)) {
                continue;
            }
            if self.logs.len() == log_files::MOST_LOGS {
                let what = format!(
                    "more than {} files match; the rest are not read",
                    log_files::MOST_LOGS
                );
                return note_absence(
                    shared,
                    Source::Log,
                    Some(Trouble::new(what, "Narrow --opensm.log.")),
                );
            }
            followed.extend(id);
            self.logs.insert(path.clone());
            let was_there_at_start = !self.has_run;
            shared.spawn(Source::Log, &logs::name(&path), move |task| {
                logs::run(task, &path, was_there_at_start)
            });
        }
        let absence = self.logs.is_empty().then(|| {
            let globs: Vec<_> = shared.config.log_globs().map(ToString::to_string).collect();
            let remedy = "That is normal where no OpenSM runs. Otherwise set --opensm.log.";
            Trouble::new(format!("no file matches {}", globs.join(", ")), remedy)
        });
        note_absence(shared, Source::Log, absence);
    }

    fn opensm_lives_here(&self, shared: &Shared) -> bool {
        let config = &shared.config;
        let signs = self.has_seen_opensm || !self.logs.is_empty() || !config.consoles().is_empty();
        config.opensm.sm_host.unwrap_or(signs || shared.state().is_sm_host())
    }

    fn find_processes(&mut self, shared: &Shared, processes: &Processes) {
        let started = Instant::now();
        let found = processes.opensms();
        let condition = match &found {
            Ok(found) if !found.is_empty() => Condition::Active,
            Ok(_) if processes.sees_the_host() => Condition::Absent(Trouble::new(
                "no opensm process runs",
                "That is normal where no OpenSM should.",
            )),
            Ok(_) => Condition::Absent(Trouble::new(
                "no opensm process is visible",
                "If one runs here, let the agent see the host's processes (--path.procfs).",
            )),
            Err(error) => {
                Condition::Failed(Trouble::new(error.to_string(), "Check --path.procfs."))
            }
        };
        let mut by_log = BTreeMap::new();
        for process in found.unwrap_or_default() {
            let real = process.log.canonicalize().ok();
            let followed =
                self.logs.iter().find(|log| real.is_some() && log.canonicalize().ok() == real);
            let log = followed.unwrap_or(&process.log).clone();
            let fabric = shared.config.fabric_of_log(&log).to_owned();
            if by_log.len() < log_files::MOST_LOGS {
                by_log.entry(logs::name(&log)).or_insert((fabric, process));
            }
        }
        self.has_seen_opensm |= !by_log.is_empty();
        let mut state = shared.state();
        for (name, log) in &mut state.logs {
            let runs = by_log.contains_key(name);
            // Only an OpenSM that has been seen can be missed.
            log.process_runs = (runs || log.process_runs.is_some()).then_some(runs);
        }
        state.processes = by_log;
        drop(state);
        shared.report(Source::Process, "", Health::after(started, condition));
    }

    fn count_requests(&mut self, shared: &Arc<Shared>) {
        let wanted = shared.config.opensm.kernel_counting;
        if self.counts_requests || !(wanted == Some(true) || self.opensm_lives_here(shared)) {
            return;
        }
        self.counts_requests = true;
        shared.spawn(Source::Requesters, "", requests::name_requesters);
        if wanted != Some(false) {
            shared.spawn(Source::Kernel, "", requests::count_in_kernel);
        }
    }
}
