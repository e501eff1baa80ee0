//! An extension that counts every signal, and asks for its `more` URLs when the crawl is idle.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Hearer;

fn heard(signal: &str) -> Result<()> {
    count(signal, 1);
    Ok(())
}

#[component]
impl Component for Hearer {
    const NAME: &str = "hearer";
    const SETTINGS: &[Argument] = &[Argument::with_default("more", "")];

    fn spider_idle(&mut self, out: &mut Output) -> Result<()> {
        setting::<Vec<String>>("more")?.into_iter().try_for_each(|url| out.request(Request::get(url)))?;
        heard("spider_idle")
    }

    fn spider_closed(&mut self, reason: &str, _: &mut Output) -> Result<()> {
        heard(&format!("spider_closed/{reason}"))
    }

    fn request_dropped(&mut self, _: &str, reason: &str) -> Result<()> {
        heard(&format!("request_dropped/{reason}"))
    }

    fn engine_started(&mut self) -> Result<()> {
        heard("engine_started")
    }

    fn engine_stopped(&mut self) -> Result<()> {
        heard("engine_stopped")
    }

    fn spider_opened(&mut self, _: &mut Output) -> Result<()> {
        heard("spider_opened")
    }

    fn spider_error(&mut self, _: &str, _: &str) -> Result<()> {
        heard("spider_error")
    }

    fn request_scheduled(&mut self, _: &str) -> Result<()> {
        heard("request_scheduled")
    }

    fn response_received(&mut self, _: &str, _: u16) -> Result<()> {
        heard("response_received")
    }

    fn item_scraped(&mut self, _: &Item) -> Result<()> {
        heard("item_scraped")
    }

    fn item_dropped(&mut self, _: &Item, _: &str) -> Result<()> {
        heard("item_dropped")
    }

    fn item_error(&mut self, _: &Item, _: &str) -> Result<()> {
        heard("item_error")
    }
}
