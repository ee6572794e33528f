use std::{fmt, sync::Arc};

/// A port of this host. Prints as `mlx5_0:1`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PortId {
    pub device: Arc<str>,
    pub number: u8,
}

impl PortId {
    pub fn new(device: &str, number: u8) -> Self {
        Self { device: device.into(), number }
    }
}

impl fmt::Display for PortId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.device, self.number)
    }
}
