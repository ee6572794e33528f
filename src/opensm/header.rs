//! The one rule for where a record starts: a stamp, then the writer in brackets. It holds anywhere
//! in a line, which is what lets prefixed, joined and wrapped logs through.
//!
//! ```text
//! Dec 25 16:32:06 045670 [627576C0] 0x02 -> SUBNET UP
//! Dec 25 16:32:06 sm01 OpenSM[812]: SUBNET UP
//! [Dec-25-2019 16:32:06:045][0B14] 0x02 -> SUBNET UP
//! 045670 [627576C0] 0x02 -> SUBNET UP
//! ```

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::{Stamp, scan::hex_digit, terminal::TerminalLine};

/// How far a header may reach to either side of its bracket.
pub const REACH: usize = 160;
/// What mail programs and web pages make of `->`.
const OTHER_ARROWS: [&str; 4] = ["→", "-&gt;", "–>", "—>"];

const STAMP: &str = r"(?i)(?:(?P<month>[a-z]{3})(?:\s+|-)(?P<day>\d{1,2})(?:-\d{4})?\s+(?:\d{4}\s+)?|\d{4}[-/](?P<m>\d\d)[-/](?P<d>\d\d)(?:T|\s+))(?P<clock>\d\d:\d\d:\d\d)";

pub fn pattern(before: &str, after: &str) -> Regex {
    Regex::new(&format!("(?-u){before}{STAMP}{after}")).expect("a valid pattern")
}

static BEFORE_THREAD: LazyLock<Regex> = LazyLock::new(|| {
    let fraction = r"(?:[\s.,:]+(?P<fraction>\d{1,9}))?";
    pattern(r"\[?", &format!(r"(?:\s+\d{{4}})?{fraction}(?:\]\s*(?P<after>\d{{6}}\s+)?|\s+)$"))
});
/// What is left of a stamp whose date was cut off, or that never had one.
static WITHOUT_DATE: LazyLock<Regex> = LazyLock::new(|| {
    let rest = r"(?-u)\[?(?P<clock>\d\d:\d\d:\d\d)?[\s.,:]*(?P<fraction>\d{1,9})?\]?\s*$";
    Regex::new(rest).expect("a valid pattern")
});
/// The zone and the host come between the stamp and the program.
static BEFORE_PID: LazyLock<Regex> = LazyLock::new(|| {
    let program = r"(?P<between>(?:\S+\s+){0,3}?)(?P<program>opensm[\w-]*)$";
    pattern(r"(?:<\d{1,3}>)?", &format!(r"(?:[.,](?P<fraction>\d+))?\S*\s+{program}"))
});
static AT_LINE_START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[A-Z][a-z]{2} |<\d{1,3}>(?:1 )?)?", ""));

/// The way by which a record came. One message may come by several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    LogFile,
    Syslog,
    /// As a system log has it.
    StandardOutput,
    /// Standard output with nothing to say whose it is.
    Terminal(TerminalLine),
}

impl Channel {
    pub fn of_program(name: &[u8]) -> Self {
        if name == b"OpenSM" { Self::Syslog } else { Self::StandardOutput }
    }
}

/// How much of its stamp a line really tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dating {
    #[default]
    Nothing,
    Clock,
    /// A container's runtime stamped it, maybe in another zone than OpenSM's.
    Outside,
    Full,
}

#[derive(Clone, Copy, Debug)]
pub struct RecordHeader {
    pub start: usize,
    pub end: usize,
    pub stamp: Stamp,
    pub dating: Dating,
    pub channel: Channel,
    /// A thread in the log file, else a process.
    pub writer: u64,
    pub level: Option<u8>,
    /// Where the host's name starts and ends, counted from `start`.
    pub host: Option<(usize, usize)>,
}

impl RecordHeader {
    pub fn width(&self) -> usize {
        self.end - self.start
    }
}

pub enum Search {
    Found(RecordHeader),
    NotHere,
    /// The text ends in what may become a header.
    NeedMore,
}

/// Whether the `[` at `bracket` belongs to a header that starts at `floor` or later.
pub fn around(text: &[u8], floor: usize, bracket: usize) -> Search {
    let mut cursor = Cursor { text, at: bracket + 1, ran_out: false };
    match cursor.header(floor.max(bracket.saturating_sub(REACH)), bracket) {
        Some(header) => Search::Found(header),
        None if cursor.ran_out && text.len() - bracket < REACH => Search::NeedMore,
        None => Search::NotHere,
    }
}

/// In a system log, such a line that is no record is another program's.
pub fn starts_with_stamp(line: &str) -> bool {
    line.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '<')
        && AT_LINE_START.is_match(line.as_bytes())
}

/// Whether the line starts as OpenSM starts one in its own file.
pub fn is_usual(line: &str) -> bool {
    line.as_bytes().first_chunk::<24>().is_some_and(|text| {
        [text[3], text[6], text[9], text[12], text[15], text[22], text[23]] == *b"  ::  ["
    })
}

/// What [`around`] finds at the start of `text`, if that is exactly
/// `Dec 25 16:32:06 045670 [627576C0] 0x02 ->`. Nearly every header is, and this is far quicker.
#[inline(always)]
pub fn usual(text: &str) -> Option<RecordHeader> {
    let text: &[u8; 41] = text.as_bytes().first_chunk()?;
    if text[23] != b'[' || text[32..36] != *b"] 0x" || text[38..] != *b" ->" {
        return None;
    }
    let hex = |digits: &[u8]| digits.iter().try_fold(0, |sum, it| Some(sum << 4 | hex_digit(*it)?));
    Some(RecordHeader {
        start: 0,
        end: text.len(),
        stamp: usual_stamp(&text[..23])?.1,
        dating: Dating::Full,
        channel: Channel::LogFile,
        writer: hex(&text[24..32])?,
        level: Some(hex(&text[36..38])? as u8),
        host: None,
    })
}

pub fn is_in(line: &str) -> bool {
    let text = line.as_bytes();
    memchr::memchr_iter(b'[', text).any(|at| matches!(around(text, 0, at), Search::Found(_)))
}

/// Among the words between a stamp and a program. A zone may precede it, and `daemon.info` follow.
pub fn host_in(found: &Captures<'_>) -> Option<(usize, usize)> {
    const PRIORITIES: [&[u8]; 5] = [b".info", b".notice", b".warn", b".warning", b".err"];
    let between = found.name("between")?;
    let mut end = between.end() - found.get_match().start();
    for word in between.as_bytes().rsplit(u8::is_ascii_whitespace) {
        let is_priority = word.starts_with(b"<") || PRIORITIES.iter().any(|it| word.ends_with(it));
        if !word.is_empty() && !is_priority {
            return Some((end - word.len(), end));
        }
        end = end.saturating_sub(word.len() + 1);
    }
    None
}

struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
    ran_out: bool,
}

impl Cursor<'_> {
    fn header(&mut self, floor: usize, bracket: usize) -> Option<RecordHeader> {
        let writer = self.hex()?;
        self.literal("]")?;
        let before = &self.text[floor..bracket];
        let (mut dating, mut host) = (Dating::Full, None);
        let (channel, level, (start, stamp)) = if self.literal(":").is_some() {
            memchr::memmem::rfind(&before.to_ascii_lowercase(), b"opensm")?;
            let found = BEFORE_PID.captures(before)?;
            host = host_in(&found);
            (Channel::of_program(&found["program"]), None, stamp_in(&found)?)
        } else {
            let is_thread = self.at - bracket >= "[0B14]".len();
            self.spaces();
            // The oldest versions give no level.
            let level = self.literal("0x").map_or(Some(0), |()| self.hex())? as u8;
            self.spaces();
            self.literal("->").or_else(|| OTHER_ARROWS.iter().find_map(|it| self.literal(it)))?;
            let stamp = usual_stamp(before).or_else(|| stamp_in(&BEFORE_THREAD.captures(before)?));
            // With no date, the rest must leave no doubt: `slot[3] -> 7` is no record.
            let stamp = stamp.or_else(|| {
                let (start, stamp, told) = cut_stamp(before).filter(|_| is_thread && level != 0)?;
                dating = told;
                Some((start, stamp))
            });
            (Channel::LogFile, Some(level), stamp?)
        };
        let (start, end) = (floor + start, self.at);
        Some(RecordHeader { start, end, stamp, dating, channel, writer, level, host })
    }

    /// Moves past the bytes that `belongs` takes.
    #[inline(always)]
    fn skip(&mut self, mut belongs: impl FnMut(u8) -> bool) -> usize {
        let rest = &self.text[self.at..];
        let length = rest.iter().take_while(|byte| belongs(**byte)).count();
        self.ran_out |= length == rest.len();
        self.at += length;
        length
    }

    fn hex(&mut self) -> Option<u64> {
        let mut value = 0_u64;
        let length = self.skip(|byte| hex_digit(byte).map(|it| value = value << 4 | it).is_some());
        (1..=16).contains(&length).then_some(value)
    }

    fn spaces(&mut self) {
        self.skip(|byte| byte.is_ascii_whitespace());
    }

    #[inline(always)]
    fn literal(&mut self, literal: &str) -> Option<()> {
        let rest = &self.text[self.at..];
        if rest.starts_with(literal.as_bytes()) {
            self.at += literal.len();
            return Some(());
        }
        self.ran_out |= literal.as_bytes().starts_with(rest);
        None
    }
}

#[inline(always)]
fn decimal(digits: &[u8]) -> Option<u32> {
    let value = || digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'));
    digits.iter().all(u8::is_ascii_digit).then(value)
}

#[inline(always)]
fn clock(text: &[u8]) -> Option<[u32; 3]> {
    Some([decimal(&text[..2])?, decimal(&text[3..5])?, decimal(&text[6..8])?])
}

/// `Dec 25 16:32:06 045670 ` by position, as nearly every record has it: the pattern is slow.
#[inline(always)]
fn usual_stamp(before: &[u8]) -> Option<(usize, Stamp)> {
    let text: &[u8; 23] = before.last_chunk()?;
    if [text[3], text[6], text[9], text[12], text[15], text[22]] != *b"  ::  " {
        return None;
    }
    let (month, day) = (Stamp::month_named(&text[..3])?, decimal(&text[4..6])?);
    let stamp = Stamp::new(month, day, clock(&text[7..])?, decimal(&text[16..22])?)?;
    Some((before.len() - text.len(), stamp))
}

#[cold]
fn cut_stamp(before: &[u8]) -> Option<(usize, Stamp, Dating)> {
    /// Less than this before it on its line is the rest of the stamp.
    const DEBRIS: usize = 24;
    let line = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
    let found = WITHOUT_DATE.captures(&before[line..])?;
    let start = Some(found.get_match().start()).filter(|it| line == 0 || *it > DEBRIS).unwrap_or(0);
    let time = found.name("clock").and_then(|it| clock(it.as_bytes()));
    let stamp = Stamp::new(1, 1, time.unwrap_or_default(), micros_in(&found)?)?;
    Some((line + start, stamp, if time.is_some() { Dating::Clock } else { Dating::Nothing }))
}

fn micros_in(found: &Captures<'_>) -> Option<u32> {
    let fraction = found.name("fraction").or(found.name("after"));
    decimal(&[fraction.map_or(&[][..], |digits| digits.as_bytes()), b"000000"].concat()[..6])
}

/// Of a match of a [`pattern`], with where it starts.
pub fn stamp_in(found: &Captures<'_>) -> Option<(usize, Stamp)> {
    let (month, day) = match found.name("month") {
        Some(month) => (Stamp::month_named(month.as_bytes())?, decimal(&found["day"])?),
        None => (decimal(&found["m"])?, decimal(&found["d"])?),
    };
    let stamp = Stamp::new(month, day, clock(&found["clock"])?, micros_in(found)?)?;
    Some((found.get_match().start(), stamp))
}
