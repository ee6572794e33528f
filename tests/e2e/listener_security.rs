use std::{
    fs,
    io::Write,
    net::TcpStream,
    os::unix::net::UnixDatagram,
    path::Path,
    time::{Duration, Instant},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use tempfile::TempDir;

use crate::{lab::*, support::*};

const TLS: &str = "[web]\ncert_file = 'DIR/server.crt'\nkey_file = 'DIR/server.key'\n";
const CLIENT_CA: &str = "client_ca_file = 'DIR/ca.crt'\n";
pub const CERTIFICATE: [&str; 4] = ["--cert", "client.crt", "--key", "client.key"];
pub const PASSWORD: [&str; 2] = ["--user", "prometheus:pass:wörd"];
/// What curl prints when it gets no answer.
pub const NO_ANSWER: u16 = 0;

/// A directory with `ca.crt`, and the `server` and `client` pairs that it has signed.
pub struct Authority(TempDir);

impl Authority {
    pub fn new() -> Self {
        let dir = temp_dir("pki");
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "lab authority");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        write_file(dir.path(), "ca.crt", &issuer.pem());
        for name in ["server", "client"] {
            let key = KeyPair::generate().unwrap();
            let params =
                CertificateParams::new(["127.0.0.1".into(), format!("{name}.example")]).unwrap();
            let certificate = params.signed_by(&key, &issuer).unwrap();
            write_file(dir.path(), &format!("{name}.crt"), &certificate.pem());
            write_file(dir.path(), &format!("{name}.key"), &key.serialize_pem());
        }
        Self(dir)
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn config(&self, parts: &[&str]) -> String {
        parts.concat().replace("'DIR/", &format!("'{}/", self.dir().display()))
    }

    fn agent(&self, parts: &[&str]) -> Agent {
        let agent = Agent::outside().config(&self.config(parts)).start();
        wait_until("readiness", PATIENCE, || self.status(&agent, "/readyz", &[]) == 200);
        agent
    }

    pub fn status(&self, agent: &Agent, path: &str, flags: &[&str]) -> u16 {
        let mut curl = command(program("curl", "curl"));
        curl.args(["-q", "-s", "-m", "60", "-o", "/dev/null", "-w", "%{http_code}"]);
        curl.current_dir(self.dir()).args(["--cacert", "ca.crt"]).args(flags);
        outcome(curl.arg(format!("https://{}{path}", agent.address()))).0.parse().unwrap()
    }

    pub fn take(&self, file: &str, from: &Self) {
        fs::copy(from.dir().join(file), self.dir().join(file)).unwrap();
    }
}

fn users(cost: u32) -> String {
    format!("users.prometheus = '{}'\n", bcrypt::hash("pass:wörd", cost).unwrap())
}

#[test]
fn only_the_probes_are_served_without_a_certificate_and_a_password() {
    let (pki, stranger) = (Authority::new(), Authority::new());
    let agent = pki.agent(&[TLS, CLIENT_CA, &users(4)]);
    let with_certificate =
        |path, flags: &[&str]| pki.status(&agent, path, &[&CERTIFICATE, flags].concat());
    for path in ["/metrics", "/", "/api/v1/findings"] {
        assert_eq!(with_certificate(path, &PASSWORD), 200);
        assert_eq!(with_certificate(path, &[]), 401);
        assert_eq!(pki.status(&agent, path, &PASSWORD), 403);
    }
    for wrong in ["prometheus:pass", "prometheus:", "other:pass:wörd"] {
        assert_eq!(with_certificate("/metrics", &["--user", wrong]), 401);
    }
    assert_eq!(with_certificate("/metrics", &["-H", "Authorization: Basic !"]), 401);
    assert_eq!(pki.status(&agent, "/healthz", &["--tls-max", "1.2"]), 200);
    assert!(http_get(&agent.url("/healthz")).is_err(), "plain HTTP is answered");
    stranger.take("ca.crt", &pki);
    assert_eq!(stranger.status(&agent, "/", &[&CERTIFICATE[..], &PASSWORD].concat()), NO_ANSWER);

    let file = |name| pki.dir().join(name);
    let tls = json!({"ca_file": file("ca.crt"), "cert_file": file("client.crt"), "key_file": file("client.key")});
    let prometheus = Prometheus::builder()
        .target(agent.address())
        .scrape_setting("scheme", json!("https"))
        .scrape_setting("tls_config", tls)
        .scrape_setting("basic_auth", json!({"username": "prometheus", "password": "pass:wörd"}))
        .start();
    let refused =
        wait_for("a scrape", PATIENCE, || prometheus.query("ibvigil_http_refused_total").pop());
    assert_eq!(refused.value, 12.0);
    assert!(!agent.stderr().contains("wörd") && !agent.stderr().contains("$2b$"));
}

#[test]
fn certificates_are_reloaded_and_half_a_renewal_keeps_the_old_ones() {
    let (old, new) = (Authority::new(), Authority::new());
    let agent = old.agent(&[TLS, CLIENT_CA]);
    old.take("server.crt", &new);
    wait_until("a complaint", PATIENCE, || {
        assert_eq!(old.status(&agent, "/metrics", &CERTIFICATE), 200);
        agent.stderr().contains("keeping the previous certificates")
    });
    old.take("server.key", &new);
    old.take("ca.crt", &new);
    wait_until("the new pair", PATIENCE, || new.status(&agent, "/metrics", &CERTIFICATE) == 200);
    assert_eq!(old.status(&agent, "/metrics", &CERTIFICATE), NO_ANSWER, "the old client");
}

#[test]
fn bad_files_stop_the_start_and_config_prints_no_secret() {
    let pki = Authority::new();
    let run = |config: &str, args: &[&str]| {
        let file = write_file(pki.dir(), "ibvigil.toml", &pki.config(&[config]));
        outcome(ibvigil().arg("--config.file").arg(file).args(args))
    };
    let key = read_text(&pki.dir().join("server.key"));
    write_file(pki.dir(), "cut.key", &key[..key.len() / 2]);
    for (config, expected) in [
        (TLS.replace("server.key", "gone.key"), "gone.key: No such file"),
        (TLS.replace("server.key", "client.key"), "client.key is not the key of"),
        (TLS.replace("server.key", "cut.key"), "cut.key holds no unencrypted PEM private key"),
        (TLS.replace("server.crt", "server.key"), "server.key holds no PEM certificate"),
        (format!("{TLS}client_ca_file = '/dev/null'"), "/dev/null holds no PEM certificate"),
        (format!("[web]\n{CLIENT_CA}"), "needs both cert_file and key_file"),
        (format!("{TLS}users.me = 'hunter2'"), "line 4: expected NAME"),
    ] {
        for args in [&["config"][..], &["--web.listen-address", "127.0.0.1:0"]] {
            let (said, code) = run(&config, args);
            assert!(code == 3 && said.contains(expected), "{said}");
            let secrets = ["hunter2", key.lines().nth(1).unwrap()];
            assert!(!said.contains("listening") && !secrets.iter().any(|it| said.contains(it)));
        }
    }
    let (printed, code) = run(&format!("{TLS}{}", users(4)), &["config"]);
    assert!(code == 0 && printed.contains("prometheus = \"<redacted>\""), "{printed}");
}

#[test]
fn unfinished_handshakes_hold_up_nobody() {
    let pki = Authority::new();
    let agent = pki.agent(&[TLS]);
    let stall = |_| {
        let mut stream = TcpStream::connect(agent.address()).unwrap();
        stream.write_all(&[0x16, 3, 1, 2, 0, 1]).unwrap();
        stream
    };
    let _stalled: Vec<_> = (0..600).map(stall).collect();
    assert_eq!(pki.status(&agent, "/metrics", &["-m", "5"]), 200);
}

#[test]
fn wrong_passwords_hold_up_neither_a_known_scraper_nor_a_first_login_from_elsewhere() {
    let second = format!("users.second = '{}'", bcrypt::hash("other", 4).unwrap());
    let agent = Agent::outside().config(&format!("[web]\n{}{second}", users(6))).eager();
    agent.wait_until_it_says("passwords travel in the clear");
    let scrape = |flags: &[&str]| {
        let mut curl = command(program("curl", "curl"));
        stdout_of(curl.args(["-q", "-sSf", "-m", "15"]).args(flags).arg(agent.url("/metrics")))
    };
    scrape(&PASSWORD);
    let guess = |number| {
        let mut stream = TcpStream::connect(agent.address()).unwrap();
        let encoded = BASE64_STANDARD.encode(format!("prometheus:{number}"));
        write!(stream, "GET / HTTP/1.1\r\nAuthorization: Basic {encoded}\r\n\r\n").unwrap();
        stream
    };
    let guesses: Vec<_> = (0..400).map(guess).collect();
    scrape(&PASSWORD);
    scrape(&["--interface", "127.0.0.2", "--user", "second:other"]);
    assert_eq!(agent.get("/healthz").0, 200);
    let last = guesses.last().unwrap();
    last.set_nonblocking(true).unwrap();
    assert!(last.peek(&mut [0]).is_err(), "the guesses were all answered first");
    assert!(agent.terminate().success());
}

#[test]
fn systemd_hears_of_readiness_and_then_twice_per_watchdog_period() {
    let dir = temp_dir("notify");
    let socket = UnixDatagram::bind(dir.path().join("socket")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    // systemd names the process that is to answer.
    let mut agent = command("sh");
    agent.args(["-c", "WATCHDOG_PID=$$ exec \"$@\"", "sh"]).arg(built("ibvigil"));
    agent.args(["--web.listen-address=127.0.0.1:0", "--config.file=/dev/null"]);
    agent.args(["--path.sysfs=none", "--path.tracefs=none", "--opensm.log=none"]);
    agent.env("NOTIFY_SOCKET", dir.path().join("socket")).env("WATCHDOG_USEC", "600000");
    let started = Instant::now();
    let _agent = Process::spawn("ibvigil", agent, &dir.path().join("output.txt"));
    let heard = [(); 3].map(|()| {
        let mut message = [0; 64];
        let length = socket.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).trim().to_owned()
    });
    assert_eq!(heard, ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]);
    assert!(started.elapsed() >= Duration::from_millis(600));
}
