//! The packages on a real kernel under real systemd, installed by dpkg and by rpm.

use std::{fs, path::PathBuf};

use tempfile::TempDir;

use crate::{in_checkout, lab::*, package};

/// There is no journal in the VM.
const OUTPUT: &str = "[Service]\nStandardOutput=append:/agent.txt\nStandardError=inherit\n";
const HELPERS: &str = r#"
    trap 'cat /agent.txt' EXIT
    scrape() { wget -qO- http://127.0.0.1:10073/$1; }
    ready() { until scrape readyz 2>/dev/null; do sleep 1; done; }
    pid() { systemctl show --value -p MainPID ibvigil; }
    mkdir -p /var/lib/dpkg /var/log /var/tmp
"#;
/// By its path, or busybox's shell would run its own.
const DPKG_INSTALL: &str = "/bin/dpkg --force-depends --force-confold -i";

fn vm(tools: &[PathBuf]) -> Vm {
    // For the libraries that it needs. The unit runs the copy that the package installs.
    let agent = in_checkout("target/package/root/usr/bin/ibvigil");
    Vm::with(&[tools, &[agent]].concat())
        .under_systemd()
        .file("/etc/systemd/system/ibvigil.service.d/lab.conf", OUTPUT)
}

fn dpkg() -> Vec<PathBuf> {
    ["dpkg", "dpkg-deb", "dpkg-split", "tar", "ldconfig"].map(|name| program(name, "vm")).into()
}

/// Version 99, whose configuration file differs.
fn newer(kind: &str) -> (TempDir, PathBuf) {
    let dir = temp_dir("newer");
    let root = dir.path().join("root");
    stdout_of(command("cp").arg("-a").arg(in_checkout("target/package/root")).arg(&root));
    write_file(&root, "etc/ibvigil/ibvigil.toml", "# From the newer package.\n");
    let script = in_checkout(&format!("packaging/{kind}/build.sh"));
    stdout_of(command(script).arg(root).arg("99").arg(dir.path()));
    let mut files = fs::read_dir(dir.path()).unwrap().map(|entry| entry.unwrap().path());
    let file = files.find(|file| file.is_file()).unwrap();
    (dir, file)
}

#[track_caller]
fn assert_lines(output: &str, expected: &[&str]) {
    for line in expected {
        assert!(output.lines().any(|it| it.trim() == *line), "no `{line}` in {output}");
    }
}

#[test]
fn systemd_scores_the_unit_as_safe_with_every_drop_in() {
    let dir = temp_dir("unit");
    let mut unit = String::new();
    for part in ["ibvigil.service", "sm-host.conf", "whole-fabric.conf"] {
        unit += &read_text(&in_checkout("packaging/systemd").join(part));
        let mut analyze = command(program("systemd-analyze", "systemd"));
        analyze.args(["security", "--offline=true", "--threshold=25"]);
        let report = stdout_of(analyze.arg(write_file(dir.path(), "ibvigil.service", &unit)));
        assert!(report.contains("Overall exposure level"), "{report}");
        println!("with {part}: {}", report.lines().last().unwrap());
    }
}

#[test]
fn the_sandbox_allows_umad_and_the_drop_in_allows_the_log_and_the_tracepoint() {
    let config = "web.listen_address = '127.0.0.1:10073'\npoll.interval = '1s'\n";
    let script = r#"
        # The agent leaves a RoCE port's umad device alone.
        echo InfiniBand >/link_layer
        mount --bind /link_layer /sys/class/infiniband/rxe0/ports/1/link_layer
        echo before: $(stat -c '%U %a' /dev/infiniband/umad0)
        $install /ibvigil.deb
        cp /lab.toml /etc/ibvigil/ibvigil.toml
        (umask 077; touch /var/log/opensm.log)
        printf '#!/bin/sh\nsleep 999\n' >/opensm; chmod +x /opensm; /opensm &
        # The driver's open() is reached only past the file's mode and the unit's device policy.
        echo 'p:umad ib_umad_open' >/sys/kernel/tracing/kprobe_events
        echo 1 >/sys/kernel/tracing/events/kprobes/umad/enable
        look() {
            until grep -q ib_umad_open /sys/kernel/tracing/trace; do sleep 1; done
            until scrape metrics | grep -q ^infiniband_port_state_id; do sleep 1; done
            echo $1 user: $(stat -c %U /proc/$(pid)) $(grep CapEff /proc/$(pid)/status)
            echo $1 open: $(for fd in /proc/$(pid)/fd/*; do readlink $fd; done | grep opensm)
        }
        echo 1 >/proc/sys/kernel/dmesg_restrict
        systemctl start ibvigil
        until grep -q 'opensm.log.*Permission denied' /agent.txt; do sleep 1; done
        look plain
        until scrape metrics | grep '^ibvigil_source_up.*kmsg'; do sleep 1; done | sed 's/.* /kmsg: /'

        ln -s /usr/share/ibvigil/systemd/sm-host.conf /etc/systemd/system/ibvigil.service.d/
        printf '[Service]\nWatchdogSec=6\n' >/etc/systemd/system/ibvigil.service.d/watchdog.conf
        systemctl daemon-reload
        systemctl stop ibvigil
        echo >/sys/kernel/tracing/trace
        systemctl start ibvigil
        ready
        look sm
        echo "$(date '+%b %d %T') 000001 [5A8006C0] 0x02 -> SUBNET UP" >>/var/log/opensm.log
        sa_traffic --loopback --count 700
        sleep 8 # Longer than WatchdogSec, which must not end a healthy agent.
        scrape metrics | grep -E '^opensm_(sa|log|process)_'
        echo restarts: $(systemctl show --value -p NRestarts ibvigil)
        echo memory: $(cat /sys/fs/cgroup/system.slice/ibvigil.service/memory.max)
        systemctl stop ibvigil
        echo stopped: $(systemctl show --value -p Result ibvigil) $(ls /sys/kernel/tracing/instances)

        systemctl start ibvigil
        kill -STOP $(pid)
        until [ $(systemctl show --value -p Result ibvigil) = watchdog ]; do sleep 1; done"#;
    let output = vm(&[dpkg(), vec![built("sa_traffic")]].concat())
        .tree("/ibvigil.deb", &package(".deb"))
        .file("/lab.toml", config)
        .run(&format!("{HELPERS} install='{DPKG_INSTALL}' {script}"));
    assert_lines(
        &output,
        &[
            "before: root 600",
            "plain user: ibvigil CapEff: 0000000400000000",
            "plain open:",
            "kmsg: 1",
            "sm user: ibvigil CapEff: 0000000400000002",
            "sm open: /var/log/opensm.log",
            "restarts: 0",
            "memory: 536870912",
            "stopped: success",
        ],
    );
    let samples: Vec<_> = output.lines().filter(|line| line.starts_with("opensm_")).collect();
    let metrics = Metrics::parse(&samples.join("\n"));
    assert_eq!(metrics.value("opensm_sa_source_info", &[("source", "kernel")]), Some(1.0));
    assert_eq!(metrics.sum("opensm_sa_requests_total", &[]), 700.0);
    assert_eq!(metrics.sum("opensm_log_records_total", &[]), 1.0);
    assert!(metrics.sum("opensm_process_resident_memory_bytes", &[]) > 0.0);
}

/// Like NVIDIA's unit. It fails to stop while the agent runs, and it does not load `ib_umad` again.
const OPENIBD: &str = r#"
    [Unit]
    DefaultDependencies=no
    [Service]
    Type=oneshot
    RemainAfterExit=yes
    ExecStart=/bin/sh -c 'sleep 1; echo start >>/events'
    ExecStop=/bin/sh -c '! pidof ibvigil && rmmod ib_umad && sleep 1 && echo unload >>/events'
"#;
const MODPROBE: &str = r#"#!/bin/sh
    echo load >>/events
    insmod /modules/*-$2.ko && until [ -e /dev/infiniband/umad0 ]; do sleep 1; done
"#;

/// The VM has no `modprobe@.service`, like RHEL 8.
#[test]
fn the_unit_loads_ib_umad_and_steps_aside_while_openibd_restarts() {
    let script = r#"
        look() {
            ready >/dev/null
            # From the agent's own cgroup, whose device policy was fixed at its start.
            sh -c 'echo $$ >/sys/fs/cgroup/system.slice/ibvigil.service/cgroup.procs
                   : <>/dev/infiniband/umad0'
            echo $1: $(cat /events) $(stat -c %G /dev/infiniband/umad0)
            rm /events
        }
        chmod +x /sbin/modprobe
        rmmod ib_umad
        $install /ibvigil.deb
        echo 'web.listen_address = "127.0.0.1:10073"' >/etc/ibvigil/ibvigil.toml
        systemctl enable --now ibvigil
        look without

        cp /openibd.service /etc/systemd/system/
        systemctl daemon-reload
        systemctl start openibd
        rm /events
        old=$(pid)
        systemctl restart openibd
        until [ $(pid) != 0 ] && [ $(pid) != $old ]; do sleep 1; done
        look restart
        systemctl stop openibd
        echo stopped: $(systemctl is-active ibvigil)
        systemctl start openibd
        look start

        systemctl disable --now ibvigil
        systemctl restart openibd
        echo disabled: $(systemctl is-active ibvigil) $(cat /events) $(systemctl list-jobs | grep ibvigil)"#;
    let output = vm(&dpkg())
        .tree("/ibvigil.deb", &package(".deb"))
        .file("/openibd.service", OPENIBD)
        .file("/sbin/modprobe", MODPROBE)
        .run(&format!("{HELPERS} install='{DPKG_INSTALL}' {script}"));
    assert_lines(
        &output,
        &[
            "without: load ibvigil",
            "restart: unload start load ibvigil",
            "stopped: inactive",
            "start: unload start load ibvigil",
            "disabled: inactive unload start",
        ],
    );
}

#[test]
fn removing_the_deb_keeps_the_state_and_purging_it_does_not() {
    let script = r#"
        left() { echo $1: $(find /etc /var/lib -path '*ibvigil*' ! -type d ! -path '*/dpkg/*' | sort); }
        $install /ibvigil.deb
        echo 'web.listen_address = "127.0.0.1:10073"' >/etc/ibvigil/ibvigil.toml
        systemctl enable --now ibvigil
        ln -s /usr/share/ibvigil/systemd/sm-host.conf /etc/systemd/system/ibvigil.service.d/
        touch /var/lib/ibvigil/state.db
        /bin/dpkg -r ibvigil
        echo unit: $(systemctl show --value -p LoadState ibvigil)
        left removed
        /bin/dpkg -P ibvigil
        left purged"#;
    let output = vm(&dpkg())
        .tree("/ibvigil.deb", &package(".deb"))
        .run(&format!("{HELPERS} install='{DPKG_INSTALL}' {script}"));
    let drop_ins = "/etc/systemd/system/ibvigil.service.d";
    let removed = format!(
        "removed: /etc/ibvigil/ibvigil.toml {drop_ins}/lab.conf {drop_ins}/sm-host.conf \
         /var/lib/ibvigil/state.db"
    );
    assert_lines(&output, &["unit: not-found", &removed, &format!("purged: {drop_ins}/lab.conf")]);
}

fn assert_upgrade_keeps_the_configuration(vm: Vm, kind: &str, install: &str, remove: &str) {
    let (_dir, newer) = newer(kind);
    let vm = vm.tree(&format!("/old.{kind}"), &package(&format!(".{kind}")));
    let output = vm.tree(&format!("/new.{kind}"), &newer).run(&format!(
        r#"{HELPERS}
        {install} /old.{kind}
        echo installed: $(systemctl is-active ibvigil)
        echo 'web.listen_address = "127.0.0.1:10073"' >/etc/ibvigil/ibvigil.toml
        systemctl enable --now ibvigil
        old=$(pid)
        touch /var/lib/ibvigil/state.db
        # As an older version left it.
        rm -r /etc/systemd/system/openibd.service.wants
        {install} /new.{kind}
        ls /etc/systemd/system/openibd.service.wants/ibvigil.service
        ready
        [ $(pid) != $old ]
        echo upgraded: $(systemctl is-enabled ibvigil) $(cat /etc/ibvigil/ibvigil.toml*)
        {remove} ibvigil
        echo removed: $(systemctl is-active ibvigil) $(ls /usr/bin/ibvigil 2>/dev/null)
        ls /var/lib/ibvigil/state.db"#
    ));
    let upgraded =
        "upgraded: enabled web.listen_address = \"127.0.0.1:10073\" # From the newer package.";
    assert_lines(&output, &["installed: inactive", upgraded, "removed: inactive"]);
}

#[test]
fn a_deb_upgrade_keeps_the_configuration() {
    assert_upgrade_keeps_the_configuration(vm(&dpkg()), "deb", DPKG_INSTALL, "/bin/dpkg -r");
}

/// Built by its own scripts, and without the optimisations that would take ten minutes.
fn deb_of_the_first_release() -> PathBuf {
    let tree = in_checkout("target/first-release");
    fs::create_dir_all(&tree).unwrap();
    let script = r#"git -C ../.. archive 625844e | tar x
        sed -i '/opt-level/d; /^lto/d; /^codegen-units/d' Cargo.toml
        echo '[workspace]' >>Cargo.toml
        CARGO_PROFILE_RELEASE_OPT_LEVEL=0 packaging/build.sh deb"#;
    stdout_of(command("sh").current_dir(&tree).env_remove("LD_LIBRARY_PATH").args(["-ec", script]));
    tree.join("target/package/ibvigil_0.1.0-1_amd64.deb")
}

#[test]
fn the_first_release_is_upgraded_and_its_configuration_still_works() {
    let vm = vm(&dpkg())
        .tree("/old.deb", &deb_of_the_first_release())
        .tree("/new.deb", &package(".deb"))
        .tree("/old.toml", &in_checkout("tests/released/625844e.toml"));
    let output = vm.run(&format!(
        r#"{HELPERS}
        # Whether the running agent's own binary has a command that the first release lacks.
        status() {{ /proc/$(pid)/exe status --help >/dev/null 2>&1 && echo yes || echo no; }}
        {DPKG_INSTALL} /old.deb
        cp /old.toml /etc/ibvigil/ibvigil.toml
        systemctl enable --now ibvigil
        ready
        old=$(pid)
        echo before: $(status)
        {DPKG_INSTALL} /new.deb
        ready
        [ $(pid) != $old ]
        cmp /old.toml /etc/ibvigil/ibvigil.toml
        echo after: $(status) $(systemctl is-active ibvigil) $(ls -d /var/lib/ibvigil)
        /usr/bin/ibvigil status --agent 127.0.0.1:10073 | grep -o 'at the agent on'"#
    ));
    assert_lines(&output, &["before: no", "after: yes active /var/lib/ibvigil", "at the agent on"]);
}

#[test]
fn an_rpm_upgrade_keeps_the_configuration() {
    let rpm = program("rpm", "rpm");
    let settings = rpm.parent().unwrap().join("../lib/rpm");
    let vm = vm(&[rpm])
        .tree("/usr/lib/rpm/rpmrc", &settings.join("rpmrc"))
        .tree("/usr/lib/rpm/macros", &settings.join("macros"));
    let rpm =
        "/bin/rpm --dbpath /var/lib/rpm --nodeps --noplugins --define '_install_script_path /bin'";
    assert_upgrade_keeps_the_configuration(vm, "rpm", &format!("{rpm} -U"), &format!("{rpm} -e"));
}
