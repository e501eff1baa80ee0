//! Choosing the variables that a project may see: those whose names are strings in its source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;

use super::files::ProjectFiles;

/// Source that reads a `.env` file has one of these words in it.
const DOTENV_READERS: [&str; 4] = ["dotenv", "decouple", "environs", ".env"];

#[derive(Default)]
pub struct NamedVariables {
    pub environment: BTreeMap<String, String>,
    /// These are the project's `.env` files, with only the entries that it names.
    pub dotenv_files: Vec<(PathBuf, String)>,
    pub dotenv_values: Vec<String>,
}

/// One assignment in a `.env` file.
#[derive(Debug, PartialEq, Eq)]
struct DotenvEntry<'a> {
    name: &'a str,
    /// This is the value as it is written, with its quotes.
    value: &'a str,
}

/// Returns how long the value at the start of a text is. One in quotes may take several lines.
fn value_length(text: &str) -> usize {
    let line = text.find('\n').unwrap_or(text.len());
    let Some(quote) = text.chars().next().filter(|first| ['"', '\''].contains(first)) else { return line };
    let mut characters = text.char_indices().skip(1);
    while let Some((at, character)) = characters.next() {
        if character == quote {
            return at + 1;
        } else if character == '\\' {
            characters.next();
        }
    }
    line
}

fn dotenv_entries(mut text: &str) -> Vec<DotenvEntry<'_>> {
    let mut entries = Vec::new();
    while !text.is_empty() {
        let line = text.lines().next().unwrap_or_default();
        if let Some((before, _)) = line.split_once('=').filter(|_| !line.trim_start().starts_with('#')) {
            let rest = text[before.len() + 1..].trim_start_matches([' ', '\t']);
            let value;
            (value, text) = rest.split_at(value_length(rest));
            let name = before.trim_start_matches('\u{FEFF}').trim();
            entries.push(DotenvEntry {
                name: name.strip_prefix("export ").unwrap_or(name).trim(),
                value: value.trim_end(),
            });
        }
        text = text.split_once('\n').map_or("", |(_, rest)| rest);
    }
    entries
}

/// Returns the texts that occur in one of the sources.
fn occurring(texts: &[String], files: &ProjectFiles) -> BTreeSet<usize> {
    let Ok(searcher) = AhoCorasick::new(texts) else { return BTreeSet::new() };
    let hits = files.sources.iter().flat_map(|(_, source)| searcher.find_overlapping_iter(source));
    hits.map(|hit| hit.pattern().as_usize()).collect()
}

impl NamedVariables {
    pub fn of(root: &Path, files: &ProjectFiles) -> Self {
        let above = root.parent().map(|parent| parent.join(".env")).filter(|file| file.is_file());
        let mut paths: Vec<_> = files.dotenv.iter().cloned().chain(above).collect();
        if !paths.is_empty() && occurring(&DOTENV_READERS.map(String::from), files).is_empty() {
            paths.clear();
        }
        let texts: Vec<_> = paths.iter().map(|path| std::fs::read_to_string(path).unwrap_or_default()).collect();
        let entries: Vec<_> = texts.iter().map(|text| dotenv_entries(text)).collect();
        let mut environment: BTreeMap<_, _> = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();

        let names: Vec<_> =
            environment.keys().map(String::as_str).chain(entries.iter().flatten().map(|entry| entry.name)).collect();
        let quoted: Vec<_> = names.iter().flat_map(|name| [format!("\"{name}\""), format!("'{name}'")]).collect();
        let mut named: BTreeSet<_> =
            occurring(&quoted, files).iter().map(|index| names[index / 2].to_owned()).collect();
        // Shells set this to the path of the program, and sources have the string for other reasons.
        named.remove("_");
        // A value may be made from earlier ones, as in `URL=${HOST}/path`.
        for entry in entries.iter().flatten().rev() {
            if named.contains(entry.name) {
                let references = entry.value.split("${").skip(1).filter_map(|rest| rest.split(['}', ':']).next());
                named.extend(references.map(String::from));
            }
        }

        environment.retain(|name, _| named.contains(name));
        let mut variables = Self { environment, ..Self::default() };
        for (path, mut entries) in paths.into_iter().zip(entries) {
            entries.retain(|entry| named.contains(entry.name));
            let lines = entries.iter().flat_map(|entry| [entry.name, "=", entry.value, "\n"]);
            variables.dotenv_files.push((path, lines.collect()));
            variables
                .dotenv_values
                .extend(entries.iter().map(|entry| entry.value.trim_matches(['"', '\'']).to_owned()));
        }
        variables
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_line_inside_a_quoted_value_is_no_entry() {
        let text = "# A=1\nexport B = 2\r\nKEY=\"one\nC=3\\\"\" # note\nstray\nD=";
        let entries: Vec<_> = dotenv_entries(text).iter().map(|entry| (entry.name, entry.value)).collect();
        assert_eq!(entries, [("B", "2"), ("KEY", "\"one\nC=3\\\"\""), ("D", "")]);
    }

    proptest! {
        #[test]
        fn entries_are_read_as_they_were_written(
            written in prop::collection::vec(("[A-Z_]{1,5}", "[a-z=é#]{0,6}|\"[A-Z=\n'é]{0,9}\""), 0..6),
            noise in "[A-Z=\"'\\\\\n é]{0,30}",
        ) {
            let text: String = written.iter().flat_map(|(name, value)| [name, "=", value, "\n"]).collect();
            let expected: Vec<_> = written.iter().map(|(name, value)| DotenvEntry { name, value }).collect();
            let noisy = format!("{text}{noise}");
            prop_assert_eq!(&dotenv_entries(&noisy)[..expected.len()], &expected[..]);
        }
    }
}
