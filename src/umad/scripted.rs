//! A fabric played by a closure, for the replies that a simulator cannot be made to send.

use std::{
    sync::{Arc, Mutex, mpsc},
    time::Duration,
};

use super::{
    Client, Error, Umad,
    abi::Header,
    device::{Received, Transport},
};
use crate::{
    mad::{Class, Keys, MAD_LEN},
    model::Lid,
};

const COMMON_HEADER: usize = 24;

pub struct Sent {
    pub class: Class,
    pub lid: Lid,
    pub timeout: Duration,
    pub mad: [u8; MAD_LEN],
}

impl Sent {
    pub fn reply(&self, fill: impl FnOnce(&mut [u8])) -> Vec<u8> {
        let mut mad = self.mad.to_vec();
        mad[3] |= 0x80;
        fill(&mut mad[self.class.data_offset()..]);
        mad
    }

    /// The kernel's notice that no reply came, which spares a test the wait.
    pub fn timeout_notice(&self) -> Vec<u8> {
        self.mad[..COMMON_HEADER].to_vec()
    }
}

struct Scripted<F> {
    script: Mutex<F>,
    sender: mpsc::Sender<Vec<u8>>,
    replies: Mutex<mpsc::Receiver<Vec<u8>>>,
}

/// `script` sees each request and returns the replies to deliver.
pub fn umad(script: impl FnMut(&Sent) -> Vec<Vec<u8>> + Send + 'static) -> Umad {
    let (sender, replies) = mpsc::channel();
    let transport = Scripted { script: Mutex::new(script), sender, replies: Mutex::new(replies) };
    let transport = Arc::new(transport);
    let open = Box::new(move || Ok(Box::new(transport.clone()) as _));
    let client = Arc::new(Client::new(open, Keys::default()));
    Umad { smp: client.clone(), general: client, progress: Default::default(), poll: None }
}

impl<F: FnMut(&Sent) -> Vec<Vec<u8>> + Send> Transport for Arc<Scripted<F>> {
    fn send(&self, class: Class, header: Header, mad: &[u8; MAD_LEN]) -> Result<(), Error> {
        let timeout = Duration::from_millis(header.timeout_ms.into());
        let sent = Sent { class, lid: Lid(header.lid.get()), timeout, mad: *mad };
        for reply in self.script.lock().unwrap()(&sent) {
            self.sender.send(reply).unwrap();
        }
        Ok(())
    }

    fn receive(&self, wait: Duration) -> Result<Option<Received>, Error> {
        let mad = self.replies.lock().unwrap().recv_timeout(wait).ok();
        Ok(mad.map(|mad| Received { timed_out: mad.len() == COMMON_HEADER, mad }))
    }
}
