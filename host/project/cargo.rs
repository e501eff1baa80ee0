//! Building a Rust plugin: cargo makes a core module, and wit-component makes that a component.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::source::BuildOutput;
use super::toolchain::{self, TARGET};

/// The profile is given on the command line, so that all of a project's plugins share their built dependencies.
const PROFILE: [&str; 5] = ["inherits='release'", "lto=true", "codegen-units=1", "debug=false", "strip=true"];

#[derive(Deserialize)]
struct Artifact {
    filenames: Vec<PathBuf>,
}

pub fn build(folder: &Path, target_folder: &Path, stamp: &str) -> Result<BuildOutput> {
    toolchain::ensure_target(folder)?;
    let mut cargo = Command::new("cargo");
    cargo.current_dir(folder).args(["rustc", "--lib", "--crate-type=cdylib", "--target", TARGET, "--profile=plugin"]);
    cargo.args(PROFILE.map(|setting| format!("--config=profile.plugin.{setting}")));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", rustflags(folder).context("cannot read cargo's configuration")?);
    cargo.arg("--message-format=json-render-diagnostics").arg("--target-dir").arg(std::path::absolute(target_folder)?);
    cargo.args((!std::io::stderr().is_terminal()).then_some("--quiet"));
    // Errors and panics then name the file as it is seen from the project's root.
    cargo
        .arg("--")
        .arg(format!("--remap-path-prefix=src=plugins/{}/src", folder.file_name().unwrap_or_default().display()));
    // cargo itself would not notice that a source file has been replaced by an older one.
    cargo.arg(format!("--cfg=sources=\"{stamp}\""));
    let output = cargo.stdin(Stdio::null()).stderr(Stdio::inherit()).output().context(toolchain::NO_RUST)?;
    ensure!(output.status.success(), "cargo failed; its messages are above");

    let artifacts =
        output.stdout.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let module = artifacts
        .flat_map(|artifact| artifact.filenames)
        .rfind(|file| file.extension().is_some_and(|suffix| suffix == "wasm"));
    let module = module.context("cargo made no .wasm file")?;
    let component = wit_component::ComponentEncoder::default()
        .module(&std::fs::read(&module)?)
        .and_then(|encoder| encoder.validate(true).encode());
    let component =
        component.context("it is not a component; a crate that needs JavaScript or WASI cannot be part of a plugin")?;
    Ok(BuildOutput { component, inputs: inputs(&std::fs::read_to_string(module.with_extension("d"))?) })
}

/// Returns the author's flags, and one of ours. cargo takes them from one source only, so they are joined here.
fn rustflags(folder: &Path) -> Result<String> {
    let config = cargo_config2::Config::load_with_cwd(folder.canonicalize()?)?;
    let mut flags = config.rustflags(TARGET)?.unwrap_or_default();
    // A plugin is handed to others, and its panic messages would give away the author's home folder.
    // The last prefix that matches counts, so the author's own stay in force.
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    flags.flags.splice(..0, home.map(|home| format!("--remap-path-prefix={}=~", home.display())));
    Ok(flags.encode()?)
}

/// Returns the files after the colon in a Makefile rule, where a space in a name has a backslash.
fn inputs(rule: &str) -> Vec<String> {
    let files = rule.split_once(": ").map_or("", |(_, files)| files).replace("\\ ", "\0");
    files.split_ascii_whitespace().map(|file| file.replace('\0', " ")).collect()
}
