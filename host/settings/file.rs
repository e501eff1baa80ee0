//! `wasmcrawl.toml`: settings at the top, and a table `[spiders.NAME]` for each spider's own.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};
use toml_edit::{Array, DocumentMut, Item, Table};

use super::{Layer, Source, TABLE};
use crate::model::Grant;

const MAX_BYTES: u64 = 4 << 20;
const SPIDERS: &str = "spiders";
pub const COMPONENTS: &str = "components";

#[derive(Clone, Debug, Default)]
pub struct ProjectFile {
    project: Option<Layer>,
    spiders: BTreeMap<String, Layer>,
}

impl ProjectFile {
    pub fn read(path: &Path) -> Result<Self> {
        text_of(path)
            .and_then(|text| Self::parse(&text))
            .map(|file| file.anchored(path.parent().unwrap_or(path)))
            .with_context(|| path.display().to_string())
    }

    /// Resolves the file's paths against its folder, so that they mean the same from any folder in the project.
    fn anchored(mut self, folder: &Path) -> Self {
        for (position, value) in
            self.project.iter_mut().chain(self.spiders.values_mut()).flat_map(|layer| &mut layer.values)
        {
            *value = (TABLE[*position].anchored)(value, folder);
        }
        self
    }

    fn parse(text: &str) -> Result<Self> {
        // toml's own message quotes the line, which may hold a password.
        let mut top: Map<String, Value> = toml::from_str(text).map_err(|error| {
            let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
            anyhow!("line {}: {}", before.split('\n').count(), error.message())
        })?;
        let tables = top.shift_remove(SPIDERS).map(serde_json::from_value::<BTreeMap<String, Value>>).transpose();
        let mut spiders = BTreeMap::new();
        for (name, table) in
            tables.ok().context("`spiders` must hold tables, written [spiders.NAME]")?.unwrap_or_default()
        {
            let Value::Object(table) = table else { bail!("spiders.{name} must be a table, written [spiders.{name}]") };
            let dotted = table
                .iter()
                .find(|(key, value)| value.is_object() && *key != COMPONENTS && key.contains(char::is_lowercase));
            if let Some((key, _)) = dotted {
                bail!("[spiders.{name}.{key}]: a name with a dot needs quotes, as in [spiders.\"{name}.{key}\"]");
            }
            let layer =
                Layer::new(Source::SpiderTable, table).map_err(|problem| anyhow!("[spiders.{name}]: {problem}"))?;
            spiders.insert(name, layer);
        }
        Ok(Self { project: Some(Layer::new(Source::Project, top).map_err(anyhow::Error::msg)?), spiders })
    }

    /// Returns the layers that apply to a spider, or to the project as a whole.
    pub fn layers(&self, spider: Option<&str>) -> impl Iterator<Item = &Layer> {
        self.project.iter().chain(spider.and_then(|name| self.spiders.get(name)))
    }

    pub fn spider_names(&self) -> impl Iterator<Item = &str> {
        self.spiders.keys().map(String::as_str)
    }

    /// Returns the file's text with one more grant for a spider, and all else as it was.
    pub fn with_grant(path: &Path, spider: &str, grant: &Grant) -> Result<String> {
        let mut grants = super::Resolved::new(Self::read(path)?.layers(Some(spider))).settings().allow_private_hosts;
        if !grants.contains(grant) {
            grants.push(grant.clone());
        }
        let list: Array = grants.iter().map(Grant::to_string).collect();

        let mut document: DocumentMut = text_of(path)?.parse()?;
        // In a file of comments alone, the comments count as its end; keep them on top.
        let heading = if document.is_empty() { document.to_string() } else { String::new() };
        if document.is_empty() {
            document = DocumentMut::new();
        }
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let spiders = document.entry(SPIDERS).or_insert(Item::Table(implicit));
        spiders[spider].or_insert(toml_edit::table())["ALLOW_PRIVATE_HOSTS"] = toml_edit::value(list);
        Ok(if heading.is_empty() { document.to_string() } else { format!("{heading}\n{document}") })
    }
}

fn text_of(path: &Path) -> Result<String> {
    read_text(std::fs::File::open(path)?, MAX_BYTES)
}

/// Reads the text of a file that a person has saved.
pub fn read_text(source: impl Read, max_bytes: u64) -> Result<String> {
    let bytes = read_bytes(source, max_bytes)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "it is not UTF-8 text: save it as UTF-8");
    Ok(text.into_owned())
}

pub fn read_bytes(source: impl Read, max_bytes: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(max_bytes + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= max_bytes, "it is larger than {} MiB", max_bytes >> 20);
    Ok(bytes)
}
