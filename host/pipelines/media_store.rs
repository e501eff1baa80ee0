//! The folders and buckets that a Scrapy project's media pipelines save into. Every call here blocks.
//!
//! A plugin chooses each path, often from what a site said, so nothing here may touch a file outside its folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use md5::{Digest, Md5};
use tempfile::NamedTempFile;

use super::files::{self, PARTIAL};
use super::s3_store::{FileContent, S3Store};
use crate::context::Log;
use crate::s3::{S3Access, S3Address};
use crate::secrets::redacted_location;
use crate::settings::Settings;

/// A store for each of the two settings.
#[derive(Clone)]
pub struct MediaStores {
    pub files: Arc<MediaStore>,
    pub images: Arc<MediaStore>,
}

impl MediaStores {
    pub fn of(settings: &Settings) -> Self {
        Self::at(settings.files_store.clone(), settings.images_store.clone(), &S3Access::of(settings))
    }

    fn at(files: Option<PathBuf>, images: Option<PathBuf>, access: &S3Access) -> Self {
        let store = |setting, folder| {
            Arc::new(MediaStore {
                setting,
                folder,
                access: access.clone(),
                root: OnceLock::new(),
                bucket: OnceLock::new(),
            })
        };
        Self { files: store("FILES_STORE", files), images: store("IMAGES_STORE", images) }
    }
}

impl Default for MediaStores {
    fn default() -> Self {
        Self::at(None, None, &S3Access::default())
    }
}

#[derive(Debug, PartialEq)]
pub enum MediaError {
    /// This one path cannot be used.
    Path(String),
    /// The store cannot be used, which is the fault of this machine or of its operator.
    Store(String),
}

pub struct MediaStore {
    setting: &'static str,
    folder: Option<PathBuf>,
    /// This is the folder with its symbolic links resolved, once it has been prepared.
    root: OnceLock<PathBuf>,
    access: S3Access,
    /// This is the store if it is in S3, once it has been prepared.
    bucket: OnceLock<S3Store>,
}

impl MediaStore {
    /// Returns the store's real path, or its URL. The first call prepares the store.
    pub fn root(&self) -> Result<&Path, MediaError> {
        if let Some(root) = self.root.get() {
            return Ok(root);
        }
        let folder = self.folder.as_ref().ok_or_else(|| {
            MediaError::Store(format!(
                "the spider saves files, and a built plugin cannot choose where; name a folder with -s {}=FOLDER",
                self.setting
            ))
        })?;
        let root =
            match files::open_store(folder, &self.access, &Log::general()).map_err(|error| self.broken(&error))? {
                Some(bucket) => {
                    self.bucket.get_or_init(|| bucket);
                    folder.clone()
                }
                None => folder.canonicalize().map_err(|error| self.broken(&error))?,
            };
        Ok(self.root.get_or_init(|| root))
    }

    /// Returns the store and a file's address in it, if the store is in S3.
    fn object(&self, path: &str) -> Result<Option<(&S3Store, S3Address)>, MediaError> {
        let Some(bucket) = self.root().map(|_| self.bucket.get())? else { return Ok(None) };
        Ok(Some((bucket, bucket.address(&self.names(path)?.join("/")).map_err(|error| self.refusal(path, error))?)))
    }

    /// Returns a file's checksum and the time of its last change, if there is such a file.
    pub fn stat(&self, path: &str) -> Result<Option<(String, SystemTime)>, MediaError> {
        if let Some((bucket, address)) = self.object(path)? {
            // The tag of an object that another program has put in one piece is its checksum.
            let found = bucket.stat(&address).map_err(|error| self.broken(&error))?;
            return Ok(
                found.map(|found| (found.note.or(found.etag).unwrap_or_default().replace('"', ""), found.modified))
            );
        }
        let named = self.names(path)?.iter().fold(self.root()?.to_owned(), |folder, name| folder.join(name));
        let Ok(real) = named.canonicalize() else { return Ok(None) };
        self.check_inside(&real, path)?;
        let read = || Ok((checksum(File::open(&real)?)?, real.metadata()?.modified()?));
        // A file that cannot be read is fetched again, and saving that tells whether the store works.
        Ok(real.is_file().then(read).and_then(io::Result::ok))
    }

    /// Saves a file, and returns its checksum.
    pub fn save(&self, path: &str, content: &[u8]) -> Result<String, MediaError> {
        let sum = checksum(content).map_err(|error| self.broken(&error))?;
        match self.object(path)? {
            Some((bucket, address)) => bucket
                .save(&address, FileContent::InMemory(content.to_vec().into()), &sum)
                .map_err(|error| self.broken(&error)),
            None => self.copy(content, &self.make_place(path)?, path),
        }
        .map(|()| sum)
    }

    /// Does what [`Self::save`] does with a download that is on disk, and moves it if it can.
    pub fn save_download(&self, path: &str, download: &NamedTempFile) -> Result<String, MediaError> {
        let rewound = || download.as_file().rewind().map(|()| download.as_file());
        let sum = rewound().and_then(checksum).map_err(|error| self.broken(&error))?;
        if let Some((bucket, address)) = self.object(path)? {
            let saved = bucket.save(&address, FileContent::OnDisk(download.as_file()), &sum);
            return saved.map(|()| sum).map_err(|error| self.broken(&error));
        }
        let place = self.make_place(path)?;
        if fs::rename(download.path(), &place).is_err() {
            self.copy(rewound().map_err(|error| self.broken(&error))?, &place, path)?;
        }
        Ok(sum)
    }

    fn copy(&self, mut content: impl Read, place: &Path, path: &str) -> Result<(), MediaError> {
        let mut partial = files::partial_in(self.root()?).map_err(|error| self.broken(&error))?;
        io::copy(&mut content, &mut partial).map_err(|error| self.broken(&error))?;
        // A rename replaces a symbolic link, and does not follow it.
        partial.persist(place).map(drop).map_err(|failed| self.blame(&failed.error, path))
    }

    /// Makes the folders that a file goes in, and returns its real path.
    fn make_place(&self, path: &str) -> Result<PathBuf, MediaError> {
        let names = self.names(path)?;
        let (file, folders) = names.split_last().expect("a path has a name");
        let mut place = self.root()?.to_owned();
        for name in folders {
            place.push(name);
            match fs::create_dir(&place) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(self.blame(&error, path)),
                Ok(()) | Err(_) => {}
            }
            place = place.canonicalize().map_err(|error| self.refusal(path, error))?;
            self.check_inside(&place, path)?;
        }
        Ok(place.join(file))
    }

    /// Splits a path into one or more plain names. As in Scrapy, a leading `/` stands for the store.
    fn names<'a>(&self, path: &'a str) -> Result<Vec<&'a str>, MediaError> {
        let mut names = Vec::new();
        for name in path.split('/') {
            match Path::new(name).components().collect::<Vec<_>>()[..] {
                [] | [Component::CurDir] => {}
                [Component::ParentDir] => _ = names.pop().ok_or_else(|| self.refusal(path, "it leads outside"))?,
                [Component::Normal(_)] if !name.starts_with(PARTIAL) => names.push(name),
                _ => return Err(self.refusal(path, format_args!("{name:?} cannot be the name of a file"))),
            }
        }
        if names.is_empty() { Err(self.refusal(path, "it names no file")) } else { Ok(names) }
    }

    fn check_inside(&self, real: &Path, path: &str) -> Result<(), MediaError> {
        if real.starts_with(self.root()?) { Ok(()) } else { Err(self.refusal(path, "a symbolic link leads outside")) }
    }

    /// Tells an error that one path causes from one that any would meet.
    fn blame(&self, error: &io::Error, path: &str) -> MediaError {
        use ErrorKind::{DirectoryNotEmpty, InvalidFilename, InvalidInput, IsADirectory, NotADirectory};
        if [DirectoryNotEmpty, InvalidFilename, InvalidInput, IsADirectory, NotADirectory].contains(&error.kind()) {
            self.refusal(path, error)
        } else {
            self.broken(error)
        }
    }

    fn refusal(&self, path: &str, reason: impl std::fmt::Display) -> MediaError {
        MediaError::Path(format!("the path {path:?} cannot be used in {}: {reason}", self.setting))
    }

    fn broken(&self, error: &impl std::fmt::Display) -> MediaError {
        let folder = self.folder.as_deref().unwrap_or(Path::new(""));
        MediaError::Store(format!(
            "cannot write to {} {}: {error:#}",
            self.setting,
            redacted_location(&folder.to_string_lossy())
        ))
    }
}

fn checksum(mut content: impl Read) -> io::Result<String> {
    let (mut hash, mut buffer) = (Md5::new(), vec![0; 64 << 10]);
    loop {
        match content.read(&mut buffer)? {
            0 => return Ok(format!("{:032x}", u128::from_be_bytes(hash.finalize().into()))),
            count => hash.update(&buffer[..count]),
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::symlink;

    use proptest::prelude::*;

    use super::*;

    const MD5_OF_ABC: &str = "900150983cd24fb0d6963f7d28e17f72";

    /// Returns a folder that holds `store`, and `outside/secret`, to which the store has links.
    fn store_with_links() -> (tempfile::TempDir, Arc<MediaStore>) {
        let top = tempfile::tempdir().unwrap();
        let at = |path| top.path().join(path);
        fs::create_dir_all(at("store/real")).unwrap();
        fs::create_dir(at("outside")).unwrap();
        fs::write(at("outside/secret"), "secret").unwrap();
        for (target, link) in [
            ("../outside", "store/out"),
            ("../outside/secret", "store/secret"),
            ("../outside/new", "store/dangling"),
            ("real", "store/in"),
        ] {
            symlink(target, at(link)).unwrap();
        }
        let store = MediaStores::at(Some(at("store")), None, &S3Access::default()).files;
        (top, store)
    }

    #[test]
    fn a_path_within_the_store_is_saved_where_it_leads() {
        let (top, store) = store_with_links();
        for (path, place) in [("full/a/b", "full/a/b"), ("/c", "c"), ("x/../d", "d"), ("in/e", "real/e")] {
            assert_eq!(store.stat(path), Ok(None));
            assert_eq!(store.save(path, b"abc").unwrap(), MD5_OF_ABC);
            assert_eq!(fs::read(top.path().join("store").join(place)).unwrap(), b"abc");
            assert_eq!(store.stat(path).unwrap().unwrap().0, MD5_OF_ABC);
        }
    }

    #[test]
    fn a_bad_path_fails_only_its_own_file() {
        let (_top, store) = store_with_links();
        store.save("file", b"abc").unwrap();
        for path in
            ["", "..", "out/a", "dangling/a", "real", "file/a", "file/a/b", "a\0", ".partial-a", &"a".repeat(300)]
        {
            assert!(matches!(store.save(path, b"abc"), Err(MediaError::Path(_))), "{path:?}");
        }
    }

    #[test]
    fn a_download_can_be_saved_twice() {
        let (top, store) = store_with_links();
        let mut download = files::partial_in(store.root().unwrap()).unwrap();
        download.write_all(b"abc").unwrap();
        for path in ["one", "two"] {
            assert_eq!(store.save_download(path, &download).unwrap(), MD5_OF_ABC);
            assert_eq!(fs::read(top.path().join("store").join(path)).unwrap(), b"abc");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn no_path_reads_or_writes_outside(
            names in prop::collection::vec(r"|\.|\.\.|out|outside|secret|dangling|in|real|new", 1..6),
        ) {
            let ((top, store), path) = (store_with_links(), names.join("/"));
            prop_assert!(!matches!(store.stat(&path), Ok(Some(_))));
            prop_assert!(!matches!(store.save(&path, b"abc"), Err(MediaError::Store(_))));
            prop_assert_eq!(top.path().read_dir()?.count(), 2);
            prop_assert_eq!(top.path().join("outside").read_dir()?.count(), 1);
            prop_assert_eq!(fs::read(top.path().join("outside/secret"))?, b"secret");
        }
    }
}
