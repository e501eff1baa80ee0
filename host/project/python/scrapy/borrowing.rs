//! The section that holds the packages which a project imports, its requirements lack, and the user's own Python has.
//!
//! That Python is started only if there is such an import, and again only when the imports or its packages change.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::imports::{OutsideImports, never_borrowed};
use crate::context::Log;
use crate::plugin::{FileTree, split_sections};
use crate::project::python::packages::{INSTALLER, gather};
use crate::project::{cache_folder, write_file};

const SCRIPT: (&str, &str) = ("borrow_packages.py", include_str!("../borrow_packages.py"));
/// These variables decide which Python is run, and where it looks for modules.
const VARIABLES: [&str; 6] = ["PATH", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_VERSION"];

/// What the packages are for.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Borrower {
    /// The project runs where it lies, so it may use anything that the user's Python can import.
    Source,
    /// A `.wasm` file may be given to others, so it takes only what was installed, and no working folder.
    Build,
}

#[derive(Deserialize)]
struct BorrowingReport {
    borrowed: Vec<String>,
    warnings: Vec<String>,
    /// A change to one of these files and folders may change what is borrowed.
    watched: Vec<PathBuf>,
}

/// This is the first line of a file in the cache. The section follows it.
#[derive(Serialize, Deserialize)]
struct BorrowingStamp {
    key: String,
    times: Vec<(PathBuf, Option<SystemTime>)>,
}

fn changed_at(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|found| found.modified()).ok()
}

fn kept_section(file: &Path, key: &str) -> Option<Vec<u8>> {
    let mut line = std::fs::read(file).ok()?;
    let section = line.split_off(memchr::memchr(b'\n', &line)? + 1);
    let stamp: BorrowingStamp = serde_json::from_slice(&line).ok()?;
    (stamp.key == key && stamp.times.iter().all(|(path, time)| changed_at(path) == *time)).then_some(section)
}

/// Returns the section to follow `plugin`, which is the interpreter with the project's requirements.
pub fn section(imports: &OutsideImports, plugin: &[u8], root: &Path, borrower: Borrower) -> Result<Vec<u8>> {
    if imports.0.is_empty() {
        return Ok(Vec::new());
    }
    let (_, sections) = split_sections(plugin).map_err(anyhow::Error::msg)?;
    let variables = VARIABLES.map(std::env::var_os);
    let key = json!([SCRIPT.1, imports.0, sections.iter().map(|body| body.len()).collect::<Vec<_>>(), variables]);
    let key = blake3::hash(key.to_string().as_bytes()).to_string();
    let kept = match borrower {
        Borrower::Source => cache_folder(),
        // Each build says what it packs.
        Borrower::Build => None,
    };
    let name = blake3::hash(root.as_os_str().as_encoded_bytes()).to_string();
    let kept = kept.map(|cache| cache.join("borrowed").join(name));
    if let Some(section) = kept.as_ref().and_then(|kept| kept_section(kept, &key)) {
        return Ok(section);
    }

    let tree = FileTree::new(&sections, 0).map_err(anyhow::Error::msg)?;
    let installed: Vec<_> = tree.names_in("packages").collect();
    let wanted: Vec<_> = imports.0.iter().filter(|name| !installed.contains(&name.as_str())).collect();
    let (mut section, mut watched) = (Vec::new(), Vec::new());
    if !wanted.is_empty() {
        let order = tempfile::NamedTempFile::new()?;
        let never: Vec<_> = never_borrowed().collect();
        let root = root.to_string_lossy();
        let fields = json!({"wanted": wanted, "installed": installed, "never": never, "root": root, "for": borrower});
        std::fs::write(&order, fields.to_string())?;
        let report: BorrowingReport;
        (section, report) = gather(&[&[SCRIPT][..], &INSTALLER].concat(), [order.path()], "packages/borrowed")?;
        log(&report, borrower);
        if report.borrowed.is_empty() {
            section.clear();
        }
        watched = report.watched;
    }
    if let Some(kept) = kept {
        let times = watched.into_iter().map(|path| (path.clone(), changed_at(&path))).collect();
        // Without the cache, the next start only takes longer.
        _ = write_file(&kept, &[&serde_json::to_vec(&BorrowingStamp { key, times })?, &b"\n"[..], &section].concat());
    }
    Ok(section)
}

fn log(report: &BorrowingReport, borrower: Borrower) {
    if !report.borrowed.is_empty() {
        let verb = match borrower {
            Borrower::Source => "Using",
            Borrower::Build => "Packing",
        };
        let names = report.borrowed.join(", ");
        Log::general().info(format_args!("{verb} these from your Python, since no requirement brings them: {names}"));
    }
    report.warnings.iter().for_each(|warning| Log::general().warn(format_args!("{warning}")));
}
