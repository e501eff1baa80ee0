//! The hash that the trap filter's store is keyed by.

/// Returns a hash that is the same in every run and on every worker.
pub fn stable_hash(text: &str) -> u64 {
    u64::from_le_bytes(*blake3::hash(text.as_bytes()).as_bytes().first_chunk().expect("a hash has 32 bytes"))
}
