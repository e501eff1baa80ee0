//! A store of files that is a bucket, or a prefix in one. Every call here blocks.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;

use crate::context::Log;
use crate::s3::{Bucket, NotReadable, ObjectFacts, S3Access, S3Address};

/// Returns whether a store's setting is a URL, and so no folder.
pub fn is_url(store: &Path) -> bool {
    store.to_string_lossy().contains("://")
}

/// The content of a file that is to be saved.
pub enum FileContent<'a> {
    InMemory(Bytes),
    OnDisk(&'a File),
}

#[derive(Clone)]
pub struct S3Store {
    bucket: Bucket,
    prefix: S3Address,
}

impl S3Store {
    /// Opens the store and checks that it can be written, unless it is a folder.
    pub fn open(store: &Path, access: &S3Access, log: &Log) -> Result<Option<Self>> {
        let Some(prefix) = S3Address::parse(&store.to_string_lossy()).transpose().map_err(anyhow::Error::msg)? else {
            ensure!(!is_url(store), "a store is a folder, or an s3:// URL");
            return Ok(None);
        };
        let probe = prefix.join("probe").map_err(anyhow::Error::msg)?;
        Ok(Some(Self { bucket: Bucket::open(access, &probe, log)?, prefix }))
    }

    pub fn address(&self, name: &str) -> Result<S3Address> {
        self.prefix.join(name).map_err(|problem| anyhow!(problem))
    }

    /// Returns what is known of a file. With keys that may only write, none is there.
    pub fn stat(&self, address: &S3Address) -> Result<Option<ObjectFacts>> {
        self.bucket.head(address).or_else(|error| if error.is::<NotReadable>() { Ok(None) } else { Err(error) })
    }

    /// Saves a file, with its checksum if one is to be kept.
    pub fn save(&self, address: &S3Address, content: FileContent<'_>, checksum: &str) -> Result<()> {
        match content {
            FileContent::InMemory(bytes) => self.bucket.put(address, bytes, checksum),
            FileContent::OnDisk(file) => self.bucket.upload(address, file, checksum),
        }
    }
}
