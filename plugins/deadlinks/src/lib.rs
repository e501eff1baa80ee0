//! An extension that lists the pages that are gone, as one last item.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct DeadLinks;

#[component]
impl Component for DeadLinks {
    const NAME: &str = "deadlinks";

    // They are kept in the store, so that a job that stops and goes on still has them.
    fn response_received(&mut self, url: &str, status: u16) -> Result<()> {
        if matches!(status, 404 | 410) { store::set(url, status) } else { Ok(()) }
    }

    fn spider_closed(&mut self, reason: &str, out: &mut Output) -> Result<()> {
        if reason == "finished" { out.item(json!({ "dead_links": store::keys("") })) } else { Ok(()) }
    }
}
