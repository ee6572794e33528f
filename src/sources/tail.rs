//! Following one path through renames, truncations and deletions, losing and repeating nothing.

use std::{
    fs::{self, File, Metadata},
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use nix::unistd::{Whence, lseek};

const CHUNK: usize = 256 << 10;
/// The bytes before the offset, by which a file that was truncated and has regrown is known.
const FINGERPRINT: usize = 1024;
/// A renamed file is read until its successor is in use and it has been still for this long.
const LATE_WRITES: Duration = Duration::from_mins(1);
const MOST_RENAMED: usize = 4;

pub type FileId = (u64, u64);

pub fn file_id(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

/// Bytes of one file, in order. A line may be cut between two calls.
pub trait Sink {
    /// What the sink keeps for each file.
    type Stream;

    fn open(&mut self) -> Self::Stream;
    fn write(&mut self, stream: &mut Self::Stream, bytes: &[u8]);
    fn close(&mut self, stream: Self::Stream);
}

pub struct Tail<S: Sink> {
    path: PathBuf,
    /// The oldest first. The last is the one at the path, unless that was deleted.
    files: Vec<Followed<S::Stream>>,
    buffer: Vec<u8>,
}

struct Followed<Stream> {
    id: FileId,
    cursor: Cursor,
    stream: Stream,
    last_needed: Instant,
    /// Its modification time when it was last found empty.
    seen_empty: Option<SystemTime>,
    /// The files beside it as they last were. A copy that matters is not among them.
    siblings: Vec<Sibling>,
}

struct Sibling {
    version: (FileId, SystemTime),
    path: PathBuf,
}

struct Cursor {
    file: File,
    offset: u64,
    fingerprint: Vec<u8>,
}

impl<S: Sink> Tail<S> {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), files: Vec::new(), buffer: vec![0; FINGERPRINT + CHUNK] }
    }

    /// Starts at most `length` bytes before the end. Returns the file's state then.
    pub fn open_near_end(&mut self, length: u64, sink: &mut S) -> io::Result<Metadata> {
        let metadata = self.open(sink)?;
        self.files.last_mut().expect("just opened").cursor.offset =
            metadata.len().saturating_sub(length);
        Ok(metadata)
    }

    /// Reads the newest file up to about `offset`, past the sink.
    pub fn read_up_to(
        &mut self,
        offset: u64,
        mut take: impl FnMut(&mut S::Stream, &[u8]),
    ) -> io::Result<()> {
        let Some(file) = self.files.last_mut() else { return Ok(()) };
        while file.cursor.offset < offset {
            let wanted =
                file.cursor.fingerprint.len() + CHUNK.min((offset - file.cursor.offset) as usize);
            let Some(bytes @ [_, ..]) = file.cursor.read(&mut self.buffer[..wanted])? else {
                break;
            };
            take(&mut file.stream, bytes);
        }
        Ok(())
    }

    /// Passes on at most one chunk, and returns whether there was one.
    pub fn step(&mut self, sink: &mut S) -> io::Result<bool> {
        let followed = self.file_ids();
        let siblings = || siblings(&self.path, &followed);
        for file in &mut self.files {
            if file.read(siblings, &mut self.buffer, sink)? {
                return Ok(true);
            }
        }
        self.retire(sink);
        let at_path = file_id(&fs::metadata(&self.path)?);
        match self.files.iter().position(|file| file.id == at_path) {
            Some(index) => self.files[index..].rotate_left(1),
            None => return self.open(sink).map(|_| true),
        }
        Ok(false)
    }

    pub fn streams(&mut self) -> impl Iterator<Item = &mut S::Stream> {
        self.files.iter_mut().map(|file| &mut file.stream)
    }

    pub fn file_ids(&self) -> Vec<FileId> {
        self.files.iter().map(|file| file.id).collect()
    }

    fn offset(&self) -> u64 {
        self.files.last().map_or(0, |file| file.cursor.offset)
    }

    pub fn bytes_behind(&self) -> u64 {
        let behind = |cursor: &Cursor| {
            Some(cursor.file.metadata().ok()?.len().saturating_sub(cursor.offset))
        };
        self.files.iter().filter_map(|file| behind(&file.cursor)).sum()
    }

    fn open(&mut self, sink: &mut S) -> io::Result<Metadata> {
        // Opening a pipe would wait for a writer, and reading it would take what is not ours.
        if !fs::metadata(&self.path)?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let cursor = Cursor { file: File::open(&self.path)?, offset: 0, fingerprint: Vec::new() };
        let metadata = cursor.file.metadata()?;
        let (id, last_needed) = (file_id(&metadata), Instant::now());
        if self.files.iter().all(|file| file.id != id) {
            self.files.push(Followed {
                id,
                cursor,
                stream: sink.open(),
                last_needed,
                seen_empty: None,
                siblings: siblings(&self.path, &[id]),
            });
        }
        Ok(metadata)
    }

    /// OpenSM goes on writing to a renamed file until it is told to reopen.
    fn retire(&mut self, sink: &mut S) {
        if self.offset() == 0 {
            self.files.iter_mut().for_each(|file| file.last_needed = Instant::now());
        }
        while let [oldest, _, ..] = &self.files[..]
            && (oldest.last_needed.elapsed() > LATE_WRITES || self.files.len() > MOST_RENAMED + 1)
        {
            sink.close(self.files.remove(0).stream);
        }
    }
}

impl<Stream> Followed<Stream> {
    fn read<S: Sink<Stream = Stream>>(
        &mut self,
        siblings: impl Fn() -> Vec<Sibling>,
        buffer: &mut [u8],
        sink: &mut S,
    ) -> io::Result<bool> {
        if self.cursor.offset == 0 {
            // An empty file has no fingerprint to show that it was filled and emptied again.
            let modified = self.cursor.file.metadata()?.modified()?;
            if self.seen_empty.replace(modified) != Some(modified) {
                self.read_copy(siblings(), buffer, sink);
            }
        }
        match self.cursor.read(buffer)? {
            Some([]) => return Ok(false),
            Some(bytes) => sink.write(&mut self.stream, bytes),
            None => {
                self.read_copy(siblings(), buffer, sink);
                (self.cursor.offset, self.cursor.fingerprint) = (0, Vec::new());
            }
        }
        self.last_needed = Instant::now();
        Ok(true)
    }

    /// After a copytruncate, what was written since the last read is only in the copy: a new file
    /// beside this one that holds the fingerprint where this one did.
    fn read_copy<S: Sink<Stream = Stream>>(
        &mut self,
        siblings: Vec<Sibling>,
        buffer: &mut [u8],
        sink: &mut S,
    ) {
        let known = std::mem::replace(&mut self.siblings, siblings);
        let new =
            self.siblings.iter().filter(|it| known.iter().all(|old| old.version != it.version));
        for file in new.filter_map(|sibling| File::open(&sibling.path).ok()) {
            let Cursor { offset, fingerprint, .. } = &self.cursor;
            if *offset == 0 && starts_alike(&file, &self.cursor.file) {
                continue;
            }
            let mut copy = Cursor { file, offset: *offset, fingerprint: fingerprint.clone() };
            while let Ok(Some(bytes)) = copy.read(buffer) {
                if bytes.is_empty() {
                    return;
                }
                sink.write(&mut self.stream, bytes);
            }
        }
    }
}

impl Cursor {
    /// The next bytes, or `None` if the file no longer holds what was read from it. One read takes
    /// the fingerprint and the new bytes, so that no truncation can come between.
    fn read<'a>(&mut self, buffer: &'a mut [u8]) -> io::Result<Option<&'a [u8]>> {
        let fresh = self.fingerprint.is_empty();
        if fresh {
            // A writer that keeps its position across a truncation leaves a hole before it.
            self.offset = lseek(&self.file, self.offset as i64, Whence::SeekData)
                .map_or(self.offset, |at| at as u64);
        }
        let length = self.file.read_at(buffer, self.offset - self.fingerprint.len() as u64)?;
        let Some(new) = buffer[..length].strip_prefix(&self.fingerprint[..]) else {
            return Ok(None);
        };
        if fresh && length == 0 && self.file.metadata()?.len() < self.offset {
            return Ok(None);
        }
        self.offset += new.len() as u64;
        self.fingerprint = buffer[length.saturating_sub(FINGERPRINT)..length].to_vec();
        let zeros = if fresh { new.iter().take_while(|byte| **byte == 0).count() } else { 0 };
        Ok(Some(&new[zeros..]))
    }
}

/// Where logrotate would put a copy, the newest first.
fn siblings(path: &Path, followed: &[FileId]) -> Vec<Sibling> {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let directory = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let sibling = |entry: fs::DirEntry| {
        let suffix = entry.file_name().as_encoded_bytes().strip_prefix(name)?.to_vec();
        let metadata =
            entry.metadata().ok().filter(|it| it.is_file() && !followed.contains(&file_id(it)))?;
        let version = (file_id(&metadata), metadata.modified().ok()?);
        // `.1` and `-20250402`, but not `.1.gz`, nor another instance's `.rail2`.
        let is_rotated = suffix.iter().all(|byte| !byte.is_ascii_alphabetic())
            || [&b".old"[..], b".bak"].contains(&&suffix[..]);
        (!suffix.is_empty() && is_rotated).then(|| Sibling { version, path: entry.path() })
    };
    let mut found: Vec<_> =
        fs::read_dir(directory).into_iter().flatten().flatten().filter_map(sibling).collect();
    found.sort_by_key(|sibling| std::cmp::Reverse(sibling.version.1));
    found
}

/// A copy of what the file still holds: the truncation has yet to come.
fn starts_alike(copy: &File, original: &File) -> bool {
    let head = |file: &File| {
        let mut cursor =
            Cursor { file: file.try_clone().ok()?, offset: 0, fingerprint: Vec::new() };
        // More than a block, since a hole ends in the zeros of one.
        Some(cursor.read(&mut [0; 8 * FINGERPRINT]).ok()??.to_vec())
    };
    head(original).zip(head(copy)).is_some_and(|(original, copy)| original.starts_with(&copy))
}

#[cfg(test)]
mod tests;
