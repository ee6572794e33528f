//! Basic authentication. bcrypt is slow, so a right password is checked once and guesses queue.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Instant,
};

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::HeaderValue;
use ring::{hmac, rand::SystemRandom};
use tokio::sync::Mutex as Queue;

use crate::config::Users;

/// After a wrong guess the queue rests for this many times as long as the check took. Guessing then
/// costs a tenth of a core at most, and cannot spend the CPU quota that scrapes need.
const REST_PER_CHECK: u32 = 9;

pub struct Passwords {
    users: Users,
    /// By user, a keyed digest of the password that was right.
    proven: Mutex<HashMap<String, hmac::Tag>>,
    digest_key: hmac::Key,
    queue: Arc<Queue<()>>,
    /// An address has one place in `queue`, however many connections it opens.
    address_queues: Mutex<HashMap<IpAddr, Weak<Queue<()>>>>,
}

struct Credentials {
    user: String,
    password: Vec<u8>,
}

impl Credentials {
    fn parse(authorization: &HeaderValue) -> Option<Self> {
        let (scheme, encoded) = authorization.to_str().ok()?.split_once(' ')?;
        let decoded = BASE64_STANDARD.decode(encoded.trim()).ok()?;
        let (user, rest) = decoded.split_at(memchr::memchr(b':', &decoded)?);
        let (user, password) = (String::from_utf8(user.into()).ok()?, rest[1..].into());
        scheme.eq_ignore_ascii_case("Basic").then_some(Self { user, password })
    }
}

impl Passwords {
    /// `None` if there are no users.
    pub fn new(users: &Users) -> anyhow::Result<Option<Arc<Self>>> {
        if users.is_empty() {
            return Ok(None);
        }
        let digest_key = hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new()).ok();
        Ok(Some(Arc::new(Self {
            users: users.clone(),
            proven: Mutex::default(),
            digest_key: digest_key.context("the kernel gives no random numbers")?,
            queue: Arc::default(),
            address_queues: Mutex::default(),
        })))
    }

    pub async fn admit(self: &Arc<Self>, from: IpAddr, header: Option<&HeaderValue>) -> bool {
        let Some(credentials) = header.and_then(Credentials::parse) else { return false };
        if self.is_proven(&credentials) {
            return true;
        }
        let turn = (self.queue_of(from).lock_owned().await, self.queue.clone().lock_owned().await);
        let passwords = self.clone();
        // The turn moves along: a client that hangs up must not free it early.
        let check = tokio::task::spawn_blocking(move || {
            let (_turn, began) = (turn, Instant::now());
            let right = passwords.is_proven(&credentials) || passwords.prove(credentials);
            if !right {
                std::thread::sleep(began.elapsed() * REST_PER_CHECK);
            }
            right
        });
        check.await.unwrap_or(false)
    }

    fn queue_of(&self, address: IpAddr) -> Arc<Queue<()>> {
        let mut queues = self.address_queues.lock().unwrap_or_else(PoisonError::into_inner);
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = queues.get(&address).and_then(Weak::upgrade).unwrap_or_default();
        queues.insert(address, Arc::downgrade(&queue));
        queue
    }

    fn is_proven(&self, Credentials { user, password }: &Credentials) -> bool {
        let proven = self.proven.lock().unwrap_or_else(PoisonError::into_inner);
        proven
            .get(user)
            .is_some_and(|it| hmac::verify(&self.digest_key, password, it.as_ref()).is_ok())
    }

    fn prove(&self, Credentials { user, password }: Credentials) -> bool {
        let known = self.users.get(&user);
        // An unknown name takes as long as a known one.
        let hash = known.or(self.users.values().next());
        let right = hash.is_some_and(|hash| hash.matches(&password)) && known.is_some();
        if right {
            let digest = hmac::sign(&self.digest_key, &password);
            self.proven.lock().unwrap_or_else(PoisonError::into_inner).insert(user, digest);
        }
        right
    }
}
