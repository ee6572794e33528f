use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
};

use crate::{lab::*, support::*};

const TOTAL: &str = "opensm_sa_requests_total";
const TOP: &str = "opensm_sa_top_requester_requests_per_second";

#[test]
fn the_console_counts_a_flood_through_a_restart_and_never_evicts_anyone() {
    let fabric = Fabric::default();
    let mut opensm = OpenSm::on(&fabric, "node0000").console().start();
    // Off the fabric, so that no probe of its own adds to the count.
    let agent = Agent::outside().flag("--opensm.console", opensm.console_address()).eager();
    assert_eq!(agent.metrics().value("opensm_sa_source_info", &[("source", "console")]), Some(1.0));
    let mut sent = fabric.sa_traffic("node0007", &["--count", "20000"]).finish();
    wait_for_sum(&agent, TOTAL, &[], sent as f64);
    assert_eq!(agent.metrics().value("opensm_known_sm_info", &[("state", "master")]), Some(1.0));

    let mut administrator = wait_for("the console", PATIENCE, || {
        let (mut stream, mut prompt) =
            (TcpStream::connect(opensm.console_address()).unwrap(), [0; 9]);
        stream.read_exact(&mut prompt).unwrap();
        (&prompt == b"OpenSM $ ").then_some(stream)
    });
    wait_until("the agent to step back", PATIENCE, || agent.metrics().series(TOTAL).is_empty());
    sent += fabric.sa_traffic("node0007", &["--count", "500"]).finish();
    administrator.write_all(b"version\n").unwrap();
    administrator.shutdown(std::net::Shutdown::Write).unwrap();
    assert!(std::io::read_to_string(administrator).unwrap().contains("OpenSM 3."));
    wait_for_sum(&agent, TOTAL, &[], sent as f64);

    agent.signal(nix::sys::signal::Signal::SIGSTOP);
    opensm.restart();
    wait_until("OpenSM", PATIENCE, || {
        fabric.try_run("node0007", "sminfo", &[]).is_ok_and(|it| it.contains("MASTER"))
    });
    agent.signal(nix::sys::signal::Signal::SIGCONT);
    sent += fabric.sa_traffic("node0007", &["--count", "300"]).finish();
    wait_for_sum(&agent, TOTAL, &[], sent as f64);
}

#[test]
fn per_module_logging_names_the_flooding_host_first_and_nothing_counts_twice() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000")
        .per_module_logging("osm_sa_path_record.c 0x08")
        .console()
        .start();
    let map = format!("{:#x} \"login \\ <b>\"\n", fabric.node("node0009").guid);
    let map = write_file(opensm.dir(), "names", &map);
    let agent = Agent::beside(&opensm).flag("--node-name-map", map).eager();
    let with_console = Agent::outside()
        .flag("--opensm.log", opensm.log_path())
        .flag("--opensm.console", opensm.console_address())
        .eager();
    assert!(agent.metrics().series(TOTAL).is_empty(), "a zero that was not measured");
    assert!(agent.get("/").1.contains("--opensm.console"));
    let rates = [("node0003", "60"), ("node0007", "900"), ("node0009", "200")];
    let traffic = rates.map(|(host, rate)| fabric.sa_traffic(host, &["--rate", rate]));
    let ranking = wait_for("three named requesters", PATIENCE, || {
        let metrics = agent.metrics();
        let mut top = metrics.series(TOP);
        top.sort_by(|a, b| b.value.total_cmp(&a.value));
        let named = top.iter().filter(|it| it.labels.contains_key("name"));
        let named: Vec<_> = named
            .map(|it| ["name", "lid", "guid"].map(|label| it.label(label).to_owned()))
            .collect();
        (named.len() == 3).then_some(named)
    });
    let flooder = [
        "node0007 mlx5_0".into(),
        fabric.lid_of("node0007").to_string(),
        format!("{:#018x}", fabric.node("node0007").port_guid()),
    ];
    assert_eq!((&ranking[0], ranking[1][0].as_str()), (&flooder, "login \\ <b>"));
    assert_promtool_accepts(&agent);
    let sent = traffic.map(SaTraffic::finish).iter().sum::<u64>() as f64;
    // The rest are the other agent's probes.
    let counted = wait_for("the console's count", PATIENCE, || {
        Some(with_console.metrics().sum(TOTAL, &[])).filter(|it| *it >= sent)
    });
    assert!(counted < 1.5 * sent, "{counted} of {sent}");
    opensm.terminate();
    wait_for_sum(&agent, TOTAL, &[("attribute", "PathRecord")], sent);
}

#[test]
fn a_console_that_hangs_or_talks_nonsense_holds_up_nothing() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let agent =
        Agent::outside().flag("--opensm.console", server.local_addr().unwrap().to_string()).eager();
    assert!(agent.get("/").1.contains("the console does not answer"));
    let mut session = server.accept().unwrap().0;
    session.write_all(b"OpenSM $ ").unwrap();
    assert_eq!(std::io::read_to_string(&session).unwrap(), "status\n");
    session.write_all(b"\xff\x00 SA MADs rcvd : many\nOpenSM $ ").unwrap();
    agent.wait_until_it_says("the answer is no status");
    assert!(agent.metrics().series(TOTAL).is_empty());
}

#[test]
fn opensms_process_and_settings_are_exported_per_instance() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").config("force_log_flush TRUE").start();
    let standby = OpenSm::on(&fabric, "node0015").start_standby();
    let agent = Agent::beside(&opensm).flag("--opensm.log", standby.log_path()).eager();
    for (instance, flushes) in [(&opensm, 1.0), (&standby, 0.0)] {
        let log = [("log", instance.log_path().to_str().unwrap())];
        let status = read_text(format!("/proc/{}/status", instance.pid()).as_ref());
        let kib = number_after(&status, "VmRSS:");
        let metrics = agent.metrics();
        let resident = metrics.value("opensm_process_resident_memory_bytes", &log).unwrap();
        assert!((0.7..1.3).contains(&(resident / 1024.0 / kib)), "{resident} B and {kib} KiB");
        let age = jiff::Timestamp::now().as_second() as f64
            - metrics.value("opensm_process_start_time_seconds", &log).unwrap();
        assert!((-2.0..120.0).contains(&age), "started {age} s ago");
        assert_eq!(metrics.value("opensm_setting_force_log_flush", &log), Some(flushes));
    }
    let log = [("log", standby.log_path().to_str().unwrap())];
    wait_for_sum(&agent, "opensm_up", &log, 1.0);
    standby.kill();
    wait_for_sum(&agent, "opensm_up", &log, 0.0);
}

#[test]
fn a_real_kernel_counts_exactly_and_keeps_no_trace_of_the_agent() {
    let output = Vm::with(&[built("ibvigil"), built("sa_traffic")]).file("/opensm.log", "").run(
        r#"cd /sys/kernel/tracing
        mkdir instances/theirs
        # Only netlink tells which of the two devices a request came through.
        ip link add dummy1 type dummy
        ip link set dummy1 up
        rdma link add other0 type rxe netdev dummy1
        echo "fabrics.other.ports = ['other0']" >/ibvigil.toml
        scrape() { wget -qO- http://127.0.0.1:10073/$1; }
        start() {
            ibvigil --web.listen-address 127.0.0.1:10073 --opensm.log /opensm.log --poll.interval 500ms \
                --config.file /ibvigil.toml &
            until scrape readyz 2>/dev/null; do sleep 1; done
        }
        start
        sa_traffic --loopback --count 11
        kill -KILL $!; wait $! || true
        echo left: $(ls instances)
        start
        echo buffer: $(cat instances/ibvigil/buffer_size_kb)
        sa_traffic --loopback --count 700
        sa_traffic --loopback --count 30 --attribute 0x11 --method 0x12
        stamp() { scrape metrics | grep 'last_success.*source="kernel"'; }
        for round in 1 2; do
            last=$(stamp)
            while [ "$(stamp)" = "$last" ]; do sleep 0.2; done
        done
        scrape metrics | grep -v '^#'
        kill $!; wait $!
        echo after: $(ls instances)"#,
    );
    let samples = output
        .lines()
        .filter(|line| line.starts_with("opensm_") || line.starts_with("infiniband_"));
    let metrics = Metrics::parse(&samples.collect::<Vec<_>>().join("\n"));
    let count =
        |attribute| metrics.value(TOTAL, &[("fabric", "default"), ("attribute", attribute)]);
    assert_eq!(
        (count("PathRecord"), count("NodeRecord"), metrics.sum(TOTAL, &[])),
        (Some(700.0), Some(30.0), 730.0),
        "{output}"
    );
    assert_eq!(
        metrics.value("opensm_sa_source_info", &[("fabric", "default"), ("source", "kernel")]),
        Some(1.0)
    );
    assert_eq!(metrics.series(TOP).len(), 1);
    assert_eq!(metrics.value("infiniband_port_state_id", &[("device", "rxe0")]), Some(4.0));
    for line in ["left: ibvigil theirs", "after: theirs"] {
        assert!(output.lines().any(|it| it.trim() == line), "no `{line}` in {output}");
    }
    let kib = number_after(&output, "buffer: ");
    assert!(kib < 16.0, "a ring buffer of {kib} KiB");
}
