//! Bytes to records, however they are cut into chunks.

use jiff::tz::TimeZone;

use super::{
    Record, Stamp,
    assembler::{Assembler, is_stray},
    colours::Colours,
    damage::{Damage, Mender, unquoted},
    envelope::{self, Envelope},
    header::{self, Channel, Dating, RecordHeader, Search},
    terminal::{Terminal, TerminalLine},
};

/// OpenSM cuts its own messages at 4 KiB.
pub const LONGEST_RECORD: usize = 64 << 10;

/// Whether a person's mail program may have broken the lines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrapping {
    Never,
    Possible,
}

pub struct Splitter {
    decoder: encoding_rs::Decoder,
    decoded: String,
    colours: Colours,
    /// What has come of a line whose end has not.
    half_line: String,
    /// The present line is too long to wait for its end.
    is_streaming: bool,
    mender: Option<Mender>,
    zone: TimeZone,
    terminal: Terminal,
    has_headers: bool,
    /// Unquoted text from the open record's header on.
    pending: String,
    scanned: usize,
    open: Option<RecordHeader>,
    /// What is pending starts within a line that has been counted as too long.
    in_long_line: bool,
    oversized: u64,
    assembler: Assembler,
}

impl Splitter {
    pub fn new(wrapping: Wrapping) -> Self {
        let mut assembler = Assembler::default();
        assembler.wraps = wrapping == Wrapping::Possible;
        Self {
            decoder: encoding_rs::UTF_8.new_decoder(),
            decoded: String::new(),
            colours: Colours::default(),
            half_line: String::new(),
            is_streaming: false,
            mender: None,
            zone: TimeZone::UTC,
            terminal: Terminal::default(),
            has_headers: false,
            pending: String::new(),
            scanned: 0,
            open: None,
            in_long_line: false,
            oversized: 0,
            assembler,
        }
    }

    /// For the journal's JSON, whose times are counted from 1970.
    pub fn in_zone(self, zone: TimeZone) -> Self {
        Self { zone, ..self }
    }

    pub fn mending(self, damage: Option<Damage>) -> Self {
        Self { mender: damage.map(Mender::new), ..self }
    }

    pub fn push(&mut self, bytes: &[u8], sink: &mut impl FnMut(&Record<'_>)) {
        for chunk in bytes.chunks(LONGEST_RECORD) {
            self.decoded.clear();
            self.decoded.reserve(self.decoder.max_utf8_buffer_length(chunk.len()).unwrap_or(0));
            let _ = self.decoder.decode_to_string(chunk, &mut self.decoded, false);
            if !self.decoded.is_ascii() {
                self.decoded = self.decoded.replace('\u{a0}', " ");
            }
            self.colours.remove(&mut self.decoded);
            let decoded = std::mem::take(&mut self.decoded);
            self.take_lines(&decoded, sink);
            self.decoded = decoded;
            self.scan(sink);
        }
    }

    /// The writer has paused: passes on a record whose lines are whole, and keeps a half line.
    pub fn pause(&mut self, sink: &mut impl FnMut(&Record<'_>)) {
        let whole = self.pending.rfind('\n').map_or(0, |newline| newline + 1);
        let half = if self.is_streaming { &self.pending[whole..] } else { &self.half_line };
        let goes_on = half.starts_with([' ', '\t', '*']);
        if !goes_on && self.open.is_none_or(|header| header.end <= whole) {
            self.close(0, whole, sink);
            self.discard(whole);
        }
        self.assembler.dater.pause(sink);
    }

    /// Nothing more will come. A pasted log may lack its last newline. In OpenSM's own file such a
    /// line was cut off, maybe days ago, and must not pass for a record that has just been written.
    pub fn finish(&mut self, sink: &mut impl FnMut(&Record<'_>)) {
        if self.assembler.wraps {
            self.take_lines("\n", sink);
            if let Some(line) = self.mender.as_mut().map(Mender::finish) {
                self.take_mended(&line, sink);
            }
        }
        self.pending.push_str(&std::mem::take(&mut self.half_line));
        self.is_streaming = true;
        self.scan(sink);
        self.pause(sink);
        self.assembler.dater.release(sink);
        (self.open, self.is_streaming) = (None, false);
        self.discard(self.pending.len());
    }

    /// Lines that belong to no record, and lines past the longest record, since the last call.
    pub fn take_skipped(&mut self) -> (u64, u64) {
        (std::mem::take(&mut self.assembler.unparsed), std::mem::take(&mut self.oversized))
    }

    pub fn has_skipped_lines(&self) -> bool {
        self.assembler.unparsed > 0
    }

    /// The most that any line so far has told of its time.
    pub fn dating(&self) -> Dating {
        self.assembler.dater.best
    }

    /// What it was told to mend, or has come upon.
    pub fn damage(&self) -> Option<Damage> {
        self.mender.as_ref().map(|it| it.damage).or(self.assembler.folded_at.map(Damage::Folded))
    }

    fn take_lines(&mut self, mut text: &str, sink: &mut impl FnMut(&Record<'_>)) {
        while !text.is_empty() {
            if self.mender.is_none() && !self.is_streaming && self.half_line.is_empty() {
                text = self.take_plain_records(text, sink);
            }
            let newline = memchr::memchr(b'\n', text.as_bytes());
            let piece;
            (piece, text) = text.split_at(newline.map_or(text.len(), |at| at + 1));
            if self.is_streaming || self.half_line.len() + piece.len() > LONGEST_RECORD {
                self.pending.push_str(&std::mem::take(&mut self.half_line));
                self.pending.push_str(piece);
                self.is_streaming = newline.is_none();
            } else if newline.is_none() {
                self.half_line.push_str(piece);
            } else if self.half_line.is_empty() {
                self.take_line(piece, sink);
            } else {
                let line = std::mem::take(&mut self.half_line) + piece;
                self.take_line(&line, sink);
            }
        }
    }

    /// Passes on the records of one line that `text` starts with, and returns the rest. They are most
    /// of a log, and need no copy or search. The last is left, because its next line is not known.
    fn take_plain_records<'a>(
        &mut self,
        mut text: &'a str,
        sink: &mut impl FnMut(&Record<'_>),
    ) -> &'a str {
        let mut next = header::usual(text);
        while let Some(header) = next
            && let rest = &text.as_bytes()[header.end..text.len().min(LONGEST_RECORD)]
            && let Some(length) = memchr::memchr3(b'\n', b'\r', b'[', rest)
            && rest[length] == b'\n'
        {
            let (line, after) = text.split_at(header.end + length + 1);
            next = header::usual(after);
            if next.is_none() {
                break;
            }
            if self.open.is_some() || !self.pending.is_empty() {
                self.end_record(sink);
            }
            (self.has_headers, self.in_long_line, text) = (true, false, after);
            self.assembler.assemble_line(&header, line, sink);
        }
        text
    }

    fn take_line(&mut self, line: &str, sink: &mut impl FnMut(&Record<'_>)) {
        if let Some(mender) = &mut self.mender {
            if let Some(line) = mender.take(line) {
                self.take_mended(&line, sink);
            }
        } else if header::is_usual(line) || line.starts_with('\t') {
            self.pending.push_str(line);
        } else {
            self.take_mended(line, sink);
        }
    }

    #[inline(never)]
    fn take_mended(&mut self, line: &str, sink: &mut impl FnMut(&Record<'_>)) {
        let line = unquoted(line);
        match envelope::open(line, &self.zone) {
            None if self.take_terminal(line, None, sink) => {}
            None => self.pending.push_str(line),
            Some(Envelope::System(header, text)) => {
                self.begin(header, &text, sink);
                self.has_headers = true;
            }
            Some(Envelope::Container(stamp, text)) => {
                if self.take_terminal(&text, stamp, sink) {
                    return;
                }
                self.scan(sink);
                let starts = header::is_in(&text);
                let goes_on = text.starts_with([' ', '\t', '*', '\r', '\n'])
                    || self.pending.contains("ERR 0D01");
                if starts || !goes_on {
                    self.end_record(sink);
                }
                self.pending.push_str(&text);
            }
            Some(Envelope::Foreign) => {
                self.end_record(sink);
                self.assembler.unparsed += 1;
            }
        }
    }

    /// Returns whether the line was taken for OpenSM's terminal output.
    fn take_terminal(
        &mut self,
        line: &str,
        stamp: Option<Stamp>,
        sink: &mut impl FnMut(&Record<'_>),
    ) -> bool {
        let Some((kind, message)) = self.terminal.read(line) else { return false };
        self.scan(sink);
        // Beside a log, the rest is an echo of its records, or a wrapped piece of one.
        let is_in_header = self.scanned < self.pending.len();
        if is_in_header || self.has_headers && kind != TerminalLine::Complaint {
            return false;
        }
        let header = RecordHeader {
            start: 0,
            end: 0,
            stamp: stamp.unwrap_or_default(),
            dating: if stamp.is_some() { Dating::Outside } else { Dating::Nothing },
            channel: Channel::Terminal(kind),
            writer: 0,
            level: None,
            host: None,
        };
        self.begin(header, message, sink);
        if kind != TerminalLine::Logged {
            self.end_record(sink);
        }
        true
    }

    /// Opens a record whose header [`Self::scan`] would not find.
    fn begin(&mut self, header: RecordHeader, text: &str, sink: &mut impl FnMut(&Record<'_>)) {
        self.end_record(sink);
        self.pending.push_str(text);
        (self.scanned, self.open) = (header.end, Some(header));
    }

    fn end_record(&mut self, sink: &mut impl FnMut(&Record<'_>)) {
        self.scan(sink);
        self.close(0, self.pending.len(), sink);
        self.discard(self.pending.len());
    }

    fn scan(&mut self, sink: &mut impl FnMut(&Record<'_>)) {
        let mut done = 0;
        loop {
            let text = self.pending.as_bytes();
            let Some(offset) = memchr::memchr(b'[', &text[self.scanned..]) else {
                self.scanned = text.len();
                break;
            };
            self.scanned += offset;
            match header::around(text, self.open.map_or(done, |open| open.end), self.scanned) {
                Search::NeedMore => break,
                Search::NotHere => self.scanned += 1,
                Search::Found(header) => {
                    self.close(done, header.start, sink);
                    (done, self.scanned, self.open) = (header.start, header.end, Some(header));
                    self.has_headers = true;
                }
            }
        }
        if self.pending.len() - done > LONGEST_RECORD {
            let keep = self.pending.floor_char_boundary(self.pending.len() - 2 * header::REACH);
            let line = self.pending[done..keep].rfind('\n').map(|at| done + at + 1);
            let between_lines = line.filter(|end| keep - end < LONGEST_RECORD / 2);
            let (end, is_cut) = (between_lines.unwrap_or(keep), between_lines.is_none());
            let is_counted = self.in_long_line && line.is_none();
            self.oversized += u64::from(is_cut && !is_counted);
            self.close(done, end, sink);
            self.in_long_line = is_cut;
            done = end;
        }
        self.discard(done);
    }

    /// Passes on the open record, which ends at `end`, or counts the lines if none is open.
    fn close(&mut self, start: usize, end: usize, sink: &mut impl FnMut(&Record<'_>)) {
        self.in_long_line &= start == end;
        let Some(header) = self.open.take() else {
            let lines = self.pending[start..end].split_inclusive('\n');
            self.assembler.unparsed += lines.filter(|line| is_stray(line)).count() as u64;
            return;
        };
        self.assembler.assemble(&header, &self.pending[header.start..end.max(header.end)], sink);
    }

    fn discard(&mut self, length: usize) {
        self.pending.drain(..length);
        self.scanned = self.scanned.saturating_sub(length);
        if let Some(header) = &mut self.open {
            (header.start, header.end) = (header.start - length, header.end - length);
        }
    }
}

#[cfg(test)]
mod tests;
