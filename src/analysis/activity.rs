use std::time::Duration;

use crate::opensm::Event;

const BUCKETS: usize = 256;
const NARROWEST_MICROS: u64 = 100;

#[derive(Clone, Copy, Debug)]
pub enum Lane {
    Sweeps,
    FailedSweeps,
    Traps,
    Errors,
    SaRequests,
    StateChanges,
}

impl Lane {
    pub const ALL: [Self; 6] = [
        Self::Sweeps,
        Self::FailedSweeps,
        Self::Traps,
        Self::Errors,
        Self::SaRequests,
        Self::StateChanges,
    ];
}

/// How much happened when. The buckets widen as the log goes on, so their number stays.
#[derive(Debug, Default)]
pub struct Activity {
    doublings: u32,
    buckets: Vec<[u64; Lane::ALL.len()]>,
}

impl Activity {
    pub(super) fn add(&mut self, position: Duration, event: &Event) {
        let lane = match event {
            Event::Sweep(sweep) if sweep.ok => Lane::Sweeps,
            Event::Sweep(_) => Lane::FailedSweeps,
            Event::Trap { .. } => Lane::Traps,
            Event::Error(_) => Lane::Errors,
            Event::SaRequest { .. } => Lane::SaRequests,
            Event::State(_) | Event::Exiting => Lane::StateChanges,
            _ => return,
        };
        let ticks = position.as_micros() as u64 / NARROWEST_MICROS;
        while ticks >> self.doublings >= BUCKETS as u64 {
            self.doublings += 1;
            let merged = |pair: &[[u64; Lane::ALL.len()]]| {
                std::array::from_fn(|lane| pair.iter().map(|it| it[lane]).sum())
            };
            self.buckets = self.buckets.chunks(2).map(merged).collect();
        }
        let index = (ticks >> self.doublings) as usize;
        self.buckets.resize(self.buckets.len().max(index + 1), Default::default());
        self.buckets[index][lane as usize] += 1;
    }

    /// The start, end and count of each stretch in which something happened.
    pub fn stretches(&self, lane: Lane) -> impl Iterator<Item = (Duration, Duration, u64)> {
        let width = NARROWEST_MICROS << self.doublings;
        let edge = move |index: usize| Duration::from_micros(width * index as u64);
        let counts = self.buckets.iter().map(move |bucket| bucket[lane as usize]).enumerate();
        counts
            .filter(|(_, count)| *count > 0)
            .map(move |(index, count)| (edge(index), edge(index + 1), count))
    }
}
