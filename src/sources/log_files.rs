//! Finding OpenSM's logs, and waking up when one changes.

use std::{
    path::{Path, PathBuf},
    sync::{LazyLock, mpsc},
    time::Duration,
};

use notify::Watcher;
use regex::Regex;

use super::tail::{FileId, file_id};

/// One per port, and no host has this many.
pub const MOST_LOGS: usize = 32;

/// What logrotate adds to a name: `.1`, `-20250402`, `.2.gz`.
static ROTATED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\.log[.-][0-9_-]+$|\.(gz|xz|bz2|zst|old)$").expect("a valid pattern")
});

pub struct FoundLog {
    pub path: PathBuf,
    /// The path with its links resolved.
    pub real: Option<PathBuf>,
    pub id: Option<FileId>,
}

/// A wildcard leaves out rotated files, whose records have been counted under their first name.
pub fn find(pattern: &str) -> Vec<FoundLog> {
    let is_rotated =
        |path: &PathBuf| path != Path::new(pattern) && ROTATED.is_match(&path.to_string_lossy());
    let describe = |path: PathBuf| FoundLog {
        real: path.canonicalize().ok(),
        id: path.metadata().ok().map(|metadata| file_id(&metadata)),
        path,
    };
    let paths = glob::glob(pattern).into_iter().flatten().flatten();
    paths.filter(|path| !path.is_dir() && !is_rotated(path)).map(describe).collect()
}

/// Cuts a wait short when the file changes. Without inotify the wait merely runs its length.
pub struct Wakeup {
    watcher: Option<notify::RecommendedWatcher>,
    watching: bool,
    changes: mpsc::Receiver<()>,
    /// Keeps the channel open when there is no watcher.
    _sender: mpsc::SyncSender<()>,
}

impl Wakeup {
    pub fn new(path: &Path) -> Self {
        let (sender, changes) = mpsc::sync_channel(1);
        let signal = sender.clone();
        let watcher = notify::recommended_watcher(move |_| signal.try_send(()).unwrap_or_default())
            .inspect_err(|error| {
                tracing::warn!("{}: no inotify ({error}); polling instead", path.display())
            });
        Self { watcher: watcher.ok(), watching: false, changes, _sender: sender }
    }

    /// A watch is on the file, not its name. It is also dropped while the file is busy, when each
    /// write would cost a wake-up.
    pub fn unwatch(&mut self, path: &Path) {
        if let Some(watcher) = self.watcher.as_mut().filter(|_| self.watching) {
            let _ = watcher.unwatch(path);
        }
        self.watching = false;
    }

    pub fn wait(&mut self, path: &Path, longest: Duration) {
        if let Some(watcher) = self.watcher.as_mut().filter(|_| !self.watching) {
            self.watching = watcher.watch(path, notify::RecursiveMode::NonRecursive).is_ok();
            if self.watching {
                // A write may have come just before the watch.
                return;
            }
        }
        let _ = self.changes.recv_timeout(longest);
    }
}
