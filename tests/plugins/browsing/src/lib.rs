//! Takes its start page through every kind of step, and asks for `/plain` with the browser off.

use std::time::Duration;

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Browsing;

#[spider]
impl Spider for Browsing {
    const NAME: &str = "browsing";
    const MAY_LEAVE_DOMAINS: bool = true;

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        let steps = [
            Step::wait_for("#name").state("visible").timeout(Duration::from_secs(30)),
            Step::fill("#name", "Zoë"),
            Step::press("Enter").selector("#name"),
            Step::hover("#menu"),
            Step::click("text=Open"),
            Step::click_until_gone("#more").limit(2),
            Step::scroll_to_end().limit(1),
            Step::wait(Duration::from_millis(10)),
            Step::run("async () => ({ sum: 1 + 2 })"),
            Step::screenshot().full_page(),
        ];
        out.request(page.follow("/app").steps(steps).callback(Self::read))?;
        out.request(page.follow("/plain").render(Render::Off).callback(Self::read))
    }

    fn read(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        let mut replies = Vec::new();
        for reply in page.json_replies() {
            replies.push(json!([reply.url, reply.method, reply.status, reply.json::<Value>()?]));
        }
        let sizes: Vec<_> = page.screenshots().iter().map(Vec::len).collect();
        out.item(json!({
            "url": page.url(),
            "log": page.css("#log li::text")?.getall(),
            "replies": replies,
            "results": page.script_results()?,
            "saved": (!sizes.is_empty()).then(|| page.save_screenshot(0)).transpose()?,
            "sizes": sizes,
        }))
    }
}
