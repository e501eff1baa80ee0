//! A body that is kept on disk, because it is large or slow to come. Every call here blocks.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::machine;
use crate::model::Failure;
use crate::model::compression::{self, CodedBody, Coding, DecodeError, DecodeLimits, DecodeOutput};
use crate::pipelines::files;

#[derive(Clone)]
pub enum SpoolFolder {
    /// A file with no name, which goes when the process does.
    Temporary,
    /// A file in `FILES_STORE`, which a rename will save.
    Store(PathBuf),
}

impl SpoolFolder {
    pub fn failure(&self, error: &io::Error) -> Failure {
        match self {
            Self::Temporary => machine::unwritable(error, &std::env::temp_dir(), "TMPDIR"),
            Self::Store(folder) => machine::unwritable(error, folder, "FILES_STORE"),
        }
    }
}

#[derive(Clone)]
pub enum SpoolFile {
    Nameless(Arc<File>),
    Named(Arc<NamedTempFile>),
}

#[derive(Clone)]
pub struct Spool {
    folder: SpoolFolder,
    pub handle: SpoolFile,
    start: Vec<u8>,
    size: usize,
}

impl Spool {
    pub fn new(folder: SpoolFolder) -> io::Result<Self> {
        let handle = match &folder {
            SpoolFolder::Temporary => SpoolFile::Nameless(tempfile::tempfile()?.into()),
            SpoolFolder::Store(folder) => SpoolFile::Named(files::partial_in(folder)?.into()),
        };
        Ok(Self { folder, handle, start: Vec::new(), size: 0 })
    }

    fn file(&self) -> &File {
        match &self.handle {
            SpoolFile::Nameless(file) => file,
            SpoolFile::Named(file) => file.as_file(),
        }
    }

    fn rewound(&self) -> io::Result<&File> {
        self.file().rewind().map(|()| self.file())
    }

    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.size);
        self.rewound()?.read_to_end(&mut bytes).map(|_| bytes)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file().write(bytes)?;
        self.start.extend_from_slice(&bytes[..count.min(compression::SNIFFED_BYTES - self.start.len())]);
        self.size += count;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl CodedBody for Spool {
    fn start(&self) -> &[u8] {
        &self.start
    }

    fn size(&self) -> usize {
        self.size
    }

    fn undo(&self, coding: Coding, rules: DecodeLimits) -> Result<Self, DecodeError<Self>> {
        let mut decoded = Self::new(self.folder.clone()).map_err(DecodeError::Corrupt)?;
        let input = BufReader::with_capacity(64 << 10, self.rewound().map_err(DecodeError::Corrupt)?);
        let result = DecodeOutput::streaming(&mut decoded, rules).undo(coding, input);
        DecodeError::check(result, decoded)
    }
}
