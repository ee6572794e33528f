//! Picking fields out of a message by the words before them, so that their order may drift.

use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::{
    model::{DirectedRoute, Guid, Lid},
    text,
};

/// A NodeDescription is 64 bytes.
const LONGEST_NAME: usize = 64;

/// The first word, and what follows its space.
pub fn word(text: &str) -> (&str, &str) {
    text.bytes()
        .position(|byte| byte == b' ')
        .map_or((text, ""), |at| (&text[..at], &text[at + 1..]))
}

/// What follows the first `label`. Inlined, so that the label is compared as a constant.
#[inline(always)]
pub fn after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    // By one byte: for these short texts a searcher costs more to build than to run.
    let (bytes, label) = (text.as_bytes(), label.as_bytes());
    let rare = label.iter().rposition(|byte| !matches!(byte, b'a'..=b'z' | b' ')).unwrap_or(0);
    let mut starts = memchr::memchr_iter(label[rare], bytes.get(rare..)?);
    let start = starts.find(|start| bytes[*start..].starts_with(label))?;
    Some(text[start + label.len()..].trim_ascii_start())
}

/// The decimal or `0x` number that `text` starts with.
pub fn number<T: TryFrom<u64>>(text: &str) -> Option<T> {
    text.strip_prefix("0x").map_or_else(|| digits::<10>(text), digits::<16>)?.try_into().ok()
}

fn digits<const RADIX: u64>(text: &str) -> Option<u64> {
    let (mut value, mut length) = (0_u64, 0);
    for byte in text.bytes() {
        let Some(digit) = hex_digit(byte).filter(|digit| *digit < RADIX) else { break };
        (value, length) = (value.checked_mul(RADIX)?.checked_add(digit)?, length + 1);
    }
    (length > 0).then_some(value)
}

/// By a table: GUIDs and threads mix digits and letters, which defeats a branch predictor.
#[inline]
pub fn hex_digit(byte: u8) -> Option<u64> {
    static DIGITS: [u8; 256] = {
        let (mut digits, mut byte) = ([u8::MAX; 256], 0);
        while byte < digits.len() {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                digits[byte] = digit as u8;
            }
            byte += 1;
        }
        digits
    };
    Some(u64::from(DIGITS[usize::from(byte)])).filter(|digit| *digit < 16)
}

/// The number after the first of `labels` that has one.
#[inline(always)]
pub fn number_after<T: TryFrom<u64>>(text: &str, labels: &[&str]) -> Option<T> {
    for label in labels {
        if let found @ Some(_) = after(text, label).and_then(number) {
            return found;
        }
    }
    None
}

#[inline(always)]
pub fn guid_after(text: &str, labels: &[&str]) -> Option<Guid> {
    number_after(text, labels).map(Guid)
}

#[inline(always)]
pub fn lid_after(text: &str, labels: &[&str]) -> Option<Lid> {
    number_after(text, labels).map(Lid)
}

/// From `0,1,5` or the oldest versions' `[0][1][5]`. The all-zero path that they print is none.
pub fn route(text: &str) -> Option<DirectedRoute> {
    let radix = if text.starts_with('[') { 16 } else { 10 };
    let (mut ports, mut port) = (SmallVec::<[u8; 16]>::new(), None);
    for byte in text.bytes().chain([b' ']) {
        let Some(digit) = hex_digit(byte) else {
            ports.extend(port.take());
            if matches!(byte, b',' | b'[' | b']') { continue } else { break }
        };
        let longer = u8::try_from(u64::from(port.unwrap_or(0)) * radix + digit);
        let Some(longer) = longer.ok().filter(|_| digit < radix) else { break };
        port = Some(longer);
    }
    let hops = ports.strip_prefix(&[0])?;
    DirectedRoute::new(hops).filter(|_| !hops.contains(&0))
}

/// What stands between `open` and the last `close`: a name may hold either.
pub fn enclosed<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    let rest = after(text, open)?;
    let mut starts = memchr::memrchr_iter(close.as_bytes()[0], rest.as_bytes());
    Some(&rest[..starts.find(|start| rest[*start..].starts_with(close))?])
}

pub fn name(text: &str) -> Option<SmolStr> {
    let text = text::truncated(text, LONGEST_NAME);
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    Some(if is_plain { SmolStr::new(text.trim_ascii()) } else { text::printable(text).into() })
        .filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DirectedRoute;

    #[test]
    fn a_number_ends_with_its_digits_and_must_fit() {
        let texts = ["12ab", "0x12aBg", "0xffffffffffffffff", "0x10000000000000000", "0x", "é"];
        let numbers = [Some(12), Some(0x12ab), Some(u64::MAX), None, None, None];
        assert_eq!(texts.map(number::<u64>), numbers);
    }

    #[test]
    fn a_route_keeps_its_last_hop_whatever_follows() {
        for text in ["0,1,12", "0,1,12, Return path", "0,1,12.", "0,1,12\0", "[0][1][C]\""] {
            assert_eq!(route(text), DirectedRoute::new(&[1, 12]), "{text:?}");
        }
    }
}
