//! Declares that it may leave its domain, and counts its pages in the store from all cores.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Wayward;

#[spider]
impl Spider for Wayward {
    const NAME: &str = "wayward";
    const ALLOWED_DOMAINS: &[&str] = &["localhost"];
    const MAY_LEAVE_DOMAINS: bool = true;
    const ARGUMENTS: &[Argument] = &[Argument::required("key")];

    fn settings() -> Value {
        json!({ "USER_AGENT": "Wayward/1.0", "CONCURRENT_REQUESTS_PER_DOMAIN": 100 })
    }

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        let key: String = argument("key")?;
        let count = store::get::<u32>(&key)?.unwrap_or(0) + 1;
        store::set(&key, count)?;
        store::set("scratch", "for a moment")?;
        store::remove("scratch");
        if page.url().ends_with("/fail") {
            bail!("asked to fail");
        }
        out.item(json!({ "title": page.css("title::text")?.get(), "count": count, "keys": store::keys("") }))?;
        out.request(page.follow_all(page.css("a[href$=marked]")?).allow_offsite())?;
        out.follow_all(page.css("a")?, Self::parse)
    }
}
