//! Builds the `Referer` header, by the Referrer Policy standard.

use http::HeaderValue;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::Response;
use super::link::same_origin;

/// Browsers send only the origin of a longer URL.
const MAX_LENGTH: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ReferrerPolicy {
    #[serde(alias = "never")]
    NoReferrer,
    NoReferrerWhenDowngrade,
    SameOrigin,
    Origin,
    StrictOrigin,
    #[serde(alias = "origin-when-crossorigin")]
    OriginWhenCrossOrigin,
    #[default]
    StrictOriginWhenCrossOrigin,
    #[serde(alias = "always")]
    UnsafeUrl,
}

impl ReferrerPolicy {
    /// Returns the last known policy in a list.
    fn last_in(list: &str) -> Option<Self> {
        let named = |name: &str| {
            Self::deserialize(IntoDeserializer::<serde::de::value::Error>::into_deserializer(
                name.trim().to_ascii_lowercase(),
            ))
            .ok()
        };
        list.rsplit(',').find_map(named)
    }

    fn of(response: &Response) -> Option<Self> {
        response.headers.get_all("referrer-policy").iter().rev().find_map(|value| Self::last_in(value.to_str().ok()?))
    }
}

/// The page that a request comes from, and how much of its URL it lets others know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Referer {
    page: Url,
    #[serde(default, skip_serializing_if = "super::options::is_default")]
    policy: ReferrerPolicy,
}

impl Referer {
    pub fn page(&self) -> &Url {
        &self.page
    }

    /// Returns the referrer for a page's requests. `declared` is a policy from the page or the link, which
    /// overrides the header's.
    pub fn of(page: &Response, declared: Option<&str>) -> Self {
        Self {
            page: page.url().clone(),
            policy: declared.and_then(ReferrerPolicy::last_in).or_else(|| ReferrerPolicy::of(page)).unwrap_or_default(),
        }
    }

    /// Returns the referrer as Scrapy has it, which shows other sites the whole URL unless a header says otherwise.
    pub(crate) fn as_in_scrapy(page: &Response) -> Self {
        Self {
            page: page.url().clone(),
            policy: ReferrerPolicy::of(page).unwrap_or(ReferrerPolicy::NoReferrerWhenDowngrade),
        }
    }

    /// Returns the referrer for the next hop. A redirect may change the policy, but what one hop has hidden stays
    /// hidden.
    pub fn after_redirect(&self, redirect: &Response) -> Option<Self> {
        let page = self.header(redirect.url())?.to_str().ok()?.parse().ok()?;
        Some(Self { page, policy: ReferrerPolicy::of(redirect).unwrap_or(self.policy) })
    }

    /// Returns about how many bytes the referrer holds on the heap.
    pub(crate) fn heap_bytes(&self) -> usize {
        self.page.as_str().len()
    }

    pub fn origin(&self) -> Option<HeaderValue> {
        self.page.origin().ascii_serialization().try_into().ok()
    }

    pub fn header(&self, to: &Url) -> Option<HeaderValue> {
        use ReferrerPolicy::*;
        let page = &self.page;
        let (same, downgrade) = (same_origin(page, to), page.scheme() == "https" && to.scheme() != "https");
        let whole = match self.policy {
            NoReferrer => return None,
            SameOrigin if !same => return None,
            NoReferrerWhenDowngrade | StrictOrigin | StrictOriginWhenCrossOrigin if downgrade => return None,
            Origin | StrictOrigin => false,
            OriginWhenCrossOrigin | StrictOriginWhenCrossOrigin => same,
            SameOrigin | NoReferrerWhenDowngrade | UnsafeUrl => true,
        };
        let path = if whole && page.as_str().len() <= MAX_LENGTH {
            &page[Position::BeforePath..Position::AfterQuery]
        } else {
            "/"
        };
        HeaderValue::try_from([page.scheme(), "://", &page[Position::BeforeHost..Position::BeforePath], path].concat())
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_policy_tells_what_the_standard_says() {
        let (whole, origin) = ("https://a.example/p?q", "https://a.example/");
        for (policy, expected) in [
            ("unknown", [whole, origin, ""]),
            ("unsafe-url, No-Referrer, unknown", ["", "", ""]),
            ("no-referrer-when-downgrade", [whole, whole, ""]),
            ("same-origin", [whole, "", ""]),
            ("origin", [origin, origin, origin]),
            ("strict-origin", [origin, origin, ""]),
            ("origin-when-cross-origin", [whole, origin, origin]),
            ("unsafe-url", [whole, whole, whole]),
        ] {
            let referer = Referer {
                page: "https://user:secret@a.example/p?q".parse().unwrap(),
                policy: ReferrerPolicy::last_in(policy).unwrap_or_default(),
            };
            let sent = ["https://a.example/x", "https://b.example/", "http://a.example/"]
                .map(|to| referer.header(&to.parse().unwrap()));
            assert_eq!(
                sent.each_ref().map(|value| value.as_ref().map_or("", |value| value.to_str().unwrap())),
                expected,
                "{policy}"
            );
        }
    }
}
