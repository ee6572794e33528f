use std::{collections::HashMap, time::Duration};

use super::{Load, Requester, Sample};
use crate::{config::Thresholds, moment::Moment, opensm::Event};

const SAMPLE_LENGTH: Duration = Duration::from_secs(1);
/// Above the unicast LID space.
const MOST_REQUESTERS: usize = 1 << 16;

/// Cuts a log's requests into samples, in log time.
#[derive(Debug, Default)]
pub struct LogMeter {
    pub load: Load,
    /// Whether this log shows requests at all. A rate limit names a requester but counts nothing.
    pub counts_requests: bool,
    open_since: Option<Moment>,
    total: u64,
    by_requester: HashMap<Requester, u64>,
}

impl LogMeter {
    pub fn observe(&mut self, at: Moment, event: &Event, thresholds: &Thresholds) {
        let (guid, reported) = match event {
            Event::SaRequest { requester, .. } => (requester, None),
            Event::SaDropped { requester: Some((guid, count)), .. } => (guid, Some(*count)),
            // The new OpenSM may log less.
            Event::Started { .. } => return self.counts_requests = false,
            _ => return,
        };
        self.advance(at, thresholds);
        self.open_since.get_or_insert(at);
        self.counts_requests |= reported.is_none();
        self.total += u64::from(reported.is_none());
        let requester = Requester::Guid(*guid);
        if self.by_requester.len() < MOST_REQUESTERS || self.by_requester.contains_key(&requester) {
            let count = self.by_requester.entry(requester).or_default();
            *count = reported.map_or(count.saturating_add(1), |reported| reported.max(*count));
        }
    }

    /// Closes the samples that have ended by `now`.
    pub fn advance(&mut self, now: Moment, thresholds: &Thresholds) {
        let Some(from) = self.open_since.filter(|from| now - *from >= SAMPLE_LENGTH) else {
            return;
        };
        let to = from + SAMPLE_LENGTH;
        let (total, counts) =
            (std::mem::take(&mut self.total), std::mem::take(&mut self.by_requester));
        self.load.push(Sample::new(from, to, total, counts), thresholds);
        let silent_until = to + Duration::from_secs((now - to).as_secs());
        if silent_until > to {
            self.load.push(Sample::new(to, silent_until, 0, HashMap::new()), thresholds);
        }
        self.open_since = Some(silent_until);
    }
}
