//! This module implements the `urls` interface.

use url::{Url, form_urlencoded, quirks};
use wasmtime::Result;

use super::wit::urls::Host;
use crate::plugin::call::CallState;
use crate::plugin::messages::{UrlAttributes, to_json};

/// Escaping can make a byte three, and each is in several attributes.
const BYTES_A_BYTE: usize = 32;

fn attributes(url: &Url) -> String {
    to_json(&UrlAttributes::of(url))
}

impl Host for CallState {
    fn parse(&mut self, link: String, base: Option<String>) -> Result<Result<String, String>> {
        self.extractor.budget.fits(BYTES_A_BYTE * (link.len() + base.as_ref().map_or(0, String::len)))?;
        let url = base.map_or_else(|| Url::parse(&link), |base| Url::parse(&base)?.join(&link));
        Ok(url.as_ref().map(attributes).map_err(ToString::to_string))
    }

    fn change(&mut self, url: String, attribute: String, value: String) -> Result<Result<String, String>> {
        self.extractor.budget.fits(BYTES_A_BYTE * (url.len() + value.len()))?;
        let changed = Url::parse(if attribute == "href" { &value } else { &url }).map(|mut url| {
            // As the standard has it, a value that does not fit changes nothing.
            match attribute.as_str() {
                "protocol" => _ = quirks::set_protocol(&mut url, &value),
                "username" => _ = quirks::set_username(&mut url, &value),
                "password" => _ = quirks::set_password(&mut url, &value),
                "host" => _ = quirks::set_host(&mut url, &value),
                "hostname" => _ = quirks::set_hostname(&mut url, &value),
                "port" => _ = quirks::set_port(&mut url, &value),
                "pathname" => quirks::set_pathname(&mut url, &value),
                "search" => quirks::set_search(&mut url, &value),
                "hash" => quirks::set_hash(&mut url, &value),
                _ => {}
            }
            attributes(&url)
        });
        Ok(changed.map_err(|error| error.to_string()))
    }

    fn decode_query(&mut self, query: String) -> Result<Vec<(String, String)>> {
        self.extractor.budget.fits(BYTES_A_BYTE * query.len())?;
        Ok(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    fn encode_query(&mut self, pairs: Vec<(String, String)>) -> Result<String> {
        self.extractor
            .budget
            .fits(pairs.iter().map(|(name, value)| BYTES_A_BYTE * (name.len() + value.len())).sum())?;
        Ok(form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
    }
}
