use std::{
    fs,
    process::{Command, Stdio},
    time::Instant,
};

use crate::lab::read_text;

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The medians of ours and the peer's. They take turns, so that a slow spell of the machine does
/// not fall on one of the two alone.
pub fn in_turns(turns: usize, ours: impl Fn() -> f64, theirs: impl Fn() -> f64) -> [f64; 2] {
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..turns).map(|_| (ours(), theirs())).unzip();
    [ours, theirs].map(median)
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// Output goes to a pipe: `grep` stops at the first match when it sees `/dev/null`.
pub fn run(command: &mut Command, exit_code: i32) -> f64 {
    seconds(|| {
        let output = command.stderr(Stdio::null()).output().expect("it starts");
        assert_eq!(output.status.code(), Some(exit_code), "{command:?}");
    })
}

fn status_field(status: &str, field: &str) -> Option<f64> {
    status
        .lines()
        .find_map(|line| line.strip_prefix(field))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

/// `field` is `VmRSS:` for now, or `VmHWM:` for the peak. Nothing once the process has ended.
pub fn mebibytes(pid: u32, field: &str) -> Option<f64> {
    Some(status_field(&fs::read_to_string(format!("/proc/{pid}/status")).ok()?, field)? / 1024.0)
}

fn over_threads(pid: u32, file: &str, value: impl Fn(&str) -> Option<f64>) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("it runs").flatten();
    threads.map(|thread| value(&read_text(&thread.path().join(file))).expect("a number")).sum()
}

pub fn cpu_seconds(pid: u32) -> f64 {
    over_threads(pid, "schedstat", |text| text.split(' ').next()?.parse().ok()) / 1e9
}

pub fn wakeups(pid: u32) -> f64 {
    over_threads(pid, "status", |text| status_field(text, "voluntary_ctxt_switches:"))
}

fn figure(value: f64) -> String {
    let decimals = (2.0 - value.max(1e-3).log10().floor()).max(0.0) as usize;
    format!("{value:.decimals$}")
}

/// The ratio is the peer's figure over ours.
pub fn compare(work: &str, unit: &str, ours: f64, peer: &str, theirs: f64) {
    println!("{} |", compared(work, unit, ours, peer, theirs));
}

/// The same, with the least ratio that must be reached.
pub fn compare_for(work: &str, unit: &str, ours: f64, (peer, theirs): (&str, f64), least: f64) {
    let verdict = verdict(theirs / ours >= least);
    println!("{} {}, {verdict} |", compared(work, unit, ours, peer, theirs), figure(least));
}

fn compared(work: &str, unit: &str, ours: f64, peer: &str, theirs: f64) -> String {
    let [ours, ratio, theirs] = [ours, theirs / ours, theirs].map(figure);
    format!("| {work} | {ours} {unit} | {peer}: {theirs} {unit} | {ratio} |")
}

pub fn state(work: &str, unit: &str, ours: f64) {
    println!("| {work} | {} {unit} | | | |", figure(ours));
}

/// The same, with the most that it may be.
pub fn state_within(work: &str, unit: &str, ours: f64, most: f64) {
    println!("| {work} | {} {unit} | | | {most} {unit}, {} |", figure(ours), verdict(ours <= most));
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
