//! `[fabric]`: the view of the whole subnet.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::Period;
use crate::mad::counters::Counter;

section! {
    FabricView {
        enabled: bool = false,
        counter_interval: Period = Period::seconds(30),
        /// When nothing shows that the fabric has changed.
        discovery_interval: Period = Period::minutes(10),
        /// The least time between two discoveries. It doubles while changes keep coming.
        discovery_gap: Period = Period::seconds(10),
        /// Those to export. Findings use all of them regardless.
        counters: Vec<Counter> = Counter::ALL.into(),
        /// Whether adapters' counters are read and their series exported.
        adapters: bool = true,
    }
}

impl Serialize for Counter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.spec().stem)
    }
}

impl<'de> Deserialize<'de> for Counter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wanted = String::deserialize(deserializer)?;
        Self::ALL.iter().copied().find(|it| it.spec().stem == wanted).ok_or_else(|| {
            let stems: Vec<_> = Self::ALL.iter().map(|it| it.spec().stem).collect();
            Error::custom(format!("unknown counter `{wanted}`, expected {}", stems.join(", ")))
        })
    }
}
