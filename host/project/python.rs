//! Building a Python plugin with componentize-py, which loads the author's code and packs a snapshot.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow};

use super::compiler::{Compiler, run};
use super::{Project, write_file};
use crate::context::Log;

/// This is the version of Python that componentize-py embeds.
const PYTHON: &str = "3.14";
const REQUIREMENTS: &str = "requirements.txt";

pub const COMPILER: Compiler = Compiler {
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

fn python() -> Command {
    Command::new(if cfg!(windows) { "python" } else { "python3" })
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

/// Installs what the plugin's `requirements.txt` lists, if that has changed.
fn install_packages(folder: &Path, packages: &Path) -> Result<()> {
    let (wanted, done) = (std::fs::read(folder.join(REQUIREMENTS)).unwrap_or_default(), packages.join(REQUIREMENTS));
    if std::fs::read(&done).is_ok_and(|done| done == wanted) {
        return Ok(());
    }
    _ = std::fs::remove_dir_all(packages);
    if !wanted.is_empty() {
        Log::general().info(format_args!("Installing the packages in {}", folder.join(REQUIREMENTS).display()));
        let mut install = install_in(packages);
        install
            .args(["--platform=any", "--implementation=py", "--python-version", PYTHON, "-r"])
            .arg(std::path::absolute(folder.join(REQUIREMENTS))?);
        run(&mut install)
            .context("only pure-Python packages work in the sandbox, and pip found no such build of one")?;
    }
    write_file(&done, &wanted)
}

pub fn build(project: &Project, folder: &Path, out: &Path) -> Result<()> {
    let (name, scratch) = (folder.file_name().unwrap_or_default(), std::path::absolute(project.scratch())?);
    let own = scratch.join("python").join(name);
    install_packages(folder, &own.join("packages"))?;
    let shown = serde_json::Value::from(format!("plugins/{}", name.display()));
    let entry = format!("from wasmcrawl._exports import Hooks, Manifest, Spider, load\n\nload({shown}, \"plugins\")\n");
    write_file(&own.join("entry/wasmcrawl_entry.py"), entry.as_bytes())?;
    // An empty environment keeps the compiler from packing what this machine's Python has installed.
    std::fs::create_dir_all(own.join("environment/lib/site-packages"))?;

    let mut compiler = python();
    compiler.args([
        "-I",
        "-c",
        "import sys; sys.path.insert(0, sys.argv.pop(1)); import componentize_py; componentize_py.script()",
    ]);
    compiler.arg(COMPILER.fetched()?).env("VIRTUAL_ENV", own.join("environment"));
    compiler
        .args(["--quiet", "-w", "spider-plugin", "-d"])
        .arg(scratch.join("wit"))
        .args(["componentize", "wasmcrawl_entry", "-o"])
        .arg(out);
    // The SDK knows the first three by their positions.
    for path in
        [folder.into(), project.plugins(), own.join("packages"), scratch.join("guest-sdk/python"), own.join("entry")]
    {
        compiler.arg("-p").arg(path);
    }
    run(&mut compiler).map_err(|error| {
        error
            .to_string()
            .lines()
            .find_map(|line| line.strip_prefix("wasmcrawl: "))
            .map(|own| anyhow!("{own}"))
            .unwrap_or(error)
    })
}
