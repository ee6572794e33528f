//! Follows one log into the shared state.

use std::{
    fs::Metadata,
    io,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Condition, LogState, Shared, Source, State, shared::Task};
use crate::{
    capped::Capped,
    findings::log::LogWatch,
    mad::names::Attribute,
    opensm::{Event, Record, Splitter, Stamp, Wrapping, counts::Counts},
    sources::{
        Trouble,
        log_files::Wakeup,
        tail::{Sink, Tail},
    },
    text,
};

/// Reread at start to find a running incident again: ten minutes of a bad storm.
const REPLAY: u64 = 8 << 20;
/// The safety net under inotify, and the pace at which findings age.
const POLL: Duration = Duration::from_secs(1);
/// A record's further lines follow within this, and a busy log is published this often.
const SETTLE: Duration = Duration::from_millis(100);
/// More wake-ups than this between two publications make a log busy.
const BUSY_WAKEUPS: u32 = 20;

pub fn name(path: &Path) -> String {
    text::printable(&path.to_string_lossy())
}

pub fn run(task: &mut Task, path: &Path, was_there_at_start: bool) {
    let shared = task.shared.clone();
    let mut reader = Reader {
        shared: shared.clone(),
        name: name(path),
        fabric: shared.config.fabric_of_log(path).into(),
    };
    let mut tail = Tail::new(path);
    // After a panic the counters stand, so what the file holds must not be counted again.
    let mut replay_first = was_there_at_start || shared.state().logs.contains_key(&reader.name);
    let mut wakeup = Wakeup::new(path);
    let (mut published, mut last_read, mut wakeups) = (None::<Instant>, None, 0);
    loop {
        let mut result = if replay_first {
            reader.replay(&mut tail).map(|()| true)
        } else {
            tail.step(&mut reader)
        };
        replay_first &= result.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::NotFound);
        if let Ok(true) = result {
            last_read = Some(Instant::now());
        } else if last_read.take_if(|at| at.elapsed() >= SETTLE).is_some() {
            tail.streams().for_each(|splitter| {
                reader.feed(splitter, |splitter, mut sink| splitter.pause(&mut sink))
            });
            published = None;
        }
        let more = matches!(result, Ok(true));
        if published.is_none_or(|at| at.elapsed() >= SETTLE) {
            if reader.publish(&tail) {
                wakeup.unwatch(path);
            }
            let error = std::mem::replace(&mut result, Ok(more)).err();
            task.report(error.map_or(Condition::Active, |error| condition(&error)), POLL);
            (published, wakeups) = (Some(Instant::now()), 0);
        }
        if !more {
            wakeups += 1;
            if wakeups > BUSY_WAKEUPS {
                wakeup.unwatch(path);
                std::thread::sleep(SETTLE / 10);
            } else {
                wakeup.wait(path, if last_read.is_some() { SETTLE } else { POLL });
            }
        }
        if !task.sleep(Duration::ZERO) {
            return;
        }
    }
}

fn condition(error: &io::Error) -> Condition {
    match error.kind() {
        io::ErrorKind::NotFound => {
            Condition::Absent(Trouble::new("the file is gone", "It is read again when it is back."))
        }
        _ => Condition::Failed(Trouble::new(
            format!("cannot read the file: {error}"),
            "Give the agent read access: OpenSM's log is often root's alone.",
        )),
    }
}

struct Reader {
    shared: Arc<Shared>,
    name: String,
    fabric: String,
}

impl Sink for Reader {
    type Stream = Splitter;

    fn open(&mut self) -> Splitter {
        Splitter::new(Wrapping::Never)
    }

    fn write(&mut self, splitter: &mut Splitter, bytes: &[u8]) {
        self.feed(splitter, |splitter, mut sink| splitter.push(bytes, &mut sink));
    }

    fn close(&mut self, mut splitter: Splitter) {
        self.feed(&mut splitter, |splitter, mut sink| splitter.finish(&mut sink));
    }
}

impl Reader {
    fn feed(
        &self,
        splitter: &mut Splitter,
        split: impl FnOnce(&mut Splitter, &mut dyn FnMut(&Record<'_>)),
    ) {
        let mut state = self.shared.state();
        let log = self.log_in(&mut state);
        let (records, thresholds) = (log.watch.counts.records, &self.shared.config.thresholds);
        let mut requests = Capped::<Option<Attribute>, 64>::default();
        split(splitter, &mut |record| {
            let at = log.watch.timeline.place(record.stamp);
            for event in log.watch.read(at, record, thresholds) {
                if let Event::SaRequest { attribute, .. } = event {
                    requests.add(attribute, 1);
                }
            }
        });
        log.watch.count_skipped(splitter);
        if log.watch.counts.records > records {
            log.newest_age = (Duration::ZERO, self.shared.now());
        }
        for (attribute, count) in requests.iter() {
            state.count_requests(&self.fabric, Source::Log, *attribute, count);
        }
    }

    /// Runs the end of the file through the detectors, out of sight, and counts none of it.
    fn replay(&mut self, tail: &mut Tail<Self>) -> io::Result<()> {
        let metadata = tail.open_near_end(REPLAY, self)?;
        let mut watch = LogWatch::default();
        let thresholds = &self.shared.config.thresholds;
        let mut sink = |record: &Record<'_>| {
            let at = watch.timeline.place(record.stamp);
            watch.read(at, record, thresholds);
        };
        tail.read_up_to(metadata.len(), |splitter, bytes| splitter.push(bytes, &mut sink))?;
        for splitter in tail.streams() {
            splitter.pause(&mut sink);
            splitter.take_skipped();
        }
        let age =
            watch.timeline.newest().map_or(Duration::ZERO, |(stamp, _)| age_of(stamp, &metadata));
        let mut state = self.shared.state();
        watch.counts =
            state.logs.remove(&self.name).map_or_else(Counts::default, |log| log.watch.counts);
        state.logs.insert(self.name.clone(), self.fresh_state(watch, age));
        Ok(())
    }

    fn log_in<'a>(&self, state: &'a mut State) -> &'a mut LogState {
        state.sas.entry(self.fabric.clone()).or_default();
        let fresh = || self.fresh_state(LogWatch::default(), Duration::ZERO);
        state.logs.entry(self.name.clone()).or_insert_with(fresh)
    }

    fn fresh_state(&self, watch: LogWatch, age: Duration) -> LogState {
        let (fabric, newest_age) = (self.fabric.clone(), (age, self.shared.now()));
        LogState {
            fabric,
            watch,
            bytes_behind: 0,
            process_runs: None,
            newest_age,
            files: Vec::new(),
        }
    }

    /// Returns whether the path leads to another file than before.
    fn publish(&self, tail: &Tail<Self>) -> bool {
        let (files, behind) = (tail.file_ids(), tail.bytes_behind());
        if files.is_empty() {
            return false;
        }
        let mut state = self.shared.state();
        let log = self.log_in(&mut state);
        log.bytes_behind = behind;
        std::mem::replace(&mut log.files, files).last() != log.files.last()
    }
}

fn age_of(newest: Stamp, file: &Metadata) -> Duration {
    let modified = file.modified().unwrap_or(std::time::UNIX_EPOCH);
    let utc = jiff::tz::Offset::UTC.to_datetime(modified.try_into().unwrap_or_default());
    modified.elapsed().unwrap_or_default() + newest.before_utc(Stamp::of(utc))
}
