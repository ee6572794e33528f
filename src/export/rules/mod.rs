//! Prometheus rules for the configured thresholds.

mod agents;
mod annotations;
mod dashboards;
mod file;
mod held_back;
mod history;
mod log;
mod ports;
mod promql;
mod sa;
mod sm;

use std::time::Duration;

use file::Group;

use crate::{
    checks::{Name, Witness},
    config::Config,
    schema::Period,
};

const HEADER: &str = "\
# Printed by `ibvigil rules`. To change a threshold, edit the configuration and print them again.
# Needs Prometheus 2.42 or later.
groups:
";

/// The rule file, as YAML.
pub fn render(config: &Config) -> String {
    let mut fabrics = Group::new("ibvigil-fabrics", interval(config, Period::seconds(15)));
    held_back::add_to_fabrics(&mut fabrics);
    log::add(&mut fabrics, &config.thresholds);

    // These read a series for each port of each node, so they run less often.
    let mut nodes = Group::new("ibvigil-nodes", interval(config, Period::minutes(1)));
    // And these read many, or a window of each. The agents' findings tell the same sooner.
    // Prometheus forgets a series that is not written for five minutes.
    let mut surveys = Group::new("ibvigil-surveys", interval(config, Period::minutes(3)));
    sm::add(&mut fabrics, &mut nodes, config);
    sa::add(&mut fabrics, &mut nodes, &config.thresholds);
    annotations::add(&mut surveys);
    held_back::add_to_nodes(&mut nodes, &mut surveys, &config.thresholds);
    agents::add(&mut nodes, &mut surveys, &config.thresholds);
    ports::add(&mut nodes, &mut surveys, config);
    dashboards::add(&mut nodes, &mut surveys);

    // An alert with no rule of its own passes on the agents' finding.
    for name in Name::ALL.iter().copied() {
        if name.definition().witness != Witness::Audit
            && !fabrics.has_alert(name)
            && !nodes.has_alert(name)
        {
            pass_on(&mut fabrics, &mut nodes, name);
        }
    }

    let groups = [fabrics, surveys, nodes, history::group()];
    HEADER.to_owned() + &groups.map(|group| group.yaml(config)).concat()
}

/// What holds back a port's alert is recorded with the nodes' rules.
fn pass_on(fabrics: &mut Group, nodes: &mut Group, name: Name) {
    match name.definition().witness {
        Witness::PortOrLink => {
            nodes.alert(name).when(promql::finding(name)).when(promql::port_finding(name))
        }
        _ => fabrics.alert(name).when(promql::finding(name)),
    };
}

/// A lab's `poll.interval` speeds up the rules too.
fn interval(config: &Config, usual: Period) -> Duration {
    config.poll.every(usual).clamp(Duration::from_secs(1), *usual)
}
