//! Puts a record's lines together.

use std::collections::VecDeque;

use super::{
    Record, Stamp,
    damage::is_split_guid,
    header::{self, Channel, RecordHeader},
    undated::Dater,
};
use crate::text;

/// The widths at which mail is wrapped.
const WRAP_WIDTHS: std::ops::RangeInclusive<usize> = 68..=100;
const ECHOES_WITHIN: usize = 4;

/// A whole line with something on it. What stands before a header on its line is a prefix.
pub fn is_stray(line: &str) -> bool {
    line.ends_with('\n') && !line.trim().is_empty()
}

/// With one space between them.
fn append_words(line: &str, joined: &mut String) {
    let mut append = |words: &str| {
        if !joined.is_empty() {
            joined.push(' ');
        }
        joined.push_str(words);
    };
    // Most lines have that already. A fold has no branches, and so tests many bytes at a time.
    let line = line.trim_ascii();
    let pairs = line.as_bytes().windows(2);
    let is_odd = |pair: &[u8]| (pair[0] < b' ') | (pair[0] == b' ') & (pair[1] == b' ');
    if line.is_empty() || pairs.fold(false, |any, pair| any | is_odd(pair)) {
        line.split_ascii_whitespace().for_each(append);
    } else {
        append(line);
    }
}

#[derive(Default)]
pub struct Assembler {
    pub wraps: bool,
    widest: usize,
    message: String,
    recent: VecDeque<(Channel, Stamp, Option<String>, String)>,
    /// Of the system log's line that the next record came in.
    carrier: Option<String>,
    pub dater: Dater,
    pub unparsed: u64,
    /// The width of a line that ended within a GUID.
    pub folded_at: Option<usize>,
}

impl Assembler {
    /// `text` starts with the header.
    pub fn assemble(
        &mut self,
        header: &RecordHeader,
        text: &str,
        sink: &mut impl FnMut(&Record<'_>),
    ) {
        let body = &text[header.width()..];
        let is_one_line = || memchr::memchr2(b'\n', b'\r', body.trim_ascii().as_bytes()).is_none();
        if header.channel == Channel::LogFile && is_one_line() {
            return self.assemble_line(header, text, sink);
        }
        let mut joined = std::mem::take(&mut self.message);
        let own = self.join(header, body, &mut joined);
        self.pass(header, text, (&joined, &joined[..own]), sink);
        self.message = joined;
    }

    /// The same for a record of the log file that has only one line.
    #[inline(always)]
    pub fn assemble_line(
        &mut self,
        header: &RecordHeader,
        text: &str,
        sink: &mut impl FnMut(&Record<'_>),
    ) {
        let message = text[header.width()..].trim_ascii();
        self.widest = self.widest.max(header.width() + 1 + message.len());
        self.pass(header, text, (message, message), sink);
    }

    #[inline(always)]
    fn pass(
        &mut self,
        header: &RecordHeader,
        text: &str,
        (message, own): (&str, &str),
        sink: &mut impl FnMut(&Record<'_>),
    ) {
        let from_file = header.channel == Channel::LogFile;
        let host = header.host.and_then(|(start, end)| text.get(start..end));
        let carrier = self.carrier.take().filter(|_| from_file);
        if !from_file && message.is_empty() {
            // The envelope of a log-file record that went through the journal.
            let body = &text[header.width()..];
            self.carrier = host.filter(|_| !body.contains('\n')).map(String::from);
        } else if from_file && self.recent.is_empty()
            || matches!(header.channel, Channel::Terminal(_))
            || !message.is_empty() && !self.is_echo(header, host.or(carrier.as_deref()), own)
        {
            let (stamp, writer, level) = (header.stamp, header.writer, header.level);
            let host = host.or(carrier.as_deref());
            let record = Record { stamp, writer, host, level, message, own };
            self.unparsed += self.dater.pass(header, &record, self.wraps, sink);
        }
    }

    /// Returns the length of the record's own part.
    fn join(&mut self, header: &RecordHeader, body: &str, joined: &mut String) -> usize {
        joined.clear();
        let mut own = None;
        let mut foreign = false;
        let mut previous_width = 0;
        for (index, line) in body.split_inclusive('\n').enumerate() {
            // What precedes the next header on its line: `opensm.log:17:` from grep.
            let is_prefix = index > 0 && !line.ends_with(['\n', ' ']) && line.ends_with([':', '-']);
            let width = line.trim_end().len() + if index == 0 { header.width() } else { 0 };
            foreign |= index > 0 && header::starts_with_stamp(line);
            if index > 0 && !foreign && own.is_none() && is_split_guid(joined, line) {
                let (digits, rest) =
                    line.split_at(line.find(char::is_whitespace).unwrap_or(line.len()));
                joined.push_str(digits);
                append_words(rest, joined);
                self.folded_at = Some(std::mem::replace(&mut previous_width, width));
                continue;
            }
            let follows_the_arrow = joined.is_empty() && header.channel == Channel::LogFile;
            let continues = || follows_the_arrow || self.continues(line, previous_width, joined);
            if index > 0 && (foreign || is_prefix || !continues()) {
                own = own.or(Some(joined.len()));
                self.unparsed += u64::from(is_stray(line));
            } else if line.trim().contains(' ') {
                self.widest = self.widest.max(width);
            }
            previous_width = width;
            if foreign {
                continue;
            }
            let escaped = header.channel != Channel::LogFile && line.contains("#01");
            let unescaped = escaped.then(|| line.replace("#012", " ").replace("#011", " "));
            append_words(unescaped.as_deref().unwrap_or(line), joined);
        }
        own.unwrap_or(joined.len())
    }

    /// OpenSM indents what goes on, banners and the report of a duplicate GUID aside. A mail
    /// program breaks a line where the next word would not have fitted.
    fn continues(&self, line: &str, previous_width: usize, so_far: &str) -> bool {
        let word = line.split_ascii_whitespace().next().map_or(0, str::len);
        let wrap_width = self.widest.max(*WRAP_WIDTHS.start());
        line.starts_with(|first: char| first.is_whitespace() || first == '*')
            || self.wraps
                && WRAP_WIDTHS.contains(&wrap_width)
                && previous_width + word >= wrap_width
            || text::truncated(so_far, 80).contains("ERR 0D01")
    }

    /// The journal has a state line twice, from syslog and from standard output.
    fn is_echo(&mut self, header: &RecordHeader, host: Option<&str>, message: &str) -> bool {
        let original = self.recent.iter().position(|(channel, stamp, its_host, text)| {
            *channel != header.channel
                && header.stamp.seconds_after(*stamp).abs() <= 2
                && its_host.as_deref().zip(host).is_none_or(|(one, other)| one == other)
                && text == message
        });
        if original.is_none() {
            self.recent.truncate(ECHOES_WITHIN - 1);
            self.recent.push_front((
                header.channel,
                header.stamp,
                host.map(String::from),
                message.to_owned(),
            ));
        }
        original.is_some()
    }
}
