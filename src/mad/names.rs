//! The specification's names for the numbers in a MAD.

use std::fmt;

type Names = &'static [(u16, &'static str)];

pub const SA_CLASS: u8 = 0x03;

const CLASSES: Names = &[
    (0x01, "SM"),
    (0x81, "SM"),
    (0x03, "SA"),
    (0x04, "PerfMgt"),
    (0x05, "BoardMgt"),
    (0x06, "DevMgt"),
    (0x07, "CommMgt"),
    (0x0a, "Vendor"),
    (0x21, "CongestionControl"),
];

const SM_ATTRIBUTES: Names = &[
    (0x02, "Notice"),
    (0x10, "NodeDescription"),
    (0x11, "NodeInfo"),
    (0x12, "SwitchInfo"),
    (0x14, "GUIDInfo"),
    (0x15, "PortInfo"),
    (0x16, "P_KeyTable"),
    (0x17, "SLtoVLMappingTable"),
    (0x18, "VLArbitrationTable"),
    (0x19, "LinearForwardingTable"),
    (0x1a, "RandomForwardingTable"),
    (0x1b, "MulticastForwardingTable"),
    (0x20, "SMInfo"),
    (0x30, "VendorDiag"),
    (0x31, "LedInfo"),
    (0x33, "PortInfoExtended"),
    (0xff90, "MLNXExtendedPortInfo"),
];

const SA_ATTRIBUTES: Names = &[
    (0x01, "ClassPortInfo"),
    (0x02, "Notice"),
    (0x03, "InformInfo"),
    (0x11, "NodeRecord"),
    (0x12, "PortInfoRecord"),
    (0x13, "SLtoVLMappingTableRecord"),
    (0x14, "SwitchInfoRecord"),
    (0x15, "LinearForwardingTableRecord"),
    (0x17, "MulticastForwardingTableRecord"),
    (0x18, "SMInfoRecord"),
    (0x20, "LinkRecord"),
    (0x30, "GUIDInfoRecord"),
    (0x31, "ServiceRecord"),
    (0x33, "P_KeyTableRecord"),
    (0x35, "PathRecord"),
    (0x36, "VLArbitrationTableRecord"),
    (0x38, "MCMemberRecord"),
    (0x39, "TraceRecord"),
    (0x3a, "MultiPathRecord"),
    (0xf3, "InformInfoRecord"),
];

const PERFORMANCE_ATTRIBUTES: Names =
    &[(0x01, "ClassPortInfo"), (0x12, "PortCounters"), (0x1d, "PortCountersExtended")];

fn lookup(names: Names, number: u16) -> Option<&'static str> {
    names.iter().find(|row| row.0 == number).map(|row| row.1)
}

pub fn class_name(class: u8) -> Option<&'static str> {
    lookup(CLASSES, class.into())
}

/// The name, or failing that the number.
pub fn class_label(class: u8) -> String {
    class_name(class).map_or_else(|| format!("{class:#04x}"), String::from)
}

/// An attribute's number means something only within its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Attribute {
    class: u8,
    id: u16,
}

impl Attribute {
    pub const SM_INFO: Self = Self::sm(0x20);
    pub const PATH_RECORD: Self = Self::sa(0x35);

    pub const fn new(class: u8, id: u16) -> Self {
        // Directed and LID-routed SMPs share their attributes.
        Self { class: if class == 0x81 { 0x01 } else { class }, id }
    }

    pub const fn sm(id: u16) -> Self {
        Self::new(0x01, id)
    }

    pub const fn sa(id: u16) -> Self {
        Self::new(SA_CLASS, id)
    }

    pub fn sm_named(name: &str) -> Option<Self> {
        SM_ATTRIBUTES.iter().find(|row| row.1 == name).map(|row| Self::sm(row.0))
    }

    pub fn name(self) -> Option<&'static str> {
        let names = match self.class {
            0x01 => SM_ATTRIBUTES,
            SA_CLASS => SA_ATTRIBUTES,
            0x04 => PERFORMANCE_ATTRIBUTES,
            _ => &[],
        };
        lookup(names, self.id)
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "{:#06x}", self.id),
        }
    }
}

const METHODS: Names = &[
    (0x01, "Get"),
    (0x02, "Set"),
    (0x03, "Send"),
    (0x05, "Trap"),
    (0x06, "Report"),
    (0x07, "TrapRepress"),
    (0x12, "GetTable"),
    (0x13, "GetTraceTable"),
    (0x14, "GetMulti"),
    (0x15, "Delete"),
    (0x81, "GetResp (a reply)"),
    (0x86, "ReportResp (a reply)"),
    (0x92, "GetTableResp (a reply)"),
    (0x94, "GetMultiResp (a reply)"),
    (0x95, "DeleteResp (a reply)"),
];

const STATUSES: Names = &[
    (0x00, "success"),
    (0x01, "busy"),
    (0x02, "redirected"),
    (0x04, "class or version not supported"),
    (0x08, "method not supported"),
    (0x0c, "method not supported for this attribute"),
    (0x1c, "a field or the modifier is invalid"),
];

const SA_STATUSES: Names = &[
    (0x100, "the SA is out of resources"),
    (0x200, "invalid request"),
    (0x300, "no record"),
    (0x400, "too many records"),
    (0x500, "invalid GID"),
    (0x600, "too few fields given"),
    (0x700, "request denied"),
];

const TRAPS: Names = &[
    (64, "a port came into service"),
    (65, "a port went out of service"),
    (66, "a multicast group was created"),
    (67, "a multicast group was deleted"),
    (128, "a switch's link went up or down"),
    (129, "link integrity errors passed the threshold"),
    (130, "buffer overruns passed the threshold"),
    (131, "flow control updates stopped coming"),
    (144, "a port's capabilities or description changed"),
    (145, "the system image GUID changed"),
    (256, "an SMP had a bad M_Key"),
    (257, "a packet had a bad P_Key"),
    (258, "a packet had a bad Q_Key"),
    (259, "a switch port saw a bad P_Key"),
];

pub fn method_name(method: u16) -> Option<&'static str> {
    lookup(METHODS, method)
}

/// The top bit of an SMP's status is only its direction.
pub fn status_name(class: u8, status: u16) -> Option<&'static str> {
    lookup(STATUSES, status & 0x7fff).or(lookup(SA_STATUSES, status).filter(|_| class == SA_CLASS))
}

pub fn trap_name(trap: u16) -> Option<&'static str> {
    lookup(TRAPS, trap)
}
