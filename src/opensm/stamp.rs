//! OpenSM's stamps are local time with no year or zone, and may step back.

use std::{collections::VecDeque, fmt, time::Duration};

use crate::model::Moment;

pub const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/// With room for February 29, since the year is not known.
const DAYS_BEFORE: [i64; 12] = [0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335];
const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
const YEAR: i64 = 366 * DAY;
const LEAP_DAY: i64 = 59;
/// Threads write out of order by less than this; a longer step back is the clock being set.
const THREAD_DISORDER: i64 = 10 * SECOND;
const REMEMBERED_STEPS: usize = 64;

/// A time of some year.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stamp {
    micros: i64,
}

impl Stamp {
    /// `month` and `day` count from 1.
    pub fn new(
        month: u32,
        day: u32,
        [hour, minute, second]: [u32; 3],
        micros: u32,
    ) -> Option<Self> {
        let days = DAYS_BEFORE.get(month.checked_sub(1)? as usize)? + i64::from(day) - 1;
        let valid = (1..=31).contains(&day) && hour < 24 && minute < 60 && second <= 60;
        let seconds = i64::from(valid.then(|| hour * 3600 + minute * 60 + second)?);
        Some(Self { micros: days * DAY + seconds * SECOND + i64::from(micros) })
    }

    pub fn of(time: jiff::civil::DateTime) -> Self {
        let clock = [time.hour(), time.minute(), time.second()].map(|part| part as u32);
        Self::new(time.month() as u32, time.day() as u32, clock, 0).expect("a real date")
    }

    #[inline]
    pub fn month_named(name: &[u8]) -> Option<u32> {
        let [first, second, third] = *name else { return None };
        let name =
            [first.to_ascii_uppercase(), second.to_ascii_lowercase(), third.to_ascii_lowercase()];
        MONTHS.iter().position(|month| month.as_bytes() == name).map(|index| index as u32 + 1)
    }

    /// The shorter way round the year, negative if `other` is later.
    pub fn micros_after(self, other: Self) -> i64 {
        (self.micros - other.micros + YEAR / 2).rem_euclid(YEAR) - YEAR / 2
    }

    pub fn seconds_after(self, other: Self) -> i64 {
        self.micros_after(other) / SECOND
    }

    /// How long before a file's time, `utc`, this stamp of its last record was written.
    ///
    /// The zone is not known. OpenSM's own writes leave the two a zone's offset apart. Anything
    /// else is the time of a copy or an edit, which may have come hours after the record.
    pub fn before_utc(self, utc: Self) -> Duration {
        /// A file's time is coarser than a stamp, and may come from a file server's clock.
        const SLACK: std::ops::RangeInclusive<i64> = -5..=30;
        const HOUR: i64 = 3600;
        /// The offsets, in minutes, that are not whole hours.
        const ODD_ZONES: [i64; 13] =
            [-570, -210, -150, 210, 270, 330, 345, 390, 525, 570, 630, 765, 825];
        let apart = utc.seconds_after(self);
        let zones = (-12..=14).map(|hours| hours * HOUR).chain(ODD_ZONES.map(|it| it * 60));
        let seconds = match zones.map(|zone| apart + zone).find(|lag| SLACK.contains(lag)) {
            Some(lag) => lag.max(0),
            // Many servers keep UTC.
            None if (0..HOUR / 4).contains(&apart) => apart,
            None if apart.abs() <= 15 * HOUR => apart.max(HOUR),
            None => apart.rem_euclid(YEAR / SECOND),
        };
        Duration::from_secs(seconds as u64)
    }

    /// Forward only, through the year's end if need be.
    pub fn micros_until(self, later: Self) -> i64 {
        (later.micros - self.micros).rem_euclid(YEAR)
    }

    pub fn plus_micros(self, micros: i64) -> Self {
        Self { micros: (self.micros + micros).rem_euclid(YEAR) }
    }

    /// Counted from the start of the year.
    pub fn second(self) -> i64 {
        self.micros / SECOND
    }

    /// The first time from this one on at which the clock shows `clock`.
    pub fn next_at_clock(self, clock: Self) -> Self {
        self.plus_micros((clock.micros - self.micros).rem_euclid(DAY))
    }

    /// The given time of this stamp's day.
    pub fn at_clock(self, clock: Self) -> Self {
        Self { micros: self.micros - self.micros % DAY + clock.micros % DAY }
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (days, seconds) = (self.micros / DAY, self.micros % DAY / SECOND);
        let month = DAYS_BEFORE.partition_point(|before| *before <= days) - 1;
        let (name, day) = (MONTHS[month], days - DAYS_BEFORE[month] + 1);
        write!(
            f,
            "{name} {day:02} {:02}:{:02}:{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        )
    }
}

/// Turns one log's stamps into moments that never step back.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    newest: Option<(Stamp, Moment)>,
    /// Where stamps and moments were set against each other anew.
    steps: VecDeque<(Stamp, Moment)>,
}

impl Timeline {
    pub fn place(&mut self, stamp: Stamp) -> Moment {
        let Some((newest, at)) = self.newest else { return self.step(stamp, Moment::default()) };
        let ahead = stamp.micros_after(newest);
        let later = |micros: i64| Moment::from_micros(at.micros() + micros);
        if newest.micros / DAY == LEAP_DAY - 1 && stamp.micros / DAY == LEAP_DAY + 1 {
            self.step(stamp, later(ahead - DAY))
        } else if ahead >= 0 {
            self.newest.insert((stamp, later(ahead))).1
        } else if ahead > -THREAD_DISORDER {
            at
        } else if ahead > -DAY {
            self.step(stamp, at)
        } else {
            // No clock is set back by days: the log was silent for over half a year.
            self.step(stamp, later(ahead + YEAR))
        }
    }

    pub fn newest(&self) -> Option<(Stamp, Moment)> {
        self.newest
    }

    /// What the log's clock showed at a recent moment.
    pub fn stamp_at(&self, at: Moment) -> Stamp {
        let step = self.steps.iter().rev().find(|step| step.1 <= at).or(self.steps.front());
        let (stamp, since) = step.copied().unwrap_or_default();
        Stamp { micros: (stamp.micros + at.micros() - since.micros()).rem_euclid(YEAR) }
    }

    fn step(&mut self, stamp: Stamp, at: Moment) -> Moment {
        if self.steps.len() == REMEMBERED_STEPS {
            self.steps.pop_front();
        }
        self.steps.push_back((stamp, at));
        self.newest.insert((stamp, at)).1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(stamps: &[(u32, u32, [u32; 3])]) -> Vec<i64> {
        let mut timeline = Timeline::default();
        let mut place = |(month, day, clock)| {
            let stamp = Stamp::new(month, day, clock, 0).unwrap();
            let at = timeline.place(stamp);
            assert!(timeline.stamp_at(at).seconds_after(stamp).abs() < 10);
            at.second()
        };
        stamps.iter().map(|stamp| place(*stamp)).collect()
    }

    #[test]
    fn the_ends_of_the_year_and_of_february_take_no_time() {
        assert_eq!(seconds(&[(12, 31, [23, 59, 59]), (1, 1, [0, 0, 1])]), [0, 2]);
        assert_eq!(seconds(&[(2, 28, [23, 59, 59]), (3, 1, [0, 0, 1])]), [0, 2]);
        assert_eq!(seconds(&[(2, 29, [23, 59, 59]), (3, 1, [0, 0, 1])]), [0, 2]);
    }

    #[test]
    fn time_goes_on_through_thread_disorder_and_the_end_of_daylight_saving() {
        let clocks = [[2, 59, 58], [2, 59, 57], [2, 59, 59], [2, 0, 0], [2, 0, 5]];
        assert_eq!(seconds(&clocks.map(|clock| (10, 25, clock))), [0, 0, 1, 1, 6]);
    }

    #[test]
    fn a_files_time_dates_its_last_record_only_if_a_zone_lies_between_them() {
        let noon = Stamp::new(4, 2, [12, 0, 0], 0).unwrap();
        let age = |day, clock| Stamp::new(4, day, clock, 0).unwrap().before_utc(noon).as_secs();
        assert_eq!([age(1, [23, 59, 50]), age(2, [23, 59, 50]), age(2, [17, 44, 50])], [10; 3]);
        assert_eq!([age(2, [12, 0, 2]), age(2, [11, 55, 0])], [0, 300]);
        for (day, clock) in [(2, [8, 59, 0]), (2, [9, 15, 0]), (2, [20, 58, 0]), (1, [12, 0, 0])] {
            assert!(age(day, clock) >= 3600, "{day} {clock:?}");
        }
        assert_eq!(age(4, [12, 0, 0]), 364 * 86_400);
    }

    #[test]
    fn a_long_silence_is_not_a_step_back() {
        assert_eq!(seconds(&[(1, 1, [0; 3]), (11, 1, [0; 3])]), [0, 305 * 86_400]);
    }
}
