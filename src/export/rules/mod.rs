//! Prometheus rules for the configured thresholds.

mod agents;
mod annotations;
mod dashboards;
mod file;
mod history;
mod log;
mod ports;
mod promql;
mod sa;
mod sm;

use std::time::Duration;

use file::Group;

use crate::config::{Config, Period};

const HEADER: &str = "\
# Printed by `ibvigil rules`. To change a threshold, edit the configuration and print them again.
# Needs Prometheus 2.42 or later.
groups:
";

/// The rule file, as YAML.
pub fn render(config: &Config) -> String {
    let mut fabrics = Group::new("ibvigil-fabrics", fabric_interval(config));
    sm::add(&mut fabrics, config);
    log::add(&mut fabrics, &config.thresholds);
    sa::add(&mut fabrics, &config.thresholds);

    // These read a series for each port of each node, so they run less often.
    let mut nodes = Group::new("ibvigil-nodes", interval(config, Period::minutes(1)));
    agents::add(&mut nodes, &config.thresholds);
    ports::add(&mut nodes, config);
    dashboards::add(&mut nodes);

    let groups = [fabrics, nodes, history::group()];
    HEADER.to_owned() + &groups.map(|group| group.yaml(config)).concat()
}

fn fabric_interval(config: &Config) -> Duration {
    interval(config, Period::seconds(15))
}

/// A lab's `poll.interval` speeds up the rules too.
fn interval(config: &Config, usual: Period) -> Duration {
    config.poll.every(usual).clamp(Duration::from_secs(1), *usual)
}
