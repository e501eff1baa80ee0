//! The section that holds the packages in a plugin's `requirements.txt`. It is made again only when that file, or one that it names, changes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::selection::Selection;
use super::{PYTHON_VERSION, python};
use crate::context::Log;
use crate::plugin::SectionWriter;
use crate::project::compiler::run;
use crate::project::write_file;

pub const REQUIREMENTS: &str = "requirements.txt";
/// These are the installer's files, the first of which is run.
pub const INSTALLER: [(&str, &str); 4] = [
    ("install_packages.py", include_str!("install_packages.py")),
    ("sandbox_pip.py", include_str!("sandbox_pip.py")),
    ("source_archives.py", include_str!("source_archives.py")),
    ("bundled.txt", include_str!("../../../guest-sdk/python/bundled.txt")),
];

/// Whose requirements they are decides what happens when one cannot be installed.
#[derive(Clone, Copy)]
pub enum RequirementsOwner<'a> {
    /// The build fails.
    Plugin,
    /// The others are installed, with a warning. So are the `unlisted` ones, even if there is no file.
    ScrapyProject { unlisted: &'a [&'a str] },
}

impl<'a> RequirementsOwner<'a> {
    /// Returns the installer's last arguments.
    fn words(self) -> Vec<&'a str> {
        match self {
            Self::Plugin => vec!["plugin"],
            Self::ScrapyProject { unlisted } => [&["scrapy"], unlisted].concat(),
        }
    }
}

/// Returns a plugin's `requirements.txt` if it has one, and every file that this names, such as a wheel or more requirements.
pub fn inputs(requirements: &Path) -> Vec<PathBuf> {
    let (mut files, mut next) = (Vec::from_iter(Some(requirements.to_owned()).filter(|file| file.is_file())), 0);
    while let Some(file) = files.get(next).cloned() {
        next += 1;
        let is_list = file.extension().is_none_or(|suffix| suffix != "whl");
        let text = is_list.then(|| std::fs::read_to_string(&file).ok()).flatten().unwrap_or_default();
        let lines = text.lines().filter_map(|line| line.split('#').next());
        for word in lines.flat_map(|line| line.split([' ', '\t', '='])) {
            let named = file.with_file_name("").join(word);
            if named.is_file() && !files.iter().any(|known| same_file::is_same_file(known, &named).unwrap_or(true)) {
                files.push(named);
            }
        }
    }
    files
}

/// Returns the section for a file of requirements. The file `kept` holds the last one, after the key that it was for.
pub fn section(requirements: &Path, kept: &Path, owner: RequirementsOwner<'_>) -> Result<Vec<u8>> {
    let mut wanted = inputs(requirements).iter().map(std::fs::read).collect::<Result<Vec<_>, _>>()?.concat();
    wanted.extend(owner.words()[1..].join(" ").bytes());
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let installer = INSTALLER.map(|(_, text)| text).concat();
    let key = blake3::hash(&[PYTHON_VERSION.as_bytes(), installer.as_bytes(), &wanted].concat());
    if let Some(section) = std::fs::read(kept).unwrap_or_default().strip_prefix(key.as_bytes()) {
        return Ok(section.to_vec());
    }
    Log::general().info(format_args!(
        "Installing {}",
        if requirements.is_file() {
            format!("the packages in {}", requirements.display())
        } else {
            format!("{}, which Scrapy would have brought", owner.words()[1..].join(", "))
        }
    ));
    let (section, report) =
        install(requirements, owner).context("cannot install its packages, each of which needs a wheel")?;
    report.warnings.iter().for_each(|warning| Log::general().warn(format_args!("{warning}")));
    if report.is_final {
        write_file(kept, &[key.as_bytes(), &section[..]].concat())?;
    }
    Ok(section)
}

#[derive(Deserialize)]
struct InstallerReport {
    warnings: Vec<String>,
    /// Nothing is missing that another try might bring, as it might after an index could not be reached.
    is_final: bool,
}

fn install(requirements: &Path, owner: RequirementsOwner<'_>) -> Result<(Vec<u8>, InstallerReport)> {
    let requirements = std::path::absolute(requirements)?;
    let arguments = [PYTHON_VERSION.as_ref(), requirements.as_os_str()];
    gather(&INSTALLER, arguments.into_iter().chain(owner.words().into_iter().map(OsStr::new)), "packages")
}

/// Runs the first of these scripts, which fills a folder and writes a report. The section has those files under `prefix`.
pub fn gather<Report: DeserializeOwned>(
    scripts: &[(&str, &str)],
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    prefix: &str,
) -> Result<(Vec<u8>, Report)> {
    let work = tempfile::tempdir()?;
    let [script, packages, report] = [scripts[0].0, "packages", "report.json"].map(|name| work.path().join(name));
    scripts.iter().try_for_each(|(name, text)| std::fs::write(work.path().join(name), text))?;
    std::fs::create_dir(&packages)?;
    run(python().args([&script, &packages, &report]).args(arguments))?;
    let mut section = SectionWriter::new()?;
    Selection::of_packages(&packages)?.pack(prefix, &mut section)?;
    Ok((section.finish(), serde_json::from_slice(&std::fs::read(report)?)?))
}
