//! The state directory, on a bad day and across releases.

use std::{fs, path::Path};

use ibvigil::store::Store;

use crate::{lab::*, paging_site::HARDWARE, support::*};

fn watching(fabric: &Fabric, state: &Path) -> AgentBuilder {
    Agent::on(fabric, "node0005").arg("--fabric").config(HARDWARE).flag("--path.state", state)
}

fn story(agent: &Agent) -> String {
    outcome(ibvigil().args(["status", "--since", "36500d", "--agent", &agent.address()])).0
}

#[track_caller]
fn assert_finds_a_dead_leaf(fabric: &Fabric, agent: &Agent) {
    fabric.unlink_all("leaf02");
    wait_until("the journal", PATIENCE, || story(agent).contains("switch leaf02 is gone"));
    wait_for("the dead leaf", PATIENCE, || agent.finding("IBSwitchDown"));
}

#[test]
fn a_compute_node_writes_nothing_and_a_quiet_fabric_little() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let (node, agent) = (
        Agent::on(&fabric, "node0009").eager(),
        Agent::on(&fabric, "node0005").arg("--fabric").eager(),
    );
    let learned = "learned the baseline: 6 switches, 16 host ports and 24 links";
    wait_until(learned, PATIENCE, || {
        agent.stderr().contains(learned) && story(&agent).contains("is master")
    });
    // SQLite's header counts the transactions.
    let writes = || fs::read(agent.state_dir().join("state.db")).unwrap()[27];
    agent.wait_for_rounds("fabric", 5);
    let before = writes();
    agent.wait_for_rounds("fabric", 20);
    assert!(writes() - before <= 1 && !node.state_dir().exists());
}

#[test]
fn a_kill_at_any_moment_leaves_the_baseline_and_the_journal_whole() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let state = temp_dir("state");
    let mut agent = watching(&fabric, state.path()).eager();
    assert_finds_a_dead_leaf(&fabric, &agent);
    wait_until("it to be stored", PATIENCE, || {
        // Through SQLite, as the file also holds what a kill would still roll back.
        let stored = Store::open(state.path()).unwrap().map(|it| it.open_findings().unwrap());
        stored.iter().flatten().any(|it| it.name.to_string() == "IBSwitchDown")
    });
    let first = agent.finding("IBSwitchDown").unwrap();
    for round in 0..12 {
        fabric.flap(
            &format!("node{:04}", 12 + round % 4),
            1,
            std::time::Duration::from_millis(7 * round),
        );
        agent.kill();
        agent.restart();
    }
    assert_eq!(wait_for("the dead leaf", PATIENCE, || agent.finding("IBSwitchDown")), first);
    assert_eq!(story(&agent).matches("  IBSwitchDown: ").count(), 1, "{}", story(&agent));
    assert_eq!(
        fs::read_dir(state.path())
            .unwrap()
            .filter(|it| format!("{it:?}").contains("damaged"))
            .count(),
        0
    );
}

#[test]
fn a_damaged_file_is_kept_aside_and_a_newer_one_untouched() {
    let fixture =
        fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/state-v1.db")).unwrap();
    let (mut newer, mut torn) = (fixture.clone(), fixture.clone());
    newer[63] = 2;
    torn[8192..].fill(0x55);
    for (bytes, said, works) in [
        (b"text".repeat(99), "damaged", true),
        (torn, "damaged", true),
        (newer, "format version 2", false),
    ] {
        let (fabric, state) = (Fabric::default(), temp_dir("state"));
        let _opensm = OpenSm::on(&fabric, "node0000").start();
        fs::write(state.path().join("state.db"), &bytes).unwrap();
        let agent = watching(&fabric, state.path()).eager();
        assert_finds_a_dead_leaf(&fabric, &agent);
        wait_for_source(&agent, "state", works);
        agent.wait_until_it_says(said);
        assert!(agent.get("/").1.contains(said));
        agent.terminate();
        let files: Vec<_> = fs::read_dir(state.path())
            .unwrap()
            .map(|it| fs::read(it.unwrap().path()).unwrap())
            .collect();
        assert!(files.contains(&bytes) && files.len() == 1 + usize::from(works));
    }
}

#[test]
fn with_no_room_or_no_directory_it_works_from_memory_and_stores_it_all_later() {
    let fabric = Fabric::default();
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    let dir = temp_dir("state");
    let state = write_file(dir.path(), "in-the-way", "").join("state");
    // A limit on a file's size fails a write as a full disk does.
    let small_files =
        ["sh", "-c", "trap '' XFSZ; exec prlimit --fsize=16384:unlimited \"$@\"", "sh"];
    let agent = watching(&fabric, &state).under(small_files).eager();
    wait_for_source(&agent, "state", false);
    assert_finds_a_dead_leaf(&fabric, &agent);
    fs::remove_file(state.parent().unwrap()).unwrap();
    wait_until("the second reason", PATIENCE, || {
        agent.stderr().matches("works from memory").count() == 2
    });
    stdout_of(std::process::Command::new("prlimit").args([
        "--fsize=unlimited",
        "--pid",
        &agent.pid().to_string(),
    ]));
    wait_for_source(&agent, "state", true);
    agent.kill();
    let agent = watching(&fabric, &state).eager();
    wait_for("the dead leaf", PATIENCE, || agent.finding("IBSwitchDown"));
    assert!(story(&agent).contains("switch leaf02 is gone"));
}

#[test]
fn a_file_of_the_first_format_opens_whole() {
    let (fabric, state) = (Fabric::default(), temp_dir("state"));
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    fs::copy(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/state-v1.db"),
        state.path().join("state.db"),
    )
    .unwrap();
    let store = Store::open(state.path()).unwrap().unwrap();
    let journal = store.journal(jiff::Timestamp::MIN, 100).unwrap();
    assert!(journal.entries.iter().any(|it| it.text.contains("maintenance of node[0001-0002]")));
    assert_eq!(
        (store.last_errors("default").unwrap().len(), store.retirements().unwrap().len()),
        (1, 1)
    );
    let start = store.open_findings().unwrap()[0].start;

    fabric.unlink_all("leaf02");
    fabric.unlink("leaf03", 5);
    let agent = watching(&fabric, state.path()).eager();
    let dead = wait_for("the dead leaf", PATIENCE, || agent.finding("IBSwitchDown"));
    assert_eq!(dead["start"], format!("{start:.0}"));
    assert!(story(&agent).contains("MAINTENANCE of node[0001-0002]"));
    // That link was forgotten while the agent was stopped.
    agent.wait_for_rounds("fabric", 30);
    assert_eq!(agent.finding("IBLinkDown"), None);
}
