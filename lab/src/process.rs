//! Child processes that never outlive their owner.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, ChildStdin, Command, ExitStatus, Stdio},
    sync::{LazyLock, Mutex, MutexGuard, PoisonError, mpsc},
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;

use super::{
    failure,
    wait::{PATIENCE, wait_for},
};

/// Killed on drop. If a panic caused the drop, the ends of its logs are printed.
pub struct Process {
    name: String,
    child: Mutex<Child>,
    output: PathBuf,
    other_logs: Vec<PathBuf>,
}

impl Process {
    /// Both output streams replace the file `output`. Standard input stays open and silent.
    pub fn spawn(name: &str, mut command: Command, output: &Path) -> Self {
        let file = File::create(output).expect("a file for the output");
        command.stdin(Stdio::piped()).stdout(file.try_clone().expect("dup")).stderr(file);
        Self::spawn_redirected(name, command, output)
    }

    /// For a command whose streams are already set, one of them to `output`.
    pub fn spawn_redirected(name: &str, mut command: Command, output: &Path) -> Self {
        failure::keep_messages();
        // Ctrl-C is for the owner, which then ends its children in order.
        command.process_group(0);
        let child = spawn_from_lasting_thread(command);
        let child = child.unwrap_or_else(|error| panic!("cannot start {name}: {error}")).into();
        Self { name: name.into(), child, output: output.into(), other_logs: Vec::new() }
    }

    pub fn with_log(mut self, log: &Path) -> Self {
        self.other_logs.push(log.into());
        self
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn pid(&self) -> u32 {
        self.child().id()
    }

    pub fn take_stdin(&self) -> ChildStdin {
        self.child().stdin.take().expect("a pipe to standard input")
    }

    pub fn output(&self) -> String {
        read_text(&self.output)
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child().try_wait().expect("waitpid")
    }

    #[track_caller]
    pub fn assert_running(&self) {
        if let Some(status) = self.exit_status() {
            panic!("{} ended early, with {status}", self.name);
        }
    }

    /// Does nothing once the process has been reaped, as its id may be another's by then.
    pub fn signal(&self, signal: Signal) {
        let mut child = self.child();
        if let Ok(None) = child.try_wait() {
            kill(Pid::from_raw(child.id() as i32), signal).expect("a signal to our own child");
        }
    }

    #[track_caller]
    pub fn wait(&self, timeout: Duration) -> ExitStatus {
        wait_for(&format!("{} to exit", self.name), timeout, || self.exit_status())
    }

    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.wait(PATIENCE)
    }

    pub fn kill(&self) {
        let mut child = self.child();
        let _ = child.kill();
        let _ = child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            for log in [&self.output].into_iter().chain(&self.other_logs) {
                let tail = tail(log).unwrap_or_else(|error| error.to_string());
                eprintln!("---- {}: {} ----\n{tail}", self.name, log.display());
            }
            failure::repeat_message();
        }
    }
}

/// The parent-death signal comes when the spawning thread ends, so that thread must never end.
fn spawn_from_lasting_thread(command: Command) -> io::Result<Child> {
    type Order = (Command, mpsc::Sender<io::Result<Child>>);
    static SPAWNER: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
        let (sender, orders) = mpsc::channel::<Order>();
        thread::spawn(move || {
            for (mut command, reply) in orders {
                let _ = reply.send(command.spawn());
            }
        });
        sender
    });
    let (reply, child) = mpsc::channel();
    SPAWNER.send((command, reply)).expect("the spawner lives");
    child.recv().expect("the spawner lives")
}

fn tail(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(16 << 10)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut lines: Vec<_> = text.lines().collect();
    lines.dedup();
    Ok(lines[lines.len().saturating_sub(25)..].join("\n"))
}

/// Empty while the file does not exist.
pub fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

pub fn write_file(dir: &Path, name: &str, text: &str) -> PathBuf {
    let path = dir.join(name);
    fs::write(&path, text).unwrap_or_else(|error| panic!("cannot write {path:?}: {error}"));
    path
}

pub fn temp_dir(purpose: &str) -> TempDir {
    TempDir::with_prefix(format!("ibvigil-{purpose}-")).expect("a temporary directory")
}

/// Runs a command that must succeed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|s| String::from_utf8_lossy(s));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}
