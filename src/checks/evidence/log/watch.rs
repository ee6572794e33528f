//! Everything that is known from one log.

use std::{collections::VecDeque, hash::BuildHasher, time::Duration};

use smol_str::SmolStr;

use super::{Counted, LogContext, Naming, complete};
use crate::{
    checks::{
        Detectors, Finding, Name, Thresholds,
        evidence::sa::{Busiest, LogMeter, Requester},
    },
    model::{Culprit, Lid, Moment, SmState},
    opensm::{
        Entry, ErrorCode, Event, HeavySweep, Interpreter, Parsed, Record, Splitter, Timeline,
        counts::Counts, directory::Directory,
    },
    text,
};

const MAY_END_A_STALL: Duration = Duration::from_secs(1);
const RECENT_SWEEPS: usize = 200;
const RECENT_TRAPS: usize = 1024;
/// OpenSMs in one system log.
const MOST_PROCESSES: usize = 16;

/// What the log last said of OpenSM itself.
#[derive(Clone, Debug, Default)]
pub struct LogStatus {
    pub running: Option<bool>,
    pub state: Option<SmState>,
    pub version: Option<String>,
    pub routing_engine: Option<SmolStr>,
    pub failed_sweeps_in_a_row: u64,
    pub own_port_down_since: Option<Moment>,
    /// The same, if it was master until then.
    pub cut_off_since: Option<Moment>,
    pub recent_sweeps: VecDeque<(Moment, HeavySweep)>,
    /// The switches that last reported a link's change, and how many such reports there have been.
    pub trapping: VecDeque<Lid>,
    pub link_traps: u64,
}

/// What the detectors need that is not in the log.
pub struct Surroundings<'a> {
    pub thresholds: &'a Thresholds,
    pub names: &'a dyn Naming,
    pub busiest: &'a Busiest,
    /// A quiet log alone does not tell a calm OpenSM from one that was killed.
    pub known_to_run: bool,
}

pub struct LogWatch {
    pub timeline: Timeline,
    pub counts: Counts,
    pub status: LogStatus,
    pub requests: LogMeter,
    directory: Directory,
    /// The one that wrote last is last. A log file has one; a system log, one per process.
    instances: Vec<Instance>,
    events: Vec<Event>,
    has_ended: bool,
    /// In a system log, the host whose OpenSM was last master, and whether that has exited since.
    master: Option<(SmolStr, bool)>,
}

impl Default for LogWatch {
    fn default() -> Self {
        let mut counts = Counts::default();
        // A series that first appears with a value hides that burst from Prometheus.
        for counted in Name::ALL.iter().filter_map(|name| name.counted()) {
            let Counted::Codes(codes) = counted else { continue };
            for code in codes.iter().filter_map(|code| ErrorCode::parse(code)) {
                counts.errors.add(&code, 0);
            }
        }
        let (timeline, status, requests, directory, instances, events) = Default::default();
        Self {
            timeline,
            counts,
            status,
            requests,
            directory,
            instances,
            events,
            has_ended: false,
            master: None,
        }
    }
}

struct Instance {
    process: Option<u64>,
    interpreter: Interpreter,
    detectors: Detectors,
}

impl LogWatch {
    /// Takes a record at its place on [`Self::timeline`], and returns its events.
    pub fn read(&mut self, at: Moment, record: &Record<'_>, thresholds: &Thresholds) -> &[Event] {
        self.interpret(at, record, record.parse());
        self.apply(at, record, thresholds)
    }

    /// The first half of [`Self::read`]. Returns whether the second will end findings at a stroke,
    /// which is the last chance to see them at their worst.
    pub fn interpret(&mut self, at: Moment, record: &Record<'_>, parsed: Parsed) -> bool {
        self.events.clear();
        let instance = instance_of(&mut self.instances, record);
        instance.interpreter.read(at, record.writer, parsed, &mut self.events);
        if let Some(host) = record.host.filter(|_| self.events.iter().any(Event::shows_mastery)) {
            let host = SmolStr::from(text::printable(host));
            let old = self.master.replace((host.clone(), false)).filter(|old| old.0 != host);
            let succeeds = old.map(|(host, has_exited)| Event::Succeeds { host, has_exited });
            self.events.splice(..0, succeeds);
        } else if let Some((master, has_exited)) = &mut self.master {
            *has_exited |= self.events.contains(&Event::Exiting) && record.host == Some(master);
        }
        let may_end_a_loop = self.status.failed_sweeps_in_a_row > 0 || record.level.is_none();
        self.events.iter().any(|event| match event {
            Event::Sweep(sweep) => {
                sweep.ok && may_end_a_loop || sweep.duration > Some(MAY_END_A_STALL)
            }
            _ => event.ends_mastery() || matches!(event, Event::State(_) | Event::OwnPort { .. }),
        })
    }

    pub fn apply(&mut self, at: Moment, record: &Record<'_>, thresholds: &Thresholds) -> &[Event] {
        self.counts.records += 1;
        self.status.running = Some(true);
        let instance = instance_of(&mut self.instances, record);
        for event in &self.events {
            self.counts.add(event);
            self.status.observe(at, event);
            self.directory.observe(event);
            self.requests.observe(at, event, thresholds);
            instance.detectors.observe(Entry { at, event, record }, thresholds);
        }
        &self.events
    }

    pub fn count_skipped(&mut self, splitter: &mut Splitter) {
        let (unparsed, oversized) = splitter.take_skipped();
        self.counts.unparsed_lines += unparsed;
        self.counts.oversized += oversized;
    }

    /// Another OpenSM's log follows, maybe of another subnet. The counts and the names go on.
    pub fn start_over(&mut self) {
        let Self { counts, directory, .. } = std::mem::take(self);
        (self.counts, self.directory.names) = (counts, directory.names);
    }

    /// The log has ended.
    pub fn finish(&mut self) {
        self.has_ended = true;
        for instance in &mut self.instances {
            instance.interpreter.finish(&mut |event| self.counts.add(&event));
        }
    }

    pub fn findings(&mut self, now: Moment, around: &Surroundings<'_>) -> Vec<Finding> {
        let Surroundings { thresholds, names, busiest, known_to_run } = *around;
        let (directory, has_ended) = (&self.directory, self.has_ended);
        let context =
            LogContext { now, thresholds, names, directory, busiest, known_to_run, has_ended };
        self.instances.iter_mut().flat_map(|it| it.detectors.assess_log(&context)).collect()
    }

    pub fn complete(&self, culprit: Culprit, names: &dyn Naming) -> Culprit {
        complete(culprit, &self.directory, names)
    }

    pub fn identify(&self, requester: &Requester, names: &dyn Naming) -> Culprit {
        self.complete(requester.culprit(), names)
    }
}

#[inline(always)]
fn instance_of<'a>(instances: &'a mut Vec<Instance>, record: &Record<'_>) -> &'a mut Instance {
    let hashed = || foldhash::fast::FixedState::default().hash_one((record.host, record.writer));
    let process = record.level.is_none().then(hashed);
    if instances.last().is_none_or(|last| last.process != process) {
        put_last(instances, process);
    }
    instances.last_mut().expect("just made sure")
}

/// Apart, so that every record does not pay for the stack that an instance takes.
#[cold]
#[inline(never)]
fn put_last(instances: &mut Vec<Instance>, process: Option<u64>) {
    let known =
        instances.iter().position(|it| it.process == process).map(|at| instances.remove(at));
    if instances.len() == MOST_PROCESSES {
        instances.remove(0);
    }
    let fresh = || Instance {
        process,
        interpreter: Interpreter::default(),
        detectors: Detectors::default(),
    };
    instances.push(known.unwrap_or_else(fresh));
}

impl LogStatus {
    fn observe(&mut self, at: Moment, event: &Event) {
        if let Some(Some(switch)) = event.link_trap() {
            self.trapping.truncate(RECENT_TRAPS - 1);
            self.trapping.push_front(switch);
            self.link_traps += 1;
        }
        if event.ends_mastery() {
            self.failed_sweeps_in_a_row = 0;
            self.routing_engine = None;
        }
        if matches!(event, Event::Sweep(_) | Event::State(SmState::Master | SmState::Standby)) {
            (self.own_port_down_since, self.cut_off_since) = (None, None);
        }
        match event {
            Event::OwnPort { up } => {
                let as_master = (self.state == Some(SmState::Master)).then_some(at);
                self.cut_off_since = self.cut_off_since.or(as_master).filter(|_| !up);
                self.own_port_down_since = (!up).then_some(self.own_port_down_since.unwrap_or(at))
            }
            Event::Started { version } => {
                self.version = Some(version.to_string());
                self.state = Some(SmState::Discovering);
            }
            Event::State(state) => self.state = Some(*state),
            Event::Exiting => (self.running, self.state) = (Some(false), None),
            Event::RoutedBy { engine } => self.routing_engine = Some(engine.clone()),
            Event::Sweep(sweep) => {
                // Only a master sweeps, and the line that said so may be rotated away.
                self.state = Some(SmState::Master);
                self.failed_sweeps_in_a_row =
                    if sweep.ok { 0 } else { self.failed_sweeps_in_a_row + 1 };
                if self.recent_sweeps.len() == RECENT_SWEEPS {
                    self.recent_sweeps.pop_front();
                }
                self.recent_sweeps.push_back((at, *sweep));
            }
            _ => {}
        }
    }
}
