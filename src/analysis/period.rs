//! `--since` and `--until`, on the log's own clock.

use std::str::FromStr;

use jiff::{civil::Time, fmt::strtime};

use crate::opensm::Stamp;

const DATES: [&str; 5] = ["%Y-%m-%d", "%Y/%m/%d", "%b %d", "%B %d", "%d %b"];
const CLOCKS: [&str; 2] = ["%H:%M:%S", "%H:%M"];

#[derive(Clone, Copy, Debug)]
pub struct Bound {
    /// Month and day. Without them it is a time of the day on which the log starts.
    date: Option<(i8, i8)>,
    time: Option<Time>,
}

impl FromStr for Bound {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let with_clock = |date| {
            CLOCKS
                .into_iter()
                .flat_map(move |clock| [' ', 'T'].map(|gap| format!("{date}{gap}{clock}")))
        };
        let formats = DATES
            .into_iter()
            .flat_map(with_clock)
            .chain(DATES.into_iter().chain(CLOCKS).map(String::from));
        let parsed = formats
            .into_iter()
            .find_map(|format| strtime::parse(format, text.trim().trim_end_matches('Z')).ok());
        let parsed = parsed.ok_or("expected the log's own time, such as \"Dec 25 16:30\", \"2026-12-25 16:30:05\" or \"16:30\"")?;
        Ok(Self {
            date: parsed.month().zip(parsed.day()),
            time: parsed.hour().and(parsed.to_time().ok()),
        })
    }
}

impl Bound {
    fn stamp(self, first_record: Stamp, default_time: Time, micros: u32) -> Stamp {
        let time = self.time.unwrap_or(default_time);
        let (month, day) = self.date.unwrap_or((1, 1));
        let clock = [time.hour(), time.minute(), time.second()].map(|part| part as u32);
        let stamp = Stamp::new(month as u32, day as u32, clock, micros)
            .expect("the parser checked the ranges");
        if self.date.is_some() { stamp } else { first_record.at_clock(stamp) }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Period {
    since: Option<Bound>,
    until: Option<Bound>,
    resolved: Option<(Option<Stamp>, Option<Stamp>)>,
}

impl Period {
    pub fn new(since: Option<Bound>, until: Option<Bound>) -> Self {
        Self { since, until, resolved: None }
    }

    /// Both ends are included, to the end of their second.
    pub(super) fn includes(&mut self, stamp: Stamp) -> bool {
        let (since, until) = *self.resolved.get_or_insert_with(|| {
            (
                self.since.map(|it| it.stamp(stamp, Time::MIN, 0)),
                self.until.map(|it| it.stamp(stamp, Time::MAX, 999_999)),
            )
        });
        since.is_none_or(|since| stamp.micros_after(since) >= 0)
            && until.is_none_or(|until| stamp.micros_after(until) <= 0)
    }
}
