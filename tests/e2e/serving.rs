use std::{
    io::{Read, Write},
    net::TcpStream,
};

use crate::{lab::*, support::*};

/// The head in lower case, and the body.
fn request(agent: &Agent, headers: &str) -> (String, Vec<u8>) {
    let mut stream = TcpStream::connect(agent.address()).unwrap();
    write!(stream, "GET /metrics HTTP/1.1\r\nHost: x\r\nConnection: close\r\n{headers}\r\n")
        .unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).unwrap();
    let body = answer.split_off(answer.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
    (String::from_utf8(answer).unwrap().to_lowercase(), body)
}

#[test]
fn with_no_infiniband_the_agent_stays_up_and_says_what_it_looked_for() {
    let agent = Agent::outside().start();
    agent.wait_until_ready();
    assert_eq!(agent.get("/healthz").0, 200);
    assert_eq!(agent.get("/nothing").0, 404);
    assert_eq!(agent.get("/api/v1/findings").1, "{\"findings\":[]}\n");
    for looked_for in ["no-sysfs/class/infiniband", "no-opensm.log"] {
        agent.wait_until_it_says(looked_for);
        assert!(agent.get("/").1.contains(looked_for));
    }
    assert!(!agent.get("/metrics").1.contains("infiniband_"));
    assert!(agent.terminate().success());
}

#[test]
fn the_format_and_compression_follow_the_request() {
    let log = Log::empty();
    let agent = Agent::outside().flag("--opensm.log", &log.path).eager();
    for (accept, open_metrics) in [
        ("*/*", false),
        ("application/openmetrics-text;version=1.0.0;q=0.5,text/plain;q=0.3,*/*;q=0.2", true),
        ("application/openmetrics-text;q=0.2, text/plain", false),
    ] {
        let (head, body) =
            request(&agent, &format!("Accept: {accept}\r\nAccept-Encoding: gzip;q=0\r\n"));
        let text = String::from_utf8_lossy(&body);
        assert!(text.contains("le=\"+Inf\"") && !text.contains("le=\"1.79"), "{text}");
        assert_eq!(
            (head.contains("type: application/openmetrics"), body.ends_with(b"# EOF\n")),
            (open_metrics, open_metrics)
        );
    }
    let (head, body) = request(&agent, "Accept-Encoding: br, gzip\r\n");
    assert!(head.contains("content-encoding: gzip"));
    assert!(
        std::io::read_to_string(flate2::read::GzDecoder::new(&body[..]))
            .unwrap()
            .contains("ibvigil_build_info{")
    );
}

#[test]
fn a_flag_wins_over_the_file_and_a_bad_key_is_refused_with_its_line() {
    let dir = temp_dir("config");
    let config = |text: &str, flags: &[&str]| {
        outcome(
            ibvigil()
                .arg("config")
                .arg("--config.file")
                .arg(write_file(dir.path(), "a.toml", text))
                .args(flags),
        )
    };
    let file = "\u{feff}[web]\r\nlisten_address = ':1'\r\n[opensm]\r\nlog = '/a'\r\n";
    let (printed, code) = config(file, &["--web.listen-address", "[::1]:2"]);
    assert!(
        code == 0 && printed.contains("\"[::1]:2\"") && printed.contains("log = [\"/a\"]"),
        "{printed}"
    );
    assert_eq!(config(&printed, &[]), (printed.clone(), 0));
    let (refusal, code) = config("[poll]\n\nsaa = '1s'", &[]);
    assert!(
        code == 3 && refusal.contains("a.toml: line 3") && refusal.contains("`sa`"),
        "{refusal}"
    );
    let (refusal, code) = config("", &["--alertmanager.url", "ftp://user:hunter2@host"]);
    assert!(code == 3 && !refusal.contains("hunter2"), "{refusal}");
    assert_eq!(outcome(ibvigil().arg("--no-such-flag")).1, 3);
}

#[test]
fn every_listen_address_is_served_and_one_that_is_taken_stops_the_start() {
    const FLAG: &str = "--web.listen-address";
    let flags = Agent::outside().args([FLAG, "127.0.0.1:0", FLAG, "127.0.0.2:0"]);
    let key = "web.listen_address = ['127.0.0.1:0', '127.0.0.2:0']";
    for agent in [flags, Agent::outside().leave_to_config(FLAG).config(key)] {
        let agent = agent.start();
        let second = wait_for("the second listener", PATIENCE, || {
            Some(agent.stderr().split_once("on 127.0.0.2:")?.1.split_once(' ')?.0.to_owned())
        });
        for _ in 0..2 {
            assert_eq!(http_get(&format!("http://127.0.0.2:{second}/metrics")).unwrap().0, 200);
        }
        assert_eq!(agent.get("/metrics").0, 200);

        let taken = agent.address();
        let flags = ["--config.file=/dev/null", FLAG, "127.0.0.1:0", FLAG, &taken];
        let (said, code) = outcome(ibvigil().args(flags));
        assert!(code == 3 && said.contains(&format!("cannot listen on {taken}")), "{said}");
    }
}

#[test]
fn logfmt_keeps_a_users_text_inside_the_message() {
    let dir = temp_dir("logfmt");
    let map = write_file(dir.path(), "a \"b\" level=ERROR \\ ö\nc", "no entry\n");
    let agent =
        Agent::outside().flag("--log.format", "logfmt").flag("--node-name-map", map).eager();
    assert!(agent.terminate().success());
    let record = r#"^time=[-0-9]{10}T[:.0-9]+Z level=(INFO|WARN) msg="([^"\\]|\\.)*"$"#;
    let (record, said) = (regex::Regex::new(record).unwrap(), agent.stderr());
    assert!(said.lines().all(|line| record.is_match(line)), "{said}");
    assert!(said.contains(r#"/a \"b\" level=ERROR \\ ö\nc: line 1"#), "{said}");
}

#[test]
fn the_metrics_reference_lists_what_is_exported() {
    use ibvigil::{agent, collectors, export::metrics};
    let page = include_str!("../../docs/metrics.md");
    let (introduction, _) = page.split_once("|---|---|---|---|\n").unwrap();
    let idle = agent::Agent::new(Default::default(), Default::default(), collectors::ALL);
    let mut families = ibvigil::series::Families::default();
    metrics::collect(&mut families, &idle, &idle.readings());
    let table = families.reference();
    assert_current("docs/metrics.md", &format!("{introduction}|---|---|---|---|\n{table}"));
}
