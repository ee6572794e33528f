//! When each finding is raised. The detectors and the Prometheus rules both read these.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use super::Period;

pub type Count = NonZeroU64;

const fn count(value: u64) -> Count {
    Count::new(value).expect("a default is above zero")
}

macro_rules! thresholds {
    ($($(#[$doc:meta])* $key:ident: $section:ident { $($body:tt)* })*) => {
        section! {
            Thresholds {
                /// How long a finding stays after its condition ends, so that a pause does not
                /// page twice.
                clear_after: Period = Period::seconds(30),
                $($(#[$doc])* $key: $section = $section::default(),)*
            }
        }
        $(section! { $section { $($body)* } })*
    };
}

thresholds! {
    sweep_storm: SweepStorm {
        sweeps: Count = count(8),
        window: Period = Period::minutes(5),
        /// So many sweeps are enough when together they fill `busy_percent` of the window.
        slow_sweeps: Count = count(3),
        busy_percent: Count = count(50),
    }
    sweep_loop: SweepLoop {
        failures: Count = count(3),
        /// The loop is over when no sweep has failed for this long, or for three times the gap
        /// between its failures if that is longer.
        quiet: Period = Period::minutes(1),
    }
    sweep_stalled: SweepStalled {
        duration: Period = Period::minutes(2),
    }
    sa_flood: SaFlood {
        requests_per_second: Count = count(1000),
        duration: Period = Period::seconds(30),
        dropped: Count = count(5),
        dropped_window: Period = Period::minutes(1),
        /// `IBSaBusy` becomes a flood when answers take longer than this.
        slow_answer: Period = Period::seconds(1),
    }
    sa_busy: SaBusy {
        requests_per_second: Count = count(5000),
        duration: Period = Period::minutes(2),
    }
    /// For the SA and for the other classes alike.
    send_failures: SendFailures {
        count: Count = count(10),
        window: Period = Period::minutes(1),
    }
    sa_unresponsive: SaUnresponsive {
        duration: Period = Period::minutes(2),
        new_master: Period = Period::minutes(10),
    }
    sm_down: SmDown {
        duration: Period = Period::seconds(90),
    }
    sm_split_brain: SmSplitBrain {
        duration: Period = Period::minutes(2),
    }
    sm_start_failed: SmStartFailed {
        hold: Period = Period::minutes(10),
    }
    sm_failover: SmFailover {
        hold: Period = Period::minutes(5),
    }
    sm_no_standby: SmNoStandby {
        duration: Period = Period::minutes(5),
    }
    nodes_lost: NodesLost {
        ports: Count = count(4),
        hold: Period = Period::minutes(10),
    }
    mad_timeouts: MadTimeouts {
        count: Count = count(10),
        window: Period = Period::minutes(5),
    }
    multicast_join_rejected: MulticastJoinRejected {
        count: Count = count(10),
        window: Period = Period::minutes(5),
    }
    duplicate_guid: DuplicateGuid {
        hold: Period = Period::minutes(10),
    }
    route_broken: RouteBroken {
        dead_ends: Count = count(5),
        window: Period = Period::minutes(1),
    }
    link_flapping: LinkFlapping {
        downs: Count = count(3),
        window: Period = Period::minutes(10),
    }
    port_down: PortDown {
        duration: Period = Period::minutes(1),
    }
    link_stuck_init: LinkStuckInit {
        duration: Period = Period::minutes(1),
    }
    link_degraded: LinkDegraded {
        duration: Period = Period::minutes(1),
    }
    link_errors: LinkErrors {
        /// Symbol, receive, recovery, integrity and overrun errors together.
        count: Count = count(100),
        window: Period = Period::minutes(10),
    }
    congestion: Congestion {
        discards: Count = count(100),
        /// A tick's length depends on the hardware; at 4 ns this is 40% of the time.
        wait_ticks_per_second: Count = count(100_000_000),
        window: Period = Period::minutes(5),
    }
    /// This and those below are for `ibvigil rules` only.
    sm_memory_growth: SmMemoryGrowth {
        percent: Count = count(50),
        mebibytes: Count = count(256),
        window: Period = Period::minutes(6 * 60),
    }
    sm_masters_differ: SmMastersDiffer {
        /// Longer than `poll.sm_info`, so that every node has heard of a failover.
        duration: Period = Period::minutes(10),
    }
    sm_unmonitored: SmUnmonitored {
        duration: Period = Period::minutes(15),
    }
    agent_down: AgentDown {
        duration: Period = Period::minutes(5),
    }
    source_failing: SourceFailing {
        duration: Period = Period::minutes(10),
    }
}
