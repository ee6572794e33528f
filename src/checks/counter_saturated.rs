//! `IBCounterSaturated`.

use super::{
    Advisor, Check, Definition, Finding, Name, Severity, Thresholds, Witness,
    evidence::{
        link::{LinkHistory, LinkKind, Symptom},
        survey::Survey,
    },
};
use crate::{
    model::{CableEnd, Counter, Counters, Culprit, MOST_CULPRITS, Subject},
    text::counted,
};

#[derive(Default)]
pub struct CounterSaturated;

impl Check for CounterSaturated {
    const DEFINITION: Definition = Definition {
        severity: Severity::Info,
        title: "A counter is stuck at its maximum",
        cause: "Likely a past fault filled a narrow counter, and nobody has reset it since.",
        advice: "The counter hides new errors until it is reset. Note its value, then reset it \
                 (perfquery -R LID PORT).",
        explains: &[],
        witness: Witness::PortOrLink,
    };

    fn assess_link(link: &LinkHistory, _: &Thresholds) -> Option<Symptom> {
        let is_stuck =
            |counter: &Counter| link.counters().get(*counter).is_some_and(|it| it.saturated);
        let stuck: Vec<_> = error_counters().filter(is_stuck).map(|it| it.spec().stem).collect();
        // An empty socket hides no errors.
        let is_empty = link.kind == LinkKind::Unknown && link.is_down();
        (!stuck.is_empty() && !is_empty).then(|| Symptom {
            name: Name::CounterSaturated,
            what: match &stuck[..] {
                [only] => format!("has a {only} counter that is full and counts no more"),
                all => format!("has counters that are full and count no more: {}", all.join(", ")),
            },
            evidence: Vec::new(),
            span: None,
            weight: 0,
        })
    }

    fn assess_survey(survey: &Survey<'_>) -> Vec<Finding> {
        let topology = survey.topology;
        let up = survey.counters.iter().filter(|(end, _)| topology[*end].is_up());
        Vec::from_iter(of_waits(up.map(|(end, counters)| (counters, || topology.culprit(*end)))))
    }

    fn advise(finding: &Finding, advisor: &Advisor<'_>) -> Option<String> {
        let cable =
            *advisor.cables_of(finding).first().filter(|_| finding.subject != Subject::Fabric)?;
        let each = |flag, mask| {
            let command = |end: &CableEnd| {
                Some(format!("`perfquery {flag}{} {}{mask}`", end.lid?, end.key.1))
            };
            Some(cable.ends().map(command).collect::<Option<Vec<_>>>()?.join(" and "))
        };
        Some(format!(
            "The counter hides new errors until it is reset. Note the values with {}, then run {}, \
             which cannot be undone.",
            each("", "")?,
            // The mask leaves the traffic counters alone.
            each("-R ", " 0x0fff")?
        ))
    }
}

/// One finding for all ports whose PortXmitWait is stuck. In time that is most ports of a healthy
/// fabric, so it is about the fabric: every agent's is then the same alert.
pub fn of_waits<'a>(
    ports: impl IntoIterator<Item = (&'a Counters, impl FnOnce() -> Culprit)>,
) -> Option<Finding> {
    let is_stuck = |it: &Counters| it.get(Counter::TransmitWait).is_some_and(|it| it.saturated);
    let mut stuck = ports.into_iter().filter(|(counters, _)| is_stuck(counters));
    let named: Vec<_> = stuck.by_ref().take(MOST_CULPRITS).map(|(_, name)| name()).collect();
    let first = named.first()?.brief();
    let who = match (named.len() + stuck.count()) as u64 {
        1 => format!("{first} has"),
        all => format!("{first} and {} have", counted(all - 1, "other port")),
    };
    let summary =
        format!("{who} a transmit_wait counter that is full, so only discards can show congestion");
    let finding = Finding::new(Name::CounterSaturated, summary).about(Subject::Fabric);
    Some(finding.blaming(named).caused_by(
        "This counter has only 32 bits here, and ordinary traffic fills it in time.",
        "Nothing is broken. To see waiting on a port again, reset that counter alone \
         (perfquery -R LID PORT 0x10000).",
    ))
}

/// A traffic counter that sticks hides no fault.
fn error_counters() -> impl Iterator<Item = Counter> {
    Counter::ALL.iter().copied().filter(|counter| counter.counts_errors())
}
