//! What keeps an alert from firing: a cause that explains it, a better account of the same cable,
//! or maintenance. This is [`crate::checks::Finding::is_covered_by`] across all agents.

use super::{
    file::{Alert, Group},
    history,
    promql::{Span, indented},
};
use crate::checks::{Name, Thresholds, Witness};

const COVERED: &str = "location:ibvigil_finding_cover:info";
const MAINTENANCE: &str = "location:ibvigil_maintenance:info";
const ANNOUNCED: &str = "location:ibvigil_maintenance_end:timestamp_seconds";
/// An agent exports it while it has the fabric in sight.
const IN_SIGHT: &str = "ibvigil_fabric_unread_nodes";
/// The fabrics that an agent had in sight lately, and none has now.
const UNSEEN: &str = "fabric:ibvigil_out_of_sight:info";
const FAR_END: &str = "link:ibvigil_finding_far_end:info";
/// An agent's `instance` may be any address, so its ports' GUIDs tell which node it is.
const PORT_GUID: &str = "port:infiniband_guid:info";
/// The few of those that anything may hold back, so that no alert need read them all.
const AFFECTED_PORT_GUID: &str = "port:infiniband_affected_guid:info";
const HOST_IN_MAINTENANCE: &str = "instance:ibvigil_maintenance:info";
/// Keeps a node's own alerts, which have an `instance`, apart from those about the fabric.
const SUBJECT: &str = "fabric, instance, guid, port";

pub fn add_to_fabrics(group: &mut Group) {
    group.comment(
        "What causes and maintenance account for. A location is a node (GUID) or a port (GUID[5]).",
    );
    let unseen = format!(
        "group by (fabric) (last_over_time({IN_SIGHT}[{}]) unless on (fabric) {IN_SIGHT})",
        Span(Name::KEPT_UNSEEN)
    );
    group.record(UNSEEN, &unseen);
    let covers = with_guid("group by (fabric, name, location) (ibvigil_finding_cover_info)");
    let lasting = any_of(Name::lasts).unwrap_or_default();
    let kept = format!("{COVERED}{{name=~\"{lasting}\"}} and on (fabric) {UNSEEN}");
    group.record(COVERED, &format!("{covers}\nor {kept}"));
    let far_ends = format!(
        "\
group by (fabric, name, guid, port) (
  label_replace({COVERED}, \"port\", \"$1\", \"location\", \".*\\\\[(.+)]\")
  and {COVERED}{{location=~\".*[0-9]]\"}}
)"
    );
    group.record(FAR_END, &far_ends);
    // The work may be on the very node that announced it.
    let announced = format!(
        "max by (fabric, instance, location) (ibvigil_maintenance_end_timestamp_seconds)\n\
         or {ANNOUNCED} > time() unless on (instance) ibvigil_source_up{{source=\"state\"}}"
    );
    group.record(ANNOUNCED, &announced);
    group.record(MAINTENANCE, &with_guid(&format!("group by (fabric, location) ({ANNOUNCED})")));
}

pub fn add_to_nodes(nodes: &mut Group, surveys: &mut Group, thresholds: &Thresholds) {
    let seen =
        "time() * group by (instance, device, port, guid) (infiniband_port_info{guid!=\"\"})";
    history::record(surveys, history::PORT_SEEN, seen);
    let last_seen = history::highest(surveys, history::PORT_SEEN);
    surveys
        .record(PORT_GUID, &format!("topk by (instance, device, port) (1, {last_seen}) > bool 0"));
    let longest = Name::ALL.iter().filter(|name| name.definition().witness == Witness::PortOrLink);
    let longest = longest.map(|name| name.outlasts_its_cause_by(thresholds)).max();
    let lately = Span(longest.unwrap_or_default() + surveys.interval);
    nodes.record(
        AFFECTED_PORT_GUID,
        &format!(
            "{PORT_GUID} and on (guid)\n({MAINTENANCE} or max_over_time({COVERED}[{lately}]))"
        ),
    );
    nodes.record(
        HOST_IN_MAINTENANCE,
        &format!("group by (instance) (\n  {AFFECTED_PORT_GUID} and on (guid) {MAINTENANCE}{{{WHOLE}}}\n)"),
    );
}

/// Selects the locations that are whole nodes.
const WHOLE: &str = "location!~\".*]\"";

fn with_guid(locations: &str) -> String {
    format!(
        "label_replace(\n{},\n  \"guid\", \"$1\", \"location\", \"(0x[0-9a-f]+).*\"\n)",
        indented(locations, 2)
    )
}

fn any_of(is_wanted: impl Fn(Name) -> bool) -> Option<String> {
    let names = Name::ALL.iter().copied().filter(|name| is_wanted(*name));
    Some(names.map(Name::as_str).collect::<Vec<_>>().join("|")).filter(|it| !it.is_empty())
}

/// A dead switch is not mended by stopping the agent, so its alert keeps itself firing.
pub fn kept_unseen(name: Name) -> String {
    format!(
        "max by (fabric, guid, port) (ALERTS{{alertname=\"{name}\", alertstate=\"firing\", instance=\"\"}})\n\
         and on (fabric) {UNSEEN}"
    )
}

/// An alert's expression, from its conditions. A consequence may still be in its window when its
/// cause ends, so each cause counts for that much longer, and for the `lag` of its conditions.
pub fn applied_to(conditions: &str, alert: &Alert, thresholds: &Thresholds) -> String {
    let Alert { name, lag, .. } = *alert;
    let lately = Span(name.outlasts_its_cause_by(thresholds) + lag);
    let mut exceptions = Vec::new();
    if let Some(causes) = any_of(|cause| cause.explains_everywhere(name)) {
        exceptions.push(format!(
            "on (fabric)\nmax_over_time(ALERTS{{alertname=~\"{causes}\", alertstate=\"firing\"}}[{lately}])"
        ));
    }
    if let Some(causes) = any_of(|cause| cause.explains_while_held_back(name)) {
        exceptions.push(format!(
            "on (fabric)\nmax_over_time(ibvigil_finding{{name=~\"{causes}\"}}[{lately}])"
        ));
    }
    if let Some(causes) = any_of(|cause| cause.explains_on_its_adapter().contains(&name)) {
        let found =
            format!("max_over_time(ibvigil_finding{{name=~\"{causes}\", device!=\"\"}}[{lately}])");
        exceptions.push(format!(
            "on (instance, device) (\n  {found}\n  or group by (instance) ({found})\n)"
        ));
    }
    let covered =
        |causes: String| format!("max_over_time({COVERED}{{name=~\"{causes}\"}}[{lately}])");
    let is_cause = |cause: Name| cause.explains_covered().contains(&name);
    let witness = name.definition().witness;
    if name.heeds_maintenance() && witness != Witness::Prometheus {
        // One scrape brings a cause and its consequence, and may end after the cover was recorded.
        let locations = match any_of(is_cause) {
            Some(causes) => {
                let scraped = format!("ibvigil_finding_cover_info{{name=~\"{causes}\"}}");
                format!("({MAINTENANCE} or {scraped} or {})", covered(causes))
            }
            None => MAINTENANCE.into(),
        };
        let excused = excused(name, &locations);
        exceptions.push(format!("on ({SUBJECT}) (\n{}\n)", indented(&excused, 2)));
    }
    if name.has_several_accounts() {
        let far_end = format!("max_over_time({FAR_END}{{name=\"{name}\"}}[{lately}])");
        exceptions.push(format!(
            "on ({SUBJECT}) (\n  {far_end}\n  or group by (fabric, guid) ({far_end})\n)"
        ));
    }
    if witness == Witness::PortOrLink {
        let causes =
            any_of(|cause| is_cause(cause) || cause == name && name.has_several_accounts());
        let locations = causes
            .map_or(MAINTENANCE.into(), |causes| format!("({MAINTENANCE} or {})", covered(causes)));
        exceptions.push(format!(
            "on (instance, device, port) (\n  {AFFECTED_PORT_GUID} and on (guid)\n  {locations}\n)"
        ));
    }
    if witness == Witness::PortOrLink || [Name::AgentDown, Name::SourceFailing].contains(&name) {
        exceptions.push(format!("on (instance) {HOST_IN_MAINTENANCE}"));
    }
    if exceptions.is_empty() {
        return conditions.into();
    }
    format!("(\n{}\n)\nunless {}", indented(conditions, 2), exceptions.join("\nunless "))
}

/// The findings of which every party is at one of these locations.
fn excused(name: Name, locations: &str) -> String {
    let parties = format!("ibvigil_finding_party_info{{name=\"{name}\"}}");
    format!(
        "\
group by (fabric, guid, port) ({parties})
unless on (fabric, guid, port) (
  {parties}
  unless on (fabric, instance, guid, port, party) (
    {parties} and on (fabric, location)
    {locations}
  )
)"
    )
}
