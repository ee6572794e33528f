//! Reading logs, beside mtail and grep.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use crate::{lab::*, measure::*};

const LINES: u64 = 1_000_000;
const LONG_WAIT: Duration = Duration::from_mins(10);

/// What an operator would write to get the main counts.
const MTAIL_PROGRAM: &str = r"counter errors by code
counter send_failures by class, attribute
counter sweeps
counter traps by number
counter timeouts
/ERR (?P<code>[0-9A-Z]{4}):/ {
  errors[$code]++
}
/ERR 5430: .* Class (?P<class>0x[0-9A-Fa-f]+), .* Attr (?P<attribute>0x[0-9A-Fa-f]+)/ {
  send_failures[$class][$attribute]++
}
/SUBNET UP/ {
  sweeps++
}
/Received Generic Notice .* num:(?P<number>\d+)/ {
  traps[$number]++
}
/ERR 3113: / {
  timeouts++
}
";

/// A level and a message for each line of a log.
type Script = fn(u64) -> (u8, String);

fn storm(line: u64) -> (u8, String) {
    let message = match line % 2 {
        0 => format!(
            "osm_vendor_send: ERR 5430: Send p_madw = 0x7f20{line:08x} of size 120, Class 0x3, Method 0x81, \
             Attr 0x35, TID 0x3{line:08x}, port_idx 0 failed -5 (Invalid argument)"
        ),
        _ => "osm_sa_send: ERR 4C04: osm_vendor_send failed, status = IB_UNKNOWN_ERROR".into(),
    };
    (1, message)
}

/// Flapping links, rebooting hosts, timeouts, rejected joins and requests, among 2,048 hosts.
fn mixed(line: u64) -> (u8, String) {
    let (switch, host) = (line / 16 % 96 + 1, line / 16 % 2048 + 0x0002_c903_0000_0000);
    let route = format!("0,1,{},{}", switch % 32 + 1, host % 32 + 1);
    match line % 16 {
        0 => (1, format!("log_trap_info: Received Generic Notice type:1 num:128 (Link state change) Producer:2 (Switch) from LID:{switch} TID:0x{line:016x}")),
        1 => (2, format!("SM class trap 128: Directed Path Dump of 3 hop path: Path = {route}")),
        2 => (2, format!("log_notice: Reporting Urgent Notice \"Link state change\" from switch LID {switch}, GUID {switch:#018x}")),
        3 => (1, format!("log_send_error: ERR 5411: DR SMP Send completed with error (IB_TIMEOUT) -- dropping\n\t\t\tMethod 0x1, Attr 0x11, TID {line:#x}")),
        4 => (1, format!("Received SMP on a 3 hop path: Initial path = {route}, Return path  = 0,0,0,0")),
        5 => (1, format!("sm_mad_ctrl_send_err_cb: ERR 3113: MAD completed in error (IB_TIMEOUT): SubnGet(NodeInfo), attr_mod 0x0, TID {line:#x}")),
        6 => (1, "sm_mad_ctrl_send_err_cb: ERR 3120: Timeout while getting attribute 0x11 (NodeInfo); Possible mis-set mkey?".into()),
        7 => (2, format!("drop_mgr_remove_port: Removed port with GUID:{host:#018x} LID range [9, 9] of node:node{} mlx5_0", host % 2048)),
        8 => (2, "osm_ucast_mgr_process: minhop tables configured on all switches".into()),
        9 => (2, "SUBNET UP".into()),
        10 => (1, format!("mcmr_rcv_join_mgrp: ERR 1B11: Port {host:#018x} (node{} mlx5_0) failed to join non-existing multicast group with MGID ff12:601b:ffff::16, insufficient components specified for implicit create (comp_mask 0x10083)", host % 2048)),
        11..=13 => (8, format!("osm_pr_rcv_process: Requester port GUID {host:#x}")),
        _ => storm(line),
    }
}

/// A thousand records a second.
fn write_log(dir: &Path, script: Script, records: u64) -> io::Result<PathBuf> {
    let path = dir.join("source.log");
    let mut file = BufWriter::new(File::create(&path)?);
    for line in 0..records {
        let ((level, message), second) = (script(line), line / 1000);
        let clock = format!(
            "{:02}:{:02}:{:02} {:06}",
            second / 3600,
            second / 60 % 60,
            second % 60,
            line % 1000 * 1000
        );
        writeln!(file, "Sep 21 {clock} [A060B6C0] {level:#04x} -> {message}")?;
    }
    file.into_inner()?.sync_all()?;
    Ok(path)
}

fn analyze(log: &Path) -> Command {
    let mut command = Command::new(built("ibvigil"));
    command.args(["analyze", "--format", "json"]).arg(log);
    command
}

fn mtail(dir: &Path, log: &Path) -> Command {
    let mut mtail = command(program("mtail", "peers"));
    let program = write_file(dir, "opensm.mtail", MTAIL_PROGRAM);
    mtail.arg("-progs").arg(program).arg("-logs").arg(log).arg("-log_dir").arg(dir);
    mtail.args(["-address", "127.0.0.1"]);
    mtail
}

/// From the first byte appended until `done`.
fn append_and_wait(source: &Path, live: &Path, done: impl Fn() -> bool) -> f64 {
    seconds(|| {
        let mut live = OpenOptions::new().append(true).open(live).expect("the log");
        io::copy(&mut File::open(source).expect("the source"), &mut live)
            .expect("room on the disk");
        let deadline = std::time::Instant::now() + LONG_WAIT;
        while !done() {
            assert!(std::time::Instant::now() < deadline, "the log was not read");
            std::thread::sleep(Duration::from_millis(10));
        }
    })
}

/// The time and the peak memory. The last record is left out of the wait: the agent holds it for
/// 0.1 s in case more of its lines follow.
fn follow(dir: &Path, source: &Path, records: u64) -> (f64, f64) {
    let live = write_file(dir, "live.log", "");
    let agent = Agent::outside().flag("--opensm.log", &live).start();
    agent.wait_until_ready();
    let read = || agent.metrics().sum("opensm_log_records_total", &[]);
    let time = append_and_wait(source, &live, || read() + 1.0 >= records as f64);
    fs::remove_file(live).expect("our own file");
    (time, mebibytes(agent.pid(), "VmHWM:").expect("it runs"))
}

fn mtail_follow(dir: &Path, source: &Path) -> f64 {
    let (live, port) = (write_file(dir, "live.log", ""), free_port());
    let mut command = mtail(dir, &live);
    command.args(["-port", &port.to_string()]);
    let mtail = Process::spawn("mtail", command, &dir.join("mtail.txt"));
    let metrics = || {
        http_get(&format!("http://127.0.0.1:{port}/metrics")).map(|(_, body)| Metrics::parse(&body))
    };
    wait_until("mtail", PATIENCE, || metrics().is_ok());
    wait_until("mtail to open the log", PATIENCE, || {
        let open = fs::read_dir(format!("/proc/{}/fd", mtail.pid())).expect("it runs").flatten();
        open.filter_map(|fd| fs::read_link(fd.path()).ok()).any(|file| file.ends_with("live.log"))
    });
    append_and_wait(source, &live, || {
        metrics().is_ok_and(|it| it.sum("errors", &[]) >= LINES as f64)
    })
}

pub fn usual() {
    let dir = temp_dir("bench");
    for (name, script) in [("storm", storm as Script), ("mixed log", mixed)] {
        let log = write_log(dir.path(), script, LINES).expect("room on the disk");
        let work = format!(
            "a {name} of 1,000,000 records, {} MB",
            log.metadata().expect("the log").len() / 1_000_000
        );
        let [ours, theirs] = in_turns(
            5,
            || median((0..5).map(|_| run(&mut analyze(&log), 2))),
            || run(mtail(dir.path(), &log).arg("-one_shot"), 0),
        );
        compare(&format!("`analyze` {work}"), "s", ours, "mtail", theirs);
        if name == "storm" {
            let grep = median(
                (0..5).map(|_| run(Command::new("grep").args(["-c", "ERR 5430"]).arg(&log), 0)),
            );
            compare("The same", "s", ours, "`grep -c`", grep);
            let ours = median((0..3).map(|_| follow(dir.path(), &log, LINES).0));
            compare("The same, followed live", "s", ours, "mtail", mtail_follow(dir.path(), &log));
        }
    }
}

pub fn large() {
    let dir = temp_dir("bench");
    for records in [LINES, 10 * LINES] {
        let log = write_log(dir.path(), storm, records).expect("room on the disk");
        let size = format!("{} MB", log.metadata().expect("the log").len() / 1_000_000);
        let mut peak = 0.0;
        let time = seconds(|| {
            let mut child = analyze(&log).stdout(Stdio::null()).spawn().expect("it starts");
            while let Some(mebibytes) = mebibytes(child.id(), "VmHWM:") {
                peak = mebibytes;
                std::thread::sleep(Duration::from_millis(5));
            }
            assert_eq!(child.wait().expect("our child").code(), Some(2));
        });
        for (how, (time, peak)) in
            [("`analyze`", (time, peak)), ("Following", follow(dir.path(), &log, records))]
        {
            state(&format!("{how} a storm of {size}"), "s", time);
            state("Its peak memory", "MiB", peak);
        }
    }
}
