//! The time as one Alertmanager has it. It takes an alert whose end is past for a resolved one, so
//! going by a host's clock that is a few minutes slow would silence that host.

use std::time::Duration;

use jiff::Timestamp;

use crate::moment::Moment;

/// A `Date` header has whole seconds, and is a little old when it is read.
const TOLERANCE: Duration = Duration::from_secs(5);

pub struct Clock {
    set_at: Moment,
    set_to: Timestamp,
}

impl Clock {
    pub fn new(now: Moment, time: Timestamp) -> Self {
        Self { set_at: now, set_to: time }
    }

    pub fn at(&self, now: Moment) -> Timestamp {
        self.set_to.checked_add(now - self.set_at).unwrap_or(Timestamp::MAX)
    }

    pub fn correct(&mut self, now: Moment, told: Timestamp) {
        if told.duration_since(self.at(now)).unsigned_abs() > TOLERANCE {
            *self = Self::new(now, told);
        }
    }
}
