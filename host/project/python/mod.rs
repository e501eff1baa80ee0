//! Building a Python plugin, which is the cached interpreter followed by sections of files.
//!
//! None of the author's code runs here. `_mount.py` in the SDK reads the layout that this module writes.

mod data_files;
mod interpreter;
mod packages;
pub mod scrapy;
mod selection;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub use self::interpreter::export as export_interpreter;
use self::selection::Selection;
use super::compiler::Compiler;
use super::{Project, sdk};
use crate::context::Log;
use crate::plugin::SectionWriter;

const COMPILER: Compiler = Compiler {
    name: "componentize-py",
    version: "0.25.1",
    needs: "Python 3.9 or later with pip",
    probe: || pip("--version"),
    install: |compiler, folder| {
        let mut install = install_in(folder);
        install.arg(format!("{}=={}", compiler.name, compiler.version));
        install
    },
};

/// This is the version of Python that the compiler embeds.
const PYTHON_VERSION: &str = "3.14";

/// Returns what is in order, or the problem and its cure. It changes nothing.
pub fn diagnose() -> Result<String, (String, String)> {
    match interpreter::installed() {
        Some(_) => Ok(format!("Python {PYTHON_VERSION} for spiders came with wasmcrawl")),
        None => COMPILER.diagnose(),
    }
}

/// Returns the names and the versions of Python and of the packages that every spider can import.
pub fn versions() -> impl Iterator<Item = (&'static str, &'static str)> {
    let folders = sdk::PYTHON.dirs().filter_map(|folder| folder.path().to_str()?.strip_suffix(".dist-info"));
    let bundled = sdk::PYTHON.get_file("bundled.txt").and_then(|file| file.contents_utf8()).unwrap_or_default();
    let bundled = bundled.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once("=="));
    [("Python", PYTHON_VERSION)].into_iter().chain(folders.filter_map(|name| name.split_once('-'))).chain(bundled)
}

fn python() -> Command {
    Command::new(crate::os::PYTHON)
}

fn pip(verb: &str) -> Command {
    let mut pip = python();
    pip.args(["-m", "pip", verb]);
    pip
}

/// Returns a pip command that takes wheels alone, since installing one runs none of its code.
fn install_in(folder: &Path) -> Command {
    let mut install = pip("install");
    install.args(["--quiet", "--no-compile", "--only-binary=:all:", "--target"]).arg(folder);
    install
}

/// Returns the files of the project that go into the plugin that is built from this folder.
pub fn inputs(project: &Project, folder: &Path) -> Option<Vec<PathBuf>> {
    Selection::of_plugin(project, folder)
        .ok()
        .map(|selection| [selection.files, packages::inputs(&folder.join(packages::REQUIREMENTS))].concat())
}

pub fn build(project: &Project, folder: &Path) -> Result<Vec<u8>> {
    let name = folder.file_name().and_then(|name| name.to_str()).context("its name is not UTF-8")?;
    let selection = Selection::of_plugin(project, folder)?;
    for link in &selection.refused_links {
        Log::general().warn(format_args!(
            "{} is left out: it links to a private file, or out of the project; copy in what the plugin needs",
            link.display()
        ));
    }
    if let Some(first) = selection.unmentioned.first() {
        Log::general().info(format_args!(
            "Leaving out {} that the code does not mention, such as {}",
            crate::text::counted(selection.unmentioned.len() as u64, "file"),
            first.display()
        ));
    }
    ensure!(selection.files.contains(&folder.join("main.py")), "its main.py is not in the project; copy it in");
    let mut own = SectionWriter::new()?;
    own.add("entry", format!("/project/plugins/{name}").as_bytes())?;
    selection.pack("project/plugins", &mut own)?;

    let mut plugin = interpreter::cached()?;
    plugin.extend(packages::section(
        &folder.join(packages::REQUIREMENTS),
        &project.scratch().join("packages").join(name),
        packages::RequirementsOwner::Plugin,
    )?);
    plugin.extend(own.finish());
    Ok(plugin)
}
