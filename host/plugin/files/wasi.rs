//! This module implements `wasi:filesystem` over a plugin's own files, in place of wasmtime's, which opens real ones.

use bytes::Bytes;
use wasmtime::component::{HasData, Linker, Resource, ResourceTable};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::p2::bindings::sync::filesystem::types::{
    self, Advice, Datetime, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult, IoError};

use super::section::MAX_PATH_BYTES;
use super::tree::{FileTree, Inode, TreeError};

/// Every file has this time, the start of 2000, so that nothing of the author's machine shows.
const TIME: Option<Datetime> = Some(Datetime { seconds: 946_684_800, nanoseconds: 0 });
const MAX_READ_BYTES: u64 = 1 << 20;

/// One instance's view of its plugin's files. A plugin that has none is given no folder at all.
pub struct Filesystem<'a> {
    pub tree: Option<&'a FileTree>,
    pub handles: &'a mut ResourceTable,
}

struct HasFilesystem;

impl HasData for HasFilesystem {
    type Data<'a> = Filesystem<'a>;
}

/// Replaces the filesystem that a linker has from wasmtime's WASI.
pub fn add_to_linker<T: Send>(linker: &mut Linker<T>, view: fn(&mut T) -> Filesystem<'_>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    types::add_to_linker::<T, HasFilesystem>(linker, view)?;
    preopens::add_to_linker::<T, HasFilesystem>(linker, view)?;
    linker.allow_shadowing(false);
    Ok(())
}

/// A folder that is being listed, with the last name that was given.
struct FolderCursor {
    folder: Inode,
    last: String,
}

/// The bindings name wasmtime's types in their handles, while the table holds this module's.
fn retyped<From: 'static, To: 'static>(handle: &Resource<From>) -> Resource<To> {
    Resource::new_own(handle.rep())
}

fn failed(error: TreeError) -> FsError {
    FsError::from(match error {
        TreeError::NotFound => ErrorCode::NoEntry,
        TreeError::NotAFolder => ErrorCode::NotDirectory,
        TreeError::IsAFolder => ErrorCode::IsDirectory,
        TreeError::Damaged => ErrorCode::Io,
        TreeError::OverMemoryLimit => ErrorCode::InsufficientMemory,
    })
}

fn read_only<T>() -> FsResult<T> {
    Err(ErrorCode::ReadOnly.into())
}

fn identity(inode: Inode) -> MetadataHashValue {
    // The C library takes an inode of 0 for none.
    MetadataHashValue { lower: inode.number() + 1, upper: 0 }
}

impl<'a> Filesystem<'a> {
    fn tree(&self) -> FsResult<&'a FileTree> {
        Ok(self.tree.ok_or(ErrorCode::BadDescriptor)?)
    }

    fn inode(&self, descriptor: &Resource<Descriptor>) -> FsResult<Inode> {
        Ok(*self.handles.get::<Inode>(&retyped(descriptor))?)
    }

    fn find(&self, folder: &Resource<Descriptor>, path: &str) -> FsResult<Inode> {
        if path.len() > 4 * MAX_PATH_BYTES {
            return Err(ErrorCode::NameTooLong.into());
        }
        self.tree()?.find(self.inode(folder)?, path).map_err(failed)
    }

    fn kind(&self, inode: Inode) -> FsResult<DescriptorType> {
        Ok(if self.tree()?.size(inode).is_some() { DescriptorType::RegularFile } else { DescriptorType::Directory })
    }

    fn status(&self, inode: Inode) -> FsResult<DescriptorStat> {
        Ok(DescriptorStat {
            type_: self.kind(inode)?,
            link_count: 1,
            size: self.tree()?.size(inode).unwrap_or(0) as u64,
            data_access_timestamp: TIME,
            data_modification_timestamp: TIME,
            status_change_timestamp: TIME,
        })
    }

    fn content_from(&self, file: &Resource<Descriptor>, offset: u64) -> FsResult<Bytes> {
        let content = self.tree()?.content(self.inode(file)?).map_err(failed)?;
        Ok(content.slice(offset.min(content.len() as u64) as usize..))
    }
}

impl preopens::Host for Filesystem<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Resource<Descriptor>, String)>> {
        self.tree.iter().map(|_| Ok((retyped(&self.handles.push(Inode::ROOT)?), "/".into()))).collect()
    }
}

impl types::Host for Filesystem<'_> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<types::ErrorCode> {
        Ok(error.downcast()?.into())
    }

    fn filesystem_error_code(&mut self, _: Resource<IoError>) -> wasmtime::Result<Option<types::ErrorCode>> {
        Ok(None)
    }
}

/// Implements each of these methods as a refusal.
macro_rules! refuse_writes {
    ($($name:ident($($parameter:ty),*) -> $output:ty;)*) => {
        $(fn $name(&mut self, _: Resource<Descriptor>, $(_: $parameter),*) -> FsResult<$output> { read_only() })*
    };
}

impl types::HostDescriptor for Filesystem<'_> {
    refuse_writes! {
        append_via_stream() -> Resource<DynOutputStream>;
        link_at(PathFlags, String, Resource<Descriptor>, String) -> ();
        remove_directory_at(String) -> ();
        rename_at(String, Resource<Descriptor>, String) -> ();
        set_size(u64) -> ();
        set_times(NewTimestamp, NewTimestamp) -> ();
        set_times_at(PathFlags, String, NewTimestamp, NewTimestamp) -> ();
        symlink_at(String, String) -> ();
        unlink_file_at(String) -> ();
        write(Vec<u8>, u64) -> u64;
        write_via_stream(u64) -> Resource<DynOutputStream>;
    }

    fn create_directory_at(&mut self, folder: Resource<Descriptor>, path: String) -> FsResult<()> {
        if self.find(&folder, &path).is_ok() { Err(ErrorCode::Exist.into()) } else { read_only() }
    }

    fn open_at(
        &mut self,
        folder: Resource<Descriptor>,
        _: PathFlags,
        path: String,
        how: OpenFlags,
        access: DescriptorFlags,
    ) -> FsResult<Resource<Descriptor>> {
        if how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE) || access.contains(DescriptorFlags::WRITE) {
            return read_only();
        }
        let inode = self.find(&folder, &path)?;
        if how.contains(OpenFlags::DIRECTORY) && self.kind(inode)? != DescriptorType::Directory {
            return Err(failed(TreeError::NotAFolder));
        }
        Ok(retyped(&self.handles.push(inode)?))
    }

    fn read(&mut self, file: Resource<Descriptor>, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let rest = self.content_from(&file, offset)?;
        let length = rest.len().min(length.min(MAX_READ_BYTES) as usize);
        Ok((rest[..length].to_vec(), length == rest.len()))
    }

    fn read_via_stream(&mut self, file: Resource<Descriptor>, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let stream: DynInputStream = Box::new(MemoryInputPipe::new(self.content_from(&file, offset)?));
        Ok(self.handles.push(stream)?)
    }

    fn read_directory(&mut self, folder: Resource<Descriptor>) -> FsResult<Resource<DirectoryEntryStream>> {
        let folder = self.find(&folder, ".")?;
        Ok(retyped(&self.handles.push(FolderCursor { folder, last: String::new() })?))
    }

    fn readlink_at(&mut self, folder: Resource<Descriptor>, path: String) -> FsResult<String> {
        self.find(&folder, &path).and(Err(ErrorCode::Invalid.into()))
    }

    fn get_flags(&mut self, _: Resource<Descriptor>) -> FsResult<DescriptorFlags> {
        Ok(DescriptorFlags::READ)
    }

    fn get_type(&mut self, descriptor: Resource<Descriptor>) -> FsResult<DescriptorType> {
        self.kind(self.inode(&descriptor)?)
    }

    fn stat(&mut self, descriptor: Resource<Descriptor>) -> FsResult<DescriptorStat> {
        self.status(self.inode(&descriptor)?)
    }

    fn stat_at(&mut self, folder: Resource<Descriptor>, _: PathFlags, path: String) -> FsResult<DescriptorStat> {
        self.status(self.find(&folder, &path)?)
    }

    fn metadata_hash(&mut self, descriptor: Resource<Descriptor>) -> FsResult<MetadataHashValue> {
        self.inode(&descriptor).map(identity)
    }

    fn metadata_hash_at(
        &mut self,
        folder: Resource<Descriptor>,
        _: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        self.find(&folder, &path).map(identity)
    }

    fn is_same_object(&mut self, one: Resource<Descriptor>, other: Resource<Descriptor>) -> wasmtime::Result<bool> {
        Ok(self.inode(&one)? == self.inode(&other)?)
    }

    fn advise(&mut self, _: Resource<Descriptor>, _: u64, _: u64, _: Advice) -> FsResult<()> {
        Ok(())
    }

    fn sync(&mut self, _: Resource<Descriptor>) -> FsResult<()> {
        Ok(())
    }

    fn sync_data(&mut self, _: Resource<Descriptor>) -> FsResult<()> {
        Ok(())
    }

    fn drop(&mut self, descriptor: Resource<Descriptor>) -> wasmtime::Result<()> {
        Ok(self.handles.delete::<Inode>(retyped(&descriptor)).map(drop)?)
    }
}

impl types::HostDirectoryEntryStream for Filesystem<'_> {
    fn read_directory_entry(&mut self, stream: Resource<DirectoryEntryStream>) -> FsResult<Option<DirectoryEntry>> {
        let tree = self.tree()?;
        let cursor = self.handles.get_mut::<FolderCursor>(&retyped(&stream))?;
        let Some((name, inode)) = tree.entry_after(cursor.folder, &cursor.last) else { return Ok(None) };
        name.clone_into(&mut cursor.last);
        Ok(Some(DirectoryEntry { type_: self.kind(inode)?, name: name.into() }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        Ok(self.handles.delete::<FolderCursor>(retyped(&stream)).map(drop)?)
    }
}
