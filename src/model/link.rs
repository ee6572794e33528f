//! A link's state, width and speed.

use std::fmt;

use serde::{Deserialize, Serialize};

/// PortInfo:PortState, in the order in which a port comes up. A link is in the lesser of its ends'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PortState(pub u8);

impl PortState {
    pub const DOWN: Self = Self(1);
    pub const INIT: Self = Self(2);
    pub const ARMED: Self = Self(3);
    pub const ACTIVE: Self = Self(4);
}

impl fmt::Display for PortState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::DOWN => "Down",
            Self::INIT => "Init",
            Self::ARMED => "Armed",
            Self::ACTIVE => "Active",
            _ => "Unknown",
        })
    }
}

/// PortInfo:PortPhysicalState.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PhysicalState(pub u8);

impl PhysicalState {
    pub const DISABLED: Self = Self(3);
    pub const LINK_UP: Self = Self(5);
}

impl fmt::Display for PhysicalState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            1 => "Sleep",
            2 => "Polling",
            3 => "Disabled",
            4 => "Training",
            5 => "LinkUp",
            6 => "LinkErrorRecovery",
            7 => "PhyTest",
            _ => "Unknown",
        })
    }
}

/// A number of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Width(pub u8);

impl fmt::Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}X", self.0)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Speed {
    Sdr,
    Ddr,
    Qdr,
    Fdr10,
    Fdr,
    Edr,
    Hdr,
    Ndr,
    Xdr,
}

impl Speed {
    /// The Gb/s per lane that `ibstat` and sysfs count.
    fn nominal(self) -> f64 {
        match self {
            Self::Sdr => 2.5,
            Self::Ddr => 5.0,
            Self::Qdr | Self::Fdr10 => 10.0,
            Self::Fdr => 14.0,
            Self::Edr => 25.0,
            Self::Hdr => 50.0,
            Self::Ndr => 100.0,
            Self::Xdr => 200.0,
        }
    }

    /// A lane's Gb/s on the wire and net of encoding, as treydock/infiniband_exporter has them.
    fn signalled_and_net(self) -> (f64, f64) {
        match self {
            Self::Sdr => (2.5, 2.0),
            Self::Ddr => (5.0, 4.0),
            Self::Qdr => (10.0, 8.0),
            Self::Fdr10 => (10.3125, 10.0),
            Self::Fdr => (14.0625, 13.64),
            Self::Edr => (25.78125, 25.0),
            Self::Hdr | Self::Ndr | Self::Xdr => (self.nominal(), self.nominal()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rate {
    pub width: Width,
    pub speed: Speed,
}

impl Rate {
    /// The nominal rate, as `ibstat` prints it.
    pub fn gigabits_per_second(self) -> f64 {
        self.speed.nominal() * f64::from(self.width.0)
    }

    pub fn fastest(rates: impl IntoIterator<Item = Self>) -> Option<Self> {
        rates.into_iter().max_by(|a, b| a.gigabits_per_second().total_cmp(&b.gigabits_per_second()))
    }

    /// Narrower or slower, even if the other makes up for it.
    pub fn is_below(self, other: Self) -> bool {
        self.width < other.width || self.speed < other.speed
    }

    pub fn bytes_per_second(self) -> f64 {
        self.gigabits_per_second() * 1e9 / 8.0
    }

    pub fn signalled_bytes_per_second(self) -> f64 {
        self.speed.signalled_and_net().0 * (f64::from(self.width.0) * 1e9 / 8.0)
    }

    pub fn net_bytes_per_second(self) -> f64 {
        self.speed.signalled_and_net().1 * (f64::from(self.width.0) * 1e9 / 8.0)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} Gb/s ({} {})", self.gigabits_per_second(), self.width, self.speed)
    }
}
