use super::{Context, Detector, Evidence};
use crate::{
    config::Thresholds,
    findings::{Culprit, Finding, Name, window::Window},
    mad::names::{Attribute, SA_CLASS, class_name},
    opensm::{Entry, Event},
};

#[derive(Default)]
pub struct SendFailures {
    of_sa: Failures,
    of_others: Failures,
}

#[derive(Default)]
struct Failures {
    window: Window<(Option<u8>, Option<Attribute>)>,
    evidence: Evidence,
}

impl Detector for SendFailures {
    fn observe(&mut self, entry: Entry<'_>, thresholds: &Thresholds) {
        if let Event::SendFailure { class, attribute, .. } = *entry.event {
            let failures =
                if class == Some(SA_CLASS) { &mut self.of_sa } else { &mut self.of_others };
            failures.window.add(
                entry.at,
                *thresholds.send_failures.window,
                Some((class, attribute)),
                1,
            );
            failures.evidence.note(entry);
        }
    }

    fn assess(&mut self, context: &Context<'_>) -> Vec<Finding> {
        let mut findings = self.of_sa.assess(context, |count, kinds| {
            let summary = format!(
                "{count} could not be sent; likely the SA has a backlog: {}",
                context.busiest.blame()
            );
            Finding::new(Name::SaSendFailures, summary)
                .blaming([&context.busiest.culprits[..], kinds].concat())
        });
        findings.extend(self.of_others.assess(context, |count, kinds| {
            Finding::new(Name::SendFailures, format!("{count} could not be sent"))
                .blaming(kinds.to_vec())
        }));
        findings
    }
}

impl Failures {
    fn assess(
        &mut self,
        context: &Context<'_>,
        describe: impl Fn(String, &[Culprit]) -> Finding,
    ) -> Vec<Finding> {
        let limits = &context.thresholds.send_failures;
        let count = self.window.expire(context.now, *limits.window);
        if count < limits.count.get() {
            return Vec::new();
        }
        let ranked = self.window.ranked(1, 3);
        let noun = if ranked.first().is_some_and(|((class, _), _)| *class == Some(SA_CLASS)) {
            "SA replies"
        } else {
            "MADs"
        };
        let kinds = context.ranking(ranked, |(class, attribute)| {
            let class = class.map_or("unknown class".into(), |class| {
                class_name(class).map_or_else(|| format!("class {class:#04x}"), String::from)
            });
            Culprit::named(attribute.map_or(class.clone(), |it| format!("{class} {it}")))
        });
        let mostly = kinds.first().map_or(String::new(), |kind| format!(" (mostly {kind})"));
        let finding = describe(format!("{count} {noun} {}{mostly}", self.window.within()), &kinds);
        self.evidence.support(finding, self.window.span(), count)
    }
}
