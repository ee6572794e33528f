use std::{path::Path, time::Duration};

use crate::{lab::*, support::*};

/// The page as Chromium has it. With `SCREENSHOTS` set to a directory, also as a picture there.
fn rendered(agent: &Agent, name: &str) -> String {
    let browser = Chromium::url(&agent.url("/")).window(1200, 1300);
    if let Some(directory) = std::env::var_os("SCREENSHOTS") {
        browser.screenshot(&Path::new(&directory).join(format!("{name}.png")));
    }
    browser.dom()
}

#[test]
fn the_page_shows_health_and_then_a_storm_first() {
    let fabric = Fabric::default();
    let settings = "sweep_interval 1";
    let opensm = OpenSm::on(&fabric, "node0000")
        .config(settings)
        .per_module_logging("osm_sa_path_record.c 0x08")
        .start();
    let map = format!("{:#x} \"<img src=x>spine\"\n", fabric.node("spine00").guid);
    let agent = Agent::beside(&opensm)
        .flag("--node-name-map", write_file(opensm.dir(), "names", &map))
        .eager();
    let healthy = rendered(&agent, "healthy");
    for text in ["No active finding", "node0000 mlx5_0", "10 Gb/s (4X SDR)", "Mount tracefs"] {
        assert!(healthy.contains(text), "no {text} in {healthy}");
    }
    assert!(
        !healthy.contains("<script") && !healthy.contains("http:") && !healthy.contains("<article")
    );

    let _traffic = fabric.sa_traffic("node0007", &["--rate", "50"]);
    let _flapping = fabric.keep_flapping(&[("leaf02", 5)], Duration::from_millis(300));
    wait_for("a storm", PATIENCE, || agent.finding("IBSweepStorm"));
    let storm = rendered(&agent, "storm");
    let order = [
        "IBSweepStorm",
        "&lt;img src=x&gt;spine",
        "leaf02 (",
        "Subnet manager",
        "<rect class=\"change\"",
        "node0007 mlx5_0",
        ">Ports<",
        ">Sources<",
    ];
    let places =
        order.map(|text| storm.find(text).unwrap_or_else(|| panic!("no {text} in {storm}")));
    assert!(places.is_sorted() && !storm.contains("<img"), "{places:?}");
}
