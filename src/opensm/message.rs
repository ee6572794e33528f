//! What one record says. Wording and function names drift between versions, so a message is known
//! by its code or its first words, and its fields by their labels.

use std::{net::Ipv6Addr, sync::LazyLock};

use nix::errno::Errno;
use smol_str::SmolStr;

use super::{
    DropReason, ErrorCode, Event, JoinReject, LoggedNode, Record,
    catalogue::{self, Meaning},
    scan::{self, after, enclosed, guid_after, lid_after, number_after},
};
use crate::{
    mad::names::Attribute,
    model::{DirectedRoute, Guid, Lid, SmState},
};

/// `log_prefix`, a function and a component may each come before the message, with a colon.
const MOST_PREFIXES: usize = 3;
const LONGEST_PREFIX: usize = 80;
/// Errors, and what goes to the system log too.
const GRAVE_LEVELS: u8 = 0x81;

/// The functions that log a requester, by the start of their names.
const SA_HANDLERS: [(&str, u16); 19] = [
    ("osm_pr_", 0x35),
    ("osm_nr_", 0x11),
    ("osm_pir_", 0x12),
    ("osm_slvl_", 0x13),
    ("osm_sir_", 0x14),
    ("osm_lftr_", 0x15),
    ("osm_mftr_", 0x17),
    ("osm_smir_", 0x18),
    ("osm_lr_", 0x20),
    ("osm_gir_", 0x30),
    ("sr_", 0x31),
    ("osm_sr_", 0x31),
    ("osm_pkey_", 0x33),
    ("osm_vlarb_", 0x36),
    ("mcmr_", 0x38),
    ("osm_mcmr_", 0x38),
    ("osm_mpr_", 0x3a),
    ("infr_rcv_process_get", 0xf3),
    ("infr_", 0x03),
];

/// A whole event, or a part that the interpreter puts together with others.
#[derive(Debug, PartialEq)]
pub enum Message {
    Event(Event),
    SweepStart,
    SweepEnd {
        ok: bool,
    },
    /// The transport's report, which comes first.
    TimeoutInTransport {
        attribute: Option<Attribute>,
        lid: Option<Lid>,
    },
    /// The SM's report of the same.
    TimeoutInSm {
        attribute: Option<Attribute>,
    },
    SmpRoute(DirectedRoute),
    TrapRoute(DirectedRoute),
}

/// All that a record says by itself.
pub struct Parsed {
    pub(super) code: Option<ErrorCode>,
    pub(super) message: Option<Message>,
    /// See [`Event::Unclaimed`].
    pub(super) unclaimed: Option<Option<&'static Meaning>>,
}

impl Parsed {
    fn new(
        record: &Record<'_>,
        prefix: &str,
        code: Option<ErrorCode>,
        message: Option<Message>,
    ) -> Self {
        let is_claimed = match (&message, code) {
            (Some(Message::Event(Event::RivalSm { .. })), _) => false,
            (Some(_), _) => true,
            // These only repeat the record before them.
            (None, Some(code)) => {
                matches!(code.as_bytes(), b"4C04" | b"3E03" | b"3119" | b"3120" | b"5410" | b"5411")
            }
            (None, None) => false,
        };
        let is_grave = code.is_some() || record.level.is_none_or(|level| level & GRAVE_LEVELS != 0);
        let meaning = || match code {
            Some(code) => catalogue::meanings_in(code, function_in(prefix)).first().map(|it| it.1),
            None => catalogue::of_line(record.message).map(|it| it.1),
        };
        Self { code, message, unclaimed: (!is_claimed && is_grave).then(meaning) }
    }
}

/// The function that has logged a message with a code, or nothing if it names none.
pub fn function_of(message: &str) -> &str {
    let before = message.split_once("ERR ").map_or("", |(before, _)| before);
    function_in(before.trim_end().strip_suffix(':').unwrap_or_default())
}

fn function_in(prefix: &str) -> &str {
    let word = prefix.rsplit([' ', ':']).next().unwrap_or_default();
    if word.contains('_') || word.bytes().all(|it| it.is_ascii_lowercase()) { word } else { "" }
}

pub fn parse(record: &Record<'_>) -> Parsed {
    let (mut function, mut text) = ("", record.message);
    for _ in 0..=MOST_PREFIXES {
        if let Some(rest) = text.strip_prefix("ERR ")
            && let Some(code) = ErrorCode::leading(rest)
        {
            return Parsed::new(record, function, Some(code), error(code, rest));
        }
        let bytes = text.as_bytes();
        let word_end = memchr::memchr2(b' ', b':', bytes).unwrap_or(text.len());
        // A first word with a colon is a prefix, and starts no notice.
        let colon = if bytes.get(word_end) == Some(&b':') {
            word_end
        } else {
            let words = (&text[..word_end], text.get(word_end + 1..).unwrap_or_default());
            let own = &record.own[record.own.len().min(record.message.len() - text.len())..];
            if let Some(message) = notice(function, text, words, own) {
                return Parsed::new(record, function, None, Some(message));
            }
            memchr::memchr(b':', bytes).unwrap_or(LONGEST_PREFIX)
        };
        if colon >= LONGEST_PREFIX {
            break;
        }
        (function, text) = (&text[..colon], text[colon + 1..].trim_ascii_start());
    }
    Parsed::new(record, "", None, None)
}

fn error(code: ErrorCode, text: &str) -> Option<Message> {
    let sm_attribute = || Attribute::sm_named(after(text, "Subn")?.split(['(', ')']).nth(1)?);
    let failed_otherwise = || after(text, "(IB_").is_some_and(|it| !it.starts_with("TIMEOUT"));
    let event = match code.as_bytes() {
        b"5430" => {
            let class = number_after(text, &["Class "]);
            let attribute = class.zip(number_after(text, &["Attr "]));
            let errno = errno(after(text, "(").unwrap_or_default());
            let attribute = attribute.map(|(class, id)| Attribute::new(class, id));
            Event::SendFailure { class, attribute, errno }
        }
        b"5409" | b"5410" | b"5411"
            if text.contains("completed with error") && !failed_otherwise() =>
        {
            let class = number_after(text, &["Class "]).unwrap_or(0x01);
            let id = number_after(text, &["Attr ", "attr="]);
            let lid = lid_after(text, &[", LID "]).filter(|lid| lid.is_unicast());
            let attribute = id.map(|id| Attribute::new(class, id));
            return Some(Message::TimeoutInTransport { attribute, lid });
        }
        b"3113" if !failed_otherwise() => {
            return Some(Message::TimeoutInSm { attribute: sm_attribute() });
        }
        b"3111" if text.contains("(SMInfo)") => {
            Event::SmSilent(after(text, "Initial path:").and_then(scan::route))
        }
        b"2F18" => Event::RivalSm { guid: guid_after(text, &["SM "]), route: None },
        b"1B10" | b"1B11" => join_rejected(JoinReject::NoSuchGroup, text),
        b"1B12" => join_rejected(JoinReject::Mismatch, text),
        b"1B13" => join_rejected(JoinReject::NotAllowed, text),
        b"1B14" => join_rejected(JoinReject::NotInPartition, text),
        b"4C11" if text.contains("rate") => {
            let requester = guid_after(text, &["GUID ", "Port "]);
            let count = number_after(text, &["queries "]).unwrap_or(1);
            let requester = requester.map(|guid| (guid, count));
            Event::SaDropped { reason: DropReason::RateLimited, requester }
        }
        b"331D" => {
            let switch = node(guid_after(text, &["switch "])?, enclosed(text, "(", ") is"));
            Event::TableNotSet { switch }
        }
        b"1F07" => {
            let guid = guid_after(text, &["GUID:", "GUID ", "switch "])?;
            let switch = node(guid, enclosed(text, "on switch", "(GUID"));
            Event::DeadEnd { switch, destination: lid_after(text, &["to LID "]) }
        }
        b"0D01" | b"0D15" => Event::DuplicateGuid(guid_after(text, &["Node ", "GUID "])),
        b"3118" | b"2E10" | b"1A10" | b"4C03" if text.contains("bind") => {
            Event::BindFailed { fatal: true }
        }
        // The performance manager uses these codes too, and OpenSM may go on without it.
        b"5421" | b"5422" | b"5424" | b"5426" | b"5428" => Event::BindFailed { fatal: false },
        _ => return None,
    };
    Some(Message::Event(event))
}

/// A message with no code. `own` is the part of `text` that surely belongs to the record.
fn notice(function: &str, text: &str, (first, rest): (&str, &str), own: &str) -> Option<Message> {
    let starts = |words: &str| text.starts_with(words);
    let event = match first {
        "SUBNET" if starts("SUBNET UP") => return Some(Message::SweepEnd { ok: true }),
        "Errors" | "No" if starts("Errors during init") || starts("No routing engine able") => {
            return Some(Message::SweepEnd { ok: false });
        }
        "Entering" if starts("Entering heavy sweep") => return Some(Message::SweepStart),
        "Entering" => Event::State(SmState::named(rest.split_once(" state")?.0)?),
        "Exiting" if starts("Exiting SM") => Event::Exiting,
        "OpenSM"
            if rest
                .trim_start_matches("Rev:openib-")
                .starts_with(|it: char| it.is_ascii_digit()) =>
        {
            Event::Started { version: scan::name(scan::word(rest).0)?.into() }
        }
        "Requester" if starts("Requester port GUID") => sa_request(function, text)?,
        "Dropping" if starts("Dropping MAD since") => {
            Event::SaDropped { reason: DropReason::Overloaded, requester: None }
        }
        "Received" if starts("Received SMP on") => {
            return scan::route(after(text, "Initial path =")?).map(Message::SmpRoute);
        }
        "Received" if starts("Received Generic Notice") || starts("Received Vendor Notice") => {
            let number = number_after(text, &["num:"]).filter(|_| starts("Received Generic"));
            let names_a_port = matches!(number, Some(129..=131));
            let port = names_a_port.then(|| number_after(text, &[" Port "])).flatten();
            Event::Trap { number, lid: lid_after(text, &["from LID:"]), port }
        }
        "SMP" if starts("SMP dump") => {
            return scan::route(after(text, "Initial path:")?).map(Message::SmpRoute);
        }
        "SM" if starts("SM class trap") => {
            return scan::route(after(text, "Path =")?).map(Message::TrapRoute);
        }
        "Reporting" => Event::Identified(trap_source(text)?),
        "Removed" if starts("Removed port") => Event::PortRemoved(port(text, own)?),
        "Discovered" if starts("Discovered new port") => Event::PortDiscovered(port(text, own)?),
        "Switch" => link_change(rest)?,
        "Port" if rest.contains(" has unknown M_Key") => {
            Event::UnknownMKey(Guid(scan::number(rest)?))
        }
        "Found" if starts("Found remote SM") && text.contains("sm_key") => {
            Event::RivalSm { guid: None, route: after(text, "(").and_then(scan::route) }
        }
        "Error" if starts("Error from osm_opensm_bind") => Event::BindFailed { fatal: true },
        "Mgmt" | "Binding" | "Using" | "Guid" | "-I-" if names_the_own_port(text) => {
            Event::BindsTo(Guid(scan::number(&text[text.rfind("0x")?..])?))
        }
        "Duplicate" if starts("Duplicate GUID") => {
            Event::DuplicateGuid(guid_after(text, &["node ", "GUID "]))
        }
        "Errors" | "duplicated"
            if starts("Errors on subnet. Duplicate GUID") || starts("duplicated guids") =>
        {
            Event::DuplicateGuid(None)
        }
        "SM" if starts("SM port is") => Event::OwnPort { up: starts("SM port is up") },
        "Failed" | "cannot"
            if starts("Failed to setup routing engine") || starts("cannot find or setup") =>
        {
            // OpenSM says this of the keyword too, and then obeys it.
            Event::EngineMissing {
                engine: engine(enclosed(own, "'", "'")?).filter(|it| it != "no_fallback")?,
            }
        }
        "cannot" if starts("cannot build") => Event::RoutingFailed { engine: engine(function)? },
        _ if rest.starts_with("tables configured on all") => {
            Event::RoutedBy { engine: engine(first)? }
        }
        _ if starts("***") && is_sweep_banner(text) => {
            return Some(Message::SweepStart);
        }
        _ => return None,
    };
    Some(Message::Event(event))
}

fn names_the_own_port(text: &str) -> bool {
    let words = ["inding to port", "Using default GUID", "Guid <", "Set parameter \"guid\""];
    words.iter().any(|words| text.contains(words))
}

fn is_sweep_banner(text: &str) -> bool {
    let title = text.trim_start_matches(['*', ' ', '\t']);
    title.starts_with("HEAVY SWEEP START") || title.starts_with("INITIATING HEAVY SWEEP")
}

fn node(guid: Guid, name: Option<&str>) -> LoggedNode {
    LoggedNode { guid, lid: None, name: name.and_then(scan::name) }
}

fn engine(word: &str) -> Option<SmolStr> {
    let plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    (plain && (1..=32).contains(&word.len())).then(|| word.into())
}

fn port(text: &str, own: &str) -> Option<LoggedNode> {
    let named = node(guid_after(text, &["GUID:"])?, after(own, "node:"));
    Some(LoggedNode { lid: lid_after(text, &["range ["]), ..named })
}

/// Notices that OpenSM makes up itself, such as a GID going out of service, have no source.
fn trap_source(text: &str) -> Option<LoggedNode> {
    let lid = lid_after(text, &["from switch LID ", "from LID:", "from LID "])?;
    let by_gid = || Some(Guid(address(after(text, "GID:")?)?.to_bits() as u64));
    let from_sm = number_after(text, &["num:"]).is_some_and(|number: u16| number < 128);
    let guid = guid_after(text, &["GUID "]).or_else(by_gid).filter(|_| !from_sm)?;
    Some(LoggedNode { guid, lid: Some(lid), name: None })
}

/// NVIDIA's `Switch GUID NAME port N changed state from A to B`.
fn link_change(text: &str) -> Option<Event> {
    let (subject, states) = text.split_once(" changed state from ")?;
    let (switch, port) = subject.rsplit_once(" port ")?;
    let name = switch.split_once(' ').map(|(_, name)| name);
    Some(Event::LinkChanged {
        switch: node(Guid(scan::number(switch)?), name),
        port: scan::number(port)?,
        // A link that came back between two sweeps goes from ACTIVE straight to INIT.
        went_down: after(states, " to ")?.starts_with("DOWN")
            || states.starts_with("ACTIVE to INIT"),
    })
}

fn sa_request(function: &str, text: &str) -> Option<Event> {
    let rest = after(text, "GUID")?;
    // These repeat the requester of a request that is already counted.
    if scan::word(rest).0.ends_with(':') || function.starts_with("match_") {
        return None;
    }
    let function = function.trim_start_matches('_');
    let handler = SA_HANDLERS.iter().find(|(start, _)| function.starts_with(start));
    let attribute = handler.map(|(_, id)| Attribute::sa(*id));
    Some(Event::SaRequest { attribute, requester: Guid(scan::number(rest)?) })
}

fn join_rejected(reason: JoinReject, text: &str) -> Event {
    let port = ["Port 0x", "port 0x"].iter().find_map(|label| {
        let rest = after(text, label)?;
        let (guid, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_hexdigit).count());
        let name = rest.starts_with(" (").then(|| {
            [") failed", "), sending", ") for MGID", ")"]
                .iter()
                .find_map(|end| enclosed(rest, "(", end))
        });
        Some(node(Guid(u64::from_str_radix(guid, 16).ok()?), name.flatten()))
    });
    let group = after(text, "MGID").and_then(|rest| address(rest.trim_start_matches([':', ' '])));
    let harmless = reason == JoinReject::NoSuchGroup && group.is_some_and(is_normally_absent);
    Event::JoinRejected {
        reason: if harmless { JoinReject::HarmlessGroup } else { reason },
        port,
        group,
    }
}

fn address(text: &str) -> Option<Ipv6Addr> {
    // The oldest versions print two numbers: `0xff12401bffff0000 : 0x0000000000000016`.
    if let Some(high) = scan::number::<u64>(text).filter(|_| text.starts_with("0x")) {
        let low: u64 = number_after(text, &[":"])?;
        return Some(Ipv6Addr::from_bits(u128::from(high) << 64 | u128::from(low)));
    }
    text.split(|it: char| !it.is_ascii_hexdigit() && it != ':').next()?.parse().ok()
}

/// IPoIB (RFC 4391) joins a group to send to it, and fails when nobody listens. That is normal for
/// the link-local control groups (IGMP, MLD, routers, mDNS, DHCPv6) and for the solicited-node
/// group of a host that is off. It is not for the broadcast group or an application's.
fn is_normally_absent(group: Ipv6Addr) -> bool {
    match group.segments() {
        [_, 0x401b, _, 0, 0, 0, 0, low] => low <= 0xff,
        [_, 0x601b, _, 0, 0, 0, 0 | 1, low] => low <= 0xff,
        [_, 0x601b, _, 0, 0, 1, solicited, _] => solicited >> 8 == 0xff,
        _ => false,
    }
}

/// From the C library's description, which `text` starts with.
fn errno(text: &str) -> Errno {
    static DESCRIPTIONS: LazyLock<Vec<(String, Errno)>> = LazyLock::new(|| {
        let describe = |number: i32| {
            let text = std::io::Error::from_raw_os_error(number).to_string();
            (format!("{})", text.split(" (os").next().unwrap_or_default()), Errno::from_raw(number))
        };
        [Errno::EINVAL as i32].into_iter().chain(1..134).map(describe).collect()
    });
    DESCRIPTIONS
        .iter()
        .find(|row| text.starts_with(&row.0))
        .map_or(Errno::UnknownErrno, |row| row.1)
}
