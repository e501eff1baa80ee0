//! Finds the user's Chromium or Chrome.

use std::path::{Path, PathBuf};

/// The programs to look for on `PATH`. The headless shells come first, since they are the lightest.
const NAMES: [&str; 7] = [
    "chromium-headless-shell",
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome-stable",
    "google-chrome",
    "chrome",
];

/// On macOS a browser is not on `PATH`.
const APPLICATIONS: [&str; 2] = [
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

/// Returns the browser's program, which is `RENDER_BROWSER` if that is set. The error has the cure.
pub fn find_browser(setting: Option<&Path>) -> Result<PathBuf, String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path =
        |name: &Path| std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file());
    let found = match setting {
        Some(file) if file.is_file() => Ok(file.to_owned()),
        Some(name) => on_path(name).ok_or_else(|| format!("RENDER_BROWSER is {}, which is not a file", name.display())),
        None => (NAMES.iter().find_map(|name| on_path(name.as_ref())))
            .or_else(|| APPLICATIONS.iter().map(PathBuf::from).find(|file| file.is_file()))
            .ok_or_else(|| {
                "no Chromium or Chrome is on PATH; install one, as with `apt install chromium-headless-shell`, \
                 or name it in RENDER_BROWSER"
                    .to_owned()
            }),
    };
    found.map(|file| std::path::absolute(&file).unwrap_or(file))
}
