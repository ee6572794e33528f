//! The findings that OpenSM's log shows. The agent and `analyze` run the same ones, in log time.

mod downs;
mod duplicate_guid;
mod failover;
mod link_flapping;
mod mad_timeouts;
mod multicast_joins;
mod nodes_lost;
mod route_broken;
mod routing_fallback;
mod sa_drops;
mod send_failures;
mod start_failed;
mod sweep_loop;
mod sweep_stalled;
mod sweep_storm;
#[cfg(test)]
mod tests;
mod watch;

use std::collections::VecDeque;

pub use watch::{LogStatus, LogWatch, Surroundings};

use super::{Culprit, Finding, fabric::View, sa::Busiest};
use crate::{
    config::Thresholds,
    moment::Moment,
    name_map::NameMap,
    opensm::{Entry, directory::Directory},
};

trait Detector: Send {
    fn observe(&mut self, entry: Entry<'_>, thresholds: &Thresholds);
    /// What holds at `context.now`.
    fn assess(&mut self, context: &Context<'_>) -> Vec<Finding>;
}

/// Only the first is shown [`crate::opensm::Event::Error`]: most records in a storm are nothing else.
fn detectors() -> Vec<Box<dyn Detector>> {
    vec![
        Box::<start_failed::StartFailed>::default(),
        Box::<sweep_loop::SweepLoop>::default(),
        Box::<sweep_stalled::SweepStalled>::default(),
        Box::<sweep_storm::SweepStorm>::default(),
        Box::<sa_drops::SaDrops>::default(),
        Box::<send_failures::SendFailures>::default(),
        Box::<nodes_lost::NodesLost>::default(),
        Box::<link_flapping::LinkFlapping>::default(),
        Box::<route_broken::RouteBroken>::default(),
        Box::<routing_fallback::RoutingFallback>::default(),
        Box::<mad_timeouts::MadTimeouts>::default(),
        Box::<multicast_joins::MulticastJoins>::default(),
        Box::<duplicate_guid::DuplicateGuid>::default(),
        Box::<failover::Failover>::default(),
    ]
}

struct Context<'a> {
    now: Moment,
    thresholds: &'a Thresholds,
    names: &'a NameMap,
    directory: &'a Directory,
    busiest: &'a Busiest,
    view: Option<&'a View>,
    known_to_run: bool,
}

impl Context<'_> {
    fn complete(&self, culprit: Culprit) -> Culprit {
        complete(culprit, self.directory, self.names, self.view)
    }

    fn ranking<K>(&self, ranked: Vec<(K, u64)>, culprit: impl Fn(K) -> Culprit) -> Vec<Culprit> {
        ranked.into_iter().map(|(key, count)| self.complete(culprit(key).counted(count))).collect()
    }
}

/// Fills in what the fabric view or the rest of the log knows of the node. The name map wins.
pub fn complete(
    mut culprit: Culprit,
    directory: &Directory,
    names: &NameMap,
    view: Option<&View>,
) -> Culprit {
    if let Some(view) = view {
        culprit = view.chart.complete(culprit);
    }
    let by_route = || directory.route_ends.get(culprit.route.as_ref()?).copied();
    let by_guid = || directory.lids.get(&culprit.guid?).copied();
    culprit.lid = culprit.lid.or_else(by_guid).or_else(by_route);
    culprit.guid = culprit.guid.or_else(|| directory.guids.get(&culprit.lid?).copied());
    culprit.route = culprit.route.or_else(|| directory.routes.get(&culprit.lid?).cloned());
    if let Some(guid) = culprit.guid {
        let logged = || directory.names.get(&guid).cloned();
        culprit.name = names.get(guid).map(String::from).or(culprit.name).or_else(logged);
    }
    culprit
}

/// The last few lines behind a finding.
#[derive(Debug, Default)]
struct Evidence(VecDeque<(Moment, String)>);

impl Evidence {
    const LINES: usize = 3;

    /// In a burst, one line a second: making an excerpt costs more than parsing a record.
    fn note(&mut self, entry: Entry<'_>) {
        if self.0.len() == Self::LINES {
            if self.0.back().is_some_and(|(at, _)| at.second() == entry.at.second()) {
                return;
            }
            self.0.pop_front();
        }
        self.0.push_back((entry.at, entry.record.excerpt()));
    }

    fn during(&self, span: Option<(Moment, Moment)>) -> Vec<String> {
        let recent = self.0.iter().filter(|(at, _)| span.is_none_or(|(first, _)| *at >= first));
        recent.map(|(_, line)| line.clone()).collect()
    }

    /// Completes a finding with these lines and its place in time.
    fn support(
        &self,
        finding: Finding,
        span: Option<(Moment, Moment)>,
        weight: u64,
    ) -> Vec<Finding> {
        vec![finding.citing(self.during(span)).during(span, weight)]
    }
}
