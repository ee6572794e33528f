//! What several test modules need beside the lab.

use std::{fs, io::Write, path::Path, process::Command};

use crate::lab::*;

pub trait Eager {
    /// Starts an agent that polls five times a second, and waits until it is ready.
    fn eager(self) -> Agent;
}

impl Eager for AgentBuilder {
    fn eager(self) -> Agent {
        let agent = self.flag("--poll.interval", "200ms").start();
        agent.wait_until_ready();
        agent
    }
}

/// Waits until the sum of the matching series, of which there must be one, is `expected`.
#[track_caller]
pub fn wait_for_sum(agent: &Agent, name: &str, labels: &[(&str, &str)], expected: f64) {
    let deadline = std::time::Instant::now() + PATIENCE;
    loop {
        let metrics = agent.metrics();
        let sum = (!metrics.matching(name, labels).is_empty()).then(|| metrics.sum(name, labels));
        if sum == Some(expected) {
            return;
        }
        assert!(
            std::time::Instant::now() < deadline,
            "{name}{labels:?} is {sum:?}, not {expected}"
        );
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}

pub fn append(path: &Path, text: &str) {
    let mut file = fs::OpenOptions::new().create(true).append(true).open(path).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

/// A record stamped `seconds_ago`, in a zone `hours` east of UTC.
pub fn record_in_zone(hours: i8, seconds_ago: i64, level: u8, message: &str) -> String {
    let at = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds_ago);
    let local = jiff::tz::Offset::constant(hours).to_datetime(at);
    format!("{} [5A8006C0] {level:#04x} -> {message}\n", local.strftime("%b %d %H:%M:%S %6f"))
}

pub fn record(level: u8, message: &str) -> String {
    record_in_zone(0, 0, level, message)
}

pub const SEND_FAILURE: &str = "osm_vendor_send: ERR 5430: Send p_madw = 0x7f00aa001100 of size 120, \
    Class 0x3, Method 0x81, Attr 0x35, TID 0x1234, port_idx 0 failed -5 (Invalid argument)";

/// The number of matching lines, by `grep`.
pub fn grep_count(pattern: &str, file: &Path) -> f64 {
    let output = Command::new("grep").args(["-cE", pattern]).arg(file).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
}

/// The number that follows `label`.
pub fn number_after(text: &str, label: &str) -> f64 {
    text.split_once(label).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// Standard output and error together, and the exit code.
pub fn outcome(command: &mut Command) -> (String, i32) {
    let output = command.output().unwrap();
    let text = [output.stdout, output.stderr].concat();
    (String::from_utf8(text).unwrap(), output.status.code().expect("no signal"))
}

pub fn assert_promtool_accepts(agent: &Agent) {
    let metrics = write_file(agent.dir(), "metrics.txt", &agent.get("/metrics").1);
    let (said, code) =
        outcome(promtool().args(["check", "metrics"]).stdin(fs::File::open(metrics).unwrap()));
    assert_eq!((said.as_str(), code), ("", 0));
}

/// Fails if a generated file is out of date, or rewrites it when `UPDATE` is set.
#[track_caller]
pub fn assert_current(relative: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(relative);
    if std::env::var_os("UPDATE").is_some() {
        fs::write(&path, generated).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == generated,
        "{relative} is out of date: run UPDATE=1 make test"
    );
}

/// A port's directory in a made-up sysfs under `root`.
pub fn fake_port(root: &Path, device: &str, files: &[(&str, &str)]) {
    let usual = [
        ("state", "4: ACTIVE"),
        ("phys_state", "5: LinkUp"),
        ("rate", "200 Gb/sec (4X HDR)"),
        ("lid", "0x11"),
        ("link_layer", "InfiniBand"),
        ("gids/0", "fe80:0000:0000:0000:0002:c903:0000:0041"),
        ("counters/port_xmit_data", "1000"),
        ("counters/symbol_error", "0"),
        ("../../fw_ver", "20.31.1014"),
    ];
    // Built aside and moved in, as the kernel's appear whole.
    let staged = temp_dir("device");
    let port = staged.path().join("device/ports/1");
    for (file, text) in usual.iter().chain(files) {
        fs::create_dir_all(port.join(file).parent().unwrap()).unwrap();
        fs::write(port.join(file), format!("{text}\n")).unwrap();
    }
    fs::create_dir_all(root.join("class/infiniband")).unwrap();
    fs::rename(staged.path().join("device"), root.join("class/infiniband").join(device)).unwrap();
}

/// An empty log in a directory of its own.
pub struct Log {
    pub path: std::path::PathBuf,
    pub dir: tempfile::TempDir,
}

impl Log {
    pub fn empty() -> Self {
        let dir = temp_dir("logs");
        Self { path: write_file(dir.path(), "opensm.log", ""), dir }
    }

    pub fn fail_to_send(&self, times: usize) {
        append(&self.path, &record(0x01, SEND_FAILURE).repeat(times));
    }
}

#[track_caller]
pub fn wait_for_send_failures(agent: &Agent, expected: u32) {
    wait_for_sum(agent, "opensm_send_failures_total", &[], expected.into());
}

#[track_caller]
pub fn wait_for_source(agent: &Agent, source: &str, works: bool) {
    wait_for_sum(agent, "ibvigil_source_up", &[("source", source)], u8::from(works).into());
}
