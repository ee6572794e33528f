use std::{collections::VecDeque, hash::Hash, time::Duration};

use foldhash::HashMap;

use crate::model::Moment;

/// Past this, a second's further keys are counted but not told apart.
const KEYS_PER_SLOT: usize = 64;
/// A long window gets slots wider than a second, so that it holds no more than this.
const MOST_SLOTS: u32 = 1000;

/// What happened lately, in all and by key. Each port of a fabric has several, of which most stay
/// empty and few get a key, so each part takes room only once it is used.
#[derive(Clone, Debug)]
pub struct Window<K = ()>(Option<Box<WindowContents<K>>>);

#[derive(Clone, Debug)]
struct WindowContents<K> {
    slots: VecDeque<WindowSlot>,
    total: u64,
    keys: Option<Box<WindowKeys<K>>>,
}

#[derive(Clone, Debug)]
struct WindowSlot {
    first: Moment,
    last: Moment,
    total: u64,
}

#[derive(Clone, Debug)]
struct WindowKeys<K> {
    /// The start of a slot, a key, and its count in that slot. The oldest come first.
    shares: VecDeque<(Moment, K, u64)>,
    /// Shares are numbered from the first that there ever was.
    expired: usize,
    in_last_slot: usize,
    /// Each key's total, and the number of its newest share.
    totals: HashMap<K, (u64, usize)>,
}

impl<K> Default for Window<K> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K> Default for WindowContents<K> {
    fn default() -> Self {
        Self { slots: VecDeque::new(), total: 0, keys: None }
    }
}

impl<K> Default for WindowKeys<K> {
    fn default() -> Self {
        Self { shares: VecDeque::new(), expired: 0, in_last_slot: 0, totals: HashMap::default() }
    }
}

impl<K: Clone + Hash + Eq> WindowKeys<K> {
    fn add(&mut self, slot: Moment, key: K, count: u64) {
        if self.shares.back().is_none_or(|share| share.0 != slot) {
            self.in_last_slot = 0;
        }
        let next = self.expired + self.shares.len();
        match self.totals.get_mut(&key) {
            Some((total, newest)) if *newest + self.in_last_slot >= next => {
                *total += count;
                self.shares[*newest - self.expired].2 += count;
                return;
            }
            _ if self.in_last_slot == KEYS_PER_SLOT => return,
            Some((total, newest)) => (*total, *newest) = (*total + count, next),
            None => drop(self.totals.insert(key.clone(), (count, next))),
        }
        self.shares.push_back((slot, key, count));
        self.in_last_slot += 1;
    }

    fn expire(&mut self, slot: Moment) {
        while let Some((_, key, count)) = self.shares.pop_front_if(|share| share.0 == slot) {
            match self.totals.get_mut(&key) {
                Some((total, newest)) if *newest > self.expired => *total -= count,
                _ => drop(self.totals.remove(&key)),
            }
            self.expired += 1;
        }
    }
}

impl<K: Clone + Hash + Eq> WindowContents<K> {
    fn add(&mut self, at: Moment, length: Duration, key: Option<K>, count: u64) {
        // So that no sum can overflow.
        let count = count.min(1 << 48);
        let is_past = |age: Duration| age.as_secs() >= 1 && age >= length / MOST_SLOTS;
        if self.slots.back().is_none_or(|slot| is_past(at - slot.first)) {
            self.expire(at, length);
            if self.slots.len() == self.slots.capacity() {
                // Doubling would leave a third of it unused in every busy port.
                self.slots.reserve_exact((self.slots.len() / 2).max(4));
            }
            self.slots.push_back(WindowSlot { first: at, last: at, total: 0 });
        }
        let slot = self.slots.back_mut().expect("one was just added");
        slot.last = slot.last.max(at);
        slot.total += count;
        self.total += count;
        if let Some(key) = key {
            self.keys.get_or_insert_default().add(slot.first, key, count);
        }
    }

    fn expire(&mut self, now: Moment, length: Duration) -> u64 {
        while let Some(slot) = self.slots.pop_front_if(|slot| now - slot.last > length) {
            self.total -= slot.total;
            self.keys.iter_mut().for_each(|keys| keys.expire(slot.first));
        }
        self.total
    }
}

impl<K: Clone + Hash + Ord> Window<K> {
    pub fn add(&mut self, at: Moment, length: Duration, key: Option<K>, count: u64) {
        self.0.get_or_insert_default().add(at, length, key, count);
    }

    /// Forgets what is older than `length`, and returns how much is left.
    pub fn expire(&mut self, now: Moment, length: Duration) -> u64 {
        self.0.as_mut().map_or(0, |contents| contents.expire(now, length))
    }

    /// Keeps its room, for what comes next.
    pub fn clear(&mut self) {
        let Some(WindowContents { slots, total, keys }) = self.0.as_deref_mut() else { return };
        slots.clear();
        *total = 0;
        if let Some(WindowKeys { shares, totals, .. }) = keys.as_deref_mut() {
            shares.clear();
            totals.clear();
        }
    }

    fn keys(&self) -> Option<&WindowKeys<K>> {
        self.0.as_ref()?.keys.as_deref()
    }

    pub fn key_count(&self) -> usize {
        self.keys().map_or(0, |keys| keys.totals.len())
    }

    /// As of the last expiry.
    pub fn total(&self) -> u64 {
        self.0.as_ref().map_or(0, |contents| contents.total)
    }

    /// The keys seen `least` times or more, the most frequent first.
    pub fn ranked(&self, least: u64, limit: usize) -> Vec<(K, u64)> {
        let Some(keys) = self.keys() else { return Vec::new() };
        let totals = keys.totals.iter().map(|(key, (total, _))| (key, *total));
        let mut ranked = Vec::from_iter(totals.filter(|(_, total)| *total >= least));
        keep_most_frequent(&mut ranked, limit);
        ranked.into_iter().map(|(key, count)| (key.clone(), count)).collect()
    }

    pub fn span(&self) -> Option<(Moment, Moment)> {
        let slots = &self.0.as_ref()?.slots;
        Some((slots.front()?.first, slots.back()?.last))
    }

    pub fn span_of(&self, key: &K) -> Option<(Moment, Moment)> {
        let (slots, keys) = (&self.0.as_ref()?.slots, self.keys()?);
        let newest = keys.shares[keys.totals.get(key)?.1 - keys.expired].0;
        let last = &slots[slots.partition_point(|slot| slot.first < newest)];
        Some((keys.shares.iter().find(|share| share.1 == *key)?.0, last.last))
    }

    /// "in 40 s": the time that the contents really took.
    pub fn within(&self) -> String {
        within(self.span())
    }
}

/// Sorts only those that it keeps. Equals go by their keys.
pub fn keep_most_frequent<K: Ord, N: Ord>(counts: &mut Vec<(K, N)>, limit: usize) {
    let order = |a: &(K, N), b: &(K, N)| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0));
    if counts.len() > limit {
        counts.select_nth_unstable_by(limit, order);
        counts.truncate(limit);
    }
    counts.sort_unstable_by(order);
}

pub fn within(span: Option<(Moment, Moment)>) -> String {
    let length = span.map_or(Duration::ZERO, |(first, last)| last - first);
    format!("in {}", crate::text::spoken(length.max(Duration::from_secs(1))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Moment;

    const MINUTE: Duration = Duration::from_mins(1);

    #[test]
    fn counts_leave_with_their_keys() {
        let mut window = Window::default();
        for (second, key) in [(0, 'a'), (0, 'a'), (30, 'b'), (50, 'a'), (55, 'b')] {
            window.add(Moment::from_seconds(second), MINUTE, Some(key), 1);
        }
        assert_eq!(window.expire(Moment::from_seconds(60), MINUTE), 5);
        assert_eq!(window.ranked(1, 9), [('a', 3), ('b', 2)]);
        assert_eq!(window.expire(Moment::from_seconds(61), MINUTE), 3);
        assert_eq!(window.ranked(2, 9), [('b', 2)]);
        assert_eq!(window.within(), "in 25 s");
        let at = Moment::from_seconds;
        assert_eq!(window.span_of(&'a'), Some((at(50), at(50))));
        assert_eq!(window.span_of(&'b'), Some((at(30), at(55))));
        window.expire(at(111), MINUTE);
        assert_eq!((window.ranked(1, 9), window.span_of(&'a')), (vec![('b', 1)], None));
    }

    #[test]
    fn nothing_outlasts_a_clearing() {
        let mut window = Window::default();
        (0..100).for_each(|key| window.add(Moment::default(), MINUTE, Some(key), 1));
        window.clear();
        window.add(Moment::default(), MINUTE, Some(7), 2);
        assert_eq!((window.total(), window.ranked(1, 9)), (2, vec![(7, 2)]));
    }

    #[test]
    fn a_million_keys_are_counted_but_not_kept() {
        let mut window = Window::default();
        (0..1_000_000).for_each(|key| window.add(Moment::default(), MINUTE, Some(key), 1));
        assert_eq!((window.total(), window.key_count()), (1_000_000, KEYS_PER_SLOT));
    }
}
