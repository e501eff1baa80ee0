//! The output that a feed's bytes go to: a locked file, compressed or not, or a stream.
//!
//! A file is valid after every write. Its closing text is written each time and written over the
//! next, and a write that fails is taken back.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::Feed;
use super::filesystem::{self, LockedFile};

/// A compressed member is made again with the next items until it holds this much, so that a slow
/// crawl compresses as well as a quick one.
const MEMBER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

pub struct FeedOutput {
    out: Out,
    compression: Option<Compression>,
    /// The old content is still to go.
    pub replace: bool,
}

enum Out {
    Stream(Box<dyn Write + Send>),
    File(OpenFile),
}

struct OpenFile {
    file: LockedFile,
    path: PathBuf,
    /// The offset before which the content is final. `None` is the file's end.
    settled: Option<u64>,
    /// The text after that offset, less the closing text.
    unsettled: Vec<u8>,
    /// The file was made for this crawl, and nothing has been written to it.
    is_blank: bool,
}

/// Returns a file's content, from where it has been read to.
pub fn decompressed(file: File, compression: Option<Compression>) -> io::Result<Box<dyn Read>> {
    let file = BufReader::new(file);
    Ok(match compression {
        None => Box::new(file),
        Some(Compression::Gzip) => Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(file))),
        Some(Compression::Zstd) => Box::new(BufReader::new(zstd::Decoder::with_buffer(file)?)),
    })
}

fn compressor<'a>(
    compression: Option<Compression>,
    out: impl Write + 'a,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    match compression {
        None => {
            let mut out = io::BufWriter::new(out);
            write(&mut out).and_then(|()| out.flush())
        }
        Some(Compression::Gzip) => {
            let mut out = flate2::write::GzEncoder::new(out, flate2::Compression::default());
            write(&mut out).and_then(|()| out.finish()?.flush())
        }
        Some(Compression::Zstd) => {
            let mut out = zstd::Encoder::new(out, 0)?;
            write(&mut out).and_then(|()| out.finish()?.flush())
        }
    }
}

impl FeedOutput {
    /// Opens or makes a plain file, and locks it.
    pub fn of_file(path: &Path, feed: &Feed) -> io::Result<Self> {
        let is_blank = !path.exists();
        let file = filesystem::open_locked(path)?;
        let open = OpenFile { file, path: path.canonicalize()?, settled: None, unsettled: Vec::new(), is_blank };
        Ok(Self { out: Out::File(open), compression: feed.compression, replace: feed.replace })
    }

    pub fn of_stream(stream: Box<dyn Write + Send>, feed: &Feed) -> Self {
        Self { out: Out::Stream(stream), compression: feed.compression, replace: feed.replace }
    }

    pub fn is_stream(&self) -> bool {
        matches!(self.out, Out::Stream(_))
    }

    pub fn is_compressed(&self) -> bool {
        self.compression.is_some()
    }

    /// Returns the file and that file's own name, unless the output is a stream.
    pub fn file(&self) -> Option<(&File, &Path)> {
        if let Out::File(open) = &self.out { Some((&open.file.0, &open.path)) } else { None }
    }

    /// Returns a file with no name, on the disk that the feed is on.
    pub fn scratch_file(&self) -> io::Result<File> {
        match &self.out {
            Out::File(open) => tempfile::tempfile_in(open.path.parent().unwrap_or(&open.path)),
            Out::Stream(_) => tempfile::tempfile(),
        }
    }

    /// Returns the bytes that the output takes on disk, not counting content that is still to go.
    pub fn len(&self) -> io::Result<u64> {
        match &self.out {
            Out::File(open) if !self.replace => Ok(open.file.0.metadata()?.len()),
            Out::File(_) | Out::Stream(_) => Ok(0),
        }
    }

    /// Returns what the output holds, decompressed. Plain content is read from `skip` bytes on.
    pub fn content(&self, skip: u64) -> io::Result<Box<dyn Read>> {
        let (Out::File(open), 1..) = (&self.out, self.len()?) else { return Ok(Box::new(io::empty())) };
        let mut file = open.file.0.try_clone()?;
        file.seek(SeekFrom::Start(if self.is_compressed() { 0 } else { skip }))?;
        decompressed(file, self.compression)
    }

    /// Has the next write go over all but the first `length` bytes of the content.
    pub fn keep_only(&mut self, length: u64) -> io::Result<()> {
        match &mut self.out {
            Out::File(open) if self.compression.is_none() => open.settled = Some(length),
            Out::File(_) | Out::Stream(_) => self.rewrite(|old, new| io::copy(&mut old.take(length), new).map(drop))?,
        }
        Ok(())
    }

    /// Replaces the old content with new, whole or not at all.
    pub fn rewrite(&mut self, change: impl FnOnce(&mut dyn Read, &mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let mut old = self.content(0)?;
        match &mut self.out {
            Out::Stream(stream) => compressor(self.compression, stream, |new| change(&mut old, new))?,
            Out::File(open) => {
                // The feed's lock covers this name too, and one that a kill leaves behind is used again.
                let name = TempPath::try_from_path(filesystem::hidden(&open.path, "new"))?;
                let new = filesystem::open_beside(&open.file.0, &name)?;
                new.set_len(0)?;
                filesystem::lock(&new)?;
                compressor(self.compression, &new, |new| change(&mut old, new))?;
                new.sync_data()?;
                if filesystem::swap(&name, &open.file.0, &open.path)? == filesystem::Swapped::New {
                    open.file = LockedFile(new);
                }
                (open.settled, open.unsettled, open.is_blank) = (None, Vec::new(), false);
            }
        }
        self.replace = false;
        Ok(())
    }

    /// Appends text. `closer` makes a file valid. A stream gets it only from the last call, as part of `text`.
    pub fn append(&mut self, text: &[u8], closer: &[u8]) -> io::Result<()> {
        let compression = self.compression;
        let open = match &mut self.out {
            Out::Stream(stream) if compression.is_none() => {
                return stream.write_all(text).and_then(|()| stream.flush());
            }
            Out::Stream(stream) => return compressor(compression, stream, |out| out.write_all(text)),
            Out::File(open) => open,
        };
        if std::mem::take(&mut self.replace) {
            open.file.0.set_len(0)?;
        }
        let start = open.settled.map_or_else(|| open.file.0.seek(SeekFrom::End(0)), Ok)?;
        let mut old = Vec::new();
        open.file.0.seek(SeekFrom::Start(start))?;
        open.file.0.read_to_end(&mut old)?;

        let mut new = Vec::new();
        compressor(compression, &mut new, |out| out.write_all(&open.unsettled).and_then(|()| out.write_all(text)))?;
        let body = new.len() as u64;
        if !closer.is_empty() {
            compressor(compression, &mut new, |out| out.write_all(closer))?;
        }
        let mut put = |bytes: &[u8]| {
            open.file.0.seek(SeekFrom::Start(start))?;
            open.file.0.write_all(bytes)?;
            if bytes.len() <= old.len() { open.file.0.set_len(start + bytes.len() as u64) } else { Ok(()) }
        };
        put(&new).inspect_err(|_| _ = put(&old))?;

        open.is_blank = false;
        if compression.is_some() && open.unsettled.len() + text.len() < MEMBER_BYTES {
            open.unsettled.extend(text);
            open.settled = Some(start);
        } else {
            (open.settled, open.unsettled) = (Some(start + body), Vec::new());
        }
        Ok(())
    }

    /// Waits until a file is on the disk.
    pub fn sync(&self) -> io::Result<()> {
        if let Out::File(open) = &self.out { open.file.0.sync_data() } else { Ok(()) }
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        // In most formats a file of no bytes is not valid, so a crawl that failed leaves none behind.
        if self.is_blank {
            _ = std::fs::remove_file(&self.path);
        }
    }
}
