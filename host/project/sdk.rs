//! The SDK and the WIT, carried in the binary so that a spider builds with nothing published.
//!
//! `embedded/` reaches them through symbolic links, and calls each manifest `Cargo.toml.tmpl`,
//! because `cargo package` leaves out any folder that holds a `Cargo.toml`.

use std::path::Path;

use anyhow::Result;
use include_dir::{Dir, include_dir};

use super::{Project, write_file};

static EMBEDDED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/host/project/embedded");

pub fn install(project: &Project) -> Result<()> {
    write_file(&project.scratch().join(".gitignore"), b"*\n")?;
    write_folder(&EMBEDDED, &project.scratch())
}

fn write_folder(folder: &Dir<'_>, root: &Path) -> Result<()> {
    for file in folder.files() {
        let path = root.join(file.path());
        let path = if path.extension().is_some_and(|suffix| suffix == "tmpl") { path.with_extension("") } else { path };
        write_file(&path, file.contents())?;
    }
    folder.dirs().try_for_each(|inner| write_folder(inner, root))
}
