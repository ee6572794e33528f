//! Parsed records that own their text, so that another thread can take them on.

use super::{Parsed, Record, Stamp};

/// Of text. Small enough to stay in a core's cache.
const FULL: usize = 128 << 10;
const MOST_RECORDS: usize = 2048;

#[derive(Default)]
pub struct Batch {
    text: String,
    records: Vec<(Outline, Parsed)>,
}

/// A record, with lengths in place of its text.
struct Outline {
    stamp: Stamp,
    writer: u64,
    level: Option<u8>,
    message: usize,
    own: usize,
}

impl Batch {
    pub fn push(&mut self, record: &Record<'_>) {
        let Record { stamp, writer, level, message, own } = *record;
        self.text.push_str(message);
        let outline = Outline { stamp, writer, level, message: message.len(), own: own.len() };
        self.records.push((outline, record.parse()));
    }

    pub fn is_full(&self) -> bool {
        self.text.len() >= FULL || self.records.len() >= MOST_RECORDS
    }

    pub fn drain(&mut self, mut sink: impl FnMut(&Record<'_>, Parsed)) {
        let mut rest = self.text.as_str();
        for (Outline { stamp, writer, level, message: length, own }, parsed) in
            self.records.drain(..)
        {
            let message;
            (message, rest) = rest.split_at(length);
            sink(&Record { stamp, writer, level, message, own: &message[..own] }, parsed);
        }
        self.text.clear();
    }
}
