//! Everything that is known from one log.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use super::{Context, Detector, complete, detectors};
use crate::{
    config::Thresholds,
    findings::{
        Culprit, Finding,
        fabric::View,
        sa::{Busiest, LogMeter, Requester},
    },
    mad::{Lid, sm::SmState},
    moment::Moment,
    name_map::NameMap,
    opensm::{
        Entry, Event, HeavySweep, Interpreter, Node, Record, Splitter, Timeline, counts::Counts,
        directory::Directory,
    },
};

const RECENT_SWEEPS: usize = 200;
/// OpenSMs in one system log.
const MOST_PROCESSES: usize = 16;

/// What the log last said of OpenSM itself.
#[derive(Debug, Default)]
pub struct LogStatus {
    pub running: Option<bool>,
    pub state: Option<SmState>,
    pub version: Option<String>,
    pub routing_engine: Option<String>,
    pub failed_sweeps_in_a_row: u64,
    pub recent_sweeps: VecDeque<(Moment, HeavySweep)>,
    /// The switches that have reported a link's change since this was last emptied.
    pub trapping: BTreeSet<Lid>,
}

/// What the detectors need that is not in the log.
pub struct Surroundings<'a> {
    pub thresholds: &'a Thresholds,
    pub names: &'a NameMap,
    pub busiest: &'a Busiest,
    /// A quiet log alone does not tell a calm OpenSM from one that was killed.
    pub known_to_run: bool,
}

pub struct LogWatch {
    pub timeline: Timeline,
    pub counts: Counts,
    pub status: LogStatus,
    pub requests: LogMeter,
    /// The fabric view, which knows names and cables that the log does not.
    pub view: Option<Arc<View>>,
    directory: Directory,
    interpreter: Interpreter,
    by_process: HashMap<u64, Interpreter>,
    detectors: Vec<Box<dyn Detector>>,
    events: Vec<Event>,
}

impl Default for LogWatch {
    fn default() -> Self {
        Self {
            timeline: Timeline::default(),
            counts: Counts::default(),
            status: LogStatus::default(),
            requests: LogMeter::default(),
            view: None,
            directory: Directory::default(),
            interpreter: Interpreter::default(),
            by_process: HashMap::new(),
            detectors: detectors(),
            events: Vec::new(),
        }
    }
}

impl LogWatch {
    /// Takes a record at its place on [`Self::timeline`], and returns its events.
    pub fn read(&mut self, at: Moment, record: &Record<'_>, thresholds: &Thresholds) -> &[Event] {
        self.interpret(at, record);
        self.apply(at, record, thresholds)
    }

    /// The first half of [`Self::read`]. Returns whether the second will end findings at a stroke,
    /// which is the last chance to see them at their worst.
    pub fn interpret(&mut self, at: Moment, record: &Record<'_>) -> bool {
        let mut events = std::mem::take(&mut self.events);
        events.clear();
        self.interpreter_for(record).read(at, record, &mut |event| events.push(event));
        self.events = events;
        self.events.iter().any(|event| match event {
            Event::Sweep(sweep) => sweep.ok && self.status.failed_sweeps_in_a_row > 0,
            _ => event.ends_mastery() || matches!(event, Event::State(_)),
        })
    }

    pub fn apply(&mut self, at: Moment, record: &Record<'_>, thresholds: &Thresholds) -> &[Event] {
        self.counts.records += 1;
        self.status.running = Some(true);
        for event in &self.events {
            self.counts.add(event);
            self.status.observe(at, event);
            self.directory.observe(event);
            self.requests.observe(at, event, thresholds);
            for detector in &mut self.detectors {
                detector.observe(Entry { at, event, record }, thresholds);
            }
        }
        &self.events
    }

    pub fn count_skipped(&mut self, splitter: &mut Splitter) {
        let (unparsed, oversized) = splitter.take_skipped();
        self.counts.unparsed_lines += unparsed;
        self.counts.oversized += oversized;
    }

    /// Another OpenSM's log follows. The counts and the names go on.
    pub fn start_over(&mut self) {
        let Self { counts, directory, .. } = std::mem::take(self);
        (self.counts, self.directory) = (counts, directory);
    }

    /// The log has ended.
    pub fn finish(&mut self) {
        self.interpreter.finish(&mut |event| self.counts.add(&event));
    }

    pub fn findings(&mut self, now: Moment, around: &Surroundings<'_>) -> Vec<Finding> {
        let Surroundings { thresholds, names, busiest, known_to_run } = *around;
        let (directory, view) = (&self.directory, self.view.as_deref());
        let context = Context { now, thresholds, names, directory, busiest, view, known_to_run };
        self.detectors.iter_mut().flat_map(|detector| detector.assess(&context)).collect()
    }

    pub fn complete(&self, culprit: Culprit, names: &NameMap) -> Culprit {
        complete(culprit, &self.directory, names, self.view.as_deref())
    }

    /// From the node itself. It counts only for the GUID that the log has for that LID too.
    pub fn learn_name(&mut self, node: &Culprit) {
        if let Some(guid) = node.guid {
            self.directory.learn(&Node { guid, lid: None, name: node.name.clone() });
        }
    }

    pub fn identify(&self, requester: &Requester, names: &NameMap) -> Culprit {
        self.complete(requester.culprit(), names)
    }

    fn interpreter_for(&mut self, record: &Record<'_>) -> &mut Interpreter {
        if record.level.is_some() {
            return &mut self.interpreter;
        }
        if self.by_process.len() >= MOST_PROCESSES && !self.by_process.contains_key(&record.writer)
        {
            self.by_process.clear();
        }
        self.by_process.entry(record.writer).or_default()
    }
}

impl LogStatus {
    fn observe(&mut self, at: Moment, event: &Event) {
        self.trapping.extend(event.link_trap().flatten());
        if event.ends_mastery() {
            self.failed_sweeps_in_a_row = 0;
            self.routing_engine = None;
        }
        match event {
            Event::Started { version } => {
                self.version = Some(version.clone());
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
