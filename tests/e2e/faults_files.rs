//! Files that cannot be read, watched or even looked for. Each fault is made in a user namespace of
//! the agent's own, so it needs no root and touches nothing else.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use nix::{sys::stat::Mode, unistd::mkfifo};

use crate::{lab::*, support::*};

/// Runs `script` as the root of new user and mount namespaces, and then the agent.
fn in_namespaces(script: &str) -> [String; 6] {
    ["unshare", "-Urm", "sh", "-ec", &format!("{script}\nexec \"$@\""), "sh"].map(String::from)
}

#[test]
fn a_log_that_is_rotated_to_an_unreadable_one_is_caught_up_with() {
    let log = Log::empty();
    // With no user mapped, even root is held to a file's permissions.
    let agent = Agent::outside().under(["unshare", "-U"]).flag("--opensm.log", &log.path).eager();
    log.fail_to_send(2);
    wait_for_send_failures(&agent, 2);

    let locked = write_file(log.dir.path(), "new", &record(0x01, SEND_FAILURE).repeat(3));
    fs::set_permissions(&locked, Permissions::from_mode(0o200)).unwrap();
    log.fail_to_send(1);
    fs::rename(locked, &log.path).unwrap();
    wait_for_source(&agent, "log", false);
    agent.wait_until_it_says("Give the agent read access");
    log.fail_to_send(4);
    wait_for_send_failures(&agent, 3);

    fs::set_permissions(&log.path, Permissions::from_mode(0o600)).unwrap();
    wait_for_source(&agent, "log", true);
    wait_for_send_failures(&agent, 10);
}

#[test]
fn with_no_inotify_watch_or_instance_left_the_log_is_polled() {
    for limit in ["max_inotify_watches", "max_inotify_instances"] {
        let log = Log::empty();
        let agent = Agent::outside()
            .under(in_namespaces(&format!("echo 0 >/proc/sys/user/{limit}")))
            .flag("--opensm.log", &log.path)
            .eager();
        log.fail_to_send(2);
        wait_for_send_failures(&agent, 2);
        fs::rename(&log.path, log.path.with_extension("log.1")).unwrap();
        log.fail_to_send(3);
        wait_for_send_failures(&agent, 5);
        wait_for_source(&agent, "log", true);
        let descriptors = fs::read_dir(format!("/proc/{}/fdinfo", agent.pid())).unwrap();
        assert!(descriptors.flatten().all(|it| !read_text(&it.path()).contains("inotify wd")));
    }
}

/// Ends the read of a pipe that stands in for a file, and leaves the file.
fn unblock(pipe: &Path, text: &str) {
    let _writer = fs::File::options().read(true).write(true).open(pipe).unwrap();
    fs::rename(write_file(pipe.parent().unwrap(), "plain", text), pipe).unwrap();
}

#[test]
fn a_hung_mount_procfs_and_device_stall_only_themselves_and_recover() {
    let (root, logs) = (temp_dir("root"), temp_dir("logs"));
    let [sysfs, procfs, mount] = ["sys", "proc", "mount"].map(|name| root.path().join(name));
    fake_port(&sysfs, "hung", &[]);
    fake_port(&sysfs, "hung_at_once", &[]);
    let first_state = sysfs.join("class/infiniband/hung_at_once/ports/1/state");
    fs::remove_file(&first_state).unwrap();
    mkfifo(&first_state, Mode::S_IRWXU).unwrap();
    [&procfs, &mount].iter().for_each(|dir| fs::create_dir(dir).unwrap());
    let (stat, state) = (procfs.join("stat"), sysfs.join("class/infiniband/hung/ports/1/state"));
    mkfifo(&stat, Mode::S_IRWXU).unwrap();
    // A FUSE mount whose server never answers is as dead as one of NFS. It ends with the `cat`.
    let release = root.path().join("release");
    mkfifo(&release, Mode::S_IRWXU).unwrap();
    let server = fs::File::options().read(true).write(true).open(&release).unwrap();
    let dead_mount = format!(
        "exec 9<>/dev/fuse
         mount -it fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 dead {mount:?}
         cat {release:?} &
         exec 9>&-"
    );
    let agent = Agent::outside()
        .under(in_namespaces(&dead_mount))
        .flag("--opensm.log", mount.join("opensm.log"))
        .flag("--opensm.log", logs.path().join("*.log"))
        .flag("--path.sysfs", &sysfs)
        .flag("--path.procfs", &procfs)
        .flag("--poll.interval", "200ms")
        .start();
    wait_for_sum(&agent, "infiniband_port_info", &[], 1.0);
    mkfifo(&root.path().join("pipe"), Mode::S_IRWXU).unwrap();
    fs::rename(root.path().join("pipe"), &state).unwrap();

    fake_port(&sysfs, "new", &[]);
    append(&logs.path().join("new.log"), &record(0x01, SEND_FAILURE).repeat(3));
    wait_for_sum(&agent, "infiniband_port_info", &[("device", "new")], 1.0);
    wait_for_send_failures(&agent, 3);
    for port in ["hung:1", "hung_at_once:1"] {
        wait_for_sum(&agent, "ibvigil_source_up", &[("source", "port"), ("target", port)], 0.0);
    }
    wait_for_sum(&agent, "ibvigil_source_stalled", &[("target", "hung_at_once:1")], 1.0);
    agent.wait_until_ready();
    assert_eq!(agent.get("/healthz").0, 200);
    ["search", "process"].iter().for_each(|source| wait_for_source(&agent, source, false));
    assert_eq!(agent.metrics().series("infiniband_port_info").len(), 1);
    agent.wait_until_it_says("mount/opensm.log has not returned");
    let threads = fs::read_dir(format!("/proc/{}/task", agent.pid())).unwrap().count();
    assert!(threads < 20, "{threads} threads: the hung ones pile up");

    drop(server);
    unblock(&stat, "btime 1\n");
    unblock(&state, "4: ACTIVE\n");
    unblock(&first_state, "4: ACTIVE\n");
    agent.wait_until_it_says("search: works");
    wait_for_sum(&agent, "infiniband_port_info", &[], 3.0);
    wait_for_send_failures(&agent, 3);
}

#[test]
fn the_commands_answer_unknown_when_a_sysfs_file_blocks() {
    let sysfs = temp_dir("sys");
    fake_port(sysfs.path(), "mlx5_0", &[]);
    let state = sysfs.path().join("class/infiniband/mlx5_0/ports/1/state");
    fs::remove_file(&state).unwrap();
    mkfifo(&state, Mode::S_IRWXU).unwrap();
    for arguments in [&["check", "--expect.ports", "1"][..], &["audit"]] {
        let (said, code) = outcome(ibvigil().args(arguments).arg("--path.sysfs").arg(sysfs.path()));
        assert!(code == 3 && said.contains("the reading of mlx5_0:1 has not returned"), "{said}");
    }
}
