//! Certificates that are out of date, passwords in a URL, and secrets in the wrong place.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::Path,
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{lab::*, listener_security::Authority, support::*};

const DAY: i64 = 86_400;

/// Writes a self-signed `NAME.pem` with its key, valid between two offsets from now.
fn issue(dir: &Path, name: &str, [from, until]: [i64; 2]) -> String {
    let now = jiff::Timestamp::now().as_second();
    let at = |offset| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs((now + offset) as u64);
    let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    (params.not_before, params.not_after) = (at(from), at(until));
    let key = rcgen::KeyPair::generate().unwrap();
    let pem = params.self_signed(&key).unwrap().pem() + &key.serialize_pem();
    let path = dir.join(format!("{name}.pem"));
    std::fs::rename(write_file(dir, "staged", &pem), &path).unwrap();
    format!("cert_file = {path:?}\nkey_file = {path:?}\n")
}

fn is_trusted(agent: &Agent, certificate: &Path) -> bool {
    let mut curl = command(program("curl", "curl"));
    curl.args(["-q", "-s", "-m", "60", "--cacert"]).arg(certificate);
    outcome(curl.arg(format!("https://{}/healthz", agent.address()))).1 == 0
}

fn run_config(dir: &Path, config: &str) -> (String, i32) {
    outcome(ibvigil().arg("config").arg("--config.file").arg(write_file(dir, "c.toml", config)))
}

#[test]
fn a_certificate_that_is_out_of_date_is_warned_of_and_stops_no_start() {
    let (dir, webhook) = (temp_dir("pki"), Webhook::start());
    let config = format!(
        "[web]\n{}[alertmanager]\nurl = '{}'\n{}",
        issue(dir.path(), "server", [-2 * DAY, -DAY]),
        webhook.url(),
        issue(dir.path(), "client", [DAY, 2 * DAY]),
    );
    let warns = |said: &str| {
        said.contains("server.pem expired at 20") && said.contains("client.pem is not valid before")
    };
    let (said, code) = run_config(dir.path(), &config);
    assert!(code == 0 && warns(&said), "{said}");
    let agent = Agent::outside().config(&config).start();
    wait_until("both warnings", PATIENCE, || warns(&agent.stderr()));
}

#[test]
fn a_valid_certificate_is_not_swapped_for_an_invalid_one_and_its_expiry_is_told() {
    let (dir, webhook) = (temp_dir("pki"), Webhook::start());
    let config = format!(
        "[web]\n{}[alertmanager]\nurl = '{}'\nresend = '20ms'\n{}",
        issue(dir.path(), "server", [-DAY, DAY]),
        webhook.url(),
        issue(dir.path(), "client", [-DAY, DAY]),
    );
    let first = write_file(dir.path(), "first.pem", &read_text(&dir.path().join("server.pem")));
    let clock = write_file(dir.path(), "clock", "+0\n");
    let agent = Agent::outside()
        .env("LD_PRELOAD", faketime())
        .env("FAKETIME_TIMESTAMP_FILE", &clock)
        .env("FAKETIME_NO_CACHE", "1")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .config(&config)
        .start();
    let serves_the_first_until = |words: &str| {
        wait_until(words, PATIENCE, || {
            assert!(is_trusted(&agent, &first));
            agent.stderr().contains(words)
        });
        assert!(is_trusted(&agent, &first));
    };
    for (dates, complaint) in [([-2 * DAY, -DAY], "expired"), ([3 * DAY, 5 * DAY], "is not valid")]
    {
        issue(dir.path(), "server", dates);
        serves_the_first_until(&format!("server.pem {complaint}"));
    }
    assert!(!agent.stderr().contains("peers will refuse"), "{}", agent.stderr());

    write_file(dir.path(), "server.pem", &read_text(&first));
    std::fs::rename(write_file(dir.path(), "next", "+2d\n"), &clock).unwrap();
    wait_until("both warnings", PATIENCE, || {
        assert!(is_trusted(&agent, &first));
        agent.stderr().matches("peers will refuse").count() == 2
    });
    issue(dir.path(), "server", [-DAY, 5 * DAY]);
    wait_until("the renewal", PATIENCE, || is_trusted(&agent, &dir.path().join("server.pem")));
}

#[test]
fn a_password_in_the_url_is_percent_decoded() {
    let hash = bcrypt::hash("p@ss/wörd:%", 4).unwrap();
    let web = format!("basic_auth_users: {{'me@site': '{hash}'}}\n");
    let webhook = Webhook::start();
    let alertmanager = Alertmanager::start_secured(&webhook.alertmanager_config(), &web);
    let url = format!("http://me%40site:p%40ss%2Fw%C3%B6rd%3A%25@{}", alertmanager.address());
    let (log, agent) = (Log::empty(), Agent::outside().flag("--alertmanager.url", url));
    let agent = agent.flag("--opensm.log", &log.path).eager();
    log.fail_to_send(10);
    webhook.wait_for("IBSaSendFailures", "firing", PATIENCE);
    assert!(!(agent.stderr() + &agent.metrics().text).contains("p%40ss"));
}

#[test]
fn the_reason_for_a_400_is_logged() {
    let authority = Authority::new();
    let web = authority
        .config(&["tls_server_config: {cert_file: 'DIR/server.crt', key_file: 'DIR/server.key'}"]);
    let alertmanager = Alertmanager::start_secured(&Webhook::start().alertmanager_config(), &web);
    let agent = Agent::outside().flag("--alertmanager.url", alertmanager.url()).start();
    let reason = "400 Bad Request: Client sent an HTTP request to an HTTPS server";
    agent.wait_until_it_says(reason);
}

#[test]
fn a_reason_is_short_printable_and_free_of_the_secrets_that_it_echoes() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:hunter%32@{}", server.local_addr().unwrap());
    let agent = Agent::outside().flag("--alertmanager.url", url).start();
    let (mut stream, _) = server.accept().unwrap();
    let head = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty());
    let authorization = head.filter(|line| line.contains("Basic")).last().unwrap();
    let body = format!("bad\x1b[2J\n{authorization} hunter2 m_key 0x5ec2e7 {}", "x".repeat(9000));
    write!(stream, "HTTP/1.1 400 Bad Request\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    let line = wait_for("the reason", PATIENCE, || {
        agent.stderr().lines().find(|line| line.contains("xxx. Check")).map(String::from)
    });
    assert!(line.contains("Request: bad [2J") && line.len() < 600, "{line}");
    for secret in ["hunter2", "5ec2e7", &BASE64_STANDARD.encode("me:hunter2")] {
        assert!(!line.contains(secret), "{line}");
    }
}

#[test]
fn a_misplaced_secret_is_printed_neither_by_config_nor_at_the_start() {
    let (dir, webhook) = (temp_dir("config"), Webhook::start());
    let pushing = format!("[alertmanager]\nurl = '{}'\n", webhook.url());
    let pem = "'''-----BEGIN PRIVATE KEY-----\n5ec2e7'''";
    for (config, hint) in [
        ("[fabrics]\nm_key = '0x5ec2e7'".into(), "line 2: invalid type: string, expected"),
        (format!("[web]\ncert_file = '/dev/null'\nkey_file = {pem}"), "cannot read <redacted>"),
        (format!("{pushing}bearer_token_file = '5ec2e7'"), "bearer_token_file: cannot read"),
        (format!("{pushing}username = 'me'\npassword_file = '5ec2e7'"), "password_file: cannot"),
    ] {
        let mut agent = ibvigil();
        agent.args(["--web.listen-address=127.0.0.1:0", "--path.sysfs=none", "--opensm.log=none"]);
        agent.args(["--path.tracefs=none", "--config.file"]).arg(dir.path().join("c.toml"));
        for (said, _) in [run_config(dir.path(), &config), outcome(&mut agent)] {
            assert!(said.contains(hint) && !said.contains("5ec2e7"), "{said}");
        }
    }
    let (said, code) = run_config(dir.path(), "[alertmanager.labels]\nm_key = '0x5ec2e7'");
    assert!(code == 0 && said.contains("m_key looks like a secret") && !said.contains("5ec2e7"));
}
