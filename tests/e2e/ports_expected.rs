//! Expected ports that vanish for a while, or cannot be read.

use std::{fs, path::Path};

use nix::{sys::stat::Mode, unistd::mkfifo};

use crate::{lab::*, support::*};

fn hung_port(root: &Path, device: &str) {
    fake_port(root, device, &[]);
    let state = root.join(format!("class/infiniband/{device}/ports/1/state"));
    fs::remove_file(&state).unwrap();
    mkfifo(&state, Mode::S_IRWXU).unwrap();
}

fn expecting(ports: u32, duration: &str, root: &Path) -> Agent {
    let config =
        format!("expect.active_ports = {ports}\nthresholds.port_down.duration = '{duration}'");
    let agent = Agent::outside().flag("--path.sysfs", root).flag("--poll.interval", "50ms");
    agent.config(&config).start()
}

#[test]
fn a_reload_of_the_driver_is_no_finding_and_a_device_that_stays_away_is() {
    let sysfs = temp_dir("sysfs");
    let (root, device) = (sysfs.path(), sysfs.path().join("class/infiniband/mlx5_0"));
    fake_port(root, "mlx5_0", &[]);
    let agent = expecting(1, "5s", root);
    // The time that a port gets after the agent's start must be over.
    agent.wait_for_rounds("port", 101);
    fs::rename(&device, root.join("unloaded")).unwrap();
    agent.wait_until_it_says("mlx5_0:1 is gone");
    fake_port(root, "mlx5_0", &[("state", "1: DOWN"), ("phys_state", "2: Polling")]);
    wait_for_sum(&agent, "infiniband_port_state_id", &[], 1.0);
    agent.wait_for_rounds("port", 3);
    fs::rename(write_file(root, "state", "4: ACTIVE\n"), device.join("ports/1/state")).unwrap();
    wait_for_sum(&agent, "infiniband_port_state_id", &[], 4.0);
    assert!(!agent.stderr().contains("IBPortDown"), "{}", agent.stderr());

    fs::rename(&device, root.join("removed")).unwrap();
    let finding = wait_for("IBPortDown", PATIENCE, || agent.finding("IBPortDown"));
    assert_eq!(finding["summary"], "0 of 1 expected ports are active");
}

#[test]
fn a_port_that_hangs_is_not_missing() {
    let sysfs = temp_dir("sysfs");
    fake_port(sysfs.path(), "mlx5_0", &[]);
    hung_port(sysfs.path(), "mlx5_1");
    let [enough, short] = [2, 3].map(|ports| expecting(ports, "100ms", sysfs.path()));
    short.wait_until_it_says("at most 2 of 3 expected ports are active");
    enough.wait_for_rounds("port", 10);
    assert!(!enough.stderr().contains("IBPortDown"), "{}", enough.stderr());
}

#[test]
fn check_reports_the_port_that_is_down_beside_one_that_hangs() {
    let sysfs = temp_dir("sysfs");
    fake_port(sysfs.path(), "mlx5_0", &[("state", "1: DOWN"), ("phys_state", "2: Polling")]);
    hung_port(sysfs.path(), "mlx5_1");
    let mut check = ibvigil();
    check.args(["check", "--expect.ports", "mlx5_0:1,mlx5_1:1", "--path.sysfs"]).arg(sysfs.path());
    let (said, code) = outcome(&mut check);
    assert!(code == 1 && said.contains("mlx5_0:1 is expected but is down"), "{said}");
    assert!(said.contains("mlx5_1:1 has not returned"), "{said}");
    assert_eq!(said.matches("IBPortDown").count(), 1, "{said}");
}
