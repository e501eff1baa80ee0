//! Telling which modules and files some Python source refers to, without running it.

use std::path::Path;
use std::sync::LazyLock;

use foldhash::HashSet;
use regex::bytes::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?m-u){text}")).expect("the pattern is valid")
}

static CLASS_PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r#"["'][a-z]\w*(\.\w+)*\.[A-Z]\w+["']"#));
static NAMED_MODULES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(_MODULES?\s*\+?=|import_module\()\s*([\[(][^\])]*|[^\n]*)"));
static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([^"\n]*)"|'([^'\n]*)'"#));
static WRITE_MODE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\A\s*,\s*(mode\s*=\s*)?["'][wax][bt+]{0,2}["']"#));

/// The names that occur in some sources.
#[derive(Default)]
pub struct SourceMentions {
    /// These names begin an import, an entry of `SPIDER_MODULES`, or a string such as `shop.pipelines.Trim`.
    modules: HashSet<Vec<u8>>,
    /// These are the parts of strings between their slashes. The name of a file that is opened for writing is not one.
    names: HashSet<Vec<u8>>,
    /// These end a string such as `*.csv` or `{name}.json`.
    suffixes: HashSet<Vec<u8>>,
}

fn first_word(text: &[u8]) -> &[u8] {
    text.trim_ascii().split(|byte| b". \t".contains(byte)).next().unwrap_or_default()
}

/// Returns the outermost module of each `import` statement. Every start reads all sources, so this must be quick.
pub fn imported_modules(source: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lists = memchr::memmem::find_iter(source, "import").filter_map(|at| {
        let before = source[memchr::memrchr(b'\n', &source[..at]).map_or(0, |end| end + 1)..at].trim_ascii_start();
        let after = source[at + "import".len()..].split(|byte| b"\n#;".contains(byte)).next()?;
        match before.strip_prefix(b"from") {
            Some(module) => module.first()?.is_ascii_whitespace().then_some(module),
            None => (before.is_empty() && after.first()?.is_ascii_whitespace()).then_some(after),
        }
    });
    lists.flat_map(|list| list.split(|byte| *byte == b',').map(first_word))
}

/// Returns the outermost module of each entry of a setting such as `SPIDER_MODULES`, and of each class's path.
pub fn configured_modules(source: &[u8]) -> impl Iterator<Item = &[u8]> {
    let listed = NAMED_MODULES.find_iter(source).flat_map(|list| STRING.find_iter(list.as_bytes()));
    listed.chain(CLASS_PATH.find_iter(source)).map(|string| first_word(&string.as_bytes()[1..string.len() - 1]))
}

impl SourceMentions {
    pub fn add(&mut self, source: &[u8]) {
        self.modules.extend(imported_modules(source).chain(configured_modules(source)).map(<[u8]>::to_vec));
        for string in STRING.find_iter(source) {
            let text = &source[string.start() + 1..string.end() - 1];
            if text.windows(3).any(|three| three == b"://") || WRITE_MODE.is_match(&source[string.end()..]) {
                continue;
            }
            self.names.extend(text.split(|byte| b"/\\".contains(byte)).map(<[u8]>::to_vec));
            let Some(dot) = memchr::memrchr(b'.', text) else { continue };
            self.modules.insert(first_word(text).to_vec());
            let stem = &text[..dot];
            if stem.is_empty() || [&b"*"[..], b"}", b"%s"].iter().any(|end| stem.ends_with(end)) {
                self.suffixes.insert(text[dot + 1..].to_vec());
            }
        }
    }

    /// Returns whether the sources import the module in this file, or the package in this folder.
    pub fn imports(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        self.modules.contains(name.strip_suffix(b".py").unwrap_or(name))
    }

    /// Returns whether a string has the name of this file or folder.
    pub fn names(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| self.names.contains(name.as_encoded_bytes()))
    }

    /// Returns whether a string stands for any file with the suffix of this one.
    pub fn has_suffix_of(&self, path: &Path) -> bool {
        path.extension().is_some_and(|suffix| self.suffixes.contains(suffix.as_encoded_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_only_written_or_fetched_is_not_mentioned() {
        let mut mentions = SourceMentions::default();
        mentions.add(
            br#"import a.b as c, d
from e.f import g
SPIDER_MODULES = [
    'i', "j.k"]
P = {"h.pipes.Trim": 1}; open("in/towns.csv"); open('out.jl', mode='wb'); get("http://x/far.json"); glob("*.txt")"#,
        );
        let those = |test: fn(&SourceMentions, &Path) -> bool, names: &'static str| {
            names.split(' ').filter(|name| test(&mentions, Path::new(name))).collect::<Vec<_>>()
        };
        assert_eq!(those(SourceMentions::imports, "a b c d.py e f g h i j in"), ["a", "d.py", "e", "h", "i", "j"]);
        assert_eq!(those(SourceMentions::names, "in towns.csv out.jl far.json"), ["in", "towns.csv"]);
        assert_eq!(those(SourceMentions::has_suffix_of, "a.txt a.csv a.json"), ["a.txt"]);
    }
}
