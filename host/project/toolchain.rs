//! Seeing to it that Rust can compile for WebAssembly.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::crawler::Log;

pub const TARGET: &str = "wasm32-unknown-unknown";
pub const NO_RUST: &str = "a Rust spider needs cargo and rustc on PATH; install Rust from https://rustup.rs";

/// Asks in the plugin's own folder, where a `rust-toolchain.toml` may choose the toolchain.
pub fn ensure_target(folder: &Path) -> Result<()> {
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let answer = Command::new(rustc)
        .current_dir(folder)
        .args(["--print", "sysroot"])
        .stderr(Stdio::inherit())
        .output()
        .context(NO_RUST)?;
    ensure!(answer.status.success(), "rustc failed; its messages are above");
    let libraries = PathBuf::from(String::from_utf8(answer.stdout)?.trim_end()).join("lib").join("rustlib");
    if libraries.join(TARGET).is_dir() {
        return Ok(());
    }
    let cure = format!(
        "Rust lacks the target {TARGET}. Install its standard library from where your Rust came: \
         `rustup target add {TARGET}`, conda-forge's rust-std-{TARGET}, or your system's package"
    );
    ensure!(libraries.join("multirust-config.toml").is_file(), cure);
    Log::general().warn(format_args!("Rust lacks the target {TARGET}; running `rustup target add {TARGET}`"));
    let added = Command::new("rustup")
        .current_dir(folder)
        .args(["target", "add", TARGET])
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .status();
    ensure!(added.is_ok_and(|status| status.success()), cure);
    Ok(())
}
