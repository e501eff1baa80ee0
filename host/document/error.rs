//! An extraction fails either by a mistake or by running out of its budget.

use std::fmt::Display;

use super::Spent;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Spent(#[from] Spent),
    /// The query or the page has a mistake, which the spider may handle.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub fn invalid(problem: impl Display) -> Self {
        Self::Invalid(problem.to_string())
    }

    /// Reports a mistake at a place in a query, with the text around it.
    pub(super) fn at(language: &str, query: &str, at: usize, problem: impl Display) -> Self {
        const AROUND: usize = 80;
        let (before, after) = query.split_at(query.floor_char_boundary(at));
        let before = &before[before.ceil_char_boundary(before.len().saturating_sub(AROUND))..];
        Self::Invalid(format!(
            "bad {language}: {problem}, at the ⚠ in `{before}⚠{}`",
            &after[..after.floor_char_boundary(AROUND)]
        ))
    }

    /// Refuses a query that is longer than any that people write.
    pub(super) fn check_length(language: &str, query: &str) -> Result<(), Self> {
        const MAX_BYTES: usize = 64 << 10;
        if query.len() > MAX_BYTES {
            Err(Self::at(language, query, MAX_BYTES, format_args!("it is longer than {MAX_BYTES} bytes")))
        } else {
            Ok(())
        }
    }
}
