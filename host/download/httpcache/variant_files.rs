//! The files that hold the responses to one request: a file for each variant, numbered with no gaps.

use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use super::entry::{CacheEntry, Unread};
use super::variant::{Asking, VariantMatch};

/// Past this many variants, the oldest goes.
const MAX_VARIANTS: usize = 32;

#[derive(Clone)]
pub struct VariantFiles {
    /// The file of the first variant.
    pub first: PathBuf,
}

impl VariantFiles {
    fn path(&self, index: usize) -> PathBuf {
        if index == 0 { self.first.clone() } else { self.first.with_added_extension(index.to_string()) }
    }

    /// Returns each file that there is, with its head unless that is damaged.
    fn stored(&self) -> impl Iterator<Item = (PathBuf, Option<Unread>)> {
        (0..MAX_VARIANTS).map_while(|index| {
            let path = self.path(index);
            let unread = Unread::of(std::fs::File::open(&path).ok()?);
            Some((path, unread))
        })
    }

    /// Returns the response that suits the request best, if any does and its body is within `limit`.
    pub fn read(&self, asking: &Asking, limit: usize) -> Option<CacheEntry> {
        let fits = self.stored().filter_map(|(_, unread)| unread).map(|unread| (asking.fit(&unread.entry), unread));
        let (_, best) =
            fits.filter(|(fit, _)| asking.accepts(*fit)).max_by_key(|(fit, unread)| (*fit, unread.entry.stored))?;
        best.with_body(limit)
    }

    /// Writes the entry over one that it supersedes, or else beside the others.
    ///
    /// Another session's entry is superseded if it was stored before `stale_before`. A crawl that logs
    /// in afresh each night would otherwise add a copy of the site each night.
    pub fn write(
        &self,
        entry: &CacheEntry,
        request: String,
        asking: &Asking,
        stale_before: SystemTime,
    ) -> io::Result<()> {
        static CHOOSING: Mutex<()> = Mutex::new(());
        let file = entry.write_beside(&self.first, request)?;
        let _choosing = CHOOSING.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut count, mut superseded, mut oldest) = (0, Vec::new(), Vec::new());
        for (path, unread) in self.stored() {
            count += 1;
            match unread.map(|Unread { entry: old, .. }| (asking.fit(&old), old.stored)) {
                Some((fit @ (VariantMatch::Exact | VariantMatch::SameSession | VariantMatch::Unknown), stored)) => {
                    superseded.push((fit, stored, path))
                }
                Some((fit @ VariantMatch::OtherSession, stored)) if stored < stale_before => {
                    superseded.push((fit, stored, path))
                }
                Some((VariantMatch::OtherSession | VariantMatch::OtherHeaders, stored)) => oldest.push((stored, path)),
                None => superseded.push((VariantMatch::OtherHeaders, SystemTime::UNIX_EPOCH, path)),
            }
        }
        let path = (superseded.into_iter().max().map(|(.., path)| path))
            .or(oldest.into_iter().min().filter(|_| count == MAX_VARIANTS).map(|(_, path)| path))
            .unwrap_or_else(|| self.path(count));
        file.persist(path).map(drop).map_err(|failed| failed.error)
    }

    pub fn remove(&self) {
        self.stored().for_each(|(path, _)| _ = std::fs::remove_file(path));
    }
}
