//! Meta refresh: which refreshes amount to a redirect.

use std::time::Duration;

use url::Url;

use crate::document::soonest_refresh as soonest;
use crate::model::Response;
use crate::settings::Settings;

/// Returns when and where the response refreshes to, if that is another web page and soon enough.
pub fn target(response: &Response, settings: &Settings) -> Option<(Duration, Url)> {
    if !settings.metarefresh_enabled || !(200..300).contains(&response.status) {
        return None;
    }
    let (delay, mut url) = soonest(response)?;
    url.set_fragment(None);
    (delay <= settings.metarefresh_maxdelay && url != *response.url() && matches!(url.scheme(), "http" | "https"))
        .then_some((delay, url))
}
