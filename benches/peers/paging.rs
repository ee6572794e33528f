//! From a fault to the webhook, with every setting as it ships.

use std::time::{Duration, Instant};

use crate::{fabric::*, lab::*, measure::*};

/// As in the guides to installing.
const SCRAPE_INTERVAL: u64 = 30;

/// An Alertmanager with the shipped routes and their waits.
fn pager() -> (Alertmanager, Webhook) {
    let webhook = Webhook::start();
    let shipped = read_text(&checkout().join("alerts/alertmanager.yml"));
    (Alertmanager::start(&shipped.replace("https://alerts.example.org/", &webhook.url())), webhook)
}

fn measure(how: &str, kill: fn(&Fabric, &str)) {
    const DEAD: &str = "leaf11-05";
    let fabric = Fabric::start(selene());
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let [pushed, relayed] = [pager(), pager()];
    let agent = Agent::beside(&opensm).arg("--fabric").flag("--alertmanager.url", pushed.0.url());
    let agent = agent.start();
    wait_until_ready(&agent);
    let prometheus = Prometheus::builder()
        .target(agent.address())
        .scrape_setting("scrape_interval", format!("{SCRAPE_INTERVAL}s").into())
        .rule_file(checkout().join("alerts/ibvigil.rules.yml"))
        .alertmanager(relayed.0.address())
        .start();
    // A scrape has just been taken, so the wait for the next is nearly the longest there is.
    let scraped = || Some(prometheus.query("timestamp(up == 1)").first()?.value);
    wait_for("the first scrape", LONG_WAIT, || {
        std::thread::sleep(secs(1) / 4);
        scraped()
    });
    let died = Instant::now();
    kill(&fabric, DEAD);
    for (path, (_, webhook), most) in
        [("pushed", &pushed, 30.0), ("through Prometheus", &relayed, 60.0)]
    {
        let page = webhook.wait_for("IBSwitchDown", "firing", LONG_WAIT);
        assert!(page.receiver == "pager" && page.annotations["culprit"].contains(DEAD), "{page:?}");
        let work = format!("One of 666 switches {how}, to the webhook, {path}");
        state_within(&work, "s", (page.arrived - died).as_secs_f64(), most);
    }
}

pub fn storm() {
    const SWEEPS_OF_A_STORM: usize = 8;
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let (alertmanager, webhook) = pager();
    let agent = Agent::beside(&opensm).flag("--alertmanager.url", alertmanager.url()).start();
    agent.wait_until_ready();
    let _flapping = fabric.keep_flapping(&[("leaf02", 5)], Duration::from_millis(700));
    // The first sweep is the start's.
    let sweeps = || opensm.log().matches("SUBNET UP").count();
    wait_until("a storm", LONG_WAIT, || sweeps() > SWEEPS_OF_A_STORM);
    let logged = Instant::now();
    let page = webhook.wait_for("IBSweepStorm", "firing", LONG_WAIT);
    let work = "A sweep storm, from the log to the webhook, pushed";
    state_within(work, "s", (page.arrived - logged).as_secs_f64(), 10.0);
}

pub fn switch_death() {
    measure("loses power", Fabric::unlink_all);
    measure("hangs", Fabric::kill_switch);
}
