//! The custom section that ends a built `.wasm` file, and says what source it was built from.
//!
//! It goes by content and travels with the file, since a copy of a project has other times and may lack the scratch folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::cache_folder;
use crate::plugin::file_digest;

/// The section's name, which holds the version of its format. Its JSON follows, and then the length of that.
const NAME: &[u8] = b"wasmcrawl-source-1";
const MAX_JSON_BYTES: u32 = 16 << 20;

/// The digests of files by their names. One that cannot be read has an empty digest.
pub type FileDigests = BTreeMap<String, String>;

pub fn digest_of_file(path: &Path) -> String {
    file_digest(path, cache_folder().as_deref()).unwrap_or_default()
}

pub fn digest_of_all(files: &FileDigests) -> String {
    let mut hasher = blake3::Hasher::new();
    files.iter().for_each(|(name, digest)| _ = hasher.update(format!("{name}\0{digest}\0").as_bytes()));
    hasher.finalize().to_string()
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceStamp {
    /// The digest of all the plugin's own files. Their names are not given away.
    pub own: String,
    /// The project's other files that the compiler read, by their paths from its root.
    pub shared: FileDigests,
}

impl SourceStamp {
    pub fn section(&self) -> Vec<u8> {
        let json = serde_json::to_vec(self).expect("it has only text");
        let body = [&[NAME.len() as u8], NAME, &json, &(json.len() as u32).to_le_bytes()].concat();
        // WebAssembly lets a size take five bytes whatever it is.
        let size = (0..5).map(|place| (body.len() >> (7 * place)) as u8 & 0x7F | if place < 4 { 0x80 } else { 0 });
        std::iter::once(0).chain(size).chain(body.iter().copied()).collect()
    }

    /// Returns the stamp of a `.wasm` file, unless another tool has built that.
    pub fn of_file(path: &Path) -> Option<Self> {
        Self::read(File::open(path).ok()?)
    }

    fn read(mut file: impl Read + Seek) -> Option<Self> {
        let mut length = [0; 4];
        file.seek(SeekFrom::End(-4)).and_then(|_| file.read_exact(&mut length)).ok()?;
        let length = Some(u32::from_le_bytes(length)).filter(|&length| length <= MAX_JSON_BYTES)?;
        let mut body = vec![0; NAME.len() + length as usize];
        file.seek(SeekFrom::End(-4 - body.len() as i64)).and_then(|_| file.read_exact(&mut body)).ok()?;
        serde_json::from_slice(body.strip_prefix(NAME)?).ok()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_first_version_is_read_and_written() {
        let sample = b"\0\xb5\x80\x80\x80\0\x12wasmcrawl-source-1{\"own\":\"a\",\"shared\":{\"b\":\"c\"}}\x1e\0\0\0";
        let stamp = SourceStamp { own: "a".into(), shared: [("b".into(), "c".into())].into() };
        assert_eq!(stamp.section(), sample);
        assert_eq!(SourceStamp::read(Cursor::new(sample)), Some(stamp));
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_stamp_is_found_after_any_bytes_and_in_none(before: Vec<u8>, own: String, shared: FileDigests) {
            prop_assert_eq!(SourceStamp::read(Cursor::new(&before)), None);
            let stamp = SourceStamp { own, shared };
            prop_assert_eq!(SourceStamp::read(Cursor::new([before, stamp.section()].concat())), Some(stamp));
        }
    }
}
