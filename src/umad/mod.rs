//! Sending Gets through the kernel's umad devices. The crate's only `unsafe` is in [`abi`].

pub mod abi;
mod client;
mod device;
mod inbox;
mod lease;
mod source;
mod ways;

use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use client::Client;
pub use client::{Answer, mads_sent};
use device::Device;
use lease::{Lease, Opener};
use nix::errno::Errno;
pub use source::QuerySource;
pub use ways::Ways;

use crate::mad::{Class, Keys, Query, ReplyError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot open the umad device: {}", .0.desc())]
    Open(Errno),
    #[error("the port refuses this MAD: {}", .0.desc())]
    Refused(Errno),
    #[error("the umad device failed: {}", .0.desc())]
    Io(Errno),
    #[error("no reply")]
    Timeout,
    #[error(transparent)]
    Reply(#[from] ReplyError),
}

impl Error {
    /// Whether the fault lies in this host, and so says nothing about the target.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Open(_) | Self::Refused(_) | Self::Io(_))
    }

    /// As while the driver is reloaded. The next poll opens the device again.
    pub fn is_of_the_device(self) -> bool {
        matches!(self, Self::Open(_) | Self::Io(_))
    }
}

/// How hard a batch of requests may press.
#[derive(Clone, Copy, Debug)]
pub struct SendPolicy {
    /// Requests in flight at once.
    pub window: usize,
    /// For the first try.
    pub timeout: Duration,
    pub retries: u32,
    /// Each retry waits this many times as long as the try before it.
    pub backoff: u32,
}

impl SendPolicy {
    /// For queries that firmware answers. SMPs have no flow control, hence the small window.
    pub const FIRMWARE: Self = Self::even(2, Duration::from_millis(250), 2);
    /// For where silence is blamed on the node. The kernel drops a late reply, so only a longer try
    /// hears a slow one. The last waits a second, as infiniband-diags does.
    pub const PATIENT: Self = Self { backoff: 2, ..Self::FIRMWARE };

    /// Every try waits as long.
    pub const fn even(window: usize, timeout: Duration, retries: u32) -> Self {
        Self { window, timeout, retries, backoff: 1 }
    }
}

/// One local port's way into the fabric. Threads share it, and none waits for another's replies.
#[derive(Clone)]
pub struct Umad {
    smp: Arc<Client>,
    general: Arc<Client>,
    progress: Arc<AtomicU64>,
    #[expect(dead_code, reason = "held for its drop")]
    poll: Option<Arc<[Lease; 2]>>,
}

/// Finds a port's device file. It is asked at each opening, since a driver's reload renumbers them.
pub type Locator = Box<dyn Fn() -> Option<PathBuf> + Send + Sync>;

impl Umad {
    /// An XDR adapter sends SMPs through a device of their own. Nothing is opened yet.
    pub fn new(general: Locator, smp: Option<Locator>, keys: Keys) -> Self {
        let client = |locate: Locator| {
            let open: Opener = Box::new(move || {
                Ok(Box::new(Device::open(&locate().ok_or(Error::Open(Errno::ENOENT))?)?))
            });
            Arc::new(Client::new(open, keys))
        };
        let general = client(general);
        let smp = smp.map_or_else(|| general.clone(), client);
        Self { smp, general, progress: Arc::default(), poll: None }
    }

    /// The same port, through a handle that counts its own MADs in `progress`, and keeps the device
    /// open until it is dropped. Any other handle opens it for each call.
    pub fn for_a_poll(&self, progress: Arc<AtomicU64>) -> Self {
        let poll = Some(Arc::new([self.smp.lease(), self.general.lease()]));
        Self { progress, poll, ..self.clone() }
    }

    pub fn can_open(&self) -> Result<(), Error> {
        self.general.lease().device().map(drop)
    }

    /// Says where the SA is, for a port that needs a global route header.
    pub fn use_subnet_prefix(&self, prefix: u64) {
        self.general.use_subnet_prefix(prefix);
    }

    /// Says where in the port's table the management partition's key is.
    pub fn use_pkey_index(&self, index: u16) {
        self.general.use_pkey_index(index);
    }

    pub fn get<T>(&self, query: Query<T>, policy: SendPolicy) -> Result<T, Error> {
        self.get_timed(query, policy).map(|answer| answer.value)
    }

    pub fn get_timed<T>(&self, query: Query<T>, policy: SendPolicy) -> Result<Answer<T>, Error> {
        self.client(query.request.class).get_all(&[query], policy, &self.progress).swap_remove(0)
    }

    /// One result per query, in order. The queries are all SMPs, or none is.
    pub fn get_all<T>(&self, queries: &[Query<T>], policy: SendPolicy) -> Vec<Result<T, Error>> {
        let answers = self.get_all_timed(queries, policy);
        answers.into_iter().map(|answer| answer.map(|answer| answer.value)).collect()
    }

    pub fn get_all_timed<T>(
        &self,
        queries: &[Query<T>],
        policy: SendPolicy,
    ) -> Vec<Result<Answer<T>, Error>> {
        let Some(first) = queries.first() else { return Vec::new() };
        self.client(first.request.class).get_all(queries, policy, &self.progress)
    }

    /// Keeps the window full for as long as `source` has queries, which are all of `class`.
    pub fn drain<T>(&self, class: Class, source: &mut impl QuerySource<T>, policy: SendPolicy) {
        self.client(class).drain(source, policy, &self.progress);
    }

    fn client(&self, class: Class) -> &Client {
        if class.is_smp() { &self.smp } else { &self.general }
    }
}

#[cfg(test)]
pub(crate) mod scripted;
