//! Where items go: through the pipelines, and then to the feeds.

pub mod feeds;
pub mod fields;
pub mod pipelines;
