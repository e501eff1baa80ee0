//! The source of a new spider.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use url::Url;

use super::{Language, PluginSource, Project, sdk, write_file};
use crate::model::{Domain, parse_typed_url};

/// A template for the source of a spider or a component.
pub struct Template {
    pub name: &'static str,
    pub about: &'static str,
    /// A component is listed in this setting. A spider has none.
    pub setting: Option<&'static str>,
    /// There is one source for each of [`Language::ALL`].
    sources: [&'static str; 3],
}

macro_rules! scrapy_templates {
    ($($name:literal),*) => {
        /// The source of each kind of spider in a Scrapy project, by the name of its template.
        const SCRAPY_TEMPLATES: &[(&str, &str)] = &[$(($name, include_str!(concat!("templates/scrapy/", $name, ".py.tmpl")))),*];
    };
}

scrapy_templates!("basic", "crawl", "sitemap", "xmlfeed", "csvfeed");

/// Writes the files of a new Scrapy project, whose package has this name.
pub(super) fn write_scrapy_project(root: &Path, name: &str) -> Result<()> {
    let package = root.join(name);
    [
        (package.join("__init__.py"), ""),
        (package.join("spiders/__init__.py"), ""),
        (
            package.join("items.py"),
            "\"\"\"The project's item classes go here. A spider may also yield plain dicts.\"\"\"\n",
        ),
        (
            package.join("middlewares.py"),
            "\"\"\"The project's middlewares go here. settings.py lists those in use.\"\"\"\n",
        ),
        (
            package.join("pipelines.py"),
            "\"\"\"The project's item pipelines go here. settings.py lists those in use.\"\"\"\n",
        ),
        (package.join("settings.py"), include_str!("templates/scrapy/settings.py.tmpl")),
        (root.join("scrapy.cfg"), "[settings]\ndefault = {{package}}.settings\n"),
    ]
    .iter()
    .try_for_each(|(path, text)| write_file(path, text.replace("{{package}}", name).as_bytes()))
}

impl Template {
    /// Returns the source in a language, with `{{name}}` and the like where a new plugin's values go.
    pub fn source(&self, language: Language) -> &'static str {
        self.sources[language as usize]
    }

    /// Returns the source for a Scrapy project, which only a spider's template has.
    pub fn scrapy_source(&self) -> Result<&'static str> {
        let source = SCRAPY_TEMPLATES.iter().find(|(name, _)| *name == self.name).map(|(_, source)| *source);
        source.context("that template is for a plugin; choose its language with --lang")
    }

    /// Returns a template for a spider that exists in Python alone.
    pub const fn python_spider(name: &'static str, about: &'static str, source: &'static str) -> Self {
        Self { name, about, setting: None, sources: ["", source, ""] }
    }
}

macro_rules! templates {
    ($($name:literal, $setting:expr, $about:literal;)*) => {
        /// The templates that `wasmcrawl genspider` offers.
        pub const TEMPLATES: &[Template] = &[$(
            Template { name: $name, about: $about, setting: $setting, sources: [
                include_str!(concat!("templates/rust/", $name, ".rs.tmpl")),
                include_str!(concat!("templates/python/", $name, ".py.tmpl")),
                include_str!(concat!("templates/js/", $name, ".js.tmpl")),
            ] }
        ),*];
    };
}

templates! {
    "basic", None, "yields an item from each start URL";
    "crawl", None, "yields an item from each page and follows its links";
    "sitemap", None, "yields an item from each page in the site's sitemaps";
    "xmlfeed", None, "yields an item for each entry of an RSS or Atom feed";
    "csvfeed", None, "yields an item for each row of a CSV file";
    "pipeline", Some("ITEM_PIPELINES"), "a component that changes or drops items";
    "downloader-middleware", Some("DOWNLOADER_MIDDLEWARES"), "a component that sees each request and response";
    "spider-middleware", Some("SPIDER_MIDDLEWARES"), "a component that sees what goes into and out of callbacks";
    "extension", Some("EXTENSIONS"), "a component that hears the crawl's signals";
}

/// A spider or a component that is to be written from a template.
pub struct NewSpider<'a> {
    pub name: &'a str,
    /// A spider starts from this URL. A component has none.
    pub url: Option<&'a Url>,
    pub template: &'a Template,
    pub language: Language,
}

impl NewSpider<'_> {
    /// Returns the file that a Scrapy spider of this name has in the package at `folder`.
    pub fn module_in(&self, folder: &Path) -> PathBuf {
        folder.join(self.identifier()).with_added_extension("py")
    }

    /// Writes the spider as a module of a Scrapy project, whatever its language is.
    pub fn write_module(&self, path: &Path) -> Result<()> {
        write_file(path, self.filled(self.template.scrapy_source()?).as_bytes())
    }

    fn identifier(&self) -> String {
        PluginSource::for_name(&Project::at(Path::new("")), self.name).folder_name()
    }

    fn filled(&self, text: &str) -> String {
        let folder = self.identifier();
        let words = || folder.split('_').filter(|word| !word.is_empty());
        let noun = if self.url.is_some() { "spider" } else { "component" };
        let mut values = vec![
            ("package", words().chain([noun]).collect::<Vec<_>>().join("-").to_ascii_lowercase()),
            ("type", words().chain([noun]).map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()),
            ("name", format!("{:?}", self.name)),
        ];
        if let Some(url) = self.url {
            // A bare site is asked at both the usual paths.
            let paths: &[&str] = if url.path() == "/" { &["robots.txt", "sitemap.xml"] } else { &[""] };
            let sitemaps: Vec<_> =
                paths.iter().filter_map(|path| url.join(path).ok()).map(|url| format!("{:?}", url.as_str())).collect();
            values.extend([
                ("domain", format!("{:?}", Domain::of(url).map(|domain| domain.to_string()).unwrap_or_default())),
                ("url", format!("{:?}", url.as_str())),
                ("sitemaps", sitemaps.join(", ")),
            ]);
        }
        values.iter().fold(text.to_owned(), |text, (key, value)| text.replace(&format!("{{{{{key}}}}}"), value))
    }

    /// Writes the source folder, and returns the file that its author will edit.
    pub fn write(&self, project: &Project) -> Result<PathBuf> {
        let source = PluginSource::for_name(project, self.name);
        let main = source.folder.join(self.language.main());
        // The SDK is there from the start, so that an editor understands the new spider.
        sdk::install(project, self.language)?;
        if let Some(old) = source.language().filter(|old| *old != self.language) {
            std::fs::remove_file(source.folder.join(old.marker()))?;
        }
        if self.language == Language::Rust {
            write_file(
                &source.folder.join(Language::Rust.marker()),
                self.filled(include_str!("templates/rust/Cargo.toml.tmpl")).as_bytes(),
            )?;
        }
        write_file(&main, self.filled(self.template.source(self.language)).as_bytes())?;
        Ok(main)
    }
}

/// Reads the site of a new spider, which is a URL or a bare domain. The error says what is wrong with it.
pub fn parse_start_url(site: &str) -> Result<Url, String> {
    let url = parse_typed_url(site)?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(format!("only http and https can be crawled, not {}", url.scheme()));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("leave the user and password out of the URL, or they would be built into the plugin".into());
    }
    url.host_str().unwrap_or_default().parse::<Domain>()?;
    Ok(url)
}
