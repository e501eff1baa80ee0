//! The compilers for Python and JavaScript. Each is fetched once, by its language's own installer.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::context::Log;

pub struct Compiler {
    pub name: &'static str,
    pub version: &'static str,
    /// This names what a user must have, without which the command from `probe` fails.
    pub needs: &'static str,
    pub probe: fn() -> Command,
    /// This function returns the command that installs the compiler in a folder.
    pub install: fn(&Self, &Path) -> Command,
}

/// Runs a command. The error is all that it printed.
pub fn run(command: &mut Command) -> Result<()> {
    let output = command.stdin(Stdio::null()).env_remove("RUST_BACKTRACE").output();
    let output = output.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    if !output.status.success() {
        bail!("{}", String::from_utf8_lossy(&[output.stdout, output.stderr].join(&b'\n')).trim());
    }
    Ok(())
}

impl Compiler {
    fn folder(&self) -> Result<PathBuf> {
        Ok(super::cache_folder()
            .context("there is no cache folder for the compiler; set XDG_CACHE_HOME")?
            .join(format!("{}-{}", self.name, self.version)))
    }

    /// Returns what is in order, or the problem and its cure. It changes nothing.
    pub fn diagnose(&self) -> Result<String, (String, String)> {
        let Self { name, version, needs, .. } = self;
        run(&mut (self.probe)())
            .map_err(|_| (format!("{name} cannot run without {needs}"), format!("install {needs}")))?;
        Ok(format!(
            "{name} {version} {}",
            if self.folder().is_ok_and(|folder| folder.exists()) {
                "is in the cache"
            } else {
                "will be fetched by the first build"
            }
        ))
    }

    /// Returns the compiler's folder, and installs it there first if it is missing.
    pub fn fetched(&self) -> Result<PathBuf> {
        let (folder, Self { name, version, .. }) = (self.folder()?, self);
        if !folder.exists() {
            self.diagnose().map_err(|(problem, cure)| anyhow::anyhow!("{problem}; {cure}"))?;
            Log::general().info(format_args!(
                "Fetching the compiler {name} {version} into {}; this is done once",
                folder.display()
            ));
            let cache = folder.parent().unwrap_or(&folder);
            let partial = std::fs::create_dir_all(cache).and_then(|()| tempfile::tempdir_in(cache))?;
            run(&mut (self.install)(self, partial.path())).with_context(|| format!("cannot fetch {name}"))?;
            // Another build may have been quicker.
            std::fs::rename(partial.path(), &folder)
                .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(folder)
    }
}
