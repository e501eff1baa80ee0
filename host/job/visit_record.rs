//! What a history must know of one commit. A job keeps these beside its items, so that a resumed run has them all.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::model::Fingerprint;

/// A request as a history knows it from run to run. It is the first 64 bits of its fingerprint.
pub type PageId = i64;

/// The page that stands for the start requests, and gives them as its links.
pub const STARTS: PageId = 0;
/// The page that stands for all that a spider gives in answer to signals.
pub const SIGNALS: PageId = 1;

pub fn page_id(request: Fingerprint) -> PageId {
    PageId::from_le_bytes(request.0.as_chunks().0[0])
}

/// How much of what a page holds a visit has found. Of several visits to one page, the last of these counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    /// All its items and links are known. A page that is not there has none.
    #[default]
    Whole = 0,
    /// Its links are known, but one of its items failed or was left out by the trap filter.
    LacksItems = 1,
    /// A rule kept the crawl from it, so nothing is known.
    Skipped = 2,
    /// Its download or its callback failed.
    Failed = 3,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct VisitRecord {
    pub page: PageId,
    pub coverage: Coverage,
    /// The list that the page is a part of, as the hash of its URL without any page number.
    pub series: i64,
    /// The URL has a page number.
    pub is_numbered: bool,
    /// The page that this one redirects to.
    pub target: Option<PageId>,
    #[serde(serialize_with = "write_links", deserialize_with = "read_links")]
    pub links: Vec<PageId>,
    /// Some of the links were not followed, because of `DEPTH_LIMIT`.
    pub is_at_depth_limit: bool,
    /// The number of the commit's items. They follow those of the record before.
    pub items: u32,
}

/// Returns pages as they are stored.
pub fn pack(pages: &[PageId]) -> Vec<u8> {
    pages.iter().flat_map(|page| page.to_le_bytes()).collect()
}

pub fn unpack(bytes: &[u8]) -> Vec<PageId> {
    bytes.as_chunks().0.iter().copied().map(PageId::from_le_bytes).collect()
}

fn write_links<S: Serializer>(links: &[PageId], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&BASE64_STANDARD.encode(pack(links)))
}

fn read_links<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<PageId>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(input)?).map(|bytes| unpack(&bytes)).map_err(de::Error::custom)
}
