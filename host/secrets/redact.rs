//! Shows URLs and tables without the values that their names mark as secrets.

use std::fmt;

use serde_json::{Map, Value};
use url::{Position, Url};

use super::{is_secret_header, is_secret_pair};
use crate::model::link::route;

/// This stands for a value that is not shown.
pub const HIDDEN: &str = "***";

/// A URL that is displayed without its user, its password and the query values that look like secrets.
pub struct Redacted<'a>(pub &'a Url);

impl fmt::Display for Redacted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = self.0;
        let end = if route(url).is_some() { Position::AfterFragment } else { Position::AfterQuery };
        let mut text = format!("{}{}", &url[..Position::BeforeUsername], &url[Position::BeforeHost..end]);
        let parameters = text.split_off(text.find(['?', ';']).unwrap_or(text.len()));
        for pair in parameters.split_inclusive(['?', '&', ';']) {
            match pair.split_once('=') {
                Some((name, value)) if is_secret_pair(name, value) => {
                    text.extend([name, "=", HIDDEN, &value[value.trim_end_matches(['?', '&', ';']).len()..]])
                }
                _ => text.push_str(pair),
            }
        }
        const LONGEST: usize = 1000;
        write!(out, "{}{}", &text[..text.floor_char_boundary(LONGEST)], if text.len() > LONGEST { "…" } else { "" })
    }
}

/// Returns the part of a link that is no URL which is sure to hold no secret: what lies between a password and a query.
pub fn redacted_link(link: &str) -> &str {
    link.rsplit('@').next().and_then(|rest| rest.split(['?', ';']).next()).unwrap_or_default()
}

/// Returns a path, or a URL less its secrets. A mistaken URL may hold keys anywhere, and is not shown at all.
pub fn redacted_location(location: &str) -> String {
    if !location.contains("://") && !location.starts_with("postgres:") {
        return location.into();
    }
    let shown = Url::parse(location).ok().filter(Url::has_authority).map(|url| Redacted(&url).to_string());
    shown.filter(|shown| !shown.contains('@')).unwrap_or(HIDDEN.into())
}

/// Hides the secrets in a table of headers or of settings.
pub fn redact_table(table: &mut Map<String, Value>) {
    table.iter_mut().filter(|(name, _)| is_secret_header(name)).for_each(|(_, value)| *value = HIDDEN.into());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_not_shown() {
        let url = "https://ann:hunter2@a.example/p;jsessionid=9?page=2&Access_Token=abc&key=k&keyword=tea&u%5Bpass%5D=p&next=%2F%3Ftoken%3Dt#frag"
            .parse()
            .unwrap();
        assert_eq!(
            Redacted(&url).to_string(),
            "https://a.example/p;jsessionid=***?page=2&Access_Token=***&key=***&keyword=tea&u%5Bpass%5D=***&next=***"
        );
    }
}
