//! An `s3://` URL, which names a bucket and a key in it.

use std::fmt;

use object_store::path::Path as ObjectPath;

pub const SCHEME: &str = "s3://";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct S3Address {
    pub(super) bucket: String,
    /// The key as it was written, since `%` and `?` are plain characters in one. It is empty for the bucket itself.
    pub(super) key: ObjectPath,
}

impl S3Address {
    /// Reads a name, unless it is of another scheme or none. No error repeats it, as it may hold a password.
    pub fn parse(name: &str) -> Option<Result<Self, String>> {
        let rest = name.strip_prefix(SCHEME)?;
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        Some(if bucket.contains(['@', ':']) {
            Err("an s3:// URL cannot hold keys or a port; set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL".into())
        } else if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric()) || !bucket.chars().all(is_plain) {
            Err("an s3:// URL must begin with a bucket's name, as in s3://BUCKET/KEY".into())
        } else {
            Self { bucket: bucket.into(), key: ObjectPath::default() }.join(key)
        })
    }

    /// Returns the address of a key under this one.
    pub fn join(&self, rest: &str) -> Result<Self, String> {
        let whole = format!("{}/{rest}", self.key);
        let key = ObjectPath::parse(&whole).ok().filter(|_| whole.len() <= 1024);
        let problem = "a key in S3 cannot be that long, or hold `//`, a folder `.` or `..`, or a control character";
        Ok(Self { bucket: self.bucket.clone(), key: key.ok_or(problem)? })
    }

    /// Returns the last part of the key, unless this is a bucket.
    pub fn file_name(&self) -> Option<&str> {
        self.key.filename()
    }
}

impl fmt::Display for S3Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{SCHEME}{}/{}", self.bucket, self.key)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_wrong_name_is_refused_and_not_repeated() {
        for name in
            ["s3://", "s3:///a", "s3://key:secret@b/a", "s3://key:sec/ret@b/a", "s3://b/../secret", "s3://b//secret"]
        {
            assert!(!S3Address::parse(name).unwrap().unwrap_err().contains("sec"), "{name}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_key_is_kept_as_written_and_stays_under_its_prefix(rest in "[a/.%?#é ]{0,8}") {
            if let Ok(address) = S3Address::parse("s3://b/p/").unwrap().unwrap().join(&rest) {
                let whole = format!("s3://b/p/{rest}");
                prop_assert_eq!(address.to_string(), whole.trim_end_matches('/'));
                prop_assert!(rest.split('/').all(|name| name != ".."));
            }
        }
    }
}
