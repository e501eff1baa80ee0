//! Hears its own signals, and keeps its count of pages in the store.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Patient;

#[spider]
impl Spider for Patient {
    const NAME: &str = "patient";
    const ARGUMENTS: &[Argument] = &[Argument::optional("last")];

    fn spider_opened(&mut self, _: &mut Output) -> Result<()> {
        count("opened", 1);
        Ok(())
    }

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        store::set("pages", store::get::<u64>("pages")?.unwrap_or(0) + 1)?;
        out.item(json!({ "title": page.css("title::text")?.get().context("no title")? }))?;
        out.follow_all(page.css("a")?, Self::parse)
    }

    fn spider_idle(&mut self, out: &mut Output) -> Result<()> {
        optional_argument::<String>("last")?.map_or(Ok(()), |url| out.request(Request::get(url)))
    }

    fn spider_closed(&mut self, reason: &str, _: &mut Output) -> Result<()> {
        info!("{reason} with {} pages", store::get::<u64>("pages")?.unwrap_or(0));
        Ok(())
    }
}
