//! Input far past the limits of `docs/limits.md`, under a cap on memory.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
};

use flate2::{Compression, write::GzEncoder};
use serde_json::Value;

use crate::{lab::*, support::*};

/// Heap and stacks. Unlike address space, this leaves out what the allocator only reserves.
const CAPPED: [&str; 2] = ["prlimit", "--data=134217728"];
const GIGABYTE: u64 = 1 << 30;

fn analyze(log: &Path) -> (Value, i32) {
    let mut command = ibvigil();
    command.args(["analyze", "--format", "json"]).arg(log);
    let output = wrapped(&[&["timeout", "600"], &CAPPED[..]].concat(), &command).output().unwrap();
    let report = serde_json::from_slice(&output.stdout);
    (report.unwrap_or_else(|_| panic!("{output:?}")), output.status.code().unwrap())
}

#[test]
fn a_line_of_a_gigabyte_costs_the_agent_no_record() {
    let log = Log::empty();
    let agent = Agent::outside().under(CAPPED).flag("--opensm.log", &log.path).eager();
    log.fail_to_send(1);
    append(&log.path, &"x".repeat(100_000));
    File::options().write(true).open(&log.path).unwrap().set_len(GIGABYTE).unwrap();
    append(&log.path, "\n");
    log.fail_to_send(2);
    wait_until("the records after it", 10 * PATIENCE, || {
        agent.metrics().sum("opensm_send_failures_total", &[]) == 3.0
    });
    wait_for_sum(&agent, "opensm_log_oversized_total", &[], 1.0);
}

#[test]
fn analyze_gives_up_on_a_line_of_a_gigabyte_and_keeps_what_came_before() {
    let log = Log::empty();
    fs::remove_file(&log.path).unwrap();
    nix::unistd::mkfifo(&log.path, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let path = log.path.clone();
    let writer = std::thread::spawn(move || {
        let (mut pipe, megabyte) = (File::create(path)?, vec![b'x'; 1 << 20]);
        pipe.write_all(record(0x01, SEND_FAILURE).repeat(2).as_bytes())?;
        (0..GIGABYTE >> 20).try_for_each(|_| pipe.write_all(&megabyte))
    });
    let (report, code) = analyze(&log.path);
    assert_eq!((&report["send_failures"], &report["oversized_lines"]), (&2.into(), &1.into()));
    assert!(code == 1 && report["files"].to_string().contains("longer than 64 MiB"), "{report}");
    assert!(writer.join().unwrap().is_err(), "all of it was read");
}

#[test]
fn analyze_gives_up_on_a_gzip_of_ten_gigabytes_of_zeros() {
    let mut member = GzEncoder::new(Vec::new(), Compression::best());
    member.write_all(&vec![0; 1 << 20]).unwrap();
    let log = Log::empty();
    fs::write(&log.path, member.finish().unwrap().repeat(10 << 10)).unwrap();
    let (report, code) = analyze(&log.path);
    assert!(code == 3 && report["files"].to_string().contains("longer than 64 MiB"), "{report}");
}

#[test]
fn a_million_guids_are_counted_but_not_kept() {
    const EACH: u64 = 333_334;
    let log = Log::empty();
    let agent = Agent::outside().under(CAPPED).flag("--opensm.log", &log.path).eager();
    let mut file = BufWriter::new(File::options().append(true).open(&log.path).unwrap());
    for number in 0..EACH {
        file.write_all(stranger_records("Mar 01 12:00:00 000000", number).as_bytes()).unwrap();
    }
    file.flush().unwrap();

    let (report, _) = analyze(&log.path);
    assert_eq!((&report["sa_requests"], &report["errors"]["1B11"]), (&EACH.into(), &EACH.into()));
    assert!(report.to_string().len() < 100_000);
    wait_until("every record", 10 * PATIENCE, || {
        agent.metrics().sum("opensm_log_records_total", &[]) == (3 * EACH) as f64
    });
    let metrics = agent.metrics();
    assert_eq!(metrics.sum("opensm_multicast_join_rejects_total", &[]), EACH as f64);
    assert_eq!(metrics.sum("opensm_sa_requests_total", &[]), EACH as f64);
    assert!(metrics.all.len() < 300 && agent.get("/").1.len() < 100_000);
}

#[test]
fn past_the_most_logs_the_rest_are_left_and_that_is_said() {
    let logs = temp_dir("logs");
    (0..40).for_each(|number| drop(write_file(logs.path(), &format!("{number}.log"), "")));
    let agent = Agent::outside().flag("--opensm.log", logs.path().join("*.log")).eager();
    assert_eq!(agent.metrics().series("opensm_log_records_total").len(), 32);
    agent.wait_until_it_says("more than 32 files match");
}

#[test]
fn an_endless_name_map_is_refused() {
    let mut command = ibvigil();
    command.args(["analyze", "--node-name-map", "/dev/zero", "/dev/null"]);
    let (said, code) = outcome(&mut wrapped(&["prlimit", "--data=268435456"], &command));
    assert!(code != 0 && said.contains("/dev/zero is larger than 64 MiB"), "{said}");
}
