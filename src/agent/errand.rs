//! Work that may never return, such as a look into a dead file system.

use std::{
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

/// After this the caller goes on, and takes the result when it next asks.
const PATIENCE: Duration = Duration::from_secs(2);

/// Has one thread at most, however long that hangs.
pub struct Errand<T> {
    pending: Option<(Instant, Receiver<T>)>,
    pub has_returned: bool,
}

impl<T> Default for Errand<T> {
    fn default() -> Self {
        Self { pending: None, has_returned: false }
    }
}

impl<T: Send + 'static> Errand<T> {
    /// `job` is dropped if an earlier one is still out. A panic in it becomes the caller's.
    pub fn run(&mut self, job: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let (started, result) = self.pending.take().unwrap_or_else(|| {
            let (sender, result) = mpsc::channel();
            thread::spawn(move || drop(sender.send(job())));
            (Instant::now(), result)
        });
        match result.recv_timeout(PATIENCE.saturating_sub(started.elapsed())) {
            Ok(value) => {
                self.has_returned = true;
                Some(value)
            }
            Err(RecvTimeoutError::Timeout) => {
                self.pending = Some((started, result));
                None
            }
            Err(RecvTimeoutError::Disconnected) => panic!("an errand panicked"),
        }
    }

    pub fn out_for(&self) -> Option<Duration> {
        self.pending.as_ref().map(|(started, _)| started.elapsed())
    }
}
