//! Settings: what exists, who may set it, and which of several values wins.

mod environment;
mod file;
mod item_key;
mod nested;
mod share;
mod table;
mod value;

use std::fmt;

use serde_json::Value;

pub(crate) use self::environment::{PREFIX as VARIABLE_PREFIX, SettingVariables};
pub(crate) use self::file::{ProjectFile, read_bytes, read_text};
pub(crate) use self::item_key::{CHANGE_FIELD, ItemKey};
pub(crate) use self::nested::FeedSetting;
pub(crate) use self::share::CountOrShare;
pub use self::table::{SetBy, SettingInfo, Settings, TABLE};
pub(crate) use self::value::{Encoding, Size};
use crate::suggest::did_you_mean;

/// The origin of a setting's value. A later source beats an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Source {
    Default,
    /// This is a default in a Scrapy project.
    ScrapyDefault,
    /// This is the operator's own `settings.py`, or an add-on.
    ScrapySettings,
    Project,
    Spider,
    /// This is a spider in the operator's own Scrapy project.
    CustomSettings,
    SpiderTable,
    /// This is `-s` as the operator's own Scrapy project has read it.
    ScrapyCommandLine,
    /// This is a variable such as `WASMCRAWL_LOG_LEVEL`.
    Environment,
    CommandLine,
}

impl Source {
    /// Returns whether a table from this source replaces earlier ones, as in Scrapy, and is not merged with them.
    fn replaces_tables(self) -> bool {
        matches!(self, Self::ScrapyDefault | Self::ScrapySettings | Self::CustomSettings | Self::ScrapyCommandLine)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Default => "default",
            Self::Project => "project",
            Self::ScrapyDefault => "Scrapy's default",
            Self::ScrapySettings => "settings.py",
            Self::Spider | Self::CustomSettings => "spider",
            Self::SpiderTable => "project, for this spider",
            Self::Environment => "environment",
            Self::ScrapyCommandLine | Self::CommandLine => "command line",
        })
    }
}

/// The checked values from one source, each with its row in the table.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    source: Source,
    values: Vec<(usize, Value)>,
}

impl Layer {
    pub fn new(source: Source, values: impl IntoIterator<Item = (String, Value)>) -> Result<Self, String> {
        let checked = values.into_iter().map(|(name, value)| {
            let (name, value) = match name.rsplit_once('.') {
                Some((component, key)) => ("COMPONENTS", serde_json::json!({ component: { key: value } })),
                None => (if name == file::COMPONENTS { "COMPONENTS" } else { &name }, value),
            };
            let position = position(name)?;
            if source == Source::Spider && TABLE[position].set_by == SetBy::Operator {
                return Err(format!("{name} is the operator's to set: a spider may not declare it"));
            }
            (TABLE[position].check)(&value).map_err(|problem| format!("{name}: {problem}"))?;
            if (name.ends_with("DIR") || name == "LOG_FILE") && value::text(&value).contains("://") {
                return Err(format!("{name}: expected a path on this machine, not a URL"));
            }
            Ok((position, value))
        });
        Ok(Self { source, values: checked.collect::<Result<_, _>>()? })
    }

    /// Returns a layer of those values that are valid for a setting of the host's.
    pub fn of_valid(source: Source, values: impl IntoIterator<Item = (String, Value)>) -> Self {
        let valid = values.into_iter().filter_map(|pair| Self::new(source, [pair]).ok());
        Self { source, values: valid.flat_map(|layer| layer.values).collect() }
    }
}

impl Settings {
    /// Returns whether the crawl is kept, in a folder or on a server, so that a later run can go on with it.
    pub(crate) fn is_job(&self) -> bool {
        self.jobdir.is_some() || self.redis_url.is_some()
    }
}

/// Returns a setting's index in the table. The error suggests what may have been meant.
pub(crate) fn position(name: &str) -> Result<usize, String> {
    TABLE.iter().position(|row| row.name == name).ok_or_else(|| {
        match table::NOT_HERE.iter().find(|(names, _)| names.contains(&name)) {
            Some((_, instead)) => format!("Scrapy's {name} does not apply here: {instead}"),
            None => {
                format!("there is no setting {name:?}{}", did_you_mean(name, TABLE.iter().map(|row| row.name.as_str())))
            }
        }
    })
}

/// The value that won for one setting.
pub struct SettingValue {
    pub setting: &'static SettingInfo,
    pub source: Source,
    value: Value,
}

impl SettingValue {
    /// Returns the value as `-s` would take it, less its secrets.
    pub fn redacted(&self) -> String {
        (self.setting.show)(&self.value)
    }

    /// Takes a value from a higher source, or returns false if that source may not change it in that direction.
    fn offer(&mut self, source: Source, value: &Value) -> bool {
        let (new, old) = (value::magnitude(value), value::magnitude(&self.value));
        let is_looser = match self.setting.set_by {
            SetBy::SpiderLower => new > old,
            SetBy::SpiderSooner => old > Some(0.0) && (new > old || new == Some(0.0)),
            SetBy::SpiderHigher => new < old,
            SetBy::Operator | SetBy::Spider => false,
        };
        if is_looser && matches!(source, Source::Spider) {
            return false;
        }
        let is_merged = self.setting.default.starts_with('{') && !source.replaces_tables();
        self.value = match (is_merged, value::table(&self.value), value::table(value)) {
            (true, Some(mut merged), Some(more)) => {
                for (name, value) in more {
                    match (merged.get_mut(&name), value) {
                        (Some(Value::Object(inner)), Value::Object(more)) => inner.extend(more),
                        (_, value) => {
                            merged.retain(|old, _| !old.eq_ignore_ascii_case(&name));
                            merged.insert(name, value);
                        }
                    }
                }
                Value::Object(merged)
            }
            _ => value.clone(),
        };
        self.source = source;
        true
    }
}

pub(crate) struct Resolved {
    /// There is one value for each row of the table.
    pub values: Vec<SettingValue>,
    /// The spider's values for these settings were ignored, because they would have been faster or looser.
    pub overruled: Vec<&'static str>,
}

impl Resolved {
    pub fn new<'a>(layers: impl IntoIterator<Item = &'a Layer>) -> Self {
        let mut layers: Vec<_> = layers.into_iter().collect();
        layers.sort_by_key(|layer| layer.source);
        let mut values: Vec<_> = TABLE
            .iter()
            .map(|row| SettingValue { setting: row, source: Source::Default, value: row.default.into() })
            .collect();
        let mut overruled = Vec::new();
        for layer in layers {
            for (position, value) in &layer.values {
                let name = TABLE[*position].name.as_str();
                overruled.retain(|earlier| *earlier != name);
                if !values[*position].offer(layer.source, value) {
                    overruled.push(name);
                }
            }
        }
        Self { values, overruled }
    }

    pub fn settings(&self) -> Settings {
        Settings::from_values(self.values.iter().map(|winner| &winner.value))
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    fn layer(source: Source, values: Value) -> Result<Layer, String> {
        Layer::new(source, values.as_object().unwrap().clone())
    }

    pub fn with(values: Value) -> Settings {
        Resolved::new([&layer(Source::CommandLine, values).unwrap()]).settings()
    }

    #[test]
    fn a_spider_may_slow_the_pace_but_not_quicken_it() {
        let project = layer(Source::Project, json!({"DOWNLOAD_DELAY": 2})).unwrap();
        let spider = json!({"DOWNLOAD_DELAY": 1, "AUTOTHROTTLE_ENABLED": false, "CONCURRENT_REQUESTS_PER_DOMAIN": "1", "CONCURRENT_REQUESTS": 99});
        let resolved = Resolved::new([&layer(Source::Spider, spider).unwrap(), &project]);
        let settings = resolved.settings();
        assert_eq!(settings.download_delay.as_secs(), 2);
        assert_eq!((settings.concurrent_requests_per_domain.get(), settings.concurrent_requests.get()), (1, 64));
        assert_eq!(resolved.overruled, ["DOWNLOAD_DELAY", "AUTOTHROTTLE_ENABLED", "CONCURRENT_REQUESTS"]);
    }

    #[test]
    fn a_spider_may_not_declare_what_is_the_operators() {
        for name in [
            "ROBOTSTXT_OBEY",
            "ALLOW_PRIVATE_HOSTS",
            "ALLOWED_DOMAINS",
            "PLUGIN_TIMEOUT",
            "DOWNLOAD_MAXSIZE",
            "LOG_FILE",
        ] {
            assert!(layer(Source::Spider, json!({name: "1"})).unwrap_err().contains("operator"), "{name}");
        }
        assert!(layer(Source::Spider, json!({"DEFAULT_REQUEST_HEADERS": {"host": "x"}})).is_err());
    }

    #[test]
    fn text_and_typed_values_read_alike() {
        for codes in [json!("404, 410"), json!([404, 410]), json!("[404, 410]")] {
            assert_eq!(with(json!({"HTTPERROR_ALLOWED_CODES": codes})).httperror_allowed_codes, [404, 410]);
        }
        assert_eq!(with(json!({"DOWNLOAD_MAXSIZE": "2 mib"})).download_maxsize.0, 2 << 20);
        let headers =
            with(json!({"DEFAULT_REQUEST_HEADERS": r#"{"accept-language": "de"}"#})).default_request_headers.0;
        assert_eq!((headers.len(), headers["accept-language"].to_str().unwrap()), (2, "de"));
    }

    #[test]
    fn a_wrong_value_or_name_says_what_is_expected() {
        let problem = |name: &str, value: &str| layer(Source::CommandLine, json!({name: value})).unwrap_err();
        assert!(problem("DOWNLOAD_DELAY", "-1").contains("seconds"));
        assert!(problem("DOWNLOAD_DELAY", "inf").contains("seconds"));
        assert!(problem("CONCURRENT_REQUESTS", "0").contains("1 or more"));
        assert!(problem("download_dealy", "1").ends_with("did you mean DOWNLOAD_DELAY?"));
        assert!(problem("BOT_NAME", "x").ends_with("set USER_AGENT"));
    }
}
