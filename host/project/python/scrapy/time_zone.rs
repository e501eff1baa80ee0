//! Showing a project the machine's time zone, and the system's zones, where Python looks for them.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::plugin::Attachment;

const ZONES: &str = "/usr/share/zoneinfo";
const LOCAL_ZONE: &str = "/etc/localtime";

fn in_tree(path: &Path) -> Option<String> {
    Some(path.to_str()?.trim_start_matches('/').into())
}

/// Returns the machine's zone as a TZif file or as a POSIX rule such as `JST-9`, or `None` if it is UTC.
pub fn local_zone() -> Option<(String, Attachment)> {
    let variable = std::env::var("TZ").ok();
    let name = variable.as_deref().map(|name| name.trim_start_matches(':'));
    let file = name.map_or_else(|| PathBuf::from(LOCAL_ZONE), |name| Path::new(ZONES).join(name));
    let zone = match std::fs::read(file) {
        Ok(content) => {
            Some(content).filter(|content| content.starts_with(b"TZif") && !content.ends_with(b"\nUTC0\n"))?
        }
        Err(_) => name.filter(|rule| rule.contains(|c: char| c.is_ascii_digit()))?.into(),
    };
    Some((in_tree(Path::new(LOCAL_ZONE))?, Attachment::Secret(zone.into())))
}

/// Returns the files of the system's database of zones.
pub fn system_zones() -> impl Iterator<Item = (String, Attachment)> {
    let is_wanted =
        |entry: &walkdir::DirEntry| ["posix", "right", "localtime"].iter().all(|copy| entry.file_name() != *copy);
    let files =
        WalkDir::new(ZONES).into_iter().filter_entry(is_wanted).flatten().filter(|entry| !entry.file_type().is_dir());
    files.filter_map(|entry| Some((in_tree(entry.path())?, Attachment::OnDisk(entry.into_path()))))
}
