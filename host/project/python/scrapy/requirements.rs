//! Finding the packages that a project needs, in whichever file it lists them.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use serde_json::Value;

use super::config::ini_value;
use crate::context::Log;
use crate::project::python::packages::{self, REQUIREMENTS};
use crate::project::stamp::{FileDigests, digest_of_file};
use crate::project::{Project, write_file};

/// A reader returns a file's requirements in pip's syntax, and none if the file lists none.
type RequirementsReader = fn(&str) -> Result<Vec<String>>;

const READERS: [(&str, RequirementsReader); 5] = [
    (REQUIREMENTS, |text| Ok(text.replace("\r\n", "\n").split(['\r', '\n']).map(String::from).collect())),
    ("pyproject.toml", of_pyproject),
    ("Pipfile", |text| Ok(of_table(&toml::from_str::<Value>(text)?["packages"]))),
    ("setup.cfg", |text| {
        Ok(ini_value(text, "options", "install_requires")
            .iter()
            .flat_map(|list| list.lines())
            .map(String::from)
            .collect())
    }),
    ("setup.py", |text| Ok(of_setup_script(text))),
];

/// Returns the digests of the files that may list a project's packages.
pub fn digests(root: &Path) -> FileDigests {
    let named = packages::inputs(&root.join(REQUIREMENTS)).into_iter().chain(READERS.map(|(name, _)| root.join(name)));
    named.map(|path| (path.file_name().unwrap_or_default().display().to_string(), digest_of_file(&path))).collect()
}

fn of_pyproject(text: &str) -> Result<Vec<String>> {
    let file: Value = toml::from_str(text)?;
    Ok(match file["project"]["dependencies"].as_array() {
        Some(list) => list.iter().filter_map(Value::as_str).map(String::from).collect(),
        None => of_table(&file["tool"]["poetry"]["dependencies"]),
    })
}

/// Reads a table of Pipenv's or Poetry's, where each package has a version or a table of options.
fn of_table(table: &Value) -> Vec<String> {
    let requirement = |(name, options): (&String, &Value)| {
        let extras: Vec<_> = options["extras"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let extras = if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
        match options["git"].as_str() {
            Some(url) => format!("{name}{extras} @ git+{url}"),
            None => {
                format!("{name}{extras}{}", specifier(options.as_str().or(options["version"].as_str()).unwrap_or("*")))
            }
        }
    };
    let is_wanted = |(name, options): &(&String, &Value)| {
        *name != "python" && options["optional"] != true && options["path"].is_null()
    };
    table.as_object().into_iter().flatten().filter(is_wanted).map(requirement).collect()
}

/// Returns a version constraint in pip's syntax.
fn specifier(constraint: &str) -> String {
    let constraint = constraint.trim();
    let below = |version: &str, raised: fn(&[u64]) -> usize| {
        let mut numbers: Vec<u64> = version.trim().split('.').map_while(|part| part.parse().ok()).collect();
        numbers.truncate(raised(&numbers).saturating_add(1));
        let Some(last) = numbers.last_mut() else { return String::new() };
        *last = last.saturating_add(1);
        format!(">={},<{}", version.trim(), numbers.iter().map(u64::to_string).collect::<Vec<_>>().join("."))
    };
    match constraint.split_at_checked(1) {
        _ if constraint.contains('|') => String::new(),
        None | Some(("*", _)) => String::new(),
        Some(("^", version)) => {
            below(version, |numbers| numbers.iter().position(|number| *number > 0).unwrap_or(usize::MAX))
        }
        Some(("~", version)) if !version.starts_with('=') => below(version, |_| 1),
        Some(("~" | "=" | "<" | ">" | "!", _)) => constraint.into(),
        Some(_) => format!("=={constraint}"),
    }
}

/// Reads a literal `install_requires` list. The script is never run.
fn of_setup_script(text: &str) -> Vec<String> {
    static LIST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"install_requires\s*=\s*[\[(]((?:\s|,|#.*|"[^"]*"|'[^']*')*)[\])]"#));
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"#.*|"([^"]*)"|'([^']*)'"#));
    let list = LIST.captures(text).and_then(|found| found.get(1)).map_or("", |list| list.as_str());
    ENTRY.captures_iter(list).filter_map(|entry| Some(entry.get(1).or(entry.get(2))?.as_str().into())).collect()
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Returns the package that a line takes from a repository. Building it would run its code.
fn from_repository(line: &str) -> Option<&str> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\s*(?:([\w.-]+(?:\[[^\]]*\])?)\s*@\s*git\+|(?:-e\s*)?git\+(?:\S*[#&]egg=([\w.-]+(?:\[[^\]]*\])?)|\S*/([\w-]+)))",
        )
    });
    NAMED.captures(line)?.iter().skip(1).flatten().next().map(|name| name.as_str())
}

/// Returns a file that lists the project's requirements for pip, from its folder or the one above it.
pub fn file(project: &Project, root: &Path) -> Result<Option<PathBuf>> {
    for folder in root.ancestors().take(2) {
        for (name, reader) in READERS {
            let path = folder.join(name);
            let Ok(opened) = std::fs::File::open(&path) else { continue };
            let lines = crate::settings::read_text(opened, 4 << 20).and_then(|text| reader(&text));
            let lines = lines.with_context(|| format!("cannot read the requirements in {}", path.display()))?;
            if name == REQUIREMENTS && lines.iter().all(|line| from_repository(line).is_none()) {
                return Ok(Some(path));
            } else if !lines.is_empty() {
                return rewritten(project, &path, &lines).map(Some);
            }
        }
    }
    Ok(None)
}

/// Writes the requirements in the scratch folder, with releases in place of repositories.
fn rewritten(project: &Project, origin: &Path, lines: &[String]) -> Result<PathBuf> {
    let path = project.made_scratch()?.join(REQUIREMENTS);
    let beside = |word: &str| Some(origin.with_file_name(word)).filter(|file| file.is_file());
    let rewrite = |line: &String| match (from_repository(line), line.rsplit_once([' ', '='])) {
        (Some(name), _) => format!("{name}\n"),
        (None, Some((option, word))) if option.starts_with('-') => {
            beside(word).map_or_else(|| format!("{line}\n"), |file| format!("{option} {}\n", file.display()))
        }
        (None, _) => format!("{line}\n"),
    };
    let text: String = lines.iter().map(rewrite).collect();
    if std::fs::read_to_string(&path).ok().as_ref() != Some(&text) {
        for name in lines.iter().filter_map(|line| from_repository(line)) {
            Log::general().warn(format_args!(
                "{} takes {name} from a repository, which is never built; the release of that name is used instead",
                origin.display()
            ));
        }
    }
    write_file(&path, text.as_bytes())?;
    Ok(path)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(file: &str, text: &str) -> Vec<String> {
        READERS.iter().find(|(name, _)| *name == file).unwrap().1(text).unwrap()
    }

    #[test]
    fn each_kind_of_file_gives_its_requirements() {
        assert_eq!(read("pyproject.toml", "[project]\ndependencies = ['a>=1', 'b']"), ["a>=1", "b"]);
        assert_eq!(read("pyproject.toml", "[tool.black]\nline-length = 80"), [""; 0]);
        let poetry = "[tool.poetry.dependencies]\npython = '^3.9'\na = '^0.2.3'\nb = {version = '~1.2.3', extras = ['x']}\nc = '^2'";
        assert_eq!(read("pyproject.toml", poetry), ["a>=0.2.3,<0.3", "b[x]>=1.2.3,<1.3", "c>=2,<3"]);
        assert_eq!(
            read("Pipfile", "[packages]\na = '*'\nb = '1.0'\nc = '~=2.1'\n[dev-packages]\nd = '*'"),
            ["a", "b==1.0", "c~=2.1"]
        );
        assert_eq!(read("setup.cfg", "[options]\ninstall_requires =\n  a>=1\n  b\nzip_safe = no"), ["a>=1", "b"]);
        assert_eq!(
            read("setup.py", "setup(install_requires=['a[x]',  # it's 'old'\n \"b\"], name='c')"),
            ["a[x]", "b"]
        );
    }

    #[test]
    fn a_repository_stands_for_the_release_of_its_name() {
        let lines =
            ["a[x] @ git+https://h/b.git", "-e git+https://h/b.git@main#egg=c", "git+https://h/o/d-e.git@v1", "f==1"];
        assert_eq!(lines.map(from_repository), [Some("a[x]"), Some("c"), Some("d-e"), None]);
    }

    proptest! {
        #[test]
        fn any_constraint_becomes_one_with_an_operator(constraint in "[\\^~=<*é]{0,2}[0-9.]{0,25}") {
            let written = specifier(&constraint);
            prop_assert!(written.is_empty() || written.starts_with(['~', '=', '<', '>', '!']));
        }
    }
}
