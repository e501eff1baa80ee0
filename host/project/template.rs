//! The source of a new spider.

use std::path::PathBuf;

use anyhow::Result;
use url::Url;

use super::{Project, Source, cargo, sdk, write_file};
use crate::http::Domain;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    Rust,
}

impl std::str::FromStr for Language {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        if name == "rust" { Ok(Self::Rust) } else { Err("the languages are: rust") }
    }
}

pub struct Template {
    pub name: &'static str,
    pub about: &'static str,
    pub rust: &'static str,
}

pub const TEMPLATES: &[Template] = &[
    Template {
        name: "basic",
        about: "yields an item from each start URL",
        rust: include_str!("templates/rust/basic.rs.tmpl"),
    },
    Template {
        name: "crawl",
        about: "yields an item from each page and follows its links",
        rust: include_str!("templates/rust/crawl.rs.tmpl"),
    },
];

pub struct NewSpider<'a> {
    pub name: &'a str,
    pub url: &'a Url,
    pub template: &'a Template,
    pub language: Language,
}

impl NewSpider<'_> {
    /// Writes the source folder, and returns the file that its author will edit.
    pub fn write(&self, project: &Project) -> Result<PathBuf> {
        let source = Source::for_name(project, self.name);
        let folder = source.folder_name();
        let words = || folder.split('_').filter(|word| !word.is_empty());
        let values = [
            ("package", words().chain(["spider"]).collect::<Vec<_>>().join("-").to_ascii_lowercase()),
            ("type", words().chain(["spider"]).map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()),
            ("name", format!("{:?}", self.name)),
            ("domain", format!("{:?}", Domain::of(self.url).map(|domain| domain.to_string()).unwrap_or_default())),
            ("url", format!("{:?}", self.url.as_str())),
        ];
        let fill = |text: &str| {
            values.iter().fold(text.to_owned(), |text, (key, value)| text.replace(&format!("{{{{{key}}}}}"), value))
        };
        let Language::Rust = self.language;
        let main = source.folder.join("src").join("lib.rs");
        // The SDK is there from the start, so that an editor understands the new spider.
        sdk::install(project)?;
        write_file(
            &source.folder.join(cargo::MANIFEST),
            fill(include_str!("templates/rust/Cargo.toml.tmpl")).as_bytes(),
        )?;
        write_file(&main, fill(self.template.rust).as_bytes())?;
        Ok(main)
    }
}
