//! Picking fields out of a message by the words before them, so that their order may drift.

use crate::{
    mad::{DirectedRoute, Guid, Lid},
    text,
};

/// A NodeDescription is 64 bytes.
const LONGEST_NAME: usize = 64;

/// What follows the first `label`.
pub fn after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    // By first byte: for these short texts a searcher costs more to build than to run.
    let mut starts = memchr::memchr_iter(label.as_bytes()[0], text.as_bytes());
    let start = starts.find(|start| text.as_bytes()[*start..].starts_with(label.as_bytes()))?;
    Some(text[start + label.len()..].trim_ascii_start())
}

/// The decimal or `0x` number that `text` starts with.
pub fn number<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    let mut digits =
        digits.bytes().map_while(|byte| char::from(byte).to_digit(radix)).map(u64::from);
    let first = digits.next()?;
    digits
        .try_fold(first, |value, digit| value.checked_mul(radix.into())?.checked_add(digit))?
        .try_into()
        .ok()
}

/// The number after the first of `labels` that has one.
pub fn number_after<T: TryFrom<u64>>(text: &str, labels: &[&str]) -> Option<T> {
    labels.iter().find_map(|label| number(after(text, label)?))
}

pub fn guid_after(text: &str, labels: &[&str]) -> Option<Guid> {
    number_after(text, labels).map(Guid)
}

pub fn lid_after(text: &str, labels: &[&str]) -> Option<Lid> {
    number_after(text, labels).map(Lid)
}

/// From `0,1,5` or the oldest versions' `[0][1][5]`. The all-zero path that they print is none.
pub fn route(text: &str) -> Option<DirectedRoute> {
    let path = text.split(' ').next()?;
    let radix = if path.starts_with('[') { 16 } else { 10 };
    let ports = path.split([',', '[', ']']).filter(|port| !port.is_empty());
    let ports: Vec<u8> = ports.map_while(|port| u8::from_str_radix(port, radix).ok()).collect();
    let hops = ports.strip_prefix(&[0])?;
    DirectedRoute::new(hops).filter(|_| !hops.contains(&0))
}

/// What stands between `open` and the last `close`: a name may hold either.
pub fn enclosed<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    let rest = after(text, open)?;
    Some(&rest[..rest.rfind(close)?])
}

pub fn name(text: &str) -> Option<String> {
    Some(text::printable(text::truncated(text, LONGEST_NAME))).filter(|name| !name.is_empty())
}
