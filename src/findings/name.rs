//! Every finding and alert, by its public name.

use std::{fmt, time::Duration};

use serde::{Serialize, Serializer};

use crate::config::Thresholds;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        ["info", "warning", "critical"][self as usize]
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Severity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

macro_rules! names {
    ($($name:ident $severity:ident $advice:literal)*) => {
        /// In the order of likely cause before consequence.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Name { $($name),* }

        impl Name {
            pub const ALL: &[Self] = &[$(Self::$name),*];
            const TABLE: &[(&str, Severity, &str)] =
                &[$((concat!("IB", stringify!($name)), Severity::$severity, $advice)),*];
        }
    };
}

names! {
    SmStartFailed Critical "Check that the port in opensm.conf exists and is up (ibstat), that ib_umad is loaded, and that no other SM runs on it. Then restart OpenSM."
    SmDown Critical "Run sminfo. On the last master, see whether OpenSM is running or hung, and restart it or start a standby. Running jobs go on; new connections and rebooted hosts wait."
    SmSplitBrain Critical "Stop one of the two masters. Then find why they do not see each other: a different SM_Key, or a broken path between them."
    DuplicateGuid Warning "Unplug or disable one of the two devices, then give it a GUID of its own. If a cable was just moved, the next sweep clears this."
    SweepLoop Critical "OpenSM cannot finish configuring the fabric. If a switch is named, reboot it or disable the ports that lead to it. If a routing engine is named, restore the topology it needs or allow a fallback."
    SweepStalled Critical "Links change faster than OpenSM can sweep. On the named switches find the flapping ports (ibqueryerrors, LinkDownedCounter) and disable them (ibportstate LID PORT disable). Do not restart OpenSM first."
    SweepStorm Critical "Find the flapping port on the named switch (ibqueryerrors, LinkDownedCounter), disable it (ibportstate LID PORT disable), and have the cable reseated or replaced."
    SaFlood Critical "Stop the job or daemon on the named host, or disable its switch port. If the load is fabric-wide, hold job starts and cache path records on the clients (ibacm)."
    SaUnresponsive Critical "Look for a long sweep or a flood in the master's log. If there is neither, OpenSM is stuck: fail over to the standby or restart it."
    SaSendFailures Critical "Likely the SA has a backlog and is answering clients' retries. Find the busiest requesters and stop them. If it goes on, fail over to the standby."
    NodesLost Warning "Check the power and management port of the named switch, or the switch that the lost hosts share. Drain the jobs on those hosts."
    LinkFlapping Warning "Disable the port (ibportstate LID PORT disable) so that it causes no more sweeps, then reseat or replace the cable."
    RouteBroken Critical "Run ibvigil trace between the two ends. Force a heavy sweep (pkill -HUP opensm); if the route stays broken, check the named switch and the routing engine."
    CreditLoop Critical "Use a routing engine that is free of deadlock on this topology (updn, ftree, torus-2QoS, nue), and check that OpenSM has not fallen back to minhop."
    RoutingFallback Warning "The configured routing engine gave up, so routes may be slow or may deadlock. Its errors in the log say why: often a missing switch or root GUID file, or a miscabled link."
    MadTimeouts Warning "Follow the named route (smpquery -D nodeinfo ROUTE, one hop shorter each time). The first hop that is silent is a hung node or a bad cable. The M_Key is rarely the cause."
    SaBusy Warning "See who is asking. Stagger job starts, or cache path records on the clients (ibacm), before the SA falls behind."
    SendFailures Warning "OpenSM's host cannot send these MADs. Check its port (ibstat) and the kernel log (dmesg) for driver or firmware errors."
    MulticastJoinRejected Warning "Compare the named ports' MTU, rate and partition with the group's (saquery -g). Fix the port, or lower the group's rate or MTU in partitions.conf."
    SmFailover Warning "Find why the old master left (its log, its host, its link), and bring it back as a standby."
    SmNoStandby Warning "Start the missing OpenSM. Until then, losing the master leaves the fabric unmanaged."
    PortDown Warning "Run ibstat. Check the cable and the switch port at its other end, and drain the node if jobs need this port."
    LinkStuckInit Warning "The link is up but no SM has configured it. Run sminfo; if a master answers, force a sweep (pkill -HUP opensm) and read its log for this port."
    LinkDegraded Warning "Reseat the cable and reset the port (ibportstate LID PORT reset). If it trains low again, replace the cable."
    LinkErrors Warning "Clean and reseat the cable at both ends; replace it if the errors go on."
    Congestion Warning "Look downstream of this port for a slow or hung receiver, a degraded link, or many senders aimed at one host."
    CounterSaturated Info "The counter hides new errors until it is reset. Note its value, then reset it (perfquery -R LID PORT)."
    SmMemoryGrowth Warning "Plan a restart or a failover before OpenSM runs out of memory, and look for errors that repeat in its log."
    SmMastersDiffer Warning "If these are separate fabrics, give each a name in the agents' configuration. If they are one, it has split: check the links between the parts."
    SmUnmonitored Info "Run the agent on the master's host with read access to its log. An SM inside a switch has no log to read."
    AgentDown Warning "Check the host, then the agent (systemctl status ibvigil)."
    SourceFailing Warning "Open the agent's status page: it gives the cause and the remedy."
}

impl Name {
    pub fn as_str(self) -> &'static str {
        Self::TABLE[self as usize].0
    }

    /// In any letter case, with or without the `IB`.
    pub fn parse(text: &str) -> Option<Self> {
        let spells = |name: &str| [name, &name[2..]].iter().any(|it| it.eq_ignore_ascii_case(text));
        Self::ALL.iter().copied().find(|name| spells(name.as_str()))
    }

    pub fn severity(self) -> Severity {
        Self::TABLE[self as usize].1
    }

    pub fn advice(self) -> &'static str {
        Self::TABLE[self as usize].2
    }

    /// What a lone node would also conclude if it were the one cut off.
    pub fn needs_a_wide_view(self) -> bool {
        use Name::*;
        matches!(self, SmDown | SaUnresponsive | SmFailover | SmSplitBrain | SmNoStandby)
    }

    /// The findings on the same fabric that follow from this one, and so should not page too.
    pub fn holds_back(self) -> &'static [Self] {
        use Name::*;
        match self {
            SmDown => &[
                SaUnresponsive,
                SweepStalled,
                SmNoStandby,
                SmUnmonitored,
                SmMastersDiffer,
                LinkStuckInit,
                SaBusy,
            ],
            SmSplitBrain => &[SmMastersDiffer, SmFailover, SweepStorm],
            SweepLoop => &[
                SweepStorm,
                SweepStalled,
                SaUnresponsive,
                MadTimeouts,
                RoutingFallback,
                RouteBroken,
                LinkStuckInit,
            ],
            SweepStalled => {
                &[SweepStorm, SaUnresponsive, MadTimeouts, LinkFlapping, LinkStuckInit, RouteBroken]
            }
            SweepStorm => &[SaUnresponsive, MadTimeouts, LinkFlapping],
            SaFlood => &[SaBusy, SaSendFailures, SaUnresponsive],
            NodesLost => &[MadTimeouts],
            SmFailover => &[SmNoStandby, SmMastersDiffer],
            _ => &[],
        }
    }

    /// For how long after a cause has ended this may still hold on the cause's evidence alone.
    pub fn outlasts_its_cause_by(self, thresholds: &Thresholds) -> Duration {
        let window = match self {
            Self::SweepStorm => *thresholds.sweep_storm.window,
            Self::SaSendFailures => *thresholds.send_failures.window,
            Self::MadTimeouts => *thresholds.mad_timeouts.window,
            Self::LinkFlapping => *thresholds.link_flapping.window,
            Self::RouteBroken => *thresholds.route_broken.window,
            Self::SmFailover => *thresholds.sm_failover.hold,
            _ => Duration::ZERO,
        };
        window + 2 * *thresholds.clear_after
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_comes_before_what_it_holds_back_and_is_no_less_severe() {
        for cause in Name::ALL {
            for effect in cause.holds_back() {
                assert!(
                    cause < effect && cause.severity() >= effect.severity(),
                    "{cause} {effect}"
                );
            }
        }
    }
}
