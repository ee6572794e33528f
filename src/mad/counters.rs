//! Port counters, and where the performance management agent (PMA) keeps each.

use super::{Field, Lid, Query, Reply, Request};

const CLASS_PORT_INFO: u16 = 0x0001;
const PORT_COUNTERS: u16 = 0x0012;
const PORT_COUNTERS_EXTENDED: u16 = 0x001d;
const PORT_SELECT: Field = Field::new(8, 8);
// ClassPortInfo.
const CAPABILITY_MASK: Field = Field::new(16, 16);
const CAPABILITY_MASK_2: Field = Field::new(32, 27);

/// What a counter counts, which also decides the capability bits that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Words of four bytes.
    Data,
    Packets,
    PacketsByCast,
    Error,
    Wait,
    Qp1Dropped,
}

#[derive(Debug)]
pub struct CounterSpec {
    /// The part of the metric's name between `port_` and `_total`.
    pub stem: &'static str,
    pub help: &'static str,
    pub sysfs_file: Option<&'static str>,
    pub kind: Kind,
    /// Its place in PortCounters.
    pub narrow: Option<Field>,
    /// Its place in PortCountersExtended.
    wide: Field,
}

macro_rules! counters {
    ($($name:ident $kind:ident $stem:literal $sysfs:expr, $narrow:expr, $wide:literal $help:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Counter { $($name),* }

        impl Counter {
            pub const ALL: &[Self] = &[$(Self::$name),*];
            const SPECS: &[CounterSpec] = &[$(CounterSpec {
                stem: $stem,
                help: $help,
                sysfs_file: $sysfs,
                kind: Kind::$kind,
                narrow: $narrow,
                wide: Field::new($wide, 64),
            }),*];
        }
    };
}

const fn at(offset: usize, width: usize) -> Option<Field> {
    Some(Field::new(offset, width))
}

counters! {
    TransmitData Data "transmit_data_bytes" Some("port_xmit_data"), at(192, 32), 64 "Data bytes sent.";
    ReceiveData Data "receive_data_bytes" Some("port_rcv_data"), at(224, 32), 128 "Data bytes received.";
    TransmitPackets Packets "transmit_packets" Some("port_xmit_packets"), at(256, 32), 192 "Packets sent.";
    ReceivePackets Packets "receive_packets" Some("port_rcv_packets"), at(288, 32), 256 "Packets received.";
    UnicastTransmit PacketsByCast "unicast_transmit_packets" Some("unicast_xmit_packets"), None, 320 "Unicast packets sent.";
    UnicastReceive PacketsByCast "unicast_receive_packets" Some("unicast_rcv_packets"), None, 384 "Unicast packets received.";
    MulticastTransmit PacketsByCast "multicast_transmit_packets" Some("multicast_xmit_packets"), None, 448 "Multicast packets sent.";
    MulticastReceive PacketsByCast "multicast_receive_packets" Some("multicast_rcv_packets"), None, 512 "Multicast packets received.";
    SymbolError Error "symbol_error" Some("symbol_error"), at(32, 16), 576 "Minor errors on a physical lane.";
    LinkErrorRecovery Error "link_error_recovery" Some("link_error_recovery"), at(48, 8), 640 "Times the link retrained and stayed up.";
    LinkDowned Error "link_downed" Some("link_downed"), at(56, 8), 704 "Times the link failed to retrain and went down.";
    ReceiveErrors Error "receive_errors" Some("port_rcv_errors"), at(64, 16), 768 "Packets received with an error.";
    RemotePhysicalErrors Error "receive_remote_physical_errors" Some("port_rcv_remote_physical_errors"), at(80, 16), 832 "Packets received that an earlier hop marked as bad.";
    SwitchRelayErrors Error "receive_switch_relay_errors" Some("port_rcv_switch_relay_errors"), at(96, 16), 896 "Packets received that the switch could not forward.";
    TransmitDiscards Error "transmit_discards" Some("port_xmit_discards"), at(112, 16), 960 "Outgoing packets dropped because the port was down or congested.";
    TransmitConstraintErrors Error "transmit_constraint_errors" Some("port_xmit_constraint_errors"), at(128, 8), 1024 "Outgoing packets stopped by partition or raw-packet filters.";
    ReceiveConstraintErrors Error "receive_constraint_errors" Some("port_rcv_constraint_errors"), at(136, 8), 1088 "Incoming packets stopped by partition or raw-packet filters.";
    LocalLinkIntegrityErrors Error "local_link_integrity_errors" Some("local_link_integrity_errors"), at(152, 4), 1152 "Times that physical errors passed the port's threshold.";
    BufferOverrunErrors Error "excessive_buffer_overrun_errors" Some("excessive_buffer_overrun_errors"), at(156, 4), 1216 "Times that receive buffer overruns passed the port's threshold.";
    Vl15Dropped Error "vl15_dropped" Some("VL15_dropped"), at(176, 16), 1280 "Subnet management packets dropped for lack of buffers.";
    TransmitWait Wait "transmit_wait" Some("port_xmit_wait"), at(320, 32), 1344 "Ticks in which the port had data but could not send it.";
    Qp1Dropped Qp1Dropped "qp1_dropped" None, at(160, 16), 1408 "General management packets dropped for lack of resources.";
}

impl Counter {
    pub fn spec(self) -> &'static CounterSpec {
        &Self::SPECS[self as usize]
    }

    /// Whether being stuck at the maximum hides faults, and not only traffic.
    pub fn counts_errors(self) -> bool {
        matches!(self.spec().kind, Kind::Error | Kind::Qp1Dropped)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterValue {
    /// As the hardware holds it: data in words.
    pub raw: u64,
    /// Stuck at its maximum until someone resets it.
    pub saturated: bool,
}

/// The counters of one port. One that the port lacks is absent, not zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Zero where absent.
    raw: [u64; Counter::ALL.len()],
    // A bit for each counter: the fabric view keeps several of these for every port.
    present: u32,
    saturated: u32,
}

impl Counters {
    fn from_fn(value: impl Fn(Counter) -> Option<CounterValue>) -> Self {
        let mut counters = Self::default();
        Counter::ALL.iter().for_each(|counter| counters.set(*counter, value(*counter)));
        counters
    }

    pub fn get(&self, counter: Counter) -> Option<CounterValue> {
        let has = |bits: u32| bits >> counter as u32 & 1 == 1;
        let raw = self.raw[counter as usize];
        has(self.present).then(|| CounterValue { raw, saturated: has(self.saturated) })
    }

    pub fn set(&mut self, counter: Counter, value: Option<CounterValue>) {
        let with =
            |bits: u32, bit: bool| bits & !(1 << counter as u32) | u32::from(bit) << counter as u32;
        self.raw[counter as usize] = value.map_or(0, |value| value.raw);
        self.present = with(self.present, value.is_some());
        self.saturated = with(self.saturated, value.is_some_and(|value| value.saturated));
    }

    /// The value in the metric's unit.
    pub fn exported(&self, counter: Counter) -> Option<u64> {
        let scale = if counter.spec().kind == Kind::Data { 4 } else { 1 };
        self.get(counter).map(|value| value.raw.saturating_mul(scale))
    }

    pub fn is_empty(&self) -> bool {
        self.present == 0
    }

    fn decode(reply: &Reply<'_>, place: impl Fn(&CounterSpec) -> Option<Field>) -> Self {
        Self::from_fn(|counter| {
            let field = place(counter.spec())?;
            let raw = reply.get(field);
            Some(CounterValue { raw, saturated: raw == field.max() })
        })
    }

    /// PortCounters. Pass the result through [`PmaCapabilities::merge`].
    pub fn query_narrow(lid: Lid, port: u8) -> Query<Self> {
        let request = Request::performance(lid, PORT_COUNTERS).with(PORT_SELECT, port.into());
        Query { request, decode: |reply| Self::decode(reply, |spec| spec.narrow) }
    }

    /// PortCountersExtended. Pass the result through [`PmaCapabilities::merge`].
    pub fn query_wide(lid: Lid, port: u8) -> Query<Self> {
        let request = Request::performance(lid, PORT_COUNTERS_EXTENDED);
        let request = request.with(PORT_SELECT, port.into());
        Query { request, decode: |reply| Self::decode(reply, |spec| Some(spec.wide)) }
    }
}

/// Which counters a node has, from its PMA's ClassPortInfo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PmaCapabilities {
    mask: u16,
    mask2: u32,
}

impl PmaCapabilities {
    const WIDE: u16 = 1 << 9;
    const WIDE_WITHOUT_CASTS: u16 = 1 << 10;
    const TRANSMIT_WAIT: u16 = 1 << 12;
    const QP1_DROPPED: u16 = 1 << 15;
    const WIDE_ERRORS: u32 = 1 << 1;

    pub fn query(lid: Lid) -> Query<Self> {
        Query {
            request: Request::performance(lid, CLASS_PORT_INFO),
            decode: |reply| Self {
                mask: reply.get(CAPABILITY_MASK) as u16,
                mask2: reply.get(CAPABILITY_MASK_2) as u32,
            },
        }
    }

    pub fn needs_wide(self) -> bool {
        self.mask & (Self::WIDE | Self::WIDE_WITHOUT_CASTS) != 0
    }

    pub fn needs_narrow(self) -> bool {
        !self.needs_wide() || self.mask2 & Self::WIDE_ERRORS == 0
    }

    /// Takes each counter from the widest attribute that has it. A counter never falls back to the
    /// narrow attribute when the wide one failed, since the jump would look like a reset.
    pub fn merge(self, narrow: Option<&Counters>, wide: Option<&Counters>) -> Counters {
        let traffic = if self.needs_wide() { wide } else { narrow };
        let errors = if self.needs_narrow() { narrow } else { wide };
        let behind = |bit: u16, source| if self.mask & bit != 0 { source } else { None };
        Counters::from_fn(|counter| {
            let source = match counter.spec().kind {
                Kind::Data | Kind::Packets => traffic,
                Kind::PacketsByCast => behind(Self::WIDE, wide),
                Kind::Error => errors,
                Kind::Wait => behind(Self::TRANSMIT_WAIT, errors),
                Kind::Qp1Dropped => behind(Self::QP1_DROPPED, errors),
            };
            source?.get(counter)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(mask: u16, mask2: u32) -> Counters {
        let capabilities = PmaCapabilities::query(Lid(1)).answered(|data| {
            data[2..4].copy_from_slice(&mask.to_be_bytes());
            data[4..8].copy_from_slice(&(mask2 << 5 | 0x12).to_be_bytes());
        });
        let narrow = Counters::query_narrow(Lid(1), 1).answered(|data| {
            data[4..6].fill(0xff);
            data[19] = 0xf3;
            data[21] = 9;
            data[27] = 10;
            data[43] = 11;
        });
        let wide = Counters::query_wide(Lid(1), 1).answered(|data| {
            data[11] = 1;
            data[47] = 5;
            data[71] = 6;
            data[77] = 1;
            data[175] = 12;
            data[183] = 13;
        });
        capabilities.merge(Some(&narrow), Some(&wide))
    }

    #[test]
    fn an_old_node_has_only_narrow_counters() {
        let counters = merged(0, 0);
        assert_eq!(counters.exported(Counter::TransmitData), Some(40));
        assert_eq!(counters.exported(Counter::BufferOverrunErrors), Some(3));
        assert!(counters.get(Counter::SymbolError).unwrap().saturated);
        assert!(counters.get(Counter::LocalLinkIntegrityErrors).unwrap().saturated);
        for absent in [Counter::UnicastTransmit, Counter::TransmitWait, Counter::Qp1Dropped] {
            assert_eq!(counters.get(absent), None);
        }
    }

    #[test]
    fn each_capability_bit_brings_its_counters() {
        assert_eq!(merged(0x400, 0).exported(Counter::TransmitData), Some(4 << 32));
        assert_eq!(merged(0x400, 0).exported(Counter::UnicastTransmit), None);
        assert_eq!(merged(0x200, 0).exported(Counter::UnicastTransmit), Some(5));
        assert_eq!(merged(0x200, 0).exported(Counter::MulticastReceive), Some(6));
        assert_eq!(merged(0x9200, 0).exported(Counter::TransmitWait), Some(11));
        assert_eq!(merged(0x9200, 0).exported(Counter::Qp1Dropped), Some(9));
        let wide_errors = merged(0x9200, 2);
        let symbol_errors = CounterValue { raw: 65536, saturated: false };
        assert_eq!(wide_errors.get(Counter::SymbolError), Some(symbol_errors));
        assert_eq!(wide_errors.exported(Counter::TransmitWait), Some(12));
        assert_eq!(wide_errors.exported(Counter::Qp1Dropped), Some(13));
    }
}
