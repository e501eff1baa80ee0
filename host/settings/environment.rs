//! Settings from the environment, where `WASMCRAWL_NAME` gives the setting `NAME`.

use std::ffi::OsString;

use super::{TABLE, position};

pub const PREFIX: &str = "WASMCRAWL_";
/// A name within this many edits of a setting's is taken for a mistake.
const TYPO_EDITS: usize = 2;

/// The variables that have the prefix, each without it.
#[derive(Default)]
pub struct SettingVariables {
    pub known: Vec<(String, String)>,
    /// These are no setting of the host's. Kubernetes makes such variables for a service that is named wasmcrawl.
    pub unknown: Vec<(String, String)>,
}

impl SettingVariables {
    pub fn among(variables: impl Iterator<Item = (OsString, OsString)>) -> Result<Self, String> {
        let mut found = Self::default();
        for (name, value) in variables {
            let Some(name) = name.to_str().and_then(|name| name.strip_prefix(PREFIX)) else { continue };
            let value = value.into_string().map_err(|_| format!("{PREFIX}{name} is not UTF-8 text"))?;
            if position(name).is_ok() { &mut found.known } else { &mut found.unknown }.push((name.into(), value));
        }
        found.unknown.sort();
        Ok(found)
    }

    /// Returns why each unknown name is none: first those that are mistyped, and then the others.
    pub fn problems(&self) -> (Vec<String>, Vec<String>) {
        let is_typo = |name: &&String| {
            TABLE.iter().any(|row| strsim::damerau_levenshtein(&row.name, &name.to_ascii_uppercase()) <= TYPO_EDITS)
        };
        let problem = |name: &String| position(name).err().map(|problem| format!("{PREFIX}{name}: {problem}"));
        let (typos, others): (Vec<_>, Vec<_>) = self.unknown.iter().map(|(name, _)| name).partition(is_typo);
        (typos.into_iter().filter_map(problem).collect(), others.into_iter().filter_map(problem).collect())
    }
}
