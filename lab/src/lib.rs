//! Real OpenSM on a simulated fabric, with the agent and the servers around it. See `docs/lab.md`.

mod agent;
mod alertmanager;
mod browser;
mod chain;
mod chromium;
mod fabric;
mod failure;
mod faults;
mod http;
mod metrics;
mod node;
mod opensm;
mod process;
mod programs;
mod prometheus;
mod relay;
mod slurm;
mod strangers;
mod topology;
mod traffic;
mod vm;
mod wait;
mod webhook;

pub use agent::{Agent, AgentBuilder, ibvigil};
pub use alertmanager::{Alertmanager, amtool};
pub use browser::Browser;
pub use chain::Pager;
pub use chromium::Chromium;
pub use fabric::Fabric;
pub use faults::Flapping;
pub use http::{free_port, http_client, http_get};
pub use metrics::{Metrics, Series};
pub use nix::{errno::Errno, sys::signal::Signal};
pub use node::GpuNode;
pub use opensm::{OpenSm, OpenSmBuilder};
pub use process::{Process, read_text, stdout_of, temp_dir, write_file};
pub use programs::{built, checkout, command, faketime, program, wrapped};
pub use prometheus::{Prometheus, PrometheusBuilder, promtool, rules_for};
pub use relay::{
    BitErrors, Chip, Fan, Fields, Grh, Mad, Module, Nvidia, PhyCounts, PhyPort, Relay, Rule,
    Selection, register_name,
};
pub use slurm::Slurm;
pub use strangers::stranger_records;
pub use topology::{Node, Topology, back_to_back, fat_tree, selene, torus};
pub use traffic::SaTraffic;
pub use vm::{Guest, Vm};
pub use wait::{PATIENCE, secs, wait_for, wait_until};
pub use webhook::{Delivery, Webhook};
