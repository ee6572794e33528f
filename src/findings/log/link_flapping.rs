use super::{Context, Detector};
use crate::{
    config::Thresholds,
    findings::{
        Culprit, Finding, MOST_CULPRITS, Name, Subject,
        window::{Window, within},
    },
    mad::Guid,
    opensm::{Entry, Event},
};

/// Upstream's log shows only a host's link, by the host vanishing. NVIDIA's names the switch port.
#[derive(Default)]
pub struct LinkFlapping {
    downs: Window<(Guid, Option<u8>)>,
    names_switch_ports: bool,
}

impl Detector for LinkFlapping {
    fn observe(&mut self, entry: Entry<'_>, thresholds: &Thresholds) {
        self.names_switch_ports |= matches!(entry.event, Event::LinkChanged { .. });
        let link = match entry.event {
            Event::LinkChanged { switch, port, went_down: true } => (switch.guid, Some(*port)),
            Event::PortRemoved(host) if !self.names_switch_ports => (host.guid, None),
            _ => return,
        };
        self.downs.add(entry.at, *thresholds.link_flapping.window, Some(link), 1);
    }

    fn assess(&mut self, context: &Context<'_>) -> Vec<Finding> {
        let limits = &context.thresholds.link_flapping;
        self.downs.expire(context.now, *limits.window);
        let describe = |(link @ (guid, port), count): ((Guid, Option<u8>), u64)| {
            let end = context.complete(Culprit { port, ..Culprit::with_guid(guid) }).counted(count);
            let span = self.downs.span_of(&link);
            let summary = format!("the link of {end} went down {count} times {}", within(span));
            let mut subject = Subject::from([("guid", guid.to_string())]);
            subject.extend(port.map(|port| ("port", port.to_string())));
            let sign =
                if port.is_some() { "the port leaving ACTIVE" } else { "the port being removed" };
            Finding::new(Name::LinkFlapping, summary)
                .blaming([end])
                .citing([format!("OpenSM logged {sign} {count} times")])
                .about(subject)
                .during(span, count)
        };
        self.downs.ranked(limits.downs.get(), MOST_CULPRITS).into_iter().map(describe).collect()
    }
}
