//! The languages that plugins are written in.

use std::path::Path;

/// A language that a plugin can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    Rust,
    Python,
    JavaScript,
}

impl Language {
    pub(crate) const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::JavaScript];

    /// Returns the language of a new plugin whose author has chosen none: Rust where it is installed, or else Python.
    pub fn usual() -> Self {
        if super::toolchain::runs("cargo") { Self::Rust } else { Self::Python }
    }

    /// Returns the file whose presence makes a folder a source in this language.
    pub(super) fn marker(self) -> &'static str {
        if self == Self::Rust { "Cargo.toml" } else { self.main() }
    }

    /// Returns the file that an author edits.
    pub(super) fn main(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "main.py",
            Self::JavaScript => "main.js",
        }
    }

    pub(super) fn of(folder: &Path) -> Option<Self> {
        Self::ALL.into_iter().find(|language| folder.join(language.marker()).is_file())
    }
}

impl std::str::FromStr for Language {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "rust" => Ok(Self::Rust),
            "python" | "py" => Ok(Self::Python),
            "js" | "javascript" => Ok(Self::JavaScript),
            _ => Err("the languages are rust, python and js"),
        }
    }
}
