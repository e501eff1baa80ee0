//! The interpreter that every Python plugin starts with: a snapshot of Python that has loaded the SDK, and a section
//! with the files of both. It is built once for each version of the SDK, and kept in the user's cache. A package of
//! wasmcrawl brings it along.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::selection::Selection;
use super::{COMPILER, PYTHON_VERSION, install_in, python};
use crate::context::Log;
use crate::plugin::SectionWriter;
use crate::project::compiler::run;
use crate::project::{cache_folder, sdk, write_file};

/// This number changes whenever this file would make another interpreter from the same SDK.
const RECIPE: u8 = 1;

pub fn key() -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&[RECIPE]).update(COMPILER.version.as_bytes());
    [&sdk::PYTHON, &sdk::WIT].iter().for_each(|folder| sdk::hash_folder(folder, &mut hasher));
    hasher.finalize().to_hex()[..32].into()
}

fn packaged_name() -> String {
    format!("python-{}.wasm", key())
}

/// Returns the file that was installed with the program. One for another SDK has another name, and so is never used.
pub fn installed() -> Option<PathBuf> {
    let program = std::env::current_exe().and_then(|program| program.canonicalize()).ok()?;
    let folder = program.parent()?.parent()?.join("share/wasmcrawl");
    folder.is_dir().then(|| folder.join(packaged_name())).filter(|file| file.is_file())
}

/// Writes the Python interpreter to a folder, and returns its file. `PREFIX/bin/wasmcrawl` looks for that in
/// `PREFIX/share/wasmcrawl`.
pub fn export(folder: &Path) -> Result<PathBuf> {
    let path = folder.join(packaged_name());
    write_file(&path, &cached()?).map(|()| path)
}

/// Returns the interpreter, and builds it first if neither the installation nor the cache has it.
pub fn cached() -> Result<Vec<u8>> {
    let path = installed().map_or_else(built, Ok)?;
    std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
}

fn built() -> Result<PathBuf> {
    let folder = cache_folder().context("there is no cache folder for Python; set XDG_CACHE_HOME")?.join("python");
    let path = folder.join(key()).with_extension("wasm");
    if !path.exists() {
        let compiler = COMPILER.fetched()?;
        build_once(&compiler, &folder, &path).context("cannot build the Python interpreter")?;
    }
    Ok(path)
}

fn build_once(compiler: &Path, folder: &Path, path: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    // The system releases the lock of a builder that is killed.
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    if path.exists() {
        return Ok(());
    }
    Log::general().info(format_args!("Building the Python interpreter in {}; this is done once", folder.display()));
    let unfinished = folder.join("unfinished");
    _ = std::fs::remove_dir_all(&unfinished);
    std::fs::create_dir_all(&unfinished)?;
    let work = tempfile::tempdir_in(unfinished)?;
    let mut file = tempfile::NamedTempFile::new_in(&work)?;
    file.write_all(&build(compiler, work.path())?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Runs `wasmcrawl_snapshot.py` of the SDK in the compiler, which keeps the memory that it leaves.
fn build(compiler: &Path, work: &Path) -> Result<Vec<u8>> {
    let [library, files, wit, environment, component] =
        ["library", "files", "wit", "environment", "component.wasm"].map(|name| work.join(name));
    sdk::write_folder(&sdk::PYTHON, &library)?;
    sdk::write_folder(&sdk::WIT, &wit)?;
    install_bundled(&library)?;
    std::fs::create_dir(&files)?;
    // An empty environment keeps the compiler from packing what this machine's Python has installed.
    std::fs::create_dir_all(environment.join("lib/site-packages"))?;

    let start = "import sys; sys.path.insert(0, sys.argv.pop(1)); import componentize_py; componentize_py.script()";
    let mut command = python();
    command.args(["-I", "-c", start]).arg(compiler).env("VIRTUAL_ENV", environment);
    command.args(["--quiet", "-w", "interpreter-plugin", "-d"]).arg(wit);
    command.args(["componentize", "wasmcrawl_snapshot", "-o"]).arg(&component);
    // The script knows these two by their positions.
    run(command.arg("-p").arg(library).arg("-p").arg(&files))?;

    let mut section = SectionWriter::new()?;
    Selection::of_folder(&files.join("python"))?.pack("python", &mut section)?;
    Ok([std::fs::read(component)?, section.finish()].concat())
}

/// Installs the packages that the SDK's `bundled.txt` pins, beside the SDK.
fn install_bundled(library: &Path) -> Result<()> {
    let list = library.join("bundled.txt");
    if std::fs::read_to_string(&list)?.lines().all(|line| line.is_empty() || line.starts_with('#')) {
        return Ok(());
    }
    let pure = ["--no-deps", "--platform=any", "--implementation=py", "--python-version", PYTHON_VERSION];
    run(install_in(library).args(pure).arg("-r").arg(list))
}
