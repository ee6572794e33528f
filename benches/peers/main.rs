//! `make bench`: ibvigil beside its peers, in one run. docs/performance.md has the method.

use ibvigil_lab as lab;

mod fabric;
mod journal;
mod log;
mod measure;
mod node;
mod paging;
mod refresh;
mod remote_write;
mod rules;
mod selene;

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let groups: [(&str, fn()); 13] = [
        ("log", log::usual),
        ("node", node::scrapes),
        ("idle", node::idle),
        ("fabric", fabric::usual),
        ("export", selene::export),
        ("growth", refresh::growth),
        ("delay", refresh::under_delay),
        ("switch-death", paging::switch_death),
        ("storm", paging::storm),
        ("journal", journal::questions),
        ("rules", rules::cost),
        ("large-log", log::large),
        ("large-fabric", fabric::large),
    ];
    println!("| Work | ibvigil | Peer | Ratio | Target |\n|---|---|---|---|---|");
    for (name, run) in groups {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            run();
        }
    }
}
