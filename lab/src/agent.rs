//! The `ibvigil` binary under test.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
};

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::{
    fabric::Fabric,
    http::{get_json, get_ok, http_get, wait_for_200},
    metrics::Metrics,
    opensm::OpenSm,
    process::{Process, temp_dir, write_file},
    programs::{built, command, wrapped},
    relay::Relay,
    wait::{PATIENCE, wait_for, wait_for_advances, wait_until},
};

/// Keeps a command from mentioning the host's own map. A flag after the subcommand wins.
pub(crate) const NO_NAME_MAP: &str = "--node-name-map=/dev/null";

/// For subcommands that need no fabric; for the others see [`Fabric::ibvigil`].
pub fn ibvigil() -> Command {
    let mut ibvigil = command(built("ibvigil"));
    ibvigil.arg(NO_NAME_MAP);
    ibvigil
}

impl Fabric {
    pub fn ibvigil(&self, host: &str) -> Command {
        let mut command = self.command(host, built("ibvigil"));
        // Keeps it away from the state of an agent on this machine. A later flag wins.
        command.arg("--path.state").arg(self.dir().join("no-state")).arg(NO_NAME_MAP);
        command
    }
}

enum Place {
    Host(Fabric, String),
    Relay(Relay),
    Outside,
}

#[must_use]
pub struct AgentBuilder {
    place: Place,
    binary: Option<PathBuf>,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    wrapper: Vec<OsString>,
    config: String,
    port: u16,
    left_to_config: Vec<String>,
    dir: TempDir,
}

impl AgentBuilder {
    fn new(place: Place) -> Self {
        Self {
            place,
            binary: None,
            args: Vec::new(),
            env: Vec::new(),
            wrapper: Vec::new(),
            config: String::new(),
            port: 0,
            left_to_config: Vec::new(),
            dir: temp_dir("agent"),
        }
    }

    /// In place of the one that cargo built for the tests.
    pub fn binary(mut self, path: impl Into<PathBuf>) -> Self {
        self.binary = Some(path.into());
        self
    }

    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn flag(self, name: &str, value: impl Into<OsString>) -> Self {
        self.arg(name).arg(value)
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Starts it through a command that ends by executing its arguments, such as `prlimit`.
    pub fn under(mut self, wrapper: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.wrapper.extend(wrapper.into_iter().map(Into::into));
        self
    }

    /// Appends to the TOML file.
    pub fn config(mut self, toml: &str) -> Self {
        self.config += &format!("{toml}\n");
        self
    }

    /// Withholds one of the lab's default flags, which would win over the TOML file.
    pub fn leave_to_config(mut self, flag: &str) -> Self {
        self.left_to_config.push(flag.into());
        self
    }

    pub fn port(mut self, port: u16) -> Self {
        self.port = port;
        self
    }

    /// Returns once it listens; see also [`Agent::wait_until_ready`].
    #[track_caller]
    pub fn start(mut self) -> Agent {
        Agent { process: self.launch(), setup: self }
    }

    fn is_given(&self, flag: &str) -> bool {
        let names = |arg: &OsString| arg.to_string_lossy().split('=').next() == Some(flag);
        self.args.iter().any(names) || self.left_to_config.iter().any(|left| left == flag)
    }

    #[track_caller]
    fn launch(&mut self) -> Process {
        let dir = self.dir.path();
        // These keep the agent away from the host's own configuration, logs, tracing and devices.
        let mut defaults = vec![
            ("--web.listen-address", format!("127.0.0.1:{}", self.port).into()),
            ("--config.file", write_file(dir, "ibvigil.toml", &self.config)),
            ("--opensm.log", dir.join("no-opensm.log")),
            ("--path.tracefs", dir.join("no-tracefs")),
            ("--path.kmsg", dir.join("no-kmsg")),
            ("--path.state", dir.join("state")),
        ];
        let binary = self.binary.clone().unwrap_or_else(|| built("ibvigil"));
        let (place, mut agent) = match &self.place {
            Place::Host(fabric, host) => (host.as_str(), fabric.command(host, binary)),
            Place::Relay(relay) => {
                defaults.push(("--path.sysfs", relay.sysfs()));
                ("a relay", relay.command(binary))
            }
            Place::Outside => {
                defaults.push(("--path.sysfs", dir.join("no-sysfs")));
                ("no fabric", command(binary))
            }
        };
        if !self.wrapper.is_empty() {
            agent = wrapped(&self.wrapper, &agent);
        }
        for (flag, value) in defaults.iter().filter(|(flag, _)| !self.is_given(flag)) {
            agent.arg(flag).arg(value);
        }
        agent.args(&self.args).envs(self.env.iter().cloned()).current_dir(dir);
        let name = format!("ibvigil on {place}");
        let process = Process::spawn(&name, agent, &dir.join("stderr.txt"));
        self.port = wait_for("the agent to listen", PATIENCE, || {
            process.assert_running();
            let stderr = process.output();
            let rest = stderr.split_once("listening on 127.0.0.1:")?.1;
            rest.split_once(|c: char| !c.is_ascii_digit())?.0.parse().ok()
        });
        process
    }
}

pub struct Agent {
    process: Process,
    setup: AgentBuilder,
}

impl Agent {
    pub fn on(fabric: &Fabric, host: &str) -> AgentBuilder {
        AgentBuilder::new(Place::Host(fabric.clone(), host.into()))
    }

    pub fn behind(relay: &Relay) -> AgentBuilder {
        AgentBuilder::new(Place::Relay(relay.clone()))
    }

    /// On OpenSM's host, reading its log.
    pub fn beside(opensm: &OpenSm) -> AgentBuilder {
        Self::on(opensm.fabric(), opensm.host()).flag("--opensm.log", opensm.log_path())
    }

    /// On no fabric, and with no sysfs unless `--path.sysfs` is given.
    pub fn outside() -> AgentBuilder {
        AgentBuilder::new(Place::Outside)
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub fn dir(&self) -> &Path {
        self.setup.dir.path()
    }

    pub fn state_dir(&self) -> PathBuf {
        self.dir().join("state")
    }

    /// A subcommand that works through its state directory.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = ibvigil();
        command.args(args).arg("--path.state").arg(self.state_dir());
        command
    }

    pub fn port(&self) -> u16 {
        self.setup.port
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port())
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, String) {
        http_get(&self.url(path)).unwrap_or_else(|error| panic!("GET {path}: {error}"))
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        wait_for_200(&self.process, &self.url("/readyz"));
    }

    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        Metrics::parse(&get_ok(&self.url("/metrics")))
    }

    /// Waits until every target of `source` has ended so many more good rounds. The first of them
    /// may have begun before the call.
    #[track_caller]
    pub fn wait_for_rounds(&self, source: &str, rounds: u32) {
        const STAMP: &str = "ibvigil_source_last_success_timestamp_seconds";
        wait_for_advances(&format!("a round of the source {source}"), rounds, || {
            // Parsing a whole fabric's series would take the core that the agent needs.
            let scrape = get_ok(&self.url("/metrics"));
            let lines: Vec<_> = scrape.lines().filter(|line| line.starts_with(STAMP)).collect();
            let stamps = Metrics::parse(&lines.join("\n"));
            stamps.matching(STAMP, &[("source", source)]).iter().map(|it| it.value).reduce(f64::min)
        });
    }

    #[track_caller]
    pub fn findings(&self) -> Vec<Value> {
        let answer = get_json(&self.url("/api/v1/findings"));
        answer["findings"].as_array().expect("a list of findings").clone()
    }

    #[track_caller]
    pub fn finding(&self, name: &str) -> Option<Value> {
        self.findings().into_iter().find(|finding| finding["name"] == name)
    }

    /// Since its latest start.
    pub fn stderr(&self) -> String {
        self.process.output()
    }

    /// A thread of its own writes the messages, so one may come after the state that it tells of.
    #[track_caller]
    pub fn wait_until_it_says(&self, words: &str) {
        wait_until(&format!("the message {words:?}"), PATIENCE, || self.stderr().contains(words));
    }

    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    pub fn kill(&self) {
        self.process.kill();
    }

    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.process.terminate()
    }

    /// Terminates it if need be, and starts it with the same flags on the same port.
    #[track_caller]
    pub fn restart(&mut self) {
        self.terminate();
        self.process = self.setup.launch();
    }
}
