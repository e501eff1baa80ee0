//! Seeing to it that Rust can compile for WebAssembly, and finding what any language lacks.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::{Language, javascript, python};
use crate::context::Log;

pub const TARGET: &str = "wasm32-unknown-unknown";
pub const NO_RUST: &str = "a Rust spider needs cargo and rustc on PATH; install Rust from https://rustup.rs, or write the spider in Python with `genspider --lang python`";

/// This is the first Rust with edition 2024 and all that the SDK uses.
const OLDEST_MINOR: u32 = 91;

fn target_cure() -> String {
    format!(
        "install its standard library from where your Rust came: `rustup target add {TARGET}`, conda-forge's rust-std-{TARGET}, or your system's package"
    )
}

fn ask_rustc(folder: &Path, arguments: &[&str]) -> Result<String> {
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let answer =
        Command::new(rustc).current_dir(folder).args(arguments).stderr(Stdio::inherit()).output().context(NO_RUST)?;
    ensure!(answer.status.success(), "rustc failed; its messages are above");
    Ok(String::from_utf8(answer.stdout)?.trim_end().into())
}

/// Returns the folder that holds the standard library of each target.
fn libraries(folder: &Path) -> Result<PathBuf> {
    Ok(PathBuf::from(ask_rustc(folder, &["--print", "sysroot"])?).join("lib").join("rustlib"))
}

/// Makes sure that the target is installed. It asks in the plugin's own folder, where a `rust-toolchain.toml` may
/// choose the toolchain.
pub(super) fn ensure_target(folder: &Path) -> Result<()> {
    let libraries = libraries(folder)?;
    if libraries.join(TARGET).is_dir() {
        return Ok(());
    }
    let lacking = format!("Rust lacks the target {TARGET}; {}", target_cure());
    ensure!(libraries.join("multirust-config.toml").is_file(), lacking);
    Log::general().warn(format_args!("Rust lacks the target {TARGET}; running `rustup target add {TARGET}`"));
    let added = Command::new("rustup")
        .current_dir(folder)
        .args(["target", "add", TARGET])
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .status();
    ensure!(added.is_ok_and(|status| status.success()), lacking);
    Ok(())
}

/// Returns what is in order, and each problem with its cure. It changes nothing.
pub fn diagnose(language: Language) -> Vec<Result<String, (String, String)>> {
    match language {
        Language::Rust => diagnose_rust(),
        Language::Python => vec![python::diagnose()],
        Language::JavaScript => vec![javascript::COMPILER.diagnose()],
    }
}

pub(super) fn runs(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok_and(|output| output.status.success())
}

fn diagnose_rust() -> Vec<Result<String, (String, String)>> {
    let here = Path::new(".");
    let Some(version) = ask_rustc(here, &["--version"]).ok().filter(|_| runs("cargo")) else {
        return vec![Err(("Rust is not installed, so Rust spiders cannot be built".into(), NO_RUST.into()))];
    };
    let check =
        |fine: bool, what: String, problem: String, cure: String| if fine { Ok(what) } else { Err((problem, cure)) };
    let is_new = version.split('.').nth(1).and_then(|minor| minor.parse().ok()) >= Some(OLDEST_MINOR);
    let has_target = libraries(here).is_ok_and(|libraries| libraries.join(TARGET).is_dir());
    // The SDK's macros are native programs, which need the system's linker.
    let links = tempfile::tempdir().is_ok_and(|folder| {
        std::fs::write(folder.path().join("main.rs"), "fn main() {}").is_ok()
            && ask_rustc(folder.path(), &["main.rs"]).is_ok()
    });
    vec![
        check(
            is_new,
            version.clone(),
            format!("{version} is too old for the SDK"),
            format!("update to Rust 1.{OLDEST_MINOR} or later, as with `rustup update`"),
        ),
        check(
            has_target,
            format!("Rust has the target {TARGET}"),
            format!("Rust lacks the target {TARGET}"),
            target_cure(),
        ),
        check(
            links,
            "Rust can link programs".into(),
            "Rust cannot link programs".into(),
            "install a C compiler, such as Debian's build-essential or Xcode's command line tools".into(),
        ),
    ]
}
