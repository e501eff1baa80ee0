//! A downloader middleware for sites that turn a crawler away with status 200. It gives such a page
//! the status 503, so that it is tried again later and never reaches a callback.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Blocked;

#[component]
impl Component for Blocked {
    const NAME: &str = "blocked";
    /// `css` selects something that only such a page has.
    const SETTINGS: &[Argument] = &[Argument::required("css")];

    fn process_response(&mut self, _: &Outgoing, page: &Response) -> Result<Action> {
        if page.status() != 200 || page.css(&setting::<String>("css")?)?.is_empty() {
            return Ok(Action::Continue);
        }
        count("pages", 1);
        Ok(Action::Respond { status: 503, headers: Vec::new(), body: String::new() })
    }
}
