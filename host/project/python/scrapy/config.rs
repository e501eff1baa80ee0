//! Reading `scrapy.cfg`, and other files in the format of Python's `configparser`.

use std::path::Path;

use anyhow::{Context, Result, ensure};

pub const CONFIG_FILE: &str = "scrapy.cfg";
pub const SETTINGS_VARIABLE: &str = "SCRAPY_SETTINGS_MODULE";
const PROJECT_VARIABLE: &str = "SCRAPY_PROJECT";

/// Returns the value of a key in a section, with the indented lines that continue it.
pub fn ini_value(text: &str, section: &str, key: &str) -> Option<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let lines = text.trim_start_matches('\u{FEFF}').split(['\r', '\n']);
    let mut lines = lines.filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';'])).peekable();
    let mut current = "";
    while let Some(line) = lines.next() {
        if let Some((name, _)) = line.trim().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            current = name;
            continue;
        }
        let (name, first) = line.split_once(['=', ':']).unwrap_or((line, ""));
        let rest = std::iter::from_fn(|| lines.next_if(|next| indent(next) > indent(line)));
        let value: Vec<_> = [first].into_iter().chain(rest).map(str::trim).collect();
        if current == section && name.trim().eq_ignore_ascii_case(key) {
            return Some(value.join("\n").trim().into());
        }
    }
    None
}

/// Returns the module that holds the project's settings, as Scrapy chooses it.
pub fn settings_module(config: &Path) -> Result<Option<String>> {
    if let Ok(module) = std::env::var(SETTINGS_VARIABLE) {
        return Ok(Some(module).filter(|module| !module.is_empty()));
    }
    let text = std::fs::read(config).with_context(|| format!("cannot read {}", config.display()))?;
    let chosen = std::env::var(PROJECT_VARIABLE).ok();
    let module = ini_value(&String::from_utf8_lossy(&text), "settings", chosen.as_deref().unwrap_or("default"));
    if let Some(chosen) = chosen {
        ensure!(
            module.is_some(),
            "{PROJECT_VARIABLE} is {chosen:?}, but {} has no such key under [settings]",
            config.display()
        );
    }
    Ok(module)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_value_is_found_by_its_section_and_key() {
        let text = "# note\n[deploy]\ndefault = no\n[settings]\n;default = no\nDefault: shop.settings\r\nmore =\n  a\n\n  b>=1\nlast=1";
        let value = |key| ini_value(text, "settings", key);
        assert_eq!(
            ["default", "more", "last", "a"].map(value),
            [Some("shop.settings"), Some("a\nb>=1"), Some("1"), None].map(|value| value.map(String::from))
        );
    }

    proptest! {
        #[test]
        fn other_sections_do_not_change_a_value(noise in "[a-z =:#\n\té]{0,80}", value in "[a-z.]{1,20}") {
            let text = format!("[settings]\ndefault = {value}\n[other]\n{noise}");
            prop_assert_eq!(ini_value(&text, "settings", "default"), Some(value));
            prop_assert_eq!(ini_value(&text, "settings", "a"), None);
        }
    }
}
