//! A Scrapy project's pipelines that reach the machine: the media pipelines, and those of `--native-pipelines`.

mod media;
mod native;

use std::path::Path;

use crate::support::*;

/// Returns a copy of the project in `depot`.
fn depot() -> Folder {
    let (folder, source) = (Folder::empty(), Path::new(ROOT).join("tests/pipelines/depot"));
    for file in walkdir::WalkDir::new(&source).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let name = file.path().strip_prefix(&source).unwrap();
        folder.write(name.to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    folder
}

/// Returns the words that have a spider crawl a site with these pipelines, in this order.
fn words(spider: &str, site: &Site, pipelines: &[&str]) -> String {
    let table: serde_json::Map<_, _> = (1..).zip(pipelines).map(|(order, &path)| (path.into(), order.into())).collect();
    let pipelines = if table.is_empty() { String::new() } else { format!("-s ITEM_PIPELINES={}", Value::from(table)) };
    format!("{spider} -a site={} -s ALLOW_PRIVATE_HOSTS=localhost {pipelines}", site.url(""))
}
