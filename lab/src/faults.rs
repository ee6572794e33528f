//! Things that go wrong in a fabric.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::Duration,
};

use super::{
    fabric::Fabric,
    wait::{PATIENCE, wait_until},
};

const LINEAR_FORWARDING_TABLE: u16 = 0x19;

impl Fabric {
    fn quoted(&self, node: &str) -> String {
        format!("\"{}\"", self.topology().simulator_id(node))
    }

    #[track_caller]
    pub fn unlink(&self, node: &str, port: u8) {
        self.console(&format!("Unlink {}[{port}]", self.quoted(node)));
    }

    /// With no SM running, the link stays in INIT.
    #[track_caller]
    pub fn relink(&self, node: &str, port: u8) {
        self.console(&format!("ReLink {}[{port}]", self.quoted(node)));
    }

    /// As when it loses power.
    #[track_caller]
    pub fn unlink_all(&self, node: &str) {
        self.console(&format!("Unlink {}", self.quoted(node)));
    }

    #[track_caller]
    pub fn relink_all(&self, node: &str) {
        self.console(&format!("ReLink {}", self.quoted(node)));
    }

    /// Both ports must be free.
    #[track_caller]
    pub fn link(&self, one: (&str, u8), other: (&str, u8)) {
        let [one, other] =
            [one, other].map(|(node, port)| format!("{}[{port}]", self.quoted(node)));
        self.console(&format!("Link {one} {other}"));
    }

    /// Down for `pause`, then up for `pause`.
    #[track_caller]
    pub fn flap(&self, node: &str, port: u8, pause: Duration) {
        self.unlink(node, port);
        thread::sleep(pause);
        self.relink(node, port);
        thread::sleep(pause);
    }

    /// Retrains the link at 1X, which both of its ports must allow (`w=3`). An SM must be running.
    #[track_caller]
    pub fn narrow(&self, switch: &str, port: u8) {
        let number = port.to_string();
        let is = |field: &str, value: &str| {
            let info = self.run(switch, "smpquery", &["-D", "portinfo", "0", &number]);
            info.lines().any(|line| line.starts_with(field) && line.ends_with(value))
        };
        // A sweep that is under way writes back the widths that it read, and so undoes this.
        wait_until("the link to stay at 1X", PATIENCE, || {
            self.run(switch, "ibportstate", &["-D", "0", &number, "width", "1"]);
            self.flap(switch, port, Duration::ZERO);
            wait_until("the SM to bring it up", PATIENCE, || is("LinkState:", ".Active"));
            is("LinkWidthActive:", ".1X")
        });
    }

    /// Flaps the links together until the result is dropped, which leaves them up.
    pub fn keep_flapping(&self, links: &[(&str, u8)], pause: Duration) -> Flapping {
        let links: Vec<_> = links.iter().map(|&(node, port)| (node.to_owned(), port)).collect();
        let fabric = self.clone();
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let goes_on = || stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout);
            loop {
                links.iter().for_each(|(node, port)| fabric.unlink(node, *port));
                goes_on();
                links.iter().for_each(|(node, port)| fabric.relink(node, *port));
                if !goes_on() {
                    break;
                }
            }
        });
        Flapping(Some((stop, thread)))
    }

    /// The switch answers nothing, though its links stay up. OpenSM learns of it when it sweeps.
    #[track_caller]
    pub fn kill_switch(&self, switch: &str) {
        self.console(&format!("Error {} 100", self.quoted(switch)));
    }

    /// Sweeps fail from the next change of routes on, so follow this with a link change.
    #[track_caller]
    pub fn refuse_forwarding_table(&self, switch: &str) {
        self.console(&format!("Error {} 100 {LINEAR_FORWARDING_TABLE}", self.quoted(switch)));
    }

    /// Undoes [`Self::kill_switch`] and [`Self::refuse_forwarding_table`].
    #[track_caller]
    pub fn heal_switch(&self, switch: &str) {
        self.console(&format!("Error {} 0", self.quoted(switch)));
    }

    /// `counter` is, for example, `PortCounters.SymbolErrorCounter` or
    /// `PortCountersExtended.PortXmitData`.
    #[track_caller]
    pub fn set_counter(&self, node: &str, port: u8, counter: &str, value: u64) {
        self.console(&format!("PerformanceSet {}[{port}] {counter}={value}", self.quoted(node)));
    }
}

#[must_use = "the flapping stops when this is dropped"]
pub struct Flapping(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Drop for Flapping {
    fn drop(&mut self) {
        let (stop, thread) = self.0.take().expect("dropped once");
        drop(stop);
        assert!(thread.join().is_ok() || thread::panicking(), "the links could not be flapped");
    }
}
