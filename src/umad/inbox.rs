//! Shares one descriptor among threads without a reader thread: whoever is waiting reads, and
//! leaves other threads' replies for them.

use std::{
    collections::HashMap,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use super::{
    Error,
    device::{Received, Transport},
};
use crate::mad::transaction_id;

#[derive(Default)]
pub struct Inbox {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Transactions in flight. A reply to any other is late or a duplicate, and is dropped.
    slots: HashMap<u32, Option<Received>>,
    someone_is_reading: bool,
}

impl Inbox {
    pub fn expect(&self, id: u32) {
        self.lock().slots.insert(id, None);
    }

    pub fn forget(&self, id: u32) {
        self.lock().slots.remove(&id);
    }

    /// The next reply to one of `ids`, with its position among them, or nothing at the deadline.
    pub fn wait(
        &self,
        transport: &dyn Transport,
        ids: impl Iterator<Item = u32> + Clone,
        deadline: Instant,
    ) -> Result<Option<(usize, Received)>, Error> {
        let mut state = self.lock();
        loop {
            for (position, id) in ids.clone().enumerate() {
                if let Some(received) = state.slots.get_mut(&id).and_then(Option::take) {
                    return Ok(Some((position, received)));
                }
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if state.someone_is_reading {
                if left.is_zero() {
                    return Ok(None);
                }
                let woken = self.changed.wait_timeout(state, left);
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
                continue;
            }
            state.someone_is_reading = true;
            drop(state);
            // Also past the deadline: on a starved host a timely reply may be waiting unread.
            let received = transport.receive(left);
            state = self.lock();
            state.someone_is_reading = false;
            self.changed.notify_all();
            match received? {
                Some(received) => {
                    let slot =
                        transaction_id(&received.mad).and_then(|id| state.slots.get_mut(&id));
                    if let Some(slot) = slot {
                        slot.get_or_insert(received);
                    }
                }
                None if left.is_zero() => return Ok(None),
                None => {}
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
