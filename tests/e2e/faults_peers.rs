//! HTTP clients and servers that misbehave.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Barrier, mpsc},
    thread,
};

use crate::{lab::*, support::*};

const REFUSED: &str = "ibvigil_http_refused_total";

fn connect(agent: &Agent, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(agent.address()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    // The agent may hang up before the end.
    let _ = stream.write_all(request.as_bytes());
    stream
}

fn answer(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes);
    String::from_utf8(bytes).unwrap()
}

#[test]
fn two_hundred_scrapers_at_once_each_get_a_whole_answer() {
    let log = Log::empty();
    let agent = Agent::outside().flag("--opensm.log", &log.path).eager();
    log.fail_to_send(5);
    wait_for_send_failures(&agent, 5);
    let all_connected = Barrier::new(200);
    thread::scope(|scope| {
        for _ in 0..200 {
            let mut stream = connect(&agent, "GET /metrics HTTP/1.0\r\n");
            let all_connected = &all_connected;
            scope.spawn(move || {
                all_connected.wait();
                stream.write_all(b"\r\n").unwrap();
                let metrics = Metrics::parse(answer(stream).split_once("\r\n\r\n").unwrap().1);
                assert_eq!(metrics.sum("opensm_send_failures_total", &[]), 5.0);
                assert_eq!(metrics.value(REFUSED, &[]), Some(0.0));
            });
        }
    });
}

#[test]
fn oversized_and_malformed_requests_are_refused_and_counted() {
    let agent = Agent::outside().eager();
    let with_cookie =
        |length| format!("GET /healthz HTTP/1.0\r\nCookie: {}\r\n\r\n", "x".repeat(length));
    assert!(answer(connect(&agent, &with_cookie(15 << 10))).ends_with("ok\n"));
    assert!(!answer(connect(&agent, &with_cookie(8 << 20))).contains("200"));
    assert!(answer(connect(&agent, "\x16\x03\x01 no HTTP\r\n\r\n")).contains("400"));
    wait_for_sum(&agent, REFUSED, &[], 2.0);
    let upload = "POST /metrics HTTP/1.1\r\nContent-Length: 1000000000000\r\n\r\nstart";
    assert!(answer(connect(&agent, upload)).contains("405"));
}

#[test]
fn idle_and_slow_clients_make_way_for_a_scraper_even_when_descriptors_run_out() {
    for descriptors in [1024, 64] {
        let log = Log::empty();
        let agent = Agent::outside()
            .under(["prlimit", &format!("--nofile={descriptors}")])
            .flag("--opensm.log", &log.path)
            .eager();
        let crowd = (descriptors + 20).min(600);
        let starts = ["", "GET /metr"].into_iter().cycle().take(crowd);
        let mut clients: Vec<_> = starts.map(|start| connect(&agent, start)).collect();
        assert!(agent.metrics().sum(REFUSED, &[]) >= 20.0);
        assert_eq!(clients[0].read(&mut [0]).unwrap(), 0, "the oldest is dropped");
        // The sources need descriptors too.
        std::fs::remove_file(&log.path).unwrap();
        log.fail_to_send(3);
        wait_for_send_failures(&agent, 3);
        let mut newest = clients.pop().unwrap();
        newest.write_all(b"ics HTTP/1.0\r\n\r\n").unwrap();
        assert!(answer(newest).contains("ibvigil_build_info"));
    }
}

#[test]
fn a_client_that_never_reads_is_dropped() {
    let agent = Agent::outside().eager();
    // The answers are more than the sockets' buffers hold.
    let _deaf = connect(&agent, &"GET / HTTP/1.1\r\n\r\n".repeat(4000));
    wait_until("the refusal", 2 * PATIENCE, || agent.metrics().sum(REFUSED, &[]) == 1.0);
}

#[test]
fn an_alertmanager_that_talks_nonsense_is_reported_and_gets_the_alert_when_it_is_well() {
    const WELL: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    let (log, listener) = (Log::empty(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || listener.incoming().try_for_each(|it| sender.send(it.unwrap())));
    let agent = Agent::outside()
        .flag("--opensm.log", &log.path)
        .flag("--alertmanager.url", url)
        .config("alertmanager.resend = '50ms'\nthresholds.send_failures.window = '30m'")
        .eager();
    log.fail_to_send(12);
    wait_for("the finding", PATIENCE, || agent.finding("IBSaSendFailures"));
    // The agent waits for the answer to its next request while the last one is judged.
    let next_request = || {
        let mut stream = BufReader::new(requests.recv_timeout(PATIENCE).unwrap());
        stream.by_ref().lines().map(Result::unwrap).find(String::is_empty);
        let mut values = serde_json::Deserializer::from_reader(&mut stream).into_iter();
        let alerts: serde_json::Value = values.next().unwrap().unwrap();
        (stream.into_inner(), alerts)
    };
    let mut pending = next_request().0;
    for (nonsense, works) in [
        ("", false),
        ("\x1b[2J\0 no HTTP\r\n\r\n", false),
        ("HTTP/1.1 200 OK\r\nContent-Le", false),
        (&format!("HTTP/1.1 200 OK\r\nX: {}\r\n\r\n", "x".repeat(1 << 20)), false),
        ("HTTP/1.1 302 Found\r\nLocation: /login\r\nConnection: close\r\n\r\n", false),
        ("HTTP/1.1 500 \x1b[2J\r\nContent-Length: 1000000000000\r\n\r\n", false),
        (&WELL.replace("OK", "OK\r\nDate: Thu, 30 Dec 9999 22:00:00 GMT"), true),
    ] {
        for (answer, works) in [(nonsense, works), (WELL, true)] {
            let _ = pending.write_all(answer.as_bytes());
            drop(pending);
            let alerts;
            (pending, alerts) = next_request();
            assert_eq!(alerts[0]["labels"]["alertname"], "IBSaSendFailures");
            wait_for_source(&agent, "alertmanager", works);
        }
    }
    assert!(!agent.stderr().contains('\x1b') && !agent.stderr().contains("panicked"));
}
